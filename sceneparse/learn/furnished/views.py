"""Numbered views of furnished rooms, rendered once and kept on disk."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from sceneparse.core.files import replacing
from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.catalogue import LIBRARIES, catalogue
from sceneparse.learn.furnished.furnishing import furnished_room
from sceneparse.learn.furnished.lighting import photograph
from sceneparse.learn.furnished.truth import soup_of, truth_of
from sceneparse.learn.furnished.viewpoints import framed_view


def rendered_view(number: int, seed: int, libraries: Path = LIBRARIES) -> dict[str, Array]:
    """The image and the truth of one view, each of a room of its own. docs/rendering.md lists the arrays.

    Args:
        number: Which view of the series.
        seed: Which series.
        libraries: A folder of Sweet Home 3D furniture libraries.
    """
    random, models = np.random.default_rng([seed, number]), catalogue(libraries)
    with threadpool_limits(1):
        while True:
            room = furnished_room(random, models)
            soup, owners = soup_of(room)
            if camera := framed_view(room, soup, owners):
                truth = truth_of(room, soup, owners, camera)
                if truth["depth"].all() and truth["shell_depth"].all():  # no ray slipped through a seam
                    return {"image": photograph(soup, room.lights, camera, random), **truth}


def stored_view(number: int, folder: Path, seed: int, libraries: Path = LIBRARIES) -> Path:
    """The path of `folder/furnished/<seed>-<number>.npz`, which is rendered first if it is missing.

    It holds the arrays of `rendered_view`, and appears whole or not at all.
    """
    path = folder / "furnished" / f"{seed}-{number}.npz"
    if not path.exists():
        view = rendered_view(number, seed, libraries)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            np.savez_compressed(partial, allow_pickle=False, **view)
    return path
