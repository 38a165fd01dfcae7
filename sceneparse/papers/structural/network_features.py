"""What the network's maps say of each pair of superpixels, whatever the pair's order."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, degrees_between, means_by_label, resized, size_of, unit
from sceneparse.core.model import Model
from sceneparse.core.records import Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.network import NetworkSource
from sceneparse.papers.structural.superpixels import Superpixels
from sceneparse.photo import Photo


def network_maps(photo: Photo, model: Model, settings: Settings) -> Evidence:
    """The evidence for the lens that the network reads from the photo."""
    source = NetworkSource(photo, model, settings)
    return source(source.guess()[1])


def network_features(superpixels: Superpixels, maps: Evidence) -> Array:
    """(pairs, 33): edges and steps along the border, and how the two superpixels differ."""
    labels, size = superpixels.labels, size_of(superpixels.labels)
    names = "normals", "depth", "edges", "embedding", "roles", "planarity", "uncertainty"
    normals, depth, edges, embedding, roles, planarity, uncertainty = (
        np.atleast_3d(resized(getattr(maps, name), size)) for name in names
    )
    geometry, doubt = [normals, np.log(depth), embedding, roles], np.dstack([planarity, np.log(uncertainty)])

    edges = np.dstack([edges, edges.max(-1)])
    nearby = cv2.dilate(edges, np.ones((5, 5), np.uint8))  # a border may run beside the edge that it stands for
    steps = np.dstack([_step(values, side) for values in geometry for side in (3, 9)])
    along = superpixels.along_borders(np.dstack([edges, nearby, steps, doubt]))

    def sides(values: Array) -> Array:
        return means_by_label(labels, values, labels.max() + 1)[superpixels.pairs.T]

    gaps = np.column_stack([np.linalg.norm(np.subtract(*sides(values)), axis=-1) for values in geometry])
    angle, inside = degrees_between(*unit(sides(normals))), sides(doubt)
    strength = along[:, 3], along[:, 7]
    contrast = along[:, 3] - superpixels.along_borders(cv2.blur(edges[..., 3], (11, 11)))[:, 0]
    columns = [np.log(along[:, :16] + 0.01), along[:, 16:], np.log(gaps + 0.01), angle, angle > 45, *strength]
    ranges = [inside.min(0), inside.max(0), contrast, sides(roles[..., 3]).min(0), sides(roles[..., 3]).max(0)]
    return np.column_stack([*columns, *ranges]).astype(np.float32)


def _step(values: Array, side: int) -> Array:
    """How far a map ranges within a square around each pixel."""
    ranges = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return np.linalg.norm(np.atleast_3d(ranges), axis=-1)
