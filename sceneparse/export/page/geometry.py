"""What the page's script needs to measure on the photo and to draw the model."""

import base64
import io
import zlib
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from sceneparse.core.dense import points_on
from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Surface
from sceneparse.room.photo import PhotoInterior

_RAYS, _DEPTHS = 49, 40  # the most samples along a side of the photo, and of a surface that is not planar
_STEPS = 65535


def jpeg_url(picture: Image.Image) -> str:
    picture.save(data := io.BytesIO(), "JPEG", quality=82, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()


def ruler_data(room: PhotoInterior) -> dict[str, Any]:
    """Rays and inverse depths on lattices. Interpolating them spares the script every lens model."""
    parsed, frame = room.parsed, room.frame
    bounds = -0.5, -0.5, parsed.size[0] - 0.5, parsed.size[1] - 0.5
    rays = parsed.camera.rays(_lattice(bounds, 2 if parsed.camera.distortion is None else _RAYS))
    return {
        "rays": [_samples(bounds, rays[..., axis]) for axis in (0, 1)],
        "surfaces": {f"s{surface.id}": _inverse_depth(parsed, surface) for surface in parsed.solid_surfaces},
        "toPlan": np.column_stack([frame.axes, frame.eye])[:2].tolist(),
        "error": parsed.scale_error,
    }


def model_data(mesh: trimesh.Scene, parsed: Parsed) -> dict[str, Any]:
    """The mesh's parts, and one compressed buffer with each one's 32-bit triangles, then its 16-bit vertices."""
    parts, indices, vertices = [], [np.zeros((0, 3))], [np.zeros((0, 5))]
    for name, part in mesh.geometry.items():
        words, look = name.split("_"), part.visual.material
        low, span = part.bounds[0], part.extents.clip(1e-6)
        picture = look.baseColorTexture
        parts.append(
            {
                "key": f"f{words[1]}" if words[0] == "face" else f"s{words[0]}",
                "low": low.round(5).tolist(),
                "span": span.round(5).tolist(),
                "count": part.faces.size,
                "texture": picture and ("photo" if look.name == "photo" else jpeg_url(picture)),
            }
        )
        indices.append(part.faces + sum(map(len, vertices)))
        vertices.append(np.column_stack([(part.vertices - low) / span, part.visual.uv.clip(0, 1)]))
    buffer = (
        np.vstack(indices).astype("<u4").tobytes() + np.rint(np.vstack(vertices) * _STEPS).astype("<u2").tobytes()
    )
    return {"parts": parts, "buffer": base64.b64encode(zlib.compress(buffer)).decode(), **_framing(mesh, parsed)}


def _framing(mesh: trimesh.Scene, parsed: Parsed) -> dict[str, Any]:
    """A ball around most of the model, which leaves out what is seen through a far doorway."""
    parts = mesh.geometry.values()
    points = np.vstack([np.zeros(3), *(part.triangles_center for part in parts)])
    weights = np.concatenate([[1e-9], *(part.area_faces for part in parts)])
    weights /= 1 + np.square(points).sum(1)  # about as much as each fills of the photo
    low, high = np.quantile(points, [0.01, 0.99], axis=0, weights=weights, method="inverted_cdf")
    x, _, z = parsed.camera.pose[:3, 2]
    return {
        "centre": (low + (0.5, 0.38, 0.5) * (high - low)).tolist(),  # from above, the near floor looms large
        "radius": max(0.01, float(np.linalg.norm(high - low)) / 2),
        "heading": float(np.arctan2(-x, -z)),
    }


def _inverse_depth(parsed: Parsed, surface: Surface) -> dict[str, Any]:
    if surface.planar:
        return {"slopes": (-surface.normal / surface.offset).tolist()}
    left, top, right, bottom = bounds = surface.polygon.bounds
    count = np.clip(round(3 * _DEPTHS * max(right - left, bottom - top) / max(parsed.size)), 4, _DEPTHS)
    return _samples(bounds, 1 / points_on(parsed, surface, _lattice(bounds, count))[..., 2])


def _lattice(bounds: tuple[float, ...], count: int) -> Array:
    return np.dstack(np.meshgrid(*np.linspace(bounds[:2], bounds[2:], count).T))


def _samples(bounds: tuple[float, ...], values: Array) -> dict[str, Any]:
    return {"bounds": bounds, "values": values.astype(float).round(4).tolist()}
