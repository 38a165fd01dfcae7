"""Finds the photos that a command names, and each one's depth file."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sceneparse.batch.outputs import DEFAULT, MAPS, THUMBNAIL
from sceneparse.batch.receipts import places_in
from sceneparse.core.errors import InputError
from sceneparse.core.files import real_path
from sceneparse.photo.opening import open_header, photo_extensions

_NOT_PHOTOS = (*DEFAULT, *MAPS, THUMBNAIL, ".edges.png", ".refinished.png", ".scribbles.png")
_OUTPUT_FOLDERS = {".obj": "mesh.obj", ".map": "map.yaml"}
_DEPTH_SUFFIXES = (".depth.png", ".npy", ".png", ".tif", ".tiff", ".pgm")


@dataclass(frozen=True)
class Found:
    photos: list[Path]
    names: dict[Path, str]  # to show: each tells no more of a photo's path than it must
    passed_over: dict[Path, int]  # the other files in each folder that was searched


def find_photos(paths: Sequence[Path], depth: Path | None = None) -> Found:
    """Files as named, and the images in folders at any depth, other than hidden files, outputs and depth maps."""
    names: dict[Path, str] = {}
    listed: dict[Path, list[Path]] = {}
    namesakes = Counter(path.name for path in set(paths))
    for path in paths:
        whole = Path(os.path.abspath(path))
        if path.is_dir():
            visited: dict[Path, list[Path]] = {}
            if not (found := list(_photos_in(path, visited))):
                raise InputError(f"{path}: this folder holds no photos")
            listed |= visited
            top = Path(whole.name if len(paths) > 1 or found == [path] else "")
            names |= {photo: (top / photo.relative_to(path)).as_posix() for photo in found}
        else:
            names[path] = f"{whole.parent.name}/{path.name}" if namesakes[path.name] > 1 else path.name
    photos = list({real_path(photo): photo for photo in names}.values())
    if depth is not None and len(photos) > 1:
        home = real_path(depth)
        photos = [p for p in photos if not (real_path(p).is_relative_to(home) and _holds_depth(p))] or photos
    taken = set(map(real_path, photos))
    return Found(photos, names, {folder: _others(folder, files, taken) for folder, files in listed.items()})


def _others(folder: Path, entries: list[Path], photos: set[Path]) -> int:
    """How many are files that are neither photos nor this program's own outputs."""
    places = (place for command in ("parse", "room", "edges", "index") for place in places_in(folder, command))
    outputs = {place.output(suffix).name for place in places for suffix in place.receipt()["files"]}
    return sum(os.path.isfile(p) and p.name not in outputs and real_path(p) not in photos for p in entries)


def _photos_in(folder: Path, visited: dict[Path, list[Path]]) -> Iterator[Path]:
    """Links are followed, but to each folder once, and never upward. What cannot be read is left to fail later."""
    visited[here := real_path(folder)] = []
    try:
        entries = visited[here] = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder
        return
    images = [path for path in entries if path.suffix.lower() in photo_extensions()]
    images = [path for path in images if os.path.isfile(path) or not os.path.exists(path)]
    stems = [path.stem for path in images]
    shared = {a for a, b in zip(sorted(stems), sorted(stems)[1:], strict=False) if a == b}
    for path in images:
        suspect = path.stem in shared or "depth" in path.name.lower() or here.name.lower().startswith("depth")
        if not path.name.endswith(_NOT_PHOTOS) and not (suspect and _holds_depth(path)):
            yield path
    for path in filter(os.path.isdir, entries):
        output = path.suffix in _OUTPUT_FOLDERS and os.path.exists(path / _OUTPUT_FOLDERS[path.suffix])
        if not output and real_path(path) not in visited and not here.is_relative_to(real_path(path)):
            yield from _photos_in(path, visited)


def _holds_depth(path: Path) -> bool:
    """Whether it is an array, or has one channel of more than 8 bits."""
    with suppress(Exception), path.open("rb") as file:
        return path.suffix == ".npy" or open_header(file).mode[0] in "IF"
    return False


def find_depths(photos: Sequence[Path], depth: Path | None) -> list[Path | None]:
    """Each photo's depth file. `depth` is one photo's file, or a folder that is flat or mirrors the photos'."""
    if depth is None or not depth.is_dir():
        if depth and len(photos) > 1:
            raise InputError("with several photos, --depth must be a folder that holds each one's depth")
        return [depth] * len(photos)
    users: dict[Path, Path] = {}
    depths = [_depth_of(photo, depth) for photo in photos]
    for photo, own in zip(photos, depths, strict=True):
        first = users.setdefault(own, photo)
        if own.exists() and real_path(first.parent) != real_path(photo.parent):
            raise InputError(
                f"{own} could be the depth of {first} or of {photo}; give {depth} the photos' subfolders"
            )
    return list(depths)


def _depth_of(photo: Path, depth: Path) -> Path:
    """In the subfolder that repeats the most of the photo's own path."""
    parents = Path(os.path.abspath(photo)).parent.parts[1:]
    folders = (depth.joinpath(*parents[start:]) for start in range(len(parents) + 1))
    paths = (folder / f"{photo.stem}{end}" for folder in folders if folder.is_dir() for end in _DEPTH_SUFFIXES)
    found = (path for path in paths if path.exists() and real_path(path) != real_path(photo))
    return next(found, depth / f"{photo.stem}{_DEPTH_SUFFIXES[0]}")
