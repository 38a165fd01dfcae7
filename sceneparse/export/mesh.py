"""A textured mesh in the room frame, with one node for each surface."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely
import trimesh
from trimesh.exchange.obj import export_obj
from trimesh.visual.material import Material

from sceneparse.core.dense import points_on
from sceneparse.core.geometry import Array, dot, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Surface
from sceneparse.export.gltf import empty_scene, material

TEXTURE_SIDE = 2048
_TILES = 40  # along the longer side: viewers map textures affinely, so large triangles would bend them
_SKIN = np.sin(np.radians(6))


def to_mesh(parsed: Parsed, texture: Array | None, surfaces: Iterable[Surface]) -> trimesh.Scene:
    scene, photo = empty_scene(parsed), material("photo", texture)
    for surface in surfaces:
        pixels, points, triangles = skin(parsed, surface)
        uv = np.abs((pixels + 0.5) / parsed.size - (0, 1))
        add_node(scene, f"{surface.id}_{surface.role}", in_room(parsed, points), triangles, uv, photo)
    return scene


def in_room(parsed: Parsed, points: Array) -> Array:
    """Points of the camera frame."""
    return trimesh.transform_points(points, parsed.camera.pose)


def skin(parsed: Parsed, surface: Surface) -> tuple[Array, Array, Array]:
    """A surface's vertices in pixels and in the camera frame, and its triangles, which face the camera."""
    pixels, triangles = triangulated(surface.polygon, max(parsed.size) / _TILES / (1 if surface.planar else 2))
    points = points_on(parsed, surface, pixels)
    triangles, cosines = facing_camera(points, triangles)
    if not surface.planar and len(triangles):  # a triangle seen edge-on spans a jump in depth
        triangles = triangles[cosines >= min(_SKIN, np.median(cosines))]
    return pixels, points, triangles


def facing_camera(points: Array, triangles: Array) -> tuple[Array, Array]:
    """The triangles, each turned to face the camera, and the cosine at which it does."""
    corners = points[triangles]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    cosines = dot(normals, -unit(corners.mean(1)))
    return np.where(cosines[:, None] > 0, triangles, triangles[:, ::-1]), np.abs(cosines)


def add_node(scene: trimesh.Scene, name: str, points: Array, triangles: Array, uv: Array, look: Material) -> None:
    if len(triangles):
        mesh = trimesh.Trimesh(points, triangles, visual=trimesh.visual.TextureVisuals(uv, look), process=False)
        mesh.remove_unreferenced_vertices()
        scene.add_geometry(mesh, node_name=name, geom_name=name)


def mesh_files(scene: trimesh.Scene, path: Path) -> dict[Path, bytes | str]:
    """The files of a .glb, .ply or .obj. An OBJ's materials and textures lie beside it."""
    if path.suffix == ".obj":
        text, extras = export_obj(scene, return_texture=True)
        return {path.with_name(name): data for name, data in extras.items()} | {path: text}
    return {path: scene.export(file_type=path.suffix[1:])}


def triangulated(polygon: shapely.Geometry, step: float) -> tuple[Array, Array]:
    """Points, and triangles that index them, none wider than `step`."""
    left, top, right, bottom = polygon.bounds
    columns, rows = np.arange(left, right + step, step), np.arange(top, bottom + step, step)[:, None]
    tiles = shapely.box(columns[:-1], rows[:-1], columns[1:], rows[1:]).ravel()
    cut = ~shapely.contains(polygon, tiles)
    tiles[cut] = shapely.intersection(tiles[cut], polygon)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(tiles[shapely.area(tiles) > 0]))
    corners = shapely.get_coordinates(triangles[shapely.area(triangles) > 1e-6]).reshape(-1, 4, 2)[:, :3]
    pixels, faces = np.unique(corners.reshape(-1, 2).round(7), axis=0, return_inverse=True)
    return pixels, faces.reshape(-1, 3)
