"""Which triangle each pixel sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.parts import Part, area_vectors, unit


@dataclass(frozen=True)
class Camera:
    """A pinhole with square pixels that looks through the middle of its image."""

    pose: Array  # 4x4, from OpenCV's camera frame to the world
    fov: float  # horizontal, in radians
    width: int
    height: int

    @property
    def K(self) -> Array:
        """Intrinsics, with pixel centres at whole coordinates."""
        focal = self.width / 2 / np.tan(self.fov / 2)
        return np.array([[focal, 0, (self.width - 1) / 2], [0, focal, (self.height - 1) / 2], [0, 0, 1]])

    def rays(self, corners: bool = False) -> Array:
        """World directions (rows, columns, 3) at depth one, through the pixels' centres or their corners."""
        v, u = np.indices((self.height + corners, self.width + corners)) - corners / 2
        return np.stack([u, v, np.ones_like(u)], -1) @ (self.pose[:3, :3] @ np.linalg.inv(self.K)).T


@dataclass(frozen=True)
class Hits:
    """What each of n rays met. A ray that met nothing has depth 0."""

    triangle: Array  # (n,)
    depth: Array  # (n,), in lengths of the ray
    weights: Array  # (n, 3), of the triangle's corners


class Soup:
    """The triangles of many parts in one set of arrays, ready for rays."""

    def __init__(self, parts: Sequence[Part]) -> None:
        from embreex import mesh_construction, rtcore_scene

        self.parts = parts
        counts = [len(part.triangles) for part in parts]
        self.starts, self.part = np.cumsum([0, *counts]), np.repeat(np.arange(len(parts)), counts)
        self.triangles = np.concatenate([part.triangles for part in parts], dtype=np.float32)
        self.face_normals = unit(area_vectors(self.triangles))
        flat = self.face_normals[:, None]
        smooth = [0 * part.triangles if part.normals is None else part.normals for part in parts]
        normals = unit(np.concatenate(smooth, dtype=np.float32))
        agreement = np.einsum("nci,ni->nc", normals, self.face_normals)[..., None]
        # Smoothing across a sharp edge would bend the faces beside it.
        self.normals = np.where(np.abs(agreement) > 0.85, normals * np.sign(agreement), flat)
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(self._scene, self.triangles)

    def cast(self, origin: Array, rays: Array) -> Hits:
        """The nearest hit of each ray (..., 3) from one point."""
        rays = rays.reshape(-1, 3).astype(np.float32)
        found = self._scene.run(np.tile(origin.astype(np.float32), (len(rays), 1)), rays, output=1)
        hit = found["primID"] >= 0
        u, v = np.where(hit, found["u"], 0), np.where(hit, found["v"], 0)
        return Hits(
            np.where(hit, found["primID"], 0), np.where(hit, found["tfar"], 0), np.stack([1 - u - v, u, v], -1)
        )

    def shading_normals(self, hits: Hits, rays: Array) -> Array:
        """Smooth unit normals (n, 3) in the world that face the rays' origin."""
        return facing(unit(np.einsum("nc,nci->ni", hits.weights, self.normals[hits.triangle])), rays)


def facing(normals: Array, rays: Array) -> Array:
    """`normals` (n, 3), each turned against its ray."""
    return np.where(np.einsum("ni,ni->n", normals, rays.reshape(-1, 3))[:, None] > 0, -normals, normals)
