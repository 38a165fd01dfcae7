"""What can be pointed at, and what the page says about it.

A key is "s" for a surface, "o" for an object, "f" for a face or "w" for an opening, and then its number.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import shapely

from sceneparse.core.records import Border, Kind, Role, Surface
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.records import AT_LEAST, Face, Opening, SceneObject, Wall

_FOLDS = {Kind.CONVEX: "outer corner", Kind.CONCAVE: "inner corner", Kind.SMOOTH: "flush"}


@dataclass(frozen=True)
class Item:
    key: str
    name: str
    size: str
    facts: list[tuple[str, str]]
    outline: shapely.Geometry  # in pixels
    related: list[str]  # keys that light up with it
    neighbours: dict[str, str]  # where each lies, by key


def items_of(room: PhotoInterior) -> list[Item]:
    """The faces, the openings, the objects, and the surfaces other than margins."""
    return [
        *(_face(face, room) for face in room.faces),
        *(_opening(opening, number) for number, opening in enumerate(room.openings)),
        *(_object(thing, room) for thing in room.objects),
        *(_surface(surface, room) for surface in room.surfaces if surface.role != Role.MARGIN),
    ]


def owner_of(surface: Surface, room: PhotoInterior) -> str | None:
    """The key of the object or face that a surface is part of."""
    if surface.object is not None:
        return f"o{surface.object}"
    return next((f"f{face.id}" for face in room.faces if surface.id in face.surfaces), None)


def _surface(surface: Surface, room: PhotoInterior) -> Item:
    shape = ("Faces", str(surface.facing)) if surface.planar else ("Shape", "not flat")
    facts = [("Visible area", _area(surface.area)), shape, ("Confidence", f"{100 * surface.confidence:.0f} %")]
    neighbours = {f"s{other}": words for other, words in _bordering([surface.id], room)}
    related = list(filter(None, [owner_of(surface, room)]))
    name = f"{surface.name} #{surface.id}"
    return Item(f"s{surface.id}", name, _area(surface.area), facts, surface.polygon, related, neighbours)


def _object(thing: SceneObject, room: PhotoInterior) -> Item:
    (width, length), height = sorted(thing.box.size[::2]), thing.box.size[1]
    more, lengths = AT_LEAST * thing.cropped, {"Length": length, "Width": width, "Height": height}
    facts = [(name, f"{more}{metres:.2f} m") for name, metres in lengths.items()]
    neighbours = _owners_beside(thing.surfaces, room)
    if thing.support is not None:
        neighbours[owner_of(room.surfaces[thing.support], room) or f"s{thing.support}"] = "supports it"
    size, related = more + _sides(length, width, height), [f"s{number}" for number in thing.surfaces]
    return Item(f"o{thing.id}", thing.name, size, facts, thing.polygon, related, neighbours)


def _face(face: Face, room: PhotoInterior) -> Item:
    seen = [room.surfaces[number] for number in face.surfaces]
    facts = [("Visible area", size := _area(sum(surface.area for surface in seen)))]
    if isinstance(face, Wall):
        more = "" if face.start_is_corner and face.end_is_corner else AT_LEAST
        size = f"{more}{face.length:.1f} m"
        facts = [("Length", size), ("To paint", more + _area(face.paintable_area)), *facts]
    elif face.role == Role.FLOOR and room.parsed.floor:
        facts = [("Within the view", size := _area(room.extent.area)), *facts]
    elif face.role == Role.CEILING and room.height:
        facts = [("Height", f"{room.height:.2f} m"), *facts]
    outline = shapely.union_all([surface.polygon for surface in seen]) if seen else face.polygon
    neighbours = _owners_beside(face.surfaces, room)
    neighbours |= {f"w{n}": "in it" for n, opening in enumerate(room.openings) if opening.wall.id == face.id}
    return Item(f"f{face.id}", face.name, size, facts, outline, [f"s{s.id}" for s in seen], neighbours)


def _opening(opening: Opening, number: int) -> Item:
    more, lengths = AT_LEAST * opening.cropped, {"Width": opening.width, "Height": opening.height}
    facts = [(name, f"{more}{metres:.2f} m") for name, metres in lengths.items()]
    facts.append(("Above the floor", f"{opening.sill:.2f} m"))
    size = more + _sides(opening.width, opening.height)
    return Item(f"w{number}", opening.kind, size, facts, opening.polygon, [], {f"f{opening.wall.id}": "holds it"})


def _owners_beside(members: Iterable[int], room: PhotoInterior) -> dict[str, str]:
    found: dict[str, str] = {}
    for other, words in _bordering(members, room):
        found.setdefault(owner_of(room.surfaces[other], room) or f"s{other}", words)
    return found


def _bordering(members: Iterable[int], room: PhotoInterior) -> Iterator[tuple[int, str]]:
    """Each surface that borders on `members`, and how; the longest border first."""
    own = set(members)
    for pair, borders in sorted(room.parsed.borders.items(), key=lambda item: -item[1][0].line.length):
        if len(others := set(pair) - own) == 1:
            yield (other := others.pop()), _relation(borders[0], other)


def _relation(border: Border, other: int) -> str:
    return _FOLDS.get(border.kind) or ("in front" if border.front == other else "behind")


def _area(square_metres: float) -> str:
    return f"{square_metres:.{1 if square_metres >= 1 else 2}f} m²"


def _sides(*metres: float) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{side:.1f}" for side in metres) + " m"
