"""The surface graph as a Graphviz diagram."""

import threading
from pathlib import Path
from typing import Any

import graphviz
import numpy as np

from sceneparse.core.errors import SceneParseError
from sceneparse.core.files import PathLike, write_file
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Border, Kind
from sceneparse.export.style import INKS, anchor, tints

_ONE_AT_A_TIME = threading.Lock()  # Graphviz keeps global state
_SIGNS = {Kind.CONVEX: "+", Kind.CONCAVE: "\N{MINUS SIGN}"}
_LEGEND = (
    "+ convex fold      \N{MINUS SIGN} concave fold      arrow: front to behind      dashed: smooth, or not planar"
)
_FONT = "Helvetica"
_LIBRARIES = "apt-get install libglib2.0-0 libexpat1 libxext6 libxrender1 fonts-dejavu-core"


class Diagram(graphviz.Digraph):
    """A `graphviz.Digraph` that renders with pygraphviz's bundled Graphviz, so none need be installed."""

    def pipe(
        self, format: str | None = None, *_: Any, engine: str | None = None, encoding: str | None = None
    ) -> Any:
        try:
            import pygraphviz
        except ImportError as error:  # its Linux wheel expects libraries that the barest images lack
            raise SceneParseError(
                f"cannot render the graph ({error}). On Debian or Ubuntu: {_LIBRARIES}"
            ) from error
        with _ONE_AT_A_TIME:
            data = pygraphviz.AGraph(string=self.source).draw(
                format=format or self.format, prog=engine or self.engine
            )
        return data.decode(encoding) if encoding else data

    def render(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: PathLike | None = None,
        engine: str | None = None,
    ) -> str:
        """As `graphviz.Digraph.render`: writes `outfile`, or `filename` plus the format's extension."""
        if outfile is None:
            format = format or self.format
            outfile = f"{filename or self.filename}.{format}"
            if not cleanup:
                self.save(filename, directory=directory)
        path = Path(directory or self.directory, outfile)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, self.pipe(format or path.suffix[1:].lower(), engine=engine))
        if view:
            graphviz.view(path)
        return str(path)


def to_diagram(parsed: Parsed, pinned: bool) -> Diagram:
    """Nodes start at their places in the photo, which keeps crossings few, and stay there if `pinned`."""
    diagram = Diagram("surfaces", engine="neato", format="svg")
    diagram.attr(layout="neato", splines="true", outputorder="edgesfirst", pad="0.2", sep="+14", esep="+4")
    # The gap above the legend is a space: Graphviz frees a stray pointer when a label's first line is empty.
    diagram.attr(overlap="true" if pinned else "false", label=f" \\n{_LEGEND}", fontname=_FONT, fontsize="11")
    diagram.attr("node", shape="box", fontname=_FONT, fontsize="11", margin="0.07,0.04", width="0.4", height="0.3")
    diagram.attr("edge", fontname=f"{_FONT}-Bold", fontsize="18", arrowsize="0.7", len="1.5")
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
