"""The surface graph as a Graphviz diagram, with each object's surfaces in one frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from graphviz import escape

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Kind, Surface
from sceneparse.export.rendering import Diagram
from sceneparse.export.style import INKS, anchor, tints_by_id

_SIGNS = {Kind.CONVEX: "+", Kind.CONCAVE: "\N{MINUS SIGN}"}
_LEGEND = (
    "+ convex fold      \N{MINUS SIGN} concave fold      arrow: front to behind      dashed: smooth, or not planar"
    "      frame: one object"
)
_FONT = "Helvetica"
_PITCH = np.array([1.2, 0.8])  # inches between the nodes of one object
_PADDING = np.array([[0.5, 0.24], [0.5, 0.48]])  # from its outer nodes to a frame, below and above
_CLEARANCE = np.array([0.3, 0.3])  # more between objects
_MOST_CURVED = 80  # surfaces; routing edges round the nodes takes cubic time, 30 s for 256


class Link(NamedTuple):
    """A border as it is drawn. Its `weight` goes with its length, and 1 or more is drawn boldest."""

    kind: Kind
    front: int | None
    weight: float


Links = Mapping[tuple[int, int], Sequence[Link]]  # for two surfaces, the longest first


def to_diagram(parsed: Parsed, objects: Sequence[str], pinned: bool) -> Diagram:
    """That of a parse whose surfaces have their names, laid out like its photo. `objects` are their names."""
    links = {
        pair: [Link(b.kind, b.front, 6 * b.line.length / float(np.hypot(*parsed.size))) for b in borders]
        for pair, borders in parsed.borders.items()
    }
    places = np.array([anchor(surface) for surface in parsed.surfaces]) * (1, -1) / max(parsed.size)
    return diagram_of(parsed.surfaces, links, places, dict(enumerate(objects)), pinned)


def diagram_of(
    surfaces: Sequence[Surface], links: Links, places: Array, objects: Mapping[int, str], pinned: bool
) -> Diagram:
    """Objects lie about at their surfaces' places, which keeps crossings few; if `pinned`, each node exactly so.

    Args:
        places: one row for each surface, within a square of side 1, with y up.
        objects: the name of each.
    """
    diagram = Diagram("surfaces", engine="neato", format="svg")
    splines = "true" if max(len(surfaces), len(links) / 3) <= _MOST_CURVED else "line"
    diagram.attr(layout="neato", splines=splines, outputorder="edgesfirst", pad="0.2", esep="+4", overlap="true")
    diagram.attr(label=f" \\n{_LEGEND}", fontname=_FONT, fontsize="12")
    diagram.attr("node", shape="box", fontname=_FONT, fontsize="12", margin="0.07,0.04", width="0.4", height="0.3")
    diagram.attr("edge", fontname=_FONT, fontsize="18", arrowsize="0.7")
    groups = defaultdict(list)
    for row, surface in enumerate(surfaces):
        groups[_group(surface)].append(row)
    places = places * max(8, (2.6 if pinned else 1.6) * len(surfaces) ** 0.5)  # inches
    places, colours = places if pinned else _spread(places, list(groups.values())), tints_by_id(surfaces, links)

    def add(graph: Diagram, row: int, words: str) -> None:
        surface = surfaces[row]
        graph.node(
            str(surface.id),
            escape(f"{surface.id} {words}".strip()),
            fillcolor=colours[surface.id],
            style="filled,rounded" if surface.planar else "filled,rounded,dashed",
            pos="{:.2f},{:.2f}!".format(*places[row]),
            tooltip=escape(f"{surface.name}: {surface.area:.2f} m², confidence {surface.confidence:.2f}"),
        )

    for group, members in groups.items():
        if len(members) == 1 or pinned:
            for row in members:
                add(diagram, row, surfaces[row].name)
            continue
        with diagram.subgraph(name=f"cluster_{group}") as frame:
            frame.attr(
                label=escape(objects[group]), style="filled,rounded", color="#999999", fillcolor="#00000010"
            )
            frame.attr(fontsize="14", labelloc="t")
            for row in members:
                add(frame, row, surfaces[row].name.partition(" ")[2] or "part")
            # neato draws a frame tightly around its nodes, with no room for its title.
            for corner, place in enumerate(
                [places[members].min(0) - _PADDING[0], places[members].max(0) + _PADDING[1]]
            ):
                frame.node(
                    f"frame_{group}_{corner}",
                    "",
                    shape="point",
                    style="invis",
                    width="0.01",
                    pos="{:.2f},{:.2f}!".format(*place),
                )
    _add_edges(diagram, links, {surface.id: _group(surface) for surface in surfaces})
    return diagram


def _group(surface: Surface) -> int:
    return -1 - surface.id if surface.object is None else surface.object


def _spread(places: Array, groups: list[list[int]]) -> Array:
    """Each group's nodes on a small grid, and the grids pushed apart until none overlaps another."""
    offsets, halves = np.zeros_like(places), []
    for members in groups:
        columns = int(np.ceil(len(members) ** 0.5))
        rows = -(-len(members) // columns)
        slots = (np.indices((columns, rows)).reshape(2, -1).T - (np.array([columns, rows]) - 1) / 2) * _PITCH
        column = places[members, 0].argsort().argsort() // rows
        offsets[np.take(members, np.lexsort((places[members, 1], column)))] = slots[: len(members)]
        halves.append((_PITCH * (columns, rows) + _CLEARANCE * (1, 1 if len(members) > 1 else -0.3)) / 2)
    centres = np.array([places[members].mean(0) for members in groups]) + np.arange(len(groups))[:, None] * 1e-4
    needed = np.array(halves)[:, None] + np.array(halves)
    for _ in range(500):
        apart = centres[:, None] - centres
        overlap = (needed - np.abs(apart)).clip(0) * (apart != 0)
        push = np.where(overlap == overlap.min(-1, keepdims=True), overlap, 0) * np.sign(apart)
        if np.abs(push).max() < 0.01:
            break
        centres = (centres + 0.5 * push.sum(1)) * 1.001
    for members, centre in zip(groups, centres, strict=True):
        offsets[members] += centre
    return offsets


def _add_edges(diagram: Diagram, links: Links, groups: Mapping[int, int]) -> None:
    """Of the borders between two objects, the longest is drawn in full and the other occlusions faintly."""
    drawn = set()
    for (a, b), borders in sorted(links.items(), key=lambda item: -item[1][0].weight):
        # Graphviz keeps two edges apart only if they run the same way.
        ends = (str(b), str(a)) if borders[0].front == b else (str(a), str(b))
        between = frozenset((groups[a], groups[b]))
        for border in _shown(borders):
            weight = min(1.0, border.weight)
            ink = INKS[border.kind]
            if border.front is not None and between in drawn:
                diagram.edge(*ends, color=f"{ink}28", penwidth="0.6", arrowsize="0.5")
            elif border.front is not None:
                diagram.edge(*ends, color=f"{ink}{round(60 + 150 * weight):02X}", penwidth=f"{0.7 + weight:.1f}")
            elif border.kind == Kind.SMOOTH:
                diagram.edge(*ends, dir="none", color=ink, style="dashed")
            else:
                width = f"{0.8 + 2.4 * weight:.1f}"
                diagram.edge(*ends, _SIGNS[border.kind], dir="none", color=ink, fontcolor=ink, penwidth=width)
        drawn.add(between)


def _shown(borders: Sequence[Link]) -> list[Link]:
    """The longest border and, if that is an occlusion, the longest fold too."""
    folds = [border for border in borders if border.kind in _SIGNS]
    return [borders[0], *folds[: borders[0].kind == Kind.OCCLUDING]]
