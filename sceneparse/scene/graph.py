"""The surface connection graph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import networkx as nx

from sceneparse.core.records import Border, Kind, Surface
from sceneparse.room.reading import Reading


class HeldOpenings(Sequence[int]):
    """The numbers of a surface's openings. They are found when first read, since that solves the whole room."""

    def __init__(self, reading: Reading, surface: int) -> None:
        self._reading, self._surface = reading, surface

    def __iter__(self) -> Iterator[int]:
        return iter(self._reading.holdings.get(self._surface, ()))

    def __getitem__(self, index: Any) -> Any:
        return tuple(iter(self))[index]

    def __len__(self) -> int:
        return len(tuple(iter(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __reduce__(self) -> tuple:
        return tuple, (tuple(self),)


def surface_graph(
    surfaces: Iterable[Surface], borders: Mapping[tuple[int, int], tuple[Border, ...]], reading: Reading
) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from((s.id, vars(s) | {"openings": HeldOpenings(reading, s.id)}) for s in surfaces)
    for (a, b), shared in borders.items():
        longest = max(shared, key=lambda border: border.line.length)
        touches = any(border.kind != Kind.OCCLUDING for border in shared)
        graph.add_edge(a, b, borders=shared, touches=touches, kind=longest.kind)
    return graph
