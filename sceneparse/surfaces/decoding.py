"""From a solved cell graph to surfaces and borders."""

from dataclasses import replace

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, scaling, sums_by_label, transformed
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import rasterized
from sceneparse.evidence.regions import merge_patches
from sceneparse.evidence.view import View
from sceneparse.surfaces.arcs import trace_arcs
from sceneparse.surfaces.borders import typed_borders
from sceneparse.surfaces.choice import decidedness, patch_classes
from sceneparse.surfaces.confidence import pixel_confidence
from sceneparse.surfaces.contacts import edge_evidence, find_contacts
from sceneparse.surfaces.coplanar import coplanar_groups
from sceneparse.surfaces.description import describe
from sceneparse.surfaces.joint import floor_of, solve_jointly
from sceneparse.surfaces.outlines import closed_folds, outline_polygons
from sceneparse.surfaces.planes import Planes, fit_planes
from sceneparse.surfaces.possibility import made_possible
from sceneparse.surfaces.roles import assign_roles
from sceneparse.surfaces.snapping import along_lines, settled_labels, snapped_labels


def decode_cells(cells: nx.Graph) -> Parsed:
    if "view" not in getattr(cells, "graph", {}) or "solution" not in cells.graph:
        raise InputError("decode takes `scene.cells` of a parsed scene, or a copy of it; a loaded scene has none")
    view: View = cells.graph["view"]
    planes, roles = chosen_planes(cells, view)

    labels = snapped_labels(settled_labels(planes.labels, view.maps), view.photo.working)
    arcs, edges = along_lines(trace_arcs(labels), view.segments, view.working_size), edge_evidence(view)
    contacts = find_contacts(arcs, planes, roles, edges, view)
    floor = floor_of(planes, roles)
    planes = solve_jointly(planes, floor, arcs, contacts, edges, view)
    if floor is not None and view.maps.depth is None:
        planes = replace(planes, p=planes.p * planes.offsets[floor] / view.settings.camera_height)

    folds = closed_folds(arcs, contacts, planes, floor, view.intrinsics(view.working_size))
    polygons, owners = outline_polygons(arcs, folds, labels)
    order = np.argsort(-shapely.area(polygons), kind="stable")
    to_photo = scaling(view.working_size, view.photo.size)
    polygons, owners = shapely.transform(polygons[order], lambda xy: transformed(to_photo, xy)), owners[order]
    planes = made_possible(planes, roles, floor, polygons, owners, view)

    pieces = rasterized(polygons, view.photo.size, view.size)
    planar = planes.planar[owners][pieces]
    normals = np.where(planar[..., None], planes.normals[owners][pieces], view.maps.normals)
    confidence = pixel_confidence(normals, planar, decidedness(cells, view), view).astype(np.float16).astype("f")
    surfaces = describe(polygons, owners, pieces, planes, roles, confidence, view)
    parsed = Parsed(
        view.photo.size,
        view.camera,
        surfaces,
        typed_borders(surfaces, view),
        view.evidence,
        confidence,
        1.0,
        cells.graph["solution"],
    )
    return replace(parsed, camera=view.camera.at_height(parsed.floor.offset)) if parsed.floor else parsed


def chosen_planes(cells: nx.Graph, view: View) -> tuple[Planes, Array]:
    """Patches of one class merge into regions, and coplanar regions share a plane."""
    patches, classes = view.patches, patch_classes(cells, view)
    regions = merge_patches(patches, classes)
    votes = sums_by_label(regions, np.eye(classes.max() + 1)[classes] * patches.sums[:, :1], regions.max() + 1)
    pieces = fit_planes(regions[patches.labels], votes.argmax(-1), view)
    roles = assign_roles(pieces, view)
    groups, leaders = coplanar_groups(pieces, roles, view)
    return fit_planes(groups[pieces.labels], pieces.classes[leaders], view), roles[leaders]
