"""Colours and places that the overlay and the graph share. Kinds differ in shape as well as colour."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import shapely

from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Kind, Surface

# Paul Tol's light scheme and Okabe and Ito's, both made for colour-blind readers.
TINTS = ("#77AADD", "#EE8866", "#EEDD88", "#FFAABB", "#44BB99", "#99DDFF", "#BBCC33", "#AAAA00")
INKS = {Kind.CONVEX: "#D55E00", Kind.CONCAVE: "#0072B2", Kind.OCCLUDING: "#1A1A1A", Kind.SMOOTH: "#808080"}


def tints(parsed: Parsed) -> list[str]:
    return list(tints_by_id(parsed.surfaces, parsed.borders).values())


def tints_by_id(surfaces: Iterable[Surface], edges: Iterable[tuple[int, int]]) -> dict[int, str]:
    """A colour for each surface: the same for one object or one plane, and unlike its neighbours'."""
    groups = {s.id: ("plane", s.plane) if s.object is None else ("object", s.object) for s in surfaces}
    neighbours = defaultdict(set)
    for a, b in edges:
        neighbours[groups[a]].add(groups[b])
        neighbours[groups[b]].add(groups[a])
    chosen: dict[tuple[str, int], str] = {}
    for group in groups.values():
        if group not in chosen:
            beside, anywhere = Counter(chosen.get(n) for n in neighbours[group]), Counter(chosen.values())
            chosen[group] = min(TINTS, key=lambda tint: (beside[tint], anywhere[tint]))
    return {number: chosen[group] for number, group in groups.items()}


def anchor(surface: Surface) -> tuple[float, float]:
    """The point deepest inside the surface, where its number goes."""
    return shapely.maximum_inscribed_circle(surface.polygon, surface.polygon.length / 400).coords[0]
