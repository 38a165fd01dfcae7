"""Runs one function over many items: in order, a few at a time, and past any failure."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Generic, TypeVar

from loky import ProcessPoolExecutor

from sceneparse.core.errors import SceneParseError
from sceneparse.core.threads import ONE_THREAD

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None, jobs: int
) -> Generator[tuple[Item, Result | SceneParseError], None, None]:
    """Each item with its result or its error. At most `2 * jobs` are under way or waiting at once."""
    queue = _Queue(work, executor, jobs)
    try:
        for item in items:
            queue.add(item)
            if len(queue.pending) >= 2 * jobs:
                yield queue.take()
        while queue.pending:
            yield queue.take()
    finally:
        queue.close()


class _Queue(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result], executor: Executor | None, jobs: int) -> None:
        self._work, self._jobs, self._executor = work, jobs, executor
        self._own: ProcessPoolExecutor | None = None
        self.pending: deque[tuple[Item, Future[Result]]] = deque()

    def add(self, item: Item) -> None:
        self.pending.append((item, self._submit(item)))

    def take(self) -> tuple[Item, Result | SceneParseError]:
        item, future = self.pending.popleft()
        if isinstance(future.exception(), BrokenExecutor):
            # A dead worker fails everything in its pool. Running this item alone shows whether it was the cause.
            self._discard_pool()
            future = self._submit(item)
            if isinstance(future.exception(), BrokenExecutor):
                self._discard_pool()
            self.pending = deque((other, f if _succeeded(f) else self._submit(other)) for other, f in self.pending)
        error = future.exception()
        if error is None or isinstance(error, SceneParseError):
            return item, error or future.result()
        cause = "its worker process died" if isinstance(error, BrokenExecutor) else " ".join(repr(error).split())
        failure = SceneParseError(f"{item}: {cause}")
        failure.__cause__ = error
        return item, failure

    def close(self) -> None:
        for _, future in self.pending if self._executor else ():
            future.cancel()
        self._discard_pool()

    def _submit(self, item: Item) -> Future[Result]:
        if self._executor is None and self._own is None:
            self._own = ProcessPoolExecutor(self._jobs, env=ONE_THREAD)
        try:
            return (self._executor or self._own).submit(self._work, item)  # type: ignore[union-attr]
        except BrokenExecutor as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            return failed

    def _discard_pool(self) -> None:
        """A caller's executor cannot be restarted, so local processes take over from a broken one."""
        if self._own:
            self._own.shutdown(kill_workers=True)
        self._own = self._executor = None


def _succeeded(future: Future[Result]) -> bool:
    return future.done() and future.exception() is None
