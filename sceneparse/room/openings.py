"""Doors, windows and mirrors, from their classes, and doorways, from what is seen beyond a wall."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array, dot, even_span, unit
from sceneparse.core.raster import nearest_filled
from sceneparse.room.faces import Shell
from sceneparse.room.records import Opening, Wall
from sceneparse.room.survey import Points, Survey

Rectangle = tuple[float, float, float, float]  # left, bottom, right and top, in metres on a wall
_LIKELY, _SURE, _VERY_SURE = 0.4, 0.6, 0.8  # of a point; of an opening on average, and of a small one
_SMALL = 0.5  # square metres
_WIDEST_LEAF, _THRESHOLD, _DOOR_HEIGHTS = 1.1, 0.2, (1.85, 2.2)  # metres
_SMALLEST = 1.2e-3  # steradians
_CELL, _MOST_CELLS = 0.05, 300  # metres, and along a wall
_BEYOND = 0.35, 0.12  # metres, and a share of the distance, past a wall at which a point is in another room
_LEAST = {"door": (0.4, 1.6), "doorway": (0.5, 1.6), "window": (0.25, 0.3), "mirror": (0.25, 0.3)}
_AJAR = np.cos(np.radians(30))


@dataclass(frozen=True, eq=False)
class FoundOpening:
    """Attributes:
    corners: (4, 3) in the plan frame. Those of a door that stands open are its leaf's.
    rows: the survey's points that show it.
    """

    opening: Opening
    corners: Array
    rows: Array


def find_openings(survey: Survey, shell: Shell, floor: float) -> list[FoundOpening]:
    """In order round the room. `floor` is the height that their own heights count from."""
    points, walls = survey.points, [face for face in shell.faces if isinstance(face, Wall)]
    at_wall = points.eyes + points.rays / shell.nearness[:, None]
    ranges = np.linalg.norm(points.rays, axis=1) / shell.nearness
    door, window, mirror = (points.share(kind) for kind in ("door", "window", "mirror"))
    beyond = (shell.nearness - 1 - _BEYOND[1]) * ranges > _BEYOND[0]
    hidden = (points.share("curtain", *CATEGORIES) > 0.5) & (shell.nearness < 1)
    normals = np.array([plane.normal for plane in shell.planes], np.float32)[shell.met]
    ajar = (door > _LIKELY) & (shell.nearness < 1) & (dot(normals, points.normals) < _AJAR)
    leaves = list(_leaves(points, ajar, walls))
    for _, rows in leaves:
        door[rows], hidden[rows] = 0, True
    # A pane or a mirror may seem to be anywhere, so what is beyond one is no sign of a passage.
    clear = beyond & (window + mirror < 0.3)
    shares, found = {"passage": np.maximum(door, clear), "window": window, "mirror": mirror}, []
    for wall in walls:
        rows = np.flatnonzero(shell.met == wall.id)
        places = np.column_stack([(at_wall[rows, :2] - wall.start) @ wall.direction, at_wall[rows, 2] - floor])
        for kind, piece in _pieces(places, {kind: share[rows] for kind, share in shares.items()}, wall):
            shown, sureness = piece, shares[kind][rows[piece]].mean()
            if kind == "passage":
                kind, piece, shown = _passage(places, piece, door[rows] > _LIKELY, clear[rows])
            box = _rectangle(kind, places[piece])
            if kind == "window" and box[1] < _THRESHOLD and _DOOR_HEIGHTS[0] < box[3] < _DOOR_HEIGHTS[1]:
                kind, box = "door", _rectangle("door", places[piece])  # glazed, as to a terrace
            small = (box[2] - box[0]) * (box[3] - box[1]) < _SMALL
            if points.weights[rows[piece]].sum() < _SMALLEST or sureness < (_VERY_SURE if small else _SURE):
                continue
            if kind != "doorway" or _reaches_the_floor(box, places[~hidden[rows]], piece[~hidden[rows]]):
                opening = _in_wall(kind, wall, box, survey.leaves_the_views(at_wall[rows[piece]]))
                left, bottom, right, top = _rectangle(kind, places[shown])
                corners = _corners(
                    wall.start + np.outer([left, right], wall.direction), floor + bottom, floor + top
                )
                found += [FoundOpening(opening, corners, rows[shown])] if opening else []
    for wall, rows in leaves:
        found = _with_leaf(found, wall, rows, survey, floor)
    found = [one for one in found if not any(_displaces(other.opening, one.opening) for other in found)]
    return sorted(found, key=lambda one: (one.opening.wall.id, one.opening.along))


def less_openings(wall: Wall, openings: list[Opening]) -> Wall:
    """The wall with its openings taken off its paintable area."""
    holes = [_elevation(opening) for opening in openings if opening.wall.id == wall.id]
    return replace(wall, paintable_area=wall.outline.difference(shapely.union_all(holes)).area) if holes else wall


def _elevation(opening: Opening) -> shapely.Polygon:
    return shapely.box(opening.along, opening.sill, opening.along + opening.width, opening.sill + opening.height)


def _pieces(places: Array, shares: dict[str, Array], wall: Wall) -> Iterator[tuple[str, Array]]:
    """Each connected region of one kind on a wall: the kind, and which of the wall's points lie in it."""
    if not (kinds := [kind for kind, share in shares.items() if (share > _LIKELY).sum() > 3]):
        return
    span = np.ptp(places, axis=0)
    cells = ((places - places.min(0)) / max(_CELL, wall.length / _MOST_CELLS, span.max() / _MOST_CELLS)).astype(
        int
    )
    shape = cells.max(0) + 1
    flat = cells[:, 0] * shape[1] + cells[:, 1]
    counts = np.bincount(flat, minlength=shape.prod())
    nearest = nearest_filled(np.arange(counts.size).reshape(shape), counts.reshape(shape) == 0)
    for kind in kinds:
        mask = (np.bincount(flat, shares[kind], counts.size) > _LIKELY * counts)[nearest]
        count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        owners = parts.ravel()[flat] * (shares[kind] > _LIKELY)
        for number in np.flatnonzero(np.bincount(owners, minlength=count)[1:] > 3) + 1:
            yield kind, owners == number


def _passage(places: Array, piece: Array, door: Array, clear: Array) -> tuple[str, Array, Array]:
    """Its kind, the points in its frame, and those that show it. A leaf may be shut, ajar or folded back."""
    leaf, gap = piece & door, piece & clear
    if leaf.sum() < max(4, 0.15 * piece.sum()):
        return "doorway", piece, piece
    is_whole = gap.sum() > 0.25 * piece.sum() and np.ptp(even_span(places[gap, 0])) > _LEAST["doorway"][0]
    return "door", gap if is_whole and np.ptp(places[piece, 0]) > _WIDEST_LEAF else piece, leaf


def _rectangle(kind: str, places: Array) -> Rectangle:
    (left, right), (bottom, top) = even_span(places[:, 0]), even_span(places[:, 1])
    return left, 0.0 if kind in ("door", "doorway") else max(bottom, 0.0), right, top


def _reaches_the_floor(box: Rectangle, places: Array, piece: Array) -> bool:
    """Whether a doorway fills its rectangle, as a hatch or the view over a half wall does not."""
    within = (places[:, 0] > box[0]) & (places[:, 0] < box[2]) & (places[:, 1] < box[3])
    low = within & (places[:, 1] < 0.5)
    return bool(piece.sum() >= 0.5 * within.sum() and (low & piece).sum() >= 0.3 * low.sum())


def _in_wall(kind: str, wall: Wall, box: Rectangle, cropped: bool) -> Opening | None:
    left, bottom, right, top = map(float, box)
    # It may go on behind the nearer wall that hides its own wall's end.
    cropped |= left < _CELL and not wall.start_is_corner
    cropped |= right > wall.length - _CELL and not wall.end_is_corner
    left, right = max(left, 0.0), min(right, wall.length)
    if _is_a_scrap(kind, right - left, top - bottom, cropped):
        return None
    return Opening(kind, wall, shapely.Polygon(), right - left, top - bottom, bottom, left, cropped)


def _is_a_scrap(kind: str, width: float, height: float, cropped: bool) -> bool:
    least_width, least_height = np.multiply(_LEAST[kind], 0.55 if cropped else 1)
    return width < max(least_width, 0.25) or height < least_height


def _corners(ends: Array, bottom: float, top: float) -> Array:
    return np.column_stack([ends[[0, 1, 1, 0]], [bottom, bottom, top, top]])


def _leaves(points: Points, ajar: Array, walls: list[Wall]) -> Iterator[tuple[Wall, Array]]:
    """Each surface that is a door standing open, with the wall nearest to it."""
    lines = [shapely.LineString([wall.start, wall.end]) for wall in walls]
    for surface in np.unique(points.surfaces[ajar]) if walls else ():
        rows = np.flatnonzero((points.surfaces == surface) & (points.share("door") > _LIKELY))
        if ajar[rows].mean() > 0.5 and points.weights[rows].sum() > 2 * _SMALLEST:
            ends = _leaf_ends(points[rows])
            run = unit(ends[1] - ends[0])
            # Its hinge is on a wall that it stands out from, and not on the one that it rests against.
            along = np.array([abs(wall.direction @ run) > _AJAR for wall in walls])
            yield walls[(shapely.distance(shapely.multipoints(ends), lines) + 0.6 * along).argmin()], rows


def _leaf_ends(leaf: Points) -> Array:
    normal = unit(np.median(leaf.normals[:, :2], 0).astype(float) + 1e-9)
    run, middle = np.array([-normal[1], normal[0]]), np.median(leaf.places[:, :2], 0)
    return middle + np.outer(even_span((leaf.places[:, :2] - middle) @ run), run)


def _with_leaf(
    found: list[FoundOpening], wall: Wall, rows: Array, survey: Survey, floor: float
) -> list[FoundOpening]:
    """A door that stands open fills the doorway at its hinge; with none in sight, it is measured itself."""
    leaf = survey.points[rows]
    ends, top = _leaf_ends(leaf), even_span(leaf.places[:, 2])[1]
    corners, width = _corners(ends, floor, top), float(np.linalg.norm(ends[1] - ends[0]))
    gaps = [shapely.distance(shapely.multipoints(ends), shapely.LineString(one.corners[:2, :2])) for one in found]
    doorways = [(gap, i) for i, gap in enumerate(gaps) if found[i].opening.kind.startswith("door") and gap < 0.4]
    if doorways:
        doorway = found[number := min(doorways)[1]]
        if doorway.opening.kind == "door" and len(doorway.rows) > len(rows):  # this is only its edge, or its frame
            return found
        door = FoundOpening(replace(doorway.opening, kind="door"), corners, rows)
        return [*found[:number], door, *found[number + 1 :]]
    cropped, width = survey.leaves_the_views(leaf.places), min(width, wall.length)
    if _is_a_scrap("door", width, top - floor, cropped):
        return found
    inward = np.array([wall.direction[1], -wall.direction[0]])
    hinge, free = sorted(ends - wall.start, key=lambda end: abs(end @ inward))
    # A leaf opens by a right angle or less, so its doorway lies on the side that it leans to.
    along = hinge @ wall.direction - width * ((free - hinge) @ wall.direction < 0)
    along = float(np.clip(along, 0, wall.length - width))
    opening = Opening("door", wall, shapely.Polygon(), width, float(top - floor), 0.0, along, cropped)
    return [*found, FoundOpening(opening, corners, rows)]


def _displaces(larger: Opening, smaller: Opening) -> bool:
    """Whether one is only a scrap within the other, such as a pane in a door or a door in a doorway."""
    big, small = _elevation(larger), _elevation(smaller)
    within = larger.wall is smaller.wall and big.intersection(small).area > 0.7 * small.area
    return within and small.area < (1 if larger.kind == smaller.kind else 0.5) * big.area
