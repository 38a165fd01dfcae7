"""Regions of the photo with the evidence summed inside them and along their borders, so that merging is adding."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from sceneparse.core.geometry import Array, dot, sums_by_label
from sceneparse.core.raster import border_pixels, unique_pairs
from sceneparse.evidence.complete import CompleteEvidence

# By facet number plus one: vectors about 1.4 apart, and 0 for no facet.
FACET_CODES = (
    np.random.default_rng(0).normal(0, 8**-0.5, (101, 8)).astype(np.float32) * (np.arange(101) > 0)[:, None]
)


@dataclass(frozen=True, eq=False)
class Sums:
    """A row for each pixel, region or border. Its first column counts pixels, and the others have names."""

    values: Array
    columns: Mapping[str, slice]

    @classmethod
    def of(cls, maps: Mapping[str, Array]) -> "Sums":
        """A row for each pixel of maps that share a size."""
        parts = [np.atleast_3d(array) for array in maps.values()]
        values = np.concatenate([np.ones_like(parts[0][..., :1]), *parts], -1, dtype=np.float32)
        bounds = pairwise(np.cumsum([1, *(part.shape[-1] for part in parts)]).tolist())
        return cls(values.reshape(-1, values.shape[-1]), {n: slice(*b) for n, b in zip(maps, bounds, strict=True)})

    @property
    def counts(self) -> Array:
        return self.values[:, 0]

    def means(self) -> dict[str, Array]:
        """(rows, channels) for each name."""
        means = self.values / np.maximum(self.values[:, :1], 1e-6)
        return {name: means[:, columns] for name, columns in self.columns.items()}

    def are_apart(self, a: Array, b: Array) -> Array:
        """Whether of regions `a` and `b` one is surely the floor, and the other surely above it."""
        elevation = self.values[:, self.columns["elevation"].start] / self.counts.clip(1)
        return elevation[a] * elevation[b] < -0.25

    def grouped(self, groups: Array, count: int) -> "Sums":
        return replace(self, values=sums_by_label(groups, self.values, count))

    def combined(self, members: Array) -> "Sums":
        """A row for each row of `members`, which says what rows it adds up."""
        return replace(self, values=members.astype(np.float32) @ self.values)


@dataclass(frozen=True, eq=False)
class Regions:
    inside: Sums
    pairs: Array  # (n, 2) neighbours
    borders: Sums  # a row for each pair

    def __len__(self) -> int:
        return len(self.inside.values)

    @classmethod
    def of(cls, labels: Array, count: int, pixels: Sums, steps: Sums) -> "Regions":
        first, second = border_pixels(labels)
        pairs, rows = unique_pairs(labels.flat[first], labels.flat[second])
        along = replace(steps, values=np.maximum(steps.values.take(first, 0), steps.values.take(second, 0)))
        return cls(pixels.grouped(labels, count), pairs, along.grouped(rows, len(pairs)))

    def merged(self, groups: Array) -> "Regions":
        """`groups` gives each region its new number, with no gaps."""
        ends = groups[self.pairs]
        apart = ends[:, 0] != ends[:, 1]
        pairs, rows = unique_pairs(*ends[apart].T)
        borders = replace(self.borders, values=self.borders.values[apart]).grouped(rows, len(pairs))
        return Regions(self.inside.grouped(groups, groups.max() + 1), pairs, borders)

    def unions(self, members: Array) -> "Regions":
        """A region for each row of `members`. Two are neighbours if they share a border and do not overlap."""
        border, a, b = between_unions(members, self.pairs)
        pairs, rows = unique_pairs(a, b)
        borders = replace(self.borders, values=self.borders.values[border]).grouped(rows, len(pairs))
        return Regions(self.inside.combined(members), pairs, borders)


def between_unions(members: Array, sides: Array) -> tuple[Array, Array, Array]:
    """Every border, with each pair of disjoint rows of `members` that hold its first and its second side."""
    first, second = members.T[sides[:, 0]], members.T[sides[:, 1]]
    border, a = np.nonzero(first & ~second)
    disjoint = members.astype(np.float32) @ members.T.astype(np.float32) == 0
    row, b = np.nonzero(second[border] & disjoint[a])
    return border[row], a[row], b


def pixel_sums(maps: CompleteEvidence) -> Sums:
    """What is summed inside regions. Squares give spreads, and products with inverse depth a plane's fit."""
    x, y, inverse = maps.rays[..., 0], maps.rays[..., 1], 1 / maps.depth
    inverse /= inverse.mean()  # so that the scale of the scene does not matter, and float32 will do
    embedding, instances, colours = (
        a - a.reshape(inverse.size, -1)[::97].mean(0) for a in (maps.embedding, maps.instances, maps.colours / 30)
    )
    frame = np.pad(np.zeros(np.subtract(inverse.shape, 2), np.float32), 1, constant_values=1)
    return Sums.of(
        {
            "rays": maps.rays,
            "moments": np.dstack([x * x, x * y, y * y]),
            "inverse depth": inverse,
            "depth moments": np.dstack([x * inverse, y * inverse, inverse * inverse]),
            "normals": maps.normals,
            "roles": maps.roles,
            "embedding": embedding,
            "instances": instances,
            "colours": colours,
            "squares": np.dstack([dot(a, a) for a in (embedding, instances, colours)]),
            "facets": FACET_CODES[maps.facets + 1],
            "uncertainty": maps.uncertainty / 20,
            "planarity": maps.planarity,
            "measured": maps.measured,
            "on facet": maps.facets >= 0,
            "on frame": frame,
            "edges": maps.edges,
            "elevation": maps.elevation,
            "classes": maps.classes,
        }
    )


def step_sums(maps: CompleteEvidence) -> Sums:
    """What is summed along borders: the edge evidence, and how fast each map changes."""

    def slope(array: Array) -> Array:
        across, down = (np.atleast_3d(cv2.Sobel(array, -1, *order, ksize=1)) for order in ((1, 0), (0, 1)))
        return np.sqrt(dot(across, across) + dot(down, down))

    changing = {
        "embedding": maps.embedding / 3,
        "instances": maps.instances / 3,
        "normals": maps.normals,
        "roles": maps.roles,
        "depth": 5 * np.log(maps.depth) * ("depth" in maps.given),
        "colours": maps.colours / 30,
    }
    facets = (
        cv2.morphologyEx((maps.facets + 1).astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    )
    slopes = {name: slope(array).clip(max=2) for name, array in changing.items()}
    return Sums.of(slopes | {"edges": maps.edges, "seams": maps.seams, "facets": facets})
