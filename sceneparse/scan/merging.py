"""Which nodes are one surface: those that frames take for each other, and the room's own coplanar pieces."""

import heapq
from collections.abc import Iterable

import numpy as np

from sceneparse.core.records import Role
from sceneparse.scan.nodes import TAKEN_FOR, Nodes
from sceneparse.scan.shapes import Shape

_PARALLEL = np.cos(np.radians(20))
_NEARLY_PARALLEL = np.cos(np.radians(25))
_ON_IT, _ON_IT_MEASURED = 0.08, 0.025  # of the distance from which they were seen
_COPLANAR_SHARE, _MOSTLY = 0.12, 0.4  # of a node, that must be taken for the other
_SCRAP = 0.012  # steradians in a sighting
_DOUBT = 2e-4
_UNSEEN, _NEAR, _NEAR_SHELL = 0.4, 1.5, 1.5
_FLOORS = 0.2  # of their distance; a step is seen from near enough


def merge_nodes(nodes: Nodes, shapes: dict[int, Shape], touched: Iterable[int]) -> dict[int, int]:
    """Joins the `touched` nodes to others, the surest pair first. Returns the node that took each other."""
    hosts: dict[int, int] = {}
    queue: list[tuple[float, int, int]] = []

    def consider(a: int) -> None:
        alike = (b for b, shape in shapes.items() if shape.role == shapes[a].role != Role.OBJECT)
        for b in {*nodes[a].pairs, *(alike if shapes[a].role != Role.OBJECT else ())} - {a}:
            if (sureness := _sureness(nodes, shapes, a, b)) > 1:
                heapq.heappush(queue, (-sureness, min(a, b), max(a, b)))

    for number in touched:
        consider(number)
    while queue:
        promised, host, guest = heapq.heappop(queue)
        if host in nodes and guest in nodes and (sureness := _sureness(nodes, shapes, host, guest)) > 1:
            if sureness < -0.9 * promised:
                heapq.heappush(queue, (-sureness, host, guest))
                continue
            nodes.merge(host, guest)
            shapes[host] = Shape(shapes[host].sums + shapes.pop(guest).sums)
            hosts = {old: host if new == guest else new for old, new in hosts.items()} | {guest: host}
            consider(host)
    return hosts


def _sureness(nodes: Nodes, shapes: dict[int, Shape], a: int, b: int) -> float:
    """Over 1 if they are one surface."""
    a, b = sorted((a, b), key=lambda number: shapes[number].weight)
    small, large, share = shapes[a], shapes[b], 0.0
    if b in nodes[a].pairs:
        share = max(nodes[x].pairs[y][TAKEN_FOR] / (nodes[x].checked + _DOUBT) for x, y in ((a, b), (b, a)))
    shell = small.role == large.role != Role.OBJECT
    on_floor = Role.FLOOR in (small.role, large.role)  # a frame may take a patch of floor for a table
    if share < _COPLANAR_SHARE and not (shell or on_floor):
        return 0
    facets = small.facet, large.facet
    if all(facets) or (small.planar and large.planar):
        cosine, gap = _misfit(facets[0] or small, facets[1] or large)
        if cosine > _PARALLEL and gap < 1 and share > _COPLANAR_SHARE:
            return 2 + 2 * share
        if (
            (shell or on_floor)
            and cosine > _PARALLEL
            and gap < (1 if shell and small.role != Role.WALL else _UNSEEN)
        ):
            return 1.5 - gap / 2
        if all(facets) and (cosine < _NEARLY_PARALLEL or gap > (_NEAR_SHELL if shell else _NEAR)):
            return 0
    if (small.role == Role.OBJECT) != (large.role == Role.OBJECT) and small.weight > _SCRAP * len(
        nodes[a].sightings
    ):
        return 0
    return share / _MOSTLY


def _misfit(a: Shape, b: Shape) -> tuple[float, float]:
    """The cosine between two planes, and how many times further apart they are than two views of one may be."""
    apart, measured = a.centre - b.centre, min(a.measured, b.measured) > 0.5
    slack = _ON_IT_MEASURED if measured else _FLOORS if a.role == b.role == Role.FLOOR else _ON_IT
    gap = min(abs(apart @ a.normal), abs(apart @ b.normal))
    return a.normal @ b.normal, gap / slack / max(a.reach, b.reach)
