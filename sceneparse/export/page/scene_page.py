"""One file that shows a scene's photo, graph, plan and model, and lights a thing up in all of them."""

from dataclasses import replace

from PIL import Image

from sceneparse.core.geometry import Array
from sceneparse.core.records import DOUBTFUL
from sceneparse.export.complete_mesh import complete_mesh
from sceneparse.export.page.document import Markup, each, filled, resource, script_data
from sceneparse.export.page.drawings import graph_drawing, path_data, photo_drawing, plan_drawing
from sceneparse.export.page.geometry import jpeg_url, model_data, ruler_data
from sceneparse.export.page.items import Item, items_of
from sceneparse.room.photo import PhotoInterior

PHOTO_SIDE = 1600
_SCRIPTS = "ruler.js", "model.js", "page.js"
_LISTS = {"Room": "fw", "Objects": "o", "Surfaces": "s"}  # by the first letter of a key


def scene_page(room: PhotoInterior, photo: Array | None, title: str) -> str:
    """HTML text. `photo` may be a shrunken copy; without one, the surfaces are plain colours."""
    parsed, items = replace(room.parsed, surfaces=room.surfaces), items_of(room)
    data = {
        "items": {item.key: vars(item) | {"outline": path_data(item.outline, parsed)} for item in items},
        "ruler": ruler_data(room),
        "model": model_data(complete_mesh(room, photo), parsed),
    }
    page = filled(
        resource("scene.html"),
        title=title,
        style=Markup(resource("base.css") + resource("scene.css")),
        figures=each("<li>$words</li>", _figures(room)),
        doubts=each('<p class="doubt">$words</p>', parsed.doubts),
        photo=photo_drawing(parsed, None if photo is None else jpeg_url(Image.fromarray(photo))),
        plan=plan_drawing(room),
        graph=graph_drawing(parsed, tuple(thing.name for thing in room.objects)),
        lists=Markup(
            "".join(_list(name, [i for i in items if i.key[0] in kinds]) for name, kinds in _LISTS.items())
        ),
        data=script_data(data),
        script=Markup("".join(map(resource, _SCRIPTS))),
    )
    return str(page)


def _figures(room: PhotoInterior) -> list[str]:
    figures = [f"{room.extent.area:.1f} m² of floor in view"] if room.parsed.floor else []
    figures += [f"ceiling {room.height:.1f} m"] if room.height else []
    if room.parsed.reliability < DOUBTFUL:
        return [*figures, "lengths not to be trusted"]
    return [*figures, f"lengths good to about {max(1, round(100 * room.parsed.scale_error))} %"]


def _list(name: str, items: list[Item]) -> str:
    row = '<li><button data-key="$key" aria-pressed="false"><span>$name</span> <small>$size</small></button></li>'
    rows = Markup("".join(filled(row, key=item.key, name=item.name, size=item.size) for item in items))
    section = "<details $state><summary>$name <small>$count</small></summary><ul>$rows</ul></details>"
    state = "" if name == "Surfaces" else "open"
    return filled(section, state=state, name=name, count=len(items), rows=rows) if items else ""
