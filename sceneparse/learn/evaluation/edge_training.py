"""The structural-edge report's comparisons of classifiers. They fit on the frames given."""

import time
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sceneparse.core.geometry import Array
from sceneparse.learn.cache import in_parallel
from sceneparse.learn.dataset import split
from sceneparse.learn.edge_labels import labelled_pairs
from sceneparse.learn.edges import fit_edges, joined
from sceneparse.learn.evaluation.setup import Evaluation
from sceneparse.papers.structural.classifier import predict
from sceneparse.papers.structural.superpixels import ROWS

_CLASSIFIERS = {
    "logistic": {"svm": False, "pca": False},
    "logistic with PCA": {"svm": False, "pca": True},
    "SVM with PCA": {"svm": True, "pca": True},
}
_LEAVE_ONE_OUT = 15
_MOST_CHECKED = 30_000


def training_experiments(evaluation: Evaluation) -> list[str]:
    """Errors are the percentage of pairs whose `connected` label is wrong."""
    work = partial(labelled_pairs, cache=evaluation.cache)
    fitted_on, held_out = (
        in_parallel(work, part, evaluation.jobs, "describing superpixels") for part in split(evaluation.frames)
    )
    summary, by_row = {}, {}
    for name, options in _CLASSIFIERS.items():
        start = time.process_time()
        arrays = fit_edges(*joined(fitted_on), evaluation.seed, svm=options["svm"], pca=options["pca"])
        seconds = time.process_time() - start
        training, unseen = _wrong(arrays, fitted_on), _wrong(arrays, held_out)
        summary[name] = {
            "training error %": _mean(training),
            "held-out error %": _mean(unseen),
            "CPU seconds": seconds,
        }
        by_row[name] = _by_row(training)

    few = fitted_on[:: max(1, len(fitted_on) // _LEAVE_ONE_OUT)][:_LEAVE_ONE_OUT]
    if len(few) > 1:
        others = (joined(few[:i] + few[i + 1 :]) for i in range(len(few)))
        left_out = np.hstack(
            [_wrong(fit_edges(*rest, evaluation.seed), [one]) for rest, one in zip(others, few, strict=True)]
        )
        training = _wrong(fit_edges(*joined(few), evaluation.seed), few)
        name = f"logistic with PCA, leave-one-out on {len(few)} frames"
        summary[name] = {
            "training error %": _mean(training),
            "held-out error %": _mean(left_out),
            "CPU seconds": np.nan,
        }
        by_row |= {
            f"{len(few)} frames: training": _by_row(training),
            f"{len(few)} frames: left out": _by_row(left_out),
        }

    figure = Figure((6, 3.6), layout="constrained")
    panel = figure.add_subplot(xlabel="row, from the top", ylabel="error %")
    for (name, errors), marker in zip(by_row.items(), "os^vD", strict=False):
        panel.plot(list(errors), list(errors.values()), marker=marker, label=name)
    panel.legend(fontsize=8)
    return [
        evaluation.table("edge-classifiers", "Classifiers of structural edges", summary),
        evaluation.table("edge-rows", "Error % by row", by_row),
        evaluation.plot("edge-rows", figure),
    ]


def _wrong(arrays: dict[str, Array], parts: list[dict[str, Array]]) -> Array:
    """(2, pairs): whether each pair is misjudged, and its row."""
    features, rows, labels = (a[:: len(a) // _MOST_CHECKED + 1] for a in joined(parts))
    return np.stack([(predict(arrays, features, rows)[:, 0] > 0.5) != labels[:, 0], rows])


def _mean(wrong: Array) -> float:
    return 100 * wrong[0].mean() if wrong.size else np.nan


def _by_row(wrong: Array) -> dict[str, float]:
    return {str(row + 1): _mean(wrong[:, wrong[1] == row]) for row in range(ROWS)}
