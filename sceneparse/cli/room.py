"""`sceneparse room`: one plan, graph and scan from all of its inputs."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sceneparse.batch.advice import with_flags
from sceneparse.batch.finding import find_depths, find_photos
from sceneparse.batch.outputs import MESHES, PAGE, Options
from sceneparse.batch.receipts import Place, locked
from sceneparse.cli.commands import options_of
from sceneparse.core.errors import InputError
from sceneparse.core.settings import Settings

if TYPE_CHECKING:
    from sceneparse.core.geometry import Array
    from sceneparse.scan import Scan

_MAP = ".map/map.yaml"


@dataclass(frozen=True)
class _Depth:
    """A depth file that is read when it is needed: a walk's would not fit in memory together."""

    path: Path
    scale: float | None

    def __array__(self, dtype: object = None, copy: object = None) -> "Array":
        from sceneparse.photo.depth import read_depth

        return read_depth(self.path, self.scale)


def room(arguments: Namespace) -> int:
    options = options_of(Namespace(**vars(arguments), same_lens=False, maps=False, pinned=False, complete=False))
    if arguments.unknown_unit and not arguments.poses:
        raise InputError("--unknown-unit describes --poses, which is missing")
    first = Path(os.path.abspath(arguments.inputs[0]))
    place, photos = Place.of(first, arguments.output, "room"), _photos(arguments.inputs, arguments.depth)
    with locked(arguments.output):  # a folder that cannot be written is named before the work, not after it
        pass
    scan = _scan(photos, arguments, options)
    if options.ceiling_height:
        scan = scan.rescaled(ceiling_height=options.ceiling_height)
    suffixes = (*options.suffixes, *(_MAP,) * arguments.map)
    files = (file for suffix in suffixes for file in _files(scan, suffix, first.name))
    place = place.publish({suffix: data.encode() if isinstance(data, str) else data for suffix, data in files})
    print(f"{arguments.inputs[0]} -> {place.output('.*')}: {_summary(scan)}")
    for doubt in scan.doubts:
        print(f"sceneparse: warning: {with_flags(doubt)}", file=sys.stderr)
    return 0


def _photos(inputs: list[Path], depth: Path | None) -> list[Path]:
    """Files in the order given, and a folder's by the numbers in their names."""
    from sceneparse.placing.pairing import natural_order

    photos = [photo for path in inputs for photo in sorted(find_photos([path], depth).photos, key=natural_order)]
    # A shell sorts 10.jpg before 2.jpg, and nobody means that.
    return sorted(photos, key=natural_order) if photos == sorted(photos) else photos


def _scan(photos: list[Path], arguments: Namespace, options: Options) -> "Scan":
    from sceneparse.camera.files import read_calibration
    from sceneparse.placing.parsing import parse_room

    calibration = arguments.calibration and read_calibration(arguments.calibration, arguments.calibration_camera)
    depths = [path and _Depth(path, options.depth_scale) for path in _depths(photos, arguments.depth)]
    return parse_room(
        photos,
        poses=arguments.poses,
        metric_poses=not arguments.unknown_unit,
        intrinsics=calibration or options.intrinsics,
        depth=depths,
        settings=Settings(provider=options.provider, check_inputs=options.check_inputs),
        progress=sys.stderr.isatty(),
        **{
            n: getattr(options, n)
            for n in ("fov", "distortion", "up", "camera_height", "detail", "evidence", "model")
        },
    )


def _depths(photos: list[Path], depth: Path | None) -> list[Path | None]:
    """As `parse` finds them, or else by their numbers or times. A sensor may have dropped a few frames."""
    from sceneparse.placing.pairing import partners

    named = find_depths(photos, depth)
    if depth is None or not depth.is_dir():
        return named
    files = [
        path
        for path in sorted(depth.iterdir())
        if path.suffix.lower() in (".png", ".npy", ".tif", ".tiff", ".pgm")
    ]
    files = [path for path in files if "depth" in path.name.lower()] or files
    numbered = partners(photos, sorted(set(files) - set(photos)))
    found = [own if own and own.exists() else other for own, other in zip(named, numbered, strict=True)]
    if found.count(None) > len(found) / 2:
        raise InputError(f"{depth}: most photos have no depth file of their name, number or time here")
    return found


def _files(scan: "Scan", suffix: str, title: str) -> Iterator[tuple[str, bytes | str]]:
    """Those of one output, by suffix."""
    makers: dict[str, Callable[[], bytes | str]] = {
        ".plan.svg": lambda: scan.room.to_svg(),
        ".plan.dxf": lambda: scan.room.to_dxf(),
        ".graph.svg": lambda: scan.to_graphviz().pipe("svg"),
        ".graph.dot": lambda: scan.to_graphviz().source,
        ".graphml": lambda: scan.to_graphml(),
        ".json": lambda: scan.to_json(),
        PAGE: lambda: scan.to_html(title),
    }
    if suffix in makers:
        yield suffix, makers[suffix]()
    elif suffix in MESHES.values():
        from sceneparse.export.mesh import mesh_files

        yield from _by_suffix(mesh_files(scan.to_mesh(), Path(f"stem{suffix}")))
    elif suffix == _MAP:
        yield from _by_suffix(scan._occupancy_files(Path(f"stem{suffix}")))


def _by_suffix(files: Mapping[Path, bytes | str]) -> Iterator[tuple[str, bytes | str]]:
    return ((path.as_posix().removeprefix("stem"), content) for path, content in files.items())


def _summary(scan: "Scan") -> str:
    placed = sum(pose is not None for pose in scan.poses)
    floor = f"{scan.room.floor.area:.1f} square metres of floor, {len(scan.room.walls)} walls"
    return f"{placed} of {len(scan.poses)} placed; {floor}; lengths within about {scan.scale_error:.0%}"
