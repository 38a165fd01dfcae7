"""Votes among superpixels that look alike, as in a dense conditional random field (Krähenbühl and Koltun 2011).

Its kernels are bilateral grids (Barron and Poole 2016), of which only the occupied bins are kept.
"""

from collections.abc import Sequence

import numpy as np

from sceneparse.core.geometry import Array, sums_by_label

_NEXT_BIN = 0.3  # its weight, over a bin's own


def votes(values: Array, weights: Array, coordinates: Sequence[Array], groups: Array | int = 0) -> Array:
    """For each row of `values`, their weighted mean over the rows whose coordinates are the same or next to it.

    Args:
        coordinates: one number for each row, in bins.
        groups: whole numbers, across which nothing is averaged.
    """
    keys, strides = np.asarray(groups, np.int64), np.zeros(0, int)
    for places in coordinates:
        bins = (np.floor(places) - np.floor(places.min())).astype(int)
        length = int(bins.max()) + 2  # a spare bin parts the end of one row from the start of the next
        keys, strides = keys * length + bins, np.append(strides * length, 1)
    occupied, own = np.unique(keys, return_inverse=True)
    sums = sums_by_label(own, np.column_stack([values * weights[:, None], weights]), len(occupied))
    for stride in strides:
        after = np.searchsorted(occupied, occupied + stride).clip(max=len(occupied) - 1)
        before = np.flatnonzero(occupied[after] == occupied + stride)
        given, taken = sums[before], sums[after[before]]
        sums[before] += _NEXT_BIN * taken
        sums[after[before]] += _NEXT_BIN * given
    return (sums[:, :-1] / sums[:, -1:].clip(1e-9))[own]
