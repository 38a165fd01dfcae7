"""The result of a parse."""

from __future__ import annotations  # so that `help` shows short names for the types

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import networkx as nx
import numpy as np
import shapely
from numpy.typing import ArrayLike
from PIL import Image

from sceneparse.core import dense
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike, write_file
from sceneparse.core.geometry import Array, fit_within, resized, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Evidence, Solution, Surface
from sceneparse.core.settings import positive
from sceneparse.export import overlay, scene_file
from sceneparse.export.graphml import to_graphml
from sceneparse.masks.edits import Polygons, region_of
from sceneparse.masks.materials import Masks
from sceneparse.photo import Photo
from sceneparse.refinishing.finishes import FinishInput
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.records import SceneObject
from sceneparse.room.rescaling import factor_to_camera_height, factor_to_ceiling_height, rescaled
from sceneparse.scene import flattening, refinishing
from sceneparse.scene.graph import surface_graph
from sceneparse.scene.refinishing import Target, numbered
from sceneparse.scene.room import Room

if TYPE_CHECKING:
    import trimesh

    from sceneparse.export.rendering import Diagram

Frame = Literal["camera", "room"]
_RECOMPUTED = (
    "image",
    "labels",
    "normals",
    "depth",
    "confidence",
    "evidence",
    "room",
    "_interior",
    "graph",
    "_masks",
)  # too large to pickle


class Scene:
    """The surfaces of one photo, the graph that joins them, and their 3D model.

    `parse`, `decode` and `load` make scenes. Arrays, the room and the objects are computed on first use.
    A scene pickles with its photo's pixels and none of its metadata, and a notebook shows `to_html`.

    Attributes:
        camera: intrinsics, pose and vanishing points.
        size: the photo's width and height, after its EXIF orientation.
        reliability: 0 to 1. It ranks parses by their expected error, and is not a probability.
        doubts: a sentence for each reason not to trust the parse, with what would help. There is one
            whenever `reliability` is under 0.35.
        scale_error: the expected relative error of its metres, such as 0.1 for a tenth.
        cells: the cell graph that was solved, for `solve` and `decode`; None in a loaded scene.
        solution: its objective, upper bound, and whether it is proven optimal.

    Example:
        >>> scene = sceneparse.parse("docs/room.jpg")
        >>> scene.size, scene.floor.name, scene.doubts
        ((960, 720), 'floor', ())
    """

    def __init__(self, parsed: Parsed, photo: Photo | None = None, cells: nx.Graph | None = None) -> None:
        self._parsed, self._photo, self.cells = parsed, photo, cells
        self.camera: Camera = parsed.camera
        self.size: tuple[int, int] = parsed.size
        self.reliability: float = parsed.reliability
        self.doubts: tuple[str, ...] = parsed.doubts
        self.scale_error: float = parsed.scale_error
        self.solution: Solution = parsed.solution

    def __repr__(self) -> str:
        counts = f"{len(self._parsed.surfaces)} surfaces, {len(self._parsed.borders)} edges"
        return f"<Scene {self.size[0]}x{self.size[1]}: {counts}, reliability {self.reliability:.2f}>"

    def _repr_html_(self) -> str:
        from sceneparse.export.page.document import notebook_frame

        return notebook_frame(self.to_html())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _RECOMPUTED}

    @cached_property
    def surfaces(self) -> tuple[Surface, ...]:
        """The pieces that tile the photo, from the most pixels to the fewest.

        A surface's index is its id, its node in `graph` and its value in `labels`.

        Example:
            >>> scene.surfaces[scene.floor.id].name
            'floor'
        """
        return self._interior.surfaces

    @property
    def floor(self) -> Surface | None:
        """The largest floor surface, or None.

        Example:
            >>> scene.floor.facing
            'up'
        """
        return self._parsed.floor and self.surfaces[self._parsed.floor.id]

    @cached_property
    def graph(self) -> nx.Graph:
        """The surface graph: a node for each surface, and an edge for each two that border in the photo.

        A node is a surface's id, and carries that `Surface`'s fields and `openings`: the index in
        `room.openings` of each that lies in it. An edge carries `borders` (a tuple of
        `Border`, longest first), `touches` (some border is not an occlusion) and the longest one's `kind`.

        Example:
            >>> scene.graph.nodes[scene.floor.id]["name"]
            'floor'
            >>> "concave" in {edge["kind"] for edge in scene.graph[scene.floor.id].values()}
            True
        """
        return surface_graph(self.surfaces, self._parsed.borders, self._interior.reading)

    @cached_property
    def room(self) -> Room:
        """The floor, ceilings and walls as if the room were empty, with its openings and its floor plan.

        Example:
            >>> scene.room.walls[0].length > 0
            True
        """
        return Room(self._interior)

    @property
    def objects(self) -> tuple[SceneObject, ...]:
        """The things in the room, from the most pixels to the fewest. An object's index is its id.

        Example:
            >>> any(thing.support == scene.floor.id for thing in scene.objects)
            True
        """
        return self._interior.objects

    @cached_property
    def image(self) -> Array | None:
        """(height, width, 3) uint8 sRGB: the photo. None in a scene loaded without it.

        Example:
            >>> scene.image.shape
            (720, 960, 3)
        """
        return self._photo.pixels() if self._photo else None

    @cached_property
    def evidence(self) -> Evidence:
        """The dense maps that the parse was made from, all at the size of the finest.

        Example:
            >>> scene.evidence.normals.shape, scene.evidence.classes.shape
            ((216, 288, 3), (216, 288, 24))
        """
        evidence = self._parsed.evidence
        sizes = {size_of(array) for array in evidence.maps().values()}
        return evidence if len(sizes) == 1 else evidence.resized(max(sizes))

    @cached_property
    def labels(self) -> Array:
        """(height, width) int32: the id of each pixel's surface.

        Example:
            >>> int(scene.labels[700, 480]) == scene.surface_at(480, 700).id
            True
        """
        return dense.label_map(self._parsed, self.size)

    @cached_property
    def normals(self) -> Array:
        """(height, width, 3) float32 unit vectors in the camera frame, facing the camera.

        On a planar surface they are its plane's; on any other, the evidence's.

        Example:
            >>> np.allclose(scene.normals[scene.labels == scene.floor.id], scene.floor.normal)
            True
        """
        return dense.normal_map(self._parsed, self.labels)

    @cached_property
    def depth(self) -> Array:
        """(height, width) float32 metres along the optical axis; 0 in a margin.

        On a planar surface it is its plane's; on any other, the evidence's.

        Example:
            >>> bool(abs(scene.depth[700, 480] - scene.point_at(480, 700)[2]) < 0.001)
            True
        """
        return dense.depth_map(self._parsed, self.labels)

    @cached_property
    def confidence(self) -> Array:
        """(height, width) float32 from 0 to 1. It halves for every 20 degrees of expected error in `normals`.

        Example:
            >>> trusted = scene.normals[scene.confidence > 0.5]
            >>> trusted.shape[1]
            3
        """
        return resized(self._parsed.confidence, self.size)

    def surface_at(self, column: float, row: float) -> Surface:
        """The surface under a pixel.

        Args:
            column, row: a place in the photo. Pixel centres are at whole numbers.

        Raises:
            InputError: if the place is outside the photo.

        Example:
            >>> scene.surface_at(480, 700).role
            'floor'
        """
        if not (-0.5 <= column <= self.size[0] - 0.5 and -0.5 <= row <= self.size[1] - 0.5):
            raise InputError(f"column {column}, row {row} is outside the {self.size[0]}x{self.size[1]} photo")
        return self.surfaces[dense.surface_under(self._parsed, column, row).id]

    def point_at(self, column: float, row: float, frame: Frame = "camera") -> Array:
        """The 3D point under a pixel.

        Args:
            column, row: a place in the photo. Pixel centres are at whole numbers.
            frame: "camera" (x right, y down, z forward) or "room" (y up from the floor).

        Returns:
            (3,) metres. In a margin it is the camera's own place.

        Raises:
            InputError: if the place is outside the photo.

        Example:
            >>> x, y, z = scene.point_at(480, 700, frame="room")
            >>> bool(abs(y) < 0.05)  # on the floor
            True
        """
        return self._points(self.surface_at(column, row), np.array([column, row]), frame)

    def polygon_3d(self, surface: Surface | int, frame: Frame = "camera") -> shapely.Polygon:
        """The surface's outline, holes included, with x, y and z in metres.

        Args:
            surface: a `Surface` or its id.
            frame: "camera" (x right, y down, z forward) or "room" (y up from the floor).

        Example:
            >>> scene.polygon_3d(scene.floor, frame="room").has_z
            True
        """
        own = self._own(surface)
        shell, *holes = (
            self._points(own, np.array(ring.coords), frame) for ring in shapely.get_rings(own.polygon)
        )
        return shapely.Polygon(shell, holes)

    def homography(self, surface: Surface | int) -> Array:
        """The 3x3 matrix from metres (u, v, 1) on a surface's plane to homogeneous pixels.

        Seen from the front, u runs right and v up; on the floor they are the room frame's x and -z. The origin
        is the plane's nearest point to the room's, so coplanar pieces share the matrix. If the lens bends the
        photo, the pixels are straightened ones, which `Camera.bent` takes back to it.

        Args:
            surface: a `Surface` or its id.

        Example:
            >>> x, _, z = scene.point_at(480, 700, frame="room")
            >>> column, row, w = scene.homography(scene.floor) @ [x, -z, 1]
            >>> round(column / w), round(row / w)
            (480, 700)
        """
        return flattening.plane_homography(self._own(surface), self.camera)

    def rectify(self, surface: Surface | int, pixels_per_metre: float | None = None) -> Image.Image:
        """A straight-on RGBA picture of a surface, transparent outside it.

        Args:
            surface: a `Surface` or its id.
            pixels_per_metre: its scale; by default about as sharp as the photo.

        Raises:
            InputError: in a scene loaded without its photo.

        Example:
            >>> scene.rectify(scene.floor, pixels_per_metre=50).mode
            'RGBA'
        """
        scale = None if pixels_per_metre is None else positive("pixels_per_metre", pixels_per_metre)
        photo = self._pixels(flattening.LONGEST_SIDE)
        return Image.fromarray(flattening.straight_on(self._parsed, self._own(surface), photo, scale))

    def mask(self, surface: Target, add: Polygons | None = None, remove: Polygons | None = None) -> Array:
        """(height, width) float32 from 0 to 1: the opacity of a surface's own material.

        For a wall, floor or ceiling that is the bare material nearest to it, without doors, windows, trim,
        pictures, rugs and furniture, and it may reach past the surface's polygon. A wall-to-wall rug
        is floor. The masks of one role add up to at most 1, and a margin's is 0.

        Args:
            surface: a `Surface` or its id; or, for the sum of their surfaces' masks, a role such as "wall",
                a `Face` or a face's name.
            add: a region to include: a shapely polygon in pixels, its corners (column, row), or a list of either.
            remove: a region to leave out, even where it is added.

        Example:
            >>> scene.mask(scene.floor).shape == scene.labels.shape
            True
            >>> float(scene.mask("floor", remove=[(400, 650), (560, 650), (480, 719)])[680, 480])
            0.0
        """
        surfaces = refinishing.surfaces_of(surface, self._parsed, lambda: self.room.faces)
        return refinishing.edited(self._masks(surfaces), region_of(add, self.size), region_of(remove, self.size))

    def refinish(
        self,
        finishes: Mapping[Any, FinishInput],
        add: Mapping[Any, Polygons] | Polygons | None = None,
        remove: Mapping[Any, Polygons] | Polygons | None = None,
    ) -> Image.Image:
        """The photo with new paint, paper or flooring, under its own shadows and lamplight.

        Only pixels in the targets' `mask` change. A texture has the size and the axes of the floor plan, so
        call this on a `rescaled` scene if you know a length.

        Args:
            finishes: a finish for each target. A target is as in `mask`; a face or a surface overrules its
                role. A finish is a colour, such as "#467d96" or (70, 125, 150), or a repeating texture:
                `(image, width)` or `(image, (width, height))` in metres, and optionally degrees anticlockwise.
            add: regions as in `mask`, by target. With one target, the region alone will do.
            remove: regions by target, or one to remove from them all.

        Raises:
            InputError: if a target, a finish or a region cannot be used, or the scene has no photo.

        Example:
            >>> tiles = np.array([[230, 60], [60, 230]], np.uint8)
            >>> scene.refinish({"wall": "#467d96", "floor": (tiles, 0.8)}).size
            (960, 720)
        """
        return Image.fromarray(refinishing.refinished(self._masks, lambda: self.room.faces, finishes, add, remove))

    def standing_on(self, surface: Surface | int) -> tuple[Surface, ...]:
        """The surfaces of the objects that stand on a floor, table or shelf: those whose `support` it is.

        Args:
            surface: a `Surface` or its id. Coplanar pieces of one floor or one object count as one.

        Example:
            >>> {scene.objects[s.object].support for s in scene.standing_on(scene.floor)} == {scene.floor.id}
            True
        """
        own = self._own(surface)
        if own.normal @ self.camera.axes[1] < 0.5:
            return ()
        pieces = {s.id for s in self.surfaces if (s.plane, s.object) == (own.plane, own.object)}
        return tuple(s for s in self.surfaces if s.object is not None and self.objects[s.object].support in pieces)

    def rescaled(
        self,
        *,
        camera_height: float | None = None,
        ceiling_height: float | None = None,
        length: float | None = None,
        between: ArrayLike | None = None,
    ) -> Scene:
        """A copy at the scale of one thing that is known, with a `scale_error` to match.

        Args:
            camera_height: metres from the floor to the camera.
            ceiling_height: metres from the floor to the ceiling, as `room.height` measures it.
            length: metres between the points under two pixels.
            between: those pixels, as ((column, row), (column, row)).

        Example:
            >>> round(scene.rescaled(camera_height=1.5).floor.offset, 6)
            1.5
        """
        given = [value is not None for value in (camera_height, ceiling_height, length, between)]
        if given == [True, False, False, False]:
            present = None if self._parsed.floor is None else self.camera.height
            factor = factor_to_camera_height(camera_height, present)
        elif given == [False, True, False, False]:
            factor = factor_to_ceiling_height(ceiling_height, self.room.height)
        elif given[:2] == [False, False] and np.shape(between) == (2, 2):  # type: ignore[arg-type]
            start, end = (self.point_at(*pixel) for pixel in np.asarray(between, float))
            factor = positive("length", length) / positive(
                "the distance between the pixels", np.linalg.norm(end - start)
            )
        else:
            raise InputError(
                "give one of camera_height, ceiling_height, or length and between=((column, row), (column, row))"
            )
        cells = None if self.cells is None else self.cells.copy()
        if cells is not None:  # so that decoding them again keeps this scale
            cells.graph["rescaling"] = cells.graph.get("rescaling", 1) * factor
        scene = Scene(rescaled(self._parsed, factor), self._photo, cells)
        if "_interior" in vars(self):
            scene._interior = PhotoInterior(scene._parsed, self._interior.reading)
        return scene

    def draw(self, longest: int = overlay.LONGEST_SIDE) -> Image.Image:
        """The photo with its surfaces tinted and named, its borders marked by kind, and a legend.

        Convex folds carry + and concave ones -, teeth point from front to behind, and what is not planar
        is hatched.

        Args:
            longest: the most pixels along either side.

        Example:
            >>> max(scene.draw(longest=400).size)
            400
        """
        size = fit_within(self.size, int(positive("longest", longest)))
        photo = self._pixels(max(size)) if self._photo else np.full((size[1], size[0], 3), 235, np.uint8)
        return overlay.draw_overlay(self._named, photo)

    def to_graphviz(self, pinned: bool = False) -> Diagram:
        """The graph as a `graphviz.Digraph`, in the overlay's numbers and colours, with each object framed.

        For each two surfaces it draws the longest border and, if that occludes, the longest fold. Its `pipe`
        and `render` write SVG, PNG, JPEG, PDF and Graphviz's text formats, and need no system Graphviz.

        Args:
            pinned: keeps each node at its place in the photo instead, with no frames.

        Example:
            >>> "floor" in scene.to_graphviz().pipe("svg", encoding="utf-8")
            True
        """
        from sceneparse.export.diagram import to_diagram

        return to_diagram(self._named, [thing.name for thing in self.objects], pinned)

    def to_mesh(self, complete: bool = False) -> trimesh.Scene:
        """A textured mesh in the room frame, with the photo's camera and a node such as "0_wall" for each surface.

        Its texture is the photo at up to 2048 pixels.

        Args:
            complete: makes it one to walk through. The room's faces, with nodes such as "face_0_floor",
                replace the surfaces on them and go on behind the furniture, with their texture filled
                in. Each surface of an object gains a node such as "5_back", which closes it.

        Example:
            >>> "face_0_floor" in scene.to_mesh(complete=True).geometry
            True
        """
        from sceneparse.export.complete_mesh import complete_mesh
        from sceneparse.export.mesh import TEXTURE_SIDE, to_mesh

        photo = self._pixels(TEXTURE_SIDE) if self._photo else None
        if complete:
            return complete_mesh(self._interior, photo)
        return to_mesh(self._parsed, photo, self._parsed.solid_surfaces)

    def to_point_cloud(self, longest: int = 1024) -> trimesh.PointCloud:
        """A point in the room frame for each pixel, row by row, in the photo's colours.

        Its `vertex_attributes` hold each point's "surface" and that surface's "object", or -1.
        A PLY file keeps them.

        Args:
            longest: a photo with more pixels than this along a side is first shrunk.

        Example:
            >>> cloud = scene.to_point_cloud(longest=100)
            >>> on_floor = cloud.vertex_attributes["surface"] == scene.floor.id
            >>> bool(np.abs(cloud.vertices[on_floor, 1]).max() < 0.1)
            True
        """
        from sceneparse.export.point_cloud import to_point_cloud

        size = fit_within(self.size, int(positive("longest", longest)))
        return to_point_cloud(self._interior, size, self._pixels(max(size)) if self._photo else None)

    def to_html(self, title: str = "Scene") -> str:
        """One web page that works offline, with the photo, the 3D model, the floor plan and the graph.

        Pointing at a thing lights it up in all four, and Measure gives the distance between two points.
        The page holds the photo at up to 1600 pixels, and none of its metadata. Save it as UTF-8.

        Args:
            title: its heading, as plain text.

        Example:
            >>> "<h1>Bed &amp; breakfast</h1>" in scene.to_html("Bed & breakfast")
            True
        """
        from sceneparse.export.page.scene_page import PHOTO_SIDE, scene_page

        return scene_page(self._interior, self._pixels(PHOTO_SIDE) if self._photo else None, title)

    def to_graphml(self) -> str:
        """`graph` as GraphML text, with polygons as WKT and borders as JSON.

        Example:
            >>> import networkx
            >>> len(networkx.parse_graphml(scene.to_graphml())) == len(scene.surfaces)
            True
        """
        return to_graphml(self.graph)

    def to_json(self) -> str:
        """The scene file's text, as `save` writes it.

        Example:
            >>> import json
            >>> json.loads(scene.to_json())["format"]
            'sceneparse-scene'
        """
        return scene_file.to_json(self._named)

    def save(self, path: PathLike) -> None:
        """Writes JSON that `load` reads: everything but the photo and the cell graph.

        Args:
            path: the file, which is replaced whole or not at all.

        Example:
            >>> scene.save("room.json")
            >>> len(sceneparse.load("room.json").surfaces) == len(scene.surfaces)
            True
        """
        write_file(path, self.to_json())

    @cached_property
    def _interior(self) -> PhotoInterior:
        return PhotoInterior(self._parsed)

    @cached_property
    def _masks(self) -> Masks:
        return Masks(self._parsed, self._pixels() if self.image is None else self.image)

    @property
    def _named(self) -> Parsed:
        return replace(self._parsed, surfaces=self.surfaces)

    def _own(self, surface: Surface | int) -> Surface:
        return numbered(surface, self.surfaces)

    def _pixels(self, longest: int | None = None) -> Array:
        if self._photo is None:
            raise InputError("this needs the photo: load the scene with sceneparse.load(path, image=...)")
        return self._photo.pixels(longest)

    def _points(self, surface: Surface, pixels: Array, frame: Frame) -> Array:
        if frame not in ("camera", "room"):
            raise InputError(f'frame must be "camera" or "room", not {frame!r}')
        points = dense.points_on(self._parsed, surface, pixels)
        return points if frame == "camera" else points @ self.camera.axes.T + self.camera.pose[:3, 3]
