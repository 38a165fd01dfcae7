"""Square windows of a photo at several scales, described by histograms of oriented gradients."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sceneparse.core.geometry import Array, resized, size_of, size_with_area

CELL, WINDOW = 8, 8  # pixels in a cell's side, and cells in a window's
_BINS = 9
_RIM = 0.016
_CELLS_PER_LEVEL = (48 * 36, 36 * 27, 27 * 20, 20 * 15, 15 * 11)


def pyramid(image: Array) -> list[Array]:
    """For each scale, (rows, columns, channels) of cells that cover the whole photo."""
    rim = round(_RIM * max(size_of(image)))  # a blank border would be the strongest edge in the photo
    image = cv2.copyMakeBorder(image[rim:-rim, rim:-rim], rim, rim, rim, rim, cv2.BORDER_REFLECT)
    grids = (size_with_area(size_of(image), cells) for cells in _CELLS_PER_LEVEL)
    return [_cells(resized(image, (max(w, WINDOW) * CELL, max(h, WINDOW) * CELL))) for w, h in grids]


def windows(cells: Array) -> Array:
    """(rows, columns, features): each window's cells, and its place in the photo."""
    stacks = sliding_window_view(cells, (WINDOW, WINDOW), (0, 1))
    rows, columns = stacks.shape[:2]
    y, x = (np.indices((rows, columns), np.float32) + WINDOW / 2) / np.reshape(cells.shape[:2], (2, 1, 1)) - 0.5
    place = np.dstack([y, x, y * y, np.abs(x)]).astype(np.float32)
    return np.dstack([stacks.reshape(rows, columns, -1), place])


def _cells(image: Array) -> Array:
    grid = image.shape[1] // CELL, image.shape[0] // CELL
    lab = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
    strength, angle = cv2.cartToPolar(*(cv2.Scharr(lab[..., 0], -1, *d, scale=1 / 32) for d in ((1, 0), (0, 1))))
    strength, position = np.sqrt(strength), angle % np.float32(np.pi) * np.float32(_BINS / np.pi)
    lower = position.astype(int)
    cell = (np.arange(image.shape[0]) // CELL)[:, None] * grid[0] + np.arange(image.shape[1]) // CELL
    histograms = np.zeros(grid[0] * grid[1] * _BINS, np.float32)
    for step, share in ((0, 1 + lower - position), (1, position - lower)):
        bins = cell * _BINS + (lower + step) % _BINS
        histograms += np.bincount(bins.ravel(), (strength * share).ravel(), histograms.size) / CELL**2
    histograms = histograms.reshape(grid[1], grid[0], _BINS)
    energy = np.sqrt(cv2.blur((histograms**2).sum(-1), (3, 3)) + 0.01)[..., None]
    colour = resized(lab, grid)
    contrast = (colour[..., :1] - cv2.blur(colour[..., 0], (7, 7))[..., None]) / 60
    return np.dstack([histograms / energy, 0.3 * np.log(energy), contrast])
