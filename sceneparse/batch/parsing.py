"""`parse` for many photos."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from loky import cpu_count
from numpy.typing import ArrayLike

from sceneparse.batch.running import run_in_order
from sceneparse.core.errors import InputError, SceneParseError
from sceneparse.core.files import PathLike
from sceneparse.core.settings import Settings
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.photo.reading import ImageInput, name_of, portable
from sceneparse.pipeline import parse
from sceneparse.scene import Scene


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo with its own camera and depth, as `parse` takes them."""

    image: ImageInput
    intrinsics: ArrayLike | None = None
    fov: float | None = None
    depth: ArrayLike | PathLike | None = None

    def __str__(self) -> str:
        return name_of(self.image)


def parse_many(
    images: Iterable[ImageInput | Shot],
    executor: Executor | None = None,
    *,
    jobs: int | None = None,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    evidence: str | EvidenceFunction = "network",
    model: PathLike | None = None,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> Iterator[Scene | SceneParseError]:
    """Yields each photo's scene, or the error that it raised, in the order given.

    Args:
        images: photos, or `Shot`s that bring their own camera and depth. They are read as needed.
        executor: any `concurrent.futures` executor, such as Dask's `client.get_executor()`.
            By default, local processes.
        jobs: how many photos are parsed at once; by default, the cores of this machine.
        intrinsics, fov: the camera of every photo that does not bring its own.
        evidence, model, settings: as in `parse`. Each parse gets one thread unless the settings say more.
    """
    if isinstance(images, str | bytes) or not isinstance(images, Iterable) or getattr(images, "ndim", 4) == 3:
        raise InputError("parse_many takes an iterable of photos; for one photo, use parse")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")

    def complete(item: ImageInput | Shot) -> Shot:
        shot = item if isinstance(item, Shot) else Shot(item)
        if shot.intrinsics is None and shot.fov is None:
            shot = replace(shot, intrinsics=intrinsics, fov=fov)
        # A video reader may reuse its buffers, and a file may be closed, before a worker gets to them.
        return replace(shot, image=portable(shot.image), depth=portable(shot.depth))

    work = partial(
        _parse, evidence=evidence, model=portable(model), settings=replace(settings, threads=settings.threads or 1)
    )
    return (result for _, result in run_in_order(work, map(complete, images), executor, jobs or cpu_count()))


def _parse(shot: Shot, **options: Any) -> Scene:
    return parse(shot.image, intrinsics=shot.intrinsics, fov=shot.fov, depth=shot.depth, **options)
