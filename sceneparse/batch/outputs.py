"""The files that the command line writes for one photo."""

import hashlib
import html
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sceneparse.batch.advice import with_flags
from sceneparse.batch.receipts import Place
from sceneparse.core.errors import InputError, SceneParseError
from sceneparse.core.settings import Settings
from sceneparse.core.threads import meanwhile
from sceneparse.core.version import VERSION
from sceneparse.export.page.index_page import linked_to_index

if TYPE_CHECKING:
    from sceneparse.core.distortion import Distortion
    from sceneparse.intake.known import SharedLens
    from sceneparse.scene import Scene

OVERLAY, PAGE, THUMBNAIL = ".overlay.png", ".html", ".thumbnail.jpg"
DEFAULT = (OVERLAY, ".plan.svg", ".graph.svg", ".graph.dot", ".json")
MAPS = (".labels.png", ".normals.png", ".depth.png")
MESHES = {"glb": ".glb", "ply": ".ply", "obj": ".obj/mesh.obj"}
_THUMBNAIL_SIDE = 480


@dataclass(frozen=True)
class Options:
    suffixes: tuple[str, ...]
    fov: float | None
    intrinsics: tuple[float, ...] | None  # K, row by row
    calibrated_size: tuple[int, int] | None
    distortion: "Distortion | None"
    lens: "SharedLens | None"
    up: tuple[float, ...] | None
    ceiling_height: float | None
    complete: bool
    detail: str
    check_inputs: bool
    depth_scale: float | None
    camera_height: float | None
    evidence: str
    model: Path | None
    pinned: bool
    provider: str
    index: str | None = None  # the name of the file that pages link back to


@dataclass(frozen=True)
class Job:
    place: Place
    depth: Path | None
    options: Options
    name: str  # the photo's, in the index

    def __str__(self) -> str:
        return str(self.photo)

    @property
    def photo(self) -> Path:
        return self.place.photo


@dataclass(frozen=True)
class Report:
    place: Place  # where the outputs are
    summary: str
    doubts: tuple[str, ...]
    skipped: bool = False


def run_job(job: Job, threads: int) -> Report:
    """Parses the photo and writes its outputs, unless an earlier run did just that."""
    try:
        return _run(job, threads)
    except OSError as error:
        where = "" if error.filename in (None, str(job.photo)) else f" ({error.filename})"
        raise SceneParseError(f"{job.photo}: {error.strerror}{where}") from error


def _run(job: Job, threads: int) -> Report:
    receipt, key, options = job.place.receipt(), _scene_key(job), job.options
    # A photo that is rerun alone keeps the subfolder in its name.
    name = receipt["name"] if receipt.get("name", "").endswith(f"/{job.name}") else job.name
    index = options.index if PAGE in options.suffixes else receipt.get("index")
    same = [receipt.get(note) for note in ("key", "pinned", "index")] == [key, options.pinned, index]
    if same and job.place.is_whole(options.suffixes):
        job.place.renew(name=name)
        return Report(job.place, receipt["summary"], tuple(receipt["doubts"]), skipped=True)
    scene = _parse(job, threads)
    contents = _contents(scene, job, threads)
    summary, notes = _summary(scene), {"name": name, "pinned": options.pinned, "index": index}
    place = job.place.publish(contents, key, summary=summary, doubts=scene.doubts, **notes)
    return Report(place, summary, scene.doubts)


def _scene_key(job: Job) -> str:
    """Changes with whatever changes the scene."""
    from sceneparse.core.model import Model

    options = replace(job.options, suffixes=(), pinned=False, model=None, index=None)
    digest = hashlib.sha256(repr((VERSION, options, Model.open(job.options.model).checksums)).encode())
    for path in filter(None, (job.photo, job.depth)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _parse(job: Job, threads: int) -> "Scene":
    from sceneparse.core.model import Model
    from sceneparse.evidence.network import load_network
    from sceneparse.intake.known import checked_known
    from sceneparse.photo import read_depth, read_photo

    options = job.options
    settings = Settings(threads=threads, provider=options.provider, check_inputs=options.check_inputs)
    try:
        photo = read_photo(job.photo)
        if options.check_inputs and options.calibrated_size and options.calibrated_size != photo.size:
            raise InputError(
                "it is {}x{}, but the calibration is for {}x{}; ".format(*photo.size, *options.calibrated_size)
                + "scale fx, fy, cx and cy to it, or calibrate at this size"
            )
        depth = read_depth(job.depth, options.depth_scale) if job.depth else None
        camera = options.intrinsics, options.fov, options.distortion
        known = checked_known(photo.size, *camera, options.up, options.camera_height, depth, options.lens)
        if options.evidence == "network":  # loading and importing each take half a second, and can share it
            meanwhile(partial(load_network, Model.open(options.model), settings), threads)
        from sceneparse.pipeline import parse_photo

        scene = parse_photo(photo, known, options.detail, options.evidence, options.model, settings)
        return scene.rescaled(ceiling_height=options.ceiling_height) if options.ceiling_height else scene
    except SceneParseError as error:
        cause = with_flags(str(error).removeprefix(f"{job.photo}: "))
        raise type(error)(f"{job.photo}: {cause}") from None


def _contents(scene: "Scene", job: Job, threads: int) -> dict[str, bytes]:
    """Each file by its suffix. The overlay is compressed and the graph laid out while the others are made."""
    from sceneparse.export import images

    diagram = scene.to_graphviz(job.options.pinned)
    started = {
        ".graph.svg": meanwhile(partial(diagram.pipe, "svg"), threads),
        OVERLAY: meanwhile(partial(images.png, scene.draw()), threads),
    }
    files: dict[str, bytes | str] = {".graph.dot": diagram.source}
    for suffix in job.options.suffixes:
        if suffix not in (*started, *files):
            files.update(_files(scene, suffix, job))
    files.update((suffix, result()) for suffix, result in started.items())
    return {suffix: data.encode() if isinstance(data, str) else data for suffix, data in files.items()}


def _files(scene: "Scene", suffix: str, job: Job) -> Iterator[tuple[str, bytes | str]]:
    """The files of one output, by suffix. An OBJ has several."""
    from sceneparse.export import images

    options = job.options
    if suffix in MESHES.values():
        from sceneparse.export.mesh import mesh_files

        for path, content in mesh_files(scene.to_mesh(complete=options.complete), Path(f"stem{suffix}")).items():
            yield path.as_posix().removeprefix("stem"), content
        return
    makers: dict[str, Callable[[], bytes | str]] = {
        THUMBNAIL: lambda: _thumbnail(scene),
        ".plan.svg": lambda: scene.room.to_svg(),
        ".plan.dxf": lambda: scene.room.to_dxf(),
        PAGE: lambda: _page(scene, job),
        ".graphml": scene.to_graphml,
        ".json": scene.to_json,
        ".labels.png": lambda: images.png(images.label_image(scene.labels)),
        ".normals.png": lambda: images.png(images.normal_image(scene.normals)),
        ".depth.png": lambda: images.png(images.depth_image(scene.depth)),
    }
    yield suffix, makers[suffix]()


def _thumbnail(scene: "Scene") -> bytes:
    data = io.BytesIO()
    scene.draw(longest=_THUMBNAIL_SIDE).save(data, "JPEG", quality=70, optimize=True)
    return data.getvalue()


def _page(scene: "Scene", job: Job) -> str:
    page = scene.to_html(job.photo.name)
    for doubt in scene.doubts:
        page = page.replace(html.escape(doubt), html.escape(with_flags(doubt)))
    return linked_to_index(page, job.options.index) if job.options.index else page


def _summary(scene: "Scene") -> str:
    kinds = [kind for _, _, kind in scene.graph.edges(data="kind")]
    edges = ", ".join(f"{kinds.count(kind)} {kind}" for kind in ("convex", "concave", "occluding"))
    lens = f"{scene.camera.fov(scene.size[0]):.0f} degrees wide ({scene.camera.source})"
    return f"{len(scene.surfaces)} surfaces; edges: {edges}; {lens}; reliability {scene.reliability:.2f}"
