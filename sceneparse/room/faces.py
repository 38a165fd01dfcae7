"""The empty room's planes as faces: their pixels, their surfaces, and each wall's place on the plan."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely

from sceneparse.core.geometry import Array, Size, clipped, homogeneous, sums_by_label, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.room.frame import PlanFrame
from sceneparse.room.layout import Layout, wall_plane
from sceneparse.room.names import numbered, shell_name
from sceneparse.room.polygons import areal, field_of_view, in_photo, outline_rays, paint, polygon_of
from sceneparse.room.records import Face, Wall
from sceneparse.room.samples import Samples
from sceneparse.room.sweep import Run, bearings

_ON_IT = 0.15  # how far a surface may lie from a face, as a share of its depth
_PARALLEL = np.cos(np.radians(25))
_WIDEST = np.radians(88)  # from a wall's nearest point to its end


def faces_of(layout: Layout, parsed: Parsed, samples: Samples) -> tuple[Face, ...]:
    """The floor, the ceilings, then the walls from left to right: those that would show in the photo."""
    frame, lids = samples.frame, [layout.floor, *layout.ceilings]
    planes = [*lids, *map(wall_plane, layout.runs)]
    roles = [Role.FLOOR, *[Role.CEILING] * len(layout.ceilings), *[Role.WALL] * len(layout.runs)]
    polygons = _polygons(layout, parsed, frame)
    shown = [number for number, polygon in enumerate(polygons) if polygon.area > 1e-7 * np.prod(parsed.size)]
    names = numbered([shell_name(roles[number], -unit(planes[number])) for number in shown])
    faces = [
        Face(
            i, roles[n], name, -unit(planes[n]) @ frame.axes, 1 / float(np.linalg.norm(planes[n])), polygons[n], ()
        )
        for i, (n, name) in enumerate(zip(shown, names, strict=True))
    ]
    faces = _with_surfaces(faces, parsed, samples)
    runs = {face.id: n - len(lids) for face, n in zip(faces, shown, strict=True) if n >= len(lids)}
    seen = {i: outline_rays(parsed, faces[i].polygon) @ frame.axes.T for i in runs}
    rises = [rays[:, 2] / (rays @ planes[shown[i]]).clip(0.02) for i, rays in seen.items()]
    ceilings = [planes[n] for n in shown if roles[n] == Role.CEILING]
    if not any(not plane[:2].any() for plane in ceilings):  # the room is at least as high as what is seen of it
        ceilings.append(np.array([0, 0, 1 / max([1e-3, *(rise.max() for rise in rises)])]))
    return tuple(
        _as_wall(face, runs[face.id], seen[face.id], layout, ceilings, frame) if face.id in runs else face
        for face in faces
    )


def face_map(faces: tuple[Face, ...] | list[Face], photo: Size, size: Size) -> Array:
    """(height, width) int32: each pixel's face."""
    labels = np.zeros(size[::-1], np.int32)
    for face in faces:
        paint(labels, face.polygon, photo, face.id)
    return labels


def face_depth(faces: tuple[Face, ...] | list[Face], labels: Array, samples: Samples) -> Array:
    """The depth of the empty room. `labels` is its `face_map` at the size of the samples."""
    planes = np.array([samples.frame.axes @ -face.normal / face.offset for face in faces], np.float32)
    return 1 / np.einsum("ijk,ijk->ij", np.take(planes, labels, axis=0), samples.rays).clip(1e-3)


def _polygons(layout: Layout, parsed: Parsed, frame: PlanFrame) -> list[shapely.Geometry]:
    """Within a wall's sector the room is convex, so straight cuts part the photo by the nearest plane."""
    view, lids = field_of_view(parsed), [layout.floor, *layout.ceilings]
    pieces: list[list[shapely.Geometry]] = [[] for _ in range(len(lids) + len(layout.runs))]
    borders = [layout.heading - np.pi, *(run.last for run in layout.runs[:-1]), layout.heading + np.pi]
    for number, run in enumerate(layout.runs):
        planes = np.array([*lids, wall_plane(run)]) @ frame.axes
        first, last = borders[number : number + 2]
        cuts = np.linspace(first, last, 2 + int((last - first) / 3))  # a sector is convex under half a turn
        rightward = np.column_stack([np.cos(cuts), -np.sin(cuts), 0 * cuts]) @ frame.axes
        for left, right in pairwise(rightward):
            sector = clipped(view, [left, -right])
            for own, face in enumerate([*range(len(lids)), len(lids) + number]):
                pieces[face].append(polygon_of(clipped(sector, planes[own] - np.delete(planes, own, 0))))
    # Growing each piece by a hair closes the seams that rounding leaves between sectors.
    merged = (
        shapely.union_all(shapely.buffer(parts, 1e-9, join_style="mitre")).simplify(1e-7) for parts in pieces
    )
    return [in_photo(parsed, polygon) for polygon in merged]


def _with_surfaces(faces: list[Face], parsed: Parsed, samples: Samples) -> list[Face]:
    """Each floor, wall or ceiling surface goes to the face that most of it lies on, or shows in as a mirror."""
    labels = face_map(faces, parsed.size, samples.size)
    near = np.abs(samples.depth / face_depth(faces, labels, samples) - 1) < _ON_IT
    normals = np.array([samples.frame.axes @ face.normal for face in faces], np.float32)
    on_it = near & (np.einsum("ijk,ijk->ij", np.take(normals, labels, axis=0), samples.normals) > _PARALLEL)
    on_it |= samples.share("window", "mirror") > 0.5
    count = len(parsed.surfaces)
    votes = sums_by_label(samples.labels * len(faces) + labels, on_it, count * len(faces)).reshape(count, -1)
    enough = votes.max(1) > 0.3 * np.bincount(samples.labels.ravel(), minlength=count)
    homes = {s.id: votes[s.id].argmax() for s in parsed.solid_surfaces if s.role != Role.OBJECT and enough[s.id]}
    if parsed.floor and faces[0].role == Role.FLOOR:
        homes |= {s.id: 0 for s in parsed.surfaces if s.plane == parsed.floor.plane and s.role == Role.FLOOR}
    return [replace(face, surfaces=tuple(sorted(s for s in homes if homes[s] == face.id))) for face in faces]


def _as_wall(
    face: Face, number: int, rays: Array, layout: Layout, ceilings: list[Array], frame: PlanFrame
) -> Wall:
    run, angles = layout.runs[number], bearings(rays, layout.heading)
    foot = float(bearings(wall_plane(run), layout.heading))
    ends = np.clip([angles.min(), angles.max()], foot - _WIDEST, foot + _WIDEST)
    neighbours = [
        layout.runs[other] if 0 <= other < len(layout.runs) else None for other in (number - 1, number + 1)
    ]
    corners = [
        other is not None and abs(end - border) < 1e-3 and _range(run, border) < 1.001 * _range(other, border)
        for end, border, other in zip(ends, (run.first, run.last), neighbours, strict=True)
    ]
    start, end = (_range(run, at) * np.array([np.sin(at), np.cos(at)]) for at in ends)
    length, drop = float(np.linalg.norm(end - start)), 1 / -layout.floor[2]
    # From (along, height, 1) to points relative to the camera.
    lift = np.array([[*unit(end - start), 0], [0, 0, 1], [*start, -drop]])
    upright = homogeneous(np.array([[0, 0], [length, 0], [length, 1e3], [0, 1e3]]))
    outline = polygon_of(clipped(upright, [(0, 0, 1) - lift @ plane for plane in ceilings]))
    return Wall(
        **vars(face),
        start=start + frame.eye[:2],
        end=end + frame.eye[:2],
        start_is_corner=bool(corners[0]),
        end_is_corner=bool(corners[1]),
        outline=outline,
        paintable_area=outline.area,
    )


def _range(run: Run, bearing: float) -> float:
    return run.distance / max(np.cos(bearing - run.bearing), 1e-3)


def floor_extent(faces: tuple[Face, ...], parsed: Parsed, frame: PlanFrame) -> shapely.Geometry:
    """The part of the plan that the photo looks across: from the camera to each wall, and to all floor in view."""
    eye, walls = frame.eye[:2], [face for face in faces if isinstance(face, Wall)]
    parts = [shapely.Polygon([eye, wall.start, wall.end]) for wall in walls]
    if (floor := floor_in_view(faces, parsed, frame)).area:
        rim = [
            shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(floor.simplify(1e-3)))
        ]
        parts += [
            floor,
            *(shapely.Polygon([eye, a, b]) for ring in rim for a, b in pairwise(ring)),
        ]
    grown = shapely.union_all(
        shapely.buffer([part for part in parts if part.area > 1e-9], 1e-4, join_style="mitre")
    )
    return areal(grown.buffer(-1e-4, join_style="mitre").simplify(2e-3))


def floor_in_view(faces: tuple[Face, ...], parsed: Parsed, frame: PlanFrame) -> shapely.Geometry:
    """The part of the plan that the photo would show if the room were empty."""
    floor = faces[0]
    if floor.role != Role.FLOOR:
        return shapely.Polygon()

    def on_plan(pixels: Array) -> Array:
        rays = parsed.camera.rays(pixels)
        return frame.from_camera(rays * (floor.offset / (rays @ -floor.normal).clip(1e-2))[:, None])[:, :2]

    return areal(shapely.transform(shapely.segmentize(floor.polygon, max(parsed.size) / 30), on_plan))
