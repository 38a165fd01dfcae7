"""Meshes that carry the photo's camera, and whose colours no viewer lights a second time."""

from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed

_UNLIT = "KHR_materials_unlit"
_WHITE, _BLACK = (255, 255, 255, 255), (0, 0, 0, 255)


class PhotoMaterial(PBRMaterial):
    """Shows a picture as it is. trimesh's defaults would multiply it by grey, and give an OBJ a highlight."""

    def copy(self) -> "PhotoMaterial":
        """Exporters copy materials, and trimesh's own copy would lose this class and the picture's format."""
        twin = PhotoMaterial()
        twin._data = dict(self._data)
        return twin

    def to_simple(self) -> SimpleMaterial:
        picture = self.baseColorTexture
        return SimpleMaterial(picture, self.baseColorFactor, ambient=_WHITE, specular=_BLACK, name=self.name)


class UnlitScene(trimesh.Scene):
    """A `trimesh.Scene` whose glTF and GLB files mark every material as unlit."""

    def export(self, file_obj: Any = None, file_type: str | None = None, **options: Any) -> Any:
        theirs = options.get("tree_postprocessor")

        def finish(tree: dict[str, Any]) -> None:
            self._finish(tree)
            if theirs:
                theirs(tree)

        if (
            str(file_type or (file_obj if isinstance(file_obj, str) else getattr(file_obj, "name", "")))
            .lower()
            .endswith(("glb", "gltf"))
        ):
            options["tree_postprocessor"] = finish
        return super().export(file_obj, file_type, **options)

    def _finish(self, tree: dict[str, Any]) -> None:
        for material in tree.get("materials", ()):
            material.setdefault("extensions", {})[_UNLIT] = {}
        tree["extensionsUsed"] = sorted({*tree.get("extensionsUsed", ()), _UNLIT})
        for camera in tree.get("cameras", ()):  # trimesh writes the ratio of the angles, not of their tangents
            across, down = np.tan(np.radians(self.camera.fov) / 2)
            camera["perspective"]["aspectRatio"] = float(across / down)


def empty_scene(parsed: Parsed) -> UnlitScene:
    """With a camera named "camera" where the photo was taken. glTF has no lens that bends or is off centre."""
    (width, height), camera = parsed.size, parsed.camera
    rays = camera.rays(
        [[-0.5, height / 2], [width - 0.5, height / 2], [width / 2, -0.5], [width / 2, height - 0.5]]
    )
    fov = 2 * np.degrees(np.arctan(np.array([rays[1, 0] - rays[0, 0], rays[3, 1] - rays[2, 1]]) / 2))
    lens = trimesh.scene.Camera("camera", resolution=parsed.size, fov=fov, z_near=0.02)
    return UnlitScene(camera=lens, camera_transform=camera.pose * (1, -1, -1, 1))


def material(name: str, texture: Array | None = None, colour: tuple[int, ...] = _WHITE) -> PhotoMaterial:
    picture = None if texture is None else Image.fromarray(texture)
    if picture:
        picture.format = "JPEG"  # trimesh embeds anything else as PNG, which is ten times larger
    return PhotoMaterial(
        name, baseColorFactor=colour, baseColorTexture=picture, metallicFactor=0, roughnessFactor=1
    )
