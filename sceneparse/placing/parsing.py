"""`parse` for a whole room."""

from __future__ import annotations  # so that `help` shows short names for the types

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sceneparse.batch.parsing import Shot
from sceneparse.camera.files import Calibration
from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, fit_within, scaling
from sceneparse.core.settings import Settings, positive
from sceneparse.core.threads import limited_blas, limited_opencv
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.known import checked_known
from sceneparse.photo import ImageInput, Photo, read_photo
from sceneparse.photo.panorama import is_panorama
from sceneparse.photo.reading import name_of, naming, portable, read_picture
from sceneparse.photo.video import is_video
from sceneparse.pipeline import check_options
from sceneparse.placing.panorama import View, room_views
from sceneparse.placing.pose_check import check_poses, seen_motions
from sceneparse.placing.poses import Poses, poses_for
from sceneparse.placing.roll import Parser, Roll
from sceneparse.placing.sequence import placed
from sceneparse.placing.video import KEPT_SIDE, sharp_frames
from sceneparse.scan import Scan
from sceneparse.scene import Scene

_PATIENCE = 3  # if this many photos are refused before one is parsed, the fault is not one photo's
_UNPLACED = "{} could not be placed: it shares too little with the other photos, or shows too little."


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
    depth: Iterable[ArrayLike | PathLike | None] | None = None,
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
        >>> len(sceneparse.parse_room(["docs/room.jpg"]).poses)
        1
    """
    check_options(detail, evidence, settings)
    parser = Parser(detail, evidence, model, settings)
    height = None if camera_height is None else positive("camera_height", camera_height)
    common = Shot("", intrinsics, fov, None, distortion, up)
    with limited_opencv(settings.threads), limited_blas(1), tqdm(disable=not progress, leave=False) as bar:
        shots, doubts = _shots(photos, common, depth), ()
        names = [name_of(shot.image, f"Photo {number}") for number, shot in enumerate(shots)]
        paths = [Path(own) if isinstance(own := shot.image, str | os.PathLike) else None for shot in shots]
        shots = [replace(shot, image=_readable_twice(shot.image)) for shot in shots]
        if len(shots) == 1 and paths[0] and _holds_video(paths[0]):
            shots, names, given, doubts = _from_video(shots[0], paths[0], poses, settings, bar)
        else:
            given = None if poses is None else poses_for(poses, paths)
            if len(shots) == 1:
                photo, xmp = read_picture(shots[0].image)
                if is_panorama(photo.working, xmp, expected=shots[0].intrinsics is None and shots[0].fov is None):
                    return _from_panorama(photo, xmp, shots[0], given, height, parser, bar)
        scan = _from_roll(Roll(shots, names, parser), given, metric_poses, height, settings.check_inputs, bar)
        for doubt in doubts:
            scan._doubt(doubt)
        return scan


def _shots(photos: object, common: Shot, depths: Iterable[ArrayLike | PathLike | None] | None) -> list[Shot]:
    """Each with all that is known of it."""
    single = isinstance(photos, str | bytes | bytearray | memoryview) or hasattr(photos, "read")
    if single or not isinstance(photos, Iterable) or getattr(photos, "ndim", 4) < 4:
        items, depths = [photos], None if depths is None else [depths]
    else:
        items = photos
    if isinstance(depths, str | os.PathLike) or getattr(depths, "ndim", 3) < 3:
        raise InputError("with several photos, depth must be a list that holds each one's")
    shots = []
    for item in items:
        shot = item if isinstance(item, Shot) else Shot(item)
        if not isinstance(items, Sequence | np.ndarray):  # a reader of frames may reuse its buffers
            shot = Shot(**{name: portable(value) for name, value in vars(shot).items()})
        shots.append(completed(shot, common))
    if not shots:
        raise InputError("parse_room was given no photos")
    if depths is None:
        return shots
    if len(depths := list(depths)) != len(shots):
        raise InputError(f"there are {len(depths)} depth maps for {len(shots)} photos")
    return [replace(s, depth=own) if s.depth is None else s for s, own in zip(shots, depths, strict=True)]


def completed(shot: Shot, common: Shot) -> Shot:
    if shot.intrinsics is None and shot.fov is None:
        own = common.distortion if shot.distortion is None else shot.distortion
        shot = replace(shot, intrinsics=common.intrinsics, fov=common.fov, distortion=own)
    return replace(shot, up=common.up if shot.up is None else shot.up)


def _readable_twice(image: ImageInput) -> ImageInput:
    return portable(image) if hasattr(image, "read") else image


def _holds_video(path: Path) -> bool:
    with naming(path):
        if path.is_dir():
            raise ValueError("this is a folder; give a list of its photos, in the order taken")
        with path.open("rb") as file:
            return is_video(file.read(16))


def _from_panorama(
    photo: Photo,
    xmp: str,
    shot: Shot,
    poses: list[Array | None] | None,
    height: float | None,
    parser: Parser,
    bar: tqdm,
) -> Scan:
    if stated := [
        name for name in ("intrinsics", "fov", "distortion", "depth") if getattr(shot, name) is not None
    ]:
        raise InputError(f"a 360-degree panorama takes no `{stated[0]}`")
    known = checked_known(photo.size, up=shot.up, camera_height=shot.camera_height or height)
    axes, views = room_views(photo, xmp, known.up)
    if not views:
        raise InputError("this panorama is cropped to too little of the room; it needs some floor or ceiling")

    def parsed(view: View) -> tuple[Scene, Array]:
        picture, straight = read_photo(view.image), Distortion((0, 0, 0, 0))
        camera = checked_known(picture.size, view.K, None, straight, -axes[1] @ view.rotation)
        return parser.parsed(picture, camera), view.rotation

    scenes = [result() for result in parser.each(parsed, _counted(views, "parsing", bar))]
    pose = np.eye(4) if poses is None or poses[0] is None else poses[0]
    scan = Scan._started(camera_height=known.camera_height, up=pose[:3, :3] @ -axes[1])
    scan._add_views(scenes, pose)
    return scan


def _from_video(
    shot: Shot, path: Path, poses: Poses | None, settings: Settings, bar: tqdm
) -> tuple[list[Shot], list[str], list[Array | None] | None, tuple[str, ...]]:
    """The picked frames, their names and their poses, and any doubts."""
    if shot.depth is not None:
        raise InputError("a video takes no `depth`; give its frames as photos")

    def advance(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    bar.set_description("reading")
    stills = sharp_frames(path, settings.threads, advance)
    if (K := checked_known(stills.size, shot.intrinsics).K) is not None:
        if isinstance(shot.intrinsics, Calibration) and shot.intrinsics.size not in (None, stills.size):
            raise InputError(f"{path}: it is {stills.size}, but the calibration is for {shot.intrinsics.size}")
        shot = replace(shot, intrinsics=scaling(stills.size, fit_within(stills.size, KEPT_SIDE)) @ K)
    every = None if poses is None else poses_for(poses, [None] * stills.count)
    return (
        [replace(shot, image=still.jpeg) for still in stills.picked],
        [f"{path} at {still.seconds:.1f} s" for still in stills.picked],
        every and [every[still.number] for still in stills.picked],
        stills.doubts,
    )


def _from_roll(
    roll: Roll, poses: list[Array | None] | None, metric: bool, height: float | None, check: bool, bar: tqdm
) -> Scan:
    numbers, up, missing = range(len(roll.shots)), None, "{} has no pose, and was left out."
    if heights := [shot.camera_height for shot in roll.shots if shot.camera_height is not None]:
        height = float(np.mean([positive("camera_height", own) for own in heights]))
    if poses is None:
        glimpses = [result() for result in roll.parser.each(roll.glimpse, _counted(numbers, "matching", bar))]
        poses, zoom = placed(glimpses)
        up, missing = np.array([0.0, 1, 0]), _UNPLACED
        metric = any(glimpse.measured for glimpse in glimpses)
    elif all(pose is None for pose in poses):
        raise InputError("poses: no photo has one")
    else:
        motions, zoom = seen_motions(poses, roll.glimpse)
        if check:
            check_poses(poses, motions, metric)
    roll.zoom(zoom)

    def scene_of(number: int) -> Scene | None:
        pose = poses[number]
        return None if pose is None else roll.scene(number, None if up is None else up @ pose[:3, :3])

    scan, refusals, parsed = Scan._started(metric=metric, camera_height=height, up=up), [], 0
    for number, result in enumerate(roll.parser.each(scene_of, _counted(numbers, "parsing", bar))):
        if (pose := poses[number]) is None:
            scan._skip(missing.format(roll.names[number]))
            continue
        try:
            scene = result()
        except InputError as error:
            refusals.append(f"{roll.names[number]}: {str(error).removeprefix(roll.names[number] + ': ')}")
            if not parsed and len(refusals) == min(_PATIENCE, sum(own is not None for own in poses)):
                raise InputError(refusals[0]) from None
            scan._skip(f"Left out: {refusals[-1]}")
        else:
            scan.add(scene, pose)
            parsed += 1
            for doubt in scene.doubts if len(poses) == 1 else ():
                scan._doubt(doubt)
    return scan


def _counted(items: Sequence, stage: str, bar: tqdm) -> Iterable:
    bar.reset(len(items))
    bar.set_description(stage)
    for item in items:
        yield item
        bar.update()
