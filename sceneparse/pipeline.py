"""Photo, first intrinsics, evidence, room axes and focal length, cells, solve, decode."""

from dataclasses import replace
from functools import partial
from typing import Protocol

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from sceneparse.camera import calibration
from sceneparse.camera.intrinsics import given_intrinsics
from sceneparse.camera.segments import detect_segments
from sceneparse.cells.graph import build_cells
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, centred_intrinsics, scaling, size_of
from sceneparse.core.model import Model
from sceneparse.core.records import Camera, Evidence
from sceneparse.core.settings import Settings
from sceneparse.core.threads import limited_to, meanwhile
from sceneparse.evidence.custom import CustomSource, EvidenceFunction
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import NetworkSource
from sceneparse.evidence.primitives.assignment import soft_assignment
from sceneparse.evidence.primitives.source import PrimitivesSource
from sceneparse.evidence.structural.edges import with_structural_edges
from sceneparse.evidence.view import View
from sceneparse.photo import ImageInput, Photo, read_photo
from sceneparse.photo.depth import checked_depth
from sceneparse.scene import Scene
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import decode_cells

SOURCES = ("network", "primitives")
_NEAR_ENOUGH = 0.04  # a guessed lens this close to the estimate gave the same evidence


class Source(Protocol):
    def guess(self) -> tuple[Evidence, Array]:
        """Evidence and likely intrinsics, when the camera is unknown."""

    def __call__(self, K: Array) -> Evidence:
        """Evidence for a known camera."""


def parse(
    image: ImageInput,
    *,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    depth: ArrayLike | PathLike | None = None,
    evidence: str | EvidenceFunction = "network",
    model: PathLike | None = None,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> Scene:
    """Turns one indoor photo into a graph of its surfaces and a 3D model of them.

    Args:
        image: a path, bytes, a binary file, a PIL image or an RGB array, free of lens distortion.
        intrinsics: 3x3 K of the upright photo.
        fov: its horizontal field of view in degrees. With neither this nor `intrinsics`, EXIF is
            used where it is credible, and otherwise an estimate from the picture.
        depth: measured z in metres, registered to the photo, at any resolution; 0, NaN or infinite
            where missing. A path is read by `read_depth`.
        evidence: "network", "primitives", or a function `(image, K) -> Evidence`.
        model: a folder of trained weights, in place of the shipped ones.
        settings: rays, potential weights, solver limits and threads.

    Raises:
        SceneParseError: if an input or the model cannot be used.

    Example:
        >>> scene = parse("kitchen.jpg")  # doctest: +SKIP
        >>> for a, b, edge in scene.graph.edges(data=True):  # doctest: +SKIP
        ...     print(scene.surfaces[a].role, edge["kind"], scene.surfaces[b].role)
    """
    if not (callable(evidence) or (isinstance(evidence, str) and evidence in SOURCES)):
        raise InputError(f'evidence must be "network", "primitives" or a function, not {evidence!r:.40}')
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a sceneparse.Settings, not {type(settings).__name__}")
    with limited_to(settings.threads):
        photo, trained = read_photo(image), Model.open(model)
        K = given_intrinsics(intrinsics, fov, photo.size)
        metres = None if depth is None else checked_depth(depth, photo.size)
        view = look(photo, K, metres, evidence, trained, settings)
        cells = cells_of(view, trained, "primitives" if evidence == "primitives" and metres is None else "network")
        solve(cells, settings=settings)
        return decode(cells)


def decode(cells: nx.Graph) -> Scene:
    """The scene that the active cells describe. `cells` is `scene.cells` or a copy, solved again."""
    return Scene(decode_cells(cells), cells.graph["view"].photo, cells)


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
    """Everything before the cells: evidence, the lens and the room's axes."""
    published = evidence == "primitives"
    if settings.free_cells is None:
        settings = replace(settings, free_cells=not published or metres is not None)
    detected = meanwhile(partial(detect_segments, photo.working), settings.threads)
    source, segments = _source(photo, evidence, model, settings), detected()
    if K is None:
        maps, guess = source.guess()
        K, origin = _lens(photo, maps, guess, segments)
        if np.abs(K - guess).max() > _NEAR_ENOUGH * K[0, 0]:
            maps = source(K)
    else:
        maps, origin = source(K), "given"
    if published if settings.structural_edges is None else settings.structural_edges:
        maps = with_structural_edges(maps, photo.working, model)
    if metres is not None:
        maps = with_measured_depth(maps, metres, K, photo.size)
    seen = calibration.observe(segments, maps.normals, maps.uncertainty)
    pose = np.eye(4)
    axes = calibration.fit_axes(seen, scaling(photo.size, size_of(photo.working)) @ K).axes
    pose[:3, :3] = calibration.room_axes(axes, calibration.upward_of(maps))
    camera = Camera(K, pose, origin).at_height(settings.camera_height)
    return View(photo, camera, segments, maps.rounded(), settings)


def _source(photo: Photo, evidence: str | EvidenceFunction, model: Model, settings: Settings) -> Source:
    if callable(evidence):
        return CustomSource(photo, evidence)
    if evidence == "network":
        return NetworkSource(photo, model, settings)
    return PrimitivesSource(photo, model)


def _lens(photo: Photo, maps: Evidence, guess: Array, segments: Array) -> tuple[Array, str]:
    to_working = scaling(photo.size, size_of(photo.working))
    seen = calibration.observe(segments, maps.normals, maps.uncertainty)
    estimate = calibration.fit_lens(seen, to_working @ guess)
    if photo.exif_focal:
        stated = centred_intrinsics(photo.exif_focal, photo.size)
        if not calibration.contradicts(seen, estimate, to_working @ stated):
            return stated, "exif"
    return np.linalg.inv(to_working) @ estimate.K, "estimated"
