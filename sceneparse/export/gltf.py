"""Meshes that carry the photo's camera, and whose colours no viewer lights a second time."""

import inspect
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed

_UNLIT = "KHR_materials_unlit"
_WHITE, _BLACK = (255, 255, 255, 255), (0, 0, 0, 255)
_PROPERTIES = [name for name in inspect.signature(PBRMaterial).parameters if hasattr(PBRMaterial, name)]
_GREATEST_MISS = 0.005  # of the photo's longer side, between a pixel and where the mesh's camera shows it


class PhotoMaterial(PBRMaterial):
    """Shows a picture as it is. trimesh's defaults would multiply it by grey, and give an OBJ a highlight."""

    def copy(self) -> "PhotoMaterial":
        """Exporters copy materials, and trimesh's own copy would lose this class and the picture's format."""
        return PhotoMaterial(**{name: getattr(self, name) for name in _PROPERTIES})

    def to_simple(self) -> SimpleMaterial:
        picture = self.baseColorTexture
        return SimpleMaterial(picture, self.baseColorFactor, ambient=_WHITE, specular=_BLACK, name=self.name)


class UnlitScene(trimesh.Scene):
    """A `trimesh.Scene` that is unlit in a glTF or GLB file and coloured in a PLY file, and so are its copies."""

    def copy(self) -> "UnlitScene":
        plain = super().copy()
        twin = UnlitScene(
            graph=plain.graph, metadata=plain.metadata, camera=plain.camera if self.has_camera else None
        )
        twin.geometry.update(plain.geometry)
        return twin

    def scaled(self, scale: Any) -> trimesh.Scene:
        """The camera moves along, unless the axes are scaled unequally: no camera sees the photo in that."""
        result = super().scaled(scale)
        if self.has_camera and np.ptp(scale) == 0:
            pose = self.camera_transform.copy()
            pose[:3, 3] *= scale
            result.camera, result.camera_transform = self.camera.copy(), pose
        return result

    def export(self, file_obj: Any = None, file_type: str | None = None, **options: Any) -> Any:
        named = file_type or (file_obj if isinstance(file_obj, str) else getattr(file_obj, "name", ""))
        ending, theirs = str(named).strip().lower(), options.get("tree_postprocessor")

        def finish(tree: dict[str, Any]) -> None:
            self._finish(tree)
            if theirs:
                theirs(tree)

        if ending.endswith("ply"):
            return self._coloured_by_vertex().export(file_obj, file_type, **options)
        if ending.endswith(("glb", "gltf")):
            options["tree_postprocessor"] = finish
        return super().export(file_obj, file_type, **options)

    def _finish(self, tree: dict[str, Any]) -> None:
        for material in tree.get("materials", ()):
            material.setdefault("extensions", {})[_UNLIT] = {}
        tree["extensionsUsed"] = sorted({*tree.get("extensionsUsed", ()), _UNLIT})
        for camera in tree.get("cameras", ()):  # trimesh writes the ratio of the angles, not of their tangents
            across, down = np.tan(np.radians(self.camera.fov) / 2)
            camera["perspective"]["aspectRatio"] = float(across / down)

    def _coloured_by_vertex(self) -> trimesh.Scene:
        parts = [part for part in self.dump() if isinstance(part, trimesh.Trimesh)]
        for part in parts:
            if isinstance(part.visual, trimesh.visual.TextureVisuals):
                colours = np.broadcast_to(part.visual.material.to_color(part.visual.uv), (len(part.vertices), 4))
                part.visual = trimesh.visual.ColorVisuals(vertex_colors=colours)
        return trimesh.Scene(parts)


def empty_scene(parsed: Parsed) -> UnlitScene:
    """With a camera named "camera" where the photo was taken, unless it would not line up with the photo.

    glTF has no lens that bends or is off centre.
    """
    size, camera = np.array(parsed.size), parsed.camera
    offsets = (np.indices((9, 9)).reshape(2, -1).T / 8 - 0.5) * size
    tangents = camera.rays(offsets + (size - 1) / 2)[:, :2]
    focal = (offsets * tangents).sum(0) / (tangents**2).sum(0)
    if np.linalg.norm(tangents * focal - offsets, axis=1).max() > _GREATEST_MISS * size.max():
        return UnlitScene()
    fov = 2 * np.degrees(np.arctan(size / 2 / focal))
    lens = trimesh.scene.Camera("camera", resolution=parsed.size, fov=fov, z_near=0.02)
    return UnlitScene(camera=lens, camera_transform=camera.pose * (1, -1, -1, 1))


def material(name: str, texture: Array | None = None, colour: tuple[int, ...] = _WHITE) -> PhotoMaterial:
    picture = None if texture is None else Image.fromarray(texture)
    if picture:
        picture.format = "JPEG"  # trimesh embeds anything else as PNG, which is ten times larger
    return PhotoMaterial(
        name, baseColorFactor=colour, baseColorTexture=picture, metallicFactor=0, roughnessFactor=1
    )
