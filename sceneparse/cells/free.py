"""Cells that belong to no grid: oblique planes and heaps of clutter, shaped by the evidence."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.special import expit

from sceneparse.core.geometry import Array, Size, means_by_label, scaling, size_of, transformed, unit
from sceneparse.core.records import OBJECT
from sceneparse.evidence.regions import merge_patches
from sceneparse.evidence.view import View

# How far off its axis a region may seem and still lie on it: so many expected errors, up to so many degrees.
OBLIQUE_ERRORS, OBLIQUE_DEGREES = 0.8, 9.0
SHELL_ERRORS, SHELL_DEGREES = 1.5, 15.0
CLUTTER_PLANARITY = 0.71
_LEVEL, _LEVEL_BONUS = 0.88, 0.25
_UNLIKELY = 0.15


@dataclass(frozen=True, eq=False)
class FreeCell:
    polygon: shapely.Polygon
    mask: Array
    planar: bool
    probability: float  # that no grid explains the region


def free_cells(view: View) -> list[FreeCell]:
    maps, patches = view.maps, view.patches
    regions = merge_patches(patches, np.zeros(patches.count, int))[patches.labels]

    def mean(values: Array | None, default: Array | float) -> Array:
        count = regions.max() + 1
        return (
            np.broadcast_to(default, count)
            if values is None
            else means_by_label(regions, values, count).squeeze(-1)
        )

    normals = means_by_label(regions, maps.normals, regions.max() + 1)
    off_axis = np.degrees(np.arccos(np.abs(unit(normals) @ view.camera.axes.T).max(-1).clip(max=1)))
    objects = mean(None if maps.roles is None else maps.roles[..., OBJECT], 0.5)
    planarity = mean(maps.planarity, np.linalg.norm(normals, axis=-1) ** 15)
    # A table top is seen small and crowded, so it seems less planar than it is; but clutter is seldom level.
    planarity = planarity + _LEVEL_BONUS * (normals @ view.camera.axes[1] > _LEVEL)
    # Floors, walls and ceilings are flat and square far more often than furniture is.
    clutter = expit((CLUTTER_PLANARITY * objects.clip(0.2) ** 0.5 - planarity) * 15)
    error = mean(maps.uncertainty, 8)
    allowed = objects * (OBLIQUE_ERRORS * error).clip(5, OBLIQUE_DEGREES) + (1 - objects) * (
        SHELL_ERRORS * error
    ).clip(6, SHELL_DEGREES)
    oblique = expit((off_axis - allowed) / 2)
    probabilities = 1 - (1 - clutter) * (1 - oblique)
    return [
        FreeCell(_outline(regions == n, view.photo.size), regions == n, bool(clutter[n] < 0.5), probabilities[n])
        for n in np.flatnonzero(probabilities > _UNLIKELY)
    ]


def _outline(mask: Array, photo: Size) -> shapely.Polygon:
    large = mask.repeat(3, 0).repeat(3, 1).view(np.uint8)  # contours run through pixel centres
    contours = sorted(cv2.findContours(large, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    *holes, shell = (transformed(scaling(size_of(large), photo), contour[:, 0]) for contour in contours)
    parts = shapely.get_parts(shapely.Polygon(shell, holes).buffer(0).simplify(photo[0] / mask.shape[1] * 0.7))
    return parts[shapely.area(parts).argmax()]
