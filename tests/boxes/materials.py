"""Procedural textures that repeat over a surface's own metres."""

import colorsys
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.paintings import SIDE, painting, pigment, wrapping_noise


@dataclass(frozen=True)
class Material:
    texture: Array  # (side, side, 3), linear RGB
    metres: float = 2.0  # the side of one repeat
    glows: bool = False

    def colours(self, positions: Array) -> Array:
        column, row = (np.floor(positions * (SIDE / self.metres)).astype(int) % SIDE).T
        return self.texture[row, column]


def _blocks(random: Generator, columns: int, rows: int, spread: float, joint: float) -> Array:
    shades = np.exp(random.normal(0, spread, (rows, columns, 1)))
    shades = shades.repeat(SIDE // rows, 0).repeat(SIDE // columns, 1)
    shades[:: SIDE // rows] *= joint
    shades[:, :: SIDE // columns] *= joint
    return shades


def paint(random: Generator, saturation: float = 0.45, darkest: float = 0.65) -> Material:
    return Material(pigment(random, saturation, darkest) * (1 + 0.012 * wrapping_noise(random, 6, 6)), 4)


def wood(random: Generator) -> Material:
    rgb = colorsys.hsv_to_rgb(random.uniform(0.04, 0.11), random.uniform(0.3, 0.75), random.uniform(0.25, 0.85))
    grain = np.exp(0.1 * wrapping_noise(random, 90, 4)) * _blocks(random, 16, 2, 0.15, random.uniform(0.6, 1))
    return Material(np.array(rgb) ** 2.2 * grain, random.uniform(1.4, 2.6))


def tiles(random: Generator) -> Material:
    pattern = _blocks(random, 4, random.choice([4, 8]), random.uniform(0, 0.15), random.uniform(0.4, 1.3))
    return Material(pigment(random, 0.4, 0.45) * pattern * np.exp(0.05 * wrapping_noise(random, 24, 24)), 1.6)


def fabric(random: Generator) -> Material:
    motif = np.tanh(3 * wrapping_noise(random, *random.integers(1, 24, 2))) * random.random() ** 3 * 0.7
    return Material(pigment(random, 0.7, 0.25) * np.exp(motif + 0.06 * wrapping_noise(random, 96, 96)), 1.2)


def picture(random: Generator) -> Material:
    return Material(painting(random), 1.0)


def daylight(random: Generator) -> Material:
    view = np.exp(wrapping_noise(random, 14, 14) * np.array([0.5, 0.35, 0.6]) * random.random())
    return Material(view * _blocks(random, 4, random.choice([3, 48]), 0, 0.15) * random.uniform(0.7, 1.6), 2, True)


def panels(random: Generator) -> Material:
    base = wood(random) if random.random() < 0.5 else paint(random, 0.3, 0.3)
    return Material(base.texture * _blocks(random, 4, random.choice([2, 3, 8]), 0.03, 0.35), 2)


def books(random: Generator) -> Material:
    spines = _blocks(random, 48, 6, 0.7, 1) * np.exp(0.4 * wrapping_noise(random, 48, 6, 3)) * 0.2
    spines[np.arange(SIDE) % 32 < 9] = 0.02
    spines[np.arange(SIDE) % 32 < 3] = pigment(random, 0.6, 0.4)
    return Material(spines, 2)
