"""A sensor's depth as evidence. Predicted evidence fills its holes and still says what things are."""

from dataclasses import replace

import cv2
import numpy as np

from sceneparse.core.geometry import Array, Size, resized, scaling, size_of, size_with_area
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import Evidence
from sceneparse.evidence.custom import FINEST_PIXELS
from sceneparse.evidence.depth_normals import normals_from_depth

_COARSEST_PIXELS = 256 * 192
_SMALL_HOLE = 3  # pixels; the neighbours of a smaller hole know more than a prediction does
_MEASURED_DEGREES, _UNKNOWN_DEGREES = 4, 20


def with_measured_depth(predicted: Evidence, metres: Array, K: Array, photo: Size) -> Evidence:
    """`metres` is 0 where missing, and `K` is that of the photo."""
    size = max(size_of(array) for array in predicted.maps().values())
    size = size if np.prod(size) > _COARSEST_PIXELS else size_with_area(photo, FINEST_PIXELS)
    geometry = Evidence(predicted.normals, predicted.depth, uncertainty=predicted.uncertainty)
    predicted = replace(predicted, **geometry.resized(size).maps())
    share = resized((metres > 0).astype(np.float32), size)
    inverse = resized(np.divide(1, metres, out=np.zeros_like(metres), where=metres > 0), size)
    seen = share > 0
    depth = nearest_filled(share / inverse.clip(1e-12), ~seen)
    known = cv2.distanceTransform((~seen).view(np.uint8), cv2.DIST_L2, 3) <= _SMALL_HOLE
    filling = None if predicted.depth is None else _through(predicted.depth, depth, seen)
    if known.mean() < 0.05:  # a few points make no surface, but they do fix the scale
        return replace(predicted, depth=filling)
    known = cv2.erode(known.view(np.uint8), np.ones((2 * _SMALL_HOLE + 1,) * 2, np.uint8)).view(bool) | seen
    # Beside a hole, a normal's window holds made-up depth.
    solid = cv2.erode(known.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    normals = normals_from_depth(depth, scaling(photo, size) @ K)
    uncertainty = _UNKNOWN_DEGREES if predicted.uncertainty is None else predicted.uncertainty
    return replace(
        predicted,
        normals=np.where(solid[..., None], normals, predicted.normals),
        depth=depth if filling is None else np.where(known, depth, filling),
        uncertainty=np.where(solid, _MEASURED_DEGREES, uncertainty).astype(np.float32),
        measured=share,
    )


def _through(predicted: Array, measured: Array, seen: Array) -> Array:
    """Predicted depth, rescaled smoothly so that it agrees with the measurements around it."""
    ratio = np.log(measured / predicted)
    overall = np.median(ratio[seen])
    small = size_with_area(size_of(seen), 1200)
    sums = resized(np.dstack([(ratio - overall).clip(-0.5, 0.5) * seen, seen]).astype(np.float32), small)
    sums = resized(cv2.GaussianBlur(sums, (0, 0), 2), size_of(seen))
    return predicted * np.exp(overall + sums[..., 0] / (sums[..., 1] + 0.02 * seen.mean()))
