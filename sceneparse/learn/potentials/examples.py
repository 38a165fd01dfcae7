"""Views of held-out lessons, each with evidence of every sort that `parse` can be given."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from sceneparse.core.geometry import Array, Size, scaling, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.core.records import Camera, Evidence
from sceneparse.evidence.maps import MAP_PIXELS
from sceneparse.evidence.measured import with_measured_depth
from sceneparse.evidence.network import network_checksums
from sceneparse.intake.framing import Framing
from sceneparse.intake.view import PinholeView
from sceneparse.learn.cache import cached, key_of
from sceneparse.learn.network.lessons import Lesson
from sceneparse.learn.network.views import mirrored, random_camera, recoloured, warp_image, warp_targets
from sceneparse.learn.observing import observed
from sceneparse.photo import read_photo

VIEWS = 4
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
_SIZES = ((480, 360), (480, 360), (512, 340), (340, 480))


@dataclass(frozen=True)
class Example:
    """View 0 is the lesson as it is."""

    lesson: Path
    view: int
    sort: str

    def load(self, model: Model, cache: Path) -> tuple[PinholeView, dict[str, Array]]:
        """The view, and the lesson's maps at the size of its `Maps`."""
        with np.load(self.lesson) as arrays:
            lesson = Lesson(**arrays)
        random = np.random.default_rng([self.view, int(key_of(self.lesson.name), 16)])
        turn, K, size = np.eye(3), lesson.K, size_of(lesson.image)
        if self.view:
            turn, K = random_camera(K, size, size := _SIZES[random.integers(len(_SIZES))], random)
            turn, K = mirrored(turn, K, size) if self.view % 2 else (turn, K)

        def targets(at: Size) -> dict[str, Array]:
            return warp_targets(lesson, turn, scaling(size, at) @ K, at)

        def compute() -> dict[str, Array]:
            image = (
                recoloured(warp_image(lesson.image, lesson.K, turn, K, size), random)
                if self.view
                else lesson.image
            )
            view = observed(image, K, "network", model)
            maps = {name: a for name, a in view.evidence.maps().items() if name not in ("classes", "bare")}
            return maps | {"image": image, "pose": view.camera.pose, "segments": view.segments}

        network = network_checksums(model)
        arrays = cached(cache / "examples" / f"{key_of(self.lesson.name, self.view, network)}.npz", compute)
        image, pose, segments = (arrays.pop(name) for name in ("image", "pose", "segments"))
        exact = targets(size_with_area(size, 320 * 240)) if self.sort.startswith(("exact", "measured")) else {}
        if self.sort.startswith("exact"):
            arrays |= {name: exact[name] for name in ("normals", "depth")}
        evidence = Evidence(**{name: arrays[name] for name in SORTS[self.sort] or arrays if name in arrays})
        if self.sort == "exact" and self.view % 2:
            evidence = replace(evidence, roles=None)
        if self.sort.startswith("measured"):
            sensed = exact["depth"] * (exact["valid"] > 0)
            evidence = with_measured_depth(evidence, sensed, K, size) if sensed.any() else evidence
        view = PinholeView(
            read_photo(image), Camera(K, pose, "given"), segments, evidence, Framing(size, (0, 0, *size))
        )
        return view, targets(size_with_area(size, MAP_PIXELS))


def examples_of(real: list[Path], rendered: list[Path]) -> list[Example]:
    """Every view with the network's evidence, and with one other sort."""
    seen = [(lesson, view) for view in range(VIEWS) for lesson in real] + [(lesson, 0) for lesson in rendered]
    return [Example(*view, sort) for view, other in zip(seen, cycle(_OTHER_SORTS)) for sort in ("network", other)]
