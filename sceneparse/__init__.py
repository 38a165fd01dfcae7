"""One indoor photo in; a graph of its surfaces, and a 3D model of them, out.

Start at `parse`, which gives a `Scene`. Lengths are metres, and pixels are (column, row) of the photo as given.
The camera frame is OpenCV's: x right, y down, z forward. The room frame is glTF's, with y up from the floor.

Examples run from the repository's root, after `import numpy as np`, `import sceneparse` and the first line below.

Attributes:
    CLASSES: the name of each channel of `Evidence.classes`.
    __version__: this release's number, as text.

Example:
    >>> scene = sceneparse.parse("docs/room.jpg")
    >>> scene.floor.role, scene.draw().mode
    ('floor', 'RGB')
    >>> sceneparse.CLASSES[:3]
    ('floor', 'wall', 'ceiling')
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sceneparse.core.classes import CLASSES
from sceneparse.core.errors import (
    DatasetError,
    InputError,
    ModelError,
    SceneFileError,
    SceneParseError,
    SolverError,
)
from sceneparse.core.settings import Settings
from sceneparse.core.version import VERSION as __version__

if TYPE_CHECKING:
    from sceneparse.batch.parsing import Shot, parse_many
    from sceneparse.camera.files import Calibration, read_calibration
    from sceneparse.core.distortion import Distortion
    from sceneparse.core.records import Border, Camera, Evidence, Facing, Kind, Role, Solution, Surface
    from sceneparse.papers.structural.edges import StructuralEdges, structural_edges
    from sceneparse.photo.depth import read_depth
    from sceneparse.pipeline import decode, parse
    from sceneparse.placing.parsing import parse_room
    from sceneparse.room.records import Box, Face, Opening, SceneObject, Wall
    from sceneparse.scan import Scan, ScanSurface, load
    from sceneparse.scene import Room, Scene
    from sceneparse.solver.program import Constraint
    from sceneparse.solver.solving import solve

# These are imported on first use, so that `import sceneparse` and `--help` are instant.
_HOMES = {
    "batch.parsing": ("Shot", "parse_many"),
    "camera.files": ("Calibration", "read_calibration"),
    "core.distortion": ("Distortion",),
    "core.records": ("Border", "Camera", "Evidence", "Facing", "Kind", "Role", "Solution", "Surface"),
    "papers.structural.edges": ("StructuralEdges", "structural_edges"),
    "photo.depth": ("read_depth",),
    "pipeline": ("decode", "parse"),
    "placing.parsing": ("parse_room",),
    "room.records": ("Box", "Face", "Opening", "SceneObject", "Wall"),
    "scan": ("Scan", "ScanSurface", "load"),
    "scene": ("Room", "Scene"),
    "solver.program": ("Constraint",),
    "solver.solving": ("solve",),
}

__all__ = [
    "CLASSES", "Border", "Box", "Calibration", "Camera", "Constraint", "DatasetError", "Distortion", "Evidence",
    "Face", "Facing", "InputError", "Kind", "ModelError", "Opening", "Role", "Room", "Scan", "ScanSurface",
    "Scene", "SceneFileError", "SceneObject", "SceneParseError", "Settings", "Shot", "Solution", "SolverError",
    "StructuralEdges", "Surface", "Wall", "__version__", "decode", "load", "parse", "parse_many", "parse_room",
    "read_calibration", "read_depth", "solve", "structural_edges",
]  # fmt: skip


if not TYPE_CHECKING:  # a type checker that saw this would let any misspelt name pass

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"sceneparse.{module}"), name)
        raise AttributeError(f"module 'sceneparse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
