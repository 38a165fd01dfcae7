"""Soft masks of each surface's own material.

The evidence says roughly where a material is, and pixels of one colour settle each other's doubts. A watershed
moves the outline onto the photo's edges, and a guided filter gives those their opacity at full size.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from skimage.morphology import skeletonize

from sceneparse.core.classes import CHANNEL, CLASS_ROLES
from sceneparse.core.dense import label_map, margin_map
from sceneparse.core.geometry import Array, Size, resized, resized_labels, scaling, size_of, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import OBJECT, Role, Surface
from sceneparse.scene.dense_crf import DenseCrf
from sceneparse.scene.guided_filter import GuidedFilter

_VOTING_PIXELS, _FLOOD_PIXELS, _FILTER_PIXELS = 288 * 216, 560 * 420, 960 * 720
_SURE, _THIN_SURE = 0.55, 0.75  # the probabilities at which a broad region, and a thin one, seeds the flood
_WALL_BIAS = 0.3  # log odds: the network is slower to say wall than people are
_BARE = 0.65  # the probability of wall or ceiling at which the polygons say which
_SLACK = 0.002  # how far the evidence's edges may be from the photo's, in longer sides
_CORNICE = 0.008  # how near to each other the polygons of wall and ceiling seed the flood
_RADIUS, _NOISE = 3, 6.0  # of the guided filter
_CONTRAST = 2.0  # cuts off the faint halo that the filter leaves
_REACH = 0.02  # how far an object may stand out of its polygon, in longer sides
_CARPET = 0.8  # a rug that hides this share of the floor is the flooring
_OVERHEAD = {Role.WALL: Role.CEILING, Role.CEILING: Role.WALL}
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class _Material:
    """What the surfaces of one role are made of, wherever it shows."""

    opacity: Array  # uint8, at the photo's size
    present: Array  # bool, at the working size: true wherever `opacity` may be above zero
    owners: Array  # at the working size: the nearest surface of the role


class Masks:
    """The masks of one scene. Surfaces of one role share one refined map, which they divide among them."""

    def __init__(self, parsed: Parsed, photo: Array) -> None:
        self._parsed, self._photo = parsed, photo
        self._size = min(size_with_area(parsed.size, _FILTER_PIXELS), parsed.size)
        self._materials: dict[Role, _Material] = {}

    def __call__(self, surface: Surface) -> Array:
        """(height, width) float32 from 0 to 1."""
        mask = np.zeros(self._photo.shape[:2], np.float32)
        if surface.role == Role.MARGIN:
            return mask
        if surface.role not in self._materials:
            self._materials[surface.role] = self._material(surface.role)
        material = self._materials[surface.role]
        # Blurring and enlarging are linear, so the shares of neighbours still sum to one.
        share = cv2.GaussianBlur((material.owners == surface.id).astype(np.float32), (3, 3), 0.6)
        shown = cv2.dilate((material.present & (share > 0)).view(np.uint8), _NEIGHBOURS)
        if shown.any():
            window, share = _enlarged_within(share, cv2.boundingRect(shown), self._parsed.size)
            mask[window] = cv2.multiply(share, material.opacity[window], scale=1 / 255, dtype=cv2.CV_32F)
            np.minimum(mask[window], 1, out=mask[window])
        return mask

    @cached_property
    def _labels(self) -> Array:
        return label_map(self._parsed, self._size)

    @cached_property
    def _guide(self) -> Array:
        return resized(self._photo, self._size)

    @cached_property
    def _crf(self) -> DenseCrf:
        size = size_with_area(self._size, _VOTING_PIXELS)
        return DenseCrf(resized(self._guide, size), resized_labels(self._labels, size))

    @cached_property
    def _relief(self) -> Array:
        return cv2.GaussianBlur(resized(self._guide, size_with_area(self._size, _FLOOD_PIXELS)), (0, 0), 0.9)

    @cached_property
    def _filter(self) -> GuidedFilter:
        return GuidedFilter(self._guide, _RADIUS, _NOISE)

    @cached_property
    def _margins(self) -> Array | None:
        if len(self._parsed.solid_surfaces) == len(self._parsed.surfaces):
            return None
        return margin_map(self._parsed, label_map(self._parsed, self._parsed.size))

    def _material(self, role: Role) -> _Material:
        outside = np.array([surface.role != role for surface in self._parsed.surfaces])[self._labels]
        distance, nearest = cv2.distanceTransformWithLabels(
            outside.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        owners = np.append(-1, self._labels[~outside])[nearest]  # OpenCV numbers the seeds from 1, row by row
        small = (resized_labels(a, self._crf.size) for a in (self._labels, distance / max(self._size)))
        values = self._crf(_probability(self._parsed, role, *small), _WALL_BIAS * (role == Role.WALL))
        seeds = _seeds(resized(values, size_of(self._relief)))
        if role in _OVERHEAD:
            seeds = np.where((stated := self._cornice_seeds(role)) > 0, stated, seeds)
        coefficients = self._filter.coefficients(resized(_flooded(seeds, self._relief), self._size))
        values = _steepened(self._filter.applied(coefficients))
        opacity = _at_full_size(values, coefficients, self._photo)
        if self._margins is not None:
            opacity[self._margins] = 0
        return _Material(opacity, cv2.dilate(values, _NEIGHBOURS, iterations=2) > 0, owners)

    def _cornice_seeds(self, role: Role) -> Array:
        """Where bare wall meets bare ceiling the photo may show no edge, but the polygons have a straight one."""
        size, classes = size_of(self._relief), self._parsed.evidence.classes
        labels, other = resized_labels(self._labels, size), _OVERHEAD[role]
        theirs, own = (
            np.array([s.role == r for s in self._parsed.surfaces], np.uint8)[labels] for r in (other, role)
        )
        near = cv2.dilate(own, _disc(size, _CORNICE)) & cv2.dilate(theirs, _disc(size, _CORNICE))
        if classes is not None:
            near &= resized(classes[..., CHANNEL[role]] + classes[..., CHANNEL[other]], size) > _BARE
        return near * (cv2.erode(theirs, _NEIGHBOURS) + 2 * cv2.erode(own, _NEIGHBOURS))


def _probability(parsed: Parsed, role: Role, labels: Array, distance: Array) -> Array:
    """That each pixel shows the role's own material. `distance` is from its polygons, in longer sides."""
    evidence, size, inside = parsed.evidence, size_of(labels), (distance == 0).astype(np.float32)
    if (classes := evidence.classes) is None:
        if role == Role.OBJECT or evidence.bare is None:
            return inside
        return inside * _relative_bareness(resized(evidence.bare, size), labels, distance == 0)
    if role == Role.OBJECT:
        # Within its polygon a picture or a door is the object too; beside it, only furniture is.
        own = 1 - classes[..., : CHANNEL["ceiling"] + 1].sum(-1)
        furniture = classes[..., np.equal(CLASS_ROLES, OBJECT)].sum(-1)
        beside = resized(furniture, size) * (distance < _REACH)
        return np.where(distance == 0, resized(own, size), beside)
    own, rug = classes[..., CHANNEL[role]], classes[..., CHANNEL["rug"]]
    if role == Role.FLOOR:
        return resized(own + rug * (rug.sum() > _CARPET * (own + rug).sum()), size)
    # The network wavers between wall and ceiling on a slope or a beam, so each polygon is all one or the other.
    either = resized(own + classes[..., CHANNEL[_OVERHEAD[role]]], size)
    decided = np.array([surface.role in _OVERHEAD for surface in parsed.surfaces])[labels]
    return np.where(decided, either * inside, resized(np.ascontiguousarray(own), size))


def _relative_bareness(bare: Array, labels: Array, wanted: Array) -> Array:
    """`bare` over its level on the barest tenth of each surface, which a carpet or a tiled wall keeps low."""
    levels = np.ones(labels.max() + 1, np.float32)
    for label in np.unique(labels[wanted]):
        levels[label] = max(0.1, np.percentile(bare[labels == label], 90))
    return np.minimum(bare / levels[labels], 1)


def _disc(size: Size, radius: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius * max(size)) + 1,) * 2)


def _seeds(probability: Array) -> Array:
    """2 well inside the material, 1 well outside it, and 0 where the photo is to decide."""
    seeds, disc = np.zeros(probability.shape, np.int32), _disc(size_of(probability), _SLACK)
    for number, side in ((1, 1 - probability), (2, probability)):
        broad = cv2.erode((side > _SURE).view(np.uint8), disc)
        # Erosion leaves nothing of a chair's leg, so its middle line is a seed.
        thin = (side > _THIN_SURE) & (cv2.dilate(broad, disc, iterations=2) == 0)
        seeds[(broad > 0) | skeletonize(thin)] = number
    return seeds


def _flooded(seeds: Array, relief: Array) -> Array:
    """0 or 1: a watershed from the two kinds of seed, which meet at the strongest edge between them."""
    # OpenCV spends the outermost pixels, and a line between the basins, on borders.
    padded = [cv2.copyMakeBorder(array, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for array in (relief, seeds)]
    basins = cv2.watershed(*padded)[1:-1, 1:-1]
    return np.where(basins < 0, 0.5, basins == 2).astype(np.float32)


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


def _enlarged_within(values: Array, box: tuple[int, ...], size: Size) -> tuple[tuple[slice, slice], Array]:
    """Where `box` (left, top, width, height) lies once `values` is enlarged to `size`, and what it holds there."""
    zoom = np.divide(size, size_of(values))
    left, top = np.floor(zoom * box[:2]).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(zoom * np.add(box[:2], box[2:])).astype(int), size).tolist()
    to_small = scaling(size, size_of(values)) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(values, to_small[:2], (right - left, bottom - top), None, flags, cv2.BORDER_REPLICATE)
    return np.s_[top:bottom, left:right], part
