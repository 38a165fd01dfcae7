"""The `sceneparse` command."""

import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sceneparse.batch.advice import with_flags
from sceneparse.core.errors import SceneParseError

_YOUNG_OBJECTS = 200_000
_TRAINING = ("torch", "onnx", "sklearn", "matplotlib", "charset_normalizer", "mitsuba", "pyoidn", "embreex")
_EXTRAS = dict.fromkeys(_TRAINING, "train") | dict.fromkeys(("dask", "distributed"), "dask") | {"ezdxf": "dxf"}


def program() -> int:
    """`main` for a process of its own, which would spend a fifth of its time collecting what imports create."""
    gc.set_threshold(_YOUNG_OBJECTS)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """0 if all went well, 1 if anything failed, 2 for a wrong command, 130 after Ctrl-C and 143 after SIGTERM."""
    received: list[int] = []
    try:
        with _interruptible(received):
            status = _run(argv, received)
    except KeyboardInterrupt:
        received = received or [signal.SIGINT]
    except BaseException:
        if not received:  # a library that is interrupted as it loads may raise anything
            raise
    if received:
        print("sceneparse: interrupted; run the same command to resume", file=sys.stderr)
        return 128 + received[0]
    return status


def _run(argv: Sequence[str] | None, received: list[int]) -> int:
    from sceneparse.cli.arguments import command_line

    arguments = command_line().parse_args(argv)
    if arguments.command in ("parse", "room") and arguments.evidence == "network" and "numpy" not in sys.modules:
        # Such a parse gives BLAS one thread. Each copy of OpenBLAS would start one for each core, and they spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names need not fit the terminal's encoding
    warnings.filterwarnings("ignore", module="PIL")
    try:
        from sceneparse.cli import commands, learning, refinish, room

        if received:  # some imports swallow every exception
            raise KeyboardInterrupt
        homes = {"train": learning, "evaluate": learning, "room": room, "refinish": refinish}
        return getattr(homes.get(arguments.command, commands), arguments.command)(arguments)
    except ModuleNotFoundError as error:
        if (missing := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        message = (
            f'this needs {missing}; install the "{_EXTRAS[missing]}" extra: pip install ".[{_EXTRAS[missing]}]"'
        )
    except (SceneParseError, OSError) as error:
        message = with_flags(str(error))
    print(f"sceneparse: {message}", file=sys.stderr)
    return 1


@contextmanager
def _interruptible(received: list[int]) -> Iterator[None]:
    """Makes SIGTERM unwind as Ctrl-C does, so that workers and half-written files are cleared away."""

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {stop: signal.signal(stop, interrupt) for stop in stops if signal.getsignal(stop) != signal.SIG_IGN}
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
