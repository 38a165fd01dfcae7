"""Which nodes are one surface: those that frames take for each other, and the room's own coplanar pieces."""

import heapq
from collections.abc import Iterable

import numpy as np

from sceneparse.core.records import Role
from sceneparse.scan.nodes import TAKEN_FOR, Nodes
from sceneparse.scan.shapes import FACET, Shape

_PARALLEL = np.cos(np.radians([20, 13]))  # without and with a sensor
_COPLANAR_SHARE, _MOSTLY = 0.12, 0.45  # of a node, that must be taken for the other
_LITTLE = 2e-4  # steradians; a share of less than this says nothing
# How far apart two views may put one plane, as a share of its distance:
_ON_IT, _ON_IT_MEASURED, _ON_THE_FLOOR = 0.08, 0.025, 0.12
# And how many times that, for pieces that no frame took for each other; and for those that most did:
_APART, _NEAR, _NEAR_WALL = 0.4, 1.1, 3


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
    """Over 1 if they are one surface. Scraps go by overlap alone, but two sure planes must also agree."""
    a, b = sorted((a, b), key=lambda number: shapes[number].weight)
    small, large, share = shapes[a], shapes[b], 0.0
    if b in nodes[a].pairs:
        share = max(nodes[x].pairs[y][TAKEN_FOR] / (nodes[x].checked + _LITTLE) for x, y in ((a, b), (b, a)))
    shell, roles = small.role == large.role != Role.OBJECT, {small.role, large.role}
    extends = shell or Role.FLOOR in roles  # a frame may take a patch of floor for a table
    if share < _COPLANAR_SHARE and not extends:
        return 0
    facets = small.facet, large.facet
    if all(facets) or (small.planar and large.planar):
        parallel, gap = _misfit(facets[0] or small, facets[1] or large)
        if parallel and gap < 1 and share > _COPLANAR_SHARE:
            return 2 + 2 * share
        if parallel and extends and gap < (_APART if Role.WALL in roles else 1 if shell else 1.6 * _APART):
            return 1.5 - gap / 2
        guessed = (
            roles == {Role.WALL} and min(small.measured, large.measured) < 0.5
        )  # a plain wall is hard to place
        if all(facets) and (not parallel or gap > (_NEAR_WALL if guessed else _NEAR)):
            return 0
    if len(roles) > 1 and Role.OBJECT in roles and small.weight > FACET * len(nodes[a].sightings):
        return 0
    return share / _MOSTLY


def _misfit(a: Shape, b: Shape) -> tuple[bool, float]:
    """Whether two planes are parallel, and how many times further apart they are than two views of one may be."""
    apart, measured = a.centre - b.centre, min(a.measured, b.measured) > 0.5
    slack = _ON_IT_MEASURED if measured else _ON_THE_FLOOR if a.role == b.role == Role.FLOOR else _ON_IT
    surer = max(a, b, key=lambda shape: shape.weight)  # the other's plane, if tilted, may pass through anything
    return a.normal @ b.normal > _PARALLEL[int(measured)], abs(apart @ surer.normal) / slack / (
        a.reach * b.reach
    ) ** 0.5
