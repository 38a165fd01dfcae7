"""What the active cells say about each patch of the photo."""

import cv2
import networkx as nx
import numpy as np
import shapely

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, means_by_label, scaling, transformed
from sceneparse.core.raster import nearest_filled
from sceneparse.evidence.view import View

# Classes 0 to 5 are the directions +x, +y, +z, -x, -y, -z that a normal can take.
OBLIQUE, CLUTTER = 6, 7
TIE_BREAK = 0.7
_SUBPIXEL_BITS = 4


def coverage(cells: nx.Graph, view: View) -> Array:
    """(height, width, 5): where an active cell of each axis, an oblique one or a cluttered one lies."""
    if any("active" not in cell for _, cell in cells.nodes(data=True)):
        raise InputError("some cells have not been solved; call sceneparse.solve(cells) first")
    active = [cell for _, cell in cells.nodes(data=True) if cell["active"]]
    if not active:
        raise InputError("no cell is active, so there is nothing to decode")
    layers = np.zeros((5, view.size[1], view.size[0]), np.uint8)
    for cell, rings in zip(active, _rings([cell["polygon"] for cell in active], view), strict=True):
        layer = cell["axis"] if cell.get("axis") is not None else 3 if cell.get("planar", True) else 4
        cv2.fillPoly(layers[layer], rings, 1, shift=_SUBPIXEL_BITS)
    return nearest_filled(np.moveaxis(layers, 0, -1), ~layers.any(0))


def patch_classes(cells: nx.Graph, view: View) -> Array:
    """The class of each patch. Where active cells share it, the evidence breaks the tie."""
    patches = view.patches
    votes = coverage(cells, view).astype(np.float32)
    votes[..., :3] += TIE_BREAK * view.orientations
    votes[..., 3:] *= 1 + TIE_BREAK + 0.3  # a free cell was cut along patches, so it covers its own wholly
    choice = means_by_label(patches.labels, votes, patches.count).argmax(-1)
    directions = means_by_label(patches.labels, view.directions, patches.count)
    facing_back = directions[np.arange(patches.count), choice.clip(max=2)] > 0
    return np.where(choice < 3, choice + 3 * facing_back, choice + 3)


def decidedness(cells: nx.Graph, view: View) -> Array:
    """The paper's confidence: the largest relaxed value of the cells over each pixel."""
    chosen = [cell for _, cell in cells.nodes(data=True) if cell.get("relaxed", 0) > 0]
    chosen.sort(key=lambda cell: cell["relaxed"])
    strongest = np.zeros(view.size[::-1], np.float32)
    for cell, rings in zip(chosen, _rings([cell["polygon"] for cell in chosen], view), strict=True):
        cv2.fillPoly(strongest, rings, cell["relaxed"], shift=_SUBPIXEL_BITS)
    return strongest


def _rings(polygons: list[shapely.Polygon], view: View) -> list[list[Array]]:
    parts, owners = shapely.get_parts(np.array(polygons, object), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points = transformed(scaling(view.photo.size, view.size), shapely.get_coordinates(rings))
    points = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
    ends = shapely.get_num_coordinates(rings).cumsum().tolist()
    grouped: list[list[Array]] = [[] for _ in polygons]
    for owner, start, end in zip(owners[part].tolist(), [0, *ends], ends, strict=False):
        grouped[owner].append(points[start:end])
    return grouped
