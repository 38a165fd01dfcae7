"""The upright pinhole view in a photo, with its camera, line segments and evidence."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sceneparse.camera.axes import axes_and_tilt, room_axes
from sceneparse.core.detail import FINE, Detail
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.records import FLOOR, Camera, Evidence
from sceneparse.core.settings import Settings
from sceneparse.core.threads import meanwhile
from sceneparse.evidence.custom import CustomSource, EvidenceFunction
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.depth_check import depth_doubts
from sceneparse.intake.framing import Framing
from sceneparse.intake.known import Known
from sceneparse.intake.lens_choice import lens_of
from sceneparse.intake.subjects import subject_doubts
from sceneparse.intake.trials import Source, Trial, best_trial, stated_framing
from sceneparse.papers.primitives.source import PrimitivesSource
from sceneparse.papers.structural.edges import with_structural_edges
from sceneparse.photo import Photo
from sceneparse.room.scale import SLIVER

_MOST_TILT, _TILT_PER_ZOOM = 6.0, 30.0  # degrees; and more for each unit of the log focal length's error
_TILTED = (
    "The given `up` is {:.0f} degrees off the vertical of the picture's lines and surfaces. It is in the "
    "camera's frame, and (0, -1, 0) only if the camera was level; leave it out if it was not measured."
)
_OTHER_SIZE = (
    "intrinsics: the calibration is for {}x{}, but the photo is {}x{}; "
    "scale fx, fy, cx and cy to it, or calibrate at this size"
)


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
        detail: how finely it is parsed.
    """

    photo: Photo
    camera: Camera
    segments: Array
    evidence: Evidence
    framing: Framing
    focal_error: float = 0.0
    doubts: tuple[str, ...] = ()
    detail: Detail = FINE


def pinhole_view(
    photo: Photo,
    known: Known,
    evidence: str | EvidenceFunction,
    model: Model,
    settings: Settings,
    detail: Detail = FINE,
    trial: Trial | None = None,
) -> PinholeView:
    """Everything before the cells: the framing, the lens, the evidence and the room's axes.

    A `trial` of the photo that was made earlier is used as it is, with its framing and its encoded features.

    Raises:
        InputError: if the photo contradicts the known depth or intrinsics.
    """
    if settings.check_inputs and known.calibrated_size and known.calibrated_size != photo.size:
        raise InputError(_OTHER_SIZE.format(*known.calibrated_size, *photo.size))
    # The caller's own evidence may be made for the photo as given, so the photo is not second-guessed.
    own = callable(evidence)
    if trial is None:
        tried = partial(trial_of, photo, evidence=evidence, model=model, settings=settings, detail=detail)
        trial = tried(stated_framing(photo, known, reframe=not own))
        trial = trial if own else best_trial(trial, known, tried, detail.lens_faults)
    trial = trial.working_ahead()
    framing, picture = trial.framing, trial.photo
    check = settings.check_inputs and not own
    lens = lens_of(trial, known, check, may_shift=detail.lens_faults)
    K = trial.from_working(lens.K)
    doubts = (() if own else subject_doubts(trial, known, detail.lens_faults)) + lens.doubts

    maps = trial.source(K)
    if evidence == "primitives" if settings.structural_edges is None else settings.structural_edges:
        maps = with_structural_edges(maps, picture.working, model)
    if known.depth is not None:
        metres = framing.map_in_view(known.depth)
        if check:
            any_scale = bool(known.camera_height and _shows_floor(maps))  # the height will set it
            doubts += depth_doubts(metres, maps, K, picture.size, framing.turns, any_scale)
        maps = with_measured_depth(maps, metres, K, picture.size) if metres.any() else maps

    rounded, pose = meanwhile(maps.rounded, settings.threads), np.eye(4)
    up = None if known.up is None else framing.rotation @ known.up
    if check and up is not None:
        pose[:3, :3], tilt = axes_and_tilt(trial.segments, maps, lens.K, up, lens.frames)
        doubts += (_TILTED.format(tilt),) * (tilt > _MOST_TILT + _TILT_PER_ZOOM * lens.error)
    else:
        pose[:3, :3] = room_axes(trial.segments, maps, lens.K, up, lens.frames)
    camera = Camera(K, pose, lens.source).at_height(known.camera_height or settings.camera_height)
    return PinholeView(picture, camera, trial.segments, rounded(), framing, lens.error, doubts, detail)


def trial_of(
    photo: Photo,
    framing: Framing,
    evidence: str | EvidenceFunction,
    model: Model,
    settings: Settings,
    detail: Detail,
) -> Trial:
    """The photo under one framing. With the network, this runs the encoder."""
    picture = framing.view_of(photo)
    if callable(evidence):
        source: Source = CustomSource(picture, evidence)
    elif evidence == "network":
        source = NetworkSource(picture, model, settings, detail)
    else:
        source = PrimitivesSource(picture, model)
    return Trial(framing, picture, source, detail.line_scale, settings.threads)


def _shows_floor(evidence: Evidence) -> bool:
    return evidence.roles is not None and (evidence.roles[..., FLOOR] > 0.5).mean() > SLIVER
