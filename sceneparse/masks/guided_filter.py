"""The guided filter (He, Sun and Tang 2010), which OpenCV has only in its contrib modules."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array


class GuidedFilter:
    """Moves a map's edges onto those of one RGB image, as a linear function of colour in each window.

    Args:
        guide: (height, width, 3) uint8.
        radius: of the windows, in pixels.
        noise: the differences of colour, out of 255, that are too small to be an edge.
    """

    def __init__(self, guide: Array, radius: int, noise: float) -> None:
        self._window = (2 * radius + 1,) * 2
        self._colours = [channel.astype(np.float32) for channel in cv2.split(guide)]
        self._means = [self._mean(channel) for channel in self._colours]
        rr, gg, bb, rg, rb, gb = (
            self._mean(self._colours[i] * self._colours[j]) - self._means[i] * self._means[j] + noise**2 * (i == j)
            for i, j in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
        )
        # The inverse by cofactors: LAPACK would take ten times as long over so many small matrices.
        xx, yy, zz = gg * bb - gb * gb, rr * bb - rb * rb, rr * gg - rg * rg
        xy, xz, yz = rb * gb - rg * bb, rg * gb - rb * gg, rg * rb - rr * gb
        determinant = np.maximum(rr * xx + rg * xy + rb * xz, noise**6)
        for cofactor in (xx, yy, zz, xy, xz, yz):
            cofactor /= determinant
        self._inverse = (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)

    def coefficients(self, values: Array) -> list[Array]:
        """Four smooth maps, which enlarge well: the slopes for red, green and blue, and the intercept."""
        level = self._mean(values)
        r, g, b = (self._mean(c * values) - m * level for c, m in zip(self._colours, self._means, strict=True))
        slopes = [x * r + y * g + z * b for x, y, z in self._inverse]
        intercept = level - sum(slope * mean for slope, mean in zip(slopes, self._means, strict=True))
        return [self._mean(part) for part in (*slopes, intercept)]

    def applied(self, coefficients: list[Array]) -> Array:
        """The filtered map."""
        return sum((slope * c for slope, c in zip(coefficients, self._colours, strict=False)), coefficients[3])

    def _mean(self, values: Array) -> Array:
        return cv2.blur(values, self._window)
