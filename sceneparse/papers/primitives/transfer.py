"""Scans the detector bank and pastes what each detection stands for."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy.special import expit

from sceneparse.core.geometry import Array, Size, resized
from sceneparse.papers.primitives.hog import WINDOW, pyramid, windows

DETAIL = 2  # template pixels to a cell
SIDE = WINDOW * DETAIL
NORMALS, ROLES, FOLDS = np.s_[:3], np.s_[3:7], np.s_[7:23]  # channels of a template
_PER_WINDOW = 3
SHARPNESS, PRIOR = 3.0, 0.01


def ready_bank(bank: Mapping[str, Array]) -> dict[str, Array]:
    """A stored bank in floats. Its templates fade toward their rims, and gain a channel of their weight."""
    taper = np.outer(*[np.hanning(SIDE + 4)[2:-2] ** 0.5] * 2).astype(np.float32)[..., None]
    templates = np.pad(bank["templates"] / np.float32(127), [(0, 0)] * 3 + [(0, 1)], constant_values=1)
    return {**bank, "detectors": bank["detectors"].astype(np.float32), "templates": templates * taper}


def transfer(image: Array, bank: Mapping[str, Array], size: Size) -> Array:
    """The mean of the templates of a `ready_bank` that are pasted at each pixel, weighted by probability."""
    detectors, templates = bank["detectors"], bank["templates"]
    total = resized(np.dstack([bank["prior"], np.ones(bank["prior"].shape[:2], np.float32)]), size) * PRIOR
    for cells in pyramid(image):
        features = windows(cells)
        logits = features.reshape(-1, features.shape[-1]) @ detectors.T + bank["biases"]
        best = np.argpartition(-logits, min(_PER_WINDOW, len(detectors) - 1), axis=1)[:, :_PER_WINDOW]
        weights = expit(np.take_along_axis(logits, best, 1)) ** SHARPNESS
        canvas = np.zeros((cells.shape[0] * DETAIL, cells.shape[1] * DETAIL, templates.shape[-1]), np.float32)
        for window, rank in np.argwhere(weights > 0.002).tolist():
            top, left = (DETAIL * n for n in divmod(window, features.shape[1]))
            canvas[top : top + SIDE, left : left + SIDE] += weights[window, rank] * templates[best[window, rank]]
        total += resized(canvas, size)
    return total[..., :-1] / total[..., -1:]


def clutter_features(image: Array, pasted: Array) -> Array:
    """What the clutter map is a softmax regression on: the pasted roles, texture and height in the photo."""
    size = pasted.shape[1], pasted.shape[0]
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    texture = resized(np.abs(cv2.Laplacian(cv2.GaussianBlur(grey, (0, 0), 1.2), -1)), size)
    light = resized(grey - grey.mean(), size) / (grey.std() + 1)
    busy = [np.log(cv2.GaussianBlur(texture, (0, 0), sigma) + 0.1) for sigma in (1.5, 5, 12)]
    height = np.linspace(-1, 1, size[1], dtype=np.float32)[:, None] + 0 * light
    shade = [cv2.GaussianBlur(light, (0, 0), 1.5), height, height**2, np.ones_like(light)]
    return np.dstack([np.log(pasted[..., ROLES].clip(0) + 0.02), pasted[..., 1], *busy, *shade])
