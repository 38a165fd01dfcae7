"""A mesh to walk through: the room goes on behind the furniture, and the furniture has a back."""

import cv2
import numpy as np
import shapely
import trimesh

from sceneparse.core.dense import label_map
from sceneparse.core.geometry import (
    Array,
    dot,
    fit_within,
    largest,
    resized,
    sampled,
    scaling,
    size_of,
    transformed,
    unit,
)
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role, Surface
from sceneparse.export.gltf import material
from sceneparse.export.mesh import add_node, facing_camera, in_room, skin, to_mesh, triangulated
from sceneparse.export.textures import filled_in
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.polygons import areal, filled
from sceneparse.room.reading import Reading
from sceneparse.room.records import Box, Face

_TEXTURE_SIDE = 1024
_HALO = 0.008  # of the photo's longer side: an outline's error, which would leave a ghost on the wall
_THINNEST = 0.02  # metres


def complete_mesh(room: PhotoInterior, photo: Array | None) -> trimesh.Scene:
    """Each face replaces the surfaces that lie on it. Those that a face would hide are painted on it instead."""
    parsed, flat = room.parsed, flat_surfaces(room.reading)
    doorways = shapely.union_all([shapely.Polygon(), *(o.polygon for o in room.openings if o.kind == "doorway")])
    standing = [surface for surface in room.surfaces if surface.id not in flat and surface.role != Role.MARGIN]
    scene = to_mesh(parsed, photo, standing)
    # What shows through a doorway stays, even if its surface also runs along a face.
    for surface in (s for s in parsed.solid_surfaces if s.id in flat and s.role == Role.FLOOR):
        if (seen := areal(surface.polygon.intersection(doorways))).area > 1:
            _add_face(scene, f"{surface.id}_floor", surface, seen, parsed, photo, flat)
    margins = shapely.union_all([doorways, *(s.polygon for s in parsed.surfaces if s.role == Role.MARGIN)])
    for face in room.faces:
        name = f"face_{face.id}_{face.role}"
        _add_face(scene, name, face, areal(face.polygon.difference(margins)), parsed, photo, flat)
    for surface in standing:
        if surface.object is not None:
            _add_back(scene, surface, room.objects[surface.object].box, parsed, photo)
    return scene


def flat_surfaces(reading: Reading, through_doorways: bool = True) -> set[int]:
    """Those that lie on a face or behind one. What shows `through_doorways` is not counted as behind."""
    owners, sunk = reading.survey.points.surfaces, reading.shell.nearness > 0.985
    for found in reading.openings if through_doorways else ():
        sunk[found.rows] &= found.opening.kind != "doorway"
    shares = np.bincount(owners, sunk) / np.bincount(owners).clip(1)
    on_faces = {number for face in reading.shell.faces for number in face.surfaces}
    return on_faces | set(np.flatnonzero(shares > 0.6).tolist())


def _add_face(
    scene: trimesh.Scene,
    name: str,
    plane: Face | Surface,
    region: shapely.Geometry,
    parsed: Parsed,
    photo: Array | None,
    flat: set[int],
) -> None:
    """The plane under a region of the photo, with a straight-on texture of its own."""
    if region.area < 1:
        return
    rays = parsed.camera.rays((found := triangulated(region, max(parsed.size) / 8))[0])
    points = rays * (plane.offset / (rays @ -plane.normal).clip(0.01))[:, None]
    along = parsed.camera.axes[np.abs(parsed.camera.axes @ plane.normal).argmin()]
    across = unit(np.cross(plane.normal, along))
    axes = np.array([np.cross(across, plane.normal), across])
    low, span = (points @ axes.T).min(0), np.ptp(points @ axes.T, axis=0).clip(1e-6)
    texture = None
    if photo is not None:
        texels = min(
            2 * np.sqrt(region.area * photo[..., 0].size / np.prod(parsed.size) / span.prod()),
            _TEXTURE_SIDE / span.max(),
        )
        size = tuple(np.ceil(span * texels).astype(int).clip(2).tolist())
        places = low + (np.indices(size).T + 0.5) / size * span
        texture = _texture(places[::-1] @ axes - plane.offset * plane.normal, region, parsed, photo, flat)
    uv = (points @ axes.T - low) / span
    add_node(scene, name, in_room(parsed, points), facing_camera(points, found[1])[0], uv, material(name, texture))


def _texture(points: Array, region: shapely.Geometry, parsed: Parsed, photo: Array, flat: set[int]) -> Array:
    """The photo's colour at each point of the camera frame, or a likely one where something hides it."""
    small = fit_within(size_of(photo), 640)
    shown = np.isin(label_map(parsed, small), list(flat)).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(_HALO * max(small)) + 1,) * 2)
    inside = filled(region.buffer(0.005 * max(parsed.size)), parsed.size, small)
    known = plain = cv2.erode(shown, disc).view(bool) & inside
    if parsed.evidence.bare is not None:
        plain = known & (resized(parsed.evidence.bare, small) > 0.6)
    plain = cv2.erode(plain.view(np.uint8), disc).view(bool)
    ahead = points[..., 2:] > 1e-3
    pixels = parsed.camera.pixels(np.where(ahead, points, (0, 0, 1))).clip(-1e4, 1e5).astype(np.float32)
    shares = (pixels + 0.5) / np.array(parsed.size, np.float32)

    def looked_up(image: Array, interpolation: int) -> Array:
        places = shares * np.array(size_of(image), np.float32) - 0.5
        return cv2.remap(image, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)

    picture, within = looked_up(photo, cv2.INTER_LINEAR), ahead[..., 0] & (largest(np.abs(shares - 0.5)) < 0.51)
    known, plain = (
        looked_up(mask.view(np.uint8), cv2.INTER_NEAREST).view(bool) & within for mask in (known, plain)
    )
    if not known.any():  # wholly hidden: the colour of the other faces
        return np.full((2, 2, 3), np.median(resized(photo, small)[shown.view(bool) | ~shown.any()], 0), np.uint8)
    return filled_in(picture, known, plain)


def _add_back(scene: trimesh.Scene, surface: Surface, box: Box, parsed: Parsed, photo: Array | None) -> None:
    pixels, points, triangles = skin(parsed, surface)
    if len(triangles):
        colour = np.full(3, 200.0)
        if photo is not None:
            colour = np.median(sampled(photo, transformed(scaling(parsed.size, size_of(photo)), pixels)), 0)
        add_back(
            scene, f"{surface.id}_back", in_room(parsed, points), triangles, parsed.camera.pose[:3, 3], box, colour
        )


def add_back(
    scene: trimesh.Scene, name: str, points: Array, triangles: Array, eyes: Array, box: Box, colour: Array
) -> None:
    """Sweeps a surface along its rays to the far side of its object's box, so the camera sees nothing new."""
    rays = points - eyes
    steps = np.where(np.abs(rays @ box.axes.T) < 1e-9, 1e-9, rays @ box.axes.T)
    leaves = ((np.sign(steps) * box.size / 2 - (eyes - box.centre) @ box.axes.T) / steps).min(1)
    back = eyes + rays * np.maximum(leaves, 1 + _THINNEST / np.linalg.norm(rays, axis=1))[:, None]
    edges = np.stack([triangles, np.roll(triangles, -1, 1)], -1).reshape(-1, 2)
    count = len(points)
    a, b = edges[~np.isin(edges @ (count, 1), edges @ (1, count))].T
    closed = np.vstack(
        [
            triangles[:, ::-1] + count,
            np.column_stack([b, a, a + count]),
            np.column_stack([b, a + count, b + count]),
        ]
    )
    corners = np.vstack([points, back])[closed]

    # An unlit material shows no form, so each triangle takes a shade from a strip of its surface's colour.
    strip = (np.linspace(0.6, 1, 16)[None, :, None] * colour).astype(np.uint8).repeat(2, 0)
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    light = 0.5 + 0.45 * dot(normals, unit(np.array([0.3, 1, 0.4])))
    uv = np.column_stack([light.repeat(3), np.full(3 * len(light), 0.5)])
    add_node(
        scene, name, corners.reshape(-1, 3), np.arange(3 * len(light)).reshape(-1, 3), uv, material(name, strip)
    )
