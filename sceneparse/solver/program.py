"""The binary quadratic program that a cell graph states."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import inf

import networkx as nx
import numpy as np

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array


@dataclass(frozen=True)
class Constraint:
    """A linear rule for `solve`: `at_least <= sum(coefficient * active[cell]) <= at_most`.

    Attributes:
        coefficients: a finite number for each cell that counts, by its node.
        at_least, at_most: the limits of the sum; by default there is none.

    Example:
        >>> import networkx
        >>> cells = networkx.path_graph(2)
        >>> _ = sceneparse.solve(cells, [sceneparse.Constraint({0: 1, 1: -1}, at_least=1)])
        >>> dict(cells.nodes(data="active"))
        {0: True, 1: False}
    """

    coefficients: Mapping[Hashable, float]
    at_least: float = -inf
    at_most: float = inf


@dataclass(frozen=True, eq=False)
class Program:
    """Maximize `unary . x + sum(values * x[a] * x[b])` over `pairs`, with no `exclusive` pair both on."""

    unary: Array
    pairs: Array
    values: Array
    exclusive: Array
    rows: tuple[tuple[Array, Array, float, float], ...] = ()  # variables, coefficients, lower, upper

    def objective(self, x: Array) -> float:
        """Of a fractional `x` too, with each product at the best value that its linearization allows."""
        a, b = x[self.pairs.T].astype(float)
        return float(
            self.unary @ x + self.values @ np.where(self.values > 0, np.minimum(a, b), (a + b - 1).clip(0))
        )

    def feasible(self, x: Array) -> bool:
        rows = all(low - 1e-6 <= x[cells] @ factors <= high + 1e-6 for cells, factors, low, high in self.rows)
        return rows and not x[self.exclusive].all(1).any()

    def given(self, x: Array, free: Array) -> "Program":
        """The program over the `free` variables once the rest are fixed at `x`. It has no rows."""
        unary = self.unary.copy()
        for own, other in (self.pairs.T, self.pairs.T[::-1]):
            np.add.at(unary, own, self.values * (x[other] * ~free[other]))
        number, inside = free.cumsum() - 1, free[self.pairs].all(1)
        exclusive = number[self.exclusive[free[self.exclusive].all(1)]]
        return Program(unary[free], number[self.pairs[inside]], self.values[inside], exclusive)

    def rounded(self, scale: float) -> "Program":
        values = np.rint(self.values * scale)
        return replace(
            self, unary=np.rint(self.unary * scale), pairs=self.pairs[values != 0], values=values[values != 0]
        )


def read_program(cells: nx.Graph, constraints: Iterable[Constraint], weights: Mapping[str, float]) -> Program:
    """Variables are in the order of the graph's nodes."""

    number = {cell: index for index, cell in enumerate(cells)}
    ends: list[int] = []
    edges = []
    for cell, neighbours in cells.adjacency():
        own = number[cell]
        for other, attributes in neighbours.items():
            if own <= number[other]:
                ends += own, number[other]
                edges.append(attributes)
    unary, values = _totals(cells.nodes.values(), weights), _totals(edges, weights)
    pairs = np.array(ends, int).reshape(-1, 2)
    exclusive = np.array([edge.get("exclusive", False) for edge in edges], bool)
    if (pairs[:, 0] == pairs[:, 1]).any():
        raise InputError("a cell has an edge to itself; put that potential on the node")
    rows = []
    for constraint in constraints:
        if unknown := [cell for cell in constraint.coefficients if cell not in number]:
            raise InputError(f"a constraint names cell {unknown[0]!r}, which is not in the graph")
        factors = np.array(list(constraint.coefficients.values()), float)
        if not np.isfinite(factors).all() or not constraint.at_least <= constraint.at_most:
            raise InputError("a constraint needs finite coefficients, and at_least no greater than at_most")
        variables = np.array([number[cell] for cell in constraint.coefficients], int)
        rows.append((variables, factors, constraint.at_least, constraint.at_most))
    counts = ~exclusive & (values != 0)
    return Program(unary, pairs[counts], values[counts], pairs[exclusive], tuple(rows))


def _totals(parts: Iterable[Mapping], weights: Mapping[str, float]) -> Array:
    totals, weight_of = [], weights.get
    try:
        for attributes in parts:
            total = 0.0
            for name, potential in attributes.get("potentials", {}).items():
                total += weight_of(name, 1) * potential
            totals.append(total)
        values = np.array(totals, float)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError("`potentials` must map names to numbers") from error
    if not np.isfinite(values).all():
        raise InputError("a potential is NaN or infinite; to force a cell on or off, use a Constraint")
    return values
