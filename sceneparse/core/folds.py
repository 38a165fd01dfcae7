"""The dictionary of valid arrangements, as a formula."""

from sceneparse.core.geometry import Array, dot


def is_concave(first: Array, second: Array, ray: Array, step: Array) -> Array:
    """Whether two planes with these normals, meeting on `ray`, form a concave fold.

    `step` is the change of ray from the first plane's side toward the second's. The fold is concave
    when, past it, the second plane is nearer than the first would have been. The normals' signs do
    not matter, and any frame will do.
    """
    a, b = dot(first, ray), dot(second, ray)
    return (dot(second, step) * a - dot(first, step) * b) * a * b > 0
