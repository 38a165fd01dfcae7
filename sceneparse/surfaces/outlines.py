"""Arcs become clean polygons that tile the photo: folds straight, other borders simplified."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from sceneparse.core.geometry import Array, Size, homogeneous, size_of
from sceneparse.core.raster import frame_of, rasterized
from sceneparse.surfaces.arcs import Arc
from sceneparse.surfaces.contacts import Contact
from sceneparse.surfaces.planes import Planes

# Lengths are in pixels of the working image.
SIMPLIFY = 2.0
_FOLD_REACH, _JUNCTION_REACH = 7.0, 16.0
_STUB = 12
SMALLEST_SHARE, _THINNEST = 0.002, 2.5
_GRID = 2.0**-16  # snap-rounding keeps the noding of nearly parallel lines valid


def closed_folds(
    arcs: list[Arc], contacts: list[Contact], planes: Planes, floor: int | None, K: Array
) -> dict[int, tuple[Contact, Array]]:
    """By arc: the contacts that lie where their planes now meet, each with that line."""
    folds, inverse = {}, np.linalg.inv(K)
    for contact in contacts:
        arc = arcs[contact.arc]
        line = (planes.p[arc.left] - planes.p[arc.right]) @ inverse
        line /= np.hypot(*line[:2]) + 1e-12
        if contact.confidence > 0.2 and np.abs(homogeneous(contact.ends) @ line).max() < _FOLD_REACH:
            if floor in (arc.left, arc.right) and not planes.measured[floor]:
                contact = _past_sunken(contact, homogeneous(arc.points) @ line * (1 if arc.left == floor else -1))
            folds[contact.arc] = contact, line
    return folds


def _past_sunken(contact: Contact, below: Array) -> Contact:
    """Where a plane's outline runs on below its fold with the floor, what it shows there must be floor."""
    clear = np.flatnonzero(below < -_FOLD_REACH / 2)
    start, stop = (
        clear[clear < contact.start].max(initial=-1) + 1,
        clear[clear > contact.stop].min(initial=len(below)) - 1,
    )
    return replace(contact, start=int(start), stop=int(stop))


def outline_polygons(
    arcs: list[Arc], folds: dict[int, tuple[Contact, Array]], labels: Array
) -> tuple[Array, Array]:
    """Polygons that tile the label map, and the label of each. One label may have several."""
    size = size_of(labels)
    junctions = _junctions(arcs, folds, size)
    lines = [frame_of(size).exterior]
    for number, arc in enumerate(arcs):
        if not arc.on_frame:
            first, last = junctions[tuple(arc.points[0])], junctions[tuple(arc.points[-1])]
            points = _redrawn(arc.points, first, last, folds.get(number))
            lines.append(shapely.LineString(points.clip(-0.5, np.subtract(size, 0.5))))
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines, grid_size=_GRID)]))
    under, count = rasterized(faces, size, size)[::2, ::2], labels.max() + 1
    votes = np.bincount((under * count + labels[::2, ::2]).ravel(), minlength=len(faces) * count)
    votes = votes.reshape(len(faces), count)
    return _without_slivers(faces, np.where(votes.any(1), votes.argmax(1), count + np.arange(len(faces))), count)


def _junctions(arcs: list[Arc], folds: dict[int, tuple[Contact, Array]], size: Size) -> dict[tuple, Array]:
    """Each arc end, moved onto the folds that reach it, and along the frame if it lies there."""
    lines: dict[tuple, list[Array]] = defaultdict(list)
    for number, arc in enumerate(arcs):
        first, last = lines[tuple(arc.points[0])], lines[tuple(arc.points[-1])]
        if number in folds:
            contact, line = folds[number]
            first += [line] * (contact.start < _STUB)
            last += [line] * (contact.stop >= len(arc.points) - _STUB)
    moved = {}
    for junction, through in lines.items():
        point = moved[junction] = np.array(junction)
        free = (point > 0) & (point < np.subtract(size, 1))
        while through and free.any():
            rows, shift = np.array(through), np.zeros(2)
            shift[free] = np.linalg.lstsq(rows[:, :2][:, free], -rows @ homogeneous(point), rcond=1e-3)[0]
            if np.hypot(*shift) < _JUNCTION_REACH:
                moved[junction] = point + shift
                break
            through = through[:-1]
    return moved


def _redrawn(points: Array, first: Array, last: Array, fold: tuple[Contact, Array] | None) -> Array:
    if fold is None:
        return _simplified(points, first, last)
    contact, line = fold

    def onto_fold(point: Array) -> Array:
        return point - line[:2] * (homogeneous(point) @ line)

    before = np.array([first, onto_fold(first)])
    if contact.start >= _STUB:
        before = _simplified(points[: contact.start], first, onto_fold(points[contact.start]))
    after = np.array([onto_fold(last), last])
    if contact.stop < len(points) - _STUB:
        after = _simplified(points[contact.stop :], onto_fold(points[contact.stop]), last)
    path = np.vstack([before, after])
    steps = np.linalg.norm(np.diff(path, axis=0), axis=-1) > 0.01
    keep = np.r_[True, steps[:-1] & np.r_[np.ones(len(steps) - 2, bool), steps[-1]], True]
    return path[keep]


def _simplified(points: Array, first: Array, last: Array) -> Array:
    inner = gaussian_filter1d(points, 2.0, axis=0, mode="nearest")[1:-1]
    # Points that a moved end has overtaken would fold the line back on itself.
    for end, old, order in ((first, points[0], 1), (last, points[-1], -1)):
        inner = inner[::order][int(1.5 * np.abs(end - old).sum()) + 2 :][::order]
    line = shapely.simplify(
        shapely.linestrings(np.vstack([first, inner, last])), SIMPLIFY, preserve_topology=False
    )
    return shapely.get_coordinates(line) if line.length else np.array([first, last])


def _without_slivers(faces: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """Gives each scrap to the neighbour with which it shares the longest border."""
    smallest = SMALLEST_SHARE * shapely.area(faces).sum()
    while True:
        labels = np.unique(owners)
        merged = [shapely.coverage_union_all(faces[owners == label]) for label in labels]
        faces, index = shapely.get_parts(shapely.make_valid(merged, method="structure"), return_index=True)
        owners, areas = labels[index], shapely.area(faces)
        scraps = (areas < smallest) | (2 * areas / shapely.length(faces) < _THINNEST) | (owners >= count)
        scraps[areas.argmax()] = False
        scrap, neighbour = shapely.STRtree(faces).query(faces[scraps])
        scrap = np.flatnonzero(scraps)[scrap]
        rank = np.lexsort((areas, ~scraps)).argsort()
        larger = rank[neighbour] > rank[scrap]
        scrap, neighbour = scrap[larger], neighbour[larger]
        shared = shapely.length(shapely.intersection(*shapely.boundary(faces[np.stack([scrap, neighbour])])))
        if not shared.any():
            return faces, owners.clip(max=count - 1)
        order = np.lexsort((shared, -rank[scrap]))
        for position in order[shared[order] > 0]:
            owners[scrap[position]] = owners[neighbour[position]]
