"""Structural edges for users, and as evidence for a parse."""

from __future__ import annotations  # so that `help` shows short names for the types

from dataclasses import dataclass, replace

import cv2
import networkx as nx
import numpy as np

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, resized, size_of
from sceneparse.core.model import Model
from sceneparse.core.records import OCCLUDING, Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.network import HEAD
from sceneparse.papers.structural.classifier import layout_of, predict
from sceneparse.papers.structural.network_features import network_features, network_maps
from sceneparse.papers.structural.superpixels import ROWS, Superpixels, find_superpixels, texture_features
from sceneparse.photo import ImageInput, read_photo

TEXTURE_ONLY, WITH_MAPS = "edges", "network-edges"  # the two classifiers, as parts of a model


@dataclass(frozen=True, eq=False)
class StructuralEdges:
    """Superpixels of a photo, and how likely each border is one in 3D.

    Attributes:
        graph: a node for each superpixel, with its `pixels`. Edges carry the probabilities
            `connected` and `coplanar`, and their `length`.
        image: the photo at the working size of about 320x240, which all three arrays share.
        labels: each pixel's superpixel.
        edge_map: on borders, the probability of a fold or an occlusion; elsewhere 0.

    Example:
        >>> edges = sceneparse.structural_edges("docs/room.jpg", evidence="primitives")
        >>> edges.edge_map.shape == edges.labels.shape == edges.image.shape[:2]
        True
    """

    graph: nx.Graph
    image: Array
    labels: Array
    edge_map: Array


def structural_edges(
    image: ImageInput, *, evidence: str = "network", model: PathLike | None = None
) -> StructuralEdges:
    """A photo's superpixels, with the probability that each border is a fold or an occlusion and no mere pattern.

    Args:
        image: a path, bytes, a binary file, a PIL image or an RGB array.
        evidence: "network" draws and judges borders by the photo and the network's maps. "primitives" uses the
            published texture features alone, and needs no download.
        model: a folder of trained weights. One with a classifier or a network of its own, but no
            classifier for the network's maps, is judged by texture.

    Returns:
        The graph of superpixels and a map of their borders, at about 320x240.

    Raises:
        SceneParseError: if an input or the model cannot be used.

    Example:
        >>> edges = sceneparse.structural_edges("docs/room.jpg")
        >>> all(0 <= edge["coplanar"] <= edge["connected"] <= 1 for edge in edges.graph.edges.values())
        True
    """
    if not isinstance(evidence, str) or evidence not in ("network", "primitives"):
        raise InputError(f'evidence must be "network" or "primitives", not {evidence!r:.40}')
    photo, trained = read_photo(image), Model.open(model)
    if evidence == "network" and _reads_maps(trained):
        superpixels, probabilities = _classified(photo.working, trained, network_maps(photo, trained, Settings()))
    else:
        superpixels, probabilities = _classified(photo.working, trained)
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
    size = evidence.size if evidence.edges is None else size_of(evidence.edges)
    apart, seams = (
        resized(cv2.dilate(superpixels.drawn(1 - joined), np.ones((3, 3), np.uint8)), size)
        for joined in probabilities.T
    )
    edges = np.zeros((*seams.shape, 3), np.float32) if evidence.edges is None else evidence.edges.copy()
    edges[..., OCCLUDING] = np.maximum(edges[..., OCCLUDING], apart)
    return replace(evidence, edges=edges, seams=seams)


def _reads_maps(model: Model) -> bool:
    """A classifier of maps suits only the network that it was fitted on, and must not hide a folder's own."""
    return model.has(WITH_MAPS) or not (model.has(TEXTURE_ONLY) or model.has(HEAD))


def _classified(image: Array, model: Model, maps: Evidence | None = None) -> tuple[Superpixels, Array]:
    superpixels = find_superpixels(image, maps)
    if not len(superpixels.pairs):
        return superpixels, np.zeros((0, 2))
    features, rows = texture_features(superpixels)
    if maps is not None:
        features, rows = np.hstack([features, network_features(superpixels, maps)]), np.zeros_like(rows)
    arrays, bands = (model.arrays(TEXTURE_ONLY), ROWS) if maps is None else (model.arrays(WITH_MAPS), 1)
    return superpixels, predict(arrays.shaped(layout_of(arrays, features.shape[1], bands)), features, rows)
