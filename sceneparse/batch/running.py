"""Runs one function over many items: in order, a few at a time, and past any failure."""

import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Generic, TypeVar

from sceneparse.core.errors import SceneParseError
from sceneparse.core.workers import ThreadPool, WorkerPool, local_pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None, jobs: int
) -> Generator[tuple[Item, Result | SceneParseError], None, None]:
    """Each item with its result or its error. At most `2 * jobs` are under way or waiting at once.

    If `items` itself raises, the items that it gave before are finished first.
    """
    queue, remaining, failure = _Queue(work, executor, jobs), iter(items), None
    try:
        while True:
            try:
                item = next(remaining)
            except Exception as error:
                failure = None if isinstance(error, StopIteration) else error
                break
            queue.add(item)
            if len(queue.pending) >= 2 * jobs:
                yield queue.take()
        while queue.pending:
            yield queue.take()
    finally:
        queue.close()
    if failure:
        raise failure


class _Queue(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result], executor: Executor | None, jobs: int) -> None:
        self._work, self._jobs, self._executor = work, jobs, executor
        self._own: WorkerPool | ThreadPool | None = None
        self.pending: deque[tuple[Item, Future[Result]]] = deque()

    def add(self, item: Item) -> None:
        self.pending.append((item, self._submit(item)))

    def take(self) -> tuple[Item, Result | SceneParseError]:
        item, future = self.pending.popleft()
        if isinstance(error := self._awaited(future), BrokenExecutor):
            # A dead worker fails everything in its pool. Running this item alone shows whether it was the cause.
            self._discard_pool()
            future = self._submit(item)
            if isinstance(error := self._awaited(future), BrokenExecutor):
                self._discard_pool()
            self.pending = deque((other, f if _succeeded(f) else self._submit(other)) for other, f in self.pending)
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

    def _awaited(self, future: Future[Result]) -> BaseException | None:
        """Its error, if any. An executor that closes, as Dask's does, cancels its tasks instead of breaking."""
        try:
            return future.exception()
        except CancelledError:
            return BrokenExecutor()

    def _submit(self, item: Item) -> Future[Result]:
        if self._executor is None and self._own is None:
            self._own = local_pool(self._jobs)
        try:
            return (self._executor or self._own).submit(_afresh, self._work, item, uuid.uuid4().hex)  # type: ignore[union-attr]
        except Exception as error:  # each kind of executor has its own error for being closed
            if self._own and not isinstance(error, BrokenExecutor):
                raise
            failed: Future[Result] = Future()
            failed.set_exception(BrokenExecutor(error))
            return failed

    def _discard_pool(self) -> None:
        """A caller's executor cannot be restarted, so local processes take over from a broken one."""
        if self._own:
            self._own.abandon()
        self._own = self._executor = None


def _afresh(work: Callable[[Item], Result], item: Item, token: str) -> Result:
    """Dask reuses the result of equal arguments, but a file can change under its path: `token` is never equal."""
    return work(item)


def _succeeded(future: Future[Result]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None
