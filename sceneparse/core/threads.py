"""The use of other cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def meanwhile(work: Callable[[], Result], threads: int) -> Callable[[], Result]:
    """Starts `work` on a second thread, if one is allowed; call what it returns for the result.

    That pays only where `work` is mostly native code that releases the GIL.
    """
    if threads == 1:
        return work
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
