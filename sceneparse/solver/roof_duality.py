"""The program's linear relaxation by one maximum flow (Hammer, Hansen and Simeone 1984).

Each variable has two nodes, one for itself and one for its complement. A minimum cut gives an
optimal relaxation with values 0, 1/2 and 1, and some best integer solution keeps its 0s and 1s.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from sceneparse.core.geometry import Array
from sceneparse.solver.program import Program

_UNCUTTABLE = 2**30 - 1  # SciPy's flows are int32, and an edge's two directions add up
_TOTAL = 2**27
_LEAST_SHARE, _LEAST_STEPS = 0.01, 2000  # what a few huge coefficients must leave for the ordinary ones


def integer_scale(program: Program) -> float | None:
    """The factor that makes coefficients fit a flow as integers, or None if rounding would blur them."""
    sizes = np.abs(np.concatenate([program.unary, program.values]))
    if not sizes.any():
        return 1.0
    scale, sizes = _TOTAL / sizes.sum(), sizes[sizes > 0]
    ordinary = scale * sizes.clip(max=np.quantile(sizes, 0.75, method="lower"))
    swamped = ordinary.sum() < _LEAST_SHARE * _TOTAL and ordinary.mean() < _LEAST_STEPS
    return None if swamped else scale


def relax(program: Program) -> Array:
    """`program` has no rows, and was rounded with its `integer_scale`."""
    count = len(program.unary)
    source, sink = 2 * count, 2 * count + 1
    (a, b), values = program.pairs.T, program.values
    rewards = values > 0
    # Doubled, a reward is w (a + b) less a cost of w whenever a and b differ.
    gains = 2 * program.unary + np.bincount(program.pairs.ravel(), (values * rewards).repeat(2), count)
    liked = np.where(gains > 0, 0, count) + np.arange(count)
    conflicts = np.concatenate([program.pairs[~rewards], program.exclusive])
    costs = np.concatenate([-2 * values[~rewards], np.full(len(program.exclusive), _UNCUTTABLE)])
    arcs = [
        (np.full(count, source), liked, np.abs(gains)),
        ((liked + count) % (2 * count), np.full(count, sink), np.abs(gains)),
        (conflicts[:, 0], conflicts[:, 1] + count, costs),
        (conflicts[:, 1], conflicts[:, 0] + count, costs),
        *((i[rewards] + s, j[rewards] + s, values[rewards]) for i, j in ((a, b), (b, a)) for s in (0, count)),
    ]
    tails, heads, capacities = (np.concatenate(column).astype(np.int32) for column in zip(*arcs, strict=True))
    network = sparse.csr_array((capacities, (tails, heads)), (sink + 1, sink + 1))
    residual = network - maximum_flow(network, source, sink).flow
    reached = np.zeros(sink + 1)
    reached[breadth_first_order(residual > 0, source, return_predecessors=False)] = 1
    return (reached[:count] + 1 - reached[count:source]) / 2
