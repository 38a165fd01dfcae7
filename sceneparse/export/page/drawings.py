"""The photo, the graph and the plan as inline SVG, in which `data-key` marks what can be pointed at."""

import re
from collections.abc import Collection
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.export.diagram import to_diagram
from sceneparse.export.page.document import Markup
from sceneparse.export.page.items import Catalogue
from sceneparse.export.plan import furniture, plan_sheet
from sceneparse.export.rendering import Diagram
from sceneparse.export.style import INKS, tints
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.records import Wall

_TOLERANCE = 1 / 3000  # of the photo's longer side: less than a pixel on any screen that shows it whole
_LABEL_ROOM = 7  # millimetres round the plan's lines
_CLEARLY_UP = 0.75  # over the root of a half, so that it holds for one of the photo's axes at most


def path_data(geometry: shapely.Geometry, parsed: Parsed) -> str:
    """Polygons or lines, in the photo's pixels, as an SVG path."""
    steps = []
    for part in shapely.get_parts(geometry.simplify(_TOLERANCE * max(parsed.size))):
        for line in shapely.get_rings(part) if part.area else [part] * (not part.is_empty):
            points = " ".join(f"{value:g}" for value in shapely.get_coordinates(line).round(1).ravel())
            steps.append(f"M{points}{'Z' * (part.area > 0)}")
    return "".join(steps)


def photo_drawing(room: PhotoInterior, photo_url: str | None) -> Markup:
    """Upright and without its margins. Within the group "pixels", coordinates are those of the photo as given."""
    parsed = replace(room.parsed, surfaces=room.surfaces)
    turn = _upright_turn(parsed)
    corners = shapely.get_coordinates([surface.polygon for surface in parsed.solid_surfaces]) @ turn.T
    box = dict(
        zip(("x", "y", "width", "height"), map(str, [*corners.min(0), *np.ptp(corners, axis=0)]), strict=True)
    )
    root = Element("svg", viewBox=" ".join(box.values()))
    window = SubElement(root, "svg", box, viewBox=root.attrib["viewBox"])  # cuts the margins off
    pixels = SubElement(window, "g", id="pixels", transform="matrix({} {} {} {} 0 0)".format(*turn.T.ravel()))
    if photo_url:
        place = {"x": "-0.5", "y": "-0.5", "width": str(parsed.size[0]), "height": str(parsed.size[1])}
        SubElement(pixels, "image", place, href=photo_url, preserveAspectRatio="none")
    surfaces, openings, borders = (
        SubElement(pixels, "g", id=name) for name in ("surfaces", "openings", "borders")
    )
    colours = tints(parsed)
    for surface in parsed.solid_surfaces:
        outline = path_data(surface.polygon, parsed)
        SubElement(surfaces, "path", {"data-key": f"s{surface.id}"}, d=outline, fill=colours[surface.id])
    for number in range(len(room.openings)):
        SubElement(openings, "path", {"data-key": f"w{number}"}, d=path_data(_unhidden(room, number), parsed))
    for kind, ink in INKS.items():
        lines = [border.line for shared in parsed.borders.values() for border in shared if border.kind == kind]
        SubElement(
            borders, "path", {"class": kind}, d=path_data(shapely.MultiLineString(lines), parsed), stroke=ink
        )
    whole = path_data(shapely.box(-1, -1, *parsed.size), parsed)
    SubElement(pixels, "path", {"data-whole": whole}, id="veil")
    SubElement(pixels, "path", id="spot")
    return _markup(root)


def upright_diagram(room: PhotoInterior) -> Diagram:
    """Laid out like the upright photo."""
    turn = _upright_turn(room.parsed)
    turned = [replace(s, polygon=shapely.transform(s.polygon, lambda xy: xy @ turn.T)) for s in room.surfaces]
    return to_diagram(replace(room.parsed, surfaces=tuple(turned)), [o.name for o in room.objects], pinned=False)


def graph_drawing(diagram: Diagram, surfaces: Collection[int]) -> Markup:
    """With only these surfaces. An edge's `data-ends` holds two keys."""
    diagram.attr(label="", bgcolor="transparent")
    root, solid = _plain(diagram.pipe("svg")), set(map(str, surfaces))
    for group in list(graph := root[0]):
        kind, title = group.get("class"), group.findtext("title", "")
        if kind == "node" and title not in solid:
            graph.remove(group)
        elif kind in ("node", "cluster"):
            group.set("data-key", f"s{title}" if kind == "node" else title.replace("cluster_", "o"))
        elif kind == "edge":
            group.set("data-ends", " ".join(f"s{end}" for end in title.split("->")))
    return _markup(_without_tooltips(root))


def plan_drawing(catalogue: Catalogue) -> tuple[Markup, float]:
    """The floor plan under unpainted shapes that light up, and its units to a metre.

    Only what the plan draws takes the pointer; the rest is "passive".
    """
    room = catalogue.room
    sheet, drawn = plan_sheet(room), {thing.id: thing for thing in furniture(room)}
    paper, reach = shapely.box(*np.concatenate(sheet.bounds)), 3 / sheet.scale

    def add(key: str, shape: shapely.Geometry, passive: bool = False) -> None:
        sheet.shape(shape.intersection(paper), "spot passive" if passive else "spot", data_key=key)

    for number, seen in room.reading.survey.surfaces.items():
        if number not in catalogue.owners:
            hull = shapely.multipoints(seen.points.places[:, :2] * room.stretch).convex_hull
            add(f"s{number}", hull.buffer(reach / 3), passive=True)
    for face in room.faces:
        if isinstance(face, Wall):
            add(f"f{face.id}", shapely.LineString([face.start, face.end]).buffer(reach, single_sided=True))
        else:
            add(f"f{face.id}", room.extent, passive=face.role != Role.FLOOR)
    for thing in sorted(room.objects, key=lambda thing: -thing.footprint.area):
        add(f"o{thing.id}", drawn.get(thing.id, thing).footprint, passive=thing.id not in drawn)
    for number, opening in enumerate(room.openings):
        along = np.outer([opening.along, opening.along + opening.width], opening.wall.direction)
        add(f"w{number}", shapely.LineString(opening.wall.start + along).buffer(reach, single_sided=True))
    return _markup(_without_caption(_without_tooltips(_plain(sheet.to_svg().encode())))), sheet.scale


def _without_caption(plan: Element) -> Element:
    """The page's heading says the same, and the room then fills its view."""
    for element in list(plan):
        if element.tag == "rect" or element.get("class") == "scale" or "x" in element.attrib:
            plan.remove(element)
    outlines = " ".join(path.attrib["d"] for path in plan.iter("path") if "passive" not in path.attrib["class"])
    points = np.array(re.findall(r"-?[\d.]+", outlines) or [0, 0], float).reshape(-1, 2)
    box = *(points.min(0) - _LABEL_ROOM), *(np.ptp(points, axis=0) + 2 * _LABEL_ROOM)
    plan.set("viewBox", " ".join(f"{value:.1f}" for value in box))
    return plan


def _unhidden(room: PhotoInterior, number: int) -> shapely.Geometry:
    """An opening's outline, less the objects before it."""
    holdings = room.reading.holdings
    before = [s.polygon for s in room.surfaces if s.object is not None and holdings[s.id].get(number, 0) < 0.5]
    return room.openings[number].polygon.difference(shapely.union_all([shapely.Polygon(), *before]))


def _upright_turn(parsed: Parsed) -> Array:
    """2x2: the quarter turns that stand a sideways photo up. One that looks at its feet is left as it is."""
    up = parsed.camera.axes[1, :2]
    x, y = np.sign(up).astype(int) * (np.abs(up) > _CLEARLY_UP) if np.abs(up).max() > _CLEARLY_UP else (0, -1)
    return np.array([[-y, x], [-x, -y]])


def _plain(svg: bytes) -> Element:
    """Without the namespaces that HTML does not need, and with no size but its container's."""
    root = fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name: value for name, value in element.items() if name != "id" and "}" not in name}
    del root.attrib["width"], root.attrib["height"]
    return root


def _without_tooltips(root: Element) -> Element:
    for parent in list(root.iter()):
        for title in parent.findall("title"):
            parent.remove(title)
        if parent.tag == "a":
            parent.tag = "g"
    return root


def _markup(root: Element) -> Markup:
    return Markup(tostring(root, "unicode"))
