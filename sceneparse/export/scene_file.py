"""A parse as versioned JSON, and back. Reading checks everything and runs nothing."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np
import shapely

from sceneparse.core.errors import SceneFileError
from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import frame_of
from sceneparse.core.records import Border, Camera, Evidence, Facing, Kind, Role, Solution, Surface, channels_of
from sceneparse.photo.reading import MAX_PIXELS

FORMAT, VERSION = "sceneparse-scene", 1
_MAX_MAP_VALUES = 2**25


def to_json(parsed: Parsed) -> str:
    def surface_entry(surface: Surface) -> dict[str, Any]:
        rings = [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(surface.polygon)]
        return vars(surface) | {"polygon": rings, "normal": surface.normal.tolist()}

    document = {
        "format": FORMAT,
        "version": VERSION,
        "size": parsed.size,
        "camera": {
            "K": parsed.camera.K.tolist(),
            "pose": parsed.camera.pose.tolist(),
            "source": parsed.camera.source,
        },
        "reliability": parsed.reliability,
        "solution": vars(parsed.solution),
        "surfaces": [surface_entry(surface) for surface in parsed.surfaces],
        "borders": [
            {"between": pair} | vars(border) | {"line": shapely.get_coordinates(border.line).tolist()}
            for pair, borders in parsed.borders.items()
            for border in borders
        ],
        "confidence": _packed(parsed.confidence),
        "evidence": {name: _packed(array) for name, array in parsed.evidence.maps().items()},
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"


def from_json(data: bytes, name: str) -> Parsed:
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
    camera = Camera(_numbers(stated["K"], (3, 3)), _numbers(stated["pose"], (4, 4)), stated["source"])
    (fx, _, _), (zero, fy, _), last = camera.K
    _require(min(fx, fy) > 1e-3 and [zero, *last] == [0, 0, 0, 1], "its intrinsics are impossible")
    _require(np.allclose(camera.axes @ camera.axes.T, np.eye(3), atol=1e-4), "its pose is not a rotation")
    _require(camera.source in ("given", "exif", "estimated"), "its camera has an unknown source")

    surfaces = tuple(_surface(number, entry) for number, entry in enumerate(document["surfaces"]))
    polygons, frame = [surface.polygon for surface in surfaces], frame_of((width, height))
    covers = shapely.union_all(polygons).symmetric_difference(frame).area < 1e-6 * frame.area
    _require(
        covers and math.isclose(shapely.area(polygons).sum(), frame.area, rel_tol=1e-6),
        "its surfaces do not tile it",
    )

    borders: dict[tuple[int, int], tuple[Border, ...]] = {}
    for entry in document["borders"]:
        (a, b), kind, front = entry["between"], Kind(entry["kind"]), entry["front"]
        _require(type(a) is type(b) is int and 0 <= a < b < len(surfaces), "a border names no pair of surfaces")
        _require(
            type(front) is int and front in (a, b) if kind == Kind.OCCLUDING else front is None,
            "a border's front is wrong",
        )
        line = shapely.LineString(_numbers(entry["line"], (-1, 2)))
        _require(line.length > 0 and frame.buffer(1).covers(line), "a border lies outside the photo")
        borders[a, b] = (*borders.get((a, b), ()), Border(kind, front, line, _number(entry["confidence"])))

    maps = {name: _unpacked(entry) for name, entry in document["evidence"].items()}
    evidence, confidence = Evidence(**maps), _unpacked(document["confidence"])
    for name, array in maps.items():
        channels = channels_of(name, array)
        _require(array.shape == (*evidence.normals.shape[:2], *channels), f"its {name} map has the wrong shape")
    _require(confidence.ndim == 2 and (evidence.depth is None or evidence.depth.min() > 0), "a map is impossible")
    found = document["solution"]
    solution = Solution(_number(found["objective"]), _number(found["bound"]), bool(found["optimal"]))
    reliability = _number(document["reliability"])
    return Parsed((width, height), camera, surfaces, borders, evidence, confidence, reliability, solution)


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
        **{name: _number(entry[name]) for name in ("offset", "area", "confidence", "measured")},
    )
    sound = entry["id"] == number and surface.polygon.is_valid and surface.polygon.area > 0 and surface.offset > 0
    _require(sound and abs(np.linalg.norm(surface.normal) - 1) < 1e-3, f"surface {number} is impossible")
    return surface


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _numbers(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float).reshape(shape)
    _require((np.abs(array) < 1e100).all(), "a number is not finite")
    return array


def _number(value: Any) -> float:
    return float(_numbers(value, ()))


def _packed(array: Array) -> dict[str, Any]:
    with np.errstate(over="ignore"):
        dtype = "<f2" if np.array_equal(array.astype("<f2"), array) else "<f4"
    data = base64.b64encode(zlib.compress(array.astype(dtype).tobytes(), 1)).decode()
    return {"shape": array.shape, "dtype": dtype, "data": data}


def _unpacked(entry: dict[str, Any]) -> Array:
    count = math.prod(map(int, entry["shape"]))
    _require(
        0 < count <= _MAX_MAP_VALUES and entry["dtype"] in ("<f2", "<f4"), "a map's size or type is impossible"
    )
    stream = zlib.decompressobj()
    data = stream.decompress(base64.b64decode(entry["data"], validate=True), 4 * count + 1)
    array = np.frombuffer(data, entry["dtype"]).reshape(entry["shape"]).astype(np.float32)
    _require(stream.eof and np.isfinite(array).all(), "a map is cut short or not finite")
    return array
