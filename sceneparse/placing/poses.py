"""Poses as people have them: arrays, a TUM trajectory, or a folder of 4x4 text files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation, Slerp

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array
from sceneparse.photo.reading import naming
from sceneparse.placing.pairing import SAME_MOMENT, natural_order, number_in, partners

Poses = Iterable[ArrayLike | None] | PathLike

_MAX_BYTES = 64 << 20
_LONGEST_GAP = 0.25  # seconds of a trajectory that are bridged
_TUM = "a TUM trajectory has a line `time x y z qx qy qz qw` for each pose"


def poses_for(poses: Poses, photos: Sequence[Path | None]) -> list[Array | None]:
    """A rigid 4x4 for each photo, or None where it was lost. A photo that is no file has the path None."""
    if isinstance(poses, str | os.PathLike):
        with naming(poses):
            return (_from_folder if Path(poses).is_dir() else _from_trajectory)(Path(poses), photos)
    if not isinstance(poses, Iterable) or isinstance(poses, dict | bytes):
        raise InputError(f"poses must be a 4x4 matrix for each photo, or a path, not {type(poses).__name__}")
    with naming(None, "poses"):
        return _one_each([_rigid(pose, f"number {number}") for number, pose in enumerate(poses)], photos)


def _one_each(poses: list[Array | None], photos: Sequence[object], advice: str = "") -> list[Array | None]:
    if len(poses) != len(photos):
        raise ValueError(f"there are {len(poses)} poses for {len(photos)} photos{advice}")
    return poses


def _rigid(pose: ArrayLike | None, name: str) -> Array | None:
    if pose is None:
        return None
    matrix = np.array(pose, float)
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"{name} has shape {matrix.shape}, not (4, 4)")
    if not np.isfinite(matrix).all():
        return None
    if len(matrix) == 4 and not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-4):
        transposed = np.allclose(matrix[:, 3], [0, 0, 0, 1], atol=1e-4)
        raise ValueError(f"{name} does not end with the row 0 0 0 1" + "; transpose each pose" * transposed)
    rotation = matrix[:3, :3]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02:
        raise ValueError(f"{name} holds no rotation; a pose has no scale and no intrinsics in it")
    if np.linalg.det(rotation) < 0:
        raise ValueError(f"{name} is a mirror image; both its frames must be right-handed")
    return _pose(Rotation.from_matrix(rotation), matrix[:3, 3])


def _pose(rotation: Rotation, place: Array) -> Array:
    return np.vstack([np.column_stack([rotation.as_matrix(), place]), [0, 0, 0, 1]])


def _from_folder(folder: Path, photos: Sequence[Path | None]) -> list[Array | None]:
    files = [path for path in folder.iterdir() if path.suffix.lower() == ".txt" and path.name[0] != "."]
    files = sorted([path for path in files if "pose" in path.name.lower()] or files, key=natural_order)

    def read(path: Path) -> Array | None:
        values = [value for _, row in _rows(path, f"{path.name}, ") for value in row]
        if len(values) not in (12, 16):
            raise ValueError(f"{path.name} holds {len(values)} numbers, not a 4x4 matrix")
        return _rigid(np.reshape(values, (-1, 4)), path.name)

    own = partners([photo for photo in photos if photo], files) if all(photos) else []
    if any(own):
        return [read(path) if path else None for path in own]
    return _one_each([read(path) for path in files], photos, "; name each .txt file as its photo is named")


def _from_trajectory(path: Path, photos: Sequence[Path | None]) -> list[Array | None]:
    rows = _rows(path)
    for line, row in rows:
        if len(row) != 8:
            raise ValueError(f"line {line} holds {len(row)} numbers; {_TUM}, with decimal points")
        if abs(np.linalg.norm(row[4:]) - 1) > 0.02:
            raise ValueError(f"the last four numbers of line {line} are no unit quaternion; {_TUM}")
    if not rows:
        raise ValueError(f"it holds no pose; {_TUM}")
    table = np.array([row for _, row in rows])
    poses = [_pose(Rotation.from_quat(row[4:]), row[1:4]) if np.isfinite(row).all() else None for row in table]
    stamps, times = table[:, 0], np.array([number_in(photo) if photo else np.nan for photo in photos])
    # Whole numbers in names may count frames, so they are times only where the trajectory has just those.
    timed = np.isfinite(times).all() and len(set(times)) == len(times)
    if timed and not (times % 1).any():
        for unit in (1e-9, 1e-6, 1e-3) if times.min() > 1e11 else ():
            if abs(times.min() * unit - np.nanmin(stamps)) < 1e6:
                return _at_times(stamps, poses, times * unit)
        timed = not (stamps % 1).any() and (len(poses) != len(photos) or set(times) == set(stamps))
    found = _at_times(stamps, poses, times) if timed else []
    if any(pose is not None for pose in found):
        return found
    return _one_each(poses, photos, "; give one line to a photo, or name the photos by the trajectory's times")


def _at_times(stamps: Array, poses: list[Array | None], times: Array) -> list[Array | None]:
    order = np.argsort(stamps)[: np.isfinite(stamps).sum()]
    stamps, poses = stamps[order], [poses[index] for index in order]

    def at(time: float) -> Array | None:
        nearest, after = int(np.abs(stamps - time).argmin()), int(np.searchsorted(stamps, time))
        if 0 < after < len(stamps) and abs(stamps[nearest] - time) > 1e-4:
            (start, end), (first, second) = stamps[after - 1 : after + 1], poses[after - 1 : after + 1]
            if end - start < _LONGEST_GAP and first is not None and second is not None:
                share = (time - start) / (end - start)
                turn = Slerp([0, 1], Rotation.from_matrix([first[:3, :3], second[:3, :3]]))(share)
                return _pose(turn, (1 - share) * first[:3, 3] + share * second[:3, 3])
        return poses[nearest] if abs(stamps[nearest] - time) <= SAME_MOMENT else None

    return [at(time) for time in times]


def _rows(path: Path, where: str = "") -> list[tuple[int, list[float]]]:
    """The numbers of each line, with the line's own number. Comments and a heading are left out."""
    with path.open("rb") as file:
        if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise ValueError(f"{where}it is larger than {_MAX_BYTES >> 20} MB")
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    rows: list[tuple[int, list[float]]] = []
    for number, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        words = re.findall(r"[^\s,;\[\]\"\x1a]+", re.sub(r"(^|\s)#.*", "", line).replace("1.#INF", "inf"))
        if not words or (not rows and words[0].lower() in ("t", "time", "timestamp", "stamp")):
            continue
        try:
            # Windows' C library prints a lost value as -nan(ind).
            rows.append((number, [float(word.removesuffix("(ind)")) for word in words]))
        except ValueError:
            raise ValueError(f"{where}line {number} is not a row of numbers: {line[:40]!r}") from None
    return rows
