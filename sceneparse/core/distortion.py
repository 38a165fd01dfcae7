"""Lens distortion in OpenCV's two models, made invertible over the whole plane."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, rays_through, transformed

_COUNTS = {"opencv": (4, 5, 8, 12, 14), "fisheye": (4,)}
_ANGLES = np.radians(np.linspace(0, 84, 2000))
_FLATTEST = 0.12  # growth of the bent radius with the ray's angle, below which a polynomial is about to fold
_MOST_DECENTRED = 0.08  # of the picture's radius; real lenses stay under 0.02
_CANCELLED = 0.01  # the distance from a pole to a zero, over the pole's own size
_RIPPLE = 0.05  # what such a pair may add to the slope of the bent radius


@dataclass(frozen=True)
class Distortion:
    """How a lens moves each point of the plane z = 1 before `K` turns it into a pixel.

    A polynomial folds back on itself outside the field that it was fitted to. From just before
    that fold it is continued in a straight line, so that every pixel has exactly one ray. A rational
    model's poles inside that field are bridged.

    Attributes:
        coefficients: k1, k2, p1, p2[, k3[, k4, k5, k6[, s1, s2, s3, s4[, tx, ty]]]] as
            `cv2.calibrateCamera` gives them; or k1 to k4 of `cv2.fisheye.calibrate`.
        model: "opencv" or "fisheye".

    Example:
        >>> barrel = sceneparse.Distortion([-0.2, 0, 0, 0])
        >>> barrel.bent(np.array([0.5, 0.0])).round(3).tolist()
        [0.475, 0.0]
    """

    coefficients: tuple[float, ...]
    model: str = "opencv"

    def __post_init__(self) -> None:
        if self.model not in tuple(_COUNTS):
            raise InputError(f'a distortion\'s model is "opencv" or "fisheye", not {self.model!r:.40}')
        counts = " or ".join(map(str, _COUNTS[self.model]))
        layout = f'distortion in the "{self.model}" model is {counts} finite coefficients'
        try:
            values = np.array(self.coefficients, float).ravel()
        except (TypeError, ValueError) as error:
            raise InputError(layout) from error
        if len(values) not in _COUNTS[self.model] or not np.isfinite(values).all():
            raise InputError(layout)
        object.__setattr__(self, "coefficients", tuple(values.tolist()))

    def bent(self, points: Array) -> Array:
        """(..., 2): where on the plane z = 1 the lens puts each ray.

        Args:
            points: (..., 2) x and y of rays with z = 1.

        Example:
            >>> barrel = sceneparse.Distortion([-0.2, 0, 0, 0])
            >>> barrel.bent(np.array([0.0, 0.5])).round(3).tolist()
            [0.0, 0.475]
        """
        moved = _rescaled(points, *self._radii) + self._decentring(points)
        return moved if self._tilt is None else transformed(self._tilt, moved)

    def straightened(self, points: Array) -> Array:
        """(..., 2): x and y of the rays, with z = 1, that the lens puts at given points. It undoes `bent`.

        Args:
            points: (..., 2) on the plane z = 1.

        Example:
            >>> barrel = sceneparse.Distortion([-0.2, 0, 0, 0])
            >>> barrel.straightened(np.array([0.0, 0.475])).round(3).tolist()
            [0.0, 0.5]
        """
        points = points if self._tilt is None else transformed(np.linalg.inv(self._tilt), points)
        straight = _rescaled(points, *self._radii[::-1])
        for _ in range(8 if self._decentred else 0):
            straight = _rescaled(points - self._decentring(straight), *self._radii[::-1])
        return straight

    @property
    def is_none(self) -> bool:
        """Whether the lens is a pinhole after all.

        Example:
            >>> sceneparse.Distortion([0, 0, 0, 0]).is_none
            True
        """
        return self.model == "opencv" and not any(self.coefficients)

    def zoomed(self, factor: float) -> "Distortion":
        """The same bending of pixels, for another focal length. The distortion must be purely radial.

        Args:
            factor: the new focal length over the old.

        Example:
            >>> sceneparse.Distortion([-0.05, 0, 0, 0]).zoomed(2).coefficients[0]
            -0.2
        """
        if np.isclose(factor, 1):
            return self
        powers = np.array([2, 4, 1, 1, 6, 2, 4, 6])[: len(self.coefficients)]
        return Distortion(tuple(self.coefficients * factor**powers))

    @cached_property
    def _padded(self) -> Array:
        return np.pad(self.coefficients, (0, 14 - len(self.coefficients)))

    @cached_property
    def _radii(self) -> tuple[Array, Array]:
        """Straight radii and the bent ones that they become, both rising."""
        straight, k = np.tan(_ANGLES), self._padded
        if self.model == "fisheye":
            bent = _ANGLES * Polynomial([1, *k[:4]])(_ANGLES**2)
        else:
            bent = straight * _ratio(straight**2, Polynomial([1, *k[[0, 1, 4]]]), Polynomial([1, *k[5:8]]))
        end = max(2, np.append(np.diff(bent) < _FLATTEST * _ANGLES[1], True).argmax() + 1)
        straight, bent = straight[:end], bent[:end]
        slope = (bent[-1] - bent[-2]) / (straight[-1] - straight[-2])
        return np.append(straight, straight[-1] + 1e6), np.append(bent, bent[-1] + 1e6 * slope)

    @property
    def _decentred(self) -> bool:
        return self.model == "opencv" and bool(self._padded[[2, 3, 8, 9, 10, 11]].any())

    def _decentring(self, points: Array) -> Array | float:
        """The tangential and thin-prism terms, held at their last value past the fold."""
        if not self._decentred:
            return 0.0
        p1, p2, s1, s2, s3, s4 = self._padded[[2, 3, 8, 9, 10, 11]]
        over = (np.linalg.norm(points, axis=-1) / self._radii[0][-2]).clip(1)
        x, y = points[..., 0] / over, points[..., 1] / over
        r2 = x * x + y * y
        across = 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2)
        down = 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + s4 * r2)
        return np.stack([across, down], -1)

    @cached_property
    def _tilt(self) -> Array | None:
        if not self._padded[12:].any():
            return None
        about_x, about_y = (
            cv2.Rodrigues(-angle * axis)[0] for angle, axis in zip(self._padded[12:], np.eye(3), strict=False)
        )
        turn = about_y @ about_x
        return np.array([[turn[2, 2], 0, -turn[0, 2]], [0, turn[2, 2], -turn[1, 2]], [0, 0, 1]]) @ turn


def check_field(lens: Distortion, K: Array, size: Size) -> None:
    """Raises `InputError` if no lens bends a picture so. K matters: a long lens has large coefficients."""
    points = rays_through(K, (np.indices((8, 8)).reshape(2, -1).T / 7) * size)[:, :2]
    reach = np.linalg.norm(points, axis=1).max()
    with np.errstate(all="ignore"):
        whole, middle = (
            np.linalg.norm(part, axis=1).clip(1e-6) / np.linalg.norm(lens.straightened(part), axis=1).clip(1e-6)
            for part in (points, points / 3)
        )
        centred = np.abs(lens._decentring(points)).max() < _MOST_DECENTRED * reach
        unfolded = lens._radii[1][-2] > min(reach / 3, 0.5)
    if not (centred and unfolded and whole.max() < 2 and middle.min() > 0.6 and middle.max() < 1.25):
        values = ", ".join(f"{value:g}" for value in lens.coefficients)
        raise InputError(
            f"no lens bends a picture as the distortion ({values}) does with these intrinsics; check its order "
            "(k1, k2, p1, p2, k3), and that no decimal comma has split a number"
        )


def _ratio(squares: Array, above: Polynomial, below: Polynomial) -> Array:
    """`above / below`, bridged across each pole that a zero all but cancels.

    A rational model has more terms than most lenses need, and its fit spends the spare ones on such pairs.
    """
    smooth, zeros = np.ones(len(squares), bool), above.trim(1e-12).roots().astype(complex)
    for pole in below.trim(1e-12).roots().astype(complex):
        if (gap := np.abs(zeros - pole).min(initial=np.inf)) < _CANCELLED * abs(pole):
            smooth &= 2 * squares * gap <= _RIPPLE * np.abs(squares - pole) ** 2
    return np.interp(squares, squares[smooth], above(squares[smooth]) / below(squares[smooth]))


def _rescaled(points: Array, old: Array, new: Array) -> Array:
    radii = np.hypot(points[..., 0], points[..., 1]).clip(1e-9)
    return points * (np.interp(radii, old, new) / radii)[..., None]
