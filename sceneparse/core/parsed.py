"""The records of one parse: all that a saved scene holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sceneparse.core.geometry import Array, Size, size_of
from sceneparse.core.model import SHIPPED, Model
from sceneparse.core.raster import rasterized
from sceneparse.core.records import Border, Camera, Evidence, Role, Solution, Surface

UNCHECKED_SCALE_ERROR = 0.2  # of metres that nothing of a known size has corrected
CARRIED_PARTS = "room", "masks"  # read after the parse, when the model's folder may be gone
Parts = Mapping[str, dict[str, Array]]


def own_parts_of(model: Model) -> Parts:
    names = CARRIED_PARTS if model.folder != SHIPPED.absolute() else ()
    return {name: dict(model.arrays(name)) for name in names if model.has(name)}


@dataclass(frozen=True, eq=False)
class Parsed:
    size: Size
    camera: Camera
    surfaces: tuple[Surface, ...]
    borders: Mapping[tuple[int, int], tuple[Border, ...]]
    evidence: Evidence
    confidence: Array  # a small map
    reliability: float
    solution: Solution
    doubts: tuple[str, ...] = ()
    scale_error: float = UNCHECKED_SCALE_ERROR
    rescaling: float = 1.0  # what `Scene.rescaled` has multiplied its lengths by; the room is read without it
    own_parts: Parts = field(default_factory=dict)  # those of `CARRIED_PARTS` that the user's model has

    def part(self, name: str) -> Mapping[str, Array]:
        """One of `CARRIED_PARTS`, from the model that made this parse."""
        return self.own_parts.get(name) or Model.open().arrays(name)

    @property
    def floor(self) -> Surface | None:
        return next((surface for surface in self.surfaces if surface.role == Role.FLOOR), None)

    @property
    def solid_surfaces(self) -> tuple[Surface, ...]:
        """All but the margins."""
        return tuple(surface for surface in self.surfaces if surface.role != Role.MARGIN)

    @cached_property
    def depth_labels(self) -> Array:
        """The surface under each pixel of the evidence's depth."""
        assert self.evidence.depth is not None
        return rasterized([surface.polygon for surface in self.surfaces], self.size, size_of(self.evidence.depth))

    def scaled(self, factor: float) -> "Parsed":
        """The same scene with every length multiplied."""

        def scale(surface: Surface) -> Surface:
            residual = None if surface.residual is None else surface.residual * factor
            return replace(
                surface, offset=surface.offset * factor, area=surface.area * factor**2, residual=residual
            )

        depth = self.evidence.depth
        return replace(
            self,
            camera=self.camera.at_height(self.camera.height * factor),
            surfaces=tuple(map(scale, self.surfaces)),
            evidence=replace(self.evidence, depth=None if depth is None else depth * np.float32(factor)),
        )
