"""Doors, windows and mirrors, from their classes, and doorways, from what is seen beyond a wall."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
import shapely

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array, clipped, even_span, unit
from sceneparse.core.parsed import Parsed
from sceneparse.room.faces import face_depth, face_map
from sceneparse.room.polygons import field_of_view, filled, in_photo, polygon_of, traced
from sceneparse.room.records import Face, Opening, Wall
from sceneparse.room.samples import Samples

_LIKELY, _SURE = 0.4, 0.55  # of a pixel, and of an opening on average
_SMALLEST = 1.5e-3  # of the photo
_BEYOND = 0.35, 0.12  # metres, and a share of the depth, past a wall at which a point is in another room
_LEAST = {"door": (0.25, 1.4), "doorway": (0.55, 1.5), "window": (0.25, 0.3), "mirror": (0.25, 0.3)}
_SKIRTING = 0.4  # metres; under this, a door's frame runs on into the skirting board
_RECTANGULAR = 0.85


def with_openings(
    faces: tuple[Face, ...], parsed: Parsed, samples: Samples
) -> tuple[tuple[Face, ...], tuple[Opening, ...]]:
    """The faces, with each wall's openings taken off its paintable area, and the openings from left to right."""
    labels = face_map(faces, parsed.size, samples.size)
    shell = face_depth(faces, labels, samples)
    on_wall = np.array([isinstance(face, Wall) for face in faces])[labels] & samples.solid
    past = np.minimum(samples.depth, samples.raw_depth) - shell
    shares = {"door": samples.doors, "window": samples.share("window"), "mirror": samples.share("mirror")}
    masks = {kind: (share > _LIKELY) & samples.solid for kind, share in shares.items()}
    beyond = on_wall & (past > _BEYOND[0] + _BEYOND[1] * shell) & (samples.share("window", "mirror") < 0.3)
    things = samples.roles[..., 3] if samples.classes is None else samples.share("curtain", *CATEGORIES)
    hidden = (things > 0.5) & (past < 0)
    found = [
        opening
        for kind, mask in (masks | {"doorway": beyond}).items()
        for wall, piece in _pieces(mask, labels, on_wall, faces)
        if (kind == "doorway" or shares[kind][piece].mean() > _SURE)
        and (opening := _opening(kind, wall, piece, hidden, parsed, samples))
    ]
    found = [one for one in found if not any(_displaces(other, one) for other in found)]
    faces = tuple(_less_openings(face, found) if isinstance(face, Wall) else face for face in faces)
    found.sort(key=lambda opening: (opening.wall.id, opening.along))
    return faces, tuple(replace(opening, wall=cast(Wall, faces[opening.wall.id])) for opening in found)


def _pieces(mask: Array, labels: Array, on_wall: Array, faces: tuple[Face, ...]) -> Iterator[tuple[Wall, Array]]:
    """Each connected part of the mask with its wall. One that turns a corner, as in a bay, is parted there."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    for number in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _SMALLEST * mask.size) + 1:
        part = parts == number
        shares = np.bincount(labels[part & on_wall], minlength=len(faces)) / part.sum()
        homes = np.flatnonzero(shares > 0.25)
        for home in homes:
            yield cast(Wall, faces[home]), part if len(homes) == 1 else part & (labels == home)


def _opening(
    kind: str, wall: Wall, piece: Array, hidden: Array, parsed: Parsed, samples: Samples
) -> Opening | None:
    frame = samples.frame
    start, direction = _own_plane(piece, wall, samples) if kind == "door" else (wall.start, wall.direction)
    outward = np.array([-direction[1], direction[0]])
    rays = samples.rays[piece]
    points = frame.eye + rays * ((start - frame.eye[:2]) @ outward / (rays[:, :2] @ outward).clip(0.02))[:, None]
    bottom, top = even_span(points[:, 2])
    upper = points[:, 2] >= min(_SKIRTING, np.median(points[:, 2])) if kind == "door" else slice(None)
    left, right = even_span((points[upper, :2] - start) @ direction)
    rim = np.pad(~samples.solid, 2, constant_values=True)
    rim = cv2.dilate(rim.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)[2:-2, 2:-2]
    cropped = bool((piece & rim).any())

    def shown(low: float, high: float) -> shapely.Geometry:
        corners = [
            [*(start + at * direction), z] for at, z in ((left, low), (right, low), (right, high), (left, high))
        ]
        view = field_of_view(parsed)
        points = clipped(frame.to_camera(corners), np.cross(view, np.roll(view, -1, 0)))
        return in_photo(parsed, polygon_of(points / points[:, 2:].clip(1e-9)))

    if kind in ("door", "doorway"):
        below = filled(shown(0, max(bottom, 0.01)), parsed.size, samples.size)
        if kind == "doorway" and bottom > 0.5 and (below & ~hidden).sum() > 0.4 * below.sum():
            return None  # a hatch, or the view over a half wall
        bottom = 0.0
    bottom = max(bottom, 0.0)
    if right - left < _LEAST[kind][0] or top - bottom < _LEAST[kind][1] * (0.6 if cropped else 1):
        return None
    polygon = shown(bottom, top)
    inside = filled(polygon, parsed.size, samples.size)
    fit = (inside & piece).sum() / max(1, ((inside & ~hidden) | piece).sum())
    if kind == "doorway" and fit < 0.5:
        return None
    if fit < _RECTANGULAR and kind != "doorway":  # arched, round, or not where its wall is
        polygon = traced(piece | (inside & hidden), parsed.size)
    along = left
    if not np.array_equal(direction, wall.direction):
        ends = start + np.outer([left, right], direction) - wall.start
        along = min(ends, key=lambda end: abs(end @ (-wall.direction[1], wall.direction[0]))) @ wall.direction
    else:
        left, right = max(left, 0), min(right, wall.length)
        along = left
    width = min(right - left, wall.length)
    if width < _LEAST[kind][0] or polygon.is_empty:
        return None
    along = float(np.clip(along, 0, wall.length - width))
    return Opening(kind, wall, polygon, float(width), float(top - bottom), float(bottom), along, cropped)


def _displaces(larger: Opening, smaller: Opening) -> bool:
    """Whether one is only a scrap within the other, such as a pane in a door or a door seen through a doorway."""
    shared = larger.polygon.envelope.intersection(smaller.polygon).area
    return larger.wall is smaller.wall and smaller.polygon.area < min(0.4 * larger.polygon.area, shared / 0.7)


def _own_plane(piece: Array, wall: Wall, samples: Samples) -> tuple[Array, Array]:
    """A point and the direction, on the plan, of a door that stands open; those of its wall if it is shut."""
    inward = unit(np.median(samples.normals[piece][:, :2], 0).astype(float))
    direction = np.array([-inward[1], inward[0]])
    if direction @ wall.direction > np.cos(np.radians(25)) or not inward.any():
        return wall.start, wall.direction
    return np.median(samples.points[piece][:, :2], 0), direction


def _less_openings(wall: Wall, openings: list[Opening]) -> Wall:
    holes = [
        shapely.box(o.along, o.sill, o.along + o.width, o.sill + o.height) for o in openings if o.wall is wall
    ]
    return replace(wall, paintable_area=wall.outline.difference(shapely.union_all(holes)).area) if holes else wall
