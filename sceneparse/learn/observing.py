"""What the stages before the cells make of a frame that is known to be an upright pinhole view."""

import numpy as np

from sceneparse.camera.axes import room_axes
from sceneparse.camera.segments import detect_segments
from sceneparse.core.detail import FINE, Detail
from sceneparse.core.geometry import Array, scaling, size_of
from sceneparse.core.model import Model
from sceneparse.core.records import Camera
from sceneparse.core.settings import Settings
from sceneparse.evidence.complete import CompleteEvidence, completed
from sceneparse.evidence.lines import Lines
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.framing import Framing
from sceneparse.intake.view import PinholeView
from sceneparse.papers.primitives.source import PrimitivesSource
from sceneparse.photo import read_photo

SETTINGS = Settings(threads=1, time_limit=3)


def observed(image: Array, K: Array, source: str, model: Model, detail: Detail = FINE) -> PinholeView:
    photo, pose = read_photo(image), np.eye(4)
    maker = (
        NetworkSource(photo, model, SETTINGS, detail) if source == "network" else PrimitivesSource(photo, model)
    )
    evidence = maker(K)
    segments = detect_segments(photo.working, detail.line_scale)
    pose[:3, :3] = room_axes(segments, evidence, scaling(photo.size, size_of(photo.working)) @ K, None)
    camera = Camera(K, pose, "given").at_height(SETTINGS.camera_height)
    return PinholeView(
        photo, camera, segments, evidence.rounded(), Framing(photo.size, (0, 0, *photo.size)), detail=detail
    )


def maps_and_lines(view: PinholeView) -> tuple[CompleteEvidence, Lines]:
    maps = completed(view.evidence, view.photo.working, view.camera, view.photo.size, view.detail.map_pixels)
    return maps, Lines.of(view.segments, size_of(view.photo.working), maps)
