"""Abstract pictures for the walls."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from sceneparse.core.geometry import Array

SIDE = 192


def painting(random: Generator) -> Array:
    """(SIDE, SIDE, 3) linear RGB: blots of three sizes."""
    blots = sum(np.tanh(2 * wrapping_noise(random, n, n)) * pigment(random, 1, 0.4) for n in (4, 9, 20))
    return pigment(random, 0.7, 0.5) * np.exp(blots)


def pigment(random: Generator, saturation: float, darkest: float) -> Array:
    """Linear RGB, more often warm than not."""
    hue = random.normal(0.09, 0.04) % 1 if random.random() < 0.6 else random.random()
    rgb = colorsys.hsv_to_rgb(hue, saturation * random.random() ** 1.5, random.uniform(darkest, 0.97))
    return np.array(rgb, np.float32) ** 2.2


def wrapping_noise(random: Generator, columns: int, rows: int, channels: int = 1) -> Array:
    coarse = np.tile(random.normal(0, 1, (rows, columns, channels)).astype(np.float32), (2, 2, 1))
    fine = cv2.resize(coarse, (2 * SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
    return fine[SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2].reshape(SIDE, SIDE, channels)
