"""A sheet of paper for drawing shapes of the plan on, as SVG."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely
from numpy.typing import ArrayLike

from sceneparse.core.geometry import Array

_LETTER_WIDTH = 0.56  # of a sans-serif font, in its own height


class Sheet:
    """Takes metres on the plan and draws millimetres on paper, where y runs down. It grows to fit its contents."""

    def __init__(self, millimetres_per_metre: float, title: str) -> None:
        self.scale = millimetres_per_metre
        self._root = Element(
            "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "Helvetica, Arial, sans-serif"}
        )
        SubElement(self._root, "title").text = title
        self._paper = SubElement(self._root, "rect", fill="white")
        self._reach: list[Array] = [np.zeros((1, 2))]
        self._taken: list[shapely.Geometry] = []

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest place drawn so far, in metres."""
        points = np.vstack(self._reach)
        return points.min(0), points.max(0)

    def shape(self, geometry: shapely.Geometry, kind: str, **style: object) -> None:
        """Polygons or lines. `kind` becomes the element's class, for restyling."""
        steps = []
        for part in shapely.get_parts(geometry):
            for line in shapely.get_rings(part) if part.area else [part] * (not part.is_empty):
                self._reach.append(points := shapely.get_coordinates(line))
                steps.append(
                    "M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in self._on_paper(points)) + "Z" * (part.area > 0)
                )
        if steps:
            attributes = {"class": kind, "d": "".join(steps), "fill": "none", "fill_rule": "evenodd"} | style
            SubElement(self._root, "path", _as_attributes(attributes))

    def line(self, points: ArrayLike, kind: str, **style: object) -> None:
        self.shape(shapely.LineString(np.asarray(points)), kind, **style)

    def text(
        self, words: str, places: Iterable[ArrayLike], height: float, angle: float = 0, **style: object
    ) -> bool:
        """Writes words, centred on the first of `places` where they cover no others; false if there is none.

        `height` is in millimetres, and `angle` in radians anticlockwise. Words are never upside down.
        """
        angle = (angle + np.pi / 2 - 0.01) % np.pi - np.pi / 2 + 0.01
        half = np.array([self.width_of(words, height), 1.15 * height / self.scale]) / 2
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        for place in map(np.asarray, places):
            corners = place + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half @ turn
            if self.reserve(shapely.Polygon(corners)):
                self._reach.append(corners)
                x, y = self._on_paper(place)
                transform = f"translate({x:.2f} {y:.2f}) rotate({-np.degrees(angle):.1f})"
                attributes = {
                    "transform": transform,
                    "y": round(0.35 * height, 2),
                    "font_size": height,
                    "text_anchor": "middle",
                }
                SubElement(self._root, "text", _as_attributes(attributes | style)).text = words
                return True
        return False

    def note(self, words: str, start: tuple[float, float], height: float, **style: object) -> None:
        """Writes level words from `start` to the right."""
        self._reach.append(
            np.add(start, [[0, -height / self.scale / 2], [0.88 * self.width_of(words, height), 0]])
        )
        x, y = self._on_paper(np.array(start))
        attributes = {"x": round(x, 2), "y": round(y + 0.35 * height, 2), "font_size": height}
        SubElement(self._root, "text", _as_attributes(attributes | style)).text = words

    def is_free(self, area: shapely.Geometry) -> bool:
        return not (self._taken and shapely.intersects(area, self._taken).any())

    def reserve(self, area: shapely.Geometry) -> bool:
        """Keeps later words off an area, unless it already meets one that is kept."""
        free = self.is_free(area)
        self._taken += [area] * free
        return free

    def width_of(self, words: str, height: float) -> float:
        """About how many metres of the plan the words cover."""
        return len(words) * _LETTER_WIDTH * height / self.scale

    def to_svg(self, margin: float = 6) -> str:
        low, high = self.bounds
        x, y = self._on_paper(np.array([low[0], high[1]])) - margin
        width, height = (high - low) * self.scale + 2 * margin
        box = {name: f"{value:.1f}" for name, value in {"x": x, "y": y, "width": width, "height": height}.items()}
        self._paper.attrib |= box
        self._root.attrib |= {
            "viewBox": " ".join(box.values()),
            "width": f"{width:.1f}mm",
            "height": f"{height:.1f}mm",
        }
        return tostring(self._root, "unicode") + "\n"

    def _on_paper(self, points: Array) -> Array:
        return points * (self.scale, -self.scale)


def _as_attributes(style: dict[str, object]) -> dict[str, str]:
    return {name.replace("_", "-"): str(value) for name, value in style.items()}
