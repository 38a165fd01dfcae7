"""Photo, pinhole view, cells, solve, surfaces, and back to the photo's pixels."""

from dataclasses import dataclass, replace

import networkx as nx
from numpy.typing import ArrayLike

from sceneparse.cells.graph import build_cells
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.core.threads import limited_to
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.evidence.primitives.assignment import soft_assignment
from sceneparse.evidence.view import View
from sceneparse.intake.known import Known, checked_known
from sceneparse.intake.reliability import judged
from sceneparse.intake.restoring import restored
from sceneparse.intake.view import PinholeView, pinhole_view
from sceneparse.photo import ImageInput, Photo, read_photo
from sceneparse.scene import Scene
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import decode_cells

SOURCES = ("network", "primitives")
DETAILS = ("fine", "quick")
_NO_FLOOR = "No floor is in view, so the camera's height could not set the scale. Rescale it by a known length."


@dataclass(frozen=True, eq=False)
class _Origin:
    """What `decode` needs to give a parse of the view in terms of the photo."""

    photo: Photo
    view: PinholeView
    camera_height: float | None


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

    Args:
        image: a path, bytes, a binary file, a PIL image or an RGB array. It may be stored sideways,
            have plain margins or be bent by its lens; results are in its own pixels all the same.
        intrinsics: its 3x3 K, or those nine values.
        fov: its horizontal field of view in degrees. With neither this nor `intrinsics`, EXIF is
            used where the picture agrees, and otherwise an estimate from the picture.
        distortion: OpenCV's coefficients, or a `Distortion`. By default it is estimated where lines
            clearly bend; all zeros say that there is none.
        up: the direction against gravity in its camera frame (x right, y down, z forward), of any length.
        camera_height: metres above the floor. It sets the scale, if the floor is in view.
        depth: measured z in metres, registered to the photo, at any resolution; 0, NaN or infinite
            where missing. A path is read by `read_depth`.
        detail: "fine", or "quick" for a coarser parse that estimates no distortion.
        evidence: "network", "primitives", or a function `(image, K) -> Evidence`.
        model: a folder of trained weights, in place of the shipped ones.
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
) -> Scene:
    """`parse`, once the photo is read."""
    check_options(detail, evidence, settings)
    with limited_to(settings.threads):
        trained = Model.open(model)
        view = pinhole_view(photo, known, evidence, trained, settings, quick=detail == "quick")
        published = evidence == "primitives" and known.depth is None
        cells = cells_of(_view(view, settings, published), trained, "primitives" if published else "network")
        cells.graph["origin"] = _Origin(photo, view, known.camera_height)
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
    """The scene that the active cells describe.

    Args:
        cells: `scene.cells` or a copy, solved again.

    Example:
        >>> len(sceneparse.decode(scene.cells).surfaces) == len(scene.surfaces)
        True
    """
    parsed = decode_cells(cells)
    if (origin := cells.graph.get("origin")) is None:  # cells that training built
        return Scene(parsed, cells.graph["view"].photo, cells)
    if origin.camera_height and parsed.floor is None and parsed.evidence.measured is None:
        parsed = replace(parsed, doubts=(*parsed.doubts, _NO_FLOOR))
    scene = Scene(restored(judged(parsed, origin.view), origin.view.framing), origin.photo, cells)
    return scene.rescaled(camera_height=origin.camera_height) if origin.camera_height and parsed.floor else scene


def cells_of(view: View, model: Model, tuned_for: str) -> nx.Graph:
    if tuned_for == "primitives":
        view = replace(view, assignment=soft_assignment(view, model.arrays("assignment")["weights"]))
    weights = {name: float(value[0]) for name, value in model.arrays(f"{tuned_for}-weights").items()}
    ranker = model.arrays(f"{tuned_for}-boxes")["ranker"]
    return build_cells(view, ranker, weights | dict(view.settings.weights))


def look(
    photo: Photo,
    K: Array | None,
    metres: Array | None,
    evidence: str | EvidenceFunction,
    model: Model,
    settings: Settings,
) -> View:
    view = pinhole_view(
        photo, Known(K, distortion=Distortion((0, 0, 0, 0)), depth=metres), evidence, model, settings
    )
    return _view(view, settings, evidence == "primitives" and metres is None)


def _view(view: PinholeView, settings: Settings, published: bool) -> View:
    if settings.free_cells is None:
        settings = replace(settings, free_cells=not published)
    return View(view.photo, view.camera, view.segments, view.evidence, settings)
