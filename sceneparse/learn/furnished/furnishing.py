"""What each kind of room holds, and where it stands."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished import finishes, pieces
from sceneparse.learn.furnished.architecture import empty_room
from sceneparse.learn.furnished.catalogue import KINDS, Model
from sceneparse.learn.furnished.finishes import Finish, plain
from sceneparse.learn.furnished.parts import Part, at, bounds, box, cushion, frame, turned
from sceneparse.learn.furnished.room import FLOOR, Light, Room, Wall

WORKTOP_HEIGHT = 0.9


def furnished_room(random: Generator, models: dict[str, list[Model]]) -> Room:
    """A random room with its furniture and lights."""
    use = str(random.choice(list(_USES), p=[share for share, _ in _USES.values()]))
    room = empty_room(use, random, models)
    _USES[use][1](room)
    _ceiling_lights(room)
    if use != "empty":
        _decorate(room, use)
    for _ in range(random.integers(2, 5)):
        plate = box((-0.04, 0.04), (0, random.choice([0.08, 0.12])), (0, 0.008), finishes.white(random))
        room.against_wall("other", [plate], random.choice([0.3, 1.15]), flat=True)
    if room.chance(0.3):
        room.against_wall("other", room.model("radiator"), 0.1)
    return room


def _stand(room: Room, kind: str, y: float = 0) -> Array | None:
    return room.against_wall(KINDS[kind][0], room.model(kind), y)


def _bulb(room: Room, pose: Array, power: float) -> None:
    room.lights.append(Light("bulb", pose, power * np.array([1, 0.8, 0.55]) ** room.random.uniform(0.2, 1.2)))


def _lamp(room: Room, pose: Array | None, height: float) -> None:
    """A table lamp at `pose`, or a floor lamp by some wall."""
    if room.chance(0.25):
        parts, lit = room.model("floor lamp" if pose is None else "table lamp"), False
    else:
        lit = room.chance(0.6)
        parts = pieces.standing_lamp(height, lit * room.random.uniform(0.5, 1.8), room.random)
    if pose is None:
        pose = room.against_wall("lamp", parts)
    elif not room.put("lamp", parts, pose):
        return
    if lit and pose is not None:
        _bulb(room, pose @ at(y=height - 0.11), room.random.uniform(0.15, 0.8))


def _lay(room: Room, parts: list[Part], pose: Array | None, kind: str, count: int, lamp: float = 0) -> None:
    """Small things on the top of `parts`, and a lamp with that probability."""
    if pose is None or not parts:
        return
    low, high = bounds(parts)
    reach = np.maximum((high - low) / 2 - 0.17, 0)
    for index in range(count + 1):
        x, _, z = (low + high) / 2 + reach * room.random.uniform(-1, 1, 3)
        if index:
            room.put("other", room.model(kind), pose @ at(x, high[1], z, room.random.normal(0, 0.4)))
        elif room.chance(lamp):
            _lamp(room, pose @ at(x, high[1], z), room.random.uniform(0.42, 0.7))


def _chest(room: Room, kind: str, width: float, height: float, depth: float) -> list[Part]:
    if room.chance(0.3) and (parts := room.model(kind)):
        return parts
    legs = room.random.uniform(0.08, 0.2) * room.chance(0.5 * (height < 1.5))
    return pieces.cabinet(width, (0, height), depth, finishes.joinery(room.random), room.random, legs)


def _sideboard(room: Room) -> None:
    parts = _chest(room, "dresser", *room.random.uniform((0.8, 0.7, 0.36), (1.7, 1.1, 0.5)))
    _lay(room, parts, room.against_wall("cabinet", parts), "ornament", 2, 0.5)


def _table(room: Room, kind: str, size: Array) -> list[Part]:
    return (room.chance(0.6) and room.model(kind)) or pieces.table(size[0], size[1], size[2], room.random)


def _rug(room: Room, pose: Array, width: float, depth: float) -> None:
    random, xs, zs = room.random, (-width / 2, width / 2), (-depth / 2, depth / 2)
    if any(thing.category == "rug" for thing in room.things):
        return
    pile = (
        finishes.pattern(random, 0.45, random.uniform(0.3, 1.4)) if room.chance(0.65) else finishes.carpet(random)
    )
    parts = [box(xs, (0.001, 0.008), zs, pile)]
    if room.chance(0.4):
        border = frame(xs, zs, (-0.009, -0.001), 0.12, finishes.cloth(random))
        parts += [part.moved(at(pitch=np.pi / 2)) for part in border]
    if room.claim((xs[0], -1, zs[0]), (xs[1], -0.5, zs[1]), pose):  # below the floor, as furniture stands on it
        room.add("rug", parts, pose, FLOOR)


def _pillows(room: Room, pose: Array, xs: Array, size: tuple[float, float, float]) -> None:
    finish = finishes.cloth(room.random)
    for x in xs:
        lean = at(x, 0, 0, room.random.normal(0, 0.12), room.random.uniform(-0.6, -0.3))
        room.add("other", [cushion(size, finish)], pose @ lean)


def _hang(room: Room, pose: Array | None = None, mirror: bool = False) -> None:
    """A picture or a mirror, on the wall behind `pose` or on any."""
    random = room.random
    width, height = random.uniform(0.45, 1.1, 2) if mirror or pose is not None else random.uniform(0.25, 0.9, 2)
    content = plain(0.9, "mirror") if mirror else finishes.artwork(random)
    category, parts = "mirror" if mirror else "picture", pieces.framed(width, height, content, random)
    if pose is None:
        room.against_wall(category, parts, random.uniform(1.4, 1.7), flat=True)
        return
    parallel = [wall for wall in room.walls if np.allclose(wall.pose[:3, :3], pose[:3, :3])]
    offsets = [(np.linalg.inv(wall.pose) @ pose)[:3, 3] for wall in parallel]
    for wall, (x, _, z) in zip(parallel, offsets, strict=True):
        if 0 < z < 1.3 and width / 2 < x < wall.length - width / 2:
            room.put(category, parts, wall.pose @ at(x, random.uniform(1.15, 1.4) + height / 2, 0.001), wall.face)


def _television(room: Room) -> None:
    scale = np.diag([*[room.random.uniform(1, 1.4)] * 2, 1, 1])
    screen = [part.moved(scale) for part in room.model("television")]
    stand = _chest(room, "dresser", room.random.uniform(1.1, 1.8), 0.5, 0.42)
    if (pose := room.against_wall("cabinet", stand)) is not None:
        room.put("television", screen, pose @ at(y=bounds(stand)[1][1]))


def _bedroom(room: Room) -> None:
    random, width = room.random, room.random.choice([1.0, 1.4, 1.6, 1.8])
    modelled = room.chance(0.4) and room.model("bed")
    parts = modelled or pieces.bed(width, random)
    if (pose := room.against_wall("bed", parts)) is not None:
        low, high = bounds(parts)
        if not modelled:
            xs = np.array([-1, 1]) * width / 4 if width > 1.2 else np.zeros(1)
            _pillows(room, pose @ at(0, 0.76, -0.84), xs, (0.66, 0.44, 0.18))
            _pillows(room, pose @ at(0, 0.75, -0.64), xs[: random.integers(3)] * 0.8, (0.42, 0.38, 0.15))
        stand = _chest(room, "night stand", *random.uniform((0.4, 0.48, 0.38), (0.55, 0.65, 0.45)))
        for side in (-1, 1):
            beside = pose @ at(side * (high[0] + 0.3), 0, low[2] + 0.28)
            if room.put("cabinet", stand, beside):
                _lay(room, stand, beside, "ornament", 1, 0.85)
        _hang(room, pose)
        if room.chance(0.4):
            _rug(room, pose @ at(z=0.6), width + 0.9, 1.9)
    if room.chance(0.6):
        room.against_wall(
            "cabinet", _chest(room, "wardrobe", random.uniform(0.9, 2), random.uniform(1.9, 2.3), 0.6)
        )
    _some(room, {_sideboard: 0.6, _desk: 0.2, _television: 0.15}, {"armchair": 0.35, "shelves": 0.15})


def _living(room: Room) -> None:
    random = room.random
    if len(room.plan) > 7 and room.chance(0.8):
        breast = room.walls[-3]
        room.put("other", room.model("fireplace"), breast.pose @ at(breast.length / 2, 0, 0.18))
    for first in [True, False][: random.integers(1, 3)]:
        sofa, pose = room.model("sofa"), room.somewhere(1.5)
        found = pose if room.chance(0.25) and room.put("sofa", sofa, pose) else room.against_wall("sofa", sofa)
        if found is None:
            continue
        low, high = bounds(sofa)
        if high[2] < 0.55:
            xs = np.array([-1, 1])[: random.integers(3)] * (high[0] - 0.45)
            _pillows(room, found @ at(0, 0.62, 0.02), xs, (0.42, 0.4, 0.15))
        _hang(room, found)
        side, beside = pieces.table(0.45, 0.55, 0.45, random), found @ at(high[0] + 0.28, 0, low[2] + 0.3)
        if room.put("table", side, beside):
            _lay(room, side, beside, "ornament", 1, 0.7)
        if first:
            table = _table(room, "coffee table", random.uniform((0.7, 0.36, 0.5), (1.3, 0.48, 0.7)))
            front = found @ at(z=high[2] + 0.7)
            if room.put("table", table, front):
                _lay(room, table, front, "ornament", 2)
            if room.chance(0.7):
                _rug(room, front, *random.uniform((1.6, 1.3), (2.8, 2)))
            for turn in (-1, 1):
                facing = front @ at(1.45 * turn, 0, 0.3, -turn * random.uniform(1.4, 2.2))
                room.put("chair", room.model("armchair") if room.chance(0.6) else [], facing)
    _some(room, {_television: 0.65, _sideboard: 0.4, _dining_set: 0.25}, {"shelves": 0.5, "armchair": 0.3})


def _dining_set(room: Room) -> None:
    random = room.random
    table, chair = _table(room, "table", random.uniform((1.1, 0.73, 0.75), (2, 0.77, 1))), room.model("chair")
    x, _, z = bounds(table)[1]
    for _ in range(10):
        pose = room.somewhere(1.3)
        if room.claim((-x - 0.1, 0, -z - 0.42), (x + 0.1, 0.7, z + 0.42), pose):
            break
    else:
        return
    room.add("table", table, pose)
    count = max(1, int(2 * x / 0.62))
    for u, turn in product((np.arange(count) - (count - 1) / 2) * 0.6, (0, np.pi) if chair else ()):
        room.add(
            "chair", chair, pose @ at(yaw=turn) @ at(u, 0, -z - random.uniform(0, 0.25), random.normal(0, 0.1))
        )
    for turn in (-1, 1) if room.chance(0.5) else ():
        room.put("chair", chair, pose @ at(turn * (x + 0.45), 0, 0, -turn * np.pi / 2))
    _lay(room, table, pose, "ornament", 2)
    if room.chance(0.7):
        _pendant(room, pose)
    if room.chance(0.3):
        _rug(room, pose, 2 * x + 0.9, 2 * z + 1.2)


def _dining(room: Room) -> None:
    _some(room, {_dining_set: 1, _sideboard: 0.8}, {"shelves": 0.35})


def _desk(room: Room) -> None:
    desk = _table(room, "desk", room.random.uniform((1, 0.72, 0.55), (1.7, 0.76, 0.75)))
    if (pose := room.against_wall("table", desk)) is not None:
        room.put(
            "chair",
            room.model("desk chair"),
            pose @ at(0, 0, bounds(desk)[1][2] + 0.4, room.random.normal(np.pi, 0.3)),
        )
        _lay(room, desk, pose, "stationery", 4, 0.5)


def _office(room: Room) -> None:
    _desk(room)
    _stand(room, "shelves")
    _some(
        room,
        {_desk: 0.5, _sideboard: 0.4, _dining_set: 0.2},
        {"shelves": 0.5, "armchair": 0.4, "night stand": 0.4},
    )


def _sink(room: Room, pose: Array, finish: Finish) -> None:
    """A shallow basin and a tap, on a worktop."""
    rim = [
        part.moved(at(pitch=np.pi / 2)) for part in frame((-0.27, 0.27), (-0.17, 0.2), (-0.02, 0), 0.025, finish)
    ]
    bottom, tap = (
        box((-0.26, 0.26), (0, 0.003), (-0.16, 0.19), plain(finish.mean * 0.55, "gloss")),
        finishes.metal(room.random),
    )
    spout = [
        box((-0.012, 0.012), (0, 0.25), (-0.21, -0.185), tap),
        box((-0.01, 0.01), (0.23, 0.25), (-0.2, -0.04), tap),
    ]
    room.put("sink", [*rim, bottom, *spout], pose)


def _counter(width: float, depth: float, finish: Finish, top: Finish, style: Generator) -> list[Part]:
    slab = box(
        (-width / 2, width / 2), (WORKTOP_HEIGHT - 0.035, WORKTOP_HEIGHT), (-depth / 2, depth / 2 + 0.03), top
    )
    return [*pieces.cabinet(width, (0, WORKTOP_HEIGHT - 0.035), depth, finish, style), slab]


def _runs(
    room: Room, wall: Wall, low: tuple[float, float], high: tuple[float, float]
) -> list[tuple[float, float]]:
    """Claims what is free along a wall between two (y, z), and returns the middle and width of each stretch."""
    edges = np.linspace(0, wall.length, round(wall.length / 0.15) + 1)
    free = [room.claim((a, *low), (b, *high), wall.pose) for a, b in pairwise(edges)]
    ends = edges[np.flatnonzero(np.diff([0, *free, 0]))].reshape(-1, 2)
    return [((a + b) / 2, b - a) for a, b in ends if b - a > 0.4]


def _kitchen(room: Room) -> None:
    random, finish, style = room.random, finishes.joinery(room.random), room.random.integers(2**32)
    top = finishes.stone(random) if room.chance(0.75) else finishes.wood(random)
    splash, upper = finishes.tiles(random, 0.1, 0.3) if room.chance(0.7) else None, random.uniform(2.1, 2.33)
    _stand(room, "fridge")
    fittings = ["hob", "sink"]
    for wall in sorted(room.walls, key=lambda wall: -wall.length * random.uniform(0.5, 1))[
        : random.integers(2, 4)
    ]:
        for x, width in _runs(room, wall, (0, 0), (WORKTOP_HEIGHT, 0.65)):
            counter, pose = (
                _counter(width, 0.6, finish, top, np.random.default_rng(style)),
                wall.pose @ at(x, 0, 0.32),
            )
            room.add("cabinet", counter, pose)
            if splash:
                room.add(
                    "wall",
                    [box((-width / 2, width / 2), (0.9, 1), (0, 0.004), splash)],
                    wall.pose @ at(x),
                    wall.face,
                )
            for u in np.arange(0.45 - width / 2, width / 2 - 0.35, 1.3)[: len(fittings)]:
                if fittings.pop() == "sink":
                    _sink(room, pose @ at(u, WORKTOP_HEIGHT), plain(random.uniform(0.3, 0.8), "gloss"))
                else:
                    _cooker(room, pose @ at(u))
            _lay(room, counter, pose, "kitchenware", int(1.3 * width))
        for x, width in _runs(room, wall, (1.42, 0), (upper, 0.36)):
            units = pieces.cabinet(width, (1.42, upper), 0.33, finish, np.random.default_rng(style))
            room.add("cabinet", units, wall.pose @ at(x, 0, 0.17))
            if splash:
                room.add(
                    "wall",
                    [box((-width / 2, width / 2), (1, 1.42), (0, 0.004), splash)],
                    wall.pose @ at(x),
                    wall.face,
                )
    length, pose = random.uniform(1.1, 2), room.somewhere(2.2)
    if room.chance(0.65) and room.claim((-length / 2 - 0.4, 0, -0.8), (length / 2 + 0.4, 0.9, 0.9), pose):
        island, stool = _counter(length, 0.8, finish, top, np.random.default_rng(style)), room.model("stool")
        room.add("cabinet", island, pose)
        _lay(room, island, pose, "kitchenware", 2)
        _pendant(room, pose)
        for x in (-0.33, 0.33) if stool else ():
            room.add("chair", stool, pose @ at(x, 0, -0.68))
    else:
        _dining_set(room)


def _cooker(room: Room, pose: Array) -> None:
    steel, glass = plain(room.random.uniform(0.2, 0.8), "gloss"), plain(0.015, "gloss")
    body = [
        box((-0.3, 0.3), (0.09, 0.905), (-0.26, 0.335), steel),
        box((-0.28, 0.28), (0.9, 0.91), (-0.24, 0.28), glass),
    ]
    front = [
        box((-0.25, 0.25), (0.28, 0.68), (0.3, 0.34), glass),
        box((-0.25, 0.25), (0.72, 0.74), (0.3, 0.37), steel),
    ]
    room.add("other", body + front, pose)
    room.claim((-0.3, 0.9, -0.25), (0.3, 1.2, 0.3), pose)
    if hood := room.model("hood"):
        room.put("other", hood, pose @ at(0, 1.6, -0.31 - bounds(hood)[0][2]))


def _bathroom(room: Room) -> None:
    random = room.random
    if room.chance(0.65) or _stand(room, "bathtub") is None:
        room.against_wall("bathtub", pieces.bath(random))
    if room.chance(0.35):
        pose = _stand(room, "pedestal basin")
    else:
        vanity = _counter(random.uniform(0.65, 1.3), 0.5, finishes.joinery(random), finishes.stone(random), random)
        if (pose := room.against_wall("cabinet", vanity)) is not None:
            _sink(room, pose @ at(y=WORKTOP_HEIGHT), finishes.white(random))
            _lay(room, vanity, pose, "toiletry", 3)
    _hang(room, pose, mirror=True)
    _stand(room, "toilet")
    for _ in range(2):
        _stand(room, "towel", random.uniform(0.7, 1.1))
    _some(room, {}, {"appliance": 0.15})
    _rug(room, room.somewhere(0.9), 0.8, 0.5)


def _corridor(room: Room) -> None:
    width, depth = room.plan.max(0)
    if width > 1.5:
        _some(room, {_sideboard: 0.7}, {"chair": 0.3})
    if room.chance(0.4):
        _rug(room, at(width / 2, 0, depth * 0.4), 0.7, depth / 2)


def _some(room: Room, groups: dict[Callable[[Room], None], float], kinds: dict[str, float]) -> None:
    for furnish, probability in groups.items():
        if room.chance(probability):
            furnish(room)
    for kind, probability in kinds.items():
        if room.chance(probability):
            _stand(room, kind)


def _pendant(room: Room, pose: Array) -> None:
    random, top = room.random, room.ceiling_at(pose[2, 3] - 0.3)
    if room.chance(0.25) and (parts := room.model("pendant" if room.chance(0.5) else "chandelier")):
        room.put("lamp", parts, pose @ at(y=top - bounds(parts)[1][1]))
        return
    drop, lit, metal = random.uniform(0.4, 0.8), room.chance(0.6), finishes.metal(random)
    flex = turned([(0.005, 0.2 - drop), (0.005, -0.03), (0.05, -0.025), (0.05, 0)], metal)
    shade = pieces.shade(random.uniform(0.1, 0.28), (-drop, 0.22 - drop), 1.5 * lit, random)
    if room.put("lamp", [flex, shade], pose @ at(y=top)) and lit:
        _bulb(room, pose @ at(y=top - drop + 0.04), random.uniform(0.8, 2.5))


def _ceiling_lights(room: Room) -> None:
    random, (width, depth) = room.random, room.plan.max(0)
    middle, kind = at(width * 0.45, 0, depth * 0.5), random.random()
    if kind < 0.3:
        _pendant(room, middle)
    elif kind < 0.4 and (fan := room.model("fan")):
        room.put("lamp", fan, middle @ at(y=room.height - bounds(fan)[1][1]))
    elif kind < 0.7:
        dome = turned([(0, -0.1), (0.09, -0.085), (0.15, -0.05), (0.18, 0)], plain(0.8, glow=random.uniform(0, 3)))
        room.put("lamp", [dome], middle @ at(y=room.height))
    elif kind < 0.9:
        spot = turned([(0, -0.006), (0.045, -0.006), (0.055, 0)], plain(0.8, glow=4))
        for x, z in product(np.arange(0.6, width, 1.4), np.arange(0.7, depth, 1.5)):
            room.put("lamp", [spot], at(x, room.height, z))
    if room.chance(0.6) or not any(light.kind == "sky" for light in room.lights):
        _bulb(room, middle @ at(y=room.height - 0.9), random.uniform(0.5, 2))


def _decorate(room: Room, use: str) -> None:
    random, wet = room.random, use in ("kitchen", "bathroom")
    for _ in range(random.integers(0, 2 if wet else 6)):
        _hang(room)
    if room.chance(0.3):
        _hang(room, mirror=True)
    if not wet and use != "corridor" and room.chance(0.5):
        _lamp(room, None, random.uniform(1.4, 1.75))
    if room.chance(0.3):
        sconce = [
            pieces.shade(0.08, (0, 0.16), 1.6, random),
            box((-0.02, 0.02), (-0.06, 0), (-0.11, 0), finishes.metal(random)),
        ]
        for _ in range(2):
            if (pose := room.against_wall("lamp", sconce, 1.75)) is not None:
                _bulb(room, pose @ at(y=0.08), 0.2)
    if room.chance(0.25):
        board = [box((-0.45, 0.45), (0, 0.03), (-0.11, 0.11), finishes.joinery(random))]
        _lay(room, board, room.against_wall("shelves", board, random.uniform(1.2, 1.7)), "ornament", 3)
    _some(room, {}, {"plant": 0.15 if wet else 0.55, "clutter": 0.35})
    if room.chance(0.06):
        room.put("person", room.model("person"), room.somewhere(0.7))


_USES: dict[str, tuple[float, Callable[[Room], None]]] = {
    "bedroom": (0.23, _bedroom),
    "living": (0.24, _living),
    "dining": (0.11, _dining),
    "kitchen": (0.15, _kitchen),
    "bathroom": (0.1, _bathroom),
    "office": (0.07, _office),
    "corridor": (0.06, _corridor),
    "empty": (0.04, lambda room: None),
}
