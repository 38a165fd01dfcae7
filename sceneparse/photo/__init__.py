"""Any input as an upright RGB photo, with what its metadata says about the lens."""

from sceneparse.photo.depth import read_depth
from sceneparse.photo.reading import ImageInput, Photo, read_photo

__all__ = ["ImageInput", "Photo", "read_depth", "read_photo"]
