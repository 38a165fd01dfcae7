"""Fits the structural-edge classifier: for each band of the photo, PCA and then a model for each label."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from sceneparse.core.errors import DatasetError
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.learn.cache import in_parallel
from sceneparse.learn.dataset import Frame
from sceneparse.learn.edge_labels import labelled_pairs
from sceneparse.papers.structural.classifier import LABELS
from sceneparse.papers.structural.superpixels import ROWS

VARIANCE = 0.99
SVM_SAMPLE = 2000  # pairs for each band; an SVM's cost grows faster than their square
_FEWEST = 50


def joined(parts: list[dict[str, Array]]) -> tuple[Array, Array, Array]:
    features, rows, labels = (np.concatenate([p[name] for p in parts]) for name in ("features", "rows", "labels"))
    return features, rows, labels


def fit_network_edges(
    frames: Sequence[Frame], model: Model, cache: Path, seed: int, jobs: int
) -> dict[str, Array]:
    """The part "network-edges". The model's network should not have been fitted on `frames`."""
    work = partial(labelled_pairs, cache=cache, model=model)
    features, rows, labels = joined(in_parallel(work, frames, jobs, "describing superpixels"))
    # The maps mean the same at any height, and held-out frames are too few for a model to each band.
    return fit_edges(features, np.zeros_like(rows), labels, seed, pca=False, bands=1)


def fit_edges(
    features: Array, rows: Array, labels: Array, seed: int, svm: bool = False, pca: bool = True, bands: int = ROWS
) -> dict[str, Array]:
    """Arrays for `classifier.predict`."""
    if len(features) < _FEWEST:
        raise DatasetError(f"only {len(features)} pairs of superpixels have labels; {_FEWEST} are needed")
    arrays: dict[str, Array] = {}
    random = np.random.default_rng(seed)
    for row in range(bands):
        # A band with few labels, such as one outside the crop, borrows from the bands beside it.
        distances = np.abs(rows - row)
        own = distances <= np.sort(distances)[_FEWEST - 1]
        mean, deviation = features[own].mean(0), features[own].std(0) + 1e-6
        standard = (features[own] - mean) / deviation
        basis = (
            PCA(VARIANCE, svd_solver="covariance_eigh").fit(standard).components_.T if pca else np.eye(len(mean))
        )
        arrays |= {f"{row}.mean": mean, f"{row}.projection": basis / deviation[:, None]}
        reduced = standard @ basis
        for label, answers in zip(LABELS, labels[own].T, strict=True):
            fitted = _svm(reduced, answers, random) if svm else _logistic(reduced, answers)
            arrays |= {f"{row}.{label}.{name}": value for name, value in fitted.items()}
    return {name: np.atleast_1d(array).astype(np.float32) for name, array in arrays.items()}


def _logistic(inputs: Array, answers: Array) -> dict[str, Array]:
    if len(np.unique(answers)) < 2:
        return {"weights": np.zeros(inputs.shape[1]), "bias": logit((answers.sum() + 1) / (len(answers) + 2))}
    fitted = LogisticRegression(C=0.05, max_iter=500).fit(inputs, answers)
    return {"weights": fitted.coef_[0], "bias": fitted.intercept_}


def _svm(inputs: Array, answers: Array, random: np.random.Generator) -> dict[str, Array]:
    order = random.permutation(len(inputs))
    fit, check = np.split(order, [min(SVM_SAMPLE, len(order) * 4 // 5)])
    if len(np.unique(answers[fit])) < 2:
        return _logistic(inputs, answers)
    gamma = 0.5 / inputs.var(0).sum()
    machine = SVC(gamma=gamma).fit(inputs[fit], answers[fit])
    platt = _logistic(
        10 * machine.decision_function(inputs[check[:SVM_SAMPLE]])[:, None], answers[check[:SVM_SAMPLE]]
    )
    slope = 10 * platt["weights"][0]
    return {
        "support": machine.support_vectors_,
        "gamma": gamma,
        "weights": slope * machine.dual_coef_[0],
        "bias": slope * machine.intercept_ + platt["bias"],
    }
