"""Builds the API reference from the docstrings with pdoc: `python docs/make_reference.py FOLDER`."""

import sys
import warnings
from contextlib import chdir
from pathlib import Path

import numpy.typing
import pdoc

import sceneparse
from sceneparse.core import geometry, records
from sceneparse.scan import records as scan_records

FIRST = [
    "parse", "parse_many", "parse_room", "load", "Scene", "Surface", "Border", "Role", "Facing", "Kind", "Camera",
    "Scan", "ScanSurface", "Room",
    "Face", "Wall", "Opening", "SceneObject", "Box", "Settings", "Shot", "read_depth", "read_calibration",
    "Calibration", "Distortion", "Evidence", "CLASSES", "solve", "decode", "Constraint", "Solution",
    "structural_edges", "StructuralEdges",
]  # fmt: skip


def main(folder):
    # pdoc spells aliases out, and these two would fill a line each time.
    geometry.Array, numpy.typing.ArrayLike = numpy.ndarray, type("ArrayLike", (), {"__module__": "builtins"})
    # pdoc looks only in the module's dictionary, which lacks the names that are imported on first use.
    vars(sceneparse).update({name: getattr(sceneparse, name) for name in sceneparse.__all__})
    # pdoc resolves the types of inherited fields in the subclass's module.
    vars(scan_records).update(vars(records) | vars(scan_records))
    sceneparse.__all__ = list(dict.fromkeys([*FIRST, *sceneparse.__all__]))
    warnings.filterwarnings("error", module="pdoc")  # such as a name or a type that does not resolve
    pdoc.render.configure(
        docformat="google", show_source=False, footer_text=f"sceneparse {sceneparse.__version__}"
    )
    (folder := Path(folder).absolute()).mkdir(parents=True, exist_ok=True)
    with chdir(folder):  # beside a checkout, pdoc finds the package's name ambiguous
        pdoc.pdoc("sceneparse", output_directory=folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
