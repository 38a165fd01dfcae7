"""The order of files by the numbers in their names, and which pose or depth file goes with which photo."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
SAME_MOMENT = 0.03  # seconds


def natural_order(path: Path) -> list[tuple[str, float]]:
    """A key that sorts 9.jpg before 10.jpg."""
    parts = _NUMBER.split(str(path.with_name(path.stem) if path.name else path))
    return list(zip(parts[::2], [*map(float, parts[1::2]), -1], strict=True))


def number_in(path: Path) -> float:
    """The last in its name, or NaN: a frame's number, or its time."""
    return float((_NUMBER.findall(path.stem) or ["nan"])[-1])


def partners(photos: Sequence[Path], files: Sequence[Path]) -> list[Path | None]:
    """For each photo the file of the same stem, or else the one file with the same number or nearly its time."""
    by_stem = {file.stem: file for file in files}
    by_stem |= {file.stem.rpartition(".")[0]: file for file in files if not file.stem[-1:].isdigit()} | by_stem
    numbers = np.array([number_in(file) for file in files])

    def partner(photo: Path) -> Path | None:
        if photo.stem in by_stem:
            return by_stem[photo.stem]
        apart = np.nan_to_num(np.abs(numbers - number_in(photo)), nan=np.inf)
        nearest = np.flatnonzero(apart <= apart.min(initial=SAME_MOMENT))
        return files[nearest[0]] if len(set(numbers[nearest])) == len(nearest) > 0 else None

    return [partner(photo) for photo in photos]
