"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from sceneparse.core.settings import Settings
from sceneparse.core.version import VERSION

TRAINABLE = ("edges", "primitives", "network", "primitives-weights", "network-weights")
EXPERIMENTS = ("network", "primitives", "edges", "edge-training")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _number(kind: type, least: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not {'positive' if least else 'zero or more'}")
        return value

    return number


_COUNT, _INDEX, _AMOUNT = _number(int, 1), _number(int, 0), _number(float, 1e-9)


def _round(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text} is not two positive numbers like 5x7")
    return int(match[1]), int(match[2])


def command_line() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sceneparse", description="Turn indoor photos into graphs of their surfaces and 3D models."
    )
    parser.add_argument("--version", action="version", version=f"sceneparse {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in (
        ("parse", "write an overlay, a surface graph and a scene file for each photo", _parse),
        ("edges", "draw a photo's structural edges beside Canny's and the superpixel borders", _edges),
        ("train", "train learned parts on a folder of RGB-D frames", _train),
        ("evaluate", "run the papers' experiments on a folder of RGB-D frames", _evaluate),
    ):
        add_arguments(
            commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.").add_argument
        )
    return parser


def _model(add: Callable[..., object]) -> None:
    add("--model", type=Path, metavar="DIR", help="trained weights, in place of the shipped ones")


def _parse(add: Callable[..., object]) -> None:
    add("photos", nargs="+", type=Path, metavar="PHOTO", help="image files, or folders of them")
    add("-o", "--output", type=Path, default=Path("."), metavar="DIR", help="where to write (default: here)")
    add("--fov", type=_AMOUNT, metavar="DEGREES", help="horizontal field of view (default: EXIF, else estimated)")
    add(
        "--intrinsics",
        type=float,
        nargs=4,
        metavar=("FX", "FY", "CX", "CY"),
        help="of the upright photo, in pixels",
    )
    add(
        "--depth",
        type=Path,
        metavar="PATH",
        help="measured depth: a 16-bit PNG, TIFF or .npy, or a folder of them",
    )
    add("--depth-scale", type=_AMOUNT, metavar="N", help="depth units in a metre (default: 1000; 1 for floats)")
    add(
        "--camera-height",
        type=_AMOUNT,
        metavar="METRES",
        help="fix the scale by the camera's height above the floor",
    )
    add("--evidence", choices=("network", "primitives"), default="network", help="primitives needs no download")
    _model(add)
    add("--mesh", choices=("glb", "obj", "ply"), action="append", default=[], help="also write a textured mesh")
    add("--graphml", action="store_true", help="also write the graph as GraphML")
    add("--maps", action="store_true", help="also write label, normal and depth images")
    add("--pinned", action="store_true", help="keep the graph's nodes at their places in the photo")
    add("--jobs", type=_COUNT, metavar="N", help="photos to parse at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster whose workers see the same files")
    add(
        "--provider",
        default=Settings.provider,
        metavar="NAME",
        help="onnxruntime's, such as CUDAExecutionProvider",
    )


def _edges(add: Callable[..., object]) -> None:
    add("photo", type=Path, metavar="PHOTO")
    add("-o", "--output", type=Path, default=Path("."), metavar="DIR", help="where to write STEM.edges.png")
    _model(add)


def _data(add: Callable[..., object]) -> None:
    add("data", type=Path, metavar="DATA", help="a folder with frames.csv, photos and depth")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add(
        "--crop",
        type=_INDEX,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="trust only these pixels' depth",
    )
    add(
        "--cache",
        type=Path,
        metavar="DIR",
        help="for intermediate results (default: the output's name plus .cache)",
    )
    add("--jobs", type=_COUNT, metavar="N", help="processes (default: one for each core)")
    add("--seed", type=_INDEX, default=0)


def _train(add: Callable[..., object]) -> None:
    _data(add)
    add(
        "--parts",
        nargs="+",
        choices=TRAINABLE,
        default=TRAINABLE[:3],
        metavar="PART",
        help=f"of: {', '.join(TRAINABLE)} (default: all)",
    )
    add("--svm", action="store_true", help="classify structural edges with an RBF SVM, not logistic regression")
    add(
        "--rounds",
        type=_round,
        nargs="+",
        default=[(5, 7), (15, 4)],
        metavar="VIEWSxEPOCHS",
        help="of fitting the network's head: views of each frame, and passes over them (default: 5x7 15x4)",
    )
    add(
        "--rendered",
        type=_INDEX,
        default=700,
        metavar="N",
        help="rooms rendered for the head (default: %(default)s)",
    )
    add("--data-name", metavar="TEXT", help="how the model names its training data (default: the folder's name)")


def _evaluate(add: Callable[..., object]) -> None:
    _data(add)
    add(
        "--parts",
        nargs="+",
        choices=EXPERIMENTS,
        default=EXPERIMENTS,
        metavar="PART",
        help=f"of: {', '.join(EXPERIMENTS)} (default: all)",
    )
    add("--every", type=_COUNT, default=1, metavar="N", help="use every Nth frame")
    _model(add)
