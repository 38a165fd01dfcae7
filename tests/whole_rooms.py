"""Panoramas, turns and videos of rendered rooms."""

import io
from functools import cache

import cv2
import numpy as np
from boxes.rooms import box_room, looking
from make_example_room import example_room
from PIL import Image
from rooms import show
from scipy.spatial.transform import Rotation

import sceneparse
from sceneparse.core.geometry import centred_intrinsics, focal_for_fov, pixel_rays

EYE = np.array([0.6, 1.5, 0.7])
FLOOR_AREA = 4.4 * 5.2
SIZE, FOV = (300, 400), 75
K = centred_intrinsics(focal_for_fov(FOV, SIZE[0]), SIZE)
QUICK = {"detail": "quick", "settings": sceneparse.Settings(threads=1)}


@cache
def room():
    """The example room, with more on the walls that its photo does not show."""
    own, other = example_room(), box_room(np.array([2.2, 2.6, 2.6]), np.random.default_rng(1))
    for wall in (3, 5):
        own.faces[wall].patches[:] = other.faces[wall].patches
    return own


@cache
def cube():
    poses = [looking(EYE, yaw, pitch) for yaw, pitch in ((0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90))]
    return [show(room(), pose, 92, (320, 320)) for pose in poses]


def seen_along(rays):
    """The colours along rays of the world from `EYE`."""
    image, nearest = np.zeros(rays.shape, np.uint8), np.argmax([rays @ face.pose[:3, 2] for face in cube()], 0)
    for number, face in enumerate(cube()):
        x, y, z = np.moveaxis(rays @ face.pose[:3, :3] @ face.K.T, -1, 0).astype(np.float32)
        seen = cv2.remap(face.image, x / z.clip(1e-3), y / z.clip(1e-3), cv2.INTER_LINEAR)
        image[nearest == number] = seen[nearest == number]
    return image


def panorama(pose, width=1024):
    down, across = (np.indices((width // 2, width)) + 0.5) * 2 * np.pi / width - [[[np.pi / 2]], [[np.pi]]]
    return seen_along(np.dstack([np.sin(across), np.tan(down), np.cos(across)]) @ pose[:3, :3].T)


def tagged(image, elements=False, **tags):
    """A JPEG with GPano tags."""
    tags = {"ProjectionType": "equirectangular"} | tags
    form = "<GPano:{0}>{1}</GPano:{0}>" if elements else ' GPano:{0}="{1}"'
    fields = "".join(form.format(*tag) for tag in tags.items())
    xmp = f"<rdf:Description>{fields}</rdf:Description>" if elements else f"<rdf:Description{fields}/>"
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=92, xmp=xmp.encode())
    return file.getvalue()


@cache
def turn(reach=0.25):
    """Ten views by a hand that holds the camera `reach` metres out."""
    random = np.random.default_rng(0)
    angles = np.column_stack(
        [36 * np.arange(10) + random.uniform(-7, 7, 10), random.normal((-6, 0), (4, 2), (10, 2))]
    )
    poses = [looking(EYE, *own) for own in angles]
    for pose in poses:
        pose[:3, 3] += reach * pose[:3, 2] * (1, 0, 1)
    return [show(room(), pose, FOV, SIZE) for pose in poses]


@cache
def walk():
    """Eight views, a step apart, by a camera that sways as it goes."""
    random = np.random.default_rng(1)
    places = [np.array([1.5 - 0.25 * step, 1.4, 1.6 - 0.08 * step]) for step in range(8)]
    poses = [
        looking(place, 40 - 7 * n + 7 * (n % 2), *random.normal((-12, 0), 3)) for n, place in enumerate(places)
    ]
    return [show(room(), pose, FOV, SIZE) for pose in poses]


def images(views):
    return [view.image for view in views]


def pose_errors(found, true):
    """Degrees and metres for each pose that is not None, after the best rigid change of frame."""
    found, true = np.array([pair for pair in zip(found, true, strict=True) if pair[0] is not None]).swapaxes(0, 1)
    changes = Rotation.from_matrix(found[:, :3, :3]) * Rotation.from_matrix(true[:, :3, :3]).inv()
    apart = found[:, :3, 3] - changes.mean().apply(true[:, :3, 3])
    return np.degrees((changes * changes.mean().inv()).magnitude()), np.linalg.norm(apart - apart.mean(0), axis=1)


def write_video(path, yaws, blurred=(), sideways=False, size=SIZE):
    """An MP4 at ten frames a second. A `sideways` one is stored as a phone stores it, with a rotation tag."""
    rays = pixel_rays(centred_intrinsics(focal_for_fov(FOV, size[0]), size), size)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, size[::-1] if sideways else size)
    for number, yaw in enumerate(yaws):
        frame = seen_along(rays @ looking(EYE, yaw, -8)[:3, :3].T)
        frame = cv2.blur(frame, (13, 3)) if number in blurred else frame
        writer.write(np.ascontiguousarray(np.rot90(frame, sideways)[..., ::-1]))
    writer.release()
    if sideways:
        data = bytearray(path.read_bytes())
        matrix = data.rindex(b"tkhd") + 44
        data[matrix : matrix + 36] = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
        path.write_bytes(data)
    return path
