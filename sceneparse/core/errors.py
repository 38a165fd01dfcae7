"""Every error that sceneparse raises on purpose."""


class SceneParseError(Exception):
    """The base of all sceneparse errors.

    Example:
        >>> try:
        ...     sceneparse.parse("missing.jpg")
        ... except sceneparse.SceneParseError as error:
        ...     print(error)
        missing.jpg: No such file or directory
    """


class InputError(SceneParseError, ValueError):
    """A photo, camera, depth map, setting or piece of evidence cannot be used.

    Example:
        >>> sceneparse.Settings(time_limit=0)
        Traceback (most recent call last):
        sceneparse.core.errors.InputError: time_limit must be a positive number, not 0
    """


class ModelError(SceneParseError):
    """Trained weights are missing, damaged or from a newer version.

    Example:
        >>> try:
        ...     sceneparse.parse("docs/room.jpg", model="missing")
        ... except sceneparse.ModelError as error:
        ...     print("missing" in str(error))
        True
    """


class SceneFileError(SceneParseError, ValueError):
    """A saved scene is missing, damaged or from a newer version.

    Example:
        >>> sceneparse.load("missing.json")
        Traceback (most recent call last):
        sceneparse.core.errors.SceneFileError: missing.json: No such file or directory
    """


class SolverError(SceneParseError):
    """The program has no solution that meets the caller's constraints.

    Example:
        >>> import networkx
        >>> try:
        ...     sceneparse.solve(networkx.path_graph(2), [sceneparse.Constraint({0: 1}, at_least=2)])
        ... except sceneparse.SolverError as error:
        ...     print("constraints" in str(error))
        True
    """


class DatasetError(SceneParseError, ValueError):
    """A folder of frames for `sceneparse train` or `evaluate` does not follow the documented format.

    Example:
        >>> issubclass(sceneparse.DatasetError, sceneparse.SceneParseError)
        True
    """
