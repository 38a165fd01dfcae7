"""Views of held-out lessons, each with evidence of every sort that `parse` can be given."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from sceneparse.core.detail import FINE, QUICK, Detail
from sceneparse.core.geometry import Array, Size, resized_labels, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.core.records import Camera, Evidence
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import network_checksums
from sceneparse.intake.framing import Framing
from sceneparse.intake.view import PinholeView
from sceneparse.learn.cache import cached, key_of
from sceneparse.learn.network.lessons import CHANNELS, Lesson
from sceneparse.learn.observing import observed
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
_OTHER_SORTS = (*list(SORTS)[1:], "measured", "exact", "exact normals", "measured")
_WINDOWS = ((1, 1), (0.95, 0.95), (0.85, 0.75), (0.55, 0.95))  # of each view, in widths and heights

_EXACT_PIXELS = 320 * 240
VIEWS = len(_WINDOWS)


@dataclass(frozen=True)
class Example:
    """View 0 is the lesson as it is."""

    lesson: Path
    view: int
    sort: str
    detail: Detail = FINE

    def load(self, model: Model, cache: Path) -> tuple[PinholeView, dict[str, Array]]:
        """The view, and the lesson's maps at the size of its `Maps`."""
        with np.load(self.lesson) as arrays:
            lesson = Lesson(**arrays)
        lesson = _cropped(lesson, _WINDOWS[self.view], mirror=self.view % 2 == 1)
        image, K, size = lesson.image, lesson.K, size_of(lesson.image)

        def targets(at: Size) -> dict[str, Array]:
            return {name: resized_labels(getattr(lesson, name), at).astype(np.float32) for name in CHANNELS}

        def compute() -> dict[str, Array]:
            view = observed(image, K, "network", model, self.detail)
            maps = {name: a for name, a in view.evidence.maps().items() if name not in ("classes", "bare")}
            return maps | {"pose": view.camera.pose, "segments": view.segments}

        key = key_of(self.lesson.name, self.view, network_checksums(model), self.detail)
        arrays = cached(cache / "examples" / f"{key}.npz", compute)
        pose, segments = arrays.pop("pose"), arrays.pop("segments")
        # Resampling would put steps into a rendered room's flat depth, so only a large frame is shrunk.
        own_size = size if image[..., 0].size < 2 * _EXACT_PIXELS else size_with_area(size, _EXACT_PIXELS)
        exact = targets(own_size) if self.sort.startswith(("exact", "measured")) else {}
        if self.sort.startswith("exact"):
            arrays |= {name: exact[name] for name in ("normals", "depth")}
        evidence = Evidence(**{name: arrays[name] for name in SORTS[self.sort] or arrays if name in arrays})
        if self.sort == "exact" and self.view % 2:
            evidence = replace(evidence, roles=None)
        if self.sort.startswith("measured"):
            sensed = exact["depth"] * (exact["valid"] > 0)
            evidence = with_measured_depth(evidence, sensed, K, size) if sensed.any() else evidence
        view = PinholeView(
            read_photo(image),
            Camera(K, pose, "given"),
            segments,
            evidence,
            Framing(size, (0, 0, *size)),
            detail=self.detail,
        )
        return view, targets(size_with_area(size, view.detail.map_pixels))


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


def examples_of(real: list[Path], rendered: list[Path]) -> list[Example]:
    """Every view with the network's evidence and with one other sort, and a quick view of each frame.

    Only rendered rooms are truly exact, so each also comes with exact evidence and with measured depth.
    """
    seen = [(lesson, view) for view in range(VIEWS) for lesson in real] + [(lesson, 0) for lesson in rendered]
    return [
        *(Example(*view, sort) for view, other in zip(seen, cycle(_OTHER_SORTS)) for sort in ("network", other)),
        *(Example(lesson, 1, "network", QUICK) for lesson in real),
        *(Example(lesson, view, "exact") for lesson in rendered for view in (0, 1)),
        *(Example(lesson, 0, "measured") for lesson in rendered),
    ]
