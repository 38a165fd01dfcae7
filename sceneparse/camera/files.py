"""Calibration files, as OpenCV, ROS, Kalibr and Open3D write them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sceneparse.core.distortion import Distortion
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size
from sceneparse.photo.reading import naming

_LARGEST, _MOST_SECTIONS = 4_000_000, 64  # bytes, and mappings that are searched for a camera
# Keys and models' names are compared by their letters and digits, in lower case.
_MATRIX = ("cameramatrix", "k", "intrinsicmatrix", "intrinsics", "mtx", "m1")
_COEFFICIENTS = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs", "d", "d1",
                 "dist", "distortion", "distortionparameters", "coeffs")  # fmt: skip
_TERMS = {
    "opencv": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4"),
    "fisheye": ("k1", "k2", "k3", "k4"),
}
_READABLE = {*_COEFFICIENTS, *_TERMS["opencv"]}
_ABOUT_DISTORTION = re.compile(r"distor|^dist(?!ance)|coef|radial|tangential|^[kps]\d$|^(xi|kc|tau[xy])$")
_MODEL_KEYS = ("distortionmodel", "distortiontype", "cameramodel", "modeltype", "model", "type")
_MODELS = {
    "opencv": ("plumbbob", "rationalpolynomial", "radtan", "radialtangential", "brownconrady", "opencv"),
    "fisheye": ("equidistant", "equi", "fisheye", "opencvfisheye", "kannalabrandt4", "kannalabrandt8"),
}
_SILENT_MODELS = ("", "none", "pinhole", "perspective")  # which say nothing of what coefficients mean
_COMMAS = "if it has decimal commas, write points for them"


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibrated camera. It unpacks as `intrinsics, distortion`, and with `**` as those keywords of `parse`.

    With `**`, it stands in for its own K, so that `parse` learns its size too.

    Attributes:
        intrinsics: 3x3 K.
        distortion: None if the file has no coefficients.
        size: the width and height of the pictures that it describes, if the file says.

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
        return self if key == "intrinsics" else vars(self)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.intrinsics, self.distortion))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.intrinsics, dtype, copy=copy)


def read_calibration(path: PathLike, camera: str | None = None) -> Calibration:
    """The intrinsics and distortion in a YAML or JSON file. Distortion that is not understood is an error.

    Args:
        path: what `cv2.FileStorage`, ROS's `camera_calibration`, Kalibr or Open3D wrote, or a `CameraInfo`
            message as `rostopic echo` or `ros2 topic echo` prints it, whose binning and ROI are applied.
        camera: the one to read from a file of several, such as Kalibr's "cam1".

    Example:
        >>> camera = sceneparse.read_calibration("docs/room.yaml")
        >>> sceneparse.parse("docs/room.jpg", **camera).camera.source
        'given'
    """
    with naming(path):
        if Path(path).stat().st_size > _LARGEST:
            raise ValueError("it is too large for a calibration file")
        fields = _fields(_one_camera(_document(Path(path).read_bytes()), camera))
        K, size = _as_delivered(_matrix(fields), _size(fields), fields)
        return Calibration(K, _distortion(fields), size)


def _document(data: bytes) -> Mapping[str, Any]:
    """The base loader gives only text, lists and mappings, whatever tags the file has."""
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    text = re.sub(r"^\s*%YAML[^\r\n]*", "", unicodedata.normalize("NFKC", text))  # "%YAML:1.0" is not YAML
    text = text.expandtabs() if text.lstrip().startswith("{") else text  # JSON may have tabs, and YAML may not
    document = next(yaml.load_all(text, yaml.BaseLoader), None)
    if not isinstance(document, Mapping):
        raise ValueError("it is not a YAML or JSON calibration file")
    return document


def _one_camera(document: Mapping[str, Any], chosen: str | None) -> Mapping[str, Any]:
    """The document without its other cameras."""
    sections = islice((name for name, value in document.items() if isinstance(value, Mapping)), _MOST_SECTIONS)
    cameras = [name for name in sections if _fields(document[name]).keys() & {*_MATRIX, "fx"}]
    if chosen is None and len(cameras) > 1:
        raise ValueError(f'it has the cameras {", ".join(cameras):.80}; choose one with camera="{cameras[0]:.20}"')
    if chosen is not None and chosen not in cameras:
        raise ValueError(f"it has no camera named {chosen!r}; it names {', '.join(cameras) or 'none':.80}")
    return {name: value for name, value in document.items() if chosen in (None, name) or name not in cameras}


class _Key(str):
    """A key in its plain form, which messages show as the file spells it."""

    spelling = ""

    def __format__(self, spec: str) -> str:
        return format(self.spelling, spec)


def _fields(document: Mapping[str, Any]) -> dict[str, Any]:
    """Every key at any depth, the outermost first. "Camera.fx" is "fx"."""
    fields: dict[str, Any] = {}
    sections = [document]
    for section in islice(sections, _MOST_SECTIONS):
        for key, value in section.items():
            name = _Key(_plain(key.rpartition(".")[2]))
            name.spelling = key[:40]
            if isinstance(value, Mapping) and "data" not in value and name != "roi":
                sections.append(value)
                if not _ABOUT_DISTORTION.search(name) or any(
                    _plain(key) in _READABLE for key in islice(value, 32)
                ):
                    continue
            fields.setdefault(name, value)
    return fields


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", name.lower()) if isinstance(name, str) else "?"


def _words(value: Any) -> list[str]:
    """The texts in a value, a list, a list of rows or one of OpenCV's matrices."""
    value = value.get("data") if isinstance(value, Mapping) else value
    rows = (
        row if isinstance(row, list) else [row] for row in (value[:32] if isinstance(value, list) else [value])
    )
    return [word if isinstance(word, str) else "{...}" for row in rows for word in row[:32]]


def _numbers(fields: Mapping[str, Any], *names: str) -> Array:
    """Those under the first of `names` that the file has, or none."""
    stated = (key for key, value in fields.items() if key in names and value not in ("", "null", "~"))
    name = min(stated, key=names.index, default=None)
    numbers = []
    for word in _words(fields[name]) if name else ():
        try:
            numbers.append(float(word))
        except ValueError:
            hint = f"; {_COMMAS}" * ("," in word)
            raise ValueError(f"its {name} has {word!r:.40}, which is not a number{hint}") from None
    if name and isinstance(value := fields[name], Mapping) and {"rows", "cols"} <= value.keys():
        rows, columns = int(_number(value, "rows")), int(_number(value, "cols"))
        if len(numbers) != rows * columns:
            hint = f"; {_COMMAS}" * (len(numbers) > rows * columns)
            raise ValueError(f"its {name} has {len(numbers)} values, not {rows}x{columns}{hint}")
    return np.array(numbers)


def _number(fields: Mapping[str, Any], *names: str) -> float:
    """0 if the file has none."""
    if len(numbers := _numbers(fields, *names)) > 1:
        raise ValueError(f"its {names[0]} is not one number")
    return float(numbers.sum())


def _matrix(fields: Mapping[str, Any]) -> Array:
    values = _numbers(fields, *_MATRIX)
    if not values.size and {"fx", "fy", "cx", "cy"} <= fields.keys():
        values = np.array([_number(fields, name) for name in ("fx", "fy", "cx", "cy")])
    _model(fields)  # an unknown model explains an odd count of values
    if values.size == 4:
        fx, fy, cx, cy = values
        values = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    if values.size != 9:
        hint = f"; {_COMMAS}" * (values.size > 9)
        raise ValueError(f"it has no camera_matrix or K of nine values, nor fx, fy, cx and cy{hint}")
    if not np.isfinite(values).all():
        raise ValueError("its K has a value that is not finite")
    if not values[:8].any():
        raise ValueError("its K is all zeros, which marks a camera that is not calibrated")
    K = values.reshape(3, 3)
    return K if K[:2, 2].any() else K.T.copy()  # Open3D and MATLAB store it by columns


def _size(fields: Mapping[str, Any]) -> Size | None:
    sides = [_number(fields, f"image{side}", side) for side in ("width", "height")]
    if not all(sides) and isinstance(fields.get("resolution", fields.get("imagesize")), list):
        sides = _numbers(fields, "resolution", "imagesize").tolist()
    return (int(sides[0]), int(sides[1])) if len(sides) == 2 and all(sides) else None


def _as_delivered(K: Array, size: Size | None, fields: Mapping[str, Any]) -> tuple[Array, Size | None]:
    """A `CameraInfo` describes the whole sensor. Its pictures are cut to its ROI and then binned."""
    roi = _fields(fields["roi"]) if isinstance(fields.get("roi"), Mapping) else {}
    if "xoffset" in roi and (window := _size(roi)):
        size = window
        K[:2, 2] -= _number(roi, "xoffset"), _number(roi, "yoffset")
    across, down = (max(1, int(_number(fields, name))) for name in ("binningx", "binningy"))
    return K / [[across], [down], [1]], size and (size[0] // across, size[1] // down)


def _model(fields: Mapping[str, Any]) -> str | None:
    """That of `Distortion`, or None if the file does not say."""
    models = {"fisheye" if _plain(fields[key]) in ("1", "true") else "opencv"
              for key in ("fisheyemodel", "fisheye") if key in fields}  # fmt: skip
    for key in filter(fields.__contains__, _MODEL_KEYS):
        name = _plain(fields[key])
        known = {model for model, names in _MODELS.items() if name in names}
        # A plain "model" or "type" may as well be the camera's make.
        if not known and name not in _SILENT_MODELS and key not in ("model", "type"):
            stated = _words(fields[key])[:1]
            raise ValueError(f"its lens model is {''.join(stated)!r:.40}, not plumb_bob, radtan or equidistant")
        models |= known
    if len(models) > 1:
        raise ValueError("it names both the fisheye model and the ordinary one")
    return next(iter(models), None)


def _distortion(fields: Mapping[str, Any]) -> Distortion | None:
    model, values = _model(fields), _numbers(fields, *_COEFFICIENTS)
    if values.size:
        read = {name for name in _COEFFICIENTS if np.array_equal(_numbers(fields, name), values)}
        if values.any() and not any("." in word or "e" in word.lower() for word in _words(fields[min(read)])):
            raise ValueError(f"its distortion coefficients are all whole numbers; {_COMMAS}")
        unclear = len(values) == 4
    else:
        terms = _TERMS[model or "opencv"]
        read = {name for name in terms if name in fields}
        count = next(count for count in (0, 4, 5, 8, 12) if read <= set(terms[:count]))
        values = np.array([_number(fields, name) for name in terms[:count]])
        unclear = "k4" in read and "k5" not in read
    if model is None and unclear and values.any():
        raise ValueError(
            "it has four distortion coefficients and names no model; add `distortion_model: equidistant` to it if "
            "they are cv2.fisheye's, or `distortion_model: plumb_bob` if they are k1, k2, p1 and p2"
        )
    for name in sorted(fields.keys() - read - set(_MODEL_KEYS)):
        words = _words(fields[name])
        projection = name in ("p1", "p2") and len(words) == 12  # of a stereo pair
        nonzero = any(re.match(r"[-+\[\s0.,]*[1-9]", word) or word == "{...}" for word in words)
        if _ABOUT_DISTORTION.search(name) and nonzero and not projection:
            raise ValueError(f"its {name} looks like distortion, but in no layout that is understood")
    if model == "fisheye" and not values[4:].any():  # ROS's drivers pad with a zero
        values = values[:4] if values.size else np.zeros(4)
    return Distortion(tuple(values), model or "opencv") if values.size else None
