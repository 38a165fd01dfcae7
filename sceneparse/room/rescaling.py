"""A new scale that changes lengths and nothing else."""

from dataclasses import replace

from sceneparse.core.errors import InputError
from sceneparse.core.parsed import Parsed
from sceneparse.core.settings import positive
from sceneparse.room.scale import with_known_scale


def rescaled(parsed: Parsed, factor: float) -> Parsed:
    """The parse at a scale that the user vouches for. Its walls, openings and objects stay the same ones."""
    scaled = with_known_scale(parsed, factor)
    return replace(scaled, rescaling=parsed.rescaling * scaled.camera.height / parsed.camera.height)


def factor_to_camera_height(known: float | None, present: float | None) -> float:
    if present is None:
        raise InputError("no floor is in view, so the camera's height says nothing; give a known length")
    return positive("camera_height", known) / positive("its present height", present)


def factor_to_ceiling_height(known: float | None, present: float | None) -> float:
    if present is None:
        raise InputError("the floor and the ceiling are not both in view; give a known length")
    return positive("ceiling_height", known) / present
