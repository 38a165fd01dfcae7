"""The empty room: its plan, walls, doors, windows and trim, and the spaces beyond its doorways."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished import finishes, pieces
from sceneparse.learn.furnished.catalogue import Model
from sceneparse.learn.furnished.finishes import Finish, plain
from sceneparse.learn.furnished.parts import Part, Span, at, bounds, box, filled, frame
from sceneparse.learn.furnished.room import CEILING, FIRST_WALL, FLOOR, Light, Room, Wall

DOOR_HEIGHT = 2.03
_THICKNESS = 0.12
_SIZES = {
    "bedroom": ((3, 3), (5, 5.5)),
    "living": ((3.4, 3.8), (6, 7.5)),
    "dining": ((3.2, 3.4), (5, 6)),
    "kitchen": ((2.6, 3), (5, 6)),
    "bathroom": ((1.9, 2.3), (3.2, 3.8)),
    "office": ((2.7, 3), (5, 6)),
    "corridor": ((1.1, 4), (2.2, 10)),
    "empty": ((2.8, 3), (5.5, 6.5)),
}


def empty_room(use: str, random: Generator, models: dict[str, list[Model]]) -> Room:
    """An unfurnished room for that use, lit by its windows."""
    width, depth = random.uniform(*_SIZES[use])
    height = random.triangular(2.35, 2.45, 3.1)
    sloped = use not in ("kitchen", "corridor") and random.random() < 0.14
    knee = random.uniform(1, 1.9) if sloped else height
    run = min(random.uniform(0.9, 2), 0.45 * depth)
    room = Room(random, models, _plan(width, depth, random), height, knee, run)
    trim = finishes.white(random) if room.chance(0.82) else finishes.joinery(random)
    paint, floor = finishes.wall_finish(random), _flooring(use, random)
    beyond: list[shapely.Polygon] = [room.outline]
    for _ in range(random.integers(3, 6) if use == "corridor" else 1 + random.binomial(2, width / 14)):
        _door(room, trim, paint, floor, beyond)
    sunny, dressing = room.chance(0.45), random.integers(2**32)
    for _ in range(random.integers(0, 2) if use in ("corridor", "bathroom") else random.integers(1, 4)):
        if _window(room, trim, paint, beyond, sunny, np.random.default_rng(dressing), use):
            sunny = False
    _surfaces(room, use, paint, floor, trim)
    return room


def _plan(width: float, depth: float, random: Generator) -> Array:
    corners = [(0.0, 0.0), (width, 0.0), (width, depth)]
    if width > 1.8 and random.random() < 0.35:
        x, z = width * random.uniform(0.55, 0.88), depth * random.uniform(0.55, 0.88)
        corners[2:] = [(width, z), (x, z), (x, depth)] if random.random() < 0.85 else [(width, z), (x, depth)]
    corners.append((0, depth))
    if width > 2.8 and random.random() < 0.25:
        z, half, out = depth * random.uniform(0.4, 0.6), random.uniform(0.5, 0.8), random.uniform(0.2, 0.45)
        corners += [(0, z + half), (out, z + half), (out, z - half), (0, z - half)]
    return np.array(corners)


def _flooring(use: str, random: Generator) -> Finish:
    if random.random() < {"bathroom": 0.85, "kitchen": 0.55}.get(use, 0.14):
        return finishes.tiles(random, 0.2, 0.65)
    carpeted = use not in ("bathroom", "kitchen") and random.random() < 0.33
    return finishes.carpet(random) if carpeted else finishes.wood(random, True)


def _level(outline: shapely.Geometry, height: float, finish: Finish) -> Part:
    return filled(outline, finish).moved(at(y=height, pitch=np.pi / 2))


def _surfaces(room: Room, use: str, paint: Finish, floor: Finish, trim: Finish) -> None:
    random, ceiling = room.random, finishes.white(room.random, "matte")
    faces = [("floor", FLOOR, _level(room.outline, 0, floor))]
    flat = room.outline
    if room.knee < room.height:
        low = room.outline & shapely.box(-1, 0, 99, room.run)
        flat, slope = room.outline - low, _level(low, 0, ceiling)
        slope.triangles[..., 1] = np.interp(slope.triangles[..., 2], [0, room.run], [room.knee, room.height])
        faces.append(("ceiling", FIRST_WALL + len(room.walls), slope))
    faces.append(("ceiling", CEILING, _level(flat, room.height, ceiling)))
    for category, face, part in faces:
        room.add(category, [part], at(), face)
        room.shell.append((face, part))
    skirting = random.uniform(0.06, 0.18) * room.chance(0.9)
    crown = random.uniform(0.05, 0.12) * room.chance(0.35 * (room.knee == room.height))
    tiled = use == "bathroom" and room.chance(0.8)
    lower = finishes.tiles(random, 0.12, 0.55) if tiled else finishes.wall_finish(random)
    dado = random.choice([1.2, 2.0, 9]) if tiled else random.uniform(0.85, 1.1) * room.chance(0.12)
    for wall in room.walls:
        start, step = wall.pose[2, 3], wall.pose[2, 0]
        bend = np.clip((room.run - start) / step, 0, wall.length) if abs(step) > 1e-6 else 0
        tops = [(x, room.ceiling_at(start + step * x)) for x in sorted({0, bend, wall.length}, reverse=True)]
        whole = shapely.Polygon([(0, 0), (wall.length, 0), *tops])
        room.shell.append((wall.face, filled(whole, paint).moved(wall.pose)))
        holes = [shapely.box(xs[0], ys[0], xs[1], ys[1]) for xs, ys in wall.holes]
        solid, below = whole - shapely.union_all([shapely.Polygon(), *holes]), shapely.box(-1, -1, 99, dado)
        upper = finishes.wall_finish(random) if room.chance(0.1) else paint
        zones = [(solid - below, upper), (solid & below, lower)]
        room.add("wall", [filled(zone, finish) for zone, finish in zones if zone.area], wall.pose, wall.face)
        mouldings = [((0.0, skirting), 0.016)] * bool(skirting and not tiled)
        mouldings += [((dado - 0.02, dado + 0.03), 0.018)] * bool(dado and not tiled and dado < room.knee)
        mouldings += [((room.height - crown * k, room.height), 0.015 / k) for k in (1, 0.6, 0.3) if crown]
        for ys, proud in mouldings:
            gaps = sorted(xs for xs, (bottom, top) in wall.holes if bottom < ys[1] and top > ys[0])
            ends = np.reshape([0, *np.ravel(gaps), wall.length], (-1, 2))
            room.add("trim", [box((a, b), ys, (0, proud), trim) for a, b in ends], wall.pose, wall.face)


def _opening(room: Room, width: float, ys: Span, clearance: float) -> tuple[Wall, Array] | None:
    """A free stretch of wall, now cut out, and the pose at the foot of its middle."""
    for _ in range(10):
        wall, half = room.some_wall(), width / 2 + 0.11
        x = half + room.random.random() * (wall.length - 2 * half)
        pose = wall.pose @ at(x)
        if wall.length > 2 * half and room.claim((-half, ys[0], 0), (half, ys[1] + 0.1, clearance), pose):
            wall.holes.append(((x - width / 2, x + width / 2), ys))
            return wall, pose
    return None


def _outside(pose: Array, xs: Span, depth: float) -> shapely.Polygon:
    corners = [[xs[0], xs[1], xs[1], xs[0]], [0] * 4, [-0.05, -0.05, -depth, -depth], [1] * 4]
    return shapely.Polygon((pose @ corners)[[0, 2]].T)


def _reveal(xs: Span, ys: Span, depth: float, finish: Finish) -> list[Part]:
    # A hair behind the wall's face and inside the hole, so that no two surfaces coincide.
    outer = (xs[0] - 0.02, xs[1] + 0.02), (ys[0] - 0.021, ys[1] + 0.02)
    return frame(*outer, (-depth, -0.0005), 0.0205, finish)


def _door(room: Room, trim: Finish, paint: Finish, floor: Finish, beyond: list[shapely.Polygon]) -> None:
    random, wide = room.random, room.chance(0.2)
    width = random.uniform(1.2, 1.7) if wide else random.uniform(0.72, 0.9)
    xs, ys = (-width / 2, width / 2), (0, DOOR_HEIGHT)
    if not (found := _opening(room, width, ys, 0.5)):
        return
    wall, pose = found
    sides, depth = (xs[0] - random.uniform(0.15, 1.5), xs[1] + random.uniform(0.15, 1.5)), random.uniform(1.2, 4)
    space = _outside(pose, sides, depth)
    is_open = room.chance(0.7 if wide else 0.4) and not any(space.intersects(other) for other in beyond)
    if is_open and wide and room.chance(0.5):
        room.add("wall", _reveal(xs, ys, _THICKNESS, paint), pose)
    else:
        casing = random.uniform(0.05, 0.1)
        outer = (xs[0] - casing, xs[1] + casing), (0, DOOR_HEIGHT + casing)
        bars = frame(*outer, (0, 0.018), casing, trim, False) + frame(*outer, (0, 0.026), 0.018, trim, False)
        room.add("trim", bars, pose, wall.face)
        room.add("trim", _reveal(xs, ys, _THICKNESS, trim), pose, None if is_open else wall.face)
    finish = trim if room.chance(0.75) else finishes.wood(random)
    leaf = pieces.door_leaf(width / (1 + wide), DOOR_HEIGHT, finish, random)
    if not is_open:
        leaves = [part.moved(at(xs[0], 0, -0.03)) for part in leaf]
        leaves += [part.moved(at(xs[1], 0, -0.03, np.pi)) for part in leaf] * wide
        room.add("door", leaves, pose, wall.face)
        return
    beyond.append(space)
    _further_space(room, pose, xs, sides, depth, paint, floor)
    swing = random.uniform(0.9, 1.75)
    if not wide and not (room.chance(0.5) and _swing_in(room, leaf, pose @ at(xs[0], 0, 0.03, -swing))):
        room.add("door", leaf, pose @ at(xs[0] + 0.02, 0, -_THICKNESS, min(swing, 1.55)))


def _swing_in(room: Room, leaf: list[Part], pose: Array) -> bool:
    low, high = bounds(leaf)
    if fits := room.claim((0.68, 0, low[2]), high, pose):  # the rest is in the doorway's own clearance
        room.add("door", leaf, pose)
    return fits


def _further_space(
    room: Room, pose: Array, xs: Span, sides: Span, depth: float, paint: Finish, floor: Finish
) -> None:
    random, (left, right), top = room.random, sides, room.height
    paint = paint if room.chance(0.5) else finishes.wall_finish(random)
    floor = floor if room.chance(0.7) else _flooring("living", random)
    ground = shapely.box(left, -depth, right, -_THICKNESS)
    room.add("floor", [_level(ground | shapely.box(xs[0], -0.2, xs[1], 0), 0, floor)], pose, FLOOR)
    room.add("ceiling", [_level(ground, top, plain(0.82))], pose)
    skirting = finishes.white(random)
    for start, length in [
        (at(left, 0, -depth), right - left),
        (at(right, 0, -depth, -np.pi / 2), depth - _THICKNESS),
        (at(left, 0, -_THICKNESS, np.pi / 2), depth - _THICKNESS),
    ]:
        face = 100 + len(room.things)  # clear of the room's own faces
        room.add("wall", [filled(shapely.box(0, 0, length, top), paint)], pose @ start, face)
        room.add("trim", [box((0, length), (0, 0.1), (0, 0.015), skirting)], pose @ start, face)
    if depth > 2 and room.chance(0.7):
        chest = pieces.cabinet(min(1.1, right - left - 0.1), (0, 0.85), 0.45, finishes.joinery(random), random)
        room.add("cabinet", chest, pose @ at((left + right) / 2, 0, 0.25 - depth))
    power = np.array([1, 0.93, 0.82]) * random.uniform(0.15, 1.2) * depth
    room.lights.append(Light("bulb", pose @ at((left + right) / 2, top - 0.8, -depth / 2), power))


def _window(
    room: Room, trim: Finish, paint: Finish, beyond: list[shapely.Polygon], sunny: bool, style: Generator, use: str
) -> bool:
    """Whether a window was added. Generators of equal `style` give matching windows."""
    random = room.random
    width = random.uniform(0.6, 1.1) if use in ("bathroom", "corridor") else random.uniform(0.8, 2.3)
    sill = 1.08 if use in ("kitchen", "bathroom") else 0.08 if room.chance(0.17) else style.uniform(0.6, 1)
    xs, ys = (-width / 2, width / 2), (sill, room.height - style.uniform(0.25, 0.45))
    if not (found := _opening(room, width, ys, 0.25)):
        return False
    wall, pose = found
    if any(_outside(pose, xs, 0.3).intersects(other) for other in beyond):
        wall.holes.pop()
        return False
    beyond.append(_outside(pose, xs, 1))
    recess, cased = style.uniform(0.05, 0.12), style.random() < 0.65
    room.add(
        "trim" if cased else "wall",
        _reveal(xs, ys, 0.16, trim if cased else paint),
        pose,
        wall.face if cased else None,
    )
    bars = [box((xs[0] - 0.08, xs[1] + 0.08), (sill - 0.03, sill + 0.002), (0, 0.04), trim)]
    if cased:
        bars += frame((xs[0] - 0.07, xs[1] + 0.07), (sill - 0.08, ys[1] + 0.07), (0, 0.018), 0.07, trim)
    room.add("trim", bars, pose, wall.face)
    pane = filled(shapely.box(xs[0], ys[0], xs[1], ys[1]), finishes.outdoors(random)).moved(at(z=-recess))
    room.add("window", [pane, *pieces.sashes(xs, ys, -recess, trim, style)], pose, wall.face)
    # The sky's rectangle casts a shadow, so it leaves most of a sunny window open.
    half_height = (ys[1] - ys[0]) / (6 if sunny else 2)
    opening = pose @ at(0, sill + half_height, -recess - 0.02) @ np.diag([width / 2, half_height, 1, 1])
    sky = np.array([0.9, 0.97, 1.08]) * random.uniform(4, 12) * (2 if sunny else 1)
    room.lights.append(Light("sky", opening, sky))
    if sunny:
        rays = pose @ at(yaw=random.uniform(-0.9, 0.9), pitch=random.uniform(0.3, 0.9))
        room.lights.append(Light("sun", rays, np.array([1, 0.93, 0.8]) * random.uniform(6, 22)))
    if use not in ("kitchen", "bathroom") and style.random() < 0.6:
        fabric = replace(finishes.cloth(style), glow=style.uniform(0, 0.35))
        top, hem = ys[1] + 0.1, 0.03 if style.random() < 0.75 else max(0.03, sill - 0.15)
        reach = min(0.28, wall.holes[-1][0][0] - 0.02, wall.length - wall.holes[-1][0][1] - 0.02) + width / 2
        for side in (-1, 1):
            span = (side * reach, side * (reach - random.uniform(0.25, 0.25 + 0.25 * width)))
            room.add("curtain", [pieces.curtain(span, (hem, top), fabric, random)], pose)
        room.add("other", [box((-reach, reach), (top, top + 0.02), (0.08, 0.1), finishes.metal(style))], pose)
        room.taken.append((_outside(pose @ at(z=0.18), (-reach, reach), 0.18), max(hem, 0.9), top))
    return True
