"""The whole room's survey: each node with the points of the keyframes that show it best."""

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import Role
from sceneparse.room.grouping import category_of, grouped
from sceneparse.room.survey import Points, SeenSurface, Survey, View
from sceneparse.scan.fusion import BELIEVED
from sceneparse.scan.grounding import Grounded
from sceneparse.scan.keyframes import NONE, Keyframe
from sceneparse.scan.nodes import SPANS, Nodes

_BROAD = "table", "sofa", "bed"
_FARTHEST_MOVE = 1.4  # times its distance, that a predicted point moves along its ray to its node's plane


def survey_of(room: Grounded, nodes: Nodes) -> Survey:
    parts, shown, believed = [], np.zeros(max(nodes) + 2), np.zeros(max(nodes) + 2)
    for key in room.keyframes:
        own = key.pixel_nodes + 1
        shown += np.bincount(own, key.frame.weights, len(shown))
        believed += np.bincount(own, key.frame.weights * (key.belief > 0), len(shown))
        parts.append(points_of(key, np.flatnonzero(key.owned), room))
    points = Points.joined(parts)
    points = points[np.argsort(points.surfaces, kind="stable")]
    numbers, starts, counts = np.unique(points.surfaces, return_index=True, return_counts=True)
    graph = nx.Graph()
    for number, start, count in zip(numbers.tolist(), starts, counts, strict=True):
        if believed[number + 1] > BELIEVED * shown[number + 1]:
            shape, plane = room.shapes[number], room.planes[number]
            graph.add_node(
                number, seen=SeenSurface(number, shape.role, shape.planar, plane, points[start : start + count])
            )
    for a in list(graph):
        for b, votes in nodes[a].pairs.items():
            if a < b and b in graph and votes[SPANS].any():
                graph.add_edge(a, b, spans=votes[SPANS].copy())
    return Survey(graph, tuple(View(key.eye, key.pose[:3, :3], key.frame.field) for key in room.keyframes))


def groups_of(survey: Survey, nodes: Nodes) -> dict[int, tuple[int, ...]]:
    """The surfaces of each object, by its id."""
    found = {(a, b): nodes.join(a, b) for a in survey.surfaces for b in nodes[a].pairs if a < b}
    groups = _with_parts(survey, grouped(survey, {pair: join for pair, join in found.items() if join[1] > 0}))
    offers = {number: node.thing for number, node in nodes.items()}
    for hidden in nodes.keys() - survey.surfaces.keys():
        if (heir := nodes.heir_of(hidden)) is not None:
            offers[heir] = min(offers[heir], nodes[hidden].thing)
    return {min(offers[number] for number in group): group for group in groups}


def _with_parts(survey: Survey, groups: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """No table stands within another's outline: that is its leg, or itself as other frames placed it."""
    joined: list[tuple[int, ...]] = []
    outlines: dict[int, tuple[str, shapely.Geometry]] = {}
    for group in groups:
        if (category := category_of(survey.surfaces[number] for number in group)) in _BROAD:
            places = survey.points_of(group).places[:, :2]
            rivals = (row for row, (kind, _) in outlines.items() if kind == category)
            host = next((r for r in rivals if shapely.contains_xy(outlines[r][1], *places.T).mean() > 0.7), None)
            if host is not None:
                joined[host] = tuple(sorted(joined[host] + group))
                continue
            outlines[len(joined)] = category, shapely.linestrings(np.vstack([places, places[:1]])).convex_hull
        joined.append(group)
    return joined


def points_of(key: Keyframe, rows: Array, room: Grounded) -> Points:
    """Those of some pixels. A predicted one on a plane of the empty room is moved onto it."""
    frame, turn, eye = key.frame, key.pose[:3, :3].T.astype(np.float32), key.eye.astype(np.float32)
    labels, measured = frame.labels.ravel()[rows], frame.measured.ravel()[rows]
    rays, normals = frame.points[rows] @ (turn * np.float32(key.scale)), frame.normals.reshape(-1, 3)[rows] @ turn
    planes, is_shell = np.zeros((len(key.nodes), 4), np.float32), np.zeros(len(key.nodes), bool)
    for surface, number in enumerate(key.nodes.tolist()):
        if number != NONE and room.shapes[number].planar:
            planes[surface, :3], planes[surface, 3] = room.planes[number]
            is_shell[surface] = room.shapes[number].role != Role.OBJECT
    # An object's patch moves as a whole, and so keeps its relief.
    centres = frame.patches[:, 1:4] @ turn * key.scale
    toward = np.where(is_shell[labels], -dot(planes[labels, :3], rays), -dot(planes[:, :3], centres)[labels])
    moves = (planes[:, :3] @ eye + planes[:, 3])[labels] / toward.clip(1e-9)
    on_plane = ~measured & (moves < _FARTHEST_MOVE) & (moves > 1 / _FARTHEST_MOVE)
    rays[on_plane] *= moves[on_plane, None]
    normals[on_plane] = planes[labels[on_plane], :3]
    classes = frame.classes.reshape(frame.labels.size, -1)[rows] / np.float32(255)
    eyes = np.broadcast_to(eye, rays.shape)
    return Points(eye + rays, normals, eyes, frame.weights[rows], classes, measured, key.nodes[labels])
