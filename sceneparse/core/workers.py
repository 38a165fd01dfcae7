"""Worker processes that use one thread each, leave Ctrl-C to their parent, and end when it does."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import current_process, resource_tracker
from typing import Any

import psutil
from loky import ProcessPoolExecutor

_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    # loky takes growth after a worker's first task for a leak, but that task may fail before any weights load.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",
}


class WorkerPool(ProcessPoolExecutor):
    """An executor with `jobs` such processes."""

    def __init__(self, jobs: int) -> None:
        super().__init__(jobs, env=_ENVIRONMENT, initializer=_follow, initargs=(os.getpid(),))

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with _interrupts_blocked():  # workers start here, and inherit the block before Python itself is up
            return super().submit(work, *arguments)

    def abandon(self) -> None:
        self.shutdown(kill_workers=True)


class ThreadPool(ThreadPoolExecutor):
    def abandon(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)


def local_pool(jobs: int) -> WorkerPool | ThreadPool:
    """Processes; or threads in a daemon, such as a worker of `multiprocessing.Pool`, which may start none."""
    return ThreadPool(jobs) if current_process().daemon else WorkerPool(jobs)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
