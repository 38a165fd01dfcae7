"""Colours and places that the overlay and the graph share. Kinds differ in shape as well as colour."""

from collections import Counter, defaultdict

import shapely

from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Kind, Surface

# Paul Tol's light scheme and Okabe and Ito's, both made for colour-blind readers.
TINTS = ("#77AADD", "#EE8866", "#EEDD88", "#FFAABB", "#44BB99", "#99DDFF", "#BBCC33", "#AAAA00")
INKS = {Kind.CONVEX: "#D55E00", Kind.CONCAVE: "#0072B2", Kind.OCCLUDING: "#1A1A1A", Kind.SMOOTH: "#808080"}


def tints(parsed: Parsed) -> list[str]:
    """A colour for each surface: the same for pieces of one plane, and unlike its neighbours'."""
    neighbours = defaultdict(set)
    for pair in parsed.borders:
        a, b = (parsed.surfaces[end].plane for end in pair)
        neighbours[a].add(b)
        neighbours[b].add(a)
    chosen: dict[int, str] = {}
    for surface in parsed.surfaces:
        if surface.plane not in chosen:
            beside, anywhere = Counter(chosen.get(n) for n in neighbours[surface.plane]), Counter(chosen.values())
            chosen[surface.plane] = min(TINTS, key=lambda tint: (beside[tint], anywhere[tint]))
    return [chosen[surface.plane] for surface in parsed.surfaces]


def anchor(surface: Surface) -> tuple[float, float]:
    """The point deepest inside the surface, where its number goes."""
    return shapely.maximum_inscribed_circle(surface.polygon, surface.polygon.length / 400).coords[0]
