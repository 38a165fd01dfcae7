"""One indoor photo in; a graph of its surfaces, and a 3D model of them, out.

>>> scene = sceneparse.parse("docs/room.jpg")
>>> scene.floor.role, scene.draw().mode
('floor', 'RGB')
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    from sceneparse.evidence.structural.edges import StructuralEdges, structural_edges
    from sceneparse.photo.depth import read_depth
    from sceneparse.pipeline import decode, parse
    from sceneparse.room.records import Box, Face, Opening, SceneObject, Wall
    from sceneparse.scene import Room, Scene, load
    from sceneparse.solver.program import Constraint
    from sceneparse.solver.solving import solve

# These are imported on first use, so that `import sceneparse` and `--help` are instant.
_HOMES = {
    "batch.parsing": ("Shot", "parse_many"),
    "camera.files": ("Calibration", "read_calibration"),
    "core.distortion": ("Distortion",),
    "core.records": ("Border", "Camera", "Evidence", "Facing", "Kind", "Role", "Solution", "Surface"),
    "evidence.structural.edges": ("StructuralEdges", "structural_edges"),
    "photo.depth": ("read_depth",),
    "pipeline": ("decode", "parse"),
    "room.records": ("Box", "Face", "Opening", "SceneObject", "Wall"),
    "scene": ("Room", "Scene", "load"),
    "solver.program": ("Constraint",),
    "solver.solving": ("solve",),
}

__all__ = [
    "CLASSES", "Border", "Box", "Calibration", "Camera", "Constraint", "DatasetError", "Distortion", "Evidence",
    "Face", "Facing", "InputError", "Kind", "ModelError", "Opening", "Role", "Room", "Scene", "SceneFileError",
    "SceneObject", "SceneParseError", "Settings", "Shot", "Solution", "SolverError", "StructuralEdges", "Surface",
    "Wall", "__version__", "decode", "load", "parse", "parse_many", "read_calibration", "read_depth", "solve",
    "structural_edges",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"sceneparse.{module}"), name)
    raise AttributeError(f"module 'sceneparse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
