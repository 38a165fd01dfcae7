"""A new scale that changes lengths and nothing else."""

from dataclasses import replace

from sceneparse.core.parsed import Parsed
from sceneparse.room.scale import with_known_scale


def rescaled(parsed: Parsed, factor: float) -> Parsed:
    """The parse at a scale that the user vouches for. Its walls, openings and objects stay the same ones."""
    scaled = with_known_scale(parsed, factor)
    return replace(scaled, rescaling=parsed.rescaling * scaled.camera.height / parsed.camera.height)
