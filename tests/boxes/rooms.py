"""Random furnished rooms, and cameras to stand in them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from boxes import materials as made_of
from boxes.materials import Material
from boxes.solids import Face, Patch, Room, Solid
from sceneparse.core.geometry import Array, unit
from sceneparse.core.records import CEILING, FLOOR, WALL


def box_room(extent: Array, random: Generator) -> Room:
    """An empty room: floor, ceiling, and walls at +-extent[0] and +-extent[2]."""
    x, y, z = np.eye(3)
    floor = (made_of.wood, made_of.wood, made_of.tiles, made_of.fabric)[random.integers(4)](random)
    wall = made_of.paint(random) if random.random() < 0.85 else made_of.tiles(random)
    ceiling = (made_of.paint(random, 0.1, 0.85), wall, made_of.tiles(random))[
        random.choice(3, p=(0.75, 0.15, 0.1))
    ]
    faces = [Face(y, 0, FLOOR, floor), Face(-y, extent[1], CEILING, ceiling)]
    for normal in (x, -x, z, -z):
        material = wall if random.random() < 0.85 else made_of.paint(random, 0.7, 0.4)
        faces.append(
            Face(normal, float(abs(normal @ extent)), WALL, material, list(_wall_patches(random, extent)))
        )
    lamps = random.uniform([-0.6, 0.55, -0.6], [0.6, 0.85, 0.6], (2, 3)) * extent
    return Room(faces, [], lamps, extent)


def random_room(random: Generator) -> Room:
    """A furnished room or a corridor, at times with a sloped ceiling, a cut corner or pillars."""
    corridor = random.random() < 0.15
    low, high = ((0.7, 2.3, 3), (1.4, 3.2, 9)) if corridor else ((1.3, 2.3, 1.6), (3.3, 3.3, 4))
    extent = random.uniform(low, high)
    room = box_room(extent, random)
    faces, solids = room.faces, room.solids
    wall = faces[2].material
    if not corridor and random.random() < 0.2:
        normal = unit(np.array([random.choice([-1, 1]), -random.uniform(0.8, 2.5), 0]))
        knee = np.array([-np.sign(normal[0]) * extent[0], random.uniform(1.3, 2.1), 0])
        faces.append(Face(normal, float(-normal @ knee), CEILING, faces[1].material))
    if not corridor and random.random() < 0.15:
        normal = unit(np.array([random.choice([-1, 1]), 0, 1]))
        faces.append(Face(normal, float(np.abs(normal) @ extent) - random.uniform(0.5, 1), WALL, wall))
    if random.random() < 0.4:
        corner = random.uniform(0.5, 1.2, 2)
        faces[0].patches.append(Patch(tuple(-corner), tuple(corner), made_of.fabric(random)))
    for _ in range(random.integers(5)):
        x, z = random.uniform(-0.8, 0.8, 2) * extent[::2]
        side = random.uniform(0.1, 0.6)
        faces[1].patches.append(Patch((x, z), (x + side, z + side), Material(wall.texture * 0 + 1.5, glows=True)))
    for _ in range(random.integers(3)):
        half = np.array([random.uniform(0.2, 0.9), extent[1] / 2, random.uniform(0.08, 0.2 if corridor else 0.5)])
        solids += _against_wall([Solid(half * (0, 1, 1), half, wall, role=WALL)], extent, random)
    for _ in range(random.integers(3) if corridor else random.integers(2, 11)):
        piece = list(_FURNITURE[random.integers(2 if corridor else len(_FURNITURE))](random))
        if corridor or random.random() < 0.75:
            placed = _against_wall(piece, extent, random)
        else:
            yaw = random.uniform(0, 6.3) if random.random() < 0.5 else random.integers(4) * np.pi / 2
            placed = _moved(piece, yaw, random.uniform(-0.5, 0.5, 3) * extent * (1, 0, 1))
        if not any(_collide(new, old) for new in placed for old in solids):
            solids += placed
    return room


def random_pose(room: Room, random: Generator) -> Array:
    """A camera-to-world pose, clear of the furniture and looking across the room."""
    for _ in range(100):
        position = random.uniform(-0.85, 0.85, 3) * room.extent
        position[1] = random.normal(1.4, 0.2)
        inside = all(face.normal @ position + face.offset > 0.3 for face in room.faces)
        body = Solid(position, np.full(3, 0.45), room.faces[0].material)
        far_back = np.abs(position[::2] / room.extent[::2]).max() > 0.5
        if inside and far_back and not any(_collide(body, solid) for solid in room.solids):
            break
    yaw = np.degrees(np.arctan2(position[0], position[2])) + random.normal(0, 18)
    steep = random.random() < 0.2
    pitch, roll = random.normal((-6, 0), (25, 10) if steep else (7, 1.5))
    return looking(position, yaw, np.clip(pitch, -60, 55), roll)


def looking(position: Array, yaw: float, pitch: float, roll: float = 0) -> Array:
    """A camera-to-world pose from angles in degrees. At zero the camera is level and looks along -z."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_matrix() * (1, -1, -1)
    pose[:3, 3] = position
    return pose


def _wall_patches(random: Generator, extent: Array) -> Iterator[Patch]:
    trim = made_of.paint(random, 0.1, 0.85) if random.random() < 0.7 else made_of.wood(random)
    if random.random() < 0.8:
        yield Patch((-99, 0), (99, random.uniform(0.06, 0.14)), trim)
    at = -max(extent) + random.uniform(0, 1)
    while at < max(extent):
        width, bottom, top, material = (
            (0.85, 0, 2.03, made_of.panels),
            (random.uniform(0.7, 2), random.uniform(0.4, 1.1), 2.1, made_of.daylight),
            (random.uniform(0.3, 1), random.uniform(1.1, 1.4), random.uniform(1.6, 2), made_of.picture),
        )[random.integers(3)]
        yield Patch((at - 0.06, bottom - 0.06), (at + width + 0.06, top + 0.06), trim)
        yield Patch((at, bottom), (at + width, top), material(random))
        at += width + random.uniform(0.3, 3)


def _box(low: tuple[float, ...], high: tuple[float, ...], material: Material, rounded: bool = False) -> Solid:
    return Solid(np.add(high, low) / 2, np.subtract(high, low) / 2, material, rounded=rounded)


# Furniture is built with its back at z = 0, centred on x = 0.


def _things(random: Generator, width: float, height: float, depth: float) -> Iterator[Solid]:
    for _ in range(random.integers(4)):
        half = random.uniform(0.05, 0.17, 3)
        centre = np.array([random.uniform(-0.8, 0.8) * width, height + half[1] * 0.9, depth / 2])
        yield Solid(centre, half, made_of.picture(random), random.uniform(0, 3), random.random() < 0.6)


def _cupboard(random: Generator) -> Iterator[Solid]:
    width, height, depth = random.uniform((0.25, 0.5, 0.35), (1.3, 1.0, 0.65))
    front = made_of.panels(random)
    yield replace(_box((-width, 0, 0), (width, height, depth), front), top=made_of.paint(random, 0.5, 0.2))
    yield from _things(random, width, height, depth)
    if random.random() < 0.35:
        yield _box((-width, 1.45, 0), (width, 2.15, 0.35), front)


def _wardrobe(random: Generator) -> Iterator[Solid]:
    width, height, depth = random.uniform((0.3, 1.3, 0.3), (0.9, 2.2, 0.6))
    yield _box((-width, 0, 0), (width, height, depth), (made_of.panels, made_of.books)[random.integers(2)](random))


def _table(random: Generator) -> Iterator[Solid]:
    width, height, depth = random.uniform((0.25, 0.42, 0.45), (0.9, 0.78, 0.9))
    wood = made_of.wood(random)
    yield _box((-width, height - 0.05, 0), (width, height, depth), wood)
    for x in (-width + 0.02, width - 0.08):
        for z in (0.02, depth - 0.08):
            yield _box((x, 0, z), (x + 0.06, height - 0.05, z + 0.06), wood)
    if height < 0.55 and width < 0.45:
        yield _box((-width, height, 0), (width, height + 0.45, 0.05), wood)
    else:
        yield from _things(random, width, height, depth)


def _sofa(random: Generator) -> Iterator[Solid]:
    width, cloth = random.uniform(0.3, 1.0), made_of.fabric(random)
    yield _box((-width, 0, 0.22), (width, 0.44, 0.9), cloth)
    yield _box((-width, 0, 0), (width, 0.85, 0.22), cloth)
    for x in (-width - 0.18, width):
        yield _box((x, 0, 0), (x + 0.18, 0.62, 0.88), cloth)
    for x in random.uniform(-width, width - 0.45, random.integers(3)) if width > 0.4 else ():
        yield _box((x, 0.4, 0.2), (x + 0.45, 0.82, 0.45), made_of.fabric(random), rounded=True)


def _bed(random: Generator) -> Iterator[Solid]:
    width, height = random.uniform((0.45, 0.45), (0.9, 0.65))
    yield _box((-width, 0, 0.07), (width, height, 2.05), made_of.fabric(random))
    yield _box((-width, 0, 0), (width, height + 0.55, 0.07), made_of.wood(random))
    pillow = made_of.paint(random)
    for x in (-width, 0):
        yield _box((x, height - 0.08, 0.08), (x + width, height + 0.2, 0.55), pillow, rounded=True)


_FURNITURE = (_cupboard, _wardrobe, _cupboard, _table, _table, _sofa, _bed)


def _moved(piece: list[Solid], yaw: float, to: Array) -> list[Solid]:
    turn = Rotation.from_euler("y", yaw)
    return [replace(solid, centre=turn.apply(solid.centre) + to, yaw=solid.yaw + yaw) for solid in piece]


def _against_wall(piece: list[Solid], extent: Array, random: Generator) -> list[Solid]:
    yaw = random.integers(4) * np.pi / 2
    spot = Rotation.from_euler("y", yaw).apply([random.uniform(-0.85, 0.85), 0, -1]) * extent
    return _moved(piece, yaw, spot)


def _collide(a: Solid, b: Solid) -> bool:
    reach = np.abs(a.axes) @ a.half + np.abs(b.axes) @ b.half
    return bool((np.abs(a.centre - b.centre) < reach).all())
