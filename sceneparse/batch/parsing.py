"""`parse` for many photos."""

from __future__ import annotations  # so that `help` shows short names for the types

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from loky import cpu_count
from numpy.typing import ArrayLike

from sceneparse.batch.running import run_in_order
from sceneparse.batch.sharing import SAMPLE, shared_lens
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError, SceneParseError
from sceneparse.core.files import PathLike
from sceneparse.core.settings import Settings
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.known import SharedLens, checked_known
from sceneparse.photo.reading import ImageInput, name_of, portable, read_photo
from sceneparse.pipeline import parse_photo
from sceneparse.scene import Scene


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo with what is known of it alone, for `parse_many` and `parse_room`.

    Attributes:
        image, intrinsics, fov, depth, distortion, up, camera_height: as in `parse`.

    Example:
        >>> shot = sceneparse.Shot("docs/room.jpg", fov=72, up=(0, -1, -0.2), camera_height=1.5)
        >>> print(shot)
        docs/room.jpg
    """

    image: ImageInput
    intrinsics: ArrayLike | None = None
    fov: float | None = None
    depth: ArrayLike | PathLike | None = None
    distortion: ArrayLike | Distortion | None = None
    up: ArrayLike | None = None
    camera_height: float | None = None

    def __str__(self) -> str:
        return name_of(self.image)


def parse_many(
    images: Iterable[ImageInput | Shot],
    executor: Executor | None = None,
    *,
    jobs: int | None = None,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    distortion: ArrayLike | Distortion | None = None,
    up: ArrayLike | None = None,
    camera_height: float | None = None,
    same_lens: bool = False,
    detail: str = "fine",
    evidence: str | EvidenceFunction = "network",
    model: PathLike | None = None,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> Iterator[Scene | SceneParseError]:
    """Yields each photo's scene, or the error that it raised, in the order given.

    At most `2 * jobs` photos are under way. Paths are made absolute, and read by the workers. If a worker
    dies, its photos are retried one at a time, and only the cause fails. If your own executor breaks or
    closes, local processes take over; those end with your program, however it ends. If `images` raises,
    the photos that it gave are yielded first.

    Args:
        images: photos, or `Shot`s that bring their own camera and depth. They are read as needed.
        executor: any `concurrent.futures` executor, such as Dask's `client.get_executor()`.
            By default, local processes; threads in a daemon process, which may start none.
        jobs: how many photos are parsed at once; by default, the cores of this machine.
        intrinsics, fov, distortion: the camera of every photo that does not bring its own.
        up, camera_height: likewise.
        same_lens: whether the photos with no stated camera were all taken through one lens, uncropped
            and at one zoom. They then share one estimate of it, made from the first 16.
        detail, evidence, model, settings: as in `parse`. Each parse gets one thread unless the settings say more.

    Example:
        >>> first, second = sceneparse.parse_many(["docs/room.jpg", "missing.jpg"], jobs=1)
        >>> first.floor.role, type(second).__name__
        ('floor', 'InputError')
    """
    if isinstance(images, str | bytes) or not isinstance(images, Iterable) or getattr(images, "ndim", 4) == 3:
        raise InputError("parse_many takes an iterable of photos; for one photo, use parse")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")

    common = Shot("", intrinsics, fov, None, distortion, up, camera_height)

    def complete(item: ImageInput | Shot) -> Shot:
        shot = completed(item if isinstance(item, Shot) else Shot(item), common)
        # A video reader or an IMU may reuse its buffers, and a file may be closed, before a worker gets to them.
        return Shot(**{name: portable(value) for name, value in vars(shot).items()})

    settings, jobs = replace(settings, threads=settings.threads or 1), jobs or cpu_count()
    options: dict[str, Any] = {"evidence": evidence, "model": portable(model), "settings": settings}

    def results(shots: Iterator[Shot]) -> Iterator[Scene | SceneParseError]:
        lens = None
        if same_lens:
            first, shots = _peeked(shots, SAMPLE)
            unknown = [shot.image for shot in first if shot.intrinsics is None and shot.fov is None]
            lens = shared_lens(unknown, executor, jobs, **options)
        work = partial(parse_shot, lens=lens, detail=detail, **options)
        with closing(run_in_order(work, shots, executor, jobs)) as outcomes:
            yield from (result for _, result in outcomes)

    return results(map(complete, images))


def completed(shot: Shot, common: Shot) -> Shot:
    """With what is `common` to all photos, where it states nothing of its own."""
    if shot.intrinsics is None and shot.fov is None:
        own = common.distortion if shot.distortion is None else shot.distortion
        shot = replace(shot, intrinsics=common.intrinsics, fov=common.fov, distortion=own)
    return replace(
        shot,
        up=common.up if shot.up is None else shot.up,
        camera_height=common.camera_height if shot.camera_height is None else shot.camera_height,
    )


def parse_shot(shot: Shot, lens: SharedLens | None, **options: Any) -> Scene:
    """`parse`, with a `lens` for a shot that states no camera."""
    stated = vars(shot).copy()
    photo = read_photo(stated.pop("image"))
    return parse_photo(photo, checked_known(photo.size, **stated, lens=lens), **options)


def _peeked(shots: Iterator[Shot], count: int) -> tuple[list[Shot], Iterator[Shot]]:
    """The first shots, and all of them. If the input fails early, it does so after the shots that it gave."""

    def failing(error: Exception) -> Iterator[Shot]:
        yield from ()
        raise error

    first: list[Shot] = []
    try:
        first.extend(islice(shots, count))
    except Exception as error:
        shots = failing(error)
    return first, chain(first, shots)
