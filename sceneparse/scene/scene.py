"""The result of a parse."""

from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import networkx as nx
import numpy as np
import shapely
from numpy.typing import ArrayLike
from PIL import Image

from sceneparse.core import dense
from sceneparse.core.errors import InputError, SceneFileError
from sceneparse.core.files import PathLike, write_file
from sceneparse.core.geometry import Array, fit_within, resized
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Evidence, Solution, Surface
from sceneparse.core.settings import positive
from sceneparse.export import overlay, scene_file
from sceneparse.export.graphml import to_graphml
from sceneparse.photo import ImageInput, Photo, read_photo
from sceneparse.scene import flattening
from sceneparse.scene.graph import standing_on, surface_graph
from sceneparse.scene.masks import soft_mask

if TYPE_CHECKING:
    import trimesh

    from sceneparse.export.rendering import Diagram

Frame = Literal["camera", "room"]


class Scene:
    """The surfaces of one photo, the graph that joins them, and their 3D model.

    Attributes:
        surfaces: most pixels first. A surface's index is its id, its node and its value in `labels`.
        graph: nodes carry the surface's fields; edges carry `borders`, `touches` and `kind`.
        floor: the largest floor surface, or None.
        camera: intrinsics, pose and vanishing points.
        size: the upright photo's width and height.
        evidence: the dense maps that the parse was made from, at their working resolution.
        reliability: 0 to 1, how far to trust the whole parse.
        doubts: sentences that say why `reliability` is low, and what would help.
        scale_error: the expected relative error of its metres, such as 0.1 for a tenth.
        cells: the cell graph that was solved; None in a loaded scene.
        solution: its objective, upper bound, and whether it is proven optimal.
    """

    def __init__(self, parsed: Parsed, photo: Photo | None = None, cells: nx.Graph | None = None) -> None:
        self._parsed, self._photo, self.cells = parsed, photo, cells
        self.surfaces: tuple[Surface, ...] = parsed.surfaces
        self.graph: nx.Graph = surface_graph(parsed.surfaces, parsed.borders)
        self.floor: Surface | None = parsed.floor
        self.camera: Camera = parsed.camera
        self.size: tuple[int, int] = parsed.size
        self.evidence: Evidence = parsed.evidence
        self.reliability: float = parsed.reliability
        self.doubts: tuple[str, ...] = parsed.doubts
        self.scale_error: float = parsed.scale_error
        self.solution: Solution = parsed.solution

    def __repr__(self) -> str:
        counts = f"{len(self.surfaces)} surfaces, {self.graph.number_of_edges()} edges"
        return f"<Scene {self.size[0]}x{self.size[1]}: {counts}, reliability {self.reliability:.2f}>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(Scene, k, None), cached_property)}

    @cached_property
    def image(self) -> Array | None:
        """(height, width, 3) uint8: the upright photo. None in a scene loaded without it."""
        return self._photo.pixels() if self._photo else None

    @cached_property
    def labels(self) -> Array:
        """(height, width) int32: each pixel's surface."""
        return dense.label_map(self._parsed, self.size)

    @cached_property
    def normals(self) -> Array:
        """(height, width, 3) float32 unit vectors in the camera frame."""
        return dense.normal_map(self._parsed, self.labels)

    @cached_property
    def depth(self) -> Array:
        """(height, width) float32 metres along the optical axis."""
        return dense.depth_map(self._parsed, self.labels)

    @cached_property
    def confidence(self) -> Array:
        """(height, width) float32 from 0 to 1."""
        return resized(self._parsed.confidence, self.size)

    def surface_at(self, column: float, row: float) -> Surface:
        if not (-0.5 <= column <= self.size[0] - 0.5 and -0.5 <= row <= self.size[1] - 0.5):
            raise InputError(f"column {column}, row {row} is outside the {self.size[0]}x{self.size[1]} photo")
        return dense.surface_under(self._parsed, column, row)

    def point_at(self, column: float, row: float, frame: Frame = "camera") -> Array:
        """The 3D point under a pixel, in metres."""
        return self._points(self.surface_at(column, row), np.array([column, row]), frame)

    def polygon_3d(self, surface: Surface | int, frame: Frame = "camera") -> shapely.Polygon:
        """The surface's outline with x, y and z in metres."""
        own = self._own(surface)
        shell, *holes = (
            self._points(own, np.array(ring.coords), frame) for ring in shapely.get_rings(own.polygon)
        )
        return shapely.Polygon(shell, holes)

    def homography(self, surface: Surface | int) -> Array:
        """3x3, from metres on the surface's plane to pixels. Coplanar pieces share it."""
        return flattening.plane_homography(self._own(surface), self.camera)

    def rectify(self, surface: Surface | int, pixels_per_metre: float | None = None) -> Image.Image:
        """A straight-on RGBA picture of the surface, by default about as sharp as the photo."""
        scale = None if pixels_per_metre is None else positive("pixels_per_metre", pixels_per_metre)
        photo = self._pixels(flattening.LONGEST_SIDE)
        return Image.fromarray(flattening.straight_on(self._parsed, self._own(surface), photo, scale))

    def mask(self, surface: Surface | int) -> Array:
        """(height, width) float32 from 0 to 1, without the pictures, windows and thin things on the surface."""
        return soft_mask(self._parsed, self._own(surface), self._pixels() if self.image is None else self.image)

    def standing_on(self, surface: Surface | int) -> tuple[Surface, ...]:
        """The object surfaces that rise from a floor, table or shelf."""
        return tuple(self.surfaces[other] for other in standing_on(self.graph, self._own(surface).id))

    def rescaled(
        self, *, camera_height: float | None = None, length: float | None = None, between: ArrayLike | None = None
    ) -> "Scene":
        """A copy at the scale of a known `camera_height`, or of a known `length` `between` two pixels."""
        if camera_height is not None and length is None and between is None:
            if self.floor is None:
                raise InputError("no floor is in view, so the camera's height says nothing; give a known length")
            factor = positive("camera_height", camera_height) / self.camera.height
        elif camera_height is None and between is not None and np.shape(between) == (2, 2):
            start, end = (self.point_at(*pixel) for pixel in np.asarray(between, float))
            factor = positive("length", length) / positive(
                "the distance between the pixels", np.linalg.norm(end - start)
            )
        else:
            raise InputError("give either camera_height, or length and between=((column, row), (column, row))")
        return Scene(self._parsed.scaled(factor), self._photo, self.cells)

    def draw(self, longest: int = overlay.LONGEST_SIDE) -> Image.Image:
        """The photo, no longer than `longest`, with surfaces tinted and numbered and borders marked."""
        size = fit_within(self.size, int(positive("longest", longest)))
        photo = self._pixels(max(size)) if self._photo else np.full((size[1], size[0], 3), 235, np.uint8)
        return overlay.draw_overlay(self._parsed, photo)

    def to_graphviz(self, pinned: bool = False) -> "Diagram":
        """The graph, in the overlay's numbers and colours. `pinned` keeps nodes at their place in the photo."""
        from sceneparse.export.diagram import to_diagram

        return to_diagram(self._parsed, pinned)

    def to_mesh(self) -> "trimesh.Scene":
        """A textured mesh in the room frame, with a node such as "0_wall" for each surface."""
        from sceneparse.export.mesh import TEXTURE_SIDE, to_mesh

        return to_mesh(self._parsed, self._pixels(TEXTURE_SIDE) if self._photo else None)

    def to_graphml(self) -> str:
        return to_graphml(self.graph)

    def to_json(self) -> str:
        return scene_file.to_json(self._parsed)

    def save(self, path: PathLike) -> None:
        """Writes JSON that `sceneparse.load` reads: everything but the photo and the cell graph."""
        write_file(path, self.to_json())

    def _own(self, surface: Surface | int) -> Surface:
        number = surface.id if isinstance(surface, Surface) else surface
        if not isinstance(number, Integral) or not 0 <= number < len(self.surfaces):
            raise InputError(
                f"{number!r} is not a surface; this scene's ids run from 0 to {len(self.surfaces) - 1}"
            )
        return self.surfaces[number]

    def _pixels(self, longest: int | None = None) -> Array:
        if self._photo is None:
            raise InputError("this needs the photo: load the scene with sceneparse.load(path, image=...)")
        return self._photo.pixels(longest)

    def _points(self, surface: Surface, pixels: Array, frame: Frame) -> Array:
        if frame not in ("camera", "room"):
            raise InputError(f'frame must be "camera" or "room", not {frame!r}')
        points = dense.points_on(self._parsed, surface, pixels)
        return points if frame == "camera" else points @ self.camera.axes.T + self.camera.pose[:3, 3]


def load(path: PathLike, image: ImageInput | None = None) -> Scene:
    """A scene that `Scene.save` wrote. `image` gives it its photo back, for drawing and textures."""
    try:
        with open(path, "rb") as file:
            parsed = scene_file.from_json(file.read(scene_file.MAX_BYTES + 1), str(path))
    except OSError as error:
        raise SceneFileError(f"{path}: {error.strerror}") from error
    photo = None if image is None else read_photo(image)
    if photo and photo.size != parsed.size:
        raise InputError(
            "the photo is {}x{}, but the scene was parsed from one of {}x{}".format(*photo.size, *parsed.size)
        )
    return Scene(parsed, photo)
