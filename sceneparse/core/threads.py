"""The use of other cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import TypeVar

import cv2
import loky
import psutil
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

Result = TypeVar("Result")

_native_pools = cache(ThreadpoolController)


def thread_count(threads: int) -> int:
    """`threads`, or for 0 the physical cores that this process's affinity and quota let it use."""
    return threads or min(loky.cpu_count(), _physical_cores())


@cache
def _physical_cores() -> int:
    return psutil.cpu_count(logical=False) or loky.cpu_count()


class _SharedLimit:
    """A library's threads belong to the whole process. So the least of the limits in force applies, and the
    program's own returns when the last block ends."""

    def __init__(self, pools: Callable[[], Iterable[tuple[int, Callable[[int], object]]]]) -> None:
        """`pools` gives each pool's present count of threads, and the function that sets it."""
        self._pools, self._lock, self._restoring = pools, threading.Lock(), ExitStack()
        self._limits: list[int] = []

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        """0 is no limit."""
        self._change(self._limits.append, threads)
        try:
            yield
        finally:
            self._change(self._limits.remove, threads)

    def _change(self, change: Callable[[int], None], threads: int) -> None:
        with self._lock:
            before = min(filter(None, self._limits), default=0)
            change(threads)
            if (least := min(filter(None, self._limits), default=0)) != before:
                self._restoring.close()
                for count, set_count in self._pools() if least else ():
                    self._restoring.callback(set_count, count)
                    set_count(min(least, count))


def _set_blas_threads(pool: LibController, count: int) -> None:
    """threadpoolctl heeds only the first thread that sets a limit, and a parse may start or end on any."""
    OpenBLASController.clear_controlling_thread(force=True)
    pool.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


limited_opencv = _SharedLimit(lambda: [(cv2.getNumThreads(), cv2.setNumThreads)])
limited_blas = _SharedLimit(
    lambda: [
        (p.num_threads, partial(_set_blas_threads, p))
        for p in _native_pools().select(user_api="blas").lib_controllers
    ]
)


def meanwhile(work: Callable[[], Result], threads: int) -> Callable[[], Result]:
    """Starts `work` on a second thread, if one is allowed; call what it returns for the result.

    That pays only where `work` is mostly native code that releases the GIL.
    """
    if thread_count(threads) == 1:
        return cache(work)
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
