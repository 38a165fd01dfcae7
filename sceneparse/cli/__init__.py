"""The `sceneparse` command."""

import io
import sys
import warnings
from collections.abc import Sequence

from sceneparse.cli.arguments import command_line
from sceneparse.core.errors import SceneParseError

_EXTRAS = dict.fromkeys(("torch", "onnx", "sklearn", "matplotlib"), "train") | {
    "distributed": "dask",
    "dask": "dask",
}


def main(argv: Sequence[str] | None = None) -> int:
    """0 if all went well, 1 if anything failed, 2 for a wrong command and 130 when interrupted."""
    arguments = command_line().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names need not fit the terminal's encoding
    warnings.filterwarnings("ignore", module="PIL")
    try:
        from sceneparse.cli import commands

        return getattr(commands, arguments.command)(arguments)
    except KeyboardInterrupt:
        print("sceneparse: interrupted; run the same command to resume", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:
        if (missing := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        message = (
            f'this needs {missing}; install the "{_EXTRAS[missing]}" extra: pip install ".[{_EXTRAS[missing]}]"'
        )
    except (SceneParseError, OSError) as error:
        message = str(error)
    print(f"sceneparse: {message}", file=sys.stderr)
    return 1
