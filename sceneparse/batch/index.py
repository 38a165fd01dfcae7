"""Writes the page that links to all the pages of a batch."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from sceneparse.batch.outputs import Job, Report
from sceneparse.batch.receipts import Place
from sceneparse.core.errors import SceneParseError
from sceneparse.export.page.index_page import Entry, index_page


def write_index(results: Sequence[tuple[Job, Report | SceneParseError]], folder: Path) -> Path:
    """The path written: `folder/index.html`, unless that is a photo's page or a file of the user's.

    Photos are named from the folder that they share, so that the page does not say where that is.
    """
    paths = [Path(os.path.abspath(job.photo)) for job, _ in results]
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    entries = []
    for path, (job, result) in zip(paths, results, strict=True):
        name = Path(*path.parts[shared:]).as_posix()
        if isinstance(result, Report):
            entries.append(Entry(name, result.place.stem, result.summary, result.doubts))
        else:
            entries.append(Entry(name, None, str(result).removeprefix(f"{job.photo}: ")))
    place = Place.of(folder / "index.html", folder, "index").publish({".html": index_page(entries).encode()})
    return place.output(".html")
