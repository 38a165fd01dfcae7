"""A room while it is being built: what stands where, which space is still free, and its lights."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.catalogue import KINDS, Model, parts_of, restyled
from sceneparse.learn.furnished.parts import Part, Span, at, bounds

FLOOR, CEILING, FIRST_WALL = 0, 1, 2


@dataclass(frozen=True)
class Thing:
    """Parts of one class, in the world."""

    category: str
    parts: list[Part]
    instance: int  # 0 for the shell and its trim
    face: int | None  # the face of the shell that it lies in
    centre: Array
    size: Array
    yaw: float


@dataclass
class Wall:
    """One side of the plan. Its frame has x along it from its first corner, y up and z into the room."""

    face: int
    pose: Array
    length: float
    holes: list[tuple[Span, Span]] = field(default_factory=list)


@dataclass(frozen=True)
class Light:
    """A bulb, the sky in a rectangle that shines along its +z, or the sun shining along its +z."""

    kind: str  # "bulb", "sky" or "sun"
    pose: Array
    power: Array  # linear RGB: intensity, radiance or irradiance


@dataclass
class Room:
    """A plan (x, z) under a ceiling that may slope down to the wall at z = 0, and everything in it."""

    random: Generator
    models: dict[str, list[Model]]
    plan: Array
    height: float
    knee: float  # the ceiling's height at z = 0
    run: float  # the z at which the slope ends
    things: list[Thing] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    shell: list[tuple[int, Part]] = field(default_factory=list)  # the faces of the empty room, without openings
    taken: list[tuple[shapely.Polygon, float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.outline = shapely.Polygon(self.plan)
        self._within = self.outline.buffer(0.005)
        steps = np.roll(self.plan, -1, 0) - self.plan
        self.walls = [
            Wall(FIRST_WALL + index, at(x, 0, z, np.arctan2(-dz, dx)), float(np.hypot(dx, dz)))
            for index, ((x, z), (dx, dz)) in enumerate(zip(self.plan, steps, strict=True))
        ]

    def chance(self, probability: float) -> bool:
        """True with that probability."""
        return self.random.random() < probability

    def ceiling_at(self, z: float) -> float:
        """The ceiling's height there."""
        return float(np.interp(z, [0, self.run], [self.knee, self.height]))

    def add(self, category: str, parts: Sequence[Part], pose: Array, face: int | None = None) -> None:
        """Puts `parts` into the world, whether or not there is space."""
        bare = category in ("floor", "wall", "ceiling", "trim")
        instance = 0 if bare else 1 + max((thing.instance for thing in self.things), default=0)
        low, high = bounds(parts)
        centre, yaw = pose[:3, :3] @ (low + high) / 2 + pose[:3, 3], float(np.arctan2(pose[0, 2], pose[0, 0]))
        moved = [part.moved(pose) for part in parts]
        self.things.append(Thing(category, moved, instance, face, centre, high - low, yaw))

    def claim(self, low: Array | Sequence[float], high: Array | Sequence[float], pose: Array) -> bool:
        """Whether an upright box was free and inside the room. If so, it is now taken."""
        xs, zs = [low[0], high[0], high[0], low[0]], [low[2], low[2], high[2], high[2]]
        corners = (pose @ [xs, [0] * 4, zs, [1] * 4])[[0, 2]].T
        footprint, bottom, top = shapely.Polygon(corners), low[1] + pose[1, 3], high[1] + pose[1, 3]
        if top > self.ceiling_at(corners[:, 1].min()) + 1e-3 or not self._within.contains(footprint):
            return False
        core = footprint.buffer(-0.003)
        if any(
            under < top - 1e-3 and over > bottom + 1e-3 and core.intersects(f) for f, under, over in self.taken
        ):
            return False
        self.taken.append((footprint, bottom, top))
        return True

    def put(self, category: str, parts: Sequence[Part], pose: Array, face: int | None = None) -> bool:
        """Whether there was space for `parts`. If so, they are added."""
        fits = bool(parts) and self.claim(*bounds(parts), pose)
        if fits:
            self.add(category, parts, pose, face)
        return fits

    def some_wall(self) -> Wall:
        """A wall, with long ones likelier."""
        lengths = np.array([wall.length for wall in self.walls])
        return self.walls[self.random.choice(len(lengths), p=lengths / lengths.sum())]

    def against_wall(self, category: str, parts: Sequence[Part], y: float = 0, flat: bool = False) -> Array | None:
        """The pose at which `parts` were added, back to a wall and `y` up, or None. If `flat`, they lie in it."""
        if not parts:
            return None
        low, high = bounds(parts)
        for _ in range(24):
            wall = self.some_wall()
            share = np.clip(self.random.normal(0.5, 0.33), 0, 1)
            x = 0.03 - low[0] + share * (wall.length - 0.06 - high[0] + low[0])
            pose = wall.pose @ at(x, y, (0.001 if flat else 0.025) - low[2])
            if self.claim(low, high, pose):
                self.add(category, parts, pose, wall.face if flat else None)
                return pose
        return None

    def somewhere(self, margin: float) -> Array:
        """A pose on the floor, square to the room and about `margin` or more from its outermost walls."""
        half = self.plan.max(0) / 2
        x, z = half + np.maximum(half - margin, 0) * self.random.uniform(-1, 1, 2)
        return at(x, 0, z, self.random.integers(4) * np.pi / 2)

    def model(self, kind: str) -> list[Part]:
        """Some model of that kind, restyled; no parts if the catalogue has none."""
        if not self.models[kind]:
            return []
        model = self.models[kind][self.random.integers(len(self.models[kind]))]
        return restyled(parts_of(model), KINDS[kind][0], self.random)
