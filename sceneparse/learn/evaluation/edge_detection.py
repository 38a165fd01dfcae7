"""Precision and recall of structural edges, Canny and superpixel borders against edges from depth."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from matplotlib.figure import Figure
from skimage.morphology import skeletonize

from sceneparse.core.geometry import Array, resized, resized_labels, size_of
from sceneparse.export.edge_panels import canny
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.evaluation.setup import Evaluation
from sceneparse.papers.structural.edges import structural_edges

_TOLERANCE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # 3 pixels: 0.75 % of the diagonal
_PROBABILITIES = np.linspace(0.995, 0.005, 40)
_CANNY_THRESHOLDS = np.geomspace(500, 4, 40)


def detection_experiment(evaluation: Evaluation) -> list[str]:
    work = partial(_counts, evaluation=replace(evaluation, frames=[]))
    results = in_parallel(work, evaluation.frames, evaluation.jobs, "evaluating edges")
    figure, rows = Figure((4.6, 3.6), layout="constrained"), {}
    panel = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))
    for name, style in zip(results[0], ("-", "-.", "--", "o"), strict=True):
        right, drawn, found, real = np.sum([result[name] for result in results], axis=0).T
        precision, recall = (right / drawn.clip(1))[drawn > 0], (found / real.clip(1))[drawn > 0]
        panel.plot(recall, precision, style, label=name)
        best = (2 * precision * recall / (precision + recall + 1e-9)).max(initial=0)
        rows[name] = {"average precision": precision @ np.diff(recall, prepend=0), "best F": best}
    panel.legend()
    return [evaluation.table("edges", "Edges against those of depth", rows), evaluation.plot("edges", figure)]


def _counts(frame: Frame, evaluation: Evaluation) -> dict[str, Array]:
    def compute() -> dict[str, Array]:
        edges, by_texture = (
            structural_edges(frame.image(), evidence=evidence, model=evaluation.model.folder)
            for evidence in ("network", "primitives")
        )
        reference = cached_reference(frame, evaluation.cache)
        size = size_of(edges.labels)
        valid = cv2.erode(resized_labels(reference.valid, size).astype(np.uint8), _TOLERANCE) > 0
        real = skeletonize(resized(reference.edges.max(-1), size) > 0.5) & valid
        near_real = _widened(real)

        def count(drawn: Array) -> list[int]:
            return [
                (drawn & near_real & valid).sum(),
                (drawn & valid).sum(),
                (real & _widened(drawn)).sum(),
                real.sum(),
            ]

        return {
            "structural edges": np.array([count(edges.edge_map > p) for p in _PROBABILITIES]),
            "by texture alone": np.array([count(by_texture.edge_map > p) for p in _PROBABILITIES]),
            "Canny": np.array([count(canny(edges.image, threshold)) for threshold in _CANNY_THRESHOLDS]),
            "superpixel borders": np.array([count(edges.edge_map > 0)]),
        }

    return cached(
        evaluation.cache / "edges" / f"{key_of(fingerprint(frame), evaluation.model.checksums)}.npz", compute
    )


def _widened(mask: Array) -> Array:
    return cv2.dilate(mask.astype(np.uint8), _TOLERANCE) > 0
