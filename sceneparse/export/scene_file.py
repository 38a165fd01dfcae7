"""A parse as versioned JSON, and back. Reading checks everything and runs nothing."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from sceneparse.core.dense import ray_map
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import SceneFileError
from sceneparse.core.geometry import Array, dot, size_of
from sceneparse.core.model import Model
from sceneparse.core.parsed import CARRIED_PARTS, UNCHECKED_SCALE_ERROR, Parsed
from sceneparse.core.raster import frame_of
from sceneparse.core.records import Border, Camera, Facing, Kind, Role, Solution, Surface
from sceneparse.export.packed_maps import packed_maps, unpacked_maps
from sceneparse.photo.pixel_limit import MAX_PIXELS

FORMAT, VERSION = "sceneparse-scene", 2
MAX_BYTES = 2**28
MAX_SURFACES, _MAX_BORDERS = 2**10, 2**13  # each export of these takes seconds; a parse has tens of surfaces
_LARGEST = 1e12  # so that a product of three numbers still fits single precision
Readers = dict[str, tuple[int, Callable[[dict[str, Any]], Any]]]  # by format: its newest version, and its reader


def to_json(parsed: Parsed) -> str:
    def surface_entry(surface: Surface) -> dict[str, Any]:
        rings = [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(surface.polygon)]
        return vars(surface) | {"polygon": rings, "normal": surface.normal.tolist()}

    document = {
        "format": FORMAT,
        "version": VERSION,
        "size": parsed.size,
        "camera": camera_entry(parsed.camera),
        "reliability": parsed.reliability,
        "doubts": parsed.doubts,
        "scale_error": parsed.scale_error,
        "rescaling": parsed.rescaling,
        "own_parts": {name: {k: a.tolist() for k, a in part.items()} for name, part in parsed.own_parts.items()},
        "solution": vars(parsed.solution),
        "surfaces": [surface_entry(surface) for surface in parsed.surfaces],
        "borders": [
            {"between": pair} | vars(border) | {"line": shapely.get_coordinates(border.line).tolist()}
            for pair, borders in parsed.borders.items()
            for border in borders
        ],
        **packed_maps(parsed.confidence, parsed.evidence),
    }
    return text_of(document)


def text_of(document: dict[str, Any]) -> str:
    text = json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise SceneFileError(f"the file would be over {MAX_BYTES >> 20} MB, and could not be loaded again")
    return text


def camera_entry(camera: Camera) -> dict[str, Any]:
    lens = camera.distortion
    return {
        "K": camera.K.tolist(),
        "pose": camera.pose.tolist(),
        "source": camera.source,
        "distortion": lens and {"model": lens.model, "coefficients": lens.coefficients},
    }


def from_json(data: bytes, name: str, readers: Readers | None = None) -> Any:
    """A parse, or whatever the reader of the file's format makes of it."""
    readers = readers or READERS
    if len(data) > MAX_BYTES:
        raise SceneFileError(f"{name} is not a sceneparse scene: those are at most {MAX_BYTES >> 20} MB")
    try:
        document = json.loads(data)
        if not isinstance(document, dict) or str(document.get("format")) not in readers:
            raise SceneFileError(f"{name} is not a sceneparse scene")
        newest, read = readers[document["format"]]
        if document["version"] > newest:
            raise SceneFileError(
                f"{name} is from a newer sceneparse (format {document['version']}); upgrade to open it"
            )
        return read(document)
    except SceneFileError:
        raise
    except Exception as error:  # any value may be of any type, and each library objects in its own way
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise SceneFileError(f"{name} is damaged: {cause}") from error


def _read(document: dict[str, Any]) -> Parsed:
    width, height = map(int, numbers(document["size"], (2,)))
    require(min(width, height) > 0 and width * height <= MAX_PIXELS, "its size is impossible")
    camera = camera_of(document["camera"])

    require(len(document["surfaces"]) <= MAX_SURFACES, f"it has more than {MAX_SURFACES} surfaces")
    require(len(document["borders"]) <= _MAX_BORDERS, f"it has more than {_MAX_BORDERS} borders")
    surfaces = tuple(_surface(index, entry) for index, entry in enumerate(document["surfaces"]))
    polygons, frame = [surface.polygon for surface in surfaces], frame_of((width, height))
    require(
        math.isclose(shapely.area(polygons).sum(), frame.area, rel_tol=1e-6)
        and shapely.union_all(polygons).symmetric_difference(frame).area < 1e-6 * frame.area,
        "its surfaces do not tile it",
    )

    borders: dict[tuple[int, int], list[Border]] = {}
    reach = frame.buffer(1)
    for entry in document["borders"]:
        (a, b), kind, front = entry["between"], Kind(entry["kind"]), entry["front"]
        require(type(a) is type(b) is int and 0 <= a < b < len(surfaces), "a border names no pair of surfaces")
        require(
            type(front) is int and front in (a, b) if kind == Kind.OCCLUDING else front is None,
            "a border's front is wrong",
        )
        line = shapely.LineString(numbers(entry["line"], (-1, 2)))
        require(line.length > 0 and reach.covers(line), "a border lies outside the photo")
        borders.setdefault((a, b), []).append(Border(kind, front, line, share(entry["confidence"])))

    confidence, evidence = unpacked_maps(document["confidence"], document["evidence"])
    found = document["solution"]
    parsed = Parsed(
        (width, height),
        camera,
        surfaces,
        {pair: tuple(shared) for pair, shared in borders.items()},
        evidence,
        confidence,
        share(document["reliability"]),
        Solution(number(found["objective"]), number(found["bound"]), bool(found["optimal"])),
        sentences(document.get("doubts", [])),
        share(document.get("scale_error", UNCHECKED_SCALE_ERROR)),
        number(document.get("rescaling", 1)),
        {name: model_part(name, stored) for name, stored in document.get("own_parts", {}).items()},
    )
    require(1e-6 < parsed.rescaling < 1e6, "its rescaling is impossible")
    _check_facing(parsed)
    return parsed


READERS: Readers = {FORMAT: (VERSION, _read)}


def camera_of(stated: dict[str, Any]) -> Camera:
    lens = stated.get("distortion")
    distortion = None if lens is None else Distortion(tuple(numbers(lens["coefficients"], (-1,))), lens["model"])
    camera = Camera(numbers(stated["K"], (3, 3)), rigid_pose(stated["pose"]), stated["source"], distortion)
    (fx, _, _), (zero, fy, _), last = camera.K
    require(min(fx, fy) > 1e-3 and [zero, *last] == [0, 0, 0, 1], "its intrinsics are impossible")
    require(camera.height > 0, "its camera is under the floor")
    require(camera.source in ("given", "exif", "estimated", "shared"), "its camera has an unknown source")
    return camera


def rigid_pose(values: Any) -> Array:
    pose = numbers(values, (4, 4))
    rigid = np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() < 1e-4 and np.linalg.det(pose[:3, :3]) > 0
    require(rigid and pose[3].tolist() == [0, 0, 0, 1], "its pose is not a rotation")
    return pose


def sentences(doubts: Any) -> tuple[str, ...]:
    require(type(doubts) is list and all(type(doubt) is str for doubt in doubts), "its doubts are not sentences")
    return tuple(doubts)


def model_part(name: str, stored: dict[str, Any]) -> dict[str, Array]:
    require(name in CARRIED_PARTS, "it carries an unknown part of a model")
    return {key: numbers(stored[key], a.shape).astype(a.dtype) for key, a in Model.open().arrays(name).items()}


def _check_facing(parsed: Parsed) -> None:
    """Whatever gives a pixel its depth must lie in front of the camera there."""
    for surface in parsed.surfaces:
        if surface.role != Role.MARGIN and (surface.planar or parsed.evidence.depth is None):
            rays = parsed.camera.rays(shapely.get_coordinates(surface.polygon.exterior))
            require((rays @ surface.normal < 0).all(), f"surface {surface.id} faces away from the camera")
    normals = parsed.evidence.normals
    away = dot(normals, ray_map(parsed, size_of(normals))) > 0
    require(away.mean() < 0.9, "its normals map faces away from the camera")


def _surface(index: int, entry: dict[str, Any]) -> Surface:
    shell, *holes = (numbers(ring, (-1, 2)) for ring in entry["polygon"])
    surface = Surface(
        id=index,
        polygon=shapely.Polygon(shell, holes),
        normal=numbers(entry["normal"], (3,)),
        planar=bool(entry["planar"]),
        plane=int(entry["plane"]),
        role=Role(entry["role"]),
        facing=Facing(entry["facing"]),
        residual=None if entry["residual"] is None else number(entry["residual"]),
        offset=number(entry["offset"]),
        area=number(entry["area"]),
        confidence=share(entry["confidence"]),
        measured=share(entry["measured"]),
    )
    sound = entry["id"] == index and surface.polygon.is_valid and surface.polygon.area > 0
    sound = sound and (surface.offset > 1 / _LARGEST or surface.role == Role.MARGIN)
    sound = sound and min(surface.area, surface.residual or 0) >= 0
    require(sound and abs(np.linalg.norm(surface.normal) - 1) < 1e-3, f"surface {index} is impossible")
    return surface


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def numbers(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float).reshape(shape)
    require((np.abs(array) < _LARGEST).all(), "a number is out of range")
    return array


def number(value: Any) -> float:
    return float(numbers(value, ()))


def share(value: Any) -> float:
    found = number(value)
    require(-1e-3 <= found <= 1 + 1e-3, f"{found:g} is not between 0 and 1")
    return found
