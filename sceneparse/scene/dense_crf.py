"""A dense conditional random field (Krähenbühl and Koltun 2011): pixels that look alike vote on each other.

Its kernels are bilateral grids (Barron and Poole 2016), of which only the occupied bins are kept.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from sceneparse.core.geometry import Array, size_of

_OWN_DOUBT, _VOTES_DOUBT = 0.002, 0.02  # the least of each, so that no vote overrules a sure pixel
_NEXT_BIN = 0.3  # its weight, over a bin's own
_OWN, _BY_SURFACE, _BY_PLACE = 0.5, 0.3, 0.3  # weights of log odds
_SURFACE_BINS, _PLACE_BINS = (16, 3, 3), (16, 4, 4)  # in levels of 8-bit Lab
_PLACES = 20  # bins along the longer side
_CHROMA = 128 - 28, 128 + 44


class BilateralGrid:
    """Averages a map over the pixels whose coordinates are the same or next to each other.

    Args:
        coordinates: maps of small whole numbers from 0, which broadcast to one shape.
        groups: such a map, across whose values nothing is averaged.
    """

    def __init__(self, coordinates: Sequence[Array], groups: Array | int = 0) -> None:
        keys, strides = np.asarray(groups, np.int32), np.zeros(0, int)
        for values in coordinates:
            length = int(values.max()) + 2  # a spare bin parts the end of one row from the start of the next
            keys, strides = keys * length + values, np.append(strides * length, 1)
        taken = np.zeros(keys.max() + strides[0] + 1, bool)
        taken[keys] = True
        occupied = np.flatnonzero(taken)
        numbers = np.full(len(taken), len(occupied))  # all the empty bins share the last number
        numbers[occupied] = np.arange(len(occupied))
        self.bins = numbers[keys]
        self._neighbours = [(numbers[occupied - stride], numbers[occupied + stride]) for stride in strides]
        self._counts = self._blurred(np.bincount(self.bins.ravel()))

    def means(self, values: Array) -> Array:
        """One for each bin; `bins` has each pixel's."""
        return (self._blurred(np.bincount(self.bins.ravel(), values.ravel())) / self._counts).astype(np.float32)

    def _blurred(self, sums: Array) -> Array:
        for before, after in self._neighbours:
            padded = np.append(sums, 0)
            sums = sums + _NEXT_BIN * (padded[before] + padded[after])
        return sums


class DenseCrf:
    """Settles doubtful pixels of one RGB image by those of their colour: on the same surface, and nearby."""

    def __init__(self, image: Array, surfaces: Array) -> None:
        self.size = size_of(image)
        light, *chroma = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Lab))
        colour = light, *(channel.clip(*_CHROMA) - _CHROMA[0] for channel in chroma)
        place = [index * _PLACES // max(light.shape) for index in np.indices(light.shape, np.int32, sparse=True)]
        by_surface, by_place = (
            [channel // width for channel, width in zip(colour, widths, strict=True)]
            for widths in (_SURFACE_BINS, _PLACE_BINS)
        )
        self._kernels = (
            (_BY_SURFACE, BilateralGrid(by_surface, surfaces)),
            (_BY_PLACE, BilateralGrid([*place, *by_place])),
        )

    def __call__(self, probability: Array, bias: float) -> Array:
        """The probability after one round of mean field (two are no better), with `bias` added to its log odds."""
        odds = _OWN * _log_odds(probability, _OWN_DOUBT) + bias
        for weight, grid in self._kernels:
            odds += (weight * _log_odds(grid.means(probability), _VOTES_DOUBT))[grid.bins]
        return 1 / (1 + np.exp(-odds))


def _log_odds(probability: Array, doubt: float) -> Array:
    return np.log((probability + doubt) / (1 + doubt - probability))
