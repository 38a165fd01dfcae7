"""Training samples: the frozen encoder's features of one view, with that view's targets."""

from functools import cache
from pathlib import Path

import numpy as np

from sceneparse.core.geometry import Array, Size, centred_intrinsics, focal_for_fov, resized, scaling, size_of
from sceneparse.evidence.encoder import PATCH, Encoder
from sceneparse.learn.cache import cached, cached_reference, fingerprint
from sceneparse.learn.dataset import Frame
from sceneparse.learn.network.views import mirrored, random_camera, recoloured, warp_image, warp_targets
from sceneparse.learn.reference import Reference
from sceneparse.learn.rendering.raycast import render
from sceneparse.learn.rendering.rooms import random_pose, random_room


@cache
def _encoder() -> Encoder:
    return Encoder(threads=1)


def _sample(image: Array, K: Array, reference: Reference, turn: Array) -> dict[str, Array]:
    inputs = {"features": _encoder()(image).astype(np.float16), "image": image, "K": K}
    return inputs | warp_targets(reference, turn, K, size_of(image))


def frame_sample(frame_and_view: tuple[Frame, int], folder: Path, seed: int) -> tuple[Path, Size]:
    """Stores one view of a frame. View 0 is the frame as it is; odd views are mirrored."""
    frame, view = frame_and_view
    key = fingerprint(frame)

    def compute() -> dict[str, Array]:
        image, random = frame.image(), np.random.default_rng([seed, view, int(key, 16)])
        if view == 0:
            turn, size = np.eye(3), (24 * PATCH, 18 * PATCH)
            K, seen = scaling(size_of(image), size) @ frame.K, resized(image, size)
        else:
            turn, K, size = random_camera(frame.K, size_of(image), random)
            if view % 2:
                turn, K = mirrored(turn, K, size)
            seen = recoloured(warp_image(image, frame.K, turn, K, size), random)
        return _sample(seen, K, cached_reference(frame, folder), turn)

    path = folder / "samples" / f"{key}-{seed}-{view}.npz"
    return path, size_of(cached(path, compute)["image"])


def rendered_sample(number: int, folder: Path, seed: int) -> tuple[Path, Size]:
    """Stores a view of a random room, through the wide lenses that depth sensors lack."""

    def compute() -> dict[str, Array]:
        random = np.random.default_rng([seed, number])
        columns, rows = ((24, 18), (26, 16), (26, 16), (17, 25), (20, 15))[random.integers(5)]
        size = columns * PATCH, rows * PATCH
        K = centred_intrinsics(focal_for_fov(random.uniform(55, 112), max(size)), size)
        while True:
            room = random_room(random)
            view = render(room, K, random_pose(room, random), size)
            if np.bincount(view.reference.planes.ravel() + 1).max() < 0.6 * view.reference.planes.size:
                return _sample(recoloured(view.image, random), K, view.reference, np.eye(3))

    path = folder / "samples" / f"rendered-{seed}-{number}.npz"
    return path, size_of(cached(path, compute)["image"])
