"""A scan's state as versioned JSON, and back, under the scene file's limits. Reading checks everything."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
import shapely
from PIL import Image

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import Role
from sceneparse.export import scene_file
from sceneparse.export.packed_maps import packed, unpacked_array
from sceneparse.export.scene_file import number, numbers, require, share
from sceneparse.scan.frames import MOST_PIXELS, PICTURE_SIDE, ROLES, Frame
from sceneparse.scan.fusion import MOST_KEYFRAMES, Fusion
from sceneparse.scan.keyframes import MOST_BELIEF, NONE, Keyframe
from sceneparse.scan.nodes import ODDS, PAIR_VOTES, Node, Nodes
from sceneparse.scan.scales import Tie
from sceneparse.scan.triangulation import MOST_SURENESS

FORMAT, VERSION = "sceneparse-scan", 1
_MOST_NODES, _MOST_TIES, _MOST_FOLDS, _MOST_CORNERS = 2**13, 2**13, 2**12, 2**8
_LAST_ID = 2**30
_RANGE = 1e-9, 1e9  # of a scale


class Saved(NamedTuple):
    fusion: Fusion
    doubts: list[str]
    lost: list[int]
    stretch: float | None


def to_json(saved: Saved, pictures: bool) -> str:
    fusion = saved.fusion
    return scene_file.text_of(
        {
            "format": FORMAT,
            "version": VERSION,
            "doubts": saved.doubts,
            "lost": saved.lost,
            "stretch": saved.stretch,
            **{name: getattr(fusion, name) for name in ("metric", "camera_height", "metre", "scale_error")},
            "overflowed": fusion.overflowed,
            "views": fusion.views,
            "next_id": fusion.next_id,
            "axes": None if fusion.known_axes is None else fusion.known_axes.tolist(),
            "room_weights": fusion.room_weights and {name: a.tolist() for name, a in fusion.room_weights.items()},
            "poses": [None if pose is None else pose.tolist() for pose in fusion.poses],
            "ties": fusion.ties,
            "nodes": [
                vars(node) | {"id": own, "pairs": [[other, *votes] for other, votes in node.pairs.items()]}
                for own, node in fusion.nodes.items()
            ],
            "keyframes": [_keyframe_entry(key, pictures) for key in fusion.keyframes],
        }
    )


def _keyframe_entry(key: Keyframe, pictures: bool) -> dict[str, Any]:
    frame, shape = key.frame, key.frame.labels.shape
    maps = {name: getattr(frame, name) for name in ("depth", "normals", "measured", "labels")}
    maps |= {
        "classes": frame.classes / np.float32(255),
    }
    maps |= {name: getattr(key, name) for name in ("belief", "rivals", "sureness")}
    return {
        **{name: getattr(key, name) for name in ("serial", "photo", "scale")},
        "pose": key.pose.tolist(),
        "nodes": key.nodes.tolist(),
        "size": frame.size,
        "camera": scene_file.camera_entry(frame.camera),
        "roles": [ROLES[role] for role in frame.roles],
        **{name: getattr(frame, name).tolist() for name in ("planar", "confidences", "folds")},
        "field": shapely.get_coordinates(frame.field).tolist(),
        "guessed_height": frame.guessed_height,
        "scale_error": frame.scale_error,
        "reliability": frame.reliability,
        "picture": base64.b64encode(frame.jpeg if pictures else b"").decode(),
        "maps": {name: packed(array.astype(np.float32).reshape(*shape, -1)) for name, array in maps.items()},
    }


def read(document: dict[str, Any]) -> Saved:
    """Raises ValueError, or whatever a library does, for anything that no scan holds."""
    for name, most in (("keyframes", MOST_KEYFRAMES), ("nodes", _MOST_NODES), ("ties", _MOST_TIES)):
        require(len(document[name]) <= most, f"it has more than {most} {name}")
    poses = [None if pose is None else scene_file.rigid_pose(pose) for pose in document["poses"]]
    views, next_id = (int(_integers(document[name], (), 0, _LAST_ID)) for name in ("views", "next_id"))
    nodes = _nodes(document["nodes"], next_id, len(poses))
    keyframes = [_keyframe(entry, poses, views, nodes) for entry in document["keyframes"]]
    serials = {key.serial for key in keyframes}
    require(len(serials) == len(keyframes), "it has one keyframe twice")
    require(bool(keyframes) == any(pose is not None for pose in poses), "its poses have no keyframes")
    shown = {own for key in keyframes for own in key.nodes.tolist()}
    require(nodes.keys() <= shown, "it has a surface that no keyframe shows")
    ties = [Tie(int(a), int(b), *rest) for a, b, *rest in numbers(document["ties"], (-1, 4)).tolist()]
    sound = (t.a in serials and t.b in serials | {NONE} and abs(t.value) < 50 and t.error > 1e-4 for t in ties)
    require(all(sound), "its scales are impossible")
    axes = None if document["axes"] is None else numbers(document["axes"], (-1, 3))
    require(
        axes is None or (len(axes) in (1, 3) and np.allclose(axes @ axes.T, np.eye(len(axes)))),
        "its axes are askew",
    )
    fusion = Fusion(
        metric=bool(document["metric"]),
        known_axes=axes,
        camera_height=None if document["camera_height"] is None else _scale(document["camera_height"]),
        poses=poses,
        keyframes=keyframes,
        ties=ties,
        nodes=nodes,
        overflowed=bool(document["overflowed"]),
        views=views,
        next_id=next_id,
        metre=_scale(document["metre"]),
        scale_error=share(document["scale_error"]),
        room_weights=document["room_weights"] and scene_file.model_part("room", document["room_weights"]),
    )
    lost = _integers(document["lost"], (-1,), 0, len(poses)).tolist()
    stretch = None if document["stretch"] is None else _scale(document["stretch"])
    return Saved(fusion, list(scene_file.sentences(document["doubts"])), lost, stretch)


def _nodes(entries: list[dict[str, Any]], next_id: int, photos: int) -> Nodes:
    nodes = Nodes()
    for entry in entries:
        own, thing = _integers([entry["id"], entry["thing"]], (2,), 0, next_id).tolist()
        sightings = _integers(entry["sightings"], (-1, 2), 0, _LAST_ID)
        pairs, checked = numbers(entry["pairs"], (-1, 1 + PAIR_VOTES)), number(entry["checked"])
        sound = own not in nodes and len(sightings) and checked >= 0 and (np.delete(pairs, 1 + ODDS, 1) >= 0).all()
        require(sound and (sightings[:, 0] < photos).all(), f"surface {own} is impossible")
        missed, votes = int(_integers(entry["missed"], (), 0, _LAST_ID)), {int(row[0]): row[1:] for row in pairs}
        nodes[own] = Node(thing, list(map(tuple, sightings.tolist())), checked, missed, votes)
    mutual = (b != a and b in nodes and a in nodes[b].pairs for a, node in nodes.items() for b in node.pairs)
    require(all(mutual), "a border names no pair of surfaces")
    require(len({node.thing for node in nodes.values()}) == len(nodes), "two objects have one id")
    return nodes


def _keyframe(entry: dict[str, Any], poses: list[Array | None], views: int, nodes: Nodes) -> Keyframe:
    width, height = _integers(entry["size"], (2,), 2, MOST_PIXELS).tolist()
    require(width * height < 2 * MOST_PIXELS, "a keyframe's size is impossible")
    count = len(entry["roles"])
    require(0 < count <= scene_file.MAX_SURFACES, f"a keyframe has more than {scene_file.MAX_SURFACES} surfaces")

    def stored(name: str, *channels: int) -> Array:
        return unpacked_array(name, entry["maps"][name], (height, width, *(channels or (1,)))).squeeze(
            () if channels else 2
        )

    depth, normals, classes = stored("depth"), stored("normals", 3), stored("classes", len(CLASSES))
    sound = (depth > 1e-3).all() and (depth < 1e3).all() and (dot(normals, normals) < 1.05).all()
    require(sound and ((classes >= 0) & (classes <= 1)).all(), "a keyframe's maps are impossible")
    folds, corners = numbers(entry["folds"], (-1, 4)), numbers(entry["field"], (-1, 2))
    _integers(folds[:, :2], (-1, 2), 0, count)
    require(len(folds) <= _MOST_FOLDS and len(corners) <= _MOST_CORNERS, "a keyframe has too many points")
    require((field := shapely.Polygon(corners)).is_valid and field.area > 0, "a keyframe's field is impossible")
    frame = Frame(
        scene_file.camera_of(entry["camera"]),
        depth,
        normals.astype(np.float16),
        np.rint(255 * classes).astype(np.uint8),
        stored("measured") > 0,
        _integers(stored("labels"), (height, width), 0, count).astype(np.int16),
        np.array([ROLES.index(Role(role)) for role in entry["roles"]]),
        np.array(entry["planar"], bool).reshape(count),
        np.array(list(map(share, entry["confidences"]))).reshape(count),
        folds,
        field,
        max(number(entry["guessed_height"]), 0),
        share(entry["scale_error"]),
        share(entry["reliability"]),
        _jpeg(entry["picture"]),
    )
    own = _integers(entry["nodes"], (count,), NONE, _LAST_ID)
    shown = set(own.tolist()) <= {NONE, *nodes} and (frame.patches[own != NONE, 0] > 0).all()
    require(
        shown and frame.weights.any() and np.isfinite(frame.patches).all(),
        "a keyframe shows a surface that is not there",
    )
    require(
        poses[photo := int(_integers(entry["photo"], (), 0, len(poses)))] is not None, "a keyframe has no pose"
    )
    return Keyframe(
        frame,
        int(_integers(entry["serial"], (), 0, views)),
        photo,
        scene_file.rigid_pose(entry["pose"]),
        _scale(entry["scale"]),
        own,
        _integers(stored("belief"), (-1,), -MOST_BELIEF, MOST_BELIEF + 1).astype(np.int8),
        _integers(stored("rivals"), (-1,), NONE, views).astype(np.int32),
        np.nan_to_num(stored("sureness")).ravel().clip(1, MOST_SURENESS).astype(np.float16),
    )


def _jpeg(text: str) -> bytes:
    if data := base64.b64decode(text, validate=True):
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as picture:
            require(max(picture.size) <= PICTURE_SIDE, "a keyframe's picture is too large")
            require(not picture.info.keys() & {"exif", "xmp", "comment"}, "a keyframe's picture has metadata")
            picture.load()
    return data


def _integers(values: Any, shape: tuple[int, ...], least: int, past: int) -> Array:
    array = numbers(values, shape)
    require(((array == array.round()) & (array >= least) & (array < past)).all(), "an index is out of range")
    return array.astype(int)


def _scale(value: Any) -> float:
    require(_RANGE[0] < (scale := number(value)) < _RANGE[1], "a scale is impossible")
    return scale
