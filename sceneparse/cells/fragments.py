"""Fragments as polygons: unions of grid cells, clipped where a contour of the evidence crosses them."""

from dataclasses import dataclass

import numpy as np
import shapely

from sceneparse.cells.pencils import ray_lines
from sceneparse.core.geometry import Array, Size, homogeneous, scaling, size_of, sums_by_label, transformed
from sceneparse.core.outlines import Segments, shared_borders, tiling, trace_borders
from sceneparse.core.raster import rasterized, unique_pairs
from sceneparse.core.records import Evidence
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.merging import Affinity, fragments_of
from sceneparse.proposals.patches import find_patches, sharpened
from sceneparse.proposals.regions import Regions, pixel_sums, step_sums

_SMALLEST = 0.001  # of the photo
# In pixels of the sharpened labels.
_SIMPLIFIED = 0.7
_SHORTEST_RAY, _RAY_REACH = 16, 1.5


@dataclass(frozen=True, eq=False)
class Fragments:
    """A tiling of the photo, in pixels of the maps."""

    polygons: Array
    labels: Array
    borders: Segments
    regions: Regions


def find_fragments(
    maps: CompleteEvidence,
    evidence: Evidence,
    image: Array,
    pencils: list[Array],
    affinity: Affinity,
    stride: int = 1,
) -> Fragments:
    pixels, steps = pixel_sums(maps), step_sums(maps)
    patches = find_patches(steps, maps)
    merged = fragments_of(Regions.of(patches, patches.max() + 1, pixels, steps), affinity, stride)
    fine = sharpened(patches, merged, evidence, image, maps)
    size = size_of(fine)
    borders = _on_rays(
        trace_borders(fine, _SIMPLIFIED), ray_lines(pencils, maps.axes, maps.intrinsics(size)), size
    )
    # What the merging left small, it left for a reason.
    shares = np.bincount(fine.ravel()) / fine.size
    polygons, _ = tiling(borders, fine, (shares / 2).clip(1e-4, _SMALLEST))
    polygons = shapely.transform(polygons, lambda xy: transformed(scaling(size, maps.size), xy))
    labels = rasterized(polygons, maps.size, maps.size)
    return Fragments(polygons, labels, shared_borders(polygons), Regions.of(labels, len(polygons), pixels, steps))


def _on_rays(borders: Segments, rays: Array, size: Size) -> Segments:
    """Stretches that run beside a ray become that ray."""
    near = np.abs(homogeneous(borders.ends) @ rays.T).max(1) < _RAY_REACH
    pairs, pair = unique_pairs(*borders.sides.T)
    support = sums_by_label(pair, near * borders.lengths[:, None], len(pairs))[pair] * near
    lines = rays[support.argmax(1)] * (support.max(1) > _SHORTEST_RAY)[:, None]
    return borders.moved_onto(lines, size, 2 * _RAY_REACH)
