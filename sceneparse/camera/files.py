"""Calibration files, as OpenCV's and ROS's tools write them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sceneparse.core.distortion import Distortion
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size
from sceneparse.photo.reading import naming

_LARGEST = 4_000_000  # bytes
# Keys in lower case, without underscores.
_MATRIX = ("cameramatrix", "k", "intrinsicmatrix", "mtx", "m1")
_COEFFICIENTS = ("distortioncoefficients", "distcoeffs", "distcoeff", "d", "dist", "distortion", "d1")
_MODELS = {"plumb_bob": "opencv", "rational_polynomial": "opencv", "equidistant": "fisheye", "fisheye": "fisheye"}


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibrated camera. It unpacks as `intrinsics, distortion`, and with `**` as those keywords of `parse`.

    Attributes:
        intrinsics: 3x3 K.
        distortion: None if the file has no coefficients.
        size: the width and height that it was calibrated at, if the file says.

    Example:
        >>> intrinsics, distortion = sceneparse.read_calibration("docs/room.yaml")
        >>> intrinsics.shape
        (3, 3)
    """

    intrinsics: Array
    distortion: Distortion | None
    size: Size | None

    def keys(self) -> tuple[str, str]:
        """The keywords of `parse` that `**` passes.

        Example:
            >>> sceneparse.read_calibration("docs/room.yaml").keys()
            ('intrinsics', 'distortion')
        """
        return "intrinsics", "distortion"

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.intrinsics, self.distortion))


def read_calibration(path: PathLike) -> Calibration:
    """The intrinsics and distortion in a YAML file.

    Args:
        path: what `cv2.FileStorage`, OpenCV's calibration samples or ROS's `camera_calibration`
            wrote, or a `CameraInfo` message as `rostopic echo` or `ros2 topic echo` prints it.

    Example:
        >>> camera = sceneparse.read_calibration("docs/room.yaml")
        >>> sceneparse.parse("docs/room.jpg", **camera).camera.source
        'given'
    """
    with naming(path):
        if Path(path).stat().st_size > _LARGEST:
            raise ValueError("it is too large for a calibration file")
        fields = _fields(Path(path).read_bytes())
        matrix, coefficients = (_numbers(fields, names) for names in (_MATRIX, _COEFFICIENTS))
        if matrix is None or matrix.size != 9:
            raise ValueError("it has no camera_matrix or K of nine values")
        if not matrix.any():
            raise ValueError("its K is all zeros, which marks a camera that is not calibrated")
        distortion = None
        if coefficients is not None and coefficients.size:
            distortion = Distortion(tuple(coefficients), _model(fields))
        sides = [fields.get(f"image{side}", fields.get(side)) for side in ("width", "height")]
        size = (int(sides[0]), int(sides[1])) if sides[0] and sides[1] else None
        return Calibration(matrix.reshape(3, 3), distortion, size)


def _fields(data: bytes) -> dict[str, Any]:
    """The base loader gives only text, lists and mappings, whatever tags the file has."""
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    text = re.sub(r"^%YAML.*", "", text.lstrip())  # OpenCV's "%YAML:1.0" is not YAML
    document = next(yaml.load_all(text, yaml.BaseLoader), None)
    if not isinstance(document, Mapping):
        raise ValueError("it is not a YAML calibration file")
    return {str(key).lower().replace("_", ""): value for key, value in document.items()}


def _numbers(fields: Mapping[str, Any], names: tuple[str, ...]) -> Array | None:
    value = next((fields[name] for name in names if name in fields), None)
    value = value.get("data") if isinstance(value, Mapping) else value
    if not isinstance(value, list):
        return None
    rows = (row if isinstance(row, list) else [row] for row in value[:16])
    return np.array([float(number) for row in rows for number in row[:16]])


def _model(fields: Mapping[str, Any]) -> str:
    if str(fields.get("fisheyemodel", "0")).lower() in ("1", "true"):
        return "fisheye"
    if (name := str(fields.get("distortionmodel") or "plumb_bob")) not in _MODELS:
        raise ValueError(f"its distortion_model is {name!r:.40}, not one of {', '.join(_MODELS)}")
    return _MODELS[name]
