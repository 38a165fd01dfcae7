"""The experiments of "Unfolding an Indoor Origami World", for one source of evidence."""

from dataclasses import replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from sceneparse.core.geometry import Array, pixel_rays, resized_labels, size_of
from sceneparse.core.raster import rasterized
from sceneparse.core.records import Kind
from sceneparse.core.settings import POTENTIALS, Settings
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.evaluation.setup import Evaluation
from sceneparse.learn.metrics import frame_counts, normal_errors, statistics, summary
from sceneparse.learn.observing import SETTINGS
from sceneparse.pipeline import decode, parse
from sceneparse.scene import Scene
from sceneparse.solver.solving import solve

RAW, SNAPPED, FULL, GREEDY = "local evidence", "snapped to the axes", "full", "no program"
QUICK, MEASURED = "quick", "with measured depth"
_KINDS = tuple(kind.value for kind in Kind)
_UNUSED = {"network": (), "primitives": ("plane", "surface", "mixed", "occluding")}
_COLUMNS = (
    "surfaces",
    "plane recall %",
    "covering",
    "relation recall %",
    "relation precision %",
    "corners folded %",
    "categories IoU %",
    "on planes mean",
)
_SAMPLE = np.s_[::7]


def origami_experiments(evaluation: Evaluation, source: str) -> list[str]:
    work = partial(_measure, source=source, evaluation=replace(evaluation, frames=[]))
    results = in_parallel(work, evaluation.frames, evaluation.jobs, f"evaluating {source}")
    pooled = {name: np.concatenate([result[name] for result in results]) for name in results[0] if "/" not in name}

    def figures_of(row: str) -> dict[str, float]:
        return summary([{k.split("/")[1]: a for k, a in r.items() if k.startswith(f"{row}/")} for r in results])

    figures = np.array([list(statistics(result[FULL]).values()) for result in results]) * [1, 1, 1, -1, -1, -1]
    best_first = np.argsort(rankdata(figures, axis=0).mean(1))
    picks = [
        evaluation.frames[i]
        for i in best_first[np.unique(np.linspace(0, len(results) - 1, 6).round().astype(int))]
    ]
    normals = {name: statistics(pooled[name]) for name in (RAW, SNAPPED, FULL)}
    rows = {row: figures_of(row) for row in (FULL, GREEDY, *_ablation(source))}
    columns = {source: rows[FULL]} | {row: figures_of(row) for row in (QUICK, MEASURED) if source == "network"}
    accuracy = {name: {title: own.get(name, np.nan) for title, own in columns.items()} for name in rows[FULL]}
    ablation = {row: {name: figures[name] for name in _COLUMNS} for row, figures in rows.items()}
    return [
        evaluation.table(f"{source}-accuracy", f"Accuracy: {source}", accuracy),
        evaluation.table(f"{source}-normals", f"Normals in degrees: {source}", normals),
        evaluation.table(f"{source}-ablation", f"Ablation: {source}", ablation),
        evaluation.plot(f"{source}-coverage", _coverage_curves(pooled, source)),
        evaluation.plot(f"{source}-best-to-worst", _gallery(picks, source, evaluation)),
        evaluation.plot(f"{source}-stages", _stages(picks[len(picks) // 3], source, evaluation)),
    ]


def _parsed(frame: Frame, source: str, evaluation: Evaluation, **options: Any) -> Scene:
    options |= {"intrinsics": frame.K, "evidence": source, "model": evaluation.model.folder}
    return parse(frame.image(), settings=replace(SETTINGS, check_inputs=False), **options)


def _ablation(source: str) -> dict[str, tuple[str, ...]]:
    """The potentials that each row goes without."""
    pairwise = (*_KINDS, "room") if source == "network" else _KINDS
    rows = {"local only": POTENTIALS[1:], "no pair potentials": pairwise}
    return rows | {f"without {name}": (name,) for name in POTENTIALS if name not in _UNUSED[source]}


def _ablated(scene: Scene, row: str, source: str) -> Scene:
    """Without a kind's potential no edge has that kind, and without any the planes alone decide kinds."""
    assert scene.cells is not None
    cells = scene.cells.copy()
    if row == GREEDY:
        choose_greedily(cells)
        return decode(cells)
    without = _ablation(source)[row]
    solve(cells, settings=Settings(weights=dict.fromkeys(without, 0), time_limit=SETTINGS.time_limit))
    if not any(cell["active"] for cell in cells.nodes.values()):
        # Without `local` nothing may be worth taking. The whole photo is then one surface.
        max(cells.nodes.values(), key=lambda cell: cell["polygon"].area)["active"] = True
    for edge in cells.edges.values() if len(without) > 1 else ():
        # Grid cells on one axis are one surface all the same.
        edge["potentials"] = {"smooth": 0} if source == "primitives" and "smooth" in edge["potentials"] else {}
    return decode(cells)


def choose_greedily(cells: nx.Graph) -> None:
    """No solver: the cell with the most local evidence for its area is taken, then the next that still fits."""
    nx.set_node_attributes(cells, False, "active")
    worth = {name: cell["potentials"]["local"] / cell["polygon"].area for name, cell in cells.nodes.items()}
    for name in sorted(worth, key=worth.__getitem__, reverse=True):
        rivals = (other for other, edge in cells[name].items() if edge["exclusive"])
        cells.nodes[name]["active"] = not any(cells.nodes[other]["active"] for other in rivals)


def _relaxed_values(scene: Scene) -> Array:
    """The paper's confidence: the largest relaxed value of the cells over each pixel."""
    assert scene.cells is not None
    cells = sorted(scene.cells.nodes.values(), key=lambda cell: cell["relaxed"])
    polygons, values = (np.array([cell[name] for cell in cells]) for name in ("polygon", "relaxed"))
    return np.append(values, 0)[rasterized(polygons, scene.size, scene.evidence.size, outside=-1)]


def _measure(frame: Frame, source: str, evaluation: Evaluation) -> dict[str, Array]:
    def compute() -> dict[str, Array]:
        scene, reference = _parsed(frame, source, evaluation), cached_reference(frame, evaluation.cache)
        raw, axes = resized_labels(scene.evidence.normals, size_of(reference.valid)), scene.camera.axes
        facing = -np.sign(pixel_rays(reference.K, size_of(raw)) @ axes.T)
        axis = (facing * (raw @ axes.T)).argmax(-1)
        normals = {
            RAW: raw,
            SNAPPED: axes[axis] * np.take_along_axis(facing, axis[..., None], -1),
            FULL: scene.normals,
        }
        maps = {name: normal_errors(array, reference).astype(np.float16) for name, array in normals.items()}
        maps |= {"ours": scene.confidence, "relaxed": _relaxed_values(scene)}
        counts = {FULL: frame_counts(scene, reference, frame.classes(), masks=True)}
        others = {row: _ablated(scene, row, source) for row in (GREEDY, *_ablation(source))}
        if source == "network":
            others[QUICK] = _parsed(frame, source, evaluation, detail="quick")
            others[MEASURED] = _parsed(frame, source, evaluation, depth=frame.depth())
        counts |= {row: frame_counts(other, reference, None, masks=False) for row, other in others.items()}
        pixels = {name: resized_labels(a, size_of(raw))[reference.valid][_SAMPLE] for name, a in maps.items()}
        return pixels | {f"{row}/{name}": array for row, own in counts.items() for name, array in own.items()}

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
        scene = _parsed(frame, source, evaluation)
        reference = cached_reference(frame, evaluation.cache)
        median = np.median(normal_errors(scene.normals, reference)[reference.valid])
        shown = {f"frame {frame.name}": frame.image(), "reference": reference.normals * reference.valid[..., None]}
        rows.append(shown | {f"median {median:.1f} degrees": scene.normals, "surfaces": np.asarray(scene.draw())})
    return _pictures(rows)


def _stages(frame: Frame, source: str, evaluation: Evaluation) -> Figure:
    scene = _parsed(frame, source, evaluation)
    scenes = {row: _ablated(scene, row, source) for row in (GREEDY, "local only", "no pair potentials")}
    scenes[FULL] = scene
    reference = cached_reference(frame, evaluation.cache).normals
    inputs = {
        "photo": frame.image(),
        "reference": reference,
        RAW: scene.evidence.normals,
        "surfaces": np.asarray(scenes[FULL].draw()),
    }
    return _pictures([inputs, {name: scene.normals for name, scene in scenes.items()}])
