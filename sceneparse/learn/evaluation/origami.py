"""The experiments of "Unfolding an Indoor Origami World", for one source of evidence."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from sceneparse.cells.potentials import NAMES
from sceneparse.core.geometry import Array, resized_labels, size_of
from sceneparse.core.settings import Settings
from sceneparse.evidence.view import View
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.evaluation.setup import Evaluation
from sceneparse.learn.metrics import covering, normal_errors, sizeable_planes, statistics
from sceneparse.learn.weights import view_of
from sceneparse.pipeline import cells_of, decode
from sceneparse.scene import Scene
from sceneparse.solver.solving import solve
from sceneparse.surfaces.choice import decidedness

# How many of the potentials, in their order, each stage of the ablation keeps.
STAGES = {"local only": 1, "unaries only": 2, "with smoothness": 3, "full": 5}
RAW, SNAPPED, FULL = "local evidence", "snapped to the axes", "full"
_ABLATION = tuple(STAGES)[1:]
_SAMPLE = np.s_[::7]


def origami_experiments(evaluation: Evaluation, source: str) -> list[str]:
    work = partial(_measure, source=source, evaluation=replace(evaluation, frames=[]))
    results = in_parallel(work, evaluation.frames, evaluation.jobs, f"evaluating {source}")
    pooled = {name: np.concatenate([result[name] for result in results]) for name in results[0]}

    def with_planes(name: str) -> dict[str, float]:
        on_planes = pooled[name][pooled["on plane"]].mean(dtype=float)
        return statistics(pooled[name]) | {
            "mean on planes": on_planes,
            "covering": np.nanmean(pooled[f"{name} covering"]),
        }

    figures = np.array([list(statistics(result[FULL]).values()) for result in results]) * [1, 1, 1, -1, -1, -1]
    best_first = np.argsort(rankdata(figures, axis=0).mean(1))
    picks = [
        evaluation.frames[i]
        for i in best_first[np.unique(np.linspace(0, len(results) - 1, 6).round().astype(int))]
    ]
    normals = {name: statistics(pooled[name]) for name in (RAW, SNAPPED, FULL)}
    return [
        evaluation.table(f"{source}-normals", f"Normals in degrees: {source}", normals),
        evaluation.table(
            f"{source}-ablation", f"Ablation: {source}", {name: with_planes(name) for name in _ABLATION}
        ),
        evaluation.plot(f"{source}-coverage", _coverage_curves(pooled, source)),
        evaluation.plot(f"{source}-best-to-worst", _gallery(picks, source, evaluation)),
        evaluation.plot(f"{source}-stages", _stages(picks[len(picks) // 3], source, evaluation)),
    ]


def _scenes(view: View, source: str, evaluation: Evaluation, stages: tuple[str, ...]) -> dict[str, Scene]:
    """Every scene shares one cell graph, which is left as the last stage solved it."""
    cells, scenes = cells_of(view, evaluation.model, source), {}
    for name in stages:
        solve(cells, settings=Settings(weights=dict.fromkeys(NAMES[STAGES[name] :], 0)))
        scenes[name] = decode(cells)
    return scenes


def _measure(frame: Frame, source: str, evaluation: Evaluation) -> dict[str, Array]:
    def compute() -> dict[str, Array]:
        view, reference = view_of(frame, source, evaluation.model), cached_reference(frame, evaluation.cache)
        scenes = _scenes(view, source, evaluation, _ABLATION)
        axis = view.cosines.argmax(-1)
        snapped = view.camera.axes[axis] * -np.sign(np.take_along_axis(view.directions, axis[..., None], -1))
        normals = {RAW: view.maps.normals, SNAPPED: snapped} | {
            name: scene.normals for name, scene in scenes.items()
        }
        maps: dict[str, Array] = {
            name: normal_errors(array, reference).astype(np.float16) for name, array in normals.items()
        }
        maps["on plane"] = sizeable_planes(reference) >= 0
        maps["ours"], maps["relaxed"] = scenes[FULL].confidence, decidedness(scenes[FULL].cells, view)
        pixels = {
            name: resized_labels(a, size_of(reference.valid))[reference.valid][_SAMPLE] for name, a in maps.items()
        }
        return pixels | {
            f"{name} covering": np.array([covering(s.labels, reference)]) for name, s in scenes.items()
        }

    key = key_of(fingerprint(frame), source, evaluation.model.checksums)
    return cached(evaluation.cache / "origami" / f"{key}.npz", compute)


def _coverage_curves(pooled: dict[str, Array], source: str) -> Figure:
    figure, shares = Figure((9, 3.2), layout="constrained"), np.linspace(5, 100, 20)
    shuffled = np.random.default_rng(0).permutation(len(pooled[FULL]))  # ties fall at random
    panels = figure.subplots(1, 2)
    for key, name, style in (("ours", "scene.confidence", "-"), ("relaxed", "largest relaxed value", "--")):
        errors = pooled[FULL][shuffled[np.argsort(-pooled[key][shuffled], kind="stable")]]
        figures = [statistics(errors[: max(1, int(share / 100 * len(errors)))]) for share in shares]
        for panel, statistic in zip(panels, ("mean", "% within 11.25"), strict=True):
            panel.plot(shares, [row[statistic] for row in figures], style, label=name)
            panel.set(xlabel="% of pixels kept, surest first", ylabel=statistic, title=source)
    panels[0].legend()
    return figure


def _pictures(rows: list[dict[str, Array]]) -> Figure:
    figure = Figure((3 * len(rows[0]), 2.5 * len(rows)), layout="constrained")
    for panels, row in zip(figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True):
        for panel, (title, picture) in zip(panels, row.items(), strict=True):
            panel.imshow(picture if picture.dtype == np.uint8 else (0.5 - picture / 2).clip(0, 1))
            panel.set_title(title, fontsize=9, parse_math=False)
            panel.set_axis_off()
    return figure


def _gallery(frames: list[Frame], source: str, evaluation: Evaluation) -> Figure:
    rows = []
    for frame in frames:
        scene = _scenes(view_of(frame, source, evaluation.model), source, evaluation, (FULL,))[FULL]
        reference = cached_reference(frame, evaluation.cache)
        median = np.median(normal_errors(scene.normals, reference)[reference.valid])
        shown = {f"frame {frame.name}": frame.image(), "reference": reference.normals * reference.valid[..., None]}
        rows.append(shown | {f"median {median:.1f} degrees": scene.normals, "surfaces": np.asarray(scene.draw())})
    return _pictures(rows)


def _stages(frame: Frame, source: str, evaluation: Evaluation) -> Figure:
    view = view_of(frame, source, evaluation.model)
    scenes = _scenes(view, source, evaluation, tuple(STAGES))
    reference = cached_reference(frame, evaluation.cache).normals
    inputs = {
        "photo": frame.image(),
        "reference": reference,
        RAW: view.maps.normals,
        "surfaces": np.asarray(scenes[FULL].draw()),
    }
    return _pictures([inputs, {name: scene.normals for name, scene in scenes.items()}])
