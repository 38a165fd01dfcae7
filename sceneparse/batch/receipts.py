"""Places a photo's outputs in a folder, replacing only files that it wrote itself and that nobody has changed."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from filelock import SoftFileLease

from sceneparse.core.files import real_path, write_file

RECEIPTS = ".sceneparse"
_STEM_BYTES = 200  # file names end at 255


@dataclass(frozen=True)
class Place:
    """Where one photo's outputs go: each is `folder / stem` plus a suffix, such as ".json" or ".obj/mesh.obj".

    Its receipt identifies the photo, and holds the checksums that each output may have.
    """

    photo: Path
    folder: Path
    stem: str
    command: str = "parse"

    @classmethod
    def of(cls, photo: Path, folder: Path, command: str = "parse") -> "Place":
        stem = os.fsencode(photo.stem)[:_STEM_BYTES].decode(errors="ignore") or "photo"
        return cls(photo, folder, stem, command)

    def output(self, suffix: str) -> Path:
        return self.folder / f"{self.stem}{suffix}"

    def alternatives(self) -> Iterator["Place"]:
        """This place, the others that the photo has had, then endlessly new ones named after its path."""
        yield self
        plain = Place.of(self.photo, self.folder).stem
        new = (replace(self, stem=f"{plain}-{self._identity['owner'][:6]}{n or ''}") for n in count())
        if (first := next(new))._receipt_path.exists():  # which saves searching
            yield first
        for other in places_in(self.folder, self.command, rf"{re.escape(plain)}-[0-9a-f]{{6}}\d*"):
            if (earlier := replace(self, stem=other.stem))._owns(earlier.receipt()):
                yield earlier
        yield first
        yield from new

    def receipt(self) -> dict[str, Any]:
        try:
            receipt = dict(json.loads(self._receipt_path.read_bytes()))
            files = receipt["files"] if "files" in receipt else self._files_by_size(receipt)
            # An output's name never leads out of the folder, whatever the receipt says.
            return receipt | {"files": {s: list(sums) for s, sums in files.items() if ".." not in s}}
        except (OSError, ValueError, TypeError, AttributeError):
            return {"files": {}}

    def is_free(self, suffixes: Iterable[str], inputs: Iterable[Path] = ()) -> bool:
        """Whether writing `suffixes`, and clearing out earlier outputs, would cost nobody a file."""
        receipt = self.receipt()
        paths = {suffix: self.output(suffix) for suffix in (*suffixes, *receipt["files"])}
        return (
            self._owns(receipt)
            and set(map(real_path, paths.values())).isdisjoint(inputs)
            and not any(os.path.lexists(p.parent) and not p.parent.is_dir() for s, p in paths.items() if "/" in s)
            and all(
                not os.path.lexists(path) or _checksum_of(path) in receipt["files"].get(suffix, ())
                for suffix, path in paths.items()
            )
        )

    def is_whole(self, suffixes: Iterable[str]) -> bool:
        """Whether `suffixes`, and every other output in the receipt, are there as they were written."""
        files = self.receipt()["files"]
        return all(_checksum_of(self.output(suffix)) in files.get(suffix, ()) for suffix in {*suffixes, *files})

    def publish(self, contents: Mapping[str, bytes], key: str = "", **notes: object) -> "Place":
        """Writes `contents`, by suffix, to the first free alternative, and returns that.

        Earlier outputs stay only if they were made under the same `key`. The receipt keeps `notes`.
        """
        with locked(self.folder):  # another run may have taken the stem meanwhile
            return self.written(contents, key, **notes)

    def written(self, contents: Mapping[str, bytes], key: str = "", **notes: object) -> "Place":
        """`publish`, for a caller who has `locked` the folder."""
        place = next(place for place in self.alternatives() if place.is_free(contents))
        place._write(contents, key, notes)
        return place

    def renew(self, **notes: object) -> None:
        """Brings the receipt up to date with where the photo is now, and with `notes`."""
        if not (news := self._identity | notes).items() <= self.receipt().items():
            with locked(self.folder):
                write_file(self._receipt_path, json.dumps(self.receipt() | news))

    def _write(self, contents: Mapping[str, bytes], key: str, notes: Mapping[str, object]) -> None:
        receipt = self.receipt()
        old = {suffix: sums for suffix, sums in receipt["files"].items() if self.output(suffix).exists()}
        new = {suffix: [hashlib.sha256(content).hexdigest()] for suffix, content in contents.items()}
        # Until all is written either version of a file is ours, so an interrupted run can be resumed.
        either = {suffix: old.get(suffix, []) + new.get(suffix, []) for suffix in old | new}
        write_file(self._receipt_path, json.dumps(self._identity | {"files": either}))
        for suffix, content in contents.items():
            self.output(suffix).parent.mkdir(exist_ok=True)
            write_file(self.output(suffix), content)
        kept = old if receipt.get("key") == key else {}
        for suffix in old.keys() - kept.keys() - new.keys():
            self.output(suffix).unlink()
            with suppress(OSError):  # an OBJ's folder goes with its last file
                self.output(suffix).parent.rmdir()
        final = {"files": kept | new, "key": key, "time": time.time()}
        write_file(self._receipt_path, json.dumps(self._identity | final | dict(notes)))

    def _files_by_size(self, receipt: dict[str, Any]) -> dict[str, list[str | None]]:
        """Version 0.1 kept no checksums. Its outputs are those of a listed size, and no newer than the receipt."""
        written, files = self._receipt_path.stat().st_mtime_ns, {}
        for suffix in receipt.get("suffixes", ()):
            path = self.output(suffix)
            if path.exists() and path.stat().st_size in receipt.get("sizes", ()):
                for own in path.parent.iterdir() if "/" in suffix else [path]:
                    if own.stat().st_mtime_ns <= written:
                        files[own.relative_to(self.folder).as_posix()[len(self.stem) :]] = [_checksum_of(own)]
        return files

    @property
    def _receipt_path(self) -> Path:
        return self.folder / RECEIPTS / f"{self.stem}{_ending(self.command)}"

    def _owns(self, receipt: Mapping[str, Any]) -> bool:
        """Whether the receipt is nobody's, or this photo's: at the same path, or moved along with the folder."""
        if "owner" not in receipt or self.command == "index":
            return True
        owner, beside = marks_of(self.photo, self.folder)
        moved = receipt.get("beside") == beside
        return receipt["owner"] == owner or (moved and receipt.get("content") == self._identity["content"])

    @cached_property
    def _identity(self) -> dict[str, Any]:
        if self.command == "index":  # it belongs to its folder, wherever that is
            return {"owner": hashlib.sha256(b"index").hexdigest()}
        owner, beside = marks_of(self.photo, self.folder)
        content = None
        with suppress(OSError):
            content = _checksum_of(real_path(self.photo))
        return {"owner": owner, "beside": beside, "content": content}


def marks_of(path: Path, folder: Path) -> list[str]:
    """Digests of where `path` is, and of where it is from `folder`. They identify it without spelling it out."""
    place = beside = str(real_path(path))
    with suppress(ValueError):  # on another drive
        beside = os.path.relpath(place, real_path(folder))
    return [hashlib.sha256(os.fsencode(text)).hexdigest() for text in (place, beside)]


def places_in(folder: Path, command: str, stems: str = ".+") -> list[Place]:
    """Those that have a receipt from `command`, and a stem that matches `stems`. Their photos are not known."""
    pattern = re.compile(f"({stems}){re.escape(_ending(command))}", re.DOTALL)
    names = sorted(os.listdir(folder / RECEIPTS)) if os.path.isdir(folder / RECEIPTS) else ()
    matches = (pattern.fullmatch(name) for name in names if not name.startswith(".partial-"))
    return [Place(Path(), folder, match[1], command) for match in matches if match]


def _ending(command: str) -> str:
    return ".json" if command == "parse" else f".{command}"


def locked(folder: Path) -> AbstractContextManager[object]:
    """Keeps other runs from writing to `folder`. A lease needs no `flock`, and ends if its holder is killed."""
    (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
    return SoftFileLease(folder / RECEIPTS / ".lease")


def _checksum_of(path: Path) -> str | None:
    """None for anything but a plain file: a link in an output's place is the user's doing."""
    if not path.is_file() or path.is_symlink():
        return None
    with path.open("rb") as file:  # a video need not fit in memory
        return hashlib.file_digest(file, "sha256").hexdigest()
