"""The surface graph as a Graphviz diagram."""

import numpy as np

from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Border, Kind
from sceneparse.export.rendering import Diagram
from sceneparse.export.style import INKS, anchor, tints

_SIGNS = {Kind.CONVEX: "+", Kind.CONCAVE: "\N{MINUS SIGN}"}
_LEGEND = (
    "+ convex fold      \N{MINUS SIGN} concave fold      arrow: front to behind      dashed: smooth, or not planar"
)
_FONT = "Helvetica"


def to_diagram(parsed: Parsed, pinned: bool) -> Diagram:
    """Nodes start at their places in the photo, which keeps crossings few, and stay there if `pinned`."""
    diagram = Diagram("surfaces", engine="neato", format="svg")
    diagram.attr(layout="neato", splines="true", outputorder="edgesfirst", pad="0.2", sep="+14", esep="+4")
    diagram.attr(overlap="true" if pinned else "false", label=f" \\n{_LEGEND}", fontname=_FONT, fontsize="11")
    diagram.attr("node", shape="box", fontname=_FONT, fontsize="11", margin="0.07,0.04", width="0.4", height="0.3")
    diagram.attr("edge", fontname=_FONT, fontsize="20", arrowsize="0.7", len="1.5")
    inches = max(8, 2.6 * len(parsed.surfaces) ** 0.5) / max(parsed.size)
    for surface, tint in zip(parsed.surfaces, tints(parsed), strict=True):
        x, y = anchor(surface)
        diagram.node(
            str(surface.id),
            f"{surface.id} {surface.role}\\n{surface.facing if surface.planar else 'not planar'}",
            fillcolor=tint,
            style="filled,rounded" if surface.planar else "filled,rounded,dashed",
            pos=f"{x * inches:.2f},{(parsed.size[1] - y) * inches:.2f}{'!' * pinned}",
            tooltip=f"{surface.area:.2f} m², confidence {surface.confidence:.2f}",
        )
    for (a, b), borders in parsed.borders.items():
        # Graphviz keeps two edges apart only if they run the same way.
        ends = (str(b), str(a)) if borders[0].front == b else (str(a), str(b))
        for border in _shown(borders):
            weight = min(1.0, 6 * border.line.length / float(np.hypot(*parsed.size)))
            ink = INKS[border.kind]
            if border.front is not None:
                diagram.edge(*ends, color=f"{ink}{round(90 + 140 * weight):02X}", penwidth=f"{0.7 + weight:.1f}")
            elif border.kind == Kind.SMOOTH:
                diagram.edge(*ends, dir="none", color=ink, style="dashed")
            else:
                width = f"{1.3 + 2 * weight:.1f}"
                diagram.edge(*ends, _SIGNS[border.kind], dir="none", color=ink, fontcolor=ink, penwidth=width)
    return diagram


def _shown(borders: tuple[Border, ...]) -> list[Border]:
    """The longest border and, if that is an occlusion, the longest fold too."""
    folds = [border for border in borders if border.kind in _SIGNS]
    return [borders[0], *folds[: borders[0].kind == Kind.OCCLUDING]]
