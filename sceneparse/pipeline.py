"""Photo, pinhole view, cells, solve, surfaces, and back to the photo's pixels."""

from __future__ import annotations  # so that `help` shows short names for the types

from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from sceneparse.cells.graph import CellGraph, cell_graph
from sceneparse.cells.region_cells import region_cells
from sceneparse.core.dense import points_on, surface_under
from sceneparse.core.detail import DETAILS
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size, scaling, size_of, transformed
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed, Parts, own_parts_of
from sceneparse.core.settings import Settings
from sceneparse.core.threads import limited_blas, limited_opencv
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.known import Known, checked_known
from sceneparse.intake.reliability import judged
from sceneparse.intake.restoring import restored
from sceneparse.intake.trials import Trial
from sceneparse.intake.view import PinholeView, pinhole_view
from sceneparse.papers.grid_cells import grid_cells
from sceneparse.photo import ImageInput, Photo, read_photo
from sceneparse.room.rescaling import rescaled
from sceneparse.room.scale import (
    Priors,
    scale_priors,
    with_camera_height,
    with_estimated_scale,
    with_known_scale,
    with_room_checked,
    without_floor,
)
from sceneparse.scene import Scene
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import decode_cells

SOURCES = ("network", "primitives")
_MOST_POINTS = 30


@dataclass(frozen=True, eq=False)
class Origin:
    """What `decode` needs to give a parse of the view in terms of the photo."""

    photo: Photo
    view: PinholeView
    camera_height: float | None = None
    sparse_depth: Array | None = None  # rows of column, row and metres
    own_evidence: bool = False  # whose metres are the caller's
    scale_priors: Priors | None = None
    check_scale: bool = False
    own_parts: Parts = field(default_factory=dict)


def parse(
    image: ImageInput,
    *,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    distortion: ArrayLike | Distortion | None = None,
    up: ArrayLike | None = None,
    camera_height: float | None = None,
    depth: ArrayLike | PathLike | None = None,
    detail: str = "fine",
    evidence: str | EvidenceFunction = "network",
    model: PathLike | None = None,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> Scene:
    """Turns one indoor photo into a graph of its surfaces and a 3D model of them.

    It is safe to call from threads. On one machine it is deterministic, unless the solver runs out of time.

    Args:
        image: a path, bytes, a binary file, a PIL image or an RGB array. It may be stored sideways,
            have plain margins or be bent by its lens; results are in its own pixels all the same.
        intrinsics: its 3x3 K, or those nine values.
        fov: its horizontal field of view, 2 to 160 degrees. With neither this nor `intrinsics`, EXIF is
            used where the picture agrees, and otherwise an estimate from the picture.
        distortion: OpenCV's coefficients, or a `Distortion`. By default it is estimated where lines
            clearly bend; all zeros say that there is none.
        up: the direction against gravity in its camera frame (x right, y down, z forward), of any length.
        camera_height: metres above the floor. It sets the scale, if more than a sliver of floor is in view.
        depth: measured z in metres, registered to the photo, at any resolution; 0, NaN or infinite
            where missing. A path is read by `read_depth`. If it covers under 5 % of the photo,
            it only corrects the predicted depth.
        detail: "fine", or "quick" for a coarser parse that takes an unknown lens to be straight and centred.
        evidence: "network"; "primitives", which needs no download and is much less accurate; or a
            function `(image, K) -> Evidence`.
        model: a folder that `sceneparse train` wrote, in place of the shipped weights.
        settings: rays, potential weights, solver limits and threads.

    Returns:
        The scene. Its `doubts` say why, if it should not be trusted.

    Raises:
        SceneParseError: if an input or the model cannot be used, or if the photo contradicts the
            depth or the intrinsics.

    Example:
        >>> scene = sceneparse.parse("docs/room.jpg", fov=72, camera_height=1.5)
        >>> scene.floor.role, round(scene.camera.height, 2)
        ('floor', 1.5)
    """
    photo = read_photo(image)
    known = checked_known(photo.size, intrinsics, fov, distortion, up, camera_height, depth)
    return parse_photo(photo, known, detail, evidence, model, settings)


def parse_photo(
    photo: Photo,
    known: Known,
    detail: str,
    evidence: str | EvidenceFunction,
    model: PathLike | None,
    settings: Settings,
    trial: Trial | None = None,
) -> Scene:
    """`parse`, once the photo is read. `trial` is as in `pinhole_view`."""
    check_options(detail, evidence, settings)
    # After each small product BLAS's spare threads spin, and would take a core from the network.
    with limited_opencv(settings.threads), limited_blas(1 if evidence == "network" else settings.threads):
        trained = Model.open(model)
        view = pinhole_view(photo, known, evidence, trained, settings, DETAILS[detail], trial)
        sparse = None if known.depth is None or view.evidence.measured is not None else known.depth
        points = None if sparse is None else _sparse_depth(sparse, photo.size)
        own, priors = callable(evidence), dict(scale_priors(trained))
        parts = own_parts_of(trained)
        origin = Origin(
            photo, view, known.camera_height, points, own, priors, settings.check_inputs and not own, parts
        )
        grids = evidence == "primitives" and view.evidence.measured is None and not settings.free_cells
        cells = cells_of(origin, trained, settings, grids)
        solve(cells, settings=settings)
        return decode(cells)


def check_options(detail: str, evidence: str | EvidenceFunction, settings: Settings) -> None:
    if not (isinstance(detail, str) and detail in DETAILS):
        raise InputError(f'detail must be "fine" or "quick", not {detail!r:.40}')
    if not (callable(evidence) or (isinstance(evidence, str) and evidence in SOURCES)):
        raise InputError(f'evidence must be "network", "primitives" or a function, not {evidence!r:.40}')
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a sceneparse.Settings, not {type(settings).__name__}")


def decode(cells: nx.Graph) -> Scene:
    """The scene that the active cells describe, at the scale of the scene that they came from.

    Args:
        cells: `scene.cells` or a copy, solved again.

    Example:
        >>> len(sceneparse.decode(scene.cells).surfaces) == len(scene.surfaces)
        True
    """
    if "origin" not in getattr(cells, "graph", {}) or "solved" not in cells.graph:
        raise InputError("decode takes `scene.cells` of a parsed scene, or a copy of it; a loaded scene has none")
    origin: Origin = cells.graph["origin"]
    framing = origin.view.framing
    parsed = decode_cells(cells if framing.is_plain else CellGraph(cells).transformed(framing.to_view))
    parsed = restored(_in_metres(judged(parsed, origin.view), origin), framing)
    parsed, factor = replace(parsed, own_parts=origin.own_parts), cells.graph.get("rescaling")
    return Scene(rescaled(parsed, factor) if factor else parsed, origin.photo, cells)


def cells_of(origin: Origin, model: Model, settings: Settings, grids: bool) -> CellGraph:
    """The unsolved cell graph, in the pixels of the photo as given."""
    view = origin.view
    cells = cell_graph(
        view.photo,
        view.camera,
        view.segments,
        view.evidence,
        model,
        settings,
        grid_cells if grids else region_cells,
        view.detail,
    )
    cells.graph["origin"] = origin
    return cells if view.framing.is_plain else cells.transformed(view.framing.to_photo)


def _in_metres(parsed: Parsed, origin: Origin) -> Parsed:
    """At the scale of the best thing known: the camera's height, a sensor's points, or things of a usual size."""
    priors, check = origin.scale_priors or scale_priors(), origin.check_scale
    if origin.camera_height and parsed.floor:
        return with_camera_height(parsed, origin.camera_height, priors, check, origin.sparse_depth is not None)
    if origin.sparse_depth is not None:
        pixels, metres = origin.view.framing.to_view(origin.sparse_depth[:, :2]), origin.sparse_depth[:, 2]
        depths = [points_on(parsed, surface_under(parsed, *pixel), pixel)[2] for pixel in pixels]
        factor, error = np.median(metres / np.maximum(depths, 1e-3)), priors["shape"][0] / np.sqrt(len(metres))
        parsed = with_known_scale(parsed, float(factor), priors, error, check=False)
    elif not origin.own_evidence or parsed.evidence.measured is not None:
        parsed = with_estimated_scale(parsed, priors)
    if origin.camera_height and parsed.evidence.measured is None:
        return without_floor(parsed)
    return with_room_checked(parsed) if check else parsed


def _sparse_depth(metres: Array, photo: Size) -> Array:
    rows, columns = (index[:: len(index) // _MOST_POINTS + 1] for index in np.nonzero(metres))
    pixels = transformed(scaling(size_of(metres), photo), np.column_stack([columns, rows]))
    return np.column_stack([pixels, metres[rows, columns]])
