"""Whatever `parse_room` is given, as a list of named shots and their poses."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sceneparse.batch.parsing import Shot, completed
from sceneparse.camera.files import Calibration
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, fit_within, scaling
from sceneparse.intake.known import checked_known
from sceneparse.photo.reading import name_of, naming, portable
from sceneparse.photo.video import is_video
from sceneparse.placing.poses import Poses, poses_for
from sceneparse.placing.video import KEPT_SIDE, sharp_frames

Depths = Iterable[ArrayLike | PathLike | None]


@dataclass(frozen=True, eq=False)
class Inputs:
    shots: list[Shot]
    names: list[str]  # for doubts, which are saved and shown, and so hold no more of a path than they must
    poses: list[Array | None] | None
    doubts: tuple[str, ...] = ()


def inputs_of(
    photos: Any, common: Shot, depths: Depths | None, poses: Poses | None, threads: int, bar: tqdm
) -> Inputs:
    """`common` holds what is known of every photo. A missing file is named at once."""
    shots = [completed(shot, common) for shot in _with_depths(photos, depths)]
    paths = [Path(own) if isinstance(own := shot.image, str | os.PathLike) else None for shot in shots]
    if videos := [path for path in paths if path and _holds_video(path)]:
        if len(shots) > 1:
            raise InputError(f"{videos[0]}: this is a video, which `parse_room` takes by itself")
        inputs = _from_video(shots[0], videos[0], poses, threads, bar)
    else:
        files = [Path(name_of(shot.image, f"Photo {number}")) for number, shot in enumerate(shots)]
        namesakes = Counter(file.name for file in set(files))
        names = ["/".join(file.parts[-1 - (namesakes[file.name] > 1) :]) for file in files]
        shots = [replace(s, image=portable(s.image)) if hasattr(s.image, "read") else s for s in shots]
        inputs = Inputs(shots, names, None if poses is None else poses_for(poses, paths))
    if inputs.poses and all(pose is None for pose in inputs.poses):
        raise InputError("poses: all of these photos' are missing or NaN")
    return inputs


def _with_depths(photos: Any, depths: Any) -> list[Shot]:
    single = isinstance(photos, str | bytes | bytearray | memoryview) or hasattr(photos, "read")
    if single or not isinstance(photos, Iterable) or getattr(photos, "ndim", 4) < 4:
        photos, depths = [photos], None if depths is None else [depths]
    if isinstance(depths, str | os.PathLike) or getattr(depths, "ndim", 3) < 3:
        raise InputError("with several photos, `depth` must be a list that holds each one's")
    shots: Iterable[Shot] = (item if isinstance(item, Shot) else Shot(item) for item in photos)
    if not isinstance(photos, Sequence | np.ndarray):  # a reader of frames may reuse its buffers
        shots = (Shot(**{name: portable(value) for name, value in vars(shot).items()}) for shot in shots)
    if not (shots := list(shots)):
        raise InputError("`parse_room` was given no photos")
    if depths is None:
        return shots
    if len(depths := depths if isinstance(depths, Sequence) else [portable(own) for own in depths]) != len(shots):
        raise InputError(f"there are {len(depths)} depth maps for {len(shots)} photos")
    return [replace(s, depth=own) if s.depth is None else s for s, own in zip(shots, depths, strict=True)]


def _holds_video(path: Path) -> bool:
    with naming(path):
        if path.is_dir():
            raise ValueError("this is a folder; give a list of its photos, in the order taken")
        with path.open("rb") as file:
            return is_video(file.read(16))


def _from_video(shot: Shot, path: Path, poses: Poses | None, threads: int, bar: tqdm) -> Inputs:
    if shot.depth is not None:
        raise InputError("a video takes no `depth`; give its frames as photos")
    stills = sharp_frames(path, threads, bar)
    if isinstance(shot.intrinsics, Calibration) and shot.intrinsics.size not in (None, stills.size):
        sizes = *stills.size, *(shot.intrinsics.size or ())
        raise InputError("{}: it is {}x{}, but the calibration is for {}x{}".format(path, *sizes))
    if (K := checked_known(stills.size, shot.intrinsics).K) is not None:
        shot = replace(shot, intrinsics=scaling(stills.size, fit_within(stills.size, KEPT_SIDE)) @ K)
    every = None if poses is None else poses_for(poses, [None] * stills.count)
    return Inputs(
        [replace(shot, image=still.jpeg) for still in stills.picked],
        [f"{path.name} at {still.seconds:.1f} s" for still in stills.picked],
        every and [every[still.number] for still in stills.picked],
        stills.doubts,
    )
