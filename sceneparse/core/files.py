"""Writing that never leaves half a file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a hidden file beside `path`, which takes its place only if the block finishes."""
    path = Path(path)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def real_path(path: PathLike) -> Path:
    """The absolute path with every link followed. Unlike `Path.resolve`, it takes a link that loops."""
    return Path(os.path.realpath(path))
