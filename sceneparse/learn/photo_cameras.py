"""Unlabelled photos, each stored with the camera that its lines suggest."""

import hashlib
from dataclasses import replace
from pathlib import Path

from sceneparse.core.detail import FINE, QUICK
from sceneparse.core.geometry import Array, scaling, size_of
from sceneparse.core.model import Model
from sceneparse.intake.known import Known
from sceneparse.intake.view import pinhole_view
from sceneparse.learn.cache import stored
from sceneparse.learn.observing import SETTINGS
from sceneparse.photo import read_photo


def photo_lesson(path: Path, cache: Path) -> Path:
    """Stores the `image` and `K` of the upright view in a photo, as the shipped model finds it."""

    def compute() -> dict[str, Array]:
        view = pinhole_view(
            read_photo(path), Known(), "network", Model.open(), SETTINGS, replace(FINE, patches=QUICK.patches)
        )
        image = view.photo.working
        return {"image": image, "K": scaling(view.photo.size, size_of(image)) @ view.camera.K}

    return stored(cache / "lessons" / f"photo-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}.npz", compute)
