"""The plain values that only a scan has."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import TypeVar

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import Surface
from sceneparse.room.records import SceneObject

Record = TypeVar("Record", bound=Surface | SceneObject)


@dataclass(frozen=True, eq=False)
class ScanSurface(Surface):
    """A `Surface` of a scan. Its `normal` and `offset` are in the scan's frame, and its `polygon` is empty.

    Attributes:
        centre: x, y and z of the middle of what was seen of it.
        sightings: pairs of a frame's number and the id of a surface in that frame's scene.

    Example:
        >>> scan = sceneparse.Scan()
        >>> scan.add(scene, np.eye(4))
        >>> (0, scene.floor.id) in scan.floor.sightings
        True
    """

    centre: Array = field(default_factory=lambda: np.zeros(3))
    sightings: tuple[tuple[int, int], ...] = field(default=(), repr=False)


class ById(Collection[Record]):
    """Records whose ids have gaps. A loop gives the records, and an index is an id."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records = {record.id: record for record in records}

    def __getitem__(self, number: int) -> Record:
        return self._records[number]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records.values())

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, item: object) -> bool:
        return item in (self._records if isinstance(item, Integral) else self._records.values())

    def __repr__(self) -> str:
        return repr(tuple(self))
