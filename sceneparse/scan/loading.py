"""Opening a saved scene or scan."""

from typing import Any

from sceneparse.core.errors import InputError, SceneFileError
from sceneparse.core.files import PathLike
from sceneparse.export import scene_file
from sceneparse.photo import ImageInput, read_photo
from sceneparse.scan import scan_file
from sceneparse.scan.scan import Scan
from sceneparse.scene import Scene

_READERS = scene_file.READERS | {scan_file.FORMAT: (scan_file.VERSION, scan_file.read)}


def load(path: PathLike, image: ImageInput | None = None) -> Any:
    """The `Scene` or the `Scan` in a file that its `save` or the command line wrote.

    Args:
        path: a scene file of format 1 or 2, or a scan file.
        image: a scene's photo, in any form that `parse` takes. `mask` and `rectify` need it, and pictures and
            meshes are plain without it.

    Raises:
        SceneFileError: if the file is missing, damaged or from a newer version.
        InputError: if the photo cannot be read, has another size, or is given for a scan.

    Example:
        >>> scene.save("room.json")
        >>> sceneparse.load("room.json", image="docs/room.jpg").image.shape
        (720, 960, 3)
    """
    try:
        with open(path, "rb") as file:
            found = scene_file.from_json(file.read(scene_file.MAX_BYTES + 1), str(path), _READERS)
    except OSError as error:
        raise SceneFileError(f"{path}: {error.strerror}") from error
    if isinstance(found, scan_file.Saved):
        if image is not None:
            raise InputError(f"{path} is a scan, which has no one photo; load it without an image")
        return Scan._restored(found)
    photo = None if image is None else read_photo(image)
    if photo and photo.size != found.size:
        raise InputError(
            "the photo is {}x{}, but the scene was parsed from one of {}x{}".format(*photo.size, *found.size)
        )
    return Scene(found, photo)
