"""The floor plan."""

from dataclasses import replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array, homogeneous, unit
from sceneparse.export.svg import Sheet
from sceneparse.room.interior import Interior
from sceneparse.room.records import AT_LEAST, Opening, SceneObject, Wall

_SCALES = (10, 20, 25, 30, 40, 50, 75, 100, 150, 200, 500, 1000, 2000, 5000)
_PAPER = 140  # millimetres that the room may span, so that the sheet fits A4
_WALL = 2.4  # millimetres; a photo does not show how thick walls are
_INK, _FAINT, _GLASS, _EYE = "#26292E", "#868B92", "#2F7FB5", "#C8502B"
_FLOOR, _UNSEEN = "#F3EBDC", "#F0F1F3"
_DASHED = {"stroke": _FAINT, "stroke_width": 0.25, "stroke_dasharray": "1.4 1.1"}


def floor_plan(room: Interior) -> str:
    return plan_sheet(room).to_svg()


def plan_sheet(room: Interior) -> Sheet:
    """The far side of the room is at the top, and its walls run along the sheet's edges."""
    views, extent = room.reading.survey.views, room.extent
    eyes = np.array([view.eye[:2] for view in views]) * room.stretch
    things = furniture(room)
    points = np.vstack([eyes, shapely.get_coordinates([extent, *(thing.footprint for thing in things)])])
    ratio = next(
        (ratio for ratio in _SCALES if np.ptp(points, axis=0).max() * 1000 / ratio <= _PAPER), _SCALES[-1]
    )
    sheet = Sheet(1000 / ratio, "Floor plan")

    sheet.shape(extent, "unseen", fill=_UNSEEN, **_DASHED)
    if room.has_floor:
        sheet.shape(room.floor_in_view, "floor", fill=_FLOOR)
    for thing in sorted(things, key=lambda thing: (_is_overhead(thing), _top(thing))):
        style = _DASHED if _is_overhead(thing) else {"fill": "white", "stroke": "#5B6068", "stroke_width": 0.25}
        sheet.shape(_rounded(thing.footprint, 0.8 / sheet.scale), f"object {thing.category}", **style)
    _draw_walls(sheet, room.walls)
    for opening in room.openings:
        _draw_opening(sheet, opening)
    if len(views) == 1:
        _draw_camera(sheet, eyes[0], (views[0].axes @ homogeneous(views[0].field.centroid.coords[0]))[:2])
    for wall in sorted(room.walls, key=lambda wall: -wall.length):
        _draw_length(sheet, wall)
    for opening in sorted(room.openings, key=lambda opening: -opening.width):
        _label_opening(sheet, opening)
    for thing in things:
        _label_object(sheet, thing, [other.footprint for other in things if _covers(other, thing)])
    _draw_caption(sheet, room, ratio)
    return sheet


def _top(thing: SceneObject) -> float:
    return float(thing.box.centre[1] + thing.box.size[1] / 2)


def _is_overhead(thing: SceneObject) -> bool:
    return _top(thing) - thing.box.size[1] > 1.1


def _is_furniture(thing: SceneObject) -> bool:
    """A plan leaves out people, and small things that lie on others."""
    if thing.category in ("other", "lamp", "television"):
        return _top(thing) - thing.box.size[1] < 0.15 and thing.footprint.area > 0.15 and _top(thing) > 0.25
    return thing.category != "person" and thing.footprint.area > 0.06


def furniture(room: Interior) -> list[SceneObject]:
    """The objects to draw, cut off at the walls: not those in the next room, nor scraps within a larger one."""
    beyond = [shapely.LineString([w.start, w.end]).buffer(50, single_sided=True) for w in room.walls]
    outside = shapely.union_all([shapely.Polygon(), *beyond]).difference(room.extent)
    kept: list[SceneObject] = []
    for thing in filter(_is_furniture, room.objects):
        shape = thing.footprint.difference(outside)
        level = [
            other.footprint
            for other in kept
            if _is_overhead(other) == _is_overhead(thing)
            and {other.category, thing.category} != {"table", "chair"}
        ]
        covered = shape.intersection(shapely.union_all([shapely.Polygon(), *level])).area
        in_view = shape.intersection(room.extent).area > 0.25 * thing.footprint.area
        if in_view and (covered < 0.5 * shape.area or thing.category == "sink"):
            kept.append(replace(thing, footprint=shape))
    return kept


def _covers(upper: SceneObject, lower: SceneObject) -> bool:
    return _top(upper) > _top(lower) and not _is_overhead(upper) and not _is_overhead(lower)


def _rounded(shape: shapely.Polygon, radius: float) -> shapely.Geometry:
    core = shape.buffer(-radius)
    return core.buffer(radius, quad_segs=3) if core.area else shape


def _outward(wall: Wall) -> Array:
    return np.array([-wall.direction[1], wall.direction[0]])


def _draw_walls(sheet: Sheet, walls: tuple[Wall, ...]) -> None:
    """Solid as far as they are seen. One that goes on unseen ends in two dashed lines."""
    thickness = _WALL / sheet.scale
    joined = [
        np.allclose(before.end, wall.start) for before, wall in zip(walls[-1:] + walls[:-1], walls, strict=True)
    ]
    for number, wall in enumerate(walls):
        following = walls[(number + 1) % len(walls)]
        goes_on = joined[(number + 1) % len(walls)]
        # Two walls are drawn together, which mitres the corner between them.
        chain = shapely.LineString([wall.start, wall.end, *[following.end] * goes_on])
        sheet.shape(chain.buffer(thickness, single_sided=True, join_style="mitre"), "wall", fill=_INK)
        if not goes_on:
            _draw_hidden_side(sheet, wall, following)
        ends = (
            (wall.start, wall.start_is_corner or joined[number], -1),
            (wall.end, wall.end_is_corner or goes_on, 1),
        )
        for end, stops, onward in ends:
            for side in () if stops else (end, end + _outward(wall) * thickness):
                sheet.line([side, side + onward * wall.direction * 8 / sheet.scale], "unseen wall", **_DASHED)


def _draw_hidden_side(sheet: Sheet, left: Wall, right: Wall) -> None:
    """Dashes from the corner of a chimney breast or a pier back toward the wall that it stands out from."""
    near, corner, behind = (left, left.end, right.start) if left.end_is_corner else (right, right.start, left.end)
    if (left.end_is_corner or right.start_is_corner) and left.direction @ right.direction > 0.95:
        inward = near.direction * (_WALL / sheet.scale) * (-1 if near is left else 1)
        back = _outward(near) * min(1.0, (behind - corner) @ _outward(near))
        for start in (corner, corner + inward):
            sheet.line([start, start + back], "unseen wall", **_DASHED)


def _draw_opening(sheet: Sheet, opening: Opening) -> None:
    wall, kind = opening.wall, f"opening {opening.kind}"
    ends = wall.start + np.outer([opening.along, opening.along + opening.width], wall.direction)
    across = _outward(wall) * _WALL / sheet.scale

    def band(inner: float, outer: float) -> shapely.Polygon:
        return shapely.Polygon([*(ends + inner * across), *(ends[::-1] + outer * across)])

    if opening.kind == "mirror":
        sheet.shape(band(-0.35, -0.05), kind, fill=_GLASS)
        return
    sheet.shape(band(-0.03, 1.05), "gap", fill="white")
    if opening.kind == "window":
        sheet.shape(band(0.05, 0.95), kind, fill="#E3F0F9", stroke=_GLASS, stroke_width=0.25)
        sheet.line(ends + across / 2, kind, stroke=_GLASS, stroke_width=0.25)
    elif opening.kind == "door":  # shut, because a photo seldom shows which way it swings
        sheet.shape(band(0.3, 0.7), kind, fill="#C9A678", stroke=_INK, stroke_width=0.2)
    else:
        sheet.line(ends + across / 2, kind, **_DASHED)


def _label_opening(sheet: Sheet, opening: Opening) -> None:
    wall = opening.wall
    middle = wall.start + (opening.along + opening.width / 2) * wall.direction
    place, angle = middle + _outward(wall) * (_WALL + 2.2) / sheet.scale, np.arctan2(*wall.direction[::-1])
    colour = _GLASS if opening.kind in ("window", "mirror") else _INK
    for words in (f"{opening.kind} {AT_LEAST * opening.cropped}{opening.width:.1f} m", opening.kind):
        if sheet.width_of(words, 2.4) < 2 * opening.width and sheet.text(words, [place], 2.4, angle, fill=colour):
            return


def length_label(wall: Wall) -> str:
    """A wall that goes on unseen is at least so long."""
    return f"{AT_LEAST * (not (wall.start_is_corner and wall.end_is_corner))}{wall.length:.1f} m"


def _draw_length(sheet: Sheet, wall: Wall) -> None:
    if wall.length * sheet.scale < 7:
        return
    outward, millimetre = _outward(wall), 1 / sheet.scale
    ends = np.array([wall.start, wall.end]) + outward * (_WALL + 5.5) * millimetre
    words = length_label(wall)
    places = [ends[0] + share * (ends[1] - ends[0]) + outward * 2.4 * millimetre for share in (0.5, 0.3, 0.7)]
    line = shapely.LineString(ends)
    if not sheet.is_free(line):  # at a corner that juts into the room, two of these would cross
        sheet.text(
            words,
            [ends.mean(0) - outward * (_WALL + 8) * millimetre],
            2.8,
            np.arctan2(*wall.direction[::-1]),
            fill=_INK,
        )
    elif sheet.text(words, places, 3.2, np.arctan2(*wall.direction[::-1]), fill=_INK):
        sheet.reserve(line)
        ticks = [[end - outward * 1.2 * millimetre, end + outward * 1.2 * millimetre] for end in ends]
        sheet.shape(shapely.MultiLineString([ends, *ticks]), "dimension", stroke=_FAINT, stroke_width=0.2)


def _label_object(sheet: Sheet, thing: SceneObject, above: list[shapely.Polygon]) -> None:
    shown = thing.footprint.difference(shapely.union_all([shapely.Polygon(), *above]))
    if thing.category == "other" or shown.area < 0.3 * thing.footprint.area:
        return
    width, _, depth = thing.box.size
    upright = width < sheet.width_of(thing.category, 2.6) and depth > width
    angle, room = thing.box.yaw + upright * np.pi / 2, depth if upright else width
    height = min(2.8, 2.8 * 0.95 * room / sheet.width_of(thing.category, 2.8))
    centre = np.array(
        (shown.centroid if shown.contains(shown.centroid) else shown.representative_point()).coords[0]
    )
    if height >= 1.7:
        sheet.text(thing.category, [centre], round(height, 1), angle, fill="#4A4F57")


def _draw_camera(sheet: Sheet, eye: Array, looking: Array) -> None:
    ahead = unit(looking) / sheet.scale
    aside = np.array([ahead[1], -ahead[0]])
    body = shapely.Point(eye).buffer(1.3 / sheet.scale)
    lens = shapely.Polygon([eye, eye + 3.6 * ahead + 2 * aside, eye + 3.6 * ahead - 2 * aside])
    sheet.shape(shape := shapely.union_all([body, lens] if lens.area else [body]), "camera", fill=_EYE)
    sheet.reserve(shape)
    sheet.text(
        "camera", [eye + np.array(step) / sheet.scale for step in ((0, -4), (8, 0), (-8, 0))], 2.6, fill=_EYE
    )


def _draw_caption(sheet: Sheet, room: Interior, ratio: int) -> None:
    millimetre, (low, _) = 1 / sheet.scale, sheet.bounds
    left, row = low[0], low[1] - 9 * millimetre

    def write(words: str, height: float, colour: str) -> None:
        nonlocal row
        sheet.note(words, (left, row), height, fill=colour)
        row -= 1.6 * height * millimetre

    where = "" if room.is_closed else " within the view"
    floor = f"{room.extent.area:.1f} m² of floor{where}" if room.has_floor else "No floor in view"
    write(", ".join([floor, f"ceiling {room.height:.1f} m"] if room.height else [floor]), 3.6, _INK)
    error = f"about {max(1, round(100 * room.scale_error))} %"
    if len(room.reading.survey.views) == 1:
        write(
            f"From one photo: lengths are good to {error}. Grey floor and dashed walls were not seen.", 2.5, _FAINT
        )
    else:
        write(
            f"Lengths are good to {error}.{'' if room.is_closed else ' Dashed sides were not seen.'}", 2.5, _FAINT
        )
    if not room.trusted:
        write("This may not be a room, and this plan should not be trusted.", 2.5, _EYE)
    metres = next(length for length in (0.5, 1, 2, 5, 10, 20, 50, 100) if length * sheet.scale >= 19)
    for half, colour in enumerate((_INK, "white")):
        bar = shapely.box(
            left + half * metres / 2,
            row - 0.6 * millimetre,
            left + (half + 1) * metres / 2,
            row + 0.6 * millimetre,
        )
        sheet.shape(bar, "scale", fill=colour, stroke=_INK, stroke_width=0.2)
    sheet.note(f"{metres:g} m, at 1:{ratio}", (left + metres + 2 * millimetre, row), 2.5, fill=_INK)
