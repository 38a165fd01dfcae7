"""Joinery, soft furnishings and lamps that are made to measure. Fronts face +z."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import shapely
from numpy.random import Generator

from sceneparse.learn.furnished import finishes
from sceneparse.learn.furnished.finishes import Finish, plain
from sceneparse.learn.furnished.parts import Part, Span, at, box, cushion, filled, frame, sheet, turned


def door_leaf(width: float, height: float, finish: Finish, random: Generator) -> list[Part]:
    """A flush or panelled door with a handle, hinged at x = 0."""
    rails = [[], [0.12, 0.9], [0.12, 0.85, 1.55], [0.1], [0.1, 0.55, 1.0, 1.45]][random.integers(5)]
    columns = np.linspace(0.06, width - 0.06, random.integers(2, 4))
    parts = [box((0.004, width - 0.004), (0.008, height - 0.004), (-0.012, 0.012), finish)]
    face = shapely.box(0.004, 0.008, width - 0.004, height - 0.004)
    groove = Finish(finish.texture * 0.72, finish.metres)
    for (left, right), (bottom, top) in product(pairwise(columns), pairwise([*rails, height - 0.06])):
        xs, ys = (left + 0.05, right - 0.05), (bottom + 0.06, top - 0.06)
        face -= shapely.box(xs[0], ys[0], xs[1], ys[1])
        parts += frame(xs, ys, (-0.016, 0.016), 0.012, groove)
        parts.append(box((xs[0] + 0.04, xs[1] - 0.04), (ys[0] + 0.04, ys[1] - 0.04), (-0.019, 0.019), finish))
    parts += [filled(face, finish).moved(at(z=z)) for z in (-0.02, 0.02)]
    parts += [box((x, x + 0.002), (0.008, height - 0.004), (-0.02, 0.02), finish) for x in (0.003, width - 0.005)]
    metal, x = finishes.metal(random), width - 0.07
    parts.append(box((x - 0.02, x + 0.02), (0.97, 1.03), (-0.045, 0.045), metal))
    return parts + [box((x - 0.11, x), (0.99, 1.01), zs, metal) for zs in ((0.045, 0.06), (-0.06, -0.045))]


def sashes(xs: Span, ys: Span, z: float, finish: Finish, random: Generator) -> list[Part]:
    """The frames, glazing bars and blind of a window whose pane is at `z`."""
    finish = finish if random.random() < 0.85 else plain(0.03)
    columns = np.linspace(*xs, 1 + max(1, round((xs[1] - xs[0]) / random.uniform(0.55, 1.1))))
    rows, bar = np.linspace(*ys, random.integers(2, 4)), random.uniform(0.025, 0.055)
    parts, barred, blind, drop = [], random.random() < 0.3, random.random(), random.uniform(0.15, 1)
    for x, y in product(pairwise(columns), pairwise(rows)):
        parts += frame(x, y, (z, z + 0.025), bar, finish)
        if barred:
            parts += [box((m - 0.008, m + 0.008), y, (z, z + 0.012), finish) for m in np.linspace(*x, 3)[1:-1]]
            parts += [box(x, (m - 0.008, m + 0.008), (z, z + 0.011), finish) for m in np.linspace(*y, 4)[1:-1]]
    bottom, zs = ys[1] - drop * (ys[1] - ys[0]), (z + 0.028, z + 0.034)
    if blind < 0.22:
        slat = plain(finishes.white(random).mean, glow=0.45)
        parts += [box(xs, (y, y + 0.028), zs, slat) for y in np.arange(bottom, ys[1] - 0.03, 0.05)]
    elif blind < 0.38:
        parts.append(box(xs, ((bottom + ys[1]) / 2, ys[1]), zs, replace(finishes.cloth(random), glow=0.6)))
    return parts


def curtain(xs: Span, ys: Span, finish: Finish, random: Generator) -> Part:
    """Cloth that hangs in folds, about 9 cm in front of z = 0."""
    down, across = np.meshgrid(np.linspace(0, 1, 8), np.linspace(0, 1, 60))
    gathered = 1 - random.choice([0.05, 0.55]) * np.minimum(down / 0.6, 1) ** 2
    folds = across * abs(xs[1] - xs[0]) * random.uniform(45, 75) + 1.5 * np.sin(9 * across + 2 * down)
    x, y = xs[0] + (xs[1] - xs[0]) * across * gathered, ys[1] + (ys[0] - ys[1]) * down
    return sheet(np.stack([x, y, 0.09 + (0.02 + 0.02 * down) * np.sin(folds)], -1), finish)


def cabinet(
    width: float, ys: Span, depth: float, finish: Finish, random: Generator, legs: float = 0
) -> list[Part]:
    """A carcass with doors or drawers, centred on x = z = 0, on `legs` of that length or on a plinth."""
    x, z, metal, framed = width / 2, depth / 2, finishes.metal(random), random.random() < 0.6
    bottom = ys[0] + (legs or 0.09 * (ys[0] == 0))
    parts = [box((-x, x), (bottom, ys[1]), (-z, z - 0.01), finish)]
    parts.append(box((0.01 - x, x - 0.01), (bottom + 0.01, ys[1] - 0.01), (0, z - 0.009), plain(finish.mean / 5)))
    if legs:
        parts += _legs(x - 0.04, z - 0.04, bottom, 0.016, finish)
    elif ys[0] == 0:
        parts.append(box((-x, x), (0, bottom), (-z, z - 0.06), finish))
    for left, right in pairwise(np.linspace(-x, x, 1 + max(1, round(width / random.uniform(0.42, 0.62))))):
        drawers = ys[1] < 1.3 and random.random() < 0.5
        for low, high in pairwise(np.linspace(bottom, ys[1], random.integers(3, 5) if drawers else 2)):
            front = (left + 0.003, right - 0.003), (low + 0.003, high - 0.003)
            parts.append(box(*front, (z - 0.01, z - 0.007 * framed), finish))
            if framed and high - low > 0.2:
                parts += frame(*front, (z - 0.007, z + 0.002), 0.055, finish)
            u, v = (
                ((left + right) / 2, (low + high) / 2)
                if drawers
                else (right - 0.04, np.clip(1.1, low + 0.1, high - 0.1))
            )
            du, dv = (0.06, 0.006) if drawers else (0.006, 0.06)
            parts.append(box((u - du, u + du), (v - dv, v + dv), (z - 0.007, z + 0.025), metal))
    return parts


def table(width: float, height: float, depth: float, random: Generator) -> list[Part]:
    """A top on four legs, which are often thin."""
    top, x, z = finishes.joinery(random), width / 2, depth / 2
    legs = _legs(x - 0.05, z - 0.05, height - 0.02, random.uniform(0.008, 0.035), finishes.joinery(random))
    return [box((-x, x), (height - random.uniform(0.02, 0.06), height), (-z, z), top), *legs]


def bed(width: float, random: Generator) -> list[Part]:
    """A made bed, 2 m long and 0.6 m high, with its head at -z."""
    x, carcass = width / 2, finishes.cloth(random) if random.random() < 0.5 else finishes.joinery(random)
    head = random.uniform(0.9, 1.4)
    parts = [box((-x, x), (0.14, 0.36), (-1, 0.98), carcass), *_legs(x - 0.05, 0.93, 0.14, 0.025, carcass)]
    parts.append(box((-x - 0.04, x + 0.04), (0.1, head), (-1.07, -1), carcass))
    if random.random() < 0.2:
        posts = random.choice([1.0, 1.5, 2.0])
        parts += _legs(x + 0.07, 1.05, posts, 0.022, finishes.wood(random))
    parts.append(cushion((width, 0.26, 2), finishes.white(random, "matte"), 0.12).moved(at(y=0.44)))
    hang, phases = random.uniform(0.2, 0.48), random.uniform(0, 6, 3)
    for layer, start in enumerate([random.uniform(-0.9, -0.4), random.uniform(0.2, 0.6)][: random.integers(1, 3)]):
        u, v = np.meshgrid(np.linspace(-x - hang, x + hang, 50), np.linspace(start, 1 + hang, 40))
        over_x, over_z = np.maximum(np.abs(u) - x + 0.03, 0), np.maximum(v - 0.97, 0)
        over = np.hypot(over_x, over_z) + 1e-9
        ripple = np.sin(7 * u + 3 * np.sin(4 * v + phases[0])) * np.sin(6 * v + phases[1] + 2 * u)
        out = (0.06 + 0.012 * layer) * np.tanh(over / 0.06) + 0.05 * over * np.sin(17 * (u + v) + phases[2])
        y = np.maximum(0.595 + 0.012 * layer + 0.007 * ripple - over + 0.05 * np.tanh(over / 0.05), 0.02)
        points = [np.sign(u) * (np.abs(u) - over_x + out * over_x / over), y, v - over_z + out * over_z / over]
        parts.append(sheet(np.stack(points, -1), finishes.cloth(random)))
    return parts


def bath(random: Generator) -> list[Part]:
    """A panelled bath, 1.7 m by 0.74 m."""
    enamel, metal = finishes.white(random), finishes.metal(random)
    panel = enamel if random.random() < 0.6 else finishes.tiles(random, 0.15, 0.4)
    hollow = cushion((1.55, 0.84, 0.6), enamel, 0.35)
    hollow.triangles[..., 1] = np.minimum(hollow.triangles[..., 1], 0)
    below = hollow.triangles[..., 1].min(1) < 0
    opening = shapely.MultiPoint(hollow.triangles[below].reshape(-1, 3)[:, [0, 2]]).convex_hull.buffer(-0.012)
    rim = filled(shapely.box(-0.85, -0.37, 0.85, 0.37) - opening, enamel)
    sides = frame((-0.85, 0.85), (-0.37, 0.37), (0.001, 0.56), 0.02, panel)
    assert hollow.normals is not None
    tub = Part(hollow.triangles[below], enamel, hollow.normals[below]).moved(at(y=0.56))
    tap = box((-0.84, -0.72), (0.56, 0.62), (-0.02, 0.02), metal)
    return [tub, tap, *(part.moved(at(y=0.56, pitch=np.pi / 2)) for part in [rim, *sides])]


def framed(width: float, height: float, content: Finish, random: Generator) -> list[Part]:
    """A picture or a mirror, centred on x = y = 0."""
    xs, ys, border = (-width / 2, width / 2), (-height / 2, height / 2), random.uniform(0.008, 0.05)
    edge = finishes.metal(random) if random.random() < 0.4 else finishes.joinery(random)
    if content.sheen == "mirror" and random.random() < 0.25:
        disc = shapely.Point(0, 0).buffer(min(width, height) / 2)
        return [filled(disc.buffer(border / 2), edge).moved(at(z=0.01)), filled(disc, content).moved(at(z=0.012))]
    inner = (xs[0] + 0.004, xs[1] - 0.004), (ys[0] + 0.004, ys[1] - 0.004)
    parts = [*frame(xs, ys, (0, 0.025), border, edge), box(*inner, (0, 0.012), content)]
    if content.sheen != "mirror" and random.random() < 0.5:
        parts += frame(*inner, (0, 0.014), border + 0.14 * min(width, height), plain(0.85))
    return parts


def shade(radius: float, ys: Span, glow: float, random: Generator) -> Part:
    """A drum or cone that is open at both ends."""
    colour = finishes.tint(random, 0.25, 0.85) if random.random() < 0.8 else finishes.tint(random, 0.7, 0.15)
    colour = colour * (1, 0.9, 0.72) if glow else colour
    return turned([(radius, ys[0]), (radius * min(1, random.uniform(0.45, 1.3)), ys[1])], plain(colour, glow=glow))


def standing_lamp(height: float, glow: float, random: Generator) -> list[Part]:
    """A table or floor lamp, whose bulb belongs 0.11 m below its top."""
    belly = 0.011 if height > 1 or random.random() < 0.4 else random.uniform(0.04, 0.09)
    neck = height - 0.2
    profile = [(0, 0.022), (0.07 + 0.04 * height, 0.02), (0.07 + 0.04 * height, 0), (belly / 2 + 0.005, 0.03)]
    profile += [(belly, 0.3 * neck), (belly, 0.55 * neck), (0.01, 0.85 * neck), (0.01, neck)]
    base = finishes.metal(random) if belly < 0.02 else plain(finishes.tint(random, 0.6, 0.4), "gloss")
    radius = random.uniform(0.12, 0.17) + 0.04 * height
    return [turned(profile, base), shade(radius, (height - random.uniform(0.2, 0.27), height), glow, random)]


def _legs(x: float, z: float, height: float, half: float, finish: Finish) -> list[Part]:
    return [box((u - half, u + half), (0, height), (v - half, v + half), finish) for u in (-x, x) for v in (-z, z)]
