"""A folder of RGB-D frames, checked before anything is trained on it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from PIL import Image

from sceneparse.core.errors import DatasetError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array
from sceneparse.photo.depth import read_depth

Crop = tuple[int, int, int, int]  # first and last reliable column and row: left, top, right, bottom
PHOTO, DEPTH, CLASSES, SCRIBBLES = SUFFIXES = ".jpg", ".depth.png", ".labels.png", ".scribbles.png"
_CAMERA_COLUMNS = ("fx", "fy", "cx", "cy")


@dataclass(frozen=True)
class Frame:
    """One frame's files and camera. Arrays are read on demand."""

    folder: Path
    name: str
    K: Array
    group: str
    crop: Crop | None = None

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"

    @property
    def has_depth(self) -> bool:
        return self.path(DEPTH).exists()

    def image(self) -> Array:
        return np.asarray(Image.open(self.path(PHOTO)).convert("RGB"))

    def depth(self) -> Array:
        """Metres; 0 where missing or outside the crop."""
        depth = read_depth(self.path(DEPTH)).astype(np.float32)
        if self.crop:
            left, top, right, bottom = self.crop
            depth[:top] = depth[bottom + 1 :] = depth[:, :left] = depth[:, right + 1 :] = 0
        return depth

    def classes(self) -> Array | None:
        """The NYU-40 class of each pixel, counted from zero, if the frame has labels."""
        path = self.path(CLASSES)
        return np.asarray(Image.open(path)) if path.exists() else None


def read_frames(folder: PathLike, crop: Crop | None = None) -> list[Frame]:
    """Every frame that `frames.csv` lists. Raises `DatasetError` for the first fault found."""
    table = Path(folder, "frames.csv")
    frames: dict[str, Frame] = {}
    for line, row in _rows(table):
        where = f"{table}, line {line}"
        fx, fy, cx, cy = (_number(row.get(column, ""), f"{where}, {column}") for column in _CAMERA_COLUMNS)
        if min(fx, fy) <= 0:
            raise DatasetError(f"{where}: fx and fy must be positive")
        name = _name_on_disk(table.parent, row.get("name", ""), where)
        if name in frames:
            raise DatasetError(f"{where}: frame {name} is listed twice")
        K = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        frames[name] = Frame(table.parent, name, K, _unpadded(row.get("group") or name), crop)
        _check_files(frames[name], where)
    if not frames:
        raise DatasetError(f"{table} lists no frames")
    return list(frames.values())


def split(frames: list[Frame], share: float = 0.1) -> tuple[list[Frame], list[Frame]]:
    """Frames to fit on, and whole groups held out to choose settings on. Always the same split."""
    groups = sorted({frame.group for frame in frames})
    if len(groups) < 2:
        raise DatasetError("training needs frames from at least two groups, to hold one out")
    held = set(np.random.default_rng(0).permutation(groups)[: max(1, round(share * len(groups)))])
    return [f for f in frames if f.group not in held], [f for f in frames if f.group in held]


def _rows(table: Path) -> list[tuple[int, dict[str, str]]]:
    """The rows under the header, whatever the separator and whatever stands above it."""
    try:
        text = str(from_bytes(table.read_bytes()).best() or "")
    except OSError as error:
        raise DatasetError(f"{table}: {error.strerror}") from error
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        for index, (_, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if {"name", *_CAMERA_COLUMNS} <= set(header):
                body = [(line, row) for line, row in rows[index + 1 :] if any(row) and row != cells]
                if long := [line for line, row in body if any(row[len(header) :])]:
                    raise DatasetError(f"{table}, line {long[0]}: more values than the header has columns")
                return [(line, dict(zip(header, row, strict=False))) for line, row in body]
    raise DatasetError(f"{table} has no header row with the columns name, fx, fy, cx and cy")


def _number(text: str, where: str) -> float:
    if re.fullmatch(r"\d,\d{3}", text):
        raise DatasetError(f"{where}: the comma in {text!r} could mark thousands or decimals; use a point")
    digits = re.sub(r"[\s'\u2019]", "", text)
    if "," in digits and "." in digits:  # the earlier mark groups thousands
        digits = digits.replace(min(",.", key=digits.index), "")
    if not re.fullmatch(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?", digits):
        raise DatasetError(f"{where}: {text!r} is not a number")
    return float(digits.replace(",", "."))


def _unpadded(name: str) -> str:
    return str(int(name)) if name.isdecimal() else name


def _name_on_disk(folder: Path, name: str, where: str) -> str:
    """Spreadsheets drop the leading zeros of a name like 0002."""
    if name.isdecimal() and not (folder / f"{name}.jpg").exists():
        matches = sorted(p.stem for p in folder.glob(f"0*{name}.jpg") if _unpadded(p.stem) == _unpadded(name))
        if len(matches) > 1:
            raise DatasetError(f"{where}: {name} could be {' or '.join(matches)}; save the names as text")
        return matches[0] if matches else name
    return name


def _check_files(frame: Frame, where: str) -> None:
    size = None
    for suffix, modes in {PHOTO: (), DEPTH: ("I;16", "I"), CLASSES: ("L", "P"), SCRIBBLES: ()}.items():
        path = frame.path(suffix)
        optional = suffix in (CLASSES, SCRIBBLES) or (suffix == DEPTH and frame.path(SCRIBBLES).exists())
        if optional and not path.exists():
            continue
        try:
            with Image.open(path) as image:
                image.load()
        except OSError as error:
            raise DatasetError(f"{path}: {error.strerror or error} (listed in {where})") from error
        size = size or image.size
        if image.size != size:
            raise DatasetError(f"{path} is {image.width}x{image.height}, but its photo is {size[0]}x{size[1]}")
        if modes and image.mode not in modes:
            wanted = "16-bit millimetres" if suffix == DEPTH else "8-bit class numbers"
            raise DatasetError(f"{path} must hold one channel of {wanted}, not mode {image.mode}")
        if suffix == CLASSES and np.asarray(image).max() > 39:
            raise DatasetError(f"{path} has a class above 39")
    assert size
    if not (0 < frame.K[0, 2] < size[0] and 0 < frame.K[1, 2] < size[1]):
        raise DatasetError(f"{where}: cx, cy lies outside the {size[0]}x{size[1]} photo")
    if frame.has_depth and not frame.depth().any():
        raise DatasetError(f"{frame.path(DEPTH)} has no measured pixel")
