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


def standing_on(graph: nx.Graph, support: int) -> list[int]:
    """Objects that rise from an upward surface: those in a concave fold with it."""
    if graph.nodes[support]["facing"] != "up":
        return []
    return sorted(
        other
        for other, edge in graph[support].items()
        if graph.nodes[other]["role"] == "object" and any(b.kind == Kind.CONCAVE for b in edge["borders"])
    )
