"""From a solved cell graph to surfaces and borders."""

from dataclasses import replace

import networkx as nx
import numpy as np
import shapely

from sceneparse.cells.graph import Basis
from sceneparse.core.geometry import (
    Array,
    rays_through,
    resized_labels,
    scaling,
    size_with_area,
    transformed,
)
from sceneparse.core.outlines import Segments, tiling, trace_borders
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import rasterized
from sceneparse.core.records import CONCAVE, CONVEX, FLOOR, OBJECT, SMOOTH
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.borders import typed_borders
from sceneparse.surfaces.bounds import within_bounds
from sceneparse.surfaces.confidence import pixel_confidence
from sceneparse.surfaces.coplanar import coplanar_groups
from sceneparse.surfaces.description import describe
from sceneparse.surfaces.dissolving import Dissolved, dissolve
from sceneparse.surfaces.folds import closed_folds, contacts
from sceneparse.surfaces.joint import solve_jointly
from sceneparse.surfaces.planes import Planes, fit_planes
from sceneparse.surfaces.roles import assign_roles

_FINER, _SIMPLIFIED = 10 / 3, 1.1  # outlines are drawn this much larger than the maps, to within so many pixels
_SMALLEST_SURFACE, _SLIVER = 0.0011, 0.04  # of the photo
_FARTHEST = 1.9  # times the evidence's greatest depth


def decode_cells(cells: nx.Graph) -> Parsed:
    """Dissolves the active cells, solves their planes together, and closes the folds between them."""
    basis: Basis = cells.graph["basis"]
    maps, camera, photo = basis.maps, basis.camera, basis.size
    size, has_depth = size_with_area(photo, _FINER**2 * maps.depth.size), "depth" in maps.given
    regions = dissolve(cells, size)
    planes, roles, plane_of = _first_planes(regions, maps)
    floor = int((planes.shares * (roles == FLOOR)).argmax()) if (roles == FLOOR).any() else None

    borders = trace_borders(regions.labels, _SIMPLIFIED)
    kinds, fronts = regions.relations.along(borders.sides)
    small = Segments(transformed(scaling(size, maps.size), borders.ends), plane_of[borders.sides])
    flat = planes.planar[small.sides].all(1) & (small.sides[:, 0] != small.sides[:, 1])
    folded = flat & np.isin(kinds, (CONVEX, CONCAVE))
    corners = folded & regions.relations.corners[tuple(borders.sides.T)] & (roles[small.sides] != OBJECT).all(1)
    joins = contacts(small, folded, corners, planes, maps) | (flat & (kinds == SMOOTH))
    # With no depth, a top that seems to meet the wall behind it still rests on its front, and that on the floor.
    firm = corners | (((kinds == CONVEX) | (roles[small.sides] == FLOOR).any(1)) & (not has_depth))
    planes = solve_jointly(planes, floor, small, joins, firm, np.where(flat, fronts, -1), maps)
    if floor is not None and not has_depth:
        planes = replace(planes, p=planes.p * planes.offsets[floor] / camera.height)

    movable = folded & ~regions.edited[borders.sides].any(1)
    borders = closed_folds(borders, small.sides, planes, movable, corners, maps.intrinsics(size), size)
    # An edit shows however small it is, and so does a measured obstacle.
    kept = regions.edited | (planes.measured & (roles == OBJECT))[plane_of]
    polygons, owners = tiling(borders, regions.labels, np.where(kept, 0.1, 1) * _SMALLEST_SURFACE)
    order = np.argsort(-shapely.area(polygons), kind="stable")
    polygons, owners = (
        shapely.transform(polygons[order], lambda xy: transformed(scaling(size, photo), xy)),
        owners[order],
    )
    pixels, polygon = shapely.get_coordinates(polygons, return_index=True)
    limited = has_depth & (np.bincount(plane_of, regions.edited) == 0)
    farthest = np.where(limited, _FARTHEST * maps.depth.max(), np.inf)
    planes = within_bounds(planes, floor, rays_through(camera.K, pixels), plane_of[owners[polygon]], farthest)

    pieces = rasterized(polygons, photo, maps.size)
    under = plane_of[owners][pieces]
    normals = np.where(planes.planar[under, None], planes.normals[under], maps.normals)
    confidence = pixel_confidence(normals, planes.planar[under], maps)
    surfaces = describe(polygons, plane_of[owners], pieces, planes, roles, confidence, maps, photo)
    typed = typed_borders(surfaces, owners, regions.relations, maps, photo)
    parsed = Parsed(
        photo, camera, surfaces, typed, basis.evidence, confidence, 1.0, cells.graph["solved"].solution
    )
    return replace(parsed, camera=camera.at_height(parsed.floor.offset)) if parsed.floor else parsed


def _first_planes(regions: Dissolved, maps: CompleteEvidence) -> tuple[Planes, Array, Array]:
    """Planes, their roles, and each region's plane: coplanar regions share one."""
    labels = resized_labels(regions.labels, maps.size)
    pieces = fit_planes(labels, regions.axes, regions.planar, regions.edited, maps)
    roles = assign_roles(pieces, maps)
    # A sliver of floor cannot tell its own tilt, and from afar a slight tilt is a wrong camera height.
    seen = np.where(pieces.measured, pieces.means(maps.measured)[:, 0], 1) * pieces.shares
    level = (roles == FLOOR) & (seen < _SLIVER) & ~regions.edited
    kinds = np.where(level, 1, regions.axes), regions.planar | level, regions.edited | level
    if (level & ~pieces.snapped).any():
        pieces = fit_planes(labels, *kinds, maps)
    groups, leaders = coplanar_groups(pieces, roles, regions.edited, maps)
    if len(leaders) == len(pieces):
        return pieces, roles, groups
    axes, planar, on_axis = (values[leaders] for values in kinds)
    return fit_planes(groups[labels], axes, planar, on_axis, maps), roles[leaders], groups
