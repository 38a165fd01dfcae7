"""Soft masks of each surface's own material.

A model says what each superpixel shows, and minimum cuts put the outlines on the photo's edges. Outlines that
are nearly straight are then ruled, and a guided filter gives them their opacity at full size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sceneparse.core.dense import label_map, margin_map
from sceneparse.core.geometry import Array, Size, resized, scaling, size_of, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role, Surface
from sceneparse.masks.enlarging import Block, enlarged_part
from sceneparse.masks.features import MATERIALS
from sceneparse.masks.guided_filter import GuidedFilter
from sceneparse.masks.labelling import MASKS, log_shares, materials_of, objects_of, smoothed
from sceneparse.masks.ruling import ruled
from sceneparse.masks.superpixels import WORKING_PIXELS, Superpixels
from sceneparse.masks.trim import Trim

_RADIUS, _NOISE = 2, 6.0  # of the guided filter
_KEPT = 0.45  # of the outline as it was; where the photo has no edge, the filter alone would only blur it
_CONTRAST = 2.0  # cuts off the faint halo that the filter leaves
_OPACITIES = np.arange(256, dtype=np.float32) / 255
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class _Material:
    """What the surfaces of one role are made of, wherever it shows."""

    opacity: Array  # uint8, at the photo's size
    small: Array  # float32, at the working size


class Masks:
    """The masks of one scene. Surfaces of one role share one refined map, which they divide among them."""

    def __init__(self, parsed: Parsed, photo: Array) -> None:
        self.parsed, self.photo = parsed, photo
        self._size = min(size_with_area(parsed.size, WORKING_PIXELS), parsed.size)
        self._materials: dict[Role, _Material] = {}
        self._owners: dict[Role, Array] = {}

    def __call__(self, surfaces: Sequence[Surface]) -> Array:
        """(height, width) float32 from 0 to 1: the sum of their masks."""
        mask = np.zeros(self.photo.shape[:2], np.float32)
        for role in {surface.role for surface in surfaces} - {Role.MARGIN}:
            material, own = self._material(role), self._chosen([s for s in surfaces if s.role == role])
            if own.sum() == sum(surface.role == role for surface in self.parsed.surfaces):
                mask += cv2.LUT(material.opacity, _OPACITIES)
                continue
            if role not in self._owners:
                self._owners[role] = self.nearest([s for s in self.parsed.surfaces if s.role == role])
            # Blurring and enlarging are linear, so the shares of neighbours still sum to one.
            share = cv2.GaussianBlur(own.astype(np.float32)[self._owners[role]], (3, 3), 0.6)
            shown = cv2.dilate((material.small * share > 0).view(np.uint8), _NEIGHBOURS, iterations=3)
            if shown.any():
                block = _block_of(cv2.boundingRect(shown), self._size, self.parsed.size)
                opacity = cv2.LUT(material.opacity[block], _OPACITIES)
                mask[block] += opacity * np.minimum(enlarged_part(share, self.parsed.size, block), 1)
        return mask

    def small(self, role: Role, size: Size) -> Array:
        """The mask of all the surfaces of a role, shrunk."""
        return resized(self._material(role).small, size)

    def nearest(self, surfaces: Sequence[Surface]) -> Array:
        """At the working size: the id of the nearest of some surfaces."""
        outside = ~self._chosen(surfaces)[self._labels]
        _, nearest = cv2.distanceTransformWithLabels(
            outside.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        return np.append(surfaces[0].id, self._labels[~outside])[nearest]  # seeds count from 1, row by row

    def _chosen(self, surfaces: Sequence[Surface]) -> Array:
        return np.isin(np.arange(len(self.parsed.surfaces)), [surface.id for surface in surfaces])

    def _material(self, role: Role) -> _Material:
        if role not in self._materials:
            self._materials[role] = self._refined(role)
        return self._materials[role]

    @cached_property
    def _labels(self) -> Array:
        return label_map(self.parsed, self._size)

    @cached_property
    def guide(self) -> Array:
        """The photo at the working size."""
        return resized(self.photo, self._size)

    @cached_property
    def _specks(self) -> Superpixels:
        return Superpixels(self.guide)

    @cached_property
    def _shares(self) -> Array:
        """At the superpixels' size: a channel for each of `MATERIALS`, and one for all else."""
        specks, weights = self._specks, self.parsed.part(MASKS)
        logs = log_shares(self.parsed, specks, self._labels, weights)
        materials = materials_of(logs, specks.adjacency, weights).astype(np.int8).take(specks.labels)
        shares, lines = ruled(smoothed(materials, self.parsed), specks)
        if (classes := self.parsed.evidence.classes) is not None:
            Trim(shares, self.parsed, classes, self._labels, specks).remove(lines)
        return shares

    @cached_property
    def _filter(self) -> GuidedFilter:
        return GuidedFilter(self.guide, _RADIUS, _NOISE)

    @cached_property
    def _margins(self) -> Array | None:
        if len(self.parsed.solid_surfaces) == len(self.parsed.surfaces):
            return None
        return margin_map(self.parsed, label_map(self.parsed, self.parsed.size))

    def _refined(self, role: Role) -> _Material:
        if role in MATERIALS:
            share = cv2.extractChannel(self._shares, MATERIALS.index(role))
        else:
            chosen = objects_of(self.parsed, self._specks, self._labels, self.parsed.part(MASKS))
            share = chosen.astype(np.float32)[self._specks.labels]
        coefficients = self._filter.coefficients(share := resized(share, self._size))
        coefficients[3] += _KEPT * (cv2.GaussianBlur(share, (0, 0), 0.9) - 0.5)
        values = _steepened(self._filter.applied(coefficients))
        opacity = _at_full_size(values, coefficients, self.photo)
        if self._margins is not None:
            opacity[self._margins] = 0
        return _Material(opacity, values)


def _steepened(values: Array) -> Array:
    return np.clip((values - 0.5) * _CONTRAST + 0.5, 0, 1)


def _at_full_size(values: Array, coefficients: list[Array], photo: Array) -> Array:
    """Uint8 `values` at the photo's size. Along their edges the photo's own pixels go through the filter."""
    levels, size = (values * 255 + 0.5).astype(np.uint8), size_of(photo)
    if size_of(values) == size:
        return levels
    opacity, edges = resized(levels, size), cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    pixels = np.flatnonzero(cv2.resize(edges, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0)
    if len(pixels):
        pixels = np.resize(pixels, (len(pixels) // 4096 + 1, 4096))  # `remap` takes no side over 32,767
        to_small = scaling(size, size_of(values)).astype(np.float32)
        y, x = (part.astype(np.float32) for part in np.divmod(pixels, size[0]))
        places = x * to_small[0, 0] + to_small[0, 2], y * to_small[1, 1] + to_small[1, 2]
        local = cv2.remap(cv2.merge(coefficients), *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colours = photo.reshape(-1, 3).take(pixels, 0)
        filtered = sum((local[..., i] * colours[..., i] for i in range(3)), local[..., 3])
        opacity.ravel()[pixels] = _steepened(filtered) * 255 + 0.5
    return opacity


def _block_of(box: tuple[int, ...], small: Size, size: Size) -> Block:
    """Where `box` (left, top, width, height) lies once a map is enlarged from `small` to `size`."""
    zoom = np.divide(size, small)
    left, top = np.floor(zoom * box[:2]).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(zoom * np.add(box[:2], box[2:])).astype(int), size).tolist()
    return np.s_[top:bottom, left:right]
