"""What can be pointed at, and what the page says about it.

A key is "s" for a surface, "o" for an object, "f" for a face or "w" for an opening, and then its number.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import shapely

from sceneparse.core.records import Kind, Role, Surface
from sceneparse.room.interior import Interior
from sceneparse.room.names import numbered
from sceneparse.room.records import AT_LEAST, Face, Opening, SceneObject, Wall

_FOLDS = {Kind.CONVEX: "outer corner", Kind.CONCAVE: "inner corner", Kind.SMOOTH: "flush"}
_FIXTURES = "picture", "rug", "curtain", "trim"  # surfaces that lie on a face, yet are things of their own


class Edge(NamedTuple):
    """Of the surface graph. Its `length` only ranks it."""

    ends: tuple[int, int]
    kind: Kind
    front: int | None
    length: float


@dataclass(frozen=True)
class Item:
    key: str
    name: str
    size: str
    facts: list[tuple[str, str]]
    outline: shapely.Geometry  # in the photo's pixels; empty in a scan
    neighbours: dict[str, str]  # where each lies, by key
    related: list[str] = field(default_factory=list)  # keys that light up with it
    holders: list[str] = field(default_factory=list)  # and those that stand for it in the graph
    whole: str | None = None  # what pointing at it in the photo or the model gives instead


class Catalogue:
    """The items of a scene or a scan, from its room and its surface graph. Margins are left out."""

    def __init__(self, room: Interior, surfaces: Iterable[Surface], edges: Iterable[Edge]) -> None:
        self.room, self._edges = room, sorted(edges, key=lambda edge: -edge.length)
        self.surfaces = {surface.id: surface for surface in surfaces if surface.role != Role.MARGIN}
        self.owners = {number: f"f{face.id}" for face in room.faces for number in face.surfaces}
        self.owners |= {number: f"o{thing.id}" for thing in room.objects for number in thing.surfaces}

    def items(self) -> list[Item]:
        """The faces, the openings, the objects, and then the surfaces."""
        names = numbered([opening.kind for opening in self.room.openings])
        wholes = [
            *map(self._face, self.room.faces),
            *(self._opening(opening, number, names[number]) for number, opening in enumerate(self.room.openings)),
            *map(self._object, self.room.objects),
        ]
        sizes = {item.key: item.size for item in wholes}
        return [*wholes, *(self._surface(surface, sizes) for surface in self.surfaces.values())]

    def _surface(self, surface: Surface, sizes: dict[str, str]) -> Item:
        shape = ("Faces", str(surface.facing)) if surface.planar else ("Shape", "not flat")
        size, owner = _area(surface.area), self.owners.get(surface.id)
        facts = [("Visible area", size), shape, ("Confidence", f"{100 * surface.confidence:.0f} %")]
        held = {f"w{number}": "in it" for number in self.room.reading.holdings.get(surface.id, ())}
        neighbours = ({owner: f"in all, {sizes[owner]}"} if owner else {}) | held
        neighbours |= {f"s{other}": words for other, words in self._bordering([surface.id])}
        whole = None if surface.name in _FIXTURES else owner
        name, related = f"{surface.name} #{surface.id}", [owner] if owner else []
        return Item(f"s{surface.id}", name, size, facts, surface.polygon, neighbours, related, whole=whole)

    def _object(self, thing: SceneObject) -> Item:
        (width, length), height = sorted(thing.box.size[::2]), thing.box.size[1]
        size, facts = _measures({"Length": length, "Width": width, "Height": height}, thing.cropped)
        neighbours = self._owners_beside(thing.surfaces)
        if thing.support is not None:
            neighbours[self.owners.get(thing.support, f"s{thing.support}")] = "supports it"
        return Item(f"o{thing.id}", thing.name, size, facts, thing.polygon, neighbours, _keys(thing.surfaces))

    def _face(self, face: Face) -> Item:
        room, seen = self.room, [self.surfaces[number] for number in face.surfaces]
        size = _area(sum(surface.area for surface in seen)) if seen else "not seen"
        facts = [("Visible area", size)] if seen else []
        if isinstance(face, Wall):
            cropped = not (face.start_is_corner and face.end_is_corner)
            size, length = _measures({"Length": face.length}, cropped)
            facts = [*length, ("To paint", _area(face.paintable_area, cropped)), *facts]
        elif face.role == Role.FLOOR and room.has_floor:
            facts = [("Area" if room.is_closed else "Within the view", size := _area(room.extent.area)), *facts]
        elif face.role == Role.CEILING and room.height:
            alone = sum(other.role == Role.CEILING for other in room.faces) == 1
            facts = [("Height" if alone else "Room's height", f"{room.height:.2f} m"), *facts]
            size = f"{room.height:.1f} m high" if alone else size
        outline = shapely.union_all([surface.polygon for surface in seen]) if seen else face.polygon
        neighbours = {f"w{n}": "in it" for n, opening in enumerate(room.openings) if opening.wall.id == face.id}
        neighbours |= self._owners_beside(face.surfaces)
        return Item(f"f{face.id}", face.name, size, facts, outline, neighbours, _keys(face.surfaces))

    def _opening(self, opening: Opening, number: int, name: str) -> Item:
        size, facts = _measures({"Width": opening.width, "Height": opening.height}, opening.cropped)
        facts += [("Above the floor", f"{opening.sill:.2f} m")] * bool(opening.sill >= 0.005)
        holders = [surface for surface, held in self.room.reading.holdings.items() if number in held]
        wall, nodes = {f"f{opening.wall.id}": "holds it"}, _keys(holders or opening.wall.surfaces)
        return Item(f"w{number}", name, size, facts, opening.polygon, wall, holders=nodes)

    def _owners_beside(self, members: Iterable[int]) -> dict[str, str]:
        found: dict[str, str] = {}
        for other, words in self._bordering(members):
            found.setdefault(self.owners.get(other, f"s{other}"), words)
        return found

    def _bordering(self, members: Iterable[int]) -> Iterator[tuple[int, str]]:
        """Each surface that borders on `members`, and how; the longest border first."""
        own = set(members)
        for edge in self._edges:
            if len(others := set(edge.ends) - own) == 1:
                other = others.pop()
                yield other, _FOLDS.get(edge.kind) or ("in front" if edge.front == other else "behind")


def _keys(surfaces: Iterable[int]) -> list[str]:
    return [f"s{number}" for number in surfaces]


def _area(square_metres: float, cropped: bool = False) -> str:
    if square_metres < 0.005:
        return "unknown" if cropped else "< 0.01 m²"
    return f"{AT_LEAST * cropped}{square_metres:.{1 if square_metres >= 1 else 2}f} m²"


def _measures(sides: dict[str, float], cropped: bool) -> tuple[str, list[tuple[str, str]]]:
    """In one line, and one by one."""
    more, short = AT_LEAST * cropped, (f"{metres:.{1 if metres >= 0.1 else 2}f}" for metres in sides.values())
    facts = [(name, f"{more}{metres:.2f} m") for name, metres in sides.items()]
    return more + " \N{MULTIPLICATION SIGN} ".join(short) + " m", facts
