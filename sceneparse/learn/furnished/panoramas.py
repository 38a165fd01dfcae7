"""Numbered 360-degree panoramas of furnished rooms."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from sceneparse.core.geometry import Array
from sceneparse.learn.cache import stored
from sceneparse.learn.furnished.casting import Camera, Soup
from sceneparse.learn.furnished.catalogue import LIBRARIES, catalogue
from sceneparse.learn.furnished.furnishing import furnished_room
from sceneparse.learn.furnished.lighting import developed, exposed
from sceneparse.learn.furnished.parts import at
from sceneparse.learn.furnished.room import Room
from sceneparse.learn.furnished.truth import soup_of
from sceneparse.learn.furnished.viewpoints import is_in_box

_FACES = [at(yaw=quarter * np.pi / 2) for quarter in range(4)] + [at(pitch=way * np.pi / 2) for way in (-1, 1)]


def rendered_panorama(number: int, seed: int, width: int = 1024, libraries: Path = LIBRARIES) -> dict[str, Array]:
    """A level equirectangular `image`, with its `pose`, `plan` and `ceiling_height` as in a rendered view.

    `openings` has a row for each door, doorway and window: the x and z of its two ends, and its sill.
    """
    random, models = np.random.default_rng([seed, number, 360]), catalogue(libraries)
    with threadpool_limits(1):
        while (pose := _tripod(room := furnished_room(random, models))) is None:
            pass
        image = _photographed(soup_of(room)[0], room, pose, width, random)
    holes = [
        [*(wall.pose @ [xs, (0, 0), (0, 0), (1, 1)])[[0, 2]].T.ravel(), ys[0]]
        for wall in room.walls
        for xs, ys in wall.holes
    ]
    truth = {"plan": room.plan, "ceiling_height": np.array(room.height), "openings": np.reshape(holes, (-1, 5))}
    return {"image": image, "pose": pose, **truth}


def stored_panorama(number: int, folder: Path, seed: int) -> Path:
    """The path of a file that holds the arrays of `rendered_panorama`, rendered first if it is missing."""
    return stored(folder / "furnished" / f"{seed}-panorama-{number}.npz", lambda: rendered_panorama(number, seed))


def _tripod(room: Room) -> Array | None:
    things = [thing for thing in room.things if thing.instance and thing.face is None and thing.size.max() > 0.5]
    standing = room.outline.buffer(-0.45)
    for _ in range(100):
        (x, z), y = room.random.beta(1.5, 1.5, 2) * room.plan.max(0), room.random.triangular(1.1, 1.45, 1.7)
        clear = not any(is_in_box(np.array([x, y, z]), t.centre, t.size + 0.3, t.yaw) for t in things)
        if clear and standing.contains(shapely.Point(x, z)) and y < room.ceiling_at(z) - 0.4:
            return at(x, y, z, room.random.uniform(0, 2 * np.pi)) @ np.diag([-1, -1, 1, 1])
    return None


def _photographed(soup: Soup, room: Room, pose: Array, width: int, random: Generator) -> Array:
    """The six faces of a cube are traced, and then developed as one picture."""
    latitudes, longitudes = (np.indices((width // 2, width)) + 0.5) * 2 * np.pi / width - [
        [[np.pi / 2]],
        [[np.pi]],
    ]
    rays = np.dstack([np.sin(longitudes), np.tan(latitudes), np.cos(longitudes)])
    faces = np.argmax([rays @ face[:3, 2] for face in _FACES], 0)
    exposure, side = np.zeros((*faces.shape, 12), np.float32), round(width * 0.3)
    for number, face in enumerate(_FACES):
        camera = Camera(pose @ face, np.radians(93), side, side)
        pixels = rays @ face[:3, :3] @ camera.K.T
        places = (pixels[..., :2] / pixels[..., 2:].clip(1e-3)).astype(np.float32)
        layers = np.split(exposed(soup, room.lights, camera, random, flashes=0), 4, -1)
        exposure[faces == number] = np.dstack([cv2.remap(x, places, None, cv2.INTER_LINEAR) for x in layers])[
            faces == number
        ]
    margin = width // 8  # so that its blurs go round the seam
    return developed(np.pad(exposure, ((0, 0), (margin, margin), (0, 0)), "wrap"), random)[:, margin:-margin]
