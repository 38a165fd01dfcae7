"""One room, from many frames."""

from __future__ import annotations  # so that `help` shows short names for the types

from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike, write_file
from sceneparse.core.geometry import Array, unit
from sceneparse.core.records import Kind
from sceneparse.core.settings import positive
from sceneparse.export.graphml import to_graphml
from sceneparse.export.occupancy import occupancy_files
from sceneparse.export.style import tints_by_id
from sceneparse.room.records import SceneObject
from sceneparse.room.rescaling import factor_to_camera_height, factor_to_ceiling_height
from sceneparse.scan import scan_file
from sceneparse.scan.fusion import Fusion
from sceneparse.scan.grounding import KNOWN_HEIGHT_ERROR
from sceneparse.scan.records import ById, ScanSurface
from sceneparse.scan.snapshot import ScanInterior, Snapshot
from sceneparse.scene import Room, Scene

if TYPE_CHECKING:
    import trimesh

    from sceneparse.export.rendering import Diagram

_DERIVED = ("_snapshot", "_interior", "poses", "surfaces", "graph", "room", "objects")
_FARTHEST = 1e9  # from the world's origin; further out, a pose no longer holds a micrometre


class Scan:
    """The surfaces of one room, fused from many frames, with ids that last.

    `Scan()` starts an empty one, and `parse_room` and `load` make full ones. Its frame has y up and the floor at
    y = 0, with x and z along the walls and the origin under the first camera; places on the plan are (x, -z).
    Each frame refines that frame a little, so read `poses` again after `add`. It keeps no scene.

    Example:
        >>> scan = sceneparse.Scan()
        >>> scan.add(scene, np.eye(4))
        >>> scan.floor.name, len(scan.poses)
        ('floor', 1)
    """

    def __init__(self) -> None:
        self._fusion = Fusion()
        self._doubts: list[str] = []
        self._lost: list[int] = []
        self._stretch: float | None = None  # what `rescaled` has multiplied its lengths by

    def __repr__(self) -> str:
        placed = sum(pose is not None for pose in self._fusion.poses)
        return f"<Scan: {placed} of {len(self._fusion.poses)} frames placed, {len(self.surfaces)} surfaces>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def add(self, scene: Scene, pose: ArrayLike | None) -> None:
        """Fuses one more frame, whose number is its index in `poses`.

        Args:
            scene: as `parse` gives it. Without measured depth, the poses correct its scale.
            pose: 4x4, from OpenCV's camera frame to a world in metres, whose up may be any direction.
                None, or one that holds NaN or infinity, was lost: the frame is counted, and named in `doubts`.

        Raises:
            InputError: if the pose is not a rigid motion. The scan is then as it was.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.add(scene, None)
            >>> scan.poses[1], len(scan.doubts)
            (None, 1)
        """
        if not isinstance(scene, Scene):
            raise InputError(f"add takes a Scene, as sceneparse.parse gives it, not a {type(scene).__name__}")
        self._add_views([(scene, np.eye(3))], pose)

    @cached_property
    def poses(self) -> tuple[Array | None, ...]:
        """For each frame, 4x4 from its camera frame to the scan's; None if it could not be placed.

        Given poses are kept, up to one rigid change of frame.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> bool(abs(scan.poses[0][1, 3] - scene.camera.height) < 0.2)
            True
        """
        stretch = self._stretch or 1
        return tuple(None if pose is None else self._snapshot.pose(pose, stretch) for pose in self._fusion.poses)

    @cached_property
    def surfaces(self) -> ById[ScanSurface]:
        """The room's surfaces, oldest first. A loop gives them all, and an index is an id.

        A surface keeps its id as frames arrive. When two prove to be one, the older id stays.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> all(scan.surfaces[surface.id] is surface for surface in scan.surfaces)
            True
        """
        return ById(self._snapshot.surfaces(self._stretch or 1) if self._fusion.nodes else ())

    @property
    def floor(self) -> ScanSurface | None:
        """The largest floor surface, or None.

        Example:
            >>> sceneparse.Scan().floor is None
            True
        """
        floor = self._snapshot.reading.survey.floor if self._fusion.nodes else None
        return None if floor is None else self.surfaces[floor.id]

    @cached_property
    def graph(self) -> nx.Graph:
        """The surface graph: a node for each surface, and an edge for each two that border in some frame.

        A node is as in a scene's graph, with a `ScanSurface`'s fields. An edge carries `votes`, the radians of
        border of each kind in all frames; the `kind` with the most; `front`, the nearer surface if that is
        "occluding"; and `touches`, if a tenth of the votes or more are not.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> "concave" in {edge["kind"] for edge in scan.graph[scan.floor.id].values()}
            True
        """
        return self._snapshot.graph(list(self.surfaces)) if self._fusion.nodes else nx.Graph()

    @cached_property
    def room(self) -> Room:
        """The floor, ceilings and walls as if the room were empty, with its openings and its floor plan.

        Raises:
            InputError: if no frame has been placed.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.room.floor.area > 1
            True
        """
        return Room(self._interior)

    @cached_property
    def objects(self) -> ById[SceneObject]:
        """The things in the room, from the most seen to the least. A loop gives them all, and an index is an id.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> all(scan.surfaces[thing.surfaces[0]].object == thing.id for thing in scan.objects)
            True
        """
        return ById(self._interior.objects if self._fusion.nodes else ())

    @property
    def doubts(self) -> tuple[str, ...]:
        """A sentence for each reason not to trust the scan, such as a photo that could not be placed.

        Example:
            >>> sceneparse.Scan().doubts
            ()
        """
        doubts = list(self._doubts)
        if self._lost:
            numbers = ", ".join(map(str, self._lost[:12])) + (" and more" if len(self._lost) > 12 else "")
            doubts.append(f"Frames with no pose were left out: {numbers}.")
        if self._fusion.overflowed:
            doubts.append("The frames cover more than a scan holds, so parts were let go. Scan each room apart.")
        if self._fusion.nodes and not self._snapshot.trusted:
            doubts.append("Most frames could not be parsed reliably. Check that they are sharp views of a room.")
        return tuple(doubts)

    @property
    def scale_error(self) -> float:
        """The expected relative error of its metres, such as 0.1 for a tenth.

        Measured depth or a camera that moves makes it small. One that only turns gives no scale.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.scale_error > scan.rescaled(camera_height=1.5).scale_error
            True
        """
        if not self._fusion.nodes:
            return 1.0
        return min(self._snapshot.room.scale_error, KNOWN_HEIGHT_ERROR if self._stretch else 1)

    def rescaled(
        self,
        *,
        camera_height: float | None = None,
        ceiling_height: float | None = None,
        length: float | None = None,
        between: ArrayLike | None = None,
    ) -> Scan:
        """A copy at the scale of one thing that is known, with the same ids, walls and objects.

        Args:
            camera_height: metres from the floor to the cameras, on average.
            ceiling_height: metres from the floor to the ceiling, as `room.height` measures it.
            length: metres between two places.
            between: those places, on the plan as (wall.start, wall.end) are, or in the scan's frame.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> round(float(scan.rescaled(camera_height=1.5).poses[0][1, 3]), 6)
            1.5
        """
        given = [value is not None for value in (camera_height, ceiling_height, length, between)]
        if given == [True, False, False, False]:
            heights = [pose[1, 3] for pose in self.poses if pose is not None]
            factor = factor_to_camera_height(camera_height, None if self.floor is None else np.mean(heights))
        elif given == [False, True, False, False]:
            factor = factor_to_ceiling_height(ceiling_height, self.room.height)
        elif given[:2] == [False, False] and np.array(between, object).shape in ((2, 2), (2, 3)):
            apart = np.linalg.norm(np.subtract(*np.asarray(between, float)))
            factor = positive("length", length) / positive("the distance between the places", apart)
        else:
            raise InputError("give one of camera_height, ceiling_height, or length and between=((u, v), (u, v))")
        twin = deepcopy(self, {id(key.frame): key.frame for key in self._fusion.keyframes})
        twin._snapshot, twin._stretch = self._snapshot, (self._stretch or 1) * float(factor)
        return twin

    def to_graphviz(self, pinned: bool = False) -> Diagram:
        """The graph as a `graphviz.Digraph`, as a scene's is, laid out like the plan.

        Args:
            pinned: keeps each node at its place on the plan instead, with no frames.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> "floor" in scan.to_graphviz().source
            True
        """
        from sceneparse.export.diagram import Link, diagram_of

        links, reading = {}, self._snapshot.reading
        for a, b, edge in self.graph.edges(data=True):
            ranked = sorted(edge["votes"].items(), key=lambda item: -item[1])[: 1 + 3 * edge["touches"]]
            links[a, b] = [
                Link(kind, edge["front"] if kind == Kind.OCCLUDING else None, span) for kind, span in ranked
            ]
        places = np.array([surface.centre[::2] * (1, -1) for surface in self.surfaces])
        names = {thing.id: thing.name for thing in reading.objects}
        return diagram_of(
            list(self.surfaces), links, places / max(np.ptp(places, axis=0).max(), 1e-6), names, pinned
        )

    def to_mesh(self, complete: bool | None = None) -> trimesh.Scene:
        """A textured mesh in the scan's frame, with a node such as "0_wall" for each surface.

        Args:
            complete: makes it one to walk through, and closed where the room is. The room's faces, with nodes
                such as "face_0_floor", replace the surfaces on them and go on behind the furniture. By default
                it is complete if the camera only turned, and otherwise holds just what was seen.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> "face_0_floor" in scan.to_mesh(complete=True).geometry
            True
        """
        from sceneparse.scan.meshing import scan_mesh

        snapshot = self._snapshot
        return scan_mesh(snapshot, self._stretch or 1, snapshot.still if complete is None else complete)

    def to_point_cloud(self) -> trimesh.PointCloud:
        """Coloured points in the scan's frame, whose `vertex_attributes` hold their "surface" and "object", or -1.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.floor.id in scan.to_point_cloud().vertex_attributes["surface"]
            True
        """
        from sceneparse.scan.meshing import scan_cloud

        return scan_cloud(self._snapshot, self._stretch or 1, tints_by_id(self.surfaces, self.graph.edges))

    def to_html(self, title: str = "Room") -> str:
        """One web page that works offline, as a scene's is, with the floor plan, the 3D model and the graph.

        The model is `to_mesh()`, whose textures are cut from the photos. Save the page as UTF-8.

        Args:
            title: its heading, as plain text.

        Raises:
            InputError: if no frame has been placed.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> "<h1>Bed &amp; breakfast</h1>" in scan.to_html("Bed & breakfast")
            True
        """
        from sceneparse.export.page.scene_page import scan_page

        diagram, mesh = self.to_graphviz(), self.to_mesh()
        return scan_page(self._interior, self.surfaces, self.graph, diagram, mesh, self.doubts, title)

    def _repr_html_(self) -> str | None:
        from sceneparse.export.page.document import notebook_frame

        return notebook_frame(self.to_html()) if self._fusion.nodes else None

    def to_graphml(self) -> str:
        """`graph` as GraphML text, with sightings and votes as JSON.

        Example:
            >>> sceneparse.Scan().to_graphml()[:8]
            '<graphml'
        """
        return to_graphml(self.graph)

    def save_occupancy_map(self, path: PathLike, resolution: float = 0.05) -> None:
        """Writes the map that ROS's `map_server` reads, in the poses' own frame: a YAML file, and a PGM beside it.

        Only `room.free_floor` is free. Walls and all that is under 1.5 m high are occupied, and the rest unknown.
        If the world's z is up, the map's x and y are the world's. In any other it is the floor seen from above,
        with the world's x to the right, or its y if x is up.

        Args:
            path: the YAML file. The picture takes its name, with the ending ".pgm".
            resolution: metres along the side of a cell.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.save_occupancy_map("map.yaml")
            >>> import pathlib
            >>> pathlib.Path("map.pgm").read_bytes()[:2]
            b'P5'
        """
        if Path(path).suffix.lower() not in (".yaml", ".yml"):
            raise InputError(f"{path}: name the map's YAML file, such as map.yaml; the picture goes beside it")
        for file, content in self._occupancy_files(Path(path), resolution).items():
            write_file(file, content)

    def to_json(self, pictures: bool = True) -> str:
        """The scan file's text, as `save` writes it.

        Args:
            pictures: as for `save`.

        Example:
            >>> import json
            >>> json.loads(sceneparse.Scan().to_json())["format"]
            'sceneparse-scan'
        """
        return scan_file.to_json(scan_file.Saved(self._fusion, self._doubts, self._lost, self._stretch), pictures)

    def save(self, path: PathLike, pictures: bool = True) -> None:
        """Writes JSON that `load` reads as a scan, to which frames can be added.

        Args:
            path: the file, which is replaced whole or not at all.
            pictures: keeps small copies of the keyframes' photos, with none of their metadata. Without them a
                mesh is plain, and new frames find no points to match in the old.

        Example:
            >>> scan = sceneparse.Scan()
            >>> scan.add(scene, np.eye(4))
            >>> scan.save("scan.json")
            >>> list(sceneparse.load("scan.json").graph) == list(scan.graph)
            True
        """
        write_file(path, self.to_json(pictures))

    def _occupancy_files(self, path: Path, resolution: float = 0.05) -> dict[Path, bytes | str]:
        to_map = self._snapshot.to_map(self._stretch or 1)
        return occupancy_files(self._interior, to_map, positive("resolution", resolution), path)

    @classmethod
    def _started(
        cls,
        metric: bool = True,
        camera_height: float | None = None,
        up: ArrayLike | None = None,
        axes: ArrayLike | None = None,
    ) -> Scan:
        """An empty scan that knows more, or less, of its poses: see `Fusion`. `axes` has up in its last row."""
        scan, known = cls(), up if axes is None else axes
        height = None if camera_height is None else positive("camera_height", camera_height)
        scan._fusion = Fusion(
            metric, None if known is None else unit(np.array(known, float).reshape(-1, 3)), height
        )
        return scan

    @classmethod
    def _restored(cls, saved: scan_file.Saved) -> Scan:
        scan = cls()
        scan._fusion, scan._doubts, scan._lost, scan._stretch = saved
        return scan

    def _add_views(self, views: Iterable[tuple[Scene, ArrayLike]], pose: ArrayLike | None) -> None:
        """One photo, as scenes that each have a 3x3 turn from their own camera frame to the photo's."""
        if (rigid := _rigid(pose)) is None:
            self._lost.append(len(self._fusion.poses))
            return self._skip(None)
        if self._stretch and self._snapshot.still and self.floor and not self._snapshot.reading.survey.is_measured:
            # The scale that was stretched is a guess, which more frames would change.
            self._fusion.camera_height, self._stretch = self._stretch * self._snapshot.room.camera_height, None
        self._forget_derived()
        self._fusion.poses.append(rigid)
        surfaces = 0
        for scene, turn in views:
            turned = rigid.copy()
            turned[:3, :3] = rigid[:3, :3] @ turn
            self._fusion.add_view(scene._parsed, scene._photo, turned, surfaces)
            surfaces += len(scene._parsed.surfaces)

    def _skip(self, doubt: str | None) -> None:
        """Counts a photo that has no pose."""
        self._fusion.poses.append(None)
        vars(self).pop("poses", None)
        if doubt:
            self._doubt(doubt)

    def _doubt(self, doubt: str) -> None:
        self._doubts.append(doubt)

    def _forget_derived(self) -> None:
        for name in _DERIVED:
            vars(self).pop(name, None)

    @cached_property
    def _snapshot(self) -> Snapshot:
        if not self._fusion.nodes:
            raise InputError("this scan is empty: no frame has been placed in it")
        return Snapshot(self._fusion)

    @cached_property
    def _interior(self) -> ScanInterior:
        return ScanInterior(self._snapshot, self._stretch or 1, self.scale_error)


def _rigid(pose: ArrayLike | None) -> Array | None:
    """A copy whose rotation is exact; None for a pose that was lost."""
    if pose is None:
        return None
    try:
        matrix = np.array(pose, float)
    except (TypeError, ValueError) as error:
        raise InputError("a pose is a 4x4 matrix of numbers, from the camera frame to the world") from error
    if matrix.shape != (4, 4):
        raise InputError(f"a pose is a 4x4 matrix, from the camera frame to the world; this is {matrix.shape}")
    if not np.isfinite(matrix).all():
        return None
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-6):
        hint = "; is it transposed?" if np.allclose(matrix[:, 3], (0, 0, 0, 1), atol=1e-6) else ""
        raise InputError(f"a pose's last row must be 0, 0, 0, 1{hint}")
    left, lengths, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(lengths - 1).max() > 0.02 or np.linalg.det(matrix[:3, :3]) < 0:
        raise InputError("a pose must be a rotation and a translation; this one scales or mirrors")
    if np.abs(matrix[:3, 3]).max() > _FARTHEST:
        raise InputError(f"a pose must lie within {_FARTHEST:g} of the world's origin")
    matrix[:3, :3], matrix[3] = left @ right, (0, 0, 0, 1)
    return matrix
