"""What surfaces look like: colour, pattern, gloss and glow."""

import colorsys
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.paintings import painting

Sheen = Literal["matte", "gloss", "mirror", "pane"]


@dataclass(frozen=True, eq=False)
class Finish:
    """A repeating texture and the way that it returns light."""

    texture: Array  # (rows, columns, 3), linear RGB
    metres: float = 1.0  # the side of one repeat, on parts without texture coordinates
    sheen: Sheen = "matte"
    glow: float = 0.0  # its own light, where 1 is a white wall that is well exposed

    @cached_property
    def mean(self) -> Array:
        """The mean linear RGB colour."""
        return self.texture.mean((0, 1))

    def colours(self, uv: Array, footprint: Array) -> Array:
        """Linear RGB (n, 3) at `uv` (n, 2), averaged over `footprint` (n,). Both count repeats."""
        found, texture = np.empty((len(uv), 3), np.float32), self.texture.astype(np.float32)
        levels = np.log2(np.clip(footprint * len(texture), 1, 16)).astype(int)
        for level in range(levels.max() + 1):
            rows, columns = texture.shape[:2]
            chosen = levels == level
            if count := chosen.sum():
                # OpenCV takes maps of under 32768 rows.
                at = np.resize(uv[chosen] % 1 * (columns, rows) - 0.5, (count // 64 + 1, 64, 2)).astype(np.float32)
                sampled = cv2.remap(texture, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
                found[chosen] = sampled.reshape(-1, 3)[:count]
            texture = cv2.resize(texture, (-(-columns // 2), -(-rows // 2)), interpolation=cv2.INTER_AREA)
        return found


def plain(colour: Array | tuple[float, ...] | float, sheen: Sheen = "matte", glow: float = 0.0) -> Finish:
    """One linear RGB colour, or a grey."""
    return Finish(np.ones((1, 1, 3)) * colour, 1.0, sheen, glow)


def tint(random: Generator, saturation: float, darkest: float, lightest: float = 0.95) -> Array:
    """A linear RGB colour, more often warm and pale than not."""
    hue = random.normal(0.1, 0.03) % 1 if random.random() < 0.5 else random.random()
    rgb = colorsys.hsv_to_rgb(hue, saturation * random.random() ** 1.5, random.uniform(darkest, lightest))
    return np.array(rgb) ** 2.2


def white(random: Generator, sheen: Sheen = "gloss") -> Finish:
    """White or off-white paint."""
    return plain(random.uniform(0.76, 0.88) * np.array([1, 0.985, 0.95]) ** random.uniform(-0.3, 2.5), sheen)


def metal(random: Generator) -> Finish:
    """Black, steel or brass."""
    return plain([(0.02, 0.02, 0.02), (0.35, 0.35, 0.36), (0.4, 0.27, 0.08)][random.integers(3)], "gloss")


def wood(random: Generator, boards: bool = False) -> Finish:
    """Veneer, or floorboards."""
    rgb = colorsys.hsv_to_rgb(random.uniform(0.055, 0.1), random.uniform(0.15, 0.68), random.uniform(0.28, 0.85))
    grain = np.exp(random.uniform(0.05, 0.18) * _noise(random, 128, 6) + 0.06 * _noise(random, 20, 3))
    if boards:
        grain *= _bond(random, 16, 2, random.uniform(0.04, 0.22), random.uniform(0.45, 0.95), True)
    grain = grain.swapaxes(0, 1) if boards and random.random() < 0.5 else grain
    return Finish(np.array(rgb) ** 2.2 * grain, random.uniform(1.3, 2.6) if boards else 1.0, "gloss")


def tiles(random: Generator, smallest: float, largest: float) -> Finish:
    """Tiles or bricks whose long side, in metres, lies between the two sizes."""
    oblong = random.random() < 0.45
    pattern = _bond(random, 8 if oblong else 4, 4, random.uniform(0, 0.14), random.uniform(0.35, 1.3), oblong)
    if not oblong and random.random() < 0.12:
        pattern *= np.where((np.indices((256, 256, 1)) // 64).sum(0) % 2, 1, random.uniform(0.05, 0.6))
    veins = np.exp(random.uniform(0, 0.09) * (_noise(random, 14, 14) + _noise(random, 50, 50)))
    colour = tint(random, 0.2, 0.75) if random.random() < 0.7 else tint(random, 0.6, 0.3)
    return Finish(colour * pattern.swapaxes(0, 1) * veins, 4 * random.uniform(smallest, largest), "gloss")


def stone(random: Generator) -> Finish:
    """Granite or marble."""
    specks = np.exp(random.uniform(0, 0.25) * _noise(random, 110, 110) + 0.07 * _noise(random, 9, 14))
    return Finish(tint(random, 0.25, 0.15) * specks, 1.2, "gloss")


def carpet(random: Generator) -> Finish:
    """Plain pile with the marks of feet."""
    pile = np.exp(0.1 * _noise(random, 200, 200) + 0.035 * _noise(random, 9, 9))
    return Finish(tint(random, 0.35, 0.45, 0.85) * pile, 1.6)


def pattern(random: Generator, darkest: float, metres: float) -> Finish:
    """Stripes or a mirrored motif in two colours, for wallpaper, rugs and cloth."""
    columns, rows = random.integers(3, 12, 2)
    field = _noise(random, columns, 1 if random.random() < 0.3 else rows)
    field = field + field[:, ::-1] + field[::-1] + field[::-1, ::-1]
    share = (0.5 + 0.5 * np.tanh(2 * field)) * random.uniform(0.3, 1)
    return Finish(tint(random, 0.4, darkest) * (1 - share) + tint(random, 0.7, darkest / 2) * share, metres)


def cloth(random: Generator) -> Finish:
    """Pale, coloured or patterned fabric."""
    kind = random.random()
    if kind < 0.22:
        return pattern(random, 0.5, random.uniform(0.15, 0.6))
    colour = tint(random, 0.15, 0.7) if kind < 0.6 else tint(random, 0.7, 0.2, 0.8)
    return Finish(colour * np.exp(0.05 * _noise(random, 120, 120)), 0.8)


def wall_finish(random: Generator) -> Finish:
    """Paint, mostly pale, or sometimes paper or panelling."""
    kind = random.random()
    if kind < 0.1:
        return pattern(random, 0.75, random.uniform(0.2, 0.7))
    if kind < 0.13:
        return wood(random, True)
    if kind < 0.38:
        return white(random, "matte")
    return plain(tint(random, 0.25, 0.75) if kind < 0.8 else tint(random, 0.7, 0.35))


def joinery(random: Generator) -> Finish:
    """White, wooden or painted, for furniture."""
    kind = random.random()
    return white(random) if kind < 0.4 else wood(random) if kind < 0.8 else plain(tint(random, 0.4, 0.15), "gloss")


def artwork(random: Generator) -> Finish:
    """An abstract picture."""
    return Finish(np.clip(painting(random), 0, 0.85), random.uniform(0.7, 2.5))


def outdoors(random: Generator) -> Finish:
    """Sky over trees and houses, as a window pane shows them."""
    height = np.linspace(0, 1, 256)[:, None, None] + 0.1 * _noise(random, 6, 6) + 0.04 * _noise(random, 40, 40)
    leaves = np.array([0.3, 0.4, 0.2]) * np.exp(0.5 * _noise(random, 45, 45) + 0.5 * _noise(random, 8, 8))
    houses = tint(random, 0.4, 0.5) * _bond(random, 8, 8, 0.5, 0.5, True)
    ground = np.where(_noise(random, 4, 2) > random.normal(0.4, 0.7), houses, leaves)
    sky = np.array([0.6, 0.78, 1]) ** random.random() * 1.2
    view = np.where(height > random.uniform(0.3, 0.9), sky, ground)
    return Finish(view, 2.6, "pane", float(np.exp(random.uniform(-0.1, 2.2))))


def _noise(random: Generator, columns: int, rows: int) -> Array:
    coarse = np.tile(random.normal(0, 1, (rows, columns)).astype(np.float32), (2, 2))
    return cv2.resize(coarse, (512, 512), interpolation=cv2.INTER_CUBIC)[128:384, 128:384, None]


def _bond(random: Generator, columns: int, rows: int, spread: float, joint: float, staggered: bool) -> Array:
    width, height = 256 // columns, 256 // rows
    shades = np.exp(random.normal(0, spread, (rows, columns, 1))).repeat(height, 0).repeat(width, 1)
    shades[::height] *= joint
    shades[:, ::width] *= joint
    for column in range(columns if staggered else 0):
        shift = random.integers(256) if columns > 8 else column % 2 * height // 2
        strip = slice(column * width, (column + 1) * width)
        shades[:, strip] = np.roll(shades[:, strip], shift, 0)
    return shades
