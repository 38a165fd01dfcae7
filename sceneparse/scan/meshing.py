"""A scan as a textured mesh, and as points, in its own frame."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
import shapely
import trimesh
from PIL import ImageColor
from trimesh.remesh import subdivide

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array, clipped, homogeneous, resized, size_of
from sceneparse.core.records import Role
from sceneparse.export.complete_mesh import add_back, flat_surfaces
from sceneparse.export.gltf import UnlitScene, material
from sceneparse.export.mesh import add_node, facing_camera, triangulated
from sceneparse.export.point_cloud import labelled_cloud
from sceneparse.room.frame import SCAN_FRAME
from sceneparse.room.polygons import areal, polygon_of
from sceneparse.room.records import Wall
from sceneparse.room.survey import Plane, SeenSurface
from sceneparse.scan.charts import Chart, texture_of
from sceneparse.scan.exposure import even_pictures
from sceneparse.scan.keyframes import Keyframe
from sceneparse.scan.snapshot import ScanInterior, Snapshot
from sceneparse.scan.surveying import points_of

_TILE = 0.25  # metres; a PLY file has colours only at vertices
_SKIN = np.sin(np.radians(10))  # a triangle seen more nearly edge-on spans a jump in depth
_SUNK, _SUNK_IF_FLAT = 0.98, 0.6  # of a face's distance, past which a point is painted on it
_RELIEF = 0.05  # metres
_BARE = [CHANNEL[name] for name in ("floor", "wall", "ceiling")]
_PLAIN = np.full((2, 2, 3), 200, np.uint8)


def scan_mesh(snapshot: Snapshot, stretch: float, complete: bool) -> trimesh.Scene:
    """The empty room's planes have straight-on textures. All else is cut from the keyframes' own pictures."""
    reading, keyframes = snapshot.reading, snapshot.room.keyframes
    scene, surfaces, pictures = UnlitScene(), dict(reading.survey.surfaces), even_pictures(keyframes)
    add_flat = partial(_add_flat, scene, pictures, stretch)
    if complete:
        flat, room = flat_surfaces(reading, through_doorways=False), reading.shell.extent.buffer(0.1)
        for name, chart, outline in _faces(snapshot):
            add_flat(name, chart, outline, partial(_shows_face, chart.plane, list(flat)), whole=True)
        surfaces = {
            number: seen
            for number, seen in surfaces.items()
            if number not in flat and shapely.contains_xy(room, *seen.points.places[:, :2].T).mean() > 0.5
        }
    for number, seen in list(surfaces.items()):
        if _is_flat(seen):
            chart = Chart.of(surfaces.pop(number).plane)
            outline = snapshot.outline_of(seen, chart)
            add_flat(f"{number}_{seen.role}", chart, outline, partial(_shows_node, number))
    atlas, parts = _skins(snapshot, pictures, list(surfaces))
    look = material("photos", atlas)
    boxes = (
        {thing.id: thing.box for thing in ScanInterior(snapshot, stretch, 0).objects}
        if complete and snapshot.still
        else {}
    )
    for number, (places, eyes, uv, triangles) in parts.items():
        points = places @ SCAN_FRAME.axes * stretch
        add_node(scene, f"{number}_{surfaces[number].role}", points, triangles, uv, look)
        if box := boxes.get(reading.owners.get(number, -1)):
            shades = _PLAIN[0] if atlas is None else atlas[_texels(uv, atlas)]
            eyes = eyes @ SCAN_FRAME.axes * stretch
            add_back(scene, f"{number}_back", points, triangles, eyes, box, np.median(shades, 0))
    return scene


def scan_cloud(snapshot: Snapshot, stretch: float, tints: dict[int, str]) -> trimesh.PointCloud:
    """Points of a keyframe with no picture take their surface's tint."""
    places, colours, surfaces = [], [], []
    for key in snapshot.room.keyframes:
        rows = np.flatnonzero(key.owned & np.isin(key.pixel_nodes, list(tints)))
        points, picture = points_of(key, rows, snapshot.room), key.frame.picture()
        places.append(points.places @ SCAN_FRAME.axes * stretch)
        surfaces.append(points.surfaces)
        if picture is None:
            palette = np.array([ImageColor.getrgb(tints.get(n, "gray")) for n in key.nodes.tolist()], np.uint8)
            picture = palette[key.frame.labels]
        colours.append(resized(picture, key.frame.size).reshape(-1, 3)[rows])
    return labelled_cloud(np.vstack(places), np.vstack(colours), np.concatenate(surfaces), snapshot.reading.owners)


def _is_flat(seen: SeenSurface) -> bool:
    """A plane of the empty room, unless a sensor found much relief in it."""
    misses = np.abs(seen.points.places @ seen.plane.normal + seen.plane.offset)[seen.points.measured]
    return seen.planar and seen.role != Role.OBJECT and (misses > _RELIEF).sum() < 0.2 * len(seen.points)


def _faces(snapshot: Snapshot) -> Iterator[tuple[str, Chart, shapely.Geometry]]:
    """A ceiling covers the part of the plan over which it is the lowest."""
    shell, levels = snapshot.reading.shell, snapshot.reading.outline.levels
    frame = homogeneous(shapely.get_coordinates(shell.extent.envelope.buffer(1, join_style="mitre"))[:-1])
    heights = np.array([np.append(normal[:2], offset) / -normal[2] for normal, offset in levels.ceilings])
    for face, plane in zip(shell.faces, shell.planes, strict=True):
        chart, (normal, offset) = Chart.of(plane), plane
        if isinstance(face, Wall):
            lift, region = np.array([[*face.direction, 0], [0, 0, 1], [*face.start, levels.floor]]), face.outline
        else:
            own = np.append(normal[:2], offset) / -normal[2]
            lift, region = np.column_stack([np.eye(3, 2), own]), shell.extent
            if face.role == Role.CEILING and len(heights) > 1:
                region = areal(region.intersection(polygon_of(clipped(frame, heights - own))))
        outline = shapely.transform(region, lambda xy, c=chart, m=lift: c.flattened(homogeneous(xy) @ m))
        yield f"face_{face.id}_{face.role}", chart, outline


def _shows_node(number: int, key: Keyframe) -> Array:
    return _graded(key, (key.pixel_nodes == number) & (key.belief > 0))


def _shows_face(plane: Plane, flat: list[int], key: Keyframe) -> Array:
    """What shows through a doorway or a window is painted on its wall."""
    before = key.eye @ plane.normal + plane.offset
    reached = key.frame.points @ (key.pose[:3, :3].T @ -plane.normal) * key.scale / max(before, 1e-6)
    least = np.where(np.isin(key.pixel_nodes, flat), _SUNK_IF_FLAT, _SUNK)
    return _graded(key, (reached > least) & (key.belief > 0) & (key.frame.weights > 0))


def _graded(key: Keyframe, shown: Array) -> Array:
    """As `texture_of` wants it. A pixel's width is left out at each border, which would leave a ghost."""
    inner = cv2.erode(shown.view(np.uint8).reshape(key.frame.labels.shape), np.ones((3, 3), np.uint8))
    return (inner * (1 + (key.frame.classes[..., _BARE].max(-1) > 200))).ravel()


def _add_flat(
    scene: trimesh.Scene,
    pictures: dict[Keyframe, Array],
    stretch: float,
    name: str,
    chart: Chart,
    outline: shapely.Geometry,
    shows: Callable[[Keyframe], Array],
    whole: bool = False,
) -> None:
    """A `whole` face is cut so that it shares every vertex of its rim with its neighbours."""
    if outline.area < 1e-4:
        return
    low, span = np.array(outline.bounds[:2]), np.ptp(np.reshape(outline.bounds, (2, 2)), axis=0)
    flat, triangles = triangulated(outline, 2 * span.max() if whole else max(_TILE, span.max() / 40))
    points = chart.lifted(flat)
    triangles = facing_camera(points - points.mean(0) - chart.plane.normal, triangles)[0]
    for _ in range(4 * whole):
        points, triangles = subdivide(points, triangles)
    texture = texture_of(chart, low, span, pictures, shows)
    look = material(name, _PLAIN if texture is None and pictures else texture)
    add_node(
        scene, name, points @ SCAN_FRAME.axes * stretch, triangles, (chart.flattened(points) - low) / span, look
    )


def _skins(
    snapshot: Snapshot, pictures: dict[Keyframe, Array], numbers: list[int]
) -> tuple[Array | None, dict[int, list[Array]]]:
    """One picture, which holds only what is used; and each node's places, eyes, uv and triangles."""
    tile = np.max([size_of(picture) for picture in pictures.values()] or [(2, 2)], 0)
    columns = int(np.ceil(len(snapshot.room.keyframes) ** 0.5))
    size = tile * (columns, -(-len(snapshot.room.keyframes) // columns))
    atlas = np.full((*size[::-1], 3), 128, np.uint8)
    found: dict[int, list[tuple[Array, ...]]] = defaultdict(list)
    for slot, key in enumerate(snapshot.room.keyframes):
        points = points_of(key, np.arange(key.frame.labels.size), snapshot.room)
        triangles = _triangles(key, points.rays, np.isin(key.pixel_nodes, numbers) & snapshot.sure_of(key))
        corner = tile * divmod(slot, columns)[::-1]
        uv = np.abs(
            (corner + (np.indices(key.frame.size).T.reshape(-1, 2) + 0.5) / key.frame.size * tile) / size - (0, 1)
        )
        if key in pictures:
            used = np.bincount(triangles.ravel(), minlength=len(uv)).reshape(key.frame.labels.shape) > 0
            used = resized(cv2.dilate(used.astype(np.float32), np.ones((3, 3))), tuple(tile)) > 0.1
            window = atlas[corner[1] : corner[1] + tile[1], corner[0] : corner[0] + tile[0]]
            window[used] = resized(pictures[key], tuple(tile))[used]
        owners = np.median(key.pixel_nodes[triangles], 1).astype(int)
        for number in set(owners.tolist()):
            rows, own = np.unique(triangles[owners == number], return_inverse=True)
            first = sum(len(part[0]) for part in found[number])
            found[number].append((points.places[rows], points.eyes[rows], uv[rows], own.reshape(-1, 3) + first))
    parts = {number: [np.vstack(column) for column in zip(*own, strict=True)] for number, own in found.items()}
    return atlas if pictures else None, dict(sorted(parts.items()))


def _triangles(key: Keyframe, rays: Array, wanted: Array) -> Array:
    """Between neighbouring pixels. They reach one pixel past what the keyframe owns, which closes the seams."""
    grid = np.arange(len(rays)).reshape(key.frame.labels.shape)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[:-1, 1:], grid[1:, 1:]
    triangles = np.stack([a, b, c, c, b, d], -1).reshape(-1, 3)
    triangles = triangles[wanted[triangles].all(1) & key.owned[triangles].any(1)]
    triangles, cosines = facing_camera(rays, triangles)
    return triangles[cosines > _SKIN]


def _texels(uv: Array, atlas: Array) -> tuple[Array, Array]:
    columns, rows = (np.abs(uv - (0, 1)) * size_of(atlas)).astype(int).T
    return rows, columns
