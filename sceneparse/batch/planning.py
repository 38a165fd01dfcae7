"""Gives each photo of a batch its own stem, the same one in every run."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from sceneparse.batch.finding import Found
from sceneparse.batch.outputs import Job, Options
from sceneparse.batch.receipts import Place
from sceneparse.core.files import real_path


def plan_jobs(found: Found, depths: Sequence[Path | None], folder: Path, options: Options) -> Iterator[Job]:
    """A job for each photo, whose outputs hit no input, no other photo's outputs and no file of the user's."""
    inputs = {real_path(path) for path in (*found.photos, *depths) if path}
    taken: set[str] = set()
    for photo, depth in zip(found.photos, depths, strict=True):
        for place in Place.of(photo, folder).alternatives():
            names = {_folded(place.stem + suffix) for suffix in options.suffixes}
            if taken.isdisjoint(names) and place.is_free(options.suffixes, inputs):
                break
        taken |= names
        yield Job(place, depth, options, found.names[photo])


def _folded(name: str) -> str:
    """Some file systems tell neither case nor composed accents apart."""
    return unicodedata.normalize("NFC", name).casefold()
