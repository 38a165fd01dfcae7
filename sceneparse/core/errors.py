"""Every error that sceneparse raises on purpose."""


class SceneParseError(Exception):
    """The base of all sceneparse errors."""


class InputError(SceneParseError, ValueError):
    """A photo, camera, depth map, setting or piece of evidence cannot be used."""


class ModelError(SceneParseError):
    """Trained weights are missing, damaged or from a newer version."""


class SceneFileError(SceneParseError, ValueError):
    """A saved scene is missing, damaged or from a newer version."""


class SolverError(SceneParseError):
    """The program has no solution that meets the caller's constraints."""


class DatasetError(SceneParseError, ValueError):
    """A folder of frames does not follow the documented format."""
