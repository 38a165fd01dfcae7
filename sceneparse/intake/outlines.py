"""Carries surfaces and borders from a view to the photo, which they must tile up to its margins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.records import Border
from sceneparse.intake.framing import Framing

Borders = Mapping[tuple[int, int], tuple[Border, ...]]
_STEPS = 60  # vertices along a line as long as the view, to follow a lens's curve


def outlines_in_photo(
    polygons: Sequence[shapely.Polygon], borders: Borders, framing: Framing
) -> tuple[dict[int, shapely.Polygon], Borders]:
    """Each surface's polygon by its id, and the borders. In a bent photo a sliver may vanish."""
    if framing.lens is None:
        moved = shapely.transform(np.array(polygons), framing.to_photo)
        return dict(enumerate(moved)), {
            pair: tuple(replace(b, line=shapely.transform(b.line, framing.to_photo)) for b in shared)
            for pair, shared in borders.items()
        }
    picture = shapely.box(*np.subtract(framing.box, 0.5))
    bent = {
        pair: tuple(replace(b, line=_bent(b.line, framing, picture)) for b in shared)
        for pair, shared in borders.items()
    }
    lines = shapely.union_all([picture.exterior, *(b.line for shared in bent.values() for b in shared)])
    tiles = _tiles(shapely.get_parts(shapely.polygonize(shapely.get_parts(lines))), polygons, framing)
    return tiles, {pair: shared for pair, shared in bent.items() if set(pair) <= set(tiles)}


def _bent(line: shapely.LineString, framing: Framing, picture: shapely.Polygon) -> shapely.LineString:
    """A view leaves out the corners of a bent photo, so a line that ends at its rim is continued outward."""
    straight = shapely.get_coordinates(shapely.segmentize(line, max(framing.size) / _STEPS))
    low, high = np.reshape(picture.bounds, (2, 2))
    points = framing.to_photo(straight).round(6).clip(low, high)
    centre = framing.to_photo(np.subtract(framing.size, 1) / 2)

    def outward(end: int) -> Array:
        if np.minimum(straight[end] + 0.5, framing.size - straight[end] - 0.5).min() > 1e-3:
            return np.zeros((0, 2))
        heading = points[end] - centre
        reach = (np.where(heading > 0, high - centre, centre - low) / np.abs(heading).clip(1e-9)).min()
        return (centre + reach * heading).round(6).clip(low, high)[None]

    return shapely.LineString(np.vstack([outward(0), points, outward(-1)]))


def _tiles(faces: Array, polygons: Sequence[shapely.Polygon], framing: Framing) -> dict[int, shapely.Polygon]:
    """The largest face over each polygon, grown by the crumbs that rounding leaves between close lines."""
    rim = shapely.segmentize(shapely.box(-0.5, -0.5, *np.subtract(framing.size, 0.5)), max(framing.size) / _STEPS)
    cores = shapely.intersection(faces, shapely.transform(rim, framing.to_photo))
    tiles: dict[int, shapely.Polygon] = {}
    crumbs = []
    for index in np.argsort(-shapely.area(cores), kind="stable"):
        core = faces[index] if cores[index].is_empty else cores[index]
        inside = shapely.points(framing.to_view(shapely.get_coordinates(core.point_on_surface())))
        if tiles.setdefault(int(shapely.distance(polygons, inside).argmin()), faces[index]) is not faces[index]:
            crumbs.append(faces[index])
    while crumbs:
        shared = shapely.length(shapely.intersection(np.array(crumbs)[:, None], list(tiles.values())))
        crumb, tile = np.unravel_index(shared.argmax(), shared.shape)
        owner = list(tiles)[tile]
        tiles[owner] = tiles[owner].union(crumbs.pop(crumb))
    return tiles
