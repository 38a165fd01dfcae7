from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from rooms import write_frames

import sceneparse
from sceneparse.core.model import Model, save_part, start_folder
from sceneparse.learn.dataset import read_frames
from sceneparse.learn.edge_labels import from_depth, from_scribbles
from sceneparse.learn.edges import fit_edges, fit_network_edges
from sceneparse.papers.structural.classifier import predict
from sceneparse.papers.structural.network_features import network_features, network_maps
from sceneparse.papers.structural.superpixels import filter_responses, find_superpixels, texture_features


@pytest.mark.parametrize(("evidence", "least"), [("network", 0.9), ("primitives", 0.7)])
def test_real_borders_are_judged_less_coplanar_than_patterns(room, evidence, least):
    edges = sceneparse.structural_edges(room.image, evidence=evidence)
    photo = sceneparse.photo.read_photo(room.image)
    maps = network_maps(photo, Model.open(), sceneparse.Settings()) if evidence == "network" else None
    superpixels = find_superpixels(photo.working, maps)
    coplanar = from_depth(superpixels, room.truth)[:, 1] == 1
    said = np.array([edges.graph.edges[pair]["coplanar"] for pair in superpixels.pairs.tolist()])
    assert (said[coplanar, None] > said[~coplanar]).mean() > least
    assert all(0 <= edge["coplanar"] <= edge["connected"] <= 1 for edge in edges.graph.edges.values())
    assert edges.edge_map.shape == edges.labels.shape


def test_superpixels_part_at_a_corner_that_only_the_maps_show():
    left = np.broadcast_to(np.arange(320) < 130, (240, 320))
    maps = sceneparse.Evidence(
        np.where(left[..., None], [0.7, 0, -0.7], [-0.7, 0, -0.7]), embedding=np.zeros((2, 2, 1))
    )
    white = np.full((240, 320, 3), 240, np.uint8)
    labels = find_superpixels(white, maps).labels
    assert not find_superpixels(white).labels.any() and not set(labels[:, :127].flat) & set(labels[:, 133:].flat)


def test_the_published_features_need_no_encoder(room, monkeypatch):
    monkeypatch.setattr("sceneparse.evidence.network._network", None)
    assert sceneparse.structural_edges(room.image, evidence="primitives").edge_map.any()
    with pytest.raises(sceneparse.InputError, match="evidence"):
        sceneparse.structural_edges(room.image, evidence="texture")


def test_a_classifier_of_maps_is_fitted_stored_and_used(room, tmp_path):
    frames = read_frames(write_frames(tmp_path / "frames", 2))
    arrays = fit_network_edges(frames, Model.open(), tmp_path / "cache", 0, 1)
    start_folder(tmp_path)
    save_part(tmp_path, "network-edges", arrays, "two rooms")
    own, shipped = (sceneparse.structural_edges(room.image, model=folder).edge_map for folder in (tmp_path, None))
    assert 0.4 < np.corrcoef(own[own > 0], shipped[own > 0])[0, 1] < 0.999


def test_features_ignore_the_order_of_a_pair(room, predicted):
    superpixels = find_superpixels(room.image)
    swapped = replace(superpixels, pairs=superpixels.pairs[:, ::-1], sides=superpixels.sides[::-1])
    assert np.array_equal(texture_features(superpixels)[0], texture_features(swapped)[0])
    assert np.array_equal(*(network_features(pairs, predicted.evidence) for pairs in (superpixels, swapped)))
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
