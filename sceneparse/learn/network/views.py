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
    sampled,
    scaling,
    size_of,
)
from sceneparse.learn.network.lessons import Lesson

_MOST_ZOOM = 2
_MARGINS = (0.015, 0.08)  # to stay clear of a frame's blank rim, and of its rim without depth


def random_camera(K: Array, size: Size, new_size: Size, random: np.random.Generator) -> tuple[Array, Array]:
    """A turn and intrinsics whose view, of `new_size`, lies wholly inside the frame."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * new_size - 0.5
    roll = random.normal(0, 3) if random.random() < 0.92 else random.uniform(-25, 25)
    # A frame seen far off the axis is stretched just as the rim of a wide photo is.
    narrow = max(size) < 1.4 * K[0, 0]
    off_axis = random.uniform(-1, 1, 2) * (35, 22) * (narrow and random.random() < 0.25)
    zoom = np.clip(size[0] / new_size[0], 1, _MOST_ZOOM) ** random.random() ** 3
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
    return turn, intrinsics(max(focal, zoom * new_size[0] / size[0] * K[0, 0] * (zoom > 1)))


def warp_image(image: Array, K: Array, turn: Array, new_K: Array, size: Size) -> Array:
    double = 2 * size[0], 2 * size[1]  # drawn large, then averaged, as photos are when parsed
    homography = scaling(size, double) @ new_K @ turn @ np.linalg.inv(K)
    return resized(cv2.warpPerspective(image, homography, double, borderMode=cv2.BORDER_REPLICATE), size)


def warp_targets(lesson: Lesson, turn: Array, K: Array, size: Size) -> dict[str, Array]:
    """The lesson's maps as a camera with intrinsics `K` and an image of `size` sees them."""
    rays = pixel_rays(K, size) @ turn.astype(np.float32)
    pixels = sampled(np.arange(lesson.depth.size).reshape(lesson.depth.shape), project(lesson.K, rays))
    maps = {
        name: array.reshape(-1, *array.shape[2:]).take(pixels, 0).astype(np.float32)
        for name, array in vars(lesson).items()
        if name not in ("image", "K")
    }
    return maps | {
        "normals": maps["normals"] @ turn.T.astype(np.float32),
        "depth": maps["depth"] / rays[..., 2],
        "edges": maps["edges"] / 255,
        "kinds": maps["kinds"] / 255,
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
