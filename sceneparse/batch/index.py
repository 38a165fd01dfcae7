"""Keeps a folder's index true of the outputs in it, whichever runs wrote them."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sceneparse.batch.advice import with_flags
from sceneparse.batch.finding import Found
from sceneparse.batch.outputs import OVERLAY, PAGE, THUMBNAIL, Job, Report
from sceneparse.batch.receipts import RECEIPTS, Place, locked, marks_of, places_in
from sceneparse.core.errors import SceneParseError
from sceneparse.core.files import write_file
from sceneparse.export.page.index_page import Entry, State, index_page

_FOLDERS = re.compile(r"""(?<![\w.])(?:[A-Za-z]:)?(?:[\\/][^\s\\/'"]+)+[\\/]""")
_REST = 2.0  # seconds between two updates in a run, at least

Note = dict[str, Any]


def has_index(folder: Path) -> bool:
    return any(place.output(PAGE).exists() for place in places_in(folder, "index"))


class Index:
    """A run's part in a folder's index, which is made from the folder's receipts.

    Until the run has dealt with a photo, its card says only that. So even a run that is killed leaves no old
    verdict under a new picture. What has no receipt, failures and files passed over, is kept in notes.
    """

    def __init__(self, folder: Path, found: Found) -> None:
        self._folder, self._names = folder, found.names
        self._marks = {photo: marks_of(photo, folder) for photo in found.photos}
        self._waiting, self._done = set(found.photos), set[str]()
        self._failed: list[Note] = []
        self._passed: list[Note] = [
            {"marks": marks_of(path, folder), "count": n} for path, n in found.passed_over.items()
        ]
        homes = {photo.parent for photo in found.photos} | found.passed_over.keys()
        self._homes = {mark: home for home in homes for mark in marks_of(home, folder)}
        self.update(running=True)

    def record(self, job: Job, result: Report | SceneParseError) -> None:
        self._waiting.discard(job.photo)
        self._done.update(self._marks[job.photo])
        if isinstance(result, SceneParseError):
            marks = {"marks": self._marks[job.photo], "home": marks_of(job.photo.parent, self._folder)}
            self._failed.append(marks | {"name": job.name, "cause": _cause(result, job)})
        if time.monotonic() > self._due:
            self.update(running=True)

    def update(self, running: bool = False) -> None:
        """Writes it to `path`: `folder/index.html`, unless that is a photo's page or a file of the user's."""
        start = time.monotonic()
        with locked(self._folder):
            failed, passed = self._merged_notes()
            write_file(self._folder / RECEIPTS / "notes", json.dumps({"failed": failed, "passed": passed}))
            entries, seen = [], set[str]()
            for marks, entry in self._cards(failed, running):
                if seen.isdisjoint(marks):
                    entries.append(entry)
                seen.update(marks)
            page = index_page(entries, sum(note["count"] for note in passed))
            place = Place(Path("index"), self._folder, "index", "index").written({PAGE: page.encode()})
        self.path = place.output(PAGE)
        self._due = time.monotonic() + max(_REST, 50 * (time.monotonic() - start))

    def _merged_notes(self) -> tuple[list[Note], list[Note]]:
        """Those of other runs that still hold, and this run's."""
        searched = {mark for note in self._passed for mark in note["marks"]}
        with suppress(OSError, ValueError, TypeError, KeyError):  # damaged notes are as good as none
            old = json.loads((self._folder / RECEIPTS / "notes").read_bytes())
            failed = [
                note for note in old["failed"] if self._done.isdisjoint(note["marks"]) and self._is_there(note)
            ]
            passed = [note for note in old["passed"] if searched.isdisjoint(note["marks"])]
            return failed + self._failed, passed + self._passed
        return self._failed, self._passed

    def _is_there(self, failure: Note) -> bool:
        """False if this run reads the photo's folder, and the photo has gone from it."""
        homes = (self._homes[mark] for mark in failure["home"] if mark in self._homes)
        return all(os.path.lexists(home / Path(failure["name"]).name) for home in homes)

    def _cards(self, failed: list[Note], running: bool) -> Iterator[tuple[list[str], Entry]]:
        """Each with its photo's marks. A photo may have several, of which the first is the latest news."""
        waiting = [(self._marks[photo], Entry(self._names[photo], State.UNFINISHED)) for photo in self._waiting]
        yield from waiting if running else ()
        yield from ((note["marks"], Entry(note["name"], State.FAILED, note["cause"])) for note in failed)
        receipts = [(place.receipt(), place) for place in places_in(self._folder, "parse")]
        for receipt, place in sorted(receipts, key=lambda pair: -pair[0].get("time", 0)):
            if entry := _entry(receipt, place):
                yield [receipt[name] for name in ("owner", "beside") if name in receipt], entry
        yield from waiting


def _entry(receipt: Note, place: Place) -> Entry | None:
    """None if the outputs have been deleted."""
    there = {suffix: place.output(suffix).name for suffix in receipt["files"] if place.output(suffix).exists()}
    name = receipt.get("name", place.stem)
    if not there:
        return None
    if "summary" not in receipt:
        return Entry(name, State.UNFINISHED)
    doubts = tuple(map(with_flags, receipt.get("doubts", ())))
    link, picture = (there.get(best, there.get(OVERLAY)) for best in (PAGE, THUMBNAIL))
    return Entry(name, State.DOUBTED if doubts else State.PARSED, receipt["summary"], doubts, link, picture)


def _cause(error: SceneParseError, job: Job) -> str:
    """Its message, with files named but not placed."""
    cause = str(error).removeprefix(f"{job.photo}: ").replace(f"{job.place.folder}{os.sep}", "")
    for path in filter(None, (job.photo, job.depth, job.options.model)):
        cause = cause.replace(str(path), path.name)
    return _FOLDERS.sub("", cause)
