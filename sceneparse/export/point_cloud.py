"""Coloured, labelled points in the room frame."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import trimesh
from PIL import ImageColor

from sceneparse.core import dense
from sceneparse.core.geometry import Array, Size, resized
from sceneparse.export.style import tints
from sceneparse.room.photo import PhotoInterior


class LabelledCloud(trimesh.PointCloud):
    """A `trimesh.PointCloud` whose copies keep its `vertex_attributes`."""

    vertex_attributes: dict[str, Array]

    def copy(self) -> "LabelledCloud":
        plain = super().copy()
        twin = LabelledCloud(plain.vertices, plain.colors, plain.metadata)
        twin.vertex_attributes = {name: values.copy() for name, values in self.vertex_attributes.items()}
        return twin


def to_point_cloud(room: PhotoInterior, size: Size, photo: Array | None) -> trimesh.PointCloud:
    """A point for each pixel of the photo resized to `size`, row by row, without the margins."""
    parsed = replace(room.parsed, surfaces=room.surfaces)
    labels = dense.label_map(parsed, size)
    solid = ~dense.margin_map(parsed, labels)
    points = (dense.ray_map(parsed, size) * dense.depth_map(parsed, labels)[..., None])[solid]
    palette = np.array([ImageColor.getrgb(tint) for tint in tints(parsed)], np.uint8)
    colours = palette[labels] if photo is None else resized(photo, size)
    places = trimesh.transform_points(points, parsed.camera.pose)
    return labelled_cloud(places, colours[solid], labels[solid], room.reading.owners)


def labelled_cloud(places: Array, colours: Array, surfaces: Array, owners: Mapping[int, int]) -> LabelledCloud:
    """`owners` has the object of each surface that is part of one."""
    objects = np.array([owners.get(number, -1) for number in range(surfaces.max(initial=0) + 1)], np.int32)
    cloud = LabelledCloud(places, colours)
    cloud.vertex_attributes = {"surface": surfaces.astype(np.int32), "object": objects[surfaces]}
    return cloud
