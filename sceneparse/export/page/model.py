"""The mesh, packed for the page's script, in whose frame y is up and places on the plan are (x, -z)."""

import base64
import io
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
import trimesh
from PIL import Image

from sceneparse.core.geometry import Array, fit_within
from sceneparse.room.frame import SCAN_FRAME
from sceneparse.room.interior import Interior
from sceneparse.room.records import Opening

_STEPS = 65535
_TEXTURE_SIDE = 4096  # the most that some phones take
_PROUD = 0.03  # metres from its wall to an opening, so that a ray meets that first


def jpeg_url(picture: Image.Image) -> str:
    picture = picture.resize(fit_within(picture.size, _TEXTURE_SIDE))
    picture.save(data := io.BytesIO(), "JPEG", quality=82, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()


def for_script(places: Array) -> Array:
    """Points or directions of the plan frame, in the script's."""
    return places @ SCAN_FRAME.axes


def floor_level(room: Interior) -> float:
    return float(room.reading.outline.levels.floor * room.stretch)


def model_data(mesh: trimesh.Scene, room: Interior, has_photo: bool) -> dict[str, Any]:
    """The parts, and one compressed buffer with all their 32-bit triangles, then their 16-bit vertices.

    The texture None is the page's own photo. A part that is an `outline` is drawn only when it is lit.
    """
    parts, indices, vertices = [], [np.zeros((0, 3))], [np.zeros((0, 5))]
    textures: dict[int, str | None] = {}
    from_room = np.linalg.inv(room.frame.pose)

    def levelled(points: Array) -> Array:
        return for_script(room.frame.from_camera(trimesh.transform_points(points, from_room)))

    def add(key: str, points: Array, triangles: Array, uv: Array, texture: int | None, outline: bool) -> None:
        low, span = points.min(0).round(5), np.ptp(points, axis=0).round(5) + 1e-4
        bounds = {"low": low.tolist(), "span": span.tolist()}
        parts.append({"key": key, "count": triangles.size, "texture": texture, "outline": outline} | bounds)
        indices.append(triangles + sum(map(len, vertices)))
        vertices.append(np.column_stack([(points - low) / span, uv]).clip(0, 1))

    for name, part in mesh.geometry.items():
        words, look, texture = name.split("_"), part.visual.material, None
        if picture := look.baseColorTexture:
            if id(picture) not in textures:
                textures[id(picture)] = None if look.name == "photo" else jpeg_url(picture)
            texture = list(textures).index(id(picture))
        key = f"f{words[1]}" if words[0] == "face" else f"s{words[0]}"
        add(key, levelled(part.vertices), part.faces, part.visual.uv, texture, False)
    drawn = {part["key"] for part in parts}
    for number, opening in enumerate(room.openings):
        add(f"w{number}", _corners(opening, room), np.array([[0, 1, 2], [0, 2, 3]]), np.zeros((4, 2)), None, True)
    for key, box in _boxes_of_undrawn(room, drawn):
        add(key, levelled(box.vertices), box.faces, np.zeros((8, 2)), None, True)
    buffer = np.vstack(indices).astype("<u4").tobytes()
    buffer += np.rint(np.vstack(vertices) * _STEPS).astype("<u2").tobytes()
    centres = [levelled(part.triangles_center) for part in mesh.geometry.values()]
    areas = [part.area_faces for part in mesh.geometry.values()]
    return {
        "parts": parts,
        "textures": list(textures.values()),
        "buffer": base64.b64encode(zlib.compress(buffer)).decode(),
        **_first_look(np.vstack([np.zeros(3), *centres]), np.concatenate([[1e-9], *areas]), room, has_photo),
    }


def _corners(opening: Opening, room: Interior) -> Array:
    """Anticlockwise, as seen from the room."""
    wall = opening.wall
    along = opening.along + np.array([0, 1, 1, 0]) * opening.width
    places = wall.start + np.outer(along, wall.direction) + _PROUD * wall.direction[::-1] * (1, -1)
    heights = floor_level(room) + opening.sill + np.array([0, 0, 1, 1]) * opening.height
    return for_script(np.column_stack([places, heights]))


def _boxes_of_undrawn(room: Interior, drawn: set[Any]) -> Iterator[tuple[str, trimesh.Trimesh]]:
    """Objects that are only painted on a wall, or that lie beyond one."""
    for thing in room.objects:
        if drawn.isdisjoint(f"s{number}" for number in thing.surfaces):
            box = trimesh.creation.box()
            box.vertices = thing.box.centre + box.vertices * thing.box.size @ thing.box.axes
            yield f"o{thing.id}", box


def _first_look(points: Array, areas: Array, room: Interior, has_photo: bool) -> dict[str, Any]:
    """At a ball around most of the model, which leaves out what is seen through a far doorway."""
    if has_photo:  # from behind its camera; each triangle counts about as much as it fills of the photo
        x, _, z = for_script(room.frame.axes[:, 2])
        areas = areas / (1 + np.square(points).sum(1))
        orbit = {"yaw": 0.7 * float(np.arctan2(-x, -z)), "pitch": 0.36, "distance": 2.1}
    else:
        inside = shapely.contains_xy(room.extent.buffer(0.3 * room.stretch), points[:, 0], -points[:, 2])
        areas = areas * np.where(inside, 1, 1e-6)
        orbit = {"yaw": 0.45, "pitch": 0.8, "distance": 2.6}
    low, high = np.quantile(points, [0.01, 0.99], axis=0, weights=areas, method="inverted_cdf")
    return {
        "centre": (low + (0.5, 0.38, 0.5) * (high - low)).tolist(),  # from above, the near floor looms large
        "radius": max(0.01, float(np.linalg.norm(high - low)) / 2),
        "orbit": orbit,
    }
