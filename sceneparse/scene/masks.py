"""A soft mask of a surface's own material, which follows the photo's edges."""

import cv2
import numpy as np
from scipy.ndimage import binary_dilation

from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, dot, fit_within, means_by_label, resized, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role, Surface

_SIDE = 1024
_REACH = 0.012  # how far an outline may be from the true edge, in longer sides
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LIGHTNESS = 0.45  # shading changes lightness far more than hue


def soft_mask(parsed: Parsed, surface: Surface, photo: Array) -> Array:
    """Float32 from 0 to 1, at the photo's size."""
    small = resized(photo, fit_within(size_of(photo), _SIDE)).astype(np.float32) / 255
    size, labels = size_of(small), label_map(parsed, size_of(small))
    own, reach = labels == surface.id, max(1.0, _REACH * max(size))
    core = ~_grown(~own, own, reach / 2)
    if surface.role != Role.OBJECT and parsed.evidence.bare is not None:
        bare = resized(parsed.evidence.bare, size)
        core &= bare >= 0.75 * np.percentile(bare[own], 90) if own.any() else own
    core = core if core.any() else own
    lab = cv2.cvtColor(_blur(small, 0.6), cv2.COLOR_RGB2LAB) * np.array([_LIGHTNESS, 1, 1], np.float32)
    likeness = _likeness(lab, core, reach)
    # The material spreads from the core until an edge stops it. It may cross the outline a little,
    # except into floor, wall or ceiling, which can have the same paint and no edge between.
    objects = np.array([other.role == Role.OBJECT for other in parsed.surfaces])[labels]
    allowed = _grown(own, objects, reach) & (likeness > 0.3)
    slope = cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, _CROSS).sum(-1)
    even = slope < 2 + 3 * np.median(slope[core]) if core.any() else own
    count, fields = cv2.connectedComponents((allowed & even).view(np.uint8), connectivity=4)
    trusted = means_by_label(fields, core, count)[:, 0] > 0.5  # not a framed picture that the core laps into
    rough = likeness * _grown(_grown(core & (fields > 0) & trusted[fields], fields > 0, 4 * reach), allowed, 3)
    slopes, intercepts = _local_linear_fit(small, rough.astype(np.float32))
    mask = resized(intercepts, size_of(photo)).copy()
    for channel in range(3):
        mask += resized(slopes[..., channel] / 255, size_of(photo)) * photo[..., channel]
    return np.clip(mask * 1.2 - 0.1, 0, 1, out=mask)


def _grown(seeds: Array, through: Array, pixels: float) -> Array:
    return binary_dilation(seeds, iterations=max(1, round(pixels)), mask=through)


def _blur(array: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(array, (0, 0), sigma)


def _likeness(lab: Array, core: Array, reach: float) -> Array:
    """How near each colour is to that of the core around it, measured by the core's own variation."""
    if not core.any():
        return np.ones(core.shape, np.float32)
    coarse = max(2, core.shape[1] // 8), max(2, core.shape[0] // 8)
    likeness = np.ones(core.shape, np.float32)
    for spread in (8, 3, 1.5):  # wide at first, so that a picture cannot vouch for itself
        weights = (core * likeness**2)[..., None]
        sums = resized(np.dstack([lab * weights, weights]), coarse)
        sums = _blur(sums, spread * reach / 8) + 0.02 * _blur(sums, reach) + 1e-4 * sums.mean((0, 1))
        difference = lab - resized(sums[..., :3] / sums[..., 3:].clip(1e-12), size_of(core))
        distance = np.sqrt(dot(difference, difference))
        allowed = 3.5 * np.median(distance[core]) + 2 + 0.6 * spread
        likeness = (2.5 - 1.5 * distance / allowed).clip(0, 1).astype(np.float32)
    return likeness


def _local_linear_fit(guide: Array, target: Array) -> tuple[Array, Array]:
    """The guided filter's coefficients (He, Sun and Tang 2010): `target` as a local function of colour."""

    def mean(array: Array) -> Array:
        return cv2.blur(array.reshape(*target.shape, -1), (5, 5)).reshape(array.shape)

    colour, level = mean(guide), mean(target)
    covariance = mean(guide * target[..., None]) - colour * level[..., None]
    varies = np.abs(covariance).max(-1) > 1e-6
    spread = (
        mean(guide[..., :, None] * guide[..., None, :])[varies]
        - colour[varies][..., None] * colour[varies][:, None]
    )
    slopes = np.zeros_like(guide)
    slopes[varies] = np.linalg.solve(spread + 2e-4 * np.eye(3), covariance[varies][..., None])[..., 0]
    return mean(slopes), mean(level - dot(slopes, colour))
