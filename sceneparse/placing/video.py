"""Picks a video's sharp frames, each overlapping the one before by about two thirds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, fit_within, resized, size_of
from sceneparse.core.threads import thread_count

MOST_FRAMES = 150
_LOOKS = 10  # a second
_EARLIEST, _LATEST = 0.2, 0.38  # how far the picture has moved, in its own sides, when the next frame is picked
KEPT_SIDE, _SHARPNESS_SIDE, _FLOW_SIDE = 1280, 480, 160


@dataclass(frozen=True, eq=False)
class Still:
    number: int  # among all the video's frames
    seconds: float
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Stills:
    picked: list[Still]
    size: tuple[int, int]  # of the upright video; the stills may be smaller
    count: int  # of its frames
    doubts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Look:
    number: int
    frame: Array
    sharpness: float
    travel: Array  # how far each part of the picture has moved since the start


def sharp_frames(path: Path, threads: int, bar: tqdm) -> Stills:
    # Each of the decoder's threads holds frames of its own.
    options = [cv2.CAP_PROP_N_THREADS, min(thread_count(threads), 4)]
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, options)
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        rate, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        rate, picked, size = rate if rate > 0 else 30, [], (0, 0)
        bar.reset(count)
        bar.set_description("reading")
        for look in _picked(_looks(capture, max(1, round(rate / _LOOKS)), bar)):
            size = size_of(look.frame)
            jpeg = cv2.imencode(
                ".jpg", resized(look.frame, fit_within(size, KEPT_SIDE)), [cv2.IMWRITE_JPEG_QUALITY, 90]
            )[1].tobytes()
            picked.append(Still(look.number, look.number / rate, jpeg))
            if len(picked) == MOST_FRAMES:
                break
        read = capture.get(cv2.CAP_PROP_POS_FRAMES)
    finally:
        capture.release()
    if not picked:
        raise InputError(f"{path}: no frame of this video can be decoded; it may be damaged or cut short")
    cause = f"they fill the limit of {MOST_FRAMES} frames" if len(picked) == MOST_FRAMES else "the rest is damaged"
    doubt = f"Only the first {read / rate:.0f} of the video's {count / rate:.0f} seconds were used: {cause}."
    return Stills(picked, size, count, (doubt,) * (read < count - rate))


def _looks(capture: cv2.VideoCapture, stride: int, bar: tqdm) -> Iterator[_Look]:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    number, before, travel = -1, None, np.zeros(2, np.float32)
    while capture.grab():
        if (number := number + 1) % stride or (frame := capture.retrieve()[1]) is None:
            continue
        bar.update(stride)
        # Skipping pixels is far quicker than averaging them, and shows blur as well.
        size = fit_within(size_of(frame), _SHARPNESS_SIDE)
        grey = cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR), cv2.COLOR_BGR2GRAY)
        small = cv2.resize(
            grey, np.maximum(fit_within(size, _FLOW_SIDE), 48).tolist(), interpolation=cv2.INTER_AREA
        )
        if before is not None and before.shape == small.shape:
            # Vectors are summed, so that a hand's shake cancels and a walk straight ahead does not.
            moved = flow.calc(before, small, None) / np.array(size_of(small), np.float32)
            travel = travel + cv2.resize(moved, (6, 6), interpolation=cv2.INTER_AREA)
        before = small
        edges = cv2.Laplacian(cv2.GaussianBlur(grey, (0, 0), 0.8), cv2.CV_32F)
        yield _Look(number, frame, float(cv2.meanStdDev(edges)[1].item()), travel)


def _picked(looks: Iterator[_Look]) -> Iterator[_Look]:
    """The sharpest of those that lie within reach of the last pick. The first is picked from the start."""
    last: _Look | None = None
    start: _Look | None = None
    best: _Look | None = None
    for look in looks:
        start = start or look
        moved = np.linalg.norm(look.travel - (last or start).travel, axis=-1).mean()
        earliest, latest = (_EARLIEST, _LATEST) if last else (0, _LATEST - _EARLIEST)
        if moved > latest and best:
            yield (last := best)
            best, earliest = None, _EARLIEST
            moved = np.linalg.norm(look.travel - last.travel, axis=-1).mean()
        if moved >= earliest and (best is None or look.sharpness > best.sharpness):
            best = look
    if best:
        yield best
