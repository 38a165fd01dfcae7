"""The surface connection graph."""

from collections.abc import Mapping, Sequence

import networkx as nx

from sceneparse.core.records import Border, Kind, Surface


def surface_graph(surfaces: Sequence[Surface], borders: Mapping[tuple[int, int], tuple[Border, ...]]) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from((surface.id, vars(surface)) for surface in surfaces)
    for (a, b), shared in borders.items():
        longest = max(shared, key=lambda border: border.line.length)
        touches = any(border.kind != Kind.OCCLUDING for border in shared)
        graph.add_edge(a, b, borders=shared, touches=touches, kind=longest.kind)
    return graph
