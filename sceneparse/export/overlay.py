"""The photo with its surfaces tinted and numbered, and its borders marked by kind."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Border, Kind
from sceneparse.export.style import INKS, anchor, tints

LONGEST_SIDE = 1600
_SHIFT = 4
_WHITE = (255, 255, 255)


def draw_overlay(parsed: Parsed, photo: Array) -> Image.Image:
    """At the size of `photo`, which may be a shrunken copy."""
    size, colours = size_of(photo), tints(parsed)
    em = max(9.0, float(np.hypot(*size)) / 75)
    labels = label_map(parsed, size)
    rows, columns = np.ogrid[: size[1], : size[0]]
    hatched = np.array([not s.planar for s in parsed.surfaces])[labels] & (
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
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(round(em))
    for surface, colour in zip(parsed.surfaces, colours, strict=True):
        x, y = np.clip(place(np.array(anchor(surface))), em * 0.8, np.subtract(size, em * 0.8))
        box = x - 0.8 * em, y - 0.65 * em, x + 0.8 * em, y + 0.65 * em
        pen.rounded_rectangle(box, em / 3, colour, INKS[Kind.OCCLUDING])
        pen.text((x, y), str(surface.id), "black", font, "mm")
    return picture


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
