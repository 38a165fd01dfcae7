"""Surveys beside what they truly show."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from skimage.measure import label

from sceneparse.core.geometry import Array, homogeneous, sampled
from sceneparse.core.parsed import Parsed
from sceneparse.core.settings import Settings
from sceneparse.learn.dataset import Frame
from sceneparse.learn.reference import UNKNOWN, certain_classes
from sceneparse.pipeline import parse
from sceneparse.placing.parsing import parse_room
from sceneparse.room.frame import SCAN_FRAME, PlanFrame, plan_frame
from sceneparse.room.sampling import survey_of
from sceneparse.room.survey import Survey

_VAGUE = (4, 37, 38, 39)  # of the 40 classes: chairs and the rest. Two that touch are often two objects
_SETTINGS = Settings(threads=1, check_inputs=False)


@dataclass(frozen=True, eq=False)
class RoomExample:
    """Attributes:
    plan: the room's true outline in the survey's frame, if it is known.
    owners: the true object of most of each surface, or 0.
    vague: the objects that may each be several.
    """

    survey: Survey
    plan: shapely.Polygon | None = None
    owners: dict[int, int] = field(default_factory=dict)
    vague: tuple[int, ...] = ()


def view_example(path: Path, model: Path) -> RoomExample:
    with np.load(path) as view:
        height = float(view["pose"][1, 3])
        parsed = parse(
            view["image"], intrinsics=view["K"], camera_height=height, model=model, settings=_SETTINGS
        )._parsed
        survey, owners = _surveyed(parsed, view["instances"])
        plan = _true_plan(view["plan"], np.linalg.inv(view["pose"]), plan_frame(parsed))
        return RoomExample(survey, plan if parsed.floor else None, owners)


def panorama_example(path: Path, model: Path) -> RoomExample:
    with np.load(path) as view:
        scan = parse_room(view["image"], camera_height=float(view["pose"][1, 3]), model=model, settings=_SETTINGS)
        to_scan = scan.poses[0] @ np.linalg.inv(view["pose"])
        return RoomExample(scan._interior.reading.survey, _true_plan(view["plan"], to_scan, SCAN_FRAME))


def frame_example(frame: Frame, model: Path) -> RoomExample:
    """Each connected region of one class stands in for an object."""
    classes, parsed = (
        frame.classes(),
        parse(frame.image(), intrinsics=frame.K, model=model, settings=_SETTINGS)._parsed,
    )
    assert classes is not None
    instances = label(certain_classes(classes), background=UNKNOWN)
    survey, owners = _surveyed(parsed, instances)
    return RoomExample(survey, None, owners, tuple(np.unique(instances[np.isin(classes, _VAGUE)]).tolist()))


def _surveyed(parsed: Parsed, instances: Array) -> tuple[Survey, dict[int, int]]:
    survey = survey_of(parsed, frame := plan_frame(parsed))
    pixels = {n: parsed.camera.pixels(frame.to_camera(s.points.places)) for n, s in survey.surfaces.items()}
    return survey, {number: int(np.bincount(sampled(instances, own)).argmax()) for number, own in pixels.items()}


def _true_plan(corners: Array, from_world: Array, frame: PlanFrame) -> shapely.Polygon:
    places = frame.from_camera(homogeneous(np.insert(corners, 1, 0, 1)) @ from_world[:3].T)
    return shapely.orient_polygons(shapely.Polygon(places[:, :2]), exterior_cw=True)
