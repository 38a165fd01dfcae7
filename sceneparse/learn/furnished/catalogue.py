"""Furniture models from Sweet Home 3D's libraries (.sh3f), by what they are for."""

import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import cast

import numpy as np
import trimesh
from numpy.random import Generator

from sceneparse.learn.furnished import finishes
from sceneparse.learn.furnished.finishes import Finish
from sceneparse.learn.furnished.parts import Part, at, bounds

LIBRARIES = Path("/usr/share/sweethome3d/furniture")
_HEAVIEST = 1_300_000  # bytes of OBJ text

# Kind: its class, a pattern for the models' names, and the least and greatest height in metres.
KINDS = {
    "bed": ("bed", "(iron |child |bunk |captain's )?bed", 0.6, 1.7),
    "sofa": ("sofa", "(corner |clear |burlap |winchester )?sofa( . seats)?|(futon )?couch", 0.6, 1.1),
    "armchair": ("chair", "(modern |winchester )?armchair", 0.6, 1.1),
    "chair": ("chair", "(oak |osaka |plastic |folding )?chair( with cushion)?", 0.7, 1.2),
    "desk chair": ("chair", "chair", 0.7, 1.2),
    "stool": ("chair", "(bar )?stool|bar chair", 0.7, 1.1),
    "table": ("table", "(oak |black |round |wooden alder )?table", 0.7, 0.8),
    "coffee table": ("table", "(coffee )?table", 0.4, 0.55),
    "desk": ("table", "(wooden )?desk( table)?|table on trestles", 0.7, 0.8),
    "night stand": ("cabinet", "bedside table|filing cabinet", 0.4, 0.7),
    "dresser": ("cabinet", "chest|dresser with drawers|tv stand", 0.5, 0.9),
    "wardrobe": ("cabinet", "wardrobe", 1.8, 2.4),
    "shelves": ("shelves", "(full )?bookcase|(vertical )?shelves", 0.7, 2.3),
    "fridge": ("fridge", "(large )?fridge|refrigerator", 1.2, 2),
    "television": ("television", "tv|tv 16:9|wall flat tv", 0.4, 0.7),
    "toilet": ("toilet", "toilets unit", 0.6, 0.9),
    "pedestal basin": ("sink", "washbasin", 0.8, 1),
    "bathtub": ("bathtub", "(island )?bath|corner bathtub", 0.5, 1.1),
    "table lamp": ("lamp", "(desk|little) lamp|lamp", 0.35, 0.55),
    "floor lamp": ("lamp", "lamp", 1.2, 2),
    "pendant": ("lamp", "hanging light|pendant lamp", 0.55, 0.9),
    "chandelier": ("lamp", "lamp", 0.6, 0.64),
    "fan": ("lamp", "ceiling fan", 0.3, 0.5),
    "person": ("person", "(holding )?(fe)?male|boy|girl", 1.4, 1.9),
    "plant": ("other", "(indoor |decorative )?plant|yucca", 0.55, 1.9),
    "radiator": ("other", "radiator", 0.55, 1.2),
    "fireplace": ("other", "fireplace", 1, 1.1),
    "appliance": ("other", "(clothes )?washing machine|dryer machine", 0.7, 0.9),
    "hood": ("other", "(range )?hood", 0.4, 0.5),
    "towel": ("other", "towel( rack)?|toilet paper dispenser", 0.14, 0.7),
    "clutter": ("other", "backpack|dustbin|clothes basket|cardboard box|puff|speaker|teddy bear", 0.3, 0.7),
    "ornament": ("other", "vase|book|candle|little plant|cactus|tulips|bamboo|orchids|bowl.*|frame .*", 0, 0.6),
    "kitchenware": ("other", "microwave|toaster|boiler|coffee (maker|press)|wine bottle|teapot|mixer|bowl.*"
                    "|utensils pot|large pan|paper towel holder|apples", 0, 0.45),
    "stationery": ("other", "laptop|apple i(mac 2004|book)|phone|penbox|letter tray|book|inkjet.*", 0, 0.45),
    "toiletry": ("other", "bottle|soap|flacon|cosmetics pot", 0, 0.25),
}  # fmt: skip


@dataclass(frozen=True)
class Model:
    """One entry of a library."""

    library: Path
    file: str
    size: tuple[float, ...]  # width, height and depth in metres
    rotation: tuple[float, ...]  # 3x3, by rows


@cache
def catalogue(folder: Path) -> dict[str, list[Model]]:
    """The models of each of `KINDS` in a folder of libraries, leaving out those that are slow to render."""
    libraries = sorted(folder.glob("*.sh3f"))
    if not libraries:
        raise FileNotFoundError(f"no furniture libraries (.sh3f) in {folder}: install sweethome3d-furniture")
    models: dict[str, list[Model]] = {kind: [] for kind in KINDS}
    for library in libraries:
        archive = _opened(library)
        sizes = {info.filename: info.file_size for info in archive.infolist()}
        entries: dict[str, dict[str, str]] = defaultdict(dict)
        text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
        for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*)$", text, re.MULTILINE):
            entries[number][key] = value.strip()
        for entry in entries.values():
            file = entry["model"].lstrip("/")
            if not file.endswith(".obj") or sizes.get(file, np.inf) > _HEAVIEST or entry["category"] == "Exterior":
                continue
            size = tuple(float(entry[side]) / 100 for side in ("width", "height", "depth"))
            rotation = tuple(map(float, entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split()))
            for kind, (_, names, lowest, highest) in KINDS.items():
                if kind == "chair" and entry["category"] == "Office":
                    continue
                if re.fullmatch(names, entry["name"].lower()) and lowest <= size[1] <= highest:
                    models[kind].append(Model(library, file, size, rotation))
    return models


@cache
def parts_of(model: Model) -> list[Part]:
    """A model at its true size, standing on y = 0 and centred on x = z = 0."""
    archive, path = _opened(model.library), PurePosixPath(model.file)
    resolver = trimesh.resolvers.ZipResolver(cast(dict, _Folder(archive, path.parent)))
    scene = trimesh.load_scene(io.BytesIO(archive.read(model.file)), "obj", resolver=resolver, process=False)
    turn = np.eye(4)
    turn[:3, :3] = np.reshape(model.rotation, (3, 3))
    meshes = [mesh for mesh in scene.geometry.values() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    parts = [_part(mesh).moved(turn) for mesh in meshes]
    low, high = bounds(parts)
    fit = np.diag([*(model.size / (high - low)), 1]) @ at(
        -(low[0] + high[0]) / 2, -low[1], -(low[2] + high[2]) / 2
    )
    return [part.moved(fit) for part in parts]


def restyled(parts: list[Part], category: str, random: Generator) -> list[Part]:
    """The same furniture, usually in other cloth and wood, so that a few models give many looks."""
    if category not in ("bed", "sofa", "chair", "table", "cabinet", "shelves") or random.random() < 0.25:
        return parts
    soft = category in ("bed", "sofa") or (category == "chair" and random.random() < 0.5)
    styles = [finishes.cloth(random) if soft else finishes.joinery(random) for _ in range(2)]
    return [
        part if random.random() < 0.15 else replace(part, finish=styles[random.random() < 0.25], uv=None)
        for part in parts
    ]


@cache
def _opened(library: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(library.read_bytes()))


class _Folder:
    """The files beside a model, read only when trimesh asks for them."""

    def __init__(self, archive: zipfile.ZipFile, folder: PurePosixPath) -> None:
        self.archive, self.folder = archive, folder

    def __contains__(self, name: str) -> bool:
        return str(self.folder / name) in self.archive.namelist()

    def __getitem__(self, name: str) -> bytes:
        return self.archive.read(str(self.folder / name))


def _part(mesh: trimesh.Trimesh) -> Part:
    material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
    triangles, normals = np.array(mesh.triangles), np.array(mesh.vertex_normals[mesh.faces])
    if material is None:
        return Part(triangles, finishes.plain(0.7), normals)
    # trimesh gives a tiny placeholder image to materials that have none.
    if material.image is None or uv is None or min(material.image.size) <= 2:
        return Part(triangles, finishes.plain(0.015 + 0.83 * (material.diffuse[:3] / 255) ** 2.2), normals)
    texture = (np.asarray(material.image.convert("RGB").resize((128, 128)), np.float32)[::-1] / 255) ** 2.2
    return Part(triangles, Finish(0.01 + 0.85 * texture), normals, np.array(uv[mesh.faces]))
