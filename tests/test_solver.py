import itertools

import networkx as nx
import numpy as np
import pytest

from sceneparse import Constraint, InputError, Settings, SolverError, solve
from sceneparse.solver import solving
from sceneparse.solver.cbc import Outcome, solve_with_cbc
from sceneparse.solver.program import Program, read_program
from sceneparse.solver.roof_duality import integer_scale


def random_cells(seed, penalties):
    random = np.random.default_rng(seed)
    cells = nx.Graph()
    for node in "abcdefghi":
        cells.add_node(node, potentials={"own": random.uniform(-0.5, 1)})
    for a, b in itertools.combinations(cells, 2):
        if (draw := random.random()) < 0.6:
            value = random.uniform(-1 if penalties else 0, 1)
            cells.add_edge(a, b, potentials={"pair": value}, exclusive=draw < 0.3)
    return cells


def value(cells, on, constraints=()):
    """Straight from the definition; minus infinity if `on` is not allowed."""
    edges = cells.subgraph(on).edges.values()
    sums = [(c, sum(factor for cell, factor in c.coefficients.items() if cell in on)) for c in constraints]
    if any(edge["exclusive"] for edge in edges) or any(not c.at_least <= s <= c.at_most for c, s in sums):
        return -np.inf
    return sum(sum(part["potentials"].values()) for part in (*edges, *(cells.nodes[n] for n in on)))


def brute_force(cells, constraints=()):
    subsets = itertools.chain.from_iterable(itertools.combinations(cells, n) for n in range(len(cells) + 1))
    return max(value(cells, on, constraints) for on in subsets)


def active(cells):
    return [cell for cell, on in cells.nodes(data="active") if on]


@pytest.mark.parametrize("penalties", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_matches_brute_force_and_the_plain_relaxation(seed, penalties):
    cells = random_cells(seed, penalties)
    solution = solve(cells)
    assert solution.optimal
    assert solution.objective == pytest.approx(brute_force(cells), abs=1e-5)
    assert value(cells, active(cells)) == pytest.approx(solution.objective)
    program = read_program(cells, (), {})
    relaxed = np.array([r for _, r in cells.nodes(data="relaxed")])
    assert program.objective(relaxed) == pytest.approx(solve_with_cbc(program, 10, relaxed=True).bound, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_extra_constraints_match_brute_force(seed):
    cells = random_cells(seed, penalties=True)
    constraints = [Constraint({"a": 1, "b": 1}, at_least=1), Constraint({"c": 2, "d": -1, "e": 1}, at_most=0)]
    assert solve(cells, constraints).objective == pytest.approx(brute_force(cells, constraints), abs=1e-6)
    assert value(cells, active(cells), constraints) > -np.inf


def test_a_huge_potential_does_not_round_the_others_away():
    cells = random_cells(0, penalties=False)
    cells.nodes["a"]["potentials"]["veto"] = -1e9
    assert solve(cells).objective == pytest.approx(brute_force(cells), abs=1e-5)


def test_many_small_cells_are_still_presolved():
    sizes = np.random.default_rng(0).lognormal(0, 2, 200_000)
    none = np.zeros((0, 2), int)
    assert integer_scale(Program(sizes, none, np.zeros(0), none)) is not None


def test_a_full_program_matches_plain_cbc(predicted):
    cells = predicted.cells
    plain = solve_with_cbc(read_program(cells, (), cells.graph["weights"]), 300)
    assert plain.optimal and predicted.solution.optimal
    assert predicted.solution.objective == pytest.approx(plain.bound, rel=1e-5)


def frustrated():
    cells = nx.cycle_graph(5)
    nx.set_node_attributes(cells, {n: {"own": 1} for n in cells}, "potentials")
    nx.set_edge_attributes(cells, True, "exclusive")
    return cells


def test_a_timeout_with_no_answer_still_gives_a_feasible_one(monkeypatch):
    monkeypatch.setattr(solving, "solve_with_cbc", lambda *_, **__: Outcome(None, np.inf, False))
    solution = solve(cells := frustrated())
    assert (solution.objective, solution.bound, solution.optimal) == (2, pytest.approx(2.5), False)
    assert not cells.subgraph(active(cells)).edges


def test_a_real_time_limit_keeps_the_bound_above_a_feasible_answer():
    cells = nx.gnp_random_graph(250, 0.08, seed=1)
    nx.set_node_attributes(cells, {n: {"own": 1} for n in cells}, "potentials")
    nx.set_edge_attributes(cells, True, "exclusive")
    solution = solve(cells, settings=Settings(time_limit=0.2))
    assert not solution.optimal and 20 < solution.objective < solution.bound <= 125.001
    assert not cells.subgraph(active(cells)).edges


def test_weights_scale_potentials_by_name():
    assert solve(frustrated(), settings=Settings(weights={"own": 3})).objective == 6


@pytest.mark.parametrize("impossible", [Constraint({0: 1, 1: 1}, at_least=2), Constraint({}, at_least=1)])
def test_impossible_constraints_are_an_error(impossible):
    with pytest.raises(SolverError):
        solve(frustrated(), [impossible])


def test_bad_programs_are_named():
    with pytest.raises(InputError, match="cell 77"):
        solve(frustrated(), [Constraint({77: 1}, at_most=0)])
    cells = frustrated()
    cells.nodes[0]["potentials"]["own"] = np.nan
    with pytest.raises(InputError, match="NaN"):
        solve(cells)


def test_a_weight_that_names_no_potential_is_an_error(room):
    with pytest.raises(InputError, match="'smoth'; did you mean 'smooth'"):
        room.parse(settings=Settings(weights={"smoth": 50}))


def test_all_stages_share_one_time_limit(monkeypatch):
    now, granted = [0.0], []

    def use_it_all(program, seconds, relaxed=False):
        granted.append(seconds)
        now[0] += seconds
        return Outcome(None, np.inf, False)

    monkeypatch.setattr(solving, "monotonic", lambda: now[0])
    monkeypatch.setattr(solving, "solve_with_cbc", use_it_all)
    solve(frustrated(), [Constraint({0: 1}, at_most=1)], settings=Settings(time_limit=2))
    assert granted == [1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_intervals_with_rewarded_neighbours_match_brute_force(seed):
    """Like candidate surfaces: large cliques, rivals that are dominated, and a reward for every border."""
    random, cells = np.random.default_rng(seed), nx.Graph()
    spans = [range(start, start + random.integers(1, 4)) for start in random.integers(6, size=11)]
    cells.add_nodes_from(
        (i, {"potentials": {"own": len(s) * random.uniform(0.5, 1)}}) for i, s in enumerate(spans)
    )
    for (i, a), (j, b) in itertools.combinations(enumerate(spans), 2):
        if (overlap := bool(set(a) & set(b))) or a.stop == b.start or b.stop == a.start:
            cells.add_edge(i, j, potentials={"pair": random.uniform(0, 0.6)}, exclusive=overlap)
    assert solve(cells).objective == pytest.approx(brute_force(cells), abs=1e-5)
