"""From users' targets, finishes and regions to masks and coats."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import shapely

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, resized, size_of, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Role, Surface
from sceneparse.masks.edits import add_region, region_of, remove_region
from sceneparse.masks.materials import Masks
from sceneparse.refinishing.compositing import Coat, composited
from sceneparse.refinishing.finishes import Finish, read_finish
from sceneparse.refinishing.lighting import LIGHT_PIXELS, light_on
from sceneparse.room.records import Face
from sceneparse.scene.flattening import plane_homography

Target = str | Surface | Face | int
Faces = Callable[[], tuple[Face, ...]]  # reading the room takes time, and a role or a surface does not need it


def surfaces_of(target: Any, parsed: Parsed, faces: Faces) -> list[Surface]:
    """Those of a role, or of a face or its name; or the one that a surface or its id stands for."""
    if isinstance(target, str) and target in list(Role):
        return [surface for surface in parsed.surfaces if surface.role == target]
    if isinstance(target, str):
        named = {face.name: face for face in faces()}
        if target not in named:
            names = ", ".join(dict.fromkeys([Role.FLOOR, Role.WALL, Role.CEILING, *named]))
            raise InputError(f"{target!r:.40} is no role, and no face of this room; it has: {names}")
        target = named[target]
    return [
        numbered(each, parsed.surfaces) for each in (target.surfaces if isinstance(target, Face) else [target])
    ]


def numbered(surface: Any, surfaces: tuple[Surface, ...]) -> Surface:
    """The one of `surfaces` that has this id, or this surface's."""
    number = surface.id if isinstance(surface, Surface) else surface
    if not isinstance(number, Integral) or not 0 <= int(number) < len(surfaces):
        raise InputError(f"{number!r:.40} is not a surface; this scene's ids run from 0 to {len(surfaces) - 1}")
    return surfaces[int(number)]


def edited(mask: Array, added: shapely.Geometry, removed: shapely.Geometry) -> Array:
    add_region(mask, added)
    remove_region(mask, removed)
    return mask


def refinished(masks: Masks, faces: Faces, finishes: Any, add: Any, remove: Any) -> Array:
    """The photo's pixels. Where targets share a surface the one of fewer surfaces has it, or else the later."""
    parsed, photo = masks.parsed, masks.photo
    if not isinstance(finishes, Mapping):
        raise InputError('give a finish for each target, such as {"wall": "#467d96"}')
    if not (add is None or isinstance(add, Mapping) or len(finishes) == 1):
        raise InputError('say which target each region is added to, as in add={"wall": polygon}')
    added, removed = (_regions(given, finishes, parsed) for given in (add, remove))
    read = {target: read_finish(finish) for target, finish in finishes.items()}
    surfaces = {target: surfaces_of(target, parsed, faces) for target in finishes}
    holders = {s.id: t for t in sorted(finishes, key=lambda t: -len(surfaces[t])) for s in surfaces[t]}
    small = resized(masks.guide, min(size_with_area(parsed.size, LIGHT_PIXELS), parsed.size))
    by_role: dict[Role | None, list[tuple[Any, Array]]] = {}
    for number, target in enumerate(finishes):
        others = [added[other] - removed[other] for other in finishes]
        taken = shapely.union_all(others[number + 1 :]) | (shapely.union_all(others[:number]) - added[target])
        mask = masks([s for s in surfaces[target] if holders[s.id] == target])
        if edited(mask, added[target], removed[target] | taken).any():
            by_role.setdefault(next((s.role for s in surfaces[target]), None), []).append((target, mask))
    coats = []
    for role, targets in by_role.items():
        # One light for a role keeps a wall in shade darker than its neighbour, whichever of them are painted.
        lit = masks.small(role, size_of(small)) if role else np.zeros(small.shape[:2], np.float32)
        for target, mask in targets:
            if added[target].area or not lit.any():
                lit = np.maximum(lit, resized(mask, size_of(small)))
        light = light_on(small, lit, role == Role.FLOOR)
        for target, mask in targets:
            coats.append(Coat(read[target], light, mask, *_planes(read[target], surfaces[target], masks, faces)))
    return composited(photo, parsed.camera, coats)


def _regions(given: Any, finishes: Mapping[Any, Any], parsed: Parsed) -> dict[Any, shapely.Geometry]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(finishes, region_of(given, parsed.size))
    if strays := [target for target in given if target not in finishes]:
        raise InputError(f"a region is given for {strays[0]!r:.40}, which gets no finish")
    return {target: region_of(given.get(target), parsed.size) for target in finishes}


def _planes(finish: Finish, surfaces: list[Surface], masks: Masks, faces: Faces) -> tuple[list[Array], Array]:
    """A texture lies on the room's faces, which the plan measures, and on its own plane on any other surface."""
    if finish.is_plain:
        return [], np.zeros((1, 1), np.uint8)
    if not surfaces:
        raise InputError("the photo does not show that target, so a texture has no plane to lie on")
    if surfaces[0].role == Role.FLOOR and (floor := masks.parsed.floor):
        return [_to_plane(floor, masks.parsed.camera)], np.zeros((1, 1), np.uint8)
    on_face = {number: face for face in faces() for number in face.surfaces}
    carriers = [on_face.get(surface.id, surface) for surface in surfaces]
    distinct = list(dict.fromkeys(carriers))
    numbers = np.zeros(len(masks.parsed.surfaces), np.uint16)
    numbers[[surface.id for surface in surfaces]] = [distinct.index(carrier) for carrier in carriers]
    return [_to_plane(carrier, masks.parsed.camera) for carrier in distinct], numbers[masks.nearest(surfaces)]


def _to_plane(carrier: Surface | Face, camera: Camera) -> Array:
    return np.linalg.inv(plane_homography(carrier, camera)) @ camera.K
