"""Other cameras' views of a frame. Turning and zooming a pinhole camera is exact for every target."""

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, Size, homogeneous, project, rays_through

_ZOOMS = 1.4, 2  # the greatest, for small frames and for large ones
_MARGINS = (0.015, 0.06)  # to stay clear of a frame's blank rim, and of its rim without depth
_WHOLE = 0.1  # the share of views that take the frame as it is, rim and all
_FOCALS = np.geomspace(60, 6000, 300)


def random_camera(K: Array, size: Size, new_size: Size, random: np.random.Generator) -> tuple[Array, Array]:
    """A turn and intrinsics whose view, of `new_size`, lies wholly inside the frame."""
    varied = random.random() > _WHOLE
    roll = varied * (random.normal(0, 3) if random.random() < 0.9 else random.uniform(-25, 25))
    # A frame seen far off the axis is stretched just as the rim of a wide photo is.
    narrow = max(size) < 1.4 * K[0, 0]
    off_axis = random.uniform(-1, 1, 2) * (35, 22) * (varied and narrow and random.random() < 0.25)
    zoom = np.clip(size[0] / new_size[0], *_ZOOMS) ** (varied * random.random() ** 2)
    aim = varied * random.uniform(-0.5, 0.5, 2) * size * max(0.06, 1 - 1 / zoom) + (np.array(size) - 1) / 2
    x, y, _ = rays_through(K, aim)
    facing_aim = Rotation.from_euler("YX", [np.arctan(x), -np.arctan2(y, np.hypot(x, 1))]).inv()
    offset = Rotation.from_euler("yx", off_axis, degrees=True)
    turn = (offset * Rotation.from_euler("z", roll, degrees=True) * facing_aim).as_matrix()
    centre, reach = offset.apply([0, 0, 1]), 0.5 - varied * random.choice(_MARGINS)

    slant, corners = centre[:2] / centre[2], np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * new_size / 2
    back = homogeneous(corners / _FOCALS[:, None, None] + slant) @ turn
    inside = (back[..., 2] > 0).all(1) & (np.abs((project(K, back) + 0.5) / size - 0.5) < reach).all((1, 2))
    focal = max(_FOCALS[inside.argmax()], zoom * new_size[0] / size[0] * K[0, 0] * (zoom > 1))
    cx, cy = (np.array(new_size) - 1) / 2 - focal * slant
    return turn, np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])


def mirrored(turn: Array, K: Array, size: Size) -> tuple[Array, Array]:
    """The same camera, seeing the world's mirror image."""
    flipped = K.copy()
    flipped[:, 2] = homogeneous([size[0] - 1 - K[0, 2], K[1, 2]])
    return np.diag([-1, 1, 1]) @ turn, flipped
