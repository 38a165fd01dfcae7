"""A small ray caster: a room and a camera in; a photo and its exact geometry out."""

from dataclasses import dataclass

import cv2
import numpy as np

from boxes.solids import Room, Solid
from sceneparse.core.geometry import (
    Array,
    Size,
    dot,
    pixel_rays,
    project,
    resized,
    resized_labels,
    scaling,
    size_of,
    unit,
)
from sceneparse.core.records import OBJECT
from sceneparse.learn.reference import UNKNOWN, Reference, with_edges

_OVERSAMPLING = 1.5


@dataclass(frozen=True)
class Rendering:
    image: Array
    reference: Reference


def render(room: Room, K: Array, pose: Array, size: Size) -> Rendering:
    """`pose` maps the camera frame to the room's world."""
    large = round(size[0] * _OVERSAMPLING), round(size[1] * _OVERSAMPLING)
    large_K = scaling(size, large) @ K
    rays = pixel_rays(large_K, large) @ pose[:3, :3].T.astype(np.float32)
    colours, flags = _albedo(room, pose[:3, 3], rays, *_trace(room, large_K, pose, rays))

    rays = pixel_rays(K, size) @ pose[:3, :3].T.astype(np.float32)
    depth, owners = _trace(room, K, pose, rays)
    points = pose[:3, 3] + rays * depth[..., None]
    normals, planes, roles = _geometry(room, points, owners)
    lit = colours * resized(_light(room, points, normals, depth), large)[..., None]
    exposure = 0.55 / np.median(lit.max(-1)) ** 0.75
    image = np.where(flags[..., :1] > 0, colours, lit * exposure).clip(0)
    image = (resized(image / (1 + image**4) ** 0.25, size) ** (1 / 2.2) * 255).round().astype(np.uint8)
    bare = np.where(roles == OBJECT, 0, resized_labels(flags[..., 1], size)).astype(int)
    classes = np.where(planes < 0, owners % 40, UNKNOWN)
    in_camera = (normals @ pose[:3, :3]).astype(np.float32)
    return Rendering(image, with_edges(K, depth > 0, depth, in_camera, planes, roles, bare, classes))


def _trace(room: Room, K: Array, pose: Array, rays: Array) -> tuple[Array, Array]:
    """Each ray's depth, and the number of what it hits: faces first, then solids."""
    origin = pose[:3, 3]
    closeness = rays @ np.array([-f.normal / (f.normal @ origin + f.offset) for f in room.faces], np.float32).T
    depth, owners = 1 / closeness.max(-1), closeness.argmax(-1)
    for number, solid in enumerate(room.solids, len(room.faces)):
        window = _window(solid, K, pose)
        distance = solid.hit(origin, rays[window])
        nearer = distance < depth[window]
        depth[window][nearer], owners[window][nearer] = distance[nearer], number
    return depth, owners


def _window(solid: Solid, K: Array, pose: Array) -> tuple[slice, ...]:
    corners = (solid.corners() - pose[:3, 3]) @ pose[:3, :3]
    if corners[:, 2].min() < 0.01:
        return np.s_[:, :] if corners[:, 2].max() > 0 else np.s_[:0, :0]
    pixels = project(K, corners)
    (left, top), (right, bottom) = pixels.min(0).clip(0).astype(int), (pixels.max(0) + 2).clip(0).astype(int)
    return np.s_[top:bottom, left:right]


def _albedo(room: Room, origin: Array, rays: Array, depth: Array, owners: Array) -> tuple[Array, Array]:
    """Each pixel's colour before lighting, and whether it glows and whether it is bare."""
    points = origin + rays * depth[..., None]
    colours, flags = np.zeros(points.shape, np.float32), np.zeros((*depth.shape, 2), np.float32)
    for number in np.unique(owners):
        seen = owners == number
        own = points[seen]
        if number < len(room.faces):
            face = room.faces[number]
            across = [0, 2] if abs(face.normal[1]) > 0.5 else [0 if abs(face.normal[2]) > 0.5 else 2, 1]
            flat = own[:, across]
            colour, flag = face.material.colours(flat), np.tile([0, 1], (len(own), 1))
            for patch in face.patches:
                inside = ((flat > patch.low) & (flat < patch.high)).all(-1)
                colour[inside], flag[inside] = patch.material.colours(flat[inside]), (patch.material.glows, 0)
        else:
            solid = room.solids[number - len(room.faces)]
            _, side = solid.normals(own)
            local = (own - solid.centre) @ solid.axes + solid.half
            flat = np.take_along_axis(local, np.array([[2, 1], [0, 2], [0, 1]])[side], 1)
            colour, flag = solid.material.colours(flat), np.array([0, 1])
            if solid.top:
                colour[side == 1] = solid.top.colours(flat[side == 1])
        colours[seen], flags[seen] = colour, flag
    return colours, flags


def _geometry(room: Room, points: Array, owners: Array) -> tuple[Array, Array, Array]:
    normals, planes, roles = np.zeros(points.shape), 3 * owners, np.zeros_like(owners)
    for number in np.unique(owners):
        seen = owners == number
        if number < len(room.faces):
            normals[seen], roles[seen] = room.faces[number].normal, room.faces[number].role
        else:
            solid = room.solids[number - len(room.faces)]
            normals[seen], side = solid.normals(points[seen])
            planes[seen], roles[seen] = -1 if solid.rounded else 3 * number + side, solid.role
    return normals, planes, roles


def _light(room: Room, points: Array, normals: Array, depth: Array) -> Array:
    """Lamps with soft shadows, and ambient light that fades into corners."""
    light = 0.55 + 0.08 * normals @ (0.6, 0.3, -0.5)
    for face in room.faces:
        light *= 1 - 0.22 * np.exp(-(points @ face.normal + face.offset) / 0.3) * (1 - normals @ face.normal).clip(
            0, 1
        )
    light *= 1 - (1.5 * (1 - cv2.GaussianBlur(depth, (0, 0), depth.shape[1] / 60) / depth)).clip(0, 0.25)
    for lamp in room.lamps:
        rays = points - lamp
        coarse = rays[::4, ::4].astype(np.float32)
        lit = np.ones(coarse.shape[:2], np.float32)
        for solid in room.solids:
            lit *= solid.hit(lamp, coarse) > 0.98
        lit = resized(cv2.GaussianBlur(lit, (0, 0), 1.2), size_of(depth))
        light += (0.3 + 0.7 * lit) * dot(normals, -unit(rays)).clip(0) * 0.6 / (1 + dot(rays, rays) / 8)
    return light.astype(np.float32)
