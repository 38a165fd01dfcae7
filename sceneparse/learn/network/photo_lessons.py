"""Lessons from unlabelled photos, labelled by models that take more care than a parse can.

Two networks name each pixel, and the planes have been through the program and the photo's vanishing points.
So the network learns to say at a glance what all of them would.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from sceneparse.cells.graph import cell_graph
from sceneparse.cells.region_cells import region_cells
from sceneparse.core.classes import CHANNEL
from sceneparse.core.dense import depth_map, label_map, normal_map
from sceneparse.core.detail import FINE
from sceneparse.core.geometry import Array, degrees_between, means_by_label, resized, scaling, size_of, unit
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.known import Known
from sceneparse.intake.view import PinholeView, pinhole_view
from sceneparse.learn.cache import key_of, stored
from sceneparse.learn.network.lessons import EXACT_ROWS, Lesson
from sceneparse.learn.observing import SETTINGS
from sceneparse.learn.reference import UNKNOWN
from sceneparse.photo import read_photo
from sceneparse.room.scale import with_estimated_scale
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import decode_cells

_CLOSER = replace(FINE, patches=32 * 24)
_SURE = 0.55  # a probability: a patch whose best class has less gets no label
_TRIM_ODDS = 3  # NYU draws trim as wall, so a model is too slow to say it
_AGREEING = 20  # degrees between a plane and the evidence


def photo_lesson(path: Path, teacher: Model, second_opinion: Callable[[Array], Array], cache: Path) -> Path:
    """Stores a photo's lesson. It teaches classes, normals, depth and the lens, but not surfaces or objects.

    `second_opinion` gives an image's classes too, and counts as much as the `teacher`.
    """

    def compute() -> dict[str, Array]:
        view = pinhole_view(read_photo(path), Known(), "network", teacher, SETTINGS, FINE)
        image, evidence, parsed = view.photo.working, view.evidence, _parsed(view, teacher)
        size, shape = size_of(image), image.shape[:2]
        surfaces = label_map(parsed, size)
        normals = normal_map(parsed, surfaces)
        no_edges = np.zeros((*shape, 3), np.uint8)
        lesson = Lesson(
            image=image,
            K=scaling(view.photo.size, size) @ view.camera.K,
            valid=degrees_between(normals, unit(resized(evidence.normals, size))) < _AGREEING,
            depth=depth_map(parsed, surfaces).astype(np.float16),
            normals=normals.astype(np.float16),
            surfaces=np.full(shape, UNKNOWN, np.int8),
            planarity=np.zeros(shape, np.uint8),
            edges=no_edges,
            kinds=no_edges,
            labels=voted_labels(_classes(view, teacher, second_opinion), image),
            instances=np.zeros(shape, np.int8),
        )
        return vars(lesson)

    key = key_of(hashlib.sha256(path.read_bytes()).hexdigest(), teacher.checksums, second_opinion)
    return stored(cache / "lessons" / f"photo-{key}.npz", compute)


def voted_labels(classes: Array, image: Array) -> Array:
    """Rows of `CREDIT`, at the image's size. Each pixel's own probabilities and its superpixel's count alike."""
    regions = felzenszwalb(resized(image, size_of(classes)), scale=40, sigma=0.6, min_size=12)
    votes = classes + means_by_label(regions, classes, regions.max() + 1).astype(np.float32)[regions]
    votes[..., CHANNEL["trim"]] *= _TRIM_ODDS
    votes = resized(votes / votes.sum(-1, keepdims=True), size_of(image))
    # Doubt along an outline is only blur, and outlines are what is to be learned.
    unsure = cv2.morphologyEx((votes.max(-1) < _SURE).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    return np.where(unsure, UNKNOWN, EXACT_ROWS + votes.argmax(-1)).astype(np.int8)


def _classes(view: PinholeView, teacher: Model, second_opinion: Callable[[Array], Array]) -> Array:
    """The mean of three looks. Two are at the mirror image, so that they err in other places."""
    mirrored = read_photo(view.photo.working[:, ::-1].copy())
    closer = NetworkSource(mirrored, teacher, SETTINGS, _CLOSER).start_decoding()()["classes"]
    first, second = view.evidence.maps()["classes"], second_opinion(mirrored.working)
    return (resized(first, size_of(closer)) + (closer + 2 * resized(second, size_of(closer)))[:, ::-1]) / 4


def _parsed(view: PinholeView, teacher: Model) -> Parsed:
    cells = cell_graph(
        view.photo, view.camera, view.segments, view.evidence, teacher, SETTINGS, region_cells, FINE
    )
    solve(cells, settings=SETTINGS)
    return with_estimated_scale(decode_cells(cells))
