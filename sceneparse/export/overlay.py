"""The photo with its surfaces tinted and named, and its borders marked by kind."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, Size, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Border, Kind, Role
from sceneparse.export.style import INKS, anchor, tints

LONGEST_SIDE = 1600
_SHIFT = 4
_WHITE = (255, 255, 255)
_LEGEND = {"convex": Kind.CONVEX, "concave": Kind.CONCAVE, "front to behind": Kind.OCCLUDING, "not planar": None}


def draw_overlay(parsed: Parsed, photo: Array) -> Image.Image:
    """At the size of `photo`, which may be a shrunken copy."""
    size, colours = size_of(photo), tints(parsed)
    em = max(9.0, float(np.hypot(*size)) / 75)
    labels = label_map(parsed, size)
    rows, columns = np.ogrid[: size[1], : size[0]]
    hatched = np.array([not s.planar and s.role != Role.MARGIN for s in parsed.surfaces])[labels] & (
        (rows + columns) % round(em * 0.7) < em / 8
    )
    tint = np.array([ImageColor.getrgb(colour) for colour in colours], np.uint8)[labels]
    tint[hatched] = _WHITE
    grey = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    canvas = cv2.addWeighted(cv2.addWeighted(photo, 0.4, grey, 0.6, 0), 0.6, tint, 0.4, 0)

    def place(points: Array) -> Array:
        return transformed(scaling(parsed.size, size), points)

    borders = [border for shared in parsed.borders.values() for border in shared]
    borders.sort(key=lambda border: border.kind in (Kind.CONVEX, Kind.CONCAVE))
    for border in borders:
        points, ink = place(shapely.get_coordinates(border.line)), ImageColor.getrgb(INKS[border.kind])
        if border.kind in (Kind.CONVEX, Kind.CONCAVE):
            _stroke(canvas, points, _WHITE, em / 3.6)
        _stroke(canvas, points, ink, em / 6.5 if border.kind in (Kind.CONVEX, Kind.CONCAVE) else em / 12)
    for border in borders:
        _mark(canvas, border, parsed, place, em)

    picture = Image.fromarray(canvas)
    pen = ImageDraw.Draw(picture, "RGBA")
    _tags(pen, parsed, colours, place, size, em, _legend(pen, size, em))
    return picture


def _legend(pen: ImageDraw.ImageDraw, size: Size, em: float) -> list[shapely.Polygon]:
    """Draws a strip along the bottom edge, if it fits there, and gives the area that it covers."""
    font, row = ImageFont.load_default(round(0.85 * em)), size[1] - 0.8 * em
    widths = [2.7 * em + pen.textlength(words, font) for words in _LEGEND]
    if sum(widths) > size[0] or size[1] < 10 * em:
        return []
    box = 0, row - 0.8 * em, sum(widths) + 0.3 * em, size[1]
    pen.rectangle(box, (*_WHITE, 225))
    for (words, kind), left in zip(_LEGEND.items(), 0.5 * em + np.cumsum([0, *widths[:-1]]), strict=True):
        middle, right, ink = left + 0.75 * em, left + 1.5 * em, INKS[kind or Kind.SMOOTH]
        if kind is None:
            for start in left + np.arange(3) * 0.4 * em:
                pen.line((start, row + 0.35 * em, start + 0.7 * em, row - 0.35 * em), ink)
        else:
            pen.line((left, row, right, row), ink, max(1, round(em / 9)))
        if kind == Kind.OCCLUDING:
            pen.polygon([(middle - 0.22 * em, row), (middle, row - 0.45 * em), (middle + 0.22 * em, row)], ink)
        elif kind in (Kind.CONVEX, Kind.CONCAVE):
            pen.circle((middle, row), 0.45 * em, ink)
            for x, y in np.eye(2)[: 1 + (kind == Kind.CONVEX)] * 0.26 * em:
                pen.line((middle - x, row - y, middle + x, row + y), _WHITE, max(1, round(em / 9)))
        pen.text((right + 0.35 * em, row), words, "black", font, "lm")
    return [shapely.box(*box)]


def _tags(
    pen: ImageDraw.ImageDraw,
    parsed: Parsed,
    colours: list[str],
    place: Callable[[Array], Array],
    size: Size,
    em: float,
    taken: list[shapely.Polygon],
) -> None:
    """Every surface gets its number, and its name too if that covers no other's. Large surfaces choose first."""
    font = ImageFont.load_default(round(0.9 * em))

    def tag(words: str, centre: Array) -> shapely.Polygon:
        half = np.array([pen.textlength(words, font) / 2 + 0.3 * em, 0.6 * em])
        most = np.subtract(size, (1, 1.6 * em * bool(taken) + 1)) - half
        return shapely.box(*(np.clip(centre, half, most) - half), *(np.clip(centre, half, most) + half))

    centres = place(np.array([anchor(surface) for surface in parsed.surfaces]))
    boxes = [tag(str(number), centre) for number, centre in enumerate(centres)]
    named = set()
    for surface, centre in zip(parsed.surfaces, centres, strict=True):
        words, others = f"{surface.id} {surface.name}", boxes[: surface.id] + boxes[surface.id + 1 :] + taken
        long = tag(words, centre)
        roomy = shapely.transform(surface.polygon, place).area > 2.5 * long.area
        if (roomy or surface.object not in named) and not (others and shapely.intersects(long, others).any()):
            boxes[surface.id] = long
            named |= {surface.object}
        else:
            words = str(surface.id)
        pen.rounded_rectangle(boxes[surface.id].bounds, em / 3, colours[surface.id], INKS[Kind.OCCLUDING])
        pen.text(boxes[surface.id].centroid.coords[0], words, "black", font, "mm")


def _fixed(points: Array) -> Array:
    return np.rint(np.asarray(points) * 2**_SHIFT).astype(np.int32)


def _stroke(canvas: Array, points: Array, colour: tuple[int, ...], width: float) -> None:
    cv2.polylines(canvas, [_fixed(points)], False, colour, max(1, round(width)), cv2.LINE_AA, _SHIFT)


def _mark(canvas: Array, border: Border, parsed: Parsed, place: Callable[[Array], Array], em: float) -> None:
    """A fold gets its sign. An occlusion gets teeth, which point from the front surface to the one behind."""
    line, ink = shapely.transform(border.line, place), ImageColor.getrgb(INKS[border.kind])
    if border.front is not None:
        count = round(line.length / (3 * em))
        for at in (np.arange(count) + 0.5) / max(count, 1):
            point, ahead = (
                np.array(border.line.interpolate(t, normalized=True).coords[0]) for t in (at, at + 1e-4)
            )
            along = unit(ahead - point)
            away = np.array([-along[1], along[0]])
            if shapely.contains_xy(parsed.surfaces[border.front].polygon, *(point + away * 0.05)):
                away = -away
            tooth = place(point) + np.array([along * 0.22, away * 0.42, along * -0.22]) * em
            cv2.fillConvexPoly(canvas, _fixed(tooth), ink, cv2.LINE_AA, _SHIFT)
    elif border.kind != Kind.SMOOTH and line.length > 2.2 * em:
        middle = np.array(line.interpolate(0.5, normalized=True).coords[0])
        for radius, colour in ((0.56, _WHITE), (0.48, ink)):
            cv2.circle(
                canvas,
                _fixed(middle).tolist(),
                int(_fixed(np.array(radius * em))),
                colour,
                -1,
                cv2.LINE_AA,
                _SHIFT,
            )
        for arm in np.eye(2)[: 1 + (border.kind == Kind.CONVEX)] * 0.27 * em:
            _stroke(canvas, np.array([middle - arm, middle + arm]), _WHITE, em / 9)
