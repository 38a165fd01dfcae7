"""A view's parse in the pixels and the camera frame of the photo as given."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array, scaling, size_of, size_with_area, transformed
from sceneparse.core.outlines import lifted_areas
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Evidence, Facing, Role, Surface
from sceneparse.intake.framing import Framing
from sceneparse.intake.outlines import outlines_in_photo

_TOWARD_CAMERA = np.array([0.0, 0, -1])


def restored(parsed: Parsed, framing: Framing) -> Parsed:
    """`parsed`, which describes the view, as a parse of the whole photo, with a surface for each margin."""
    if framing.is_plain:
        return parsed
    camera = _camera(parsed.camera, framing)
    polygons, borders = outlines_in_photo([s.polygon for s in parsed.surfaces], parsed.borders, framing)
    spare = max(s.plane for s in parsed.surfaces) + 1  # plane ids from here on are unused
    surfaces = []
    for number, polygon in polygons.items():
        old = parsed.surfaces[number]
        new = replace(old, polygon=polygon, normal=old.normal @ framing.rotation)
        surfaces.append(_extended(old, new, parsed.camera, camera, spare + number) if framing.lens else new)
    for number, polygon in enumerate(_margins(framing), len(parsed.surfaces)):
        surfaces.append(
            Surface(
                number, polygon, _TOWARD_CAMERA, 0.0, False, spare + number, 0.0, 0.0, Role.MARGIN, Facing.OBLIQUE
            )
        )
    surfaces.sort(key=lambda surface: -surface.polygon.area)
    ids = {surface.id: number for number, surface in enumerate(surfaces)}
    renumbered = {
        (min(ids[a], ids[b]), max(ids[a], ids[b])): tuple(
            replace(border, front=None if border.front is None else ids[border.front]) for border in shared
        )
        for (a, b), shared in borders.items()
    }
    return replace(
        parsed,
        size=framing.photo_size,
        camera=camera,
        surfaces=tuple(replace(surface, id=number) for number, surface in enumerate(surfaces)),
        borders=dict(sorted(renumbered.items())),
        evidence=_evidence(parsed.evidence, framing),
        confidence=_in_photo({"confidence": parsed.confidence}, framing, repeat=False)["confidence"],
    )


def _camera(camera: Camera, framing: Framing) -> Camera:
    K, pose, distortion = framing.photo_intrinsics(camera.K), camera.pose.copy(), None
    pose[:3, :3] = camera.axes @ framing.rotation
    if framing.lens and framing.lens.distortion:
        distortion = framing.lens.distortion.zoomed(K[0, 0] / framing.lens.K[0, 0])
    return Camera(K, pose, camera.source, distortion)


def _margins(framing: Framing) -> list[shapely.Polygon]:
    (left, top, right, bottom), (width, height) = framing.box, framing.photo_size
    bars = (0, 0, width, top), (0, bottom, width, height), (0, top, left, bottom), (right, top, width, bottom)
    return [bar for bar in shapely.box(*np.transpose(bars) - 0.5) if bar.area]


def _extended(old: Surface, new: Surface, view: Camera, photo: Camera, spare_plane: int) -> Surface:
    """`new` has grown into the corners that the view left out. Its plane holds there unless it runs away."""
    before = old.depth_along(view.rays(shapely.get_coordinates(old.polygon)))
    if new.depth_along(photo.rays(shapely.get_coordinates(new.polygon))).max() > 2 * before.max():
        middle = float(np.median(before))
        return replace(
            new, planar=False, plane=spare_plane, normal=_TOWARD_CAMERA, offset=middle, facing=Facing.OBLIQUE
        )
    if not new.planar:
        return new
    outline = shapely.segmentize([new.polygon], new.polygon.length / 200)  # a lens bends long edges
    return replace(new, area=float(lifted_areas(outline, -new.normal[None] / new.offset, photo.rays)[0]))


def _evidence(evidence: Evidence, framing: Framing) -> Evidence:
    maps = evidence.maps()
    maps["normals"] = maps["normals"] @ framing.rotation.astype(np.float32)
    if "folds" in maps and framing.turns % 2:  # a quarter turn is half of the orientations
        by_kind = maps["folds"].reshape(*maps["folds"].shape[:2], 2, -1)
        maps["folds"] = np.roll(by_kind, by_kind.shape[-1] // 2, -1).reshape(maps["folds"].shape)
    measured = {"measured": maps.pop("measured")} if "measured" in maps else {}
    return Evidence(**_in_photo(maps, framing, repeat=True), **_in_photo(measured, framing, repeat=False))


def _in_photo(maps: dict[str, Array], framing: Framing, repeat: bool) -> dict[str, Array]:
    """Maps of the view as maps of the photo. Outside the view they `repeat` their edge, or are 0."""
    left, top, right, bottom = framing.box
    growth = min(4, np.prod(framing.photo_size) / ((right - left) * (bottom - top)))
    moved = {}
    for old in {size_of(array) for array in maps.values()}:
        size = size_with_area(framing.photo_size, growth * old[0] * old[1])
        pixels = transformed(scaling(size, framing.photo_size), np.dstack(np.meshgrid(*map(np.arange, size))))
        places = transformed(scaling(framing.size, old), framing.to_view(pixels))
        if framing.lens and repeat:  # as the surfaces do, repeat along the rays from the middle
            middle = np.subtract(old, 1) / 2
            places = middle + (places - middle) / np.abs(places / middle - 1).max(-1, keepdims=True).clip(1)
        border = cv2.BORDER_REPLICATE if repeat else cv2.BORDER_CONSTANT
        numbers = np.arange(1, old[0] * old[1] + 1, dtype=np.float32).reshape(old[::-1])
        taken = cv2.remap(numbers, places.astype(np.float32), None, cv2.INTER_NEAREST, None, border).astype(int)
        for name, array in maps.items():
            if size_of(array) == old:
                flat = array.reshape(-1, *array.shape[2:])
                moved[name] = np.concatenate([np.zeros_like(flat[:1]), flat])[taken]
    return moved
