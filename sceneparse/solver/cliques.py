"""What exclusion implies: cells that can be dropped, and groups of which at most one is active.

Sets of variables are Python integers, a bit for each.
"""

from collections.abc import Iterable, Iterator

import networkx as nx
import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.solver.program import Program


def dominated(program: Program) -> Array:
    """Variables that some best solution leaves off, because a rival with no more rivals always earns more."""
    count, ends, values = len(program.unary), program.pairs.ravel(), program.values.repeat(2)
    least, most = (program.unary + np.bincount(ends, part, count) for part in (values.clip(max=0), values.clip(0)))
    rivals = [own | 1 << cell for cell, own in enumerate(_neighbours(program.exclusive, count))]
    better, worse = np.vstack([program.exclusive, program.exclusive[:, ::-1]]).T
    beats, dropped = least[better] > most[worse], most < 0
    for a, b in zip(better[beats].tolist(), worse[beats].tolist(), strict=True):
        if not rivals[a] & ~rivals[b]:
            dropped[b] = True
    return dropped


def exclusive_groups(program: Program) -> list[list[int]]:
    """The maximal cliques of exclusion."""
    return list(nx.find_cliques(nx.Graph(program.exclusive.tolist())))


def reward_groups(program: Program, groups: list[list[int]]) -> Iterator[tuple[int, list[int]]]:
    """Each variable, with every largest set of its rewarded partners that lies in one of `groups`, or in none.

    It can earn from only one partner of such a set. Saying so (Adams and Sherali's reformulation and
    linearization) keeps the relaxation from earning half of every reward.
    """
    count = len(program.unary)
    holding = [[1 << cell] for cell in range(count)]
    for group in groups:
        bits = sum(1 << cell for cell in group)
        for cell in group:
            holding[cell].append(bits)
    for cell, partners in enumerate(_neighbours(program.pairs[program.values > 0], count)):
        largest: list[int] = []
        for own in sorted({bits & partners for b in _members(partners) for bits in holding[b]}, reverse=True):
            if all(own & ~other for other in largest):
                largest.append(own)
                yield cell, list(_members(own))


def _neighbours(pairs: Array, count: int) -> list[int]:
    sets = [0] * count
    for a, b in pairs.tolist():
        sets[a] |= 1 << b
        sets[b] |= 1 << a
    return sets


def _members(bits: int) -> Iterable[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest
