"""Rendered rooms whose answers are known exactly."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from boxes import materials
from boxes.raycast import render
from boxes.rooms import box_room, looking, random_pose, random_room
from boxes.solids import Solid
from PIL import Image

import sceneparse
from sceneparse.core.geometry import centred_intrinsics, focal_for_fov, project
from sceneparse.learn.reference import Reference


@dataclass(frozen=True)
class Shown:
    image: np.ndarray
    K: np.ndarray
    pose: np.ndarray
    truth: Reference

    def pixel(self, *point):
        """Where a point of the world appears."""
        return tuple(project(self.K, (np.array(point) - self.pose[:3, 3]) @ self.pose[:3, :3]))

    def exact(self, image, K):
        truth = self.truth
        roles = truth.roles[..., None] == np.arange(4)
        return sceneparse.Evidence(truth.normals, truth.depth, truth.edges, roles, bare=truth.bare)

    def normals_only(self, image, K):
        return sceneparse.Evidence(self.truth.normals)

    def parse(self, **options):
        return sceneparse.parse(self.image, **{"intrinsics": self.K, "evidence": self.exact} | options)


def show(room, pose, fov=75, size=(480, 360), K=None):
    K = centred_intrinsics(focal_for_fov(fov, size[0]), size) if K is None else K
    view = render(room, K, pose, size)
    return Shown(view.image, K, pose, view.reference)


def bare_room():
    """4 m wide, 2.6 m high and 6 m long."""
    return box_room(np.array([2, 2.6, 3]), np.random.default_rng(3))


def with_solids(*solids):
    room = bare_room()
    room.solids.extend(solids)
    return room


def box(low, high, **options):
    material = materials.panels(np.random.default_rng(2))
    return Solid(np.add(low, high) / 2, np.subtract(high, low) / 2, material, **options)


CORNER_POSE = looking(np.array([1.0, 1.5, 1.5]), 22, -12)


@cache
def cupboard_room():
    """The left and far walls, and a cupboard that stands free: 1.2 m wide, 0.8 m high, 0.7 m deep."""
    return show(with_solids(box((-1.0, 0, -1.7), (0.2, 0.8, -1.0))), CORNER_POSE)


@cache
def furnished(seed, size=(400, 300)):
    random = np.random.default_rng([99, seed])
    room = random_room(random)
    return show(room, random_pose(room, random), random.uniform(55, 100), size)


def write_frames(folder, count, size=(320, 240)):
    """A folder in the format that `sceneparse train` reads."""
    folder.mkdir(exist_ok=True)
    lines = ["name,fx,fy,cx,cy,group"]
    for number in range(count):
        room, name = furnished(number, size), f"{number:04}"
        Image.fromarray(room.image).save(folder / f"{name}.jpg", quality=95)
        Image.fromarray((room.truth.depth * 1000).astype(np.uint16)).save(folder / f"{name}.depth.png")
        Image.fromarray(np.array([1, 0, 21, 2], np.uint8)[room.truth.roles]).save(folder / f"{name}.labels.png")
        lines.append(f"{name},{room.K[0, 0]:.4f},{room.K[1, 1]:.4f},{room.K[0, 2]},{room.K[1, 2]},g{number // 2}")
    (folder / "frames.csv").write_text("\n".join(lines) + "\n")
    return folder
