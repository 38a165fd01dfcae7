"""Renders the room.jpg and room.depth.png in docs: `python tests/make_example_room.py`."""

from pathlib import Path

import numpy as np
from boxes import materials
from boxes.raycast import render
from boxes.rooms import box_room, looking
from boxes.solids import Patch, Solid
from PIL import Image

from sceneparse.core.geometry import centred_intrinsics, focal_for_fov

DOCS = Path(__file__).resolve().parent.parent / "docs"
SIZE = 960, 720


def example_room():
    random = np.random.default_rng(5)
    room = box_room(np.array([2.2, 2.6, 2.6]), random)

    def box(low, high, material, **options):
        room.solids.append(Solid(np.add(low, high) / 2, np.subtract(high, low) / 2, material, **options))

    left, far, trim = room.faces[2], room.faces[4], materials.paint(random, 0.05, 0.9)
    for wall in room.faces[2:]:
        wall.patches[:] = [Patch((-9, 0), (9, 0.09), trim)]
    far.patches.append(Patch((0.0, 1.3), (0.9, 1.95), materials.picture(random)))
    left.patches.append(Patch((-1.46, 0.94), (-0.14, 2.11), trim))
    left.patches.append(Patch((-1.4, 1.0), (-0.2, 2.05), materials.daylight(random)))
    box((-1.7, 0, -2.6), (-0.7, 1.95, -2.05), materials.panels(random))
    box((-0.2, 0, -2.6), (1.2, 0.8, -2.1), materials.panels(random), top=materials.paint(random, 0.2, 0.6))
    box((-0.9, 0, -0.9), (0.2, 0.45, -0.2), materials.wood(random))
    box((-0.55, 0.45, -0.7), (-0.2, 0.72, -0.45), materials.paint(random, 0.8, 0.6))
    return room


def main():
    K, pose = centred_intrinsics(focal_for_fov(72, SIZE[0]), SIZE), looking(np.array([1.3, 1.5, 1.8]), 27, -11)
    view = render(example_room(), K, pose, SIZE)
    Image.fromarray(view.image).save(DOCS / "room.jpg", quality=90)
    Image.fromarray((view.reference.depth[1::3, 1::3] * 1000).round().astype(np.uint16)).save(
        DOCS / "room.depth.png"
    )


if __name__ == "__main__":
    main()
