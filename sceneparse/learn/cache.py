"""Intermediate results on disk, so that an interrupted run resumes where it stopped."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.core.geometry import Array
from sceneparse.core.workers import WorkerPool
from sceneparse.learn.dataset import SUFFIXES, Frame
from sceneparse.learn.reference import Reference, reference_of

Item = TypeVar("Item")
Result = TypeVar("Result")


def fingerprint(frame: Frame) -> str:
    """Changes whenever the frame's files, camera or crop do."""
    digest = hashlib.sha256(repr((frame.K.tolist(), frame.crop)).encode())
    for suffix in SUFFIXES:
        if frame.path(suffix).exists():
            digest.update(frame.path(suffix).read_bytes())
    return digest.hexdigest()[:16]


def key_of(*values: object) -> str:
    """A file name for whatever depends on just these values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def stored(path: Path, compute: Callable[[], Mapping[str, Any]]) -> Path:
    """`path`, once it holds the arrays that `compute` gives."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            np.savez(partial, **compute())
    return path


def cached(path: Path, compute: Callable[[], Mapping[str, Any]]) -> dict[str, Array]:
    """The arrays stored at `path`, computed and stored first if they are not there."""
    with np.load(stored(path, compute)) as arrays:
        return dict(arrays)


def cached_reference(frame: Frame, cache: Path) -> Reference:
    def compact() -> dict[str, Array]:
        reference = reference_of(frame)
        kinds = {"f": np.float16, "i": np.int16, "b": np.bool_}
        maps = {name: a.astype(kinds[a.dtype.kind]) for name, a in vars(reference).items()}
        return maps | {"K": reference.K, "depth": reference.depth}

    maps = cached(cache / "reference" / f"{fingerprint(frame)}.npz", compact)
    return Reference(**{name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in maps.items()})


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], jobs: int, title: str) -> list[Result]:
    """`work` for each item, in order, on `jobs` processes, with a progress bar."""
    items = list(items)
    if jobs == 1:
        return [work(item) for item in tqdm(items, title, disable=None)]
    pool = WorkerPool(jobs)
    try:
        return list(tqdm(pool.map(work, items), title, len(items), disable=None))
    finally:
        pool.shutdown(kill_workers=True)
