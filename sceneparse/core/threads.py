"""The use of other cores."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import cv2
import loky
import psutil
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_native_pools = cache(ThreadpoolController)
_LIMITS_LOCK = threading.Lock()
_limits: list[int] = []  # of the parses under way
_restoring = ExitStack()


def thread_count(threads: int) -> int:
    """`threads`, or for 0 the physical cores that this process's affinity and quota let it use."""
    return threads or min(loky.cpu_count(), _physical_cores())


@cache
def _physical_cores() -> int:
    return psutil.cpu_count(logical=False) or loky.cpu_count()


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Caps OpenCV and BLAS at `threads`, unless that is 0: by themselves they keep to the process's affinity.

    Their limits belong to the whole process. So the least of those in force applies, and the
    program's own return when the last block ends.
    """

    def apply(change: Callable[[int], None]) -> None:
        with _LIMITS_LOCK:
            before = min(_limits, default=0)
            change(threads)
            if (least := min(_limits, default=0)) != before:
                _restoring.close()
                if least:
                    _restoring.callback(cv2.setNumThreads, cv2.getNumThreads())
                    cv2.setNumThreads(min(least, cv2.getNumThreads()))
                    for pool in _native_pools().select(user_api="blas").lib_controllers:
                        _restoring.callback(pool.set_num_threads, pool.num_threads)
                        pool.set_num_threads(min(least, pool.num_threads))

    if not threads:
        yield
        return
    apply(_limits.append)
    try:
        yield
    finally:
        apply(_limits.remove)


def meanwhile(work: Callable[[], Result], threads: int) -> Callable[[], Result]:
    """Starts `work` on a second thread, if one is allowed; call what it returns for the result.

    That pays only where `work` is mostly native code that releases the GIL.
    """
    if thread_count(threads) == 1:
        return work
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
