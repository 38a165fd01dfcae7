"""The result of a parse, and the questions that it answers."""

from sceneparse.scene.scene import Scene, load

__all__ = ["Scene", "load"]
