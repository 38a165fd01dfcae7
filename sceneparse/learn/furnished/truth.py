"""The exact maps of a view, and the room behind its furniture."""

import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.casting import Camera, Soup, facing
from sceneparse.learn.furnished.flatness import flat_faces
from sceneparse.learn.furnished.room import Room

_FEWEST_PIXELS = 24
_NEVER_FLAT = ("curtain", "lamp", "person")


def soup_of(room: Room) -> tuple[Soup, Array]:
    """All the triangles of a room, and the index into `room.things` of each."""
    soup = Soup([part for thing in room.things for part in thing.parts])
    return soup, np.repeat(np.arange(len(room.things)), [len(thing.parts) for thing in room.things])[soup.part]


def truth_of(room: Room, soup: Soup, owners: Array, camera: Camera) -> dict[str, Array]:
    """Every array of a stored view but its image, sampled at the pixels' centres."""
    rays, origin, shape = camera.rays(), camera.pose[:3, 3], (camera.height, camera.width)
    hits = soup.cast(origin, rays)
    thing = owners[hits.triangle]
    planes = _planes(room, soup, owners, hits.triangle)
    flat = facing(soup.face_normals[hits.triangle], rays)
    normals = np.where(planes[:, None] < 0, soup.shading_normals(hits, rays), flat) @ camera.pose[:3, :3]
    shell = Soup([part for _, part in room.shell])
    behind = shell.cast(origin, rays)
    boxes = [[t.instance, CHANNEL[t.category], *t.centre, *t.size, t.yaw] for t in room.things if t.instance]
    return {
        "K": camera.K,
        "depth": hits.depth.reshape(shape).astype(np.float32),
        "normals": normals.reshape(*shape, 3).astype(np.float16),
        "planes": planes.reshape(shape).astype(np.int16),
        "classes": np.array([CHANNEL[t.category] for t in room.things], np.uint8)[thing].reshape(shape),
        "instances": np.array([t.instance for t in room.things], np.int16)[thing].reshape(shape),
        "pose": camera.pose,
        "shell_faces": np.array([face for face, _ in room.shell], np.int16)[shell.part[behind.triangle]].reshape(
            shape
        ),
        "shell_depth": behind.depth.reshape(shape).astype(np.float32),
        "plan": room.plan,
        "ceiling_height": np.array(room.height),
        "boxes": np.array(boxes).reshape(-1, 9),
    }


def _planes(room: Room, soup: Soup, owners: Array, triangle: Array) -> Array:
    faces, seen = np.full(len(owners), -1), np.unique(triangle)
    unused = 1 + max(thing.face or 0 for thing in room.things)
    for index in np.unique(owners[seen]):
        thing, (start, stop) = room.things[index], np.searchsorted(owners, [index, index + 1])
        if thing.face is not None:
            faces[start:stop] = thing.face
        elif thing.category not in _NEVER_FLAT:
            own = flat_faces(soup.triangles[start:stop], seen[owners[seen] == index] - start)
            faces[start:stop] = np.where(own < 0, -1, own + unused)
            unused += own.max() + 1
    ids, inverse, counts = np.unique(faces[triangle], return_inverse=True, return_counts=True)
    kept = (ids >= 0) & (counts >= _FEWEST_PIXELS)
    return np.where(kept, np.cumsum(kept) - 1, -1)[inverse]
