"""A parse as versioned JSON, and back. Reading checks everything and runs nothing."""

import json
import math
from typing import Any

import numpy as np
import shapely

from sceneparse.core.dense import ray_map
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import SceneFileError
from sceneparse.core.geometry import Array, dot, size_of
from sceneparse.core.model import Model
from sceneparse.core.parsed import UNCHECKED_SCALE_ERROR, Parsed
from sceneparse.core.raster import frame_of
from sceneparse.core.records import Border, Camera, Facing, Kind, Role, Solution, Surface
from sceneparse.export.packed_maps import packed_maps, unpacked_maps
from sceneparse.photo.pixel_limit import MAX_PIXELS

FORMAT, VERSION = "sceneparse-scene", 2
MAX_BYTES = 2**28
_MAX_SURFACES, _MAX_BORDERS = 2**10, 2**13  # each export of these takes seconds; a parse has tens of surfaces
_LARGEST = 1e12  # so that a product of three numbers still fits single precision


def to_json(parsed: Parsed) -> str:
    def surface_entry(surface: Surface) -> dict[str, Any]:
        rings = [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(surface.polygon)]
        return vars(surface) | {"polygon": rings, "normal": surface.normal.tolist()}

    lens = parsed.camera.distortion
    document = {
        "format": FORMAT,
        "version": VERSION,
        "size": parsed.size,
        "camera": {
            "K": parsed.camera.K.tolist(),
            "pose": parsed.camera.pose.tolist(),
            "source": parsed.camera.source,
            "distortion": lens and {"model": lens.model, "coefficients": lens.coefficients},
        },
        "reliability": parsed.reliability,
        "doubts": parsed.doubts,
        "scale_error": parsed.scale_error,
        "rescaling": parsed.rescaling,
        "room_weights": parsed.room_weights and {name: a.tolist() for name, a in parsed.room_weights.items()},
        "solution": vars(parsed.solution),
        "surfaces": [surface_entry(surface) for surface in parsed.surfaces],
        "borders": [
            {"between": pair} | vars(border) | {"line": shapely.get_coordinates(border.line).tolist()}
            for pair, borders in parsed.borders.items()
            for border in borders
        ],
        **packed_maps(parsed.confidence, parsed.evidence),
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"


def from_json(data: bytes, name: str) -> Parsed:
    if len(data) > MAX_BYTES:
        raise SceneFileError(f"{name} is not a sceneparse scene: those are at most {MAX_BYTES >> 20} MB")
    try:
        document = json.loads(data)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise SceneFileError(f"{name} is not a sceneparse scene")
        if document["version"] > VERSION:
            raise SceneFileError(
                f"{name} is from a newer sceneparse (format {document['version']}); upgrade to open it"
            )
        return _read(document)
    except SceneFileError:
        raise
    except Exception as error:  # any value may be of any type, and each library objects in its own way
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise SceneFileError(f"{name} is damaged: {cause}") from error


def _read(document: dict[str, Any]) -> Parsed:
    width, height = map(int, _numbers(document["size"], (2,)))
    _require(min(width, height) > 0 and width * height <= MAX_PIXELS, "its size is impossible")
    stated = document["camera"]
    lens = stated.get("distortion")
    distortion = None if lens is None else Distortion(tuple(_numbers(lens["coefficients"], (-1,))), lens["model"])
    camera = Camera(_numbers(stated["K"], (3, 3)), _numbers(stated["pose"], (4, 4)), stated["source"], distortion)
    (fx, _, _), (zero, fy, _), last = camera.K
    _require(min(fx, fy) > 1e-3 and [zero, *last] == [0, 0, 0, 1], "its intrinsics are impossible")
    rigid = np.allclose(camera.axes @ camera.axes.T, np.eye(3), atol=1e-4) and np.linalg.det(camera.axes) > 0
    _require(rigid and camera.pose[3].tolist() == [0, 0, 0, 1], "its pose is not a rotation")
    _require(camera.height > 0, "its camera is under the floor")
    _require(camera.source in ("given", "exif", "estimated", "shared"), "its camera has an unknown source")

    _require(len(document["surfaces"]) <= _MAX_SURFACES, f"it has more than {_MAX_SURFACES} surfaces")
    _require(len(document["borders"]) <= _MAX_BORDERS, f"it has more than {_MAX_BORDERS} borders")
    surfaces = tuple(_surface(number, entry) for number, entry in enumerate(document["surfaces"]))
    polygons, frame = [surface.polygon for surface in surfaces], frame_of((width, height))
    _require(
        math.isclose(shapely.area(polygons).sum(), frame.area, rel_tol=1e-6)
        and shapely.union_all(polygons).symmetric_difference(frame).area < 1e-6 * frame.area,
        "its surfaces do not tile it",
    )

    borders: dict[tuple[int, int], list[Border]] = {}
    reach = frame.buffer(1)
    for entry in document["borders"]:
        (a, b), kind, front = entry["between"], Kind(entry["kind"]), entry["front"]
        _require(type(a) is type(b) is int and 0 <= a < b < len(surfaces), "a border names no pair of surfaces")
        _require(
            type(front) is int and front in (a, b) if kind == Kind.OCCLUDING else front is None,
            "a border's front is wrong",
        )
        line = shapely.LineString(_numbers(entry["line"], (-1, 2)))
        _require(line.length > 0 and reach.covers(line), "a border lies outside the photo")
        borders.setdefault((a, b), []).append(Border(kind, front, line, _share(entry["confidence"])))

    confidence, evidence = unpacked_maps(document["confidence"], document["evidence"])
    found = document["solution"]
    doubts = document.get("doubts", [])
    _require(type(doubts) is list and all(type(doubt) is str for doubt in doubts), "its doubts are not sentences")
    parsed = Parsed(
        (width, height),
        camera,
        surfaces,
        {pair: tuple(shared) for pair, shared in borders.items()},
        evidence,
        confidence,
        _share(document["reliability"]),
        Solution(_number(found["objective"]), _number(found["bound"]), bool(found["optimal"])),
        tuple(doubts),
        _share(document.get("scale_error", UNCHECKED_SCALE_ERROR)),
        _number(document.get("rescaling", 1)),
        room_weights(document.get("room_weights")),
    )
    _require(1e-6 < parsed.rescaling < 1e6, "its rescaling is impossible")
    _check_facing(parsed)
    return parsed


def room_weights(stored: dict[str, Any] | None) -> dict[str, Array] | None:
    if stored is None:
        return None
    return {name: _numbers(stored[name], array.shape) for name, array in Model.open().arrays("room").items()}


def _check_facing(parsed: Parsed) -> None:
    """Whatever gives a pixel its depth must lie in front of the camera there."""
    for surface in parsed.surfaces:
        if surface.role != Role.MARGIN and (surface.planar or parsed.evidence.depth is None):
            rays = parsed.camera.rays(shapely.get_coordinates(surface.polygon.exterior))
            _require((rays @ surface.normal < 0).all(), f"surface {surface.id} faces away from the camera")
    normals = parsed.evidence.normals
    away = dot(normals, ray_map(parsed, size_of(normals))) > 0
    _require(away.mean() < 0.9, "its normals map faces away from the camera")


def _surface(number: int, entry: dict[str, Any]) -> Surface:
    shell, *holes = (_numbers(ring, (-1, 2)) for ring in entry["polygon"])
    surface = Surface(
        id=number,
        polygon=shapely.Polygon(shell, holes),
        normal=_numbers(entry["normal"], (3,)),
        planar=bool(entry["planar"]),
        plane=int(entry["plane"]),
        role=Role(entry["role"]),
        facing=Facing(entry["facing"]),
        residual=None if entry["residual"] is None else _number(entry["residual"]),
        offset=_number(entry["offset"]),
        area=_number(entry["area"]),
        confidence=_share(entry["confidence"]),
        measured=_share(entry["measured"]),
    )
    sound = entry["id"] == number and surface.polygon.is_valid and surface.polygon.area > 0
    sound = sound and (surface.offset > 1 / _LARGEST or surface.role == Role.MARGIN)
    sound = sound and min(surface.area, surface.residual or 0) >= 0
    _require(sound and abs(np.linalg.norm(surface.normal) - 1) < 1e-3, f"surface {number} is impossible")
    return surface


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _numbers(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float).reshape(shape)
    _require((np.abs(array) < _LARGEST).all(), "a number is out of range")
    return array


def _number(value: Any) -> float:
    return float(_numbers(value, ()))


def _share(value: Any) -> float:
    number = _number(value)
    _require(-1e-3 <= number <= 1 + 1e-3, f"{number:g} is not between 0 and 1")
    return number
