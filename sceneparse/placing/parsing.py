"""`parse` for a whole room."""

from __future__ import annotations  # so that `help` shows short names for the types

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sceneparse.batch.parsing import Shot
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array
from sceneparse.core.settings import Settings, positive
from sceneparse.core.threads import limited_blas, limited_opencv
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.known import checked_known
from sceneparse.photo import ImageInput, read_photo
from sceneparse.photo.panorama import is_panorama
from sceneparse.photo.reading import read_picture
from sceneparse.pipeline import check_options
from sceneparse.placing.inputs import Depths, Inputs, inputs_of
from sceneparse.placing.panorama import Cut, View, room_views
from sceneparse.placing.pose_check import check_poses, seen_motions
from sceneparse.placing.poses import Poses
from sceneparse.placing.roll import Parser, Roll
from sceneparse.placing.sequence import AXES, placed
from sceneparse.scan import Scan
from sceneparse.scene import Scene

Item = TypeVar("Item")

_PATIENCE = 3  # if this many photos are refused before one is parsed, the fault is not one photo's
_UNPLACED = "{} could not be placed: it shows too little, or shares too little with the other photos."
_NO_FLOOR = "No floor is in view, so the plan has none. Tilt the camera down, or use a wider lens."
_NAMED = 12  # of the photos whose pose was lost


def parse_room(
    photos: ImageInput | Iterable[ImageInput | Shot],
    *,
    poses: Poses | None = None,
    metric_poses: bool = True,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    distortion: ArrayLike | Distortion | None = None,
    up: ArrayLike | None = None,
    camera_height: float | None = None,
    depth: Depths | None = None,
    detail: str = "fine",
    evidence: str | EvidenceFunction = "network",
    model: PathLike | None = None,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    progress: bool = False,
) -> Scan:
    """Turns a panorama, a video or several photos of one room into one graph and one plan of it.

    Args:
        photos: one equirectangular panorama, the path of one video, or photos or `Shot`s in the order
            taken. Without `poses` each should overlap the one before by a third or more.
        poses: for each photo, or each frame of the video, a 4x4 matrix from OpenCV's camera frame to a
            world in metres; None or NaN skips it. Or the path of a TUM trajectory, or of a folder of
            4x4 text files.
        metric_poses: false if the poses' unit is unknown, as COLMAP's is. The pictures then set it.
        intrinsics, fov, distortion, up: of every photo that does not bring its own, as in `parse`.
            Photos with no stated lens are taken to share one.
        camera_height: metres above the floor. It sets the scale, unless depth or moving poses do.
        depth: for each photo, what `parse` takes as its depth.
        detail, evidence, model, settings: as in `parse`.
        progress: whether a bar on stderr shows how far it is.

    Returns:
        The scan. Its `poses` has one entry for a panorama, and one for each frame picked from a video.
        A photo that could not be placed has None there, and is named in `doubts`.

    Raises:
        SceneParseError: if an input or the model cannot be used, or if the pictures contradict the poses.

    Example:
        >>> scan = sceneparse.parse_room("docs/panorama.jpg", camera_height=1.32)
        >>> len(scan.poses), round(scan.room.height, 1), scan.doubts
        (1, 2.6, ())
    """
    check_options(detail, evidence, settings)
    parser, common = Parser(detail, evidence, model, settings), Shot("", intrinsics, fov, None, distortion, up)
    height = None if camera_height is None else positive("camera_height", camera_height)
    with limited_opencv(settings.threads), limited_blas(1), tqdm(disable=not progress, leave=False) as bar:
        inputs = inputs_of(photos, common, depth, poses, settings.threads, bar)
        if heights := [shot.camera_height for shot in inputs.shots if shot.camera_height is not None]:
            height = float(np.mean([positive("camera_height", own) for own in heights]))
        if len(inputs.shots) == 1 and (cut := _cut(inputs.shots[0])):
            return _from_panorama(cut, inputs.poses[0] if inputs.poses else None, height, parser, bar)
        return _from_photos(inputs, metric_poses, height, parser, bar)


def _cut(shot: Shot) -> Cut | None:
    """None unless it is a panorama."""
    photo, xmp = read_picture(shot.image)
    if not is_panorama(photo.working, xmp, expected=shot.intrinsics is None and shot.fov is None):
        return None
    for name in ("intrinsics", "fov", "distortion", "depth"):
        if getattr(shot, name) is not None:
            raise InputError(f"a 360-degree panorama takes no `{name}`")
    cut = room_views(photo, xmp, checked_known(photo.size, up=shot.up).up)
    if not cut.views:
        raise InputError("this panorama is cropped to too little of the room; it needs some floor or ceiling")
    return cut


def _from_panorama(cut: Cut, pose: Array | None, height: float | None, parser: Parser, bar: tqdm) -> Scan:
    def parsed(view: View) -> tuple[Scene, Array]:
        picture, straight = read_photo(view.image), Distortion((0, 0, 0, 0))
        known = checked_known(picture.size, view.K, None, straight, -cut.axes[1] @ view.rotation)
        return parser.parsed(picture, known), view.rotation

    scenes = _counted(parser.each(parsed, cut.views), len(cut.views), "parsing", bar)
    pose = np.eye(4) if pose is None else pose
    right, down, ahead = cut.axes @ pose[:3, :3].T
    scan = Scan._started(camera_height=height, up=-down, axes=[right, ahead, -down] if cut.by_lines else None)
    scan._add_views(scenes, pose)
    return scan


def _from_photos(inputs: Inputs, metric: bool, height: float | None, parser: Parser, bar: tqdm) -> Scan:
    roll, numbers = Roll(inputs.shots, inputs.names, parser), range(len(inputs.shots))
    if inputs.poses is None:
        glimpses = [roll.glimpse(number) for number in _counted(numbers, len(numbers), "matching", bar)]
        poses, zoom = placed(glimpses)
        ups = [None if pose is None else AXES[2] @ pose[:3, :3] for pose in poses]
        scan = Scan._started(any(glimpse.measured for glimpse in glimpses), height, axes=AXES)
        glimpses.clear()
        doubts = [_UNPLACED.format(name) for name, pose in zip(inputs.names, poses, strict=True) if pose is None]
    else:
        poses, ups, scan = inputs.poses, [None] * len(numbers), Scan._started(metric, height)
        motions, zoom = seen_motions(poses, roll.glimpse)
        if parser.settings.check_inputs:
            check_poses(poses, motions, metric)
        lost = [name for name, pose in zip(inputs.names, poses, strict=True) if pose is None]
        more = f" and {len(lost) - _NAMED} more" * (len(lost) > _NAMED)
        doubts = [f"Left out for want of a pose: {', '.join(lost[:_NAMED])}{more}."] * bool(lost)
    roll.zoom(zoom)

    refusals: list[str] = []
    patience = min(_PATIENCE, sum(pose is not None for pose in poses))
    results = parser.each(lambda n: None if poses[n] is None else roll.scene(n, ups[n]), numbers)
    for name, pose, scene in zip(inputs.names, poses, _counted(results, len(poses), "parsing", bar), strict=True):
        if isinstance(scene, Scene):
            scan.add(scene, pose)
            patience = 0
            doubts += scene.doubts * (len(poses) == 1)
            continue
        scan._skip(None)
        if scene is not None:
            refusals.append(f"{name} was left out: {scene}")
            if len(refusals) == patience:
                raise InputError(f"{name}: {scene}")
    for doubt in (*inputs.doubts, *doubts, *refusals, *(_NO_FLOOR,) * (scan.floor is None)):
        scan._doubt(doubt)
    return scan


def _counted(items: Iterable[Item], count: int, stage: str, bar: tqdm) -> Iterable[Item]:
    bar.reset(count)
    bar.set_description(stage)
    for item in items:
        yield item
        bar.update()
