"""A walk round the rendered room of `furnished`, and a turn in it, parsed from exact evidence."""

from dataclasses import replace
from functools import cache

import numpy as np
from boxes.rooms import looking
from furnished import CABINET, parse_room
from scipy.spatial.transform import Rotation
from trimesh import transform_points

import sceneparse

TABLE = "table", [((-0.6, 0.68, -0.9), (0.6, 0.75, -0.1)), ((-0.15, 0, -0.65), (0.15, 0.68, -0.35))]
SOFA = "sofa", [((1.2, 0, 0.4), (2.0, 0.8, 2.2))]
PERSON = "person", [((-1.2, 0, -1.6), (-0.8, 1.7, -1.3))]
THINGS = TABLE, CABINET, SOFA
# Each wall, the floor and the ceiling: its normal and its offset.
SHELL = [((1, 0, 0), 2), ((-1, 0, 0), 2), ((0, 0, 1), 3), ((0, 0, -1), 3), ((0, 1, 0), 0), ((0, -1, 0), 2.6)]

WALK = [
    looking(
        np.array([1.1 * np.sin(a), 1.45 + 0.1 * np.cos(3 * a), 1.7 * np.cos(a) - 0.4]), np.degrees(a) + 8, pitch
    )
    for a, pitch in zip(np.radians(np.arange(0, 360, 22.5)), [-22, -8, -16, -2] * 4, strict=True)
]
TURN = [looking(np.array([-0.5, 1.5, 1.0]), yaw, -8) for yaw in range(0, 360, 45)]
# A world in which nothing is special: no axis is up, and the origin is far away.
ASKEW = np.eye(4)
ASKEW[:3, :3], ASKEW[:3, 3] = Rotation.from_rotvec([0.9, -2, 0.4]).as_matrix(), (500, -70, 3000)


def measured(things, pose):
    """The frame's scene as with a depth sensor."""
    return sensed(parse_room(things, pose=pose)[0], pose)


def sensed(scene, pose):
    """Exact evidence is what a perfect sensor would measure, once the parse's guess at its scale is undone."""
    parsed = at_height(scene, pose[1, 3])._parsed
    evidence = replace(parsed.evidence, measured=np.ones_like(parsed.evidence.depth))
    return sceneparse.Scene(replace(parsed, evidence=evidence, scale_error=0.02), scene._photo)


@cache
def parsed_walk():
    return [parse_room(THINGS, pose=pose)[0] for pose in WALK]


@cache
def walk_with_depth():
    return list(map(sensed, parsed_walk(), WALK))


@cache
def walk_of_wrong_scales():
    """Each frame is 10 to 45 % too large."""
    scenes = parsed_walk()
    factors = np.random.default_rng(0).uniform(1.1, 1.45, len(WALK))
    return [at_height(s, pose[1, 3] * factor) for s, pose, factor in zip(scenes, WALK, factors, strict=True)]


@cache
def turn_of_wrong_scales():
    factors = np.random.default_rng(1).uniform(0.8, 1.25, len(TURN))
    return [
        at_height(parse_room(THINGS, pose=pose, fov=90)[0], 1.5 * f) for pose, f in zip(TURN, factors, strict=True)
    ]


def at_height(scene, metres):
    """As if the parse had guessed this height: unlike `rescaled`, it keeps its `scale_error`."""
    return sceneparse.Scene(scene._parsed.scaled(metres / scene.camera.height), scene._photo)


def scanned(scenes, poses, scan=None):
    scan = scan or sceneparse.Scan()
    for scene, pose in zip(scenes, poses, strict=True):
        scan.add(scene, pose)
    return scan


def to_truth(scan, poses):
    """4x4, from the scan's frame to that of the rendered room."""
    return poses[0] @ np.linalg.inv(scan.poses[0])


def in_truth(scan, poses, points):
    return transform_points(np.reshape(points, (-1, 3)), to_truth(scan, poses))


def shell_errors(scan, poses):
    """For each true plane of the empty room, the metres by which each node that faces its way misses it."""
    change = to_truth(scan, poses)
    planes = [np.append(s.normal, s.offset) @ np.linalg.inv(change) for s in scan.surfaces if s.role != "object"]
    return [[abs(plane[3] - offset) for plane in planes if plane[:3] @ normal > 0.995] for normal, offset in SHELL]
