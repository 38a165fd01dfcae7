"""One file that shows the plan, model and graph of a scene or a scan, and lights a thing up in all of them."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np
import trimesh
from PIL import Image

from sceneparse.core.geometry import Array
from sceneparse.core.records import Surface
from sceneparse.export.complete_mesh import complete_mesh
from sceneparse.export.page.document import Markup, each, filled, resource, script_data
from sceneparse.export.page.drawings import graph_drawing, path_data, photo_drawing, plan_drawing, upright_diagram
from sceneparse.export.page.items import Catalogue, Edge, Item
from sceneparse.export.page.model import floor_level, for_script, jpeg_url, model_data
from sceneparse.export.page.ruler import ruler_data
from sceneparse.export.rendering import Diagram
from sceneparse.room.interior import Interior
from sceneparse.room.photo import PhotoInterior

PHOTO_SIDE = 1600
_SCRIPTS = "gestures.js", "ruler.js", "drawings.js", "mesh.js", "model.js", "marks.js", "page.js"
_LISTS = {"Room": "fw", "Objects": "o", "Surfaces": "s"}  # by the first letter of a key
_TINT = Markup('<button id="tint" aria-pressed="true">Surfaces</button>')
_LEGEND = Markup(
    '<span class="convex">+ outer corner</span> <span class="concave">&minus; inner corner</span> '
    "<span>&rarr; hides</span>"
)


def scene_page(room: PhotoInterior, photo: Array | None, title: str) -> str:
    """HTML text. `photo` may be a shrunken copy; without one, the surfaces are plain colours."""
    edges = [Edge(ends, b.kind, b.front, b.line.length) for ends, (b, *_) in room.parsed.borders.items()]
    drawing = photo_drawing(room, None if photo is None else jpeg_url(Image.fromarray(photo)))
    catalogue, view = Catalogue(room, room.surfaces, edges), _view("photo", "Photo", _TINT, drawing)
    return _page(catalogue, upright_diagram(room), complete_mesh(room, photo), room.parsed.doubts, title, view)


def scan_page(
    room: Interior,
    surfaces: Iterable[Surface],
    graph: nx.Graph,
    diagram: Diagram,
    mesh: trimesh.Scene,
    doubts: Sequence[str],
    title: str,
) -> str:
    """HTML text, with no photo."""
    edges = [Edge((a, b), e["kind"], e["front"], sum(e["votes"].values())) for a, b, e in graph.edges(data=True)]
    return _page(Catalogue(room, surfaces, edges), diagram, mesh, doubts, title, photo_view="")


def _page(
    catalogue: Catalogue, diagram: Diagram, mesh: trimesh.Scene, doubts: Sequence[str], title: str, photo_view: str
) -> str:
    room = catalogue.room
    single = room if isinstance(room, PhotoInterior) else None
    items, (plan, scale), floor = catalogue.items(), plan_drawing(catalogue), floor_level(room)
    walls = np.reshape([[[*wall.start, floor], [*wall.end, floor]] for wall in room.walls], (-1, 2, 3))
    data = {
        "items": {i.key: vars(i) | {"outline": single and path_data(i.outline, single.parsed)} for i in items},
        "ruler": single and ruler_data(single),
        "plan": {"scale": scale, "floor": floor, "walls": for_script(walls).round(4).tolist()},
        "model": model_data(mesh, room, has_photo=single is not None),
        "scaleError": room.scale_error,
    }
    views = (
        photo_view,
        _view("model", "3D model", "Drag to turn", Markup("<canvas></canvas>")),
        _view("plan", "Floor plan", "" if room.is_closed else "Dashed or grey: not seen", plan),
        _view("graph", "Graph", _LEGEND, graph_drawing(diagram, catalogue.surfaces)),
    )
    lists = (_list(name, [item for item in items if item.key[0] in kinds]) for name, kinds in _LISTS.items())
    page = filled(
        resource("scene.html"),
        title=title,
        style=Markup(resource("base.css") + resource("scene.css")),
        figures=each("<li>$words</li>", _figures(room)),
        doubts=each('<p class="doubt">$words</p>', list(doubts)),
        views=Markup("".join(views)),
        lists=Markup("".join(lists)),
        data=script_data(data),
        script=Markup("".join(map(resource, _SCRIPTS))),
    )
    return str(page)


def _view(identity: str, name: str, note: str, content: Markup) -> Markup:
    return filled(resource("view.html"), id=identity, name=name, note=note, content=content)


def _figures(room: Interior) -> list[str]:
    figures = [f"{room.extent.area:.1f} m² of floor{'' if room.is_closed else ' in view'}"] * room.has_floor
    figures += [f"ceiling {room.height:.1f} m"] if room.height else []
    if not room.trusted:
        return [*figures, "lengths not to be trusted"]
    return [*figures, f"lengths good to about {max(1, round(100 * room.scale_error))} %"]


def _list(name: str, items: list[Item]) -> str:
    row = '<li><button data-key="$key" aria-pressed="false"><span>$name</span> <small>$size</small></button></li>'
    rows = Markup("".join(filled(row, key=item.key, name=item.name, size=item.size) for item in items))
    section = "<details $state><summary>$name <small>$count</small></summary><ul>$rows</ul></details>"
    state = "" if name == "Surfaces" else "open"
    return filled(section, state=state, name=name, count=len(items), rows=rows) if items else ""
