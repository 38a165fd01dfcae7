"""A plane laid flat, on which the keyframes vote for a surface's outline and paint its texture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot, resized, scaling, size_of, transformed, unit
from sceneparse.export.textures import filled_in
from sceneparse.room.polygons import traced
from sceneparse.room.survey import Plane
from sceneparse.scan.keyframes import Keyframe

_CELL, _MOST_CELLS = 0.025, 160  # metres, and along a side
_TEXELS_A_METRE, _MOST_TEXELS = 200, 1024
_PAST, _PAST_MEASURED = 1.15, 1.06  # times as far as the plane, for a frame to see through it
_FEATHER = 1.5  # cells over which one frame's picture fades into another's


@dataclass(frozen=True, eq=False)
class Chart:
    """Metres to the right and upward on a plane of the plan frame, seen from its front.

    Attributes:
        axes: 2x3, those directions. On a floor they are u and v.
    """

    plane: Plane
    axes: Array

    @staticmethod
    def of(plane: Plane) -> "Chart":
        normal = plane.normal
        right = unit(np.cross((0, 1, 0) if abs(normal[2]) > 0.9 else (0, 0, 1), normal))
        return Chart(plane, np.array([right, np.cross(normal, right)]))

    def flattened(self, places: Array) -> Array:
        return places @ self.axes.T

    def lifted(self, flat: Array) -> Array:
        return flat @ self.axes - self.plane.offset * self.plane.normal

    def lattice(self, low: Array, span: Array, size: Array) -> Array:
        """(rows, columns, 3): the middles of the cells of a rectangle."""
        return self.lifted(low + (np.indices(size.tolist()).T + 0.5) / size * span)


def outline_of(number: int, chart: Chart, places: Array, sure: Mapping[Keyframe, Array]) -> shapely.Geometry:
    """Where more frames show a node than see through its plane, given its points and the pixels that are sure."""
    flat = chart.flattened(places)
    low, span = flat.min(0) - 0.08, np.ptp(flat, axis=0) + 0.16
    size = np.ceil(span / max(_CELL, span.prod() ** 0.5 / _MOST_CELLS)).astype(int)
    cells, votes = chart.lattice(low, span, size).reshape(-1, 3), np.zeros(size.prod())
    for key in sure:
        rows, pixels, depths, _ = _looks(key, chart, cells)
        beyond = key.frame.depth.ravel()[pixels] / depths
        slack = np.where(key.frame.measured.ravel()[pixels], _PAST_MEASURED, _PAST)
        own = key.pixel_nodes[pixels] == number
        shown = own & sure[key][pixels] & (beyond * slack**2 > 1) & (beyond < slack**2)
        through = ~shown & (key.frame.clear_depth[pixels] > slack * depths)
        votes[rows] += (shown - through.astype(float)) / (key.scale * depths)
    shape = traced(votes.reshape(size[::-1]) > 0, tuple(size))
    return shapely.transform(shape, lambda cells: low + (cells + 0.5) / size * span)


def texture_of(
    chart: Chart, low: Array, span: Array, pictures: Mapping[Keyframe, Array], shows: Callable[[Keyframe], Array]
) -> Array | None:
    """A straight-on picture of a rectangle, each part from the frame that has the best view of it.

    Args:
        shows: for each pixel of a keyframe: 0 where something else shows, 1 where
             the plane does, and 2 where it is also bare.
    """
    size = np.ceil(span / max(2 * _CELL, span.max() / _MOST_CELLS)).astype(int).clip(4)
    cells, keys = chart.lattice(low, span, size).reshape(-1, 3), list(pictures)
    worth, plain = np.zeros((len(keys) + 1, size.prod()), np.float32), np.zeros(size.prod(), bool)
    for row, key in enumerate(keys, 1):
        rows, pixels, depths, slants = _looks(key, chart, cells)
        shown, rays = shows(key)[pixels], key.frame.rays[pixels]
        worth[row, rows] = (shown > 0) * slants / (key.scale * depths) ** 2 / dot(rays, rays) ** 2
        plain[rows[shown > 1]] = True
    # Each frame's worth over the whole is added, so that a few frames do most of the painting.
    best = (worth * worth.sum(1, keepdims=True) ** 0.5).argmax(0).reshape(size[::-1])
    if not best.any():
        return None
    texels = np.ceil(span * min(_TEXELS_A_METRE, _MOST_TEXELS / span.max())).astype(int).clip(4)
    places = chart.lattice(low, span, texels).astype(np.float32)
    colours, weights = np.zeros(places.shape, np.float32), np.zeros(places.shape[:2], np.float32)
    for row in np.unique(best[best > 0]):
        key, near = keys[row - 1], cv2.GaussianBlur((best == row).astype(np.float32), None, _FEATHER)
        share = resized((near > 0.02) * near * (worth[row] > 0).reshape(near.shape), tuple(texels))
        left, top, width, height = cv2.boundingRect((share > 0).view(np.uint8))
        window = np.s_[top : top + height, left : left + width]
        points = key.to_own(places[window])
        points[..., 2] = points[..., 2].clip(1e-3)
        pixels = transformed(scaling(key.frame.size, size_of(pictures[key])), key.frame.camera.pixels(points))
        pixels = pixels.clip(-1, 1e4).astype(np.float32)
        seen = cv2.remap(pictures[key], pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colours[window] += seen * share[window][..., None]
        weights[window] += share[window]
    known = resized((best > 0).astype(np.float32), tuple(texels)) > 0.7
    bare = resized(plain.reshape(best.shape).astype(np.float32), tuple(texels)) > 0.99
    picture = (colours / weights.clip(1e-9)[..., None]).astype(np.uint8)
    return filled_in(picture, known, known & bare)[::-1] if known.any() else None


def _looks(key: Keyframe, chart: Chart, cells: Array) -> tuple[Array, Array, Array, Array]:
    """The cells that a keyframe looks at from the front; their flat pixels and depths, and its rays' cosines."""
    before = (key.eye @ chart.plane.normal + chart.plane.offset) / key.scale
    points = key.to_own(cells if before > 0 else cells[:0])
    rows, places = key.frame.pixels_of(points)
    points = points[rows]
    return rows, key.frame.flat(places), points[:, 2], before / np.sqrt(dot(points, points))
