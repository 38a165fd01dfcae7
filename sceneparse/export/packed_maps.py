"""The dense maps of a scene file: compressed without loss, and checked before any is unpacked."""

import base64
import math
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from sceneparse.core.errors import SceneFileError
from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import Evidence, channels_of

MAX_PIXELS = 2**21  # in one map
MAX_VALUES = 40_000_000  # in all of them
_BYTE, _HALF, _SINGLE = _DTYPES = "|u1", "<f2", "<f4"  # a byte counts 255ths
_FILTER = "rows"
_ANY = -math.inf, math.inf
_RANGES = {"depth": (1e-12, 1e12), "uncertainty": (0, 181), "normals": _ANY, "embedding": _ANY, "instances": _ANY}
_PROBABILITY = -0.02, 1.02


def packed_maps(confidence: Array, evidence: Evidence) -> dict[str, Any]:
    """The scene file's entries "confidence" and "evidence"."""
    maps = evidence.maps()
    if confidence.size + sum(array.size for array in maps.values()) > MAX_VALUES:
        raise SceneFileError(
            f"a scene file holds at most {MAX_VALUES:,} values of evidence; use a narrower embedding"
        )
    return {"confidence": packed(confidence), "evidence": {name: packed(array) for name, array in maps.items()}}


def unpacked_maps(confidence: dict[str, Any], evidence: dict[str, Any]) -> tuple[Array, Evidence]:
    """The maps that `packed_maps` wrote. Raises ValueError for any that no parse gives."""
    if unknown := evidence.keys() - {field.name for field in fields(Evidence)}:
        raise ValueError(f"it has an unknown map, {min(unknown)!r:.40}")
    entries = evidence | {"confidence": confidence}
    if sum(_count(name, entry) for name, entry in entries.items()) > MAX_VALUES:
        raise ValueError(f"its maps hold more than {MAX_VALUES:,} values")
    maps = {name: _unpacked(name, entry) for name, entry in entries.items()}
    return maps.pop("confidence"), Evidence(**maps)


def packed(array: Array) -> dict[str, Any]:
    """In the narrowest type that loses nothing."""
    for dtype in _DTYPES:
        with np.errstate(over="ignore", invalid="ignore"):
            stored = (array * 255 + 0.5 if dtype == _BYTE else array).astype(dtype)
        if np.array_equal(_widened(stored), array):
            break
    # As in PNG, the differences between rows pack far better than the rows; here one byte of a pixel at a time.
    words = np.ascontiguousarray(stored).view(f"<u{stored.itemsize}").reshape(*array.shape[:2], -1)
    planes = (
        np.ascontiguousarray(np.diff(words, axis=0, prepend=words.dtype.type(0))).view(np.uint8).transpose(2, 0, 1)
    )
    stream = zlib.compressobj(1, strategy=zlib.Z_RLE)
    data = base64.b64encode(stream.compress(planes.tobytes()) + stream.flush()).decode()
    return {"shape": array.shape, "dtype": dtype, "filter": _FILTER, "data": data}


def _unfiltered(data: bytes, dtype: str, shape: tuple[int, ...]) -> Array:
    planes = np.frombuffer(data, np.uint8).reshape(-1, *shape[:2])
    words = planes.transpose(1, 2, 0).copy().view(f"<u{np.dtype(dtype).itemsize}")
    return np.cumsum(words, axis=0, out=words).view(dtype)


def _widened(stored: Array) -> Array:
    array = stored.astype(np.float32)
    return np.divide(array, np.float32(255), out=array) if stored.dtype == _BYTE else array


def _count(name: str, entry: dict[str, Any]) -> int:
    shape = tuple(entry["shape"])
    sound = 2 <= len(shape) <= 3 and all(type(side) is int and 0 < side <= MAX_PIXELS for side in shape)
    if not sound or shape[2:] != channels_of(name, np.broadcast_to(0, shape)) or shape[0] * shape[1] > MAX_PIXELS:
        raise ValueError(f"its {name} map has the wrong shape")
    return math.prod(shape)


def unpacked_array(name: str, entry: dict[str, Any], shape: tuple[int, ...]) -> Array:
    """One that `packed` wrote, as float32. The caller has checked that `shape` is not too large."""
    if tuple(entry["shape"]) != shape:
        raise ValueError(f"its {name} map has the wrong shape")
    if entry["dtype"] not in _DTYPES or entry.get("filter") not in (None, _FILTER):
        raise ValueError(f"its {name} map is of an unknown type")
    length, stream = math.prod(shape) * np.dtype(entry["dtype"]).itemsize, zlib.decompressobj()
    data = stream.decompress(base64.b64decode(entry["data"], validate=True), length + 1)
    if len(data) != length or not stream.eof:
        raise ValueError(f"its {name} map does not fill its shape")
    dtype = entry["dtype"]
    stored = _unfiltered(data, dtype, shape) if entry.get("filter") else np.frombuffer(data, dtype)
    return _widened(stored).reshape(shape)


def _unpacked(name: str, entry: dict[str, Any]) -> Array:
    array = unpacked_array(name, entry, tuple(entry["shape"]))
    least, most = _RANGES.get(name, _PROBABILITY)
    sound = np.isfinite(array).all() and least <= array.min() and array.max() <= most
    if not sound or (name == "normals" and dot(array, array).max() > 1.05):
        raise ValueError(f"its {name} map is impossible")
    return array
