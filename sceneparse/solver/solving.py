"""Chooses the active cells of a cell graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from time import monotonic

import networkx as nx
import numpy as np

from sceneparse.core.errors import InputError, SolverError
from sceneparse.core.geometry import Array
from sceneparse.core.records import Solution
from sceneparse.core.settings import POTENTIALS, Settings
from sceneparse.solver.cbc import is_integral, solve_with_cbc
from sceneparse.solver.cliques import dominated
from sceneparse.solver.program import Constraint, Program, read_program
from sceneparse.solver.roof_duality import integer_scale, relax


@dataclass(frozen=True)
class Solved:
    """The last solve of a graph. It is `cells.graph["solved"]`."""

    solution: Solution
    weights: Mapping[str, float]
    constrained: frozenset[Hashable]  # the cells that a constraint named


def solve(
    cells: nx.Graph, constraints: Iterable[Constraint] = (), *, settings: Settings | None = None
) -> Solution:
    """Sets `relaxed` (0 to 1) and `active` on every node, to maximize the weighted potentials.

    Args:
        cells: a cell graph, such as `scene.cells`. Every name in the `potentials` of a node or an
            edge counts; negative values are penalties. Two cells on an `exclusive` edge are never
            both active.
        constraints: extra linear constraints.
        settings: a time limit and weights, over those that the graph was built with.

    Returns:
        The objective, its upper bound, and whether the active cells are proven the best.

    Raises:
        InputError: if a weight names no potential.
        SolverError: if the constraints cannot be met, or were not met within the time limit.

    Example:
        >>> import networkx
        >>> cells = networkx.Graph([(0, 1, {"exclusive": True})])
        >>> cells.add_nodes_from((cell, {"potentials": {"mine": cell + 1}}) for cell in (0, 1))
        >>> sceneparse.solve(cells).objective, dict(cells.nodes(data="active"))
        (2.0, {0: False, 1: True})
    """
    weights = cells.graph.get("weights", {}) | dict(settings.weights if settings else {})
    seconds = settings.time_limit if settings else cells.graph.get("time_limit", Settings.time_limit)
    deadline = monotonic() + seconds
    constraints = list(constraints)
    program = read_program(cells, constraints, weights)
    _check_names(cells, settings.weights if settings else ())
    scale = None if program.rows else integer_scale(program)
    relaxed, active, gap = (
        _solve_whole(program, deadline) if scale is None else _presolved(program, scale, deadline)
    )
    for (_, attributes), value, on in zip(cells.nodes(data=True), relaxed.tolist(), active.tolist(), strict=True):
        attributes["relaxed"], attributes["active"] = value, on
    objective = program.objective(active)
    solution = Solution(objective, objective + (gap or 0), gap is None)
    constrained = frozenset(cell for constraint in constraints for cell in constraint.coefficients)
    cells.graph["solved"] = Solved(solution, weights, constrained)
    return solution


def _check_names(cells: nx.Graph, weighted: Iterable[str]) -> None:
    if unknown := set(weighted) - set(POTENTIALS):
        parts = (*cells.nodes.values(), *cells.edges.values())
        known = {*POTENTIALS, *(name for part in parts for name in part.get("potentials", ()))}
        for name in sorted(map(str, unknown - known)):
            names = sorted(map(str, known))
            close = get_close_matches(name, names, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(names)}"
            raise InputError(f"weights: no potential is called {name!r}; {hint}")


def _presolved(program: Program, scale: float, deadline: float) -> tuple[Array, Array, float | None]:
    """The relaxed and the integer solution, and how much better one might be unless it is proven best."""
    program = program.rounded(scale)
    relaxed = relax(program)
    active, undecided = relaxed == 1, relaxed == 0.5
    undecided[undecided] = ~dominated(program.given(active, undecided))
    if not undecided.any():
        return relaxed, active, None
    active[undecided], gap = _best(program.given(active, undecided), relaxed[undecided], True, deadline)
    return relaxed, active, None if gap is None else gap / scale


def _solve_whole(program: Program, deadline: float) -> tuple[Array, Array, float | None]:
    relaxation = solve_with_cbc(program, (deadline - monotonic()) / 2, relaxed=True)
    relaxed = np.full(len(program.unary), 0.5) if relaxation.x is None else relaxation.x
    if relaxation.optimal and is_integral(relaxed):
        return relaxed, relaxed > 0.5, None
    return relaxed, *_best(program, relaxed, relaxation.optimal, deadline)


def _best(program: Program, relaxed: Array, is_bound: bool, deadline: float) -> tuple[Array, float | None]:
    outcome = solve_with_cbc(program, deadline - monotonic())
    if outcome.optimal and outcome.x is not None:
        return outcome.x, None
    found = [x for x in (outcome.x, _rounded(program, relaxed)) if x is not None and program.feasible(x)]
    if not found:
        raise SolverError("no choice of cells met the constraints in time; raise the time_limit")
    best = max(found, key=program.objective)
    ceiling = (
        program.objective(relaxed) if is_bound else program.unary.clip(0).sum() + program.values.clip(0).sum()
    )
    return best, max(0.0, min(ceiling, outcome.bound) - program.objective(best))


def _rounded(program: Program, relaxed: Array) -> Array:
    """Turns cells on greedily, so that a timed-out search still has an answer."""
    rivals = defaultdict(list)
    for a, b in program.exclusive.tolist():
        rivals[a].append(b)
        rivals[b].append(a)
    active = np.zeros(len(relaxed), bool)
    for cell in np.lexsort((-program.unary, -relaxed)):
        active[cell] = (relaxed[cell] > 0.99 or program.unary[cell] > 0) and not active[rivals[cell]].any()
    return active
