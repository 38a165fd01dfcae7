"""`sceneparse refinish`: one photo with new paint, paper or flooring."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sceneparse.batch.advice import with_flags
from sceneparse.batch.receipts import Place
from sceneparse.core.errors import InputError

if TYPE_CHECKING:
    from sceneparse.scene import Scene

_SUFFIX = ".refinished.png"
_NUMBER = r"(\d+\.?\d*|\.\d+)"


def refinish(arguments: Namespace) -> int:
    from sceneparse.export.images import png
    from sceneparse.refinishing.finishes import read_finish

    given = [*arguments.paint, *((target, (Path(file), *_size(size))) for target, file, size in arguments.texture)]
    finishes: dict[Any, Any] = {_target(target): read_finish(finish) for target, finish in given}
    if not finishes:
        raise InputError("give a finish: --paint TARGET COLOUR, or --texture TARGET FILE METRES")
    if len(finishes) < len(given):
        raise InputError("a target is given two finishes")
    added: dict[Any, list[Any]] = {}
    for target, *corners in arguments.add:
        added.setdefault(_target(target), []).append(_polygon(corners))
    removed = [_polygon(corners) for corners in arguments.remove]

    scene = _scene(arguments)
    shown = [target for target in finishes if target in added or scene.mask(target).any()]
    if missing := [str(target) for target in finishes if target not in shown]:
        raise InputError(f"{arguments.photo}: it shows no bare {missing[0]}; leave that target out")
    picture = scene.refinish(finishes, added, removed)
    place = Place.of(arguments.photo, arguments.output, "refinish").publish({_SUFFIX: png(picture)})
    sized = f"; sizes are within about {scene.scale_error:.0%}" if arguments.texture else ""
    print(f"{arguments.photo} -> {place.output(_SUFFIX)}: {', '.join(map(str, finishes))}{sized}")
    for doubt in scene.doubts:
        print(f"sceneparse: warning: {arguments.photo}: {with_flags(doubt)}", file=sys.stderr)
    return 0


def _scene(arguments: Namespace) -> "Scene":
    from sceneparse import load, parse

    if arguments.camera_height and arguments.ceiling_height:
        raise InputError("give --camera-height or --ceiling-height, not both")
    if not arguments.scene:
        known = {name: getattr(arguments, name) for name in ("fov", "camera_height", "model")}
        scene = parse(arguments.photo, **known)
    elif arguments.fov or arguments.model:
        raise InputError("--scene is already parsed, so --fov and --model would change nothing")
    else:
        scene = load(arguments.scene, arguments.photo)
        scene = scene.rescaled(camera_height=arguments.camera_height) if arguments.camera_height else scene
    return scene.rescaled(ceiling_height=arguments.ceiling_height) if arguments.ceiling_height else scene


def _target(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _size(text: str) -> tuple[list[float], float]:
    """Metres, and degrees."""
    if not (match := re.fullmatch(rf"{_NUMBER}(?:x{_NUMBER})?(?:@(-?){_NUMBER})?", text)):
        raise InputError(f"a texture's size is in metres, as 0.6 or 1.2x0.2, or 0.6@45 to turn it; not {text!r}")
    width, height, sign, degrees = match.groups()
    return [float(side) for side in (width, height) if side], float(sign + degrees) if degrees else 0


def _polygon(corners: list[str]) -> list[tuple[float, ...]]:
    if len(corners) < 3 or not all(re.fullmatch(f"-?{_NUMBER},-?{_NUMBER}", corner) for corner in corners):
        raise InputError(f"a region is three or more corners, each as COLUMN,ROW; not {' '.join(corners)!r}")
    return [tuple(map(float, corner.split(","))) for corner in corners]
