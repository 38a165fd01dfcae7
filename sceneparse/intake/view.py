"""The upright pinhole view in a photo, with its camera, line segments and evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from sceneparse.camera import axes, lens
from sceneparse.camera.bending import bent_lens, clear_bending, measure_bows
from sceneparse.camera.manhattan import observe
from sceneparse.camera.segments import detect_segments
from sceneparse.core.geometry import Array, focal_for_fov, scaling, size_of
from sceneparse.core.model import Model
from sceneparse.core.records import Camera, Evidence
from sceneparse.core.settings import Settings
from sceneparse.core.threads import meanwhile
from sceneparse.evidence.custom import CustomSource, EvidenceFunction
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import NetworkSource
from sceneparse.evidence.primitives.source import PrimitivesSource
from sceneparse.evidence.structural.edges import with_structural_edges
from sceneparse.intake.framing import Framing
from sceneparse.intake.known import Known
from sceneparse.photo import Photo
from sceneparse.photo.margins import picture_box


class Source(Protocol):
    def guess(self) -> tuple[Evidence, Array]:
        """Rough evidence and likely intrinsics, when the camera is unknown."""

    def __call__(self, K: Array) -> Evidence:
        """Evidence for a known camera."""


@dataclass(frozen=True, eq=False)
class PinholeView:
    """All that the later stages see. They know nothing of margins, turns or distortion.

    Attributes:
        photo: the upright pinhole picture.
        camera: of that picture.
        segments: (n, 2, 2) end points, in pixels of `photo.working`.
        evidence: maps that cover that picture.
        framing: how it was taken from the photo as given.
        focal_error: the expected error of the focal length, as a log ratio.
        doubts: what is wrong with the input, in sentences.
    """

    photo: Photo
    camera: Camera
    segments: Array
    evidence: Evidence
    framing: Framing
    focal_error: float = 0.0
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Look:
    """One framing, tried out."""

    framing: Framing
    photo: Photo
    source: Source
    segments: Array


def pinhole_view(
    photo: Photo,
    known: Known,
    evidence: str | EvidenceFunction,
    model: Model,
    settings: Settings,
    quick: bool = False,
) -> PinholeView:
    """Everything before the cells: the framing, the lens, the evidence and the room's axes."""

    def look(framing: Framing) -> _Look:
        picture = framing.view_of(photo)
        segments = meanwhile(partial(detect_segments, picture.working), settings.threads)
        return _Look(framing, picture, _source(picture, evidence, model, settings, quick), segments())

    # The caller's own evidence may be made for the photo as given, so only a stated distortion changes that.
    seen = look(_stated_framing(photo, known, reframe=not callable(evidence)))
    if not callable(evidence):
        seen = _reframed(seen, known, look, quick)
    framing, picture = seen.framing, seen.photo
    to_working = scaling(picture.size, size_of(picture.working))
    chosen = _lens(seen, photo, known)
    K = np.linalg.inv(to_working) @ chosen.K

    maps = seen.source(K)
    if evidence == "primitives" if settings.structural_edges is None else settings.structural_edges:
        maps = with_structural_edges(maps, picture.working, model)
    if known.depth is not None:
        maps = with_measured_depth(maps, framing.map_in_view(known.depth), K, picture.size)
    pose = np.eye(4)
    up = None if known.up is None else framing.rotation @ known.up
    pose[:3, :3] = axes.room_axes(seen.segments, maps, chosen.K, up)
    camera = Camera(K, pose, chosen.source).at_height(known.camera_height or settings.camera_height)
    return PinholeView(picture, camera, seen.segments, maps.rounded(), framing, chosen.error, chosen.doubts)


def _source(
    photo: Photo, evidence: str | EvidenceFunction, model: Model, settings: Settings, quick: bool
) -> Source:
    if callable(evidence):
        return CustomSource(photo, evidence)
    return (
        NetworkSource(photo, model, settings, quick) if evidence == "network" else PrimitivesSource(photo, model)
    )


def _stated_framing(photo: Photo, known: Known, reframe: bool) -> Framing:
    framing = Framing(photo.size, picture_box(photo) if reframe else (0, 0, *photo.size))
    if (
        reframe and known.up is not None and np.hypot(*known.up[:2]) > 0.2
    ):  # from straight above, any turn is right
        x, y, _ = known.up
        framing = replace(framing, turns=int(np.argmax([-y, x, y, -x])))
    if known.distortion and not known.distortion.is_none:
        K = known.K
        if K is None:
            rim = known.distortion.bent(np.array([np.tan(np.radians(known.fov or 0) / 2), 0]))[0]
            K = framing.centred_intrinsics((framing.box[2] - framing.box[0]) / 2 / rim)
        return replace(framing, lens=Camera(K, np.eye(4), "given", known.distortion))
    return _bent(framing, known, known.lens.bending) if reframe and known.lens else framing


def _bent(framing: Framing, known: Known, bending: float) -> Framing:
    K = framing.centred_intrinsics(1.5 * framing.half_diagonal) if known.K is None else known.K
    return (
        replace(framing, lens=bent_lens(bending, K, framing.half_diagonal), bending=bending)
        if bending
        else framing
    )


def _reframed(seen: _Look, known: Known, look: Callable[[Framing], _Look], quick: bool) -> _Look:
    """The look that the picture itself asks for: straightened, if its edges clearly bend."""
    unknown = known.distortion is None and known.lens is None
    if unknown and not quick and (bending := clear_bending(measure_bows(seen.photo.working, seen.segments))):
        return look(_bent(seen.framing, known, bending))
    return seen


def _lens(seen: _Look, photo: Photo, known: Known) -> lens.Lens:
    """In the pixels of the view's working image."""
    framing = seen.framing
    to_working = scaling(seen.photo.size, size_of(seen.photo.working))

    def in_view(K: Array) -> Array:
        return to_working @ framing.view_intrinsics(K)

    if known.lens:
        return lens.Lens(
            in_view(framing.centred_intrinsics(known.lens.focal * framing.half_diagonal)), "shared", 0.03
        )
    if known.fov is not None:
        left, top, right, bottom = framing.box
        ends = np.array([[left, (top + bottom) / 2], [right, (top + bottom) / 2]]) - 0.5
        width = float(np.linalg.norm(np.subtract(*framing.to_view(ends))))
        K = (
            framing.lens.K
            if framing.lens and not framing.bending
            else framing.centred_intrinsics(focal_for_fov(known.fov, width))
        )
        return lens.Lens(in_view(K), "given")
    if known.K is not None:
        return lens.Lens(in_view(known.K), "given")
    if photo.stated_K is not None and not framing.lens:
        return lens.Lens(in_view(photo.stated_K), "exif")
    rough, guess = seen.source.guess()
    observed = observe(seen.segments, rough.normals, rough.uncertainty)
    centred = in_view(framing.centred_intrinsics(guess[0, 0]))
    tags = [] if framing.has_margins else [in_view(framing.centred_intrinsics(f)) for f in photo.exif_focals]
    return lens.choose_lens(observed, centred, tags, size_of(seen.photo.working), may_shift=framing.lens is None)
