"""Runs the chosen experiments and gathers them in one page."""

from collections.abc import Collection
from dataclasses import replace

from sceneparse.core.errors import DatasetError
from sceneparse.core.files import write_file
from sceneparse.learn.evaluation.edge_detection import detection_experiment
from sceneparse.learn.evaluation.edge_training import training_experiments
from sceneparse.learn.evaluation.origami import origami_experiments
from sceneparse.learn.evaluation.setup import Evaluation


def write_report(evaluation: Evaluation, parts: Collection[str]) -> str:
    """The Markdown of `results.md`, which is written beside its tables and plots."""
    measured = replace(evaluation, frames=[frame for frame in evaluation.frames if frame.has_depth])
    if not measured.frames and set(parts) != {"edge-training"}:
        raise DatasetError("no frame has depth to compare with; scribbles alone serve only the edge-training part")
    evaluation.folder.mkdir(parents=True, exist_ok=True)
    sections = [f"# Results on {len(evaluation.frames)} frames\n"]
    for source in ("network", "primitives"):
        if source in parts:
            sections += origami_experiments(measured, source)
    if "edges" in parts:
        sections += detection_experiment(measured)
    if "edge-training" in parts:
        sections += training_experiments(evaluation)
    write_file(evaluation.folder / "results.md", page := "\n".join(sections))
    return page
