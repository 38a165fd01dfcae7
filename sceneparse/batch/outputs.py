"""The files that the command line writes for one photo, and the receipt that lets a rerun skip it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sceneparse.core.errors import SceneParseError
from sceneparse.core.files import write_file
from sceneparse.core.settings import Settings
from sceneparse.core.version import VERSION

if TYPE_CHECKING:
    from sceneparse.scene import Scene

RECEIPTS = ".sceneparse"
DEFAULT = (".overlay.png", ".graph.svg", ".graph.dot", ".json")
MAPS = (".labels.png", ".normals.png", ".depth.png")
MESHES = {"glb": ".glb", "ply": ".ply", "obj": ".obj/mesh.obj"}


@dataclass(frozen=True)
class Options:
    suffixes: tuple[str, ...]
    fov: float | None
    intrinsics: tuple[float, ...] | None  # fx, fy, cx, cy
    depth_scale: float | None
    camera_height: float | None
    evidence: str
    model: Path | None
    pinned: bool
    provider: str


@dataclass(frozen=True)
class Job:
    photo: Path
    depth: Path | None
    folder: Path
    stem: str
    options: Options

    def __str__(self) -> str:
        return str(self.photo)

    def output(self, suffix: str) -> Path:
        return self.folder / f"{self.stem}{suffix}"

    @property
    def receipt(self) -> Path:
        return self.folder / RECEIPTS / f"{self.stem}.json"

    @property
    def owner(self) -> str:
        """Identifies the photo's path without spelling it out."""
        return hashlib.sha256(bytes(self.photo.resolve())).hexdigest()

    def read_receipt(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.receipt.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


@dataclass(frozen=True)
class Report:
    summary: str
    reliability: float
    skipped: bool = False


def run_job(job: Job, threads: int) -> Report:
    try:
        return _run(job, threads)
    except OSError as error:
        where = "" if error.filename in (None, str(job.photo)) else f" ({Path(error.filename).parent})"
        raise SceneParseError(f"{job.photo}: {error.strerror}{where}") from error


def _run(job: Job, threads: int) -> Report:
    receipt, key = job.read_receipt(), _key(job)
    if receipt.get("key") == key and receipt.get("sizes") == _sizes(job):
        return Report(receipt["summary"], receipt["reliability"], skipped=True)
    scene = _parse(job, threads)
    job.receipt.parent.mkdir(parents=True, exist_ok=True)
    claim = {"owner": job.owner, "suffixes": sorted({*receipt.get("suffixes", ()), *job.options.suffixes})}
    write_file(job.receipt, json.dumps(claim))
    for suffix in job.options.suffixes:
        job.output(suffix).parent.mkdir(exist_ok=True)
        for path, content in _contents(scene, job.output(suffix), suffix, job.options.pinned):
            write_file(path, content)
    report = Report(_summary(scene), scene.reliability)
    write_file(job.receipt, json.dumps(claim | {"key": key, "sizes": _sizes(job)} | vars(report)))
    return report


def _key(job: Job) -> str:
    from sceneparse.core.model import Model

    digest = hashlib.sha256(repr((VERSION, job.options, Model.open(job.options.model).checksums)).encode())
    for path in filter(None, (job.photo, job.depth)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _sizes(job: Job) -> list[int | None]:
    return [path.stat().st_size if path.exists() else None for path in map(job.output, job.options.suffixes)]


def _parse(job: Job, threads: int) -> "Scene":
    from sceneparse.photo.depth import read_depth
    from sceneparse.pipeline import parse

    options, K = job.options, None
    if options.intrinsics:
        fx, fy, cx, cy = options.intrinsics
        K = [[fx, 0, cx], [0, fy, cy], [0.0, 0.0, 1.0]]
    height = options.camera_height or Settings.camera_height
    try:
        scene = parse(
            job.photo,
            intrinsics=K,
            fov=options.fov,
            depth=read_depth(job.depth, options.depth_scale) if job.depth else None,
            evidence=options.evidence,
            model=options.model,
            settings=Settings(threads=threads, provider=options.provider, camera_height=height),
        )
        return scene.rescaled(camera_height=height) if options.camera_height else scene
    except SceneParseError as error:
        raise error if str(error).startswith(str(job.photo)) else type(error)(f"{job.photo}: {error}") from None


def _contents(scene: "Scene", path: Path, suffix: str, pinned: bool) -> Iterator[tuple[Path, bytes | str]]:
    from sceneparse.export import images

    if suffix in MESHES.values():
        from sceneparse.export.mesh import mesh_files

        yield from mesh_files(scene.to_mesh(), path).items()
        return
    yield path, {
        ".overlay.png": lambda: images.png(scene.draw()),
        ".graph.svg": lambda: scene.to_graphviz(pinned).pipe("svg"),
        ".graph.dot": lambda: scene.to_graphviz(pinned).source,
        ".graphml": scene.to_graphml,
        ".json": scene.to_json,
        ".labels.png": lambda: images.png(images.label_image(scene.labels)),
        ".normals.png": lambda: images.png(images.normal_image(scene.normals)),
        ".depth.png": lambda: images.png(images.depth_image(scene.depth)),
    }[suffix]()  # fmt: skip


def _summary(scene: "Scene") -> str:
    kinds = [kind for _, _, kind in scene.graph.edges(data="kind")]
    edges = ", ".join(f"{kinds.count(kind)} {kind}" for kind in ("convex", "concave", "occluding"))
    lens = f"{scene.camera.fov(scene.size[0]):.0f} degrees wide ({scene.camera.source})"
    return f"{len(scene.surfaces)} surfaces; edges: {edges}; {lens}; reliability {scene.reliability:.2f}"
