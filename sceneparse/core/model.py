"""A folder of trained weights: plain arrays and an ONNX graph, listed with their checksums."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors import numpy as safetensors

from sceneparse.core.checked_arrays import CheckedArrays
from sceneparse.core.errors import ModelError
from sceneparse.core.files import PathLike, write_file
from sceneparse.core.geometry import Array
from sceneparse.core.old_models import FORERUNNERS

FORMAT, VERSION = "sceneparse-model", 3
MANIFEST = "model.json"
SHIPPED = Path(__file__).parent.parent / "weights"


@dataclass(frozen=True)
class Model:
    """Parts that a folder does not list come from the shipped model."""

    folder: Path
    checksums: tuple[tuple[str, str], ...]

    @classmethod
    def open(cls, folder: PathLike | None = None) -> "Model":
        folder = Path(SHIPPED if folder is None else folder).absolute()
        return cls(folder, tuple((name, part["sha256"]) for name, part in _parts(folder).items()))

    def has(self, name: str) -> bool:
        """Whether the folder itself holds this ONNX file, or these arrays."""
        return any(listed in (name, f"{name}.safetensors") for listed, _ in self.checksums)

    def holder_of(self, name: str) -> "Model":
        """This model if it `has` the part, and otherwise the shipped one."""
        return self if self.has(name) else Model.open()

    def read(self, name: str) -> bytes:
        checksum = dict(self.checksums).get(name)
        if checksum is None:
            if self.folder == SHIPPED:
                raise ModelError(f"{SHIPPED} lacks {name}; reinstall sceneparse")
            return Model.open().read(name)
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise ModelError(f"{self.folder / name}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != checksum:
            raise ModelError(f"{self.folder / name} is damaged: its checksum is not the one in {MANIFEST}")
        return data

    def arrays(self, name: str) -> CheckedArrays:
        """The arrays of one part. A missing, misshapen or non-finite one raises `ModelError`."""
        return _arrays(self, name)


@lru_cache(16)
def _arrays(model: Model, name: str) -> CheckedArrays:
    if name in FORERUNNERS and not model.has(name) and model.has(FORERUNNERS[name][0]):
        old_name, converted = FORERUNNERS[name]
        return CheckedArrays(converted(old := _arrays(model, old_name)), old.path.with_stem(name))
    path = (model.folder if model.has(name) else SHIPPED) / f"{name}.safetensors"
    data = model.read(path.name)
    try:
        arrays = safetensors.load(data)
    except (SafetensorError, KeyError, TypeError) as error:  # the last two for a type that NumPy lacks
        raise ModelError(f"{path} is damaged: {error}") from error
    return CheckedArrays(arrays, path)


def save_part(folder: Path, name: str, content: bytes | Mapping[str, Array], trained_on: str) -> None:
    """Adds or replaces one part: an ONNX file, or arrays that `Model.arrays(name)` gives back."""
    if not isinstance(content, bytes):
        name, content = f"{name}.safetensors", safetensors.save({k: a.copy(order="C") for k, a in content.items()})
    parts = _parts(folder) | {name: {"sha256": hashlib.sha256(content).hexdigest(), "trained_on": trained_on}}
    write_file(folder / name, content)
    _write_manifest(folder, parts)


def start_folder(folder: Path, start: Model | None = None) -> None:
    """Makes `folder` a model. It keeps any parts of its own, and if it has none it takes those of `start`."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = _parts(folder) if (folder / MANIFEST).exists() else {}
    if start and not parts:
        for name in (parts := _parts(start.folder)):
            write_file(folder / name, start.read(name))
    _write_manifest(folder, parts)


def _write_manifest(folder: Path, parts: dict[str, dict[str, Any]]) -> None:
    manifest = {"format": FORMAT, "version": VERSION, "parts": dict(sorted(parts.items()))}
    write_file(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def _parts(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ModelError(f"{path} does not describe a sceneparse model")
        if manifest["version"] > VERSION:
            raise ModelError(
                f"{path} is from a newer sceneparse (format {manifest['version']}); upgrade to use it"
            )
        if unsafe := [name for name in manifest["parts"] if Path(name).name != name or "\0" in name]:
            raise ModelError(f"{path} is damaged: the part {unsafe[0]!r} is not a file in its folder")
        return {name: part | {"sha256": str(part["sha256"])} for name, part in manifest["parts"].items()}
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; a model is a folder that `sceneparse train` wrote") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged: {error!r}") from error
