"""Other cameras' views of a frame. Turning and zooming a pinhole camera is exact for every target."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import (
    Array,
    Size,
    homogeneous,
    pixel_rays,
    project,
    rays_through,
    resized,
    scaling,
    size_of,
)
from sceneparse.evidence.encoder import PATCH
from sceneparse.evidence.head_inputs import output_size
from sceneparse.learn.reference import Reference

# Patch grids. On a small one a frame has the scale that its contents would have in a wide photo.
GRIDS = ((24, 18), (24, 18), (26, 16), (17, 25), (20, 15), (20, 15), (16, 12), (16, 12), (13, 18))
_MARGINS = (0.015, 0.08)  # to stay clear of a frame's blank rim, and of its rim without depth


def random_camera(K: Array, size: Size, random: np.random.Generator) -> tuple[Array, Array, Size]:
    """A turn, intrinsics and an image size whose view lies wholly inside the frame."""
    grid = GRIDS[random.integers(len(GRIDS))]
    new_size = grid[0] * PATCH, grid[1] * PATCH
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * new_size - 0.5
    roll = random.normal(0, 4) if random.random() < 0.85 else random.uniform(-25, 25)
    # A frame seen far off the axis is stretched just as the rim of a wide photo is.
    off_axis = random.uniform(-1, 1, 2) * (35, 22) * (random.random() < 0.35)
    zoom = np.exp(0.7 * random.random() ** 2) if grid[0] * grid[1] > 350 else 1.0
    aim = random.uniform(-0.5, 0.5, 2) * size * max(0.06, 1 - 1 / zoom) + (np.array(size) - 1) / 2
    x, y, _ = rays_through(K, aim)
    facing_aim = Rotation.from_euler("YX", [np.arctan(x), -np.arctan2(y, np.hypot(x, 1))]).inv()
    offset = Rotation.from_euler("yx", off_axis, degrees=True)
    turn = (offset * Rotation.from_euler("z", roll, degrees=True) * facing_aim).as_matrix()
    centre, reach = offset.apply([0, 0, 1]), 0.5 - random.choice(_MARGINS)

    def intrinsics(focal: float) -> Array:
        cx, cy = (np.array(new_size) - 1) / 2 - focal * centre[:2] / centre[2]
        return np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])

    for focal in np.geomspace(60, 6000, 300):
        back = rays_through(intrinsics(focal), corners) @ turn
        if (back[:, 2] > 0).all() and (np.abs(project(K, back) / size - 0.5) < reach).all():
            break
    return turn, intrinsics(max(focal, zoom * new_size[0] / size[0] * K[0, 0] * (zoom > 1))), new_size


def warp_image(image: Array, K: Array, turn: Array, new_K: Array, size: Size) -> Array:
    double = 2 * size[0], 2 * size[1]  # drawn large, then averaged, as photos are when parsed
    homography = scaling(size, double) @ new_K @ turn @ np.linalg.inv(K)
    return resized(cv2.warpPerspective(image, homography, double, borderMode=cv2.BORDER_REPLICATE), size)


def warp_targets(reference: Reference, turn: Array, new_K: Array, size: Size) -> dict[str, Array]:
    """The reference as the other camera sees it, at the resolution of the head's output."""
    small = output_size(size)
    rays = pixel_rays(scaling(size, small) @ new_K, small) @ turn
    source = project(reference.K, rays).astype(np.float32)

    def nearest(array: Array) -> Array:
        return cv2.remap(
            array.astype(np.float32), source, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )

    edges = cv2.GaussianBlur(reference.edges, (0, 0), 1.0) * 1.3
    maps = {name: nearest(getattr(reference, name)) for name in ("valid", "planes", "roles", "bare", "classes")}
    areas = np.bincount(reference.planes.ravel() + 1) / reference.planes.size
    return {name: array.astype(np.int16) for name, array in maps.items()} | {
        "normals": (nearest(reference.normals) @ turn.T).astype(np.float16),
        "depth": (nearest(reference.depth) / rays[..., 2]).astype(np.float16),
        "edges": cv2.remap(edges, source, None, cv2.INTER_LINEAR).clip(0, 1).astype(np.float16),
        "planarity": nearest((areas / 0.01).clip(max=1)[reference.planes + 1] ** 2 * (reference.planes >= 0)),
    }


def mirrored(turn: Array, K: Array, size: Size) -> tuple[Array, Array]:
    """The same camera, seeing the world's mirror image."""
    flipped = K.copy()
    flipped[:, 2] = homogeneous([size[0] - 1 - K[0, 2], K[1, 2]])
    return np.diag([-1, 1, 1]) @ turn, flipped


def recoloured(image: Array, random: np.random.Generator) -> Array:
    """Another exposure, white balance and sharpness. Most photos are brighter than a Kinect's."""
    colours = (image.astype(np.float32) / 255) ** np.exp(random.normal(-0.12, 0.22))
    grey = colours.mean(-1, keepdims=True)
    cast = colours.mean((0, 1)).clip(0.01)
    colours = grey + (colours - grey) * random.uniform(0.5, 1.5)
    colours *= (cast.mean() / cast) ** random.uniform(0, 0.9) * np.exp(random.normal(0.05, 0.05, 3))
    colours = (colours - 0.5) * random.uniform(0.8, 1.3) + 0.5 + random.normal(0, 0.04)
    for radius, amount in ((1, random.uniform(-0.4, 1)), (max(size_of(image)) / 40, random.uniform(-0.2, 0.5))):
        colours += max(amount, -0.4 * (radius == 1)) * (colours - cv2.GaussianBlur(colours, (0, 0), radius))
    return (colours.clip(0, 1) * 255).round().astype(np.uint8)
