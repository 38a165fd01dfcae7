"""The result of a parse, and the questions that it answers."""

from sceneparse.scene.room import Room
from sceneparse.scene.scene import Scene

__all__ = ["Room", "Scene"]
