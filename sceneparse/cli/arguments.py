"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from sceneparse.cli.learning import evaluate_arguments, train_arguments
from sceneparse.cli.options import AMOUNT, COUNT, add_model
from sceneparse.core.settings import Settings
from sceneparse.core.version import VERSION


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # before Python 3.13, -2e-3 is taken for an option

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def command_line() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sceneparse", description="Turn indoor photos into graphs of their surfaces and 3D models."
    )
    parser.add_argument("--version", action="version", version=f"sceneparse {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in (
        ("parse", "write an overlay, a surface graph and a scene file for each photo", _parse),
        ("room", "write one plan, graph and scan from a panorama, a video or photos of a room", _room),
        ("edges", "draw a photo's structural edges beside Canny's and the superpixel borders", _edges),
        ("refinish", "give a photo's walls, floor or ceiling a new colour or texture", _refinish),
        ("train", "train learned parts on a folder of RGB-D frames", train_arguments),
        ("evaluate", "run the papers' experiments on a folder of RGB-D frames", evaluate_arguments),
    ):
        add_arguments(
            commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.").add_argument
        )
    return parser


def _parse(add: Callable[..., object]) -> None:
    add("photos", nargs="+", type=Path, metavar="PHOTO", help="image files, or folders of them")
    _camera_and_outputs(add)
    add("--same-lens", action="store_true", help="estimate one lens from all the photos, and use it for each")
    add("--complete", action="store_true", help="meshes also hold the room behind the furniture")
    add("--html", action="store_true", help="also write a page to explore, and an index of a batch's pages")
    add("--maps", action="store_true", help="also write label, normal and depth images")
    add("--pinned", action="store_true", help="keep the graph's nodes at their places in the photo")
    add("--jobs", type=COUNT, metavar="N", help="photos to parse at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster whose workers see the same files")


def _room(add: Callable[..., object]) -> None:
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a panorama, a video, photos in order, or a folder")
    add("--poses", type=Path, metavar="PATH", help="camera to world: a TUM trajectory, or a folder of 4x4 .txt")
    add("--unknown-unit", action="store_true", help="the poses are not in metres, as COLMAP's are not")
    _camera_and_outputs(add)
    add("--html", action="store_true", help="also write a page to explore")
    add("--map", action="store_true", help="also write an occupancy map for ROS, in the poses' own frame")


def _camera_and_outputs(add: Callable[..., object]) -> None:
    add("-o", "--output", type=Path, default=Path("."), metavar="DIR", help="where to write (default: here)")
    add("--fov", type=AMOUNT, metavar="DEGREES", help="horizontal field of view (default: EXIF, else estimated)")
    add(
        "--intrinsics",
        type=float,
        nargs=4,
        metavar=("FX", "FY", "CX", "CY"),
        help="of the upright photo, in pixels",
    )
    add("--distortion", type=float, nargs="+", metavar="K", help="OpenCV's coefficients: k1 k2 p1 p2 [k3 ...]")
    add("--calibration", type=Path, metavar="FILE", help="a camera from OpenCV, ROS, Kalibr or Open3D")
    add("--calibration-camera", metavar="NAME", help="the one to read from a calibration of several, such as cam1")
    add("--up", type=float, nargs=3, metavar=("X", "Y", "Z"), help="against gravity; x right, y down, z forward")
    add(
        "--depth",
        type=Path,
        metavar="PATH",
        help="measured depth: a 16-bit PNG, TIFF or .npy, or a folder of them",
    )
    add("--depth-scale", type=AMOUNT, metavar="N", help="depth units in a metre (default: 1000; 1 for floats)")
    add(
        "--camera-height",
        type=AMOUNT,
        metavar="METRES",
        help="fix the scale by the camera's height above the floor",
    )
    add("--ceiling-height", type=AMOUNT, metavar="METRES", help="fix the scale by the height of the room")
    add("--no-input-checks", action="store_true", help="believe depth and intrinsics that the photo contradicts")
    add("--detail", choices=("fine", "quick"), default="fine", help="quick is coarser (default: fine)")
    add("--evidence", choices=("network", "primitives"), default="network", help="primitives needs no download")
    add_model(add)
    add("--mesh", choices=("glb", "obj", "ply"), action="append", default=[], help="also write a textured mesh")
    add("--dxf", action="store_true", help="also write the floor plan for CAD")
    add("--graphml", action="store_true", help="also write the graph as GraphML")
    add(
        "--provider",
        default=Settings.provider,
        metavar="NAME",
        help="onnxruntime's, such as CUDAExecutionProvider",
    )


def _edges(add: Callable[..., object]) -> None:
    add("photo", type=Path, metavar="PHOTO")
    add("-o", "--output", type=Path, default=Path("."), metavar="DIR", help="where to write STEM.edges.png")
    add("--evidence", choices=("network", "primitives"), default="network", help="primitives needs no download")
    add_model(add)


def _refinish(add: Callable[..., object]) -> None:
    add("photo", type=Path, metavar="PHOTO")
    add("-o", "--output", type=Path, default=Path("."), metavar="DIR", help="where to write STEM.refinished.png")
    several = partial(add, action="append", default=[])
    several("--paint", nargs=2, metavar=("TARGET", "COLOUR"), help="such as: wall '#467d96', or 'left wall' teal")
    several("--texture", nargs=3, metavar=("TARGET", "FILE", "METRES"), help="such as: floor oak.jpg 1.2x0.8@90")
    several("--add", nargs="+", metavar=("TARGET", "COLUMN,ROW"), help="a polygon that gets that target's finish")
    several("--remove", nargs="+", metavar="COLUMN,ROW", help="a polygon that stays as it is")
    add("--scene", type=Path, metavar="FILE", help="the STEM.json that `parse` wrote, in place of a new parse")
    add("--fov", type=AMOUNT, metavar="DEGREES", help="horizontal field of view (default: EXIF, else estimated)")
    add("--camera-height", type=AMOUNT, metavar="METRES", help="fix the scale by the camera's height")
    add("--ceiling-height", type=AMOUNT, metavar="METRES", help="fix the scale by the height of the room")
    add_model(add)
