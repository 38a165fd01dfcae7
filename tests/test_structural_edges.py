from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import sceneparse
from sceneparse.evidence.structural.classifier import predict
from sceneparse.evidence.structural.superpixels import filter_responses, find_superpixels, pair_features
from sceneparse.learn.edge_labels import from_depth, from_scribbles
from sceneparse.learn.edges import fit_edges


def test_real_borders_are_judged_less_coplanar_than_patterns(room):
    edges = sceneparse.structural_edges(room.image)
    superpixels = find_superpixels(sceneparse.photo.read_photo(room.image).working)
    coplanar = from_depth(superpixels, room.truth)[:, 1] == 1
    said = np.array([edges.graph.edges[pair]["coplanar"] for pair in superpixels.pairs.tolist()])
    assert (said[coplanar, None] > said[~coplanar]).mean() > 0.7
    assert all(0 <= edge["coplanar"] <= edge["connected"] <= 1 for edge in edges.graph.edges.values())
    assert edges.edge_map.shape == edges.labels.shape


def test_features_ignore_the_order_of_a_pair(room):
    superpixels = find_superpixels(room.image)
    swapped = replace(superpixels, pairs=superpixels.pairs[:, ::-1], sides=superpixels.sides[::-1])
    assert np.array_equal(pair_features(superpixels)[0], pair_features(swapped)[0])
    assert filter_responses(room.image).shape[-1] == 17


@pytest.mark.parametrize("background", ["white", (0, 0, 0, 0)])
def test_strokes_of_one_colour_join_superpixels(background):
    bands = np.repeat([0, 80, 160, 240], 80).astype(np.uint8)
    superpixels = find_superpixels(np.broadcast_to(bands[:, None], (240, 320, 3)).copy())
    strokes = Image.new("RGBA", (640, 480), background)
    ImageDraw.Draw(strokes).line((40, 100, 280, 100), "red", 5)
    ImageDraw.Draw(strokes).line((300, 300, 440, 300), "blue", 5)
    labels = from_scribbles(superpixels, np.asarray(strokes))
    first, last = superpixels.labels[0, 0], superpixels.labels[0, -1]
    assert labels[(superpixels.pairs == first).any(1)].tolist() == [[1, 1]]
    assert labels[(superpixels.pairs == last).any(1)].tolist() == [[-1, -1]]
    assert (labels == 0).any()


@pytest.mark.parametrize("svm", [False, True])
def test_stored_arrays_reproduce_each_rows_own_rule(svm):
    random = np.random.default_rng(0)
    features, rows = random.normal(size=(4400, 4)), np.arange(4400) % 11
    signal = np.linalg.norm(features[:, :2], axis=1) - 1.2 if svm else features[:, 0]
    labels = np.column_stack([signal * (-1) ** rows > 0] * 2)
    arrays = fit_edges(features[:3300], rows[:3300], labels[:3300], 0, svm=svm)
    assert ((predict(arrays, features[3300:], rows[3300:]) > 0.5) == labels[3300:]).mean() > 0.88
