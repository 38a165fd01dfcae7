"""A textured mesh in the room frame, with one node for each surface."""

from pathlib import Path

import numpy as np
import shapely
import trimesh
from PIL import Image
from trimesh.exchange.obj import export_obj
from trimesh.exchange.ply import export_ply
from trimesh.visual.material import PBRMaterial

from sceneparse.core.dense import points_on
from sceneparse.core.geometry import Array, dot, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Surface

TEXTURE_SIDE = 2048
_TILES = 40  # along the longer side: viewers map textures affinely, so large triangles would bend them
_WHITE = (255, 255, 255, 255)  # viewers multiply the texture by this, and trimesh would make it grey
_SKIN = np.sin(np.radians(6))


def to_mesh(parsed: Parsed, texture: Array | None) -> trimesh.Scene:
    picture = None if texture is None else Image.fromarray(texture)
    if picture:
        picture.format = "JPEG"  # trimesh embeds anything else as PNG, which is ten times larger
    material = PBRMaterial(
        "photo", baseColorFactor=_WHITE, baseColorTexture=picture, metallicFactor=0, roughnessFactor=1
    )
    scene = trimesh.Scene()
    for surface in parsed.solid_surfaces:
        pixels, faces = _triangulated(surface, max(parsed.size) / _TILES / (1 if surface.planar else 2))
        points = points_on(parsed, surface, pixels)
        corners = points[faces]
        normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        facing = dot(normals, -unit(corners.mean(1)))
        faces = np.where(facing[:, None] > 0, faces, faces[:, ::-1])
        if not surface.planar:  # a triangle seen edge-on spans a jump in depth
            faces = faces[np.abs(facing) >= min(_SKIN, np.median(np.abs(facing)))]
        uv = np.abs((pixels + 0.5) / parsed.size - (0, 1))
        visual = trimesh.visual.TextureVisuals(uv, material)
        mesh = trimesh.Trimesh(
            trimesh.transform_points(points, parsed.camera.pose), faces, visual=visual, process=False
        )
        mesh.remove_unreferenced_vertices()
        name = f"{surface.id}_{surface.role}"
        scene.add_geometry(mesh, node_name=name, geom_name=name)
    return scene


def mesh_files(scene: trimesh.Scene, path: Path) -> dict[Path, bytes | str]:
    """The files of a .glb, .ply or .obj. An OBJ's material and texture lie beside it."""
    if path.suffix == ".obj":
        text, extras = export_obj(scene, return_texture=True)
        return {path.with_name(name): data for name, data in extras.items()} | {path: text}
    if path.suffix == ".ply":  # one mesh, coloured by vertex
        meshes = scene.geometry.values()
        parts = [trimesh.Trimesh(m.vertices, m.faces, visual=m.visual.to_color(), process=False) for m in meshes]
        return {path: export_ply(trimesh.util.concatenate(parts))}
    return {path: scene.export(file_type="glb")}


def _triangulated(surface: Surface, step: float) -> tuple[Array, Array]:
    left, top, right, bottom = surface.polygon.bounds
    columns, rows = np.arange(left, right + step, step), np.arange(top, bottom + step, step)[:, None]
    tiles = shapely.box(columns[:-1], rows[:-1], columns[1:], rows[1:]).ravel()
    cut = ~shapely.contains(surface.polygon, tiles)
    tiles[cut] = shapely.intersection(tiles[cut], surface.polygon)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(tiles[shapely.area(tiles) > 0]))
    corners = shapely.get_coordinates(triangles[shapely.area(triangles) > 1e-6]).reshape(-1, 4, 2)[:, :3]
    pixels, faces = np.unique(corners.reshape(-1, 2).round(7), axis=0, return_inverse=True)
    return pixels, faces.reshape(-1, 3)
