"""The photo's line segments, each with the room axis that it runs along."""

from dataclasses import dataclass

from sceneparse.camera.segments import axis_of, lengths_of
from sceneparse.core.geometry import Array, Size
from sceneparse.evidence.complete import CompleteEvidence


@dataclass(frozen=True, eq=False)
class Lines:
    ends: Array  # (n, 2, 2), in pixels of an image of `size`
    axes: Array  # -1 for none
    size: Size

    @classmethod
    def of(cls, segments: Array, size: Size, maps: CompleteEvidence) -> "Lines":
        return cls(segments, axis_of(segments, maps.axes @ maps.intrinsics(size).T), size)

    @property
    def lengths(self) -> Array:
        return lengths_of(self.ends)
