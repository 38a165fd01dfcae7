"""How planes meet, in a frame's reference and in a parse."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from sceneparse.core.geometry import Array, dot, means_by_label, pixel_rays, size_of, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import border_pixels
from sceneparse.core.records import Kind
from sceneparse.learn.reference import Reference

KINDS = (Kind.CONVEX, Kind.CONCAVE, Kind.OCCLUDING)
# Lengths in the photo, as shares of the focal length.
_SHORTEST_BORDER, _NARROW_GAP, _WIDE_GAP = 1 / 20, 1 / 200, 1 / 40
_CONTACT, _JUMP = 0.05, 0.08  # relative steps in depth; between them the sensor cannot tell
_FLATTEST_FOLD = np.cos(np.radians(30))


class Relation(NamedTuple):
    """An occlusion names the front plane first, and a fold the lower number."""

    first: int
    second: int
    kind: Kind


def reference_relations(planes: Array, reference: Reference) -> tuple[set[Relation], set[Relation]]:
    """The clear relations among `planes`, which a parse should find, and all that it may report."""
    slopes, focal = _slopes(planes, reference), reference.K[0, 0]
    gap, nearest = distance_transform_edt(planes < 0, return_indices=True)
    rays, filled = pixel_rays(reference.K, size_of(planes)), planes[tuple(nearest)]
    (narrow, _), (wide, unclear) = (
        _border_lengths(np.where(gap <= max(1, reach * focal), filled, -1), slopes, rays)
        for reach in (_NARROW_GAP, _WIDE_GAP)
    )
    shortest = _SHORTEST_BORDER * focal
    clear = _at_least(narrow, shortest)
    return clear, clear | _at_least(wide, shortest / 3) | _at_least(unclear, shortest)


def reported_relations(parsed: Parsed, plane_of: Mapping[int, int]) -> set[Relation]:
    """The relations between those surfaces that `plane_of` matches to reference planes."""
    lengths: Counter[Relation] = Counter()
    for pair, borders in parsed.borders.items():
        if plane_of.keys() >= set(pair):
            for border in (border for border in borders if border.kind in KINDS):
                order = sorted(pair, key=lambda surface: (surface != border.front, plane_of[surface]))
                lengths[Relation(plane_of[order[0]], plane_of[order[1]], border.kind)] += border.line.length
    return _at_least(lengths, _SHORTEST_BORDER * parsed.camera.K[0, 0] / 2)


def _at_least(lengths: Mapping[Relation, float], pixels: float) -> set[Relation]:
    return {relation for relation, length in lengths.items() if length >= pixels}


def _slopes(planes: Array, reference: Reference) -> Array:
    """(planes, 3): each plane's `p`, with `1 / depth = p . ray`."""
    points = pixel_rays(reference.K, size_of(planes)) * reference.depth[..., None]
    means = means_by_label(planes + 1, np.dstack([reference.normals, points]), planes.max() + 2)[1:]
    return means[:, :3] / dot(means[:, :3], means[:, 3:]).clip(max=-1e-6)[:, None]


def _border_lengths(planes: Array, slopes: Array, rays: Array) -> tuple[Counter[Relation], Counter[Relation]]:
    """Pixels of border that show each relation, and pixels that could be any relation of their two planes."""
    sides = np.array(border_pixels(planes))
    sides = sides[:, (planes.flat[sides] >= 0).all(0)]
    sides = np.take_along_axis(sides, planes.flat[sides].argsort(0), 0)
    pairs, pair_of = np.unique(planes.flat[sides].T, axis=0, return_inverse=True)
    across = np.diff(np.unravel_index(sides, planes.shape)[::-1], axis=1)[:, 0].T  # from the lower number
    shown: Counter[Relation] = Counter()
    unclear: Counter[Relation] = Counter()
    for number, (a, b) in enumerate(pairs.tolist()):
        own = pair_of.ravel() == number
        near_a, near_b = slopes[[a, b]] @ rays.reshape(-1, 3)[sides[0, own]].T
        step = (near_a - near_b) / np.maximum(near_a, near_b)
        occlusions = Relation(a, b, Kind.OCCLUDING), Relation(b, a, Kind.OCCLUDING)
        shown.update(dict(zip(occlusions, [(step > _JUMP).sum(), (step < -_JUMP).sum()], strict=True)))
        folding = (np.abs(step) <= _CONTACT) & (unit(slopes[a]) @ unit(slopes[b]) <= _FLATTEST_FOLD)
        # Summed as vectors, the zigzags of a ragged fold cancel. Past a concave one, `b` comes nearer.
        length = across[own][folding].sum(0) @ unit((slopes[b] - slopes[a])[:2])
        shown[Relation(a, b, Kind.CONCAVE if length > 0 else Kind.CONVEX)] = abs(length)
        any_kind = *occlusions, Relation(a, b, Kind.CONVEX), Relation(a, b, Kind.CONCAVE)
        unclear.update(dict.fromkeys(any_kind, (~folding & (np.abs(step) <= _JUMP)).sum()))
    return shown, unclear
