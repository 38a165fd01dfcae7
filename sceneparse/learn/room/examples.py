"""Parsed views beside what they truly show."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage.measure import label

from sceneparse.core.geometry import Array, sampled
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed
from sceneparse.core.settings import Settings
from sceneparse.intake.known import checked_known
from sceneparse.learn.dataset import Frame
from sceneparse.learn.reference import UNKNOWN, certain_classes
from sceneparse.photo import read_photo
from sceneparse.pipeline import parse_photo
from sceneparse.room.frame import plan_frame
from sceneparse.room.sampling import survey_of
from sceneparse.room.survey import Points, Survey

_CHAIR = 4  # of the 40 classes; two that touch are often two objects


@dataclass(frozen=True, eq=False)
class RoomExample:
    """Attributes:
    instances: a number for each object's pixels, and 0 elsewhere.
    vague: the numbers that may each cover several objects.
    shell_faces, shell_depth: the empty room, if it is known.
    """

    parsed: Parsed
    survey: Survey
    instances: Array
    vague: tuple[int, ...] = ()
    shell_faces: Array | None = None
    shell_depth: Array | None = None

    def under(self, truth: Array, points: Points) -> Array:
        """The value of one of the true maps at each point."""
        return sampled(truth, self.parsed.camera.pixels(plan_frame(self.parsed).to_camera(points.places)))


def rendered_example(path: Path, model: Model) -> RoomExample:
    with np.load(path) as view:
        parsed = _parsed(view["image"], view["K"], float(view["pose"][1, 3]), model)
        survey = survey_of(parsed, plan_frame(parsed))
        return RoomExample(parsed, survey, view["instances"], (), view["shell_faces"], view["shell_depth"])


def labelled_example(frame: Frame, model: Model) -> RoomExample:
    """Each connected region of one class stands in for an object."""
    classes, parsed = frame.classes(), _parsed(frame.image(), frame.K, None, model)
    assert classes is not None
    classes = certain_classes(classes)
    instances = label(classes + 1, background=UNKNOWN + 1)
    vague = np.unique(instances[np.isin(classes, (_CHAIR, 37, 38, 39))])
    return RoomExample(parsed, survey_of(parsed, plan_frame(parsed)), instances, tuple(vague.tolist()))


def _parsed(image: Array, K: Array, height: float | None, model: Model) -> Parsed:
    photo, settings = read_photo(image), Settings(threads=1, check_inputs=False)
    known = checked_known(photo.size, K, None, None, None, height, None)
    return parse_photo(photo, known, "fine", "network", model.folder, settings)._parsed
