"""Views of held-out lessons, each with evidence of every sort that `parse` can be given."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from sceneparse.core.detail import FINE, QUICK, Detail
from sceneparse.core.geometry import Array, resized_labels, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import Camera, Evidence
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import network_checksums
from sceneparse.intake.framing import Framing
from sceneparse.intake.view import PinholeView
from sceneparse.learn.cache import cached, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.network.lessons import Lesson
from sceneparse.learn.observing import observed
from sceneparse.learn.potentials.truth import Truth
from sceneparse.photo import read_photo

# What is kept of the network's evidence; "exact" and "measured" bring in the lesson's own geometry.
SORTS = {
    "network": None,
    "measured": None,
    "format 1": ("normals", "depth", "edges", "roles", "uncertainty", "planarity", "embedding"),
    "normals and depth": ("normals", "depth"),
    "normals": ("normals",),
    "exact": ("normals", "depth", "roles"),
    "exact normals": ("normals",),
    "measured alone": ("normals", "roles"),
}
_WINDOWS = ((1, 1), (0.95, 0.95), (0.85, 0.75), (0.55, 0.95))  # of each view, in widths and heights

_EXACT_PIXELS = 320 * 240
VIEWS = len(_WINDOWS)
Lessons = list[tuple[Path, Frame | None]]


@dataclass(frozen=True)
class Example:
    """View 0 is the lesson as it is."""

    lesson: Path
    frame: Frame | None  # None for a rendered room
    view: int
    sort: str
    detail: Detail = FINE

    def load(self, model: Model, cache: Path) -> tuple[PinholeView, Truth]:
        with np.load(self.lesson) as arrays:
            lesson = Lesson(**arrays)
        # A frame's lesson has its depth moved onto the drawn outlines, which no sensor does.
        sensed = self.frame.depth() if self.frame else lesson.depth.astype(np.float32)
        lesson = _cropped(replace(lesson, depth=sensed), _WINDOWS[self.view], mirror=self.view % 2 == 1)
        image, K, size = lesson.image, lesson.K, size_of(lesson.image)

        def observe() -> dict[str, Array]:
            view = observed(image, K, "network", model, self.detail)
            maps = {name: a.astype(np.float16) for name, a in view.evidence.maps().items() if name != "bare"}
            return maps | {"pose": view.camera.pose, "segments": view.segments}

        key = self.lesson.name, self.view, self.detail.patches, self.detail.map_pixels
        arrays = cached(cache / "examples" / f"{key_of(key, network_checksums(model))}.npz", observe)
        camera, segments = Camera(K, arrays.pop("pose"), "given"), arrays.pop("segments")
        if self.sort.startswith("exact"):
            # Resampling would put steps into a rendered room's flat depth, so only a large frame is shrunk.
            own_size = size if lesson.depth.size < 2 * _EXACT_PIXELS else size_with_area(size, _EXACT_PIXELS)
            depth = nearest_filled(lesson.depth, lesson.depth <= 0)
            arrays |= {
                "normals": resized_labels(lesson.normals, own_size),
                "depth": resized_labels(depth, own_size),
            }
        evidence = Evidence(**{n: arrays[n].astype(np.float32) for n in SORTS[self.sort] or arrays if n in arrays})
        if self.sort == "exact" and self.view % 2:
            evidence = replace(evidence, roles=None)
        if self.sort.startswith("measured") and lesson.depth.any():
            evidence = with_measured_depth(evidence, lesson.depth, K, size)
        framing, small = Framing(size, (0, 0, *size)), size_with_area(size, self.detail.map_pixels)
        truth = cached(cache / "truth" / f"{key_of(key)}.npz", lambda: vars(Truth.of(lesson, small)))
        return PinholeView(read_photo(image), camera, segments, evidence, framing, detail=self.detail), Truth(
            **truth
        )


def _cropped(lesson: Lesson, shares: tuple[float, float], mirror: bool) -> Lesson:
    """The middle of a lesson, or of its mirror image."""
    width, height = size = size_of(lesson.image)
    left, top = (np.subtract(1, shares) * size // 2).astype(int)
    window, side = np.s_[top : height - top, left : width - left], -1 if mirror else 1
    maps = {name: array[:, ::side][window].copy() for name, array in vars(lesson).items() if name != "K"}
    maps["normals"][..., 0] *= side
    K = lesson.K.copy()
    K[:2, 2] = (width - 1 - K[0, 2] if mirror else K[0, 2]) - left, K[1, 2] - top
    return Lesson(K=K, **maps)


def examples_of(held_out: Lessons, rendered: Lessons, fitted: Lessons) -> list[Example]:
    """Every view of the held-out frames, and one of each other lesson.

    Only rendered rooms are truly exact. The network errs too little on the frames that it was `fitted` on,
    but they show many more rooms.
    """
    views = [(*own, view) for view in range(VIEWS) for own in held_out] + [(*own, 0) for own in rendered]
    return [
        *(Example(*view, "network") for view in views),
        *(Example(*view, "measured") for view in views if view[2] < 2),
        *(Example(*view, sort) for view, sort in zip(views[::2], cycle(list(SORTS)[2:]), strict=False)),
        *(Example(*own, 1, "network", QUICK) for own in held_out),
        *(Example(*own, number % 2, "exact") for number, own in enumerate(rendered)),
        *(Example(*own, number // 3 % VIEWS, "network") for number, own in enumerate(fitted)),
        *(Example(*own, number % VIEWS, "measured") for number, own in enumerate(fitted[::3])),
    ]
