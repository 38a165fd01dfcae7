"""Rendered rooms with classes and instances, whose furniture and openings are known exactly."""

from dataclasses import replace

import numpy as np
from boxes.rooms import looking
from rooms import CORNER_POSE, bare_room, box, show

import sceneparse
from sceneparse.core.classes import CHANNEL, CLASSES
from sceneparse.core.geometry import pixel_rays
from sceneparse.core.records import WALL

# The room is 4 m wide (x), 2.6 m high (y) and 6 m long (z). Each thing is a class and some boxes.
DOOR = "door", [((-2.05, 0, -1.9), (-1.95, 2.05, -1.05))]
WINDOW = "window", [((-0.6, 1.0, -3.05), (0.8, 2.1, -2.95))]
CABINET = "cabinet", [((-1.9, 0, -3.0), (-0.9, 0.9, -2.45))]
LAMP = "lamp", [((-0.5, 0.75, -1.35), (-0.25, 1.1, -1.1))]
TABLE = "table", [((-0.7, 0.68, -1.7), (0.5, 0.75, -0.9)), ((-0.25, 0, -1.4), (0.05, 0.68, -1.15))]
CHAIRS = [
    ("chair", [((x, 0, -2.35), (x + 0.45, 0.45, -1.9)), ((x, 0.45, -2.35), (x + 0.45, 0.95, -2.27))])
    for x in (0.2, 0.72)
]
EVERYTHING = DOOR, WINDOW, CABINET, LAMP, TABLE, *CHAIRS
AHEAD = looking(np.array([0.3, 1.4, 2.5]), 0, -3)


def parse_room(things=(), walls=(), pose=CORNER_POSE, faces=(), stretch=1.0, without=(), fov=80, **options):
    """The scene from exact evidence, and the rendering. `walls` are boxes of masonry; `stretch` spoils depth."""
    room = bare_room()
    for face in room.faces:
        face.patches.clear()
    room.faces.extend(faces)
    room.solids.extend(box(*ends, role=WALL) for ends in walls)
    room.solids.extend(
        box(*ends) for name, boxes in things if name not in ("door", "window", "mirror") for ends in boxes
    )
    shown = show(room, pose, fov)
    truth = shown.truth
    points = (pixel_rays(shown.K, truth.depth.shape[::-1]) * truth.depth[..., None]) @ pose[:3, :3].T + pose[:3, 3]
    classes, instances = truth.roles.copy(), np.zeros(truth.roles.shape, int)
    for number, (name, boxes) in enumerate(things, 1):
        inside = np.any([((points > np.add(a, -1e-3)) & (points < np.add(b, 1e-3))).all(-1) for a, b in boxes], 0)
        inside &= (truth.roles == WALL) == (name in ("door", "window", "mirror"))
        inside &= truth.roles != 0
        classes[inside], instances[inside] = CHANNEL[name], number
    evidence = replace(
        shown.exact(None, None),
        depth=truth.depth * stretch,
        embedding=3.0 * np.stack(np.unravel_index(truth.planes + 1, (4,) * 4), -1),
        planarity=truth.planes >= 0,
        classes=np.eye(len(CLASSES))[classes],
        instances=3 * np.eye(len(things) + 1)[instances],
    )
    evidence = replace(evidence, **dict.fromkeys(without))
    return sceneparse.parse(shown.image, intrinsics=shown.K, evidence=lambda *_: evidence, **options), shown


def on_plan(x, z, pose=CORNER_POSE):
    """The place on the plan of a point of the world."""
    return np.array([x - pose[0, 3], pose[2, 3] - z])


def true_to_scale(*arguments, pose=CORNER_POSE, **options):
    return parse_room(*arguments, pose=pose, **options)[0].rescaled(camera_height=pose[1, 3])


def the(scene, category):
    (thing,) = (thing for thing in scene.objects if thing.category == category)
    return thing
