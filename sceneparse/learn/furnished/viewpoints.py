"""Where a photographer would stand."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.casting import Camera, Soup
from sceneparse.learn.furnished.parts import at
from sceneparse.learn.furnished.room import Room

_PIXELS = 392 * 294


def framed_view(room: Room, soup: Soup, owners: Array) -> Camera | None:
    """A camera in free space that sees more than one wall, or None if none was found."""
    random, close = room.random, room.chance(0.1)
    aspect = random.choice([4 / 3, 3 / 2, 16 / 9], p=[0.55, 0.4, 0.05]) ** (-1 if room.chance(0.15) else 1)
    degrees = random.uniform(65, 105) if room.chance(0.72) else random.uniform(45, 120)
    fov = np.radians(min(degrees, 85) if close or aspect < 1 else degrees)
    width, height = round(np.sqrt(_PIXELS * aspect)), round(np.sqrt(_PIXELS / aspect))
    tilt = random.choice(3, p=[0.3, 0.52, 0.18])  # on a tripod, in the hand, or looking well down
    objects = np.array([thing.instance > 0 for thing in room.things])
    furniture = [
        thing for thing in room.things if thing.instance and thing.face is None and thing.size.min() > 0.2
    ]
    standing, found = room.outline.buffer(-0.2), []
    for _ in range(200):
        x, z = random.beta(0.6, 0.6, 2) * (room.plan.max(0) - 0.4) + 0.2
        eye = np.array([x, random.triangular(0.9, 1.45, 1.7), z])
        if not standing.contains(shapely.Point(x, z)) or eye[1] > room.ceiling_at(z) - 0.2:
            continue
        if any(is_in_box(eye, thing.centre, thing.size, thing.yaw) for thing in furniture):
            continue
        target = room.somewhere(1)[:3, 3]
        if furniture and (close or room.chance(0.5)):
            target = furniture[random.integers(len(furniture))].centre
        dx, dy, dz = target - eye
        down = [random.normal(0, 0.01), random.normal(0.1, 0.09), random.uniform(0.25, 0.65)][tilt]
        if close:
            down = np.clip(np.arctan2(-dy, np.hypot(dx, dz)) - 0.15, -0.2, 0.9)
        pose = at(x, eye[1], z, np.arctan2(dx, dz) + random.normal(0, 0.15), down)
        pose[:3, :3] @= Rotation.from_rotvec(
            [0, 0, np.pi + random.normal(0, 0.025 if tilt else 0.003)]
        ).as_matrix()
        camera = Camera(pose, fov, width, height)
        hits = soup.cast(eye, replace(camera, width=width // 12, height=height // 12).rays())
        shares = np.bincount(owners[hits.triangle], minlength=len(objects)) / len(hits.depth)
        nearest, median = np.quantile(hits.depth, [0.04, 0.5])
        in_range = 0.6 < median < 1.5 and nearest > 0.35 if close else median > 1.3 and nearest > 0.55
        if in_range and shares.max() < 0.6 and hits.depth.min() > 0.15:
            variety = np.sqrt(shares).sum() + 2 * min(shares[objects].sum(), 0.4)
            found.append((variety + (0 if close else 0.4 * median), camera))
            if len(found) == 5:
                break
    return max(found, key=lambda pair: pair[0])[1] if found else None


def is_in_box(eye: Array, centre: Array, size: Array, yaw: float) -> bool:
    """Whether the eye is in a box, or above one that stands on the floor."""
    x, y, z = (eye - centre) @ at(yaw=yaw)[:3, :3]
    return abs(x) < size[0] / 2 + 0.1 and abs(z) < size[2] / 2 + 0.1 and y > -size[1] / 2 - 0.2
