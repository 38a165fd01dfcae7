"""The linearized program, solved by CBC through python-mip."""

import threading
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any

import mip
import mip.cbc
import numpy as np

from sceneparse.core.errors import SolverError
from sceneparse.core.geometry import Array
from sceneparse.solver.cliques import exclusive_groups, reward_groups
from sceneparse.solver.program import Program

_ONE_AT_A_TIME = threading.Lock()
# Looked up now: a finalizer that makes this lookup in the middle of another one deadlocks in cffi.
_ = mip.cbc.cbclib.Cbc_deleteModel
_QUICK_LP = 20_000  # variables; CBC does not interrupt a relaxation at its time limit
_OPTIMAL = mip.OptimizationStatus.OPTIMAL
_INFEASIBLE = (mip.OptimizationStatus.INFEASIBLE, mip.OptimizationStatus.INT_INFEASIBLE)


@dataclass(frozen=True)
class Outcome:
    x: Array | None  # None if time ran out before any solution
    bound: float
    optimal: bool


def solve_with_cbc(program: Program, seconds: float, relaxed: bool = False) -> Outcome:
    """The integer program, with cliques for exclusion; or its plain relaxation, with pairs.

    `seconds` includes the time that stating the program takes.
    """
    if seconds <= 0:
        return Outcome(None, inf, False)
    with _ONE_AT_A_TIME:
        deadline = monotonic() + seconds
        model, x = linearized(program, relaxed)
        model.preprocess = 0  # it costs more than it saves on these programs
        if not relaxed and model.num_cols < _QUICK_LP:
            # With cliques the relaxation is nearly always integral, and then nothing is left to search.
            model.optimize(max_seconds=seconds, relax=True)
            if model.status == _OPTIMAL and is_integral(values := _values(x)):
                return Outcome(values > 0.5, model.objective_value, True)
        if (seconds := deadline - monotonic()) <= 0:
            return Outcome(None, inf, False)
        status = model.optimize(max_seconds=seconds)
        if status in _INFEASIBLE:
            raise SolverError("no choice of cells meets the constraints")
        if status not in (_OPTIMAL, mip.OptimizationStatus.FEASIBLE):
            return Outcome(None, inf, False)
        bound = model.objective_value if status == _OPTIMAL else model.objective_bound
        return Outcome(_values(x) if relaxed else _values(x) > 0.5, bound, status == _OPTIMAL)


def linearized(program: Program, relaxed: bool = False) -> tuple[mip.Model, list[mip.Var]]:
    """A variable stands in for each product: a reward's is held down by its factors, a penalty's held up."""
    model = mip.Model(sense=mip.MAXIMIZE, solver_name="CBC")
    model.verbose, model.threads, model.max_mip_gap, model.max_mip_gap_abs = 0, 1, 0, 1e-9
    x = [model.add_var(ub=1, var_type="C" if relaxed else "B") for _ in program.unary]
    products = [model.add_var(ub=1) for _ in program.values]
    model.objective = mip.maximize(_sum([*x, *products], [*program.unary, *program.values]))
    product_of = {}
    for (a, b), value, y in zip(program.pairs.tolist(), program.values, products, strict=True):
        product_of[a, b] = product_of[b, a] = y
        if value < 0:
            model.add_constr(mip.LinExpr([x[a], x[b], y], [1, 1, -1], -1, "<"))
    groups = program.exclusive.tolist() if relaxed else exclusive_groups(program)
    for a, partners in reward_groups(program, [] if relaxed else groups):
        model.add_constr(
            mip.LinExpr([x[a], *(product_of[a, b] for b in partners)], [-1] + [1] * len(partners), 0, "<")
        )
    for group in groups:
        model.add_constr(mip.LinExpr([x[i] for i in group], [1] * len(group), -1, "<"))
    for cells, factors, low, high in program.rows:
        if low == high and abs(low) < inf and factors.any():
            model.add_constr(_sum([x[i] for i in cells], factors) == low)
            continue
        for sign, limit in ((-1, -low), (1, high)):
            if limit < inf and factors.any():
                model.add_constr(_sum([x[i] for i in cells], sign * factors) <= limit)
            elif limit < 0:
                raise SolverError("no choice of cells meets the constraints")
    return model, x


def is_integral(values: Array) -> bool:
    return bool(np.abs(values - values.round()).max(initial=0) < 1e-7)


def _values(variables: list[mip.Var]) -> Array:
    return np.array([variable.x for variable in variables], float).clip(0, 1)


def _sum(variables: list[Any], factors: Any) -> mip.LinExpr:
    return mip.LinExpr(variables, np.asarray(factors, float).tolist())
