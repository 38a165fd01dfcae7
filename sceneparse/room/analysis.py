"""All that is read from one parse, each part computed when it is first needed."""

from functools import cached_property

import shapely

from sceneparse.core.detail import FINE, QUICK
from sceneparse.core.geometry import size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role, Surface
from sceneparse.room.faces import faces_of, floor_extent
from sceneparse.room.free_floor import free_floor
from sceneparse.room.instances import Instances, find_instances, named_surfaces, redrawn
from sceneparse.room.layout import find_layout
from sceneparse.room.objects import find_objects
from sceneparse.room.openings import with_openings
from sceneparse.room.polygons import outline_rays
from sceneparse.room.records import Face, Opening, SceneObject, Wall
from sceneparse.room.samples import Samples, sample

_PIXELS = 288 * 216


class Analysis:
    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed

    def __reduce__(self) -> tuple:
        named = {"surfaces": self.surfaces} if "surfaces" in vars(self) else {}
        return Analysis, (self.parsed,), named

    @cached_property
    def samples(self) -> Samples:
        return sample(self.parsed, size_with_area(self.parsed.size, _PIXELS))

    @cached_property
    def _few_samples(self) -> Samples:
        """Enough to name surfaces by, which every use of the graph waits for."""
        least, most = QUICK.map_pixels, FINE.map_pixels
        return sample(
            self.parsed, size_with_area(self.parsed.size, min(max(least, self.parsed.confidence.size), most))
        )

    @cached_property
    def instances(self) -> Instances:
        return find_instances(self.parsed, self._few_samples)

    @cached_property
    def surfaces(self) -> tuple[Surface, ...]:
        return named_surfaces(self.parsed, self._few_samples, self.instances)

    @cached_property
    def _shell(self) -> tuple[tuple[Face, ...], tuple[Opening, ...]]:
        faces = faces_of(find_layout(self.parsed, self.samples), self.parsed, self.samples)
        return with_openings(faces, self.parsed, self.samples)

    @property
    def faces(self) -> tuple[Face, ...]:
        return self._shell[0]

    @property
    def openings(self) -> tuple[Opening, ...]:
        return self._shell[1]

    @property
    def walls(self) -> tuple[Wall, ...]:
        return tuple(face for face in self.faces if isinstance(face, Wall))

    @cached_property
    def objects(self) -> tuple[SceneObject, ...]:
        instances = redrawn(self.instances, self.parsed, self.samples)
        return find_objects(self.parsed, self.samples, instances, self.faces)

    @cached_property
    def extent(self) -> shapely.Geometry:
        """The part of the plan that the photo looks across, whether or not it shows the floor."""
        return floor_extent(self.faces, self.parsed, self.samples.frame)

    @cached_property
    def free_floor(self) -> shapely.Geometry:
        return free_floor(self.parsed, self.samples, self.extent, self.objects)

    @cached_property
    def height(self) -> float | None:
        """From the floor to the highest ceiling in view."""
        ceilings, frame = [face for face in self.faces if face.role == Role.CEILING], self.samples.frame
        if self.parsed.floor is None or not ceilings:
            return None
        rises = []
        for face in ceilings:
            rays = outline_rays(self.parsed, face.polygon)
            rises.append((rays @ frame.axes[2] * face.offset / (rays @ -face.normal).clip(1e-3)).max())
        return float(frame.eye[2] + max(rises))
