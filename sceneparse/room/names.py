"""Words for walls, objects and surfaces."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import Role

_WALLS = ("far", "far right", "right", "near right", "near", "near left", "left", "far left")
_SQUARE = np.radians(20)  # a wall this close to one of the room's axes is named for that axis alone
_LEVEL = np.cos(np.radians(15))


def shell_name(role: Role, normal: Array) -> str:
    """Where a floor, wall or ceiling is, as seen from the camera. `normal` is in the plan frame."""
    if role == Role.FLOOR:
        return "floor"
    if role == Role.CEILING:
        return "ceiling" if normal[2] < -_LEVEL else "sloped ceiling"
    quarters = np.arctan2(-normal[0], -normal[1]) / (np.pi / 2)
    square = abs(quarters - round(quarters)) * np.pi / 2 < _SQUARE
    return f"{_WALLS[(2 * round(quarters) if square else 2 * int(np.floor(quarters)) + 1) % 8]} wall"


def thing_name(category: str) -> str:
    return "object" if category == "other" else category


def part_name(thing: str, normal: Array, is_side: bool) -> str:
    """Which side of a thing a surface is, as seen from the camera; a top is named even if it is no flat side."""
    if not is_side and normal[2] < _LEVEL:
        return thing
    sides = {"top": normal[2], "underside": -normal[2], "front": -normal[1], "side": abs(normal[0])}
    return f"{thing} {max(sides, key=sides.__getitem__)}"


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with 1, 2 and so on after those that occur more than once."""
    counts, seen, result = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(f"{name} {seen[name]}" if counts[name] > 1 else name)
    return result
