"""The lasting nodes of a scan's graph, with all that the frames have voted about each and about each two."""

import math
from dataclasses import dataclass, field

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import Kind

# Of the votes on a pair of nodes, as the first has them:
KINDS = tuple(Kind)
SPANS = slice(0, 4)  # radians of border of each kind
IN_FRONT = 4  # radians along which the first hides the second
ODDS, TRUST = 5, 6  # the weighted log odds that they are of one object, and the weight
TAKEN_FOR = 7  # steradians of the first that other frames showed as the second
PAIR_VOTES = 8
_MISSES = 2
_OVERLAP, _OVERLAP_ODDS = 3, 3


@dataclass(eq=False)
class Node:
    """Attributes:
    thing: the id that it offers to its object, which takes the oldest on offer.
    sightings: pairs of a photo's number and a surface's id.
    checked: steradians of it that other frames also showed, as whatever node.
    missed: how many frames looked at it and did not show it.
    pairs: the votes on it and each other node.
    """

    thing: int
    sightings: list[tuple[int, int]] = field(default_factory=list)
    checked: float = 0.0
    missed: int = 0
    pairs: dict[int, Array] = field(default_factory=dict)

    @property
    def is_unconfirmed(self) -> bool:
        """Whether one photo alone has shown it, although others have looked."""
        return self.missed >= _MISSES and all(photo == self.sightings[0][0] for photo, _ in self.sightings)


class Nodes(dict[int, Node]):
    """By id. Ids only grow, so the smaller of two is the older."""

    def votes(self, a: int, b: int) -> Array:
        if b not in self[a].pairs:
            self[a].pairs[b], self[b].pairs[a] = np.zeros((2, PAIR_VOTES))
        return self[a].pairs[b]

    def mostly_taken_for(self, number: int) -> int | None:
        node = self[number]
        taken, other = max(((votes[TAKEN_FOR], other) for other, votes in node.pairs.items()), default=(0, 0))
        return other if taken > 0.25 * node.checked else None

    def merge(self, host: int, guest: int) -> None:
        """`host` takes all that `guest` has."""
        gone, node = self.pop(guest), self[host]
        node.thing = min(node.thing, gone.thing)
        node.sightings += gone.sightings
        node.checked += gone.checked
        for other, votes in gone.pairs.items():
            theirs = self[other].pairs.pop(guest)
            if other != host:
                self.votes(host, other)[:] += votes
                self.votes(other, host)[:] += theirs

    def join(self, a: int, b: int) -> tuple[float, float]:
        """The log odds that two are of one object, and their weight. Being taken for each other counts for it."""
        votes = self[a].pairs[b]
        overlap = _OVERLAP * min(votes[TAKEN_FOR], self[b].pairs[a][TAKEN_FOR]) ** 0.5
        trust = votes[TRUST] + overlap
        return (votes[ODDS] + _OVERLAP_ODDS * overlap) / max(trust, 1e-12), trust

    def heir_of(self, number: int) -> int | None:
        """The node that is most surely of its object, and so keeps that object's id when it is gone."""
        odds, heir = max(((math.prod(self.join(number, b)), b) for b in self[number].pairs), default=(0, 0))
        return heir if odds > 0 else None

    def drop(self, number: int) -> None:
        if (heir := self.heir_of(number)) is not None:
            self[heir].thing = min(self[heir].thing, self[number].thing)
        for other in self.pop(number).pairs:
            del self[other].pairs[number]
