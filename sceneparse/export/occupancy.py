"""An occupancy map, in the two files that ROS's `map_server` reads."""

import io
from pathlib import Path

import numpy as np
import shapely
import yaml
from PIL import Image

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, transformed
from sceneparse.room.free_floor import blocked_floor
from sceneparse.room.interior import Interior
from sceneparse.room.polygons import filled

_FREE, _UNKNOWN, _OCCUPIED = 254, 205, 0
_MOST_CELLS = 50_000_000
_BORDER = 4  # cells


def occupancy_files(room: Interior, to_map: Array, resolution: float, path: Path) -> dict[Path, bytes | str]:
    """The picture, then the YAML file at `path` that names it. `to_map` is 3x3, from places on the plan."""
    obstacles, solid = blocked_floor(room.reading.survey, room.stretch, room.objects)
    gaps = [
        shapely.LineString(o.wall.start + np.outer([o.along, o.along + o.width], o.wall.direction))
        for o in room.openings
        if o.kind in ("door", "doorway")
    ]
    walls = shapely.MultiLineString([[wall.start, wall.end] for wall in room.walls])
    walls = walls.difference(shapely.MultiLineString(gaps).buffer(0.01)).buffer(resolution / 2, cap_style="flat")
    obstacles = obstacles[shapely.dwithin(room.extent.envelope, shapely.points(obstacles), 1)]
    corners = transformed(to_map, np.vstack([obstacles, shapely.get_coordinates([room.extent, solid]), [0, 0]]))
    origin = (np.floor(corners.min(0) / resolution) - _BORDER) * resolution
    span = np.ceil((corners.max(0) - origin) / resolution) + _BORDER
    if span.prod() > _MOST_CELLS:
        raise InputError(f"a map at {resolution:g} m would have over {_MOST_CELLS:,} cells; ask for a coarser one")
    size = int(span[0]), int(span[1])

    def in_cells(places: Array) -> Array:
        return (transformed(to_map, places) - origin) / resolution - 0.5

    cells = np.full(size[::-1], _UNKNOWN, np.uint8)
    cells[filled(shapely.transform(solid, in_cells), size, size)] = _OCCUPIED
    free = shapely.transform(room.free_floor, in_cells)
    rows, columns = np.nonzero(filled(free, size, size))
    inside = shapely.contains_xy(free, columns, rows)
    cells[rows[inside], columns[inside]] = _FREE  # a box is a guess, and this was seen
    cells[filled(shapely.transform(walls, in_cells), size, size)] = _OCCUPIED
    cells[tuple(np.rint(in_cells(obstacles)).astype(int).T[::-1])] = _OCCUPIED
    Image.fromarray(cells[::-1]).save(picture := io.BytesIO(), "PPM")
    description = {
        "image": path.with_suffix(".pgm").name,
        "mode": "trinary",
        "resolution": resolution,
        "origin": [*origin.round(6).tolist(), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return {path.with_suffix(".pgm"): picture.getvalue(), path: text}
