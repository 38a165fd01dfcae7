"""Structural edges for users, and as evidence for a parse."""

from dataclasses import dataclass, replace

import cv2
import networkx as nx
import numpy as np

from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, resized
from sceneparse.core.model import Model
from sceneparse.core.records import OCCLUDING, Evidence
from sceneparse.evidence.structural.classifier import predict
from sceneparse.evidence.structural.superpixels import Superpixels, find_superpixels, pair_features
from sceneparse.photo import ImageInput, read_photo


@dataclass(frozen=True, eq=False)
class StructuralEdges:
    """Superpixels of a photo, and how likely each border is one in 3D.

    Attributes:
        graph: a node for each superpixel, with its `pixels`. Edges carry the probabilities
            `connected` and `coplanar`, and their `length`.
        image: the photo at the working size of about 320x240, which all three arrays share.
        labels: each pixel's superpixel.
        edge_map: on borders, the probability of a fold or an occlusion; elsewhere 0.
    """

    graph: nx.Graph
    image: Array
    labels: Array
    edge_map: Array


def structural_edges(image: ImageInput, *, model: PathLike | None = None) -> StructuralEdges:
    """Tells the borders of surfaces from those of patterns and shadows, with no network."""
    superpixels, probabilities = _classified(read_photo(image).working, Model.open(model))
    graph = nx.Graph()
    graph.add_nodes_from(
        (node, {"pixels": n}) for node, n in enumerate(np.bincount(superpixels.labels.flat).tolist())
    )
    lengths = np.bincount(superpixels.pair_of).tolist()
    for (a, b), (connected, coplanar), length in zip(
        superpixels.pairs.tolist(), probabilities.tolist(), lengths, strict=True
    ):
        graph.add_edge(a, b, connected=connected, coplanar=coplanar, length=length)
    return StructuralEdges(
        graph, superpixels.image, superpixels.labels, superpixels.drawn(1 - probabilities[:, 1])
    )


def with_structural_edges(evidence: Evidence, image: Array, model: Model) -> Evidence:
    """Adds `seams`, and occlusion wherever two superpixels are probably not connected."""
    superpixels, probabilities = _classified(image, model)
    apart, seams = (
        resized(cv2.dilate(superpixels.drawn(1 - joined), np.ones((3, 3), np.uint8)), evidence.size)
        for joined in probabilities.T
    )
    edges = np.zeros((*seams.shape, 3), np.float32) if evidence.edges is None else evidence.edges.copy()
    edges[..., OCCLUDING] = np.maximum(edges[..., OCCLUDING], apart)
    return replace(evidence, edges=edges, seams=seams)


def _classified(image: Array, model: Model) -> tuple[Superpixels, Array]:
    superpixels = find_superpixels(image)
    if not len(superpixels.pairs):
        return superpixels, np.zeros((0, 2))
    return superpixels, predict(model.arrays("edges"), *pair_features(superpixels))
