"""The room's records with every length multiplied."""

from dataclasses import replace

import shapely

from sceneparse.room.records import Box, Face, Opening, SceneObject, Wall


def stretched_shape(shape: shapely.Geometry, factor: float) -> shapely.Geometry:
    return shapely.transform(shape, lambda places: places * factor)


def stretched_face(face: Face, factor: float) -> Face:
    if not isinstance(face, Wall):
        return replace(face, offset=face.offset * factor)
    return replace(
        face,
        offset=face.offset * factor,
        start=face.start * factor,
        end=face.end * factor,
        outline=stretched_shape(face.outline, factor),
        paintable_area=face.paintable_area * factor**2,
    )


def stretched_opening(opening: Opening, wall: Wall, factor: float) -> Opening:
    lengths = {name: getattr(opening, name) * factor for name in ("width", "height", "sill", "along")}
    return replace(opening, wall=wall, **lengths)


def stretched_object(thing: SceneObject, factor: float) -> SceneObject:
    box = Box(thing.box.centre * factor, thing.box.size * factor, thing.box.yaw)
    return replace(thing, box=box, footprint=stretched_shape(thing.footprint, factor))
