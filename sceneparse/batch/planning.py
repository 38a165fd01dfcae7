"""Finds the photos that a command names, and gives each a stem that overwrites nothing but its own outputs."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from sceneparse.batch.outputs import DEFAULT, MAPS, Job, Options
from sceneparse.core.errors import InputError
from sceneparse.photo.reading import photo_extensions

_NOT_PHOTOS = (*DEFAULT, *MAPS, ".edges.png", ".scribbles.png")
_STEM_BYTES = 200  # file names end at 255


def find_photos(paths: Sequence[Path]) -> list[Path]:
    """Files as named, and the images in folders at any depth, other than hidden files and outputs."""
    photos = []
    for path in paths:
        found = list(_images_in(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: this folder holds no photos")
        photos += found
    return list({photo.resolve(): photo for photo in photos}.values())


def _images_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not name.endswith(".obj"))
        for name in sorted(names):
            image = Path(name).suffix.lower() in photo_extensions()
            if image and not name.startswith(".") and not name.endswith(_NOT_PHOTOS):
                yield Path(parent, name)


def plan_jobs(photos: Sequence[Path], depth: Path | None, folder: Path, options: Options) -> Iterator[Job]:
    """`depth` is one photo's depth file, or a folder that holds each photo's."""
    depths = [_depth_of(photo, depth) for photo in photos]
    inputs = {path.resolve() for path in (*photos, *depths) if path}
    taken: set[str] = set()
    for photo, own_depth in zip(photos, depths, strict=True):
        stem = os.fsdecode(os.fsencode(photo.stem)[:_STEM_BYTES].decode(errors="ignore")) or "photo"
        plain = Job(photo, own_depth, folder, stem, options)
        others = (replace(plain, stem=f"{stem}-{plain.owner[:6]}{n or ''}") for n in count())
        job = plain if _is_free(plain, taken, inputs) else next(j for j in others if _is_free(j, taken, inputs))
        taken.update(_folded(job.stem + suffix) for suffix in options.suffixes)
        yield job


def _depth_of(photo: Path, depth: Path | None) -> Path | None:
    if depth is None or not depth.is_dir():
        return depth
    names = [depth / f"{photo.stem}{suffix}" for suffix in (".depth.png", ".npy", ".png", ".tif", ".tiff")]
    return next((path for path in names if path.exists() and path.resolve() != photo.resolve()), names[0])


def _is_free(job: Job, taken: set[str], inputs: set[Path]) -> bool:
    receipt = job.read_receipt()
    return receipt.get("owner", job.owner) == job.owner and not any(
        _folded(job.stem + suffix) in taken
        or job.output(suffix).resolve() in inputs
        or (job.output(suffix).exists() and suffix not in receipt.get("suffixes", ()))
        for suffix in job.options.suffixes
    )


def _folded(name: str) -> str:
    """Some file systems tell neither case nor composed accents apart."""
    return unicodedata.normalize("NFC", name).casefold()
