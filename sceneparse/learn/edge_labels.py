"""Which neighbouring superpixels are connected and coplanar, from depth or from scribbles."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sceneparse.core.geometry import Array, degrees_between, means_by_label, resized, resized_labels, size_of, unit
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.evidence.network import network_checksums
from sceneparse.learn.cache import cached, cached_reference, fingerprint, key_of
from sceneparse.learn.dataset import SCRIBBLES, Frame
from sceneparse.learn.reference import UNKNOWN, Reference
from sceneparse.papers.structural.network_features import network_features, network_maps
from sceneparse.papers.structural.superpixels import Superpixels, find_superpixels, texture_features
from sceneparse.photo import read_photo


def labelled_pairs(frame: Frame, cache: Path, model: Model | None = None) -> dict[str, Array]:
    """`features`, `rows` and (pairs, 2) `labels` of the pairs that have labels. Scribbles overrule depth.

    With a `model`, its network's maps give further features.
    """

    def compute() -> dict[str, Array]:
        photo = read_photo(frame.image())
        maps = network_maps(photo, model, Settings(threads=1)) if model else None
        superpixels = find_superpixels(photo.working, maps)
        labels = np.full((len(superpixels.pairs), 2), UNKNOWN)
        if frame.has_depth:
            labels = from_depth(superpixels, cached_reference(frame, cache))
        if frame.path(SCRIBBLES).exists():
            drawn = from_scribbles(superpixels, np.array(Image.open(frame.path(SCRIBBLES)).convert("RGBA")))
            labels = np.where(drawn == UNKNOWN, labels, drawn)
        features, rows = texture_features(superpixels)
        if maps:
            features = np.hstack([features, network_features(superpixels, maps)])
        known = labels[:, 0] != UNKNOWN
        return {"features": features[known], "rows": rows[known], "labels": labels[known] > 0}

    key = key_of(fingerprint(frame), network_checksums(model)) if model else fingerprint(frame)
    return cached(cache / "pairs" / f"{key}.npz", compute)


def from_depth(superpixels: Superpixels, reference: Reference) -> Array:
    labels = superpixels.labels
    size, slack = size_of(labels), np.ones((5, 5), np.uint8)  # depth and colour edges are a little apart
    convex, concave, jump = superpixels.along_borders(cv2.dilate(resized(reference.edges, size), slack)).T
    normals = unit(means_by_label(labels, resized(reference.normals, size), labels.max() + 1))
    bends = (np.maximum(convex, concave) > 0.4) | (degrees_between(*normals[superpixels.pairs.T]) > 45)
    valid = superpixels.along_borders(resized_labels(reference.valid, size))[:, 0] > 0.8
    return np.where(valid[:, None], np.column_stack([jump < 0.4, (jump < 0.4) & ~bends]), UNKNOWN)


def from_scribbles(superpixels: Superpixels, strokes: Array) -> Array:
    """Strokes of one colour join the superpixels that they touch; superpixels under different colours are apart.

    The commonest colour, and anything see-through, is background. The soft rim of a stroke is ignored.
    """
    packed = np.where(strokes[..., 3] > 127, strokes[..., :3].astype(int) @ [65536, 256, 1], -1)
    colours, counts = np.unique(packed, return_counts=True)
    inked = (packed >= 0) & (packed != colours[counts.argmax()])
    corner = packed[:-1, :-1]
    solid = (
        inked[:-1, :-1] & (corner == packed[1:, :-1]) & (corner == packed[:-1, 1:]) & (corner == packed[1:, 1:])
    )
    inks = np.unique(corner[solid] if solid.any() else packed[inked])
    under, count = resized_labels(superpixels.labels, size_of(strokes)), superpixels.labels.max() + 1
    touches = np.stack([np.zeros(count), *(np.bincount(under[packed == ink], minlength=count) for ink in inks)])
    a, b = touches.argmax(0)[superpixels.pairs.T]
    return np.where((a > 0) & (b > 0), a == b, UNKNOWN)[:, None].repeat(2, 1)
