"""Trains any of the learned parts into a model folder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sceneparse.core.errors import DatasetError
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model, save_part, start_folder
from sceneparse.evidence.network import SCALE
from sceneparse.learn.assignment import assignment_samples, fit_assignment
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import CLASSES, PHOTO, Frame, split
from sceneparse.learn.edge_labels import labelled_pairs
from sceneparse.learn.edges import fit_edges, fit_network_edges, joined
from sceneparse.learn.furnished.panoramas import stored_panorama
from sceneparse.learn.furnished.views import stored_view
from sceneparse.learn.masks import fit_masks, mask_example
from sceneparse.learn.network.lessons import frame_lesson, rendered_lesson
from sceneparse.learn.network.photo_lessons import photo_lesson
from sceneparse.learn.network.schedule import Schedule
from sceneparse.learn.observing import observed
from sceneparse.learn.potentials.examples import Lessons, examples_of
from sceneparse.learn.potentials.fitting import fit_judges
from sceneparse.learn.primitives import discover, fit_clutter
from sceneparse.learn.probes import VIEWS, fit_framing_probes
from sceneparse.learn.room.examples import frame_example, panorama_example, view_example
from sceneparse.learn.room.fitting import fit_room
from sceneparse.learn.scale import fit_scale
from sceneparse.learn.scale_priors import fit_scale_priors
from sceneparse.learn.weights import WEIGHTS, fit_boxes, search_weights
from sceneparse.masks.labelling import MASKS
from sceneparse.papers.grid_cells import BOX_RANKER
from sceneparse.proposals.judges import JUDGES
from sceneparse.room.scale import SCALE_PRIORS

_ROOM_VIEWS = 160


@dataclass(frozen=True)
class Training:
    """One run. Parts are fitted on most groups of frames; what builds on their output, on the rest."""

    frames: list[Frame]
    folder: Path
    cache: Path
    data_name: str
    seed: int
    jobs: int
    start: Model | None = None  # the model to continue from
    photos: Sequence[Path] = ()  # upright, with no labels

    def run(self, parts: Collection[str], svm: bool, schedule: Schedule) -> None:
        start_folder(self.folder, self.start)
        if "edges" in parts:
            self.edges(svm)
        if "primitives" in parts:
            self.primitives()
        if "network" in parts:
            self.network(schedule)
            self.scale()
            self.framing(schedule.rendered)
        if "network" in parts or ("edges" in parts and Model.open(self.folder).has("network-edges")):
            self.network_edges()
        if "network" in parts or "network-weights" in parts:
            self.judges(schedule.rendered)
        if "primitives" in parts or "primitives-weights" in parts:
            self.boxes()
        for source in ("primitives", "network"):
            if source in parts or f"{source}-weights" in parts:
                self.weights(source)
        if "network" in parts or "network-weights" in parts:
            self.scale_priors()
        if "network" in parts or "room" in parts:
            self.room(schedule.rendered)
        if "network" in parts or "masks" in parts:
            self.masks(schedule.rendered)

    def edges(self, svm: bool) -> None:
        frames = split(self.frames)[0] if len({frame.group for frame in self.frames}) > 1 else self.frames
        pairs = in_parallel(partial(labelled_pairs, cache=self.cache), frames, self.jobs, "describing superpixels")
        save_part(self.folder, "edges", fit_edges(*joined(pairs), self.seed, svm), self._origin(frames))

    def primitives(self) -> None:
        frames, held_out = self._split()
        path = self.cache / f"bank-{key_of([(fingerprint(f), f.group) for f in frames], self.seed)}.npz"
        bank = cached(path, partial(discover, frames, self.cache, self.seed, self.jobs))
        save_part(self.folder, "primitives", bank, self._origin(frames))
        if clutter := fit_clutter(held_out, bank, self.cache, self.jobs):
            save_part(self.folder, "clutter", clutter, self._origin(held_out))
        work = partial(_assignment_samples, model=Model.open(self.folder), cache=self.cache)
        samples = zip(*in_parallel(work, held_out, self.jobs, "assigning normals to axes"), strict=True)
        weights = fit_assignment(*map(np.concatenate, samples))
        save_part(self.folder, "assignment", {"weights": weights}, self._origin(held_out))

    def network(self, schedule: Schedule) -> None:
        from sceneparse.learn.network.fitting import fit_network

        frames, _ = self._split()
        real, rooms = self._lessons(frames, range(schedule.rendered))
        photos = self._photo_lessons(real, rooms) if self.photos else []
        others = [rooms, photos, photos]  # each is one view in every step
        parts = fit_network(real, others, schedule, self.start, self.seed, self.cache, self.jobs)
        for name, content in parts.items():
            save_part(self.folder, name, content, self._origin(frames, len(rooms), len(photos)))

    def scale(self) -> None:
        _, frames = self._split()
        arrays = fit_scale(frames, Model.open(self.folder), self.cache, self.jobs)
        save_part(self.folder, SCALE, arrays, self._origin(frames))

    def scale_priors(self) -> None:
        _, frames = self._split()
        arrays = fit_scale_priors(frames, Model.open(self.folder), self.cache, self.seed, self.jobs)
        save_part(self.folder, SCALE_PRIORS, arrays, self._origin(frames))

    def framing(self, rendered: int) -> None:
        frames, _ = self._split()
        rooms = [stored_view(number, self.cache, self.seed) for number in range(rendered)]
        photos = [*(frame.path(PHOTO) for frame in frames), *rooms, *self.photos]
        views = min(VIEWS, max(8, 5 * len(photos)))
        probes = fit_framing_probes(photos, Model.open(self.folder), self.cache, self.seed, self.jobs, views)
        save_part(self.folder, "framing", probes, self._origin(frames, rendered, len(self.photos)))

    def network_edges(self) -> None:
        _, frames = self._split()
        arrays = fit_network_edges(frames, Model.open(self.folder), self.cache, self.seed, self.jobs)
        save_part(self.folder, "network-edges", arrays, self._origin(frames))

    def judges(self, rendered: int) -> None:
        """On every frame, and on rendered rooms that the network never saw."""
        fitted, held_out = self._split()
        frames, count = [*held_out, *fitted], len(held_out)
        real, rooms = self._lessons(frames, range(rendered, rendered + min(rendered, count)))
        lessons: Lessons = list(zip(real, frames, strict=True))
        examples = examples_of(lessons[:count], [(room, None) for room in rooms], lessons[count:])
        arrays = fit_judges(examples, Model.open(self.folder), self.cache, self.seed, self.jobs)
        save_part(self.folder, JUDGES, arrays, self._origin(frames, len(rooms)))

    def boxes(self) -> None:
        _, frames = self._split()
        if (ranker := fit_boxes(frames, Model.open(self.folder), self.cache, self.seed, self.jobs)) is not None:
            save_part(self.folder, BOX_RANKER, {"ranker": ranker}, self._origin(frames))

    def weights(self, source: str) -> None:
        _, frames = self._split()
        weights = search_weights(frames, source, Model.open(self.folder), self.cache, self.jobs)
        arrays = {name: np.array([weight], float) for name, weight in weights.items()}
        save_part(self.folder, WEIGHTS[source], arrays, self._origin(frames))

    def room(self, rendered: int) -> None:
        """On the held-out frames that have labels, and on views and panoramas that the network never saw."""
        frames = [frame for frame in self._split()[1] if frame.path(CLASSES).exists()]
        numbers = range(rendered, rendered + min(rendered, _ROOM_VIEWS))
        views, panoramas = (
            in_parallel(partial(draw, folder=self.cache, seed=self.seed), some, self.jobs, "rendering rooms")
            for draw, some in ((stored_view, numbers), (stored_panorama, numbers[: len(numbers) * 3 // 10]))
        )
        examples = [
            example
            for read, sources in ((frame_example, frames), (view_example, views), (panorama_example, panoramas))
            for example in in_parallel(partial(read, model=self.folder), sources, self.jobs, "surveying rooms")
        ]
        arrays = fit_room(examples, views, Model.open(self.folder).arrays("room"), self.seed)
        save_part(self.folder, "room", arrays, self._origin(frames, len(views) + len(panoramas)))

    def masks(self, rendered: int) -> None:
        """On the held-out frames that have labels, and on rooms that the network never saw, which show trim."""
        frames = [frame for frame in self._split()[1] if frame.path(CLASSES).exists()]
        real, rooms = self._lessons(frames, range(rendered, rendered + min(rendered, _ROOM_VIEWS)))
        if lessons := [*real, *rooms]:
            examples = in_parallel(
                partial(mask_example, model=self.folder), lessons, self.jobs, "reading materials"
            )
            save_part(self.folder, MASKS, fit_masks(examples, self.seed), self._origin(frames, len(rooms)))

    def _lessons(self, frames: list[Frame], rooms: range) -> tuple[list[Path], list[Path]]:
        draw = partial(rendered_lesson, cache=self.cache, seed=self.seed)
        rendered = in_parallel(draw, rooms, self.jobs, "rendering rooms")
        return in_parallel(
            partial(frame_lesson, cache=self.cache), frames, self.jobs, "preparing frames"
        ), rendered

    def _photo_lessons(self, real: list[Path], rooms: list[Path]) -> list[Path]:
        from sceneparse.learn.network.large_reader import fit_large_reader

        reader = fit_large_reader(real, rooms, Model.open(), self.seed, self.cache, self.jobs)
        label = partial(photo_lesson, teacher=Model.open(), second_opinion=reader, cache=self.cache)
        return in_parallel(label, self.photos, self.jobs, "labelling photos")

    def _split(self) -> tuple[list[Frame], list[Frame]]:
        if not any(frame.has_depth for frame in self.frames):
            raise DatasetError("no frame has depth; scribbles alone can train only the edges part")
        return split([frame for frame in self.frames if frame.has_depth])

    def _origin(self, frames: list[Frame], rooms: int = 0, photos: int = 0) -> str:
        others = {"rendered rooms": rooms, "unlabelled photos": photos}
        sources = [f"{count} {name}" for name, count in others.items() if count]
        return " and ".join([f"a split of {len(frames)} frames of {self.data_name}", *sources])


def _assignment_samples(frame: Frame, model: Model, cache: Path) -> tuple[Array, Array]:
    return assignment_samples(
        observed(frame.image(), frame.K, "primitives", model), cached_reference(frame, cache)
    )
