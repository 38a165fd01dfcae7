"""The photo, the graph and the plan as inline SVG, in which `data-key` marks what can be pointed at."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import numpy as np
import shapely

from sceneparse.core.dense import points_on
from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.export.diagram import to_diagram
from sceneparse.export.page.document import Markup
from sceneparse.export.page.items import owner_of
from sceneparse.export.plan import plan_sheet
from sceneparse.export.style import INKS, tints
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.records import Wall

_TOLERANCE = 1 / 3000  # of the photo's longer side: less than a pixel on any screen that shows it whole
_CLEARLY_UP = 0.75  # over the root of a half, so that it holds for one of the photo's axes at most


def path_data(geometry: shapely.Geometry, parsed: Parsed) -> str:
    """Polygons or lines, in the photo's pixels, as an SVG path."""
    steps = []
    for part in shapely.get_parts(geometry.simplify(_TOLERANCE * max(parsed.size))):
        for line in shapely.get_rings(part) if part.area else [part] * (not part.is_empty):
            points = " ".join(f"{value:g}" for value in shapely.get_coordinates(line).round(1).ravel())
            steps.append(f"M{points}{'Z' * (part.area > 0)}")
    return "".join(steps)


def photo_drawing(parsed: Parsed, photo_url: str | None) -> Markup:
    """Upright and without its margins. Within the group "pixels", coordinates are those of the photo as given."""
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
    surfaces, borders, colours = (
        SubElement(pixels, "g", id="surfaces"),
        SubElement(pixels, "g", id="borders"),
        tints(parsed),
    )
    for surface in parsed.solid_surfaces:
        outline = path_data(surface.polygon, parsed)
        SubElement(surfaces, "path", {"data-key": f"s{surface.id}"}, d=outline, fill=colours[surface.id])
    for kind, ink in INKS.items():
        lines = [border.line for shared in parsed.borders.values() for border in shared if border.kind == kind]
        SubElement(
            borders, "path", {"class": kind}, d=path_data(shapely.MultiLineString(lines), parsed), stroke=ink
        )
    for name in ("veil", "spot"):
        SubElement(pixels, "path", id=name)
    SubElement(root, "g", id="marks")
    return _markup(root)


def graph_drawing(parsed: Parsed, objects: tuple[str, ...]) -> Markup:
    """The diagram, laid out like the upright photo. An edge's `data-ends` holds two keys."""
    turn = _upright_turn(parsed)
    turned = [replace(s, polygon=shapely.transform(s.polygon, lambda xy: xy @ turn.T)) for s in parsed.surfaces]
    diagram = to_diagram(replace(parsed, surfaces=tuple(turned)), objects, pinned=False)
    diagram.attr(label="", bgcolor="transparent")
    root, solid = _plain(diagram.pipe("svg")), {str(surface.id) for surface in parsed.solid_surfaces}
    for group in list(graph := root[0]):
        kind, title = group.get("class"), group.findtext("title", "")
        if kind == "node" and title not in solid:
            graph.remove(group)
        elif kind in ("node", "cluster"):
            group.set("data-key", f"s{title}" if kind == "node" else title.replace("cluster_", "o"))
        elif kind == "edge":
            group.set("data-ends", " ".join(f"s{end}" for end in title.split("->")))
    return _markup(_without_tooltips(root))


def plan_drawing(room: PhotoInterior) -> Markup:
    """The floor plan under unpainted shapes that light up. `data-scale` is its units to a metre."""
    sheet, frame = plan_sheet(room), room.frame
    paper, reach = shapely.box(*np.concatenate(sheet.bounds)), 2 / sheet.scale

    def add(key: str, shape: shapely.Geometry, kind: str = "spot") -> None:
        sheet.shape(shape.intersection(paper), kind, data_key=key)

    for surface in room.surfaces:
        if surface.role != Role.MARGIN and owner_of(surface, room) is None:
            points = frame.from_camera(points_on(room.parsed, surface, shapely.get_coordinates(surface.polygon)))
            add(f"s{surface.id}", shapely.MultiPoint(points[:, :2]).convex_hull.buffer(reach / 2), "spot passive")
    for face in room.faces:
        if isinstance(face, Wall):
            add(f"f{face.id}", shapely.LineString([face.start, face.end]).buffer(1.5 * reach, single_sided=True))
        else:
            add(f"f{face.id}", room.extent, "spot" if face.role == Role.FLOOR else "spot passive")
    for thing in sorted(room.objects, key=lambda thing: -thing.footprint.area):
        add(f"o{thing.id}", thing.footprint)
    for number, opening in enumerate(room.openings):
        along = np.outer([opening.along, opening.along + opening.width], opening.wall.direction)
        add(f"w{number}", shapely.LineString(opening.wall.start + along).buffer(1.5 * reach, single_sided=True))
    root = _without_tooltips(_plain(sheet.to_svg().encode()))
    root.set("data-scale", str(sheet.scale))
    return _markup(root)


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
