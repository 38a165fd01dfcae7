"""The floor plan for CAD: metres, on layers."""

import io

import numpy as np
import shapely

from sceneparse.core.errors import SceneParseError
from sceneparse.export.plan import furniture, length_label
from sceneparse.room.interior import Interior

_LAYERS = {
    "FLOOR": 9, "WALLS": 7, "UNSEEN": 8, "DOORS": 30, "WINDOWS": 5, "MIRRORS": 4, "FURNITURE": 3, "DIMENSIONS": 8,
    "TEXT": 7,
}  # fmt: skip
_LETTERS = 0.12  # metres high


def to_dxf(room: Interior) -> str:
    """Walls are their inner faces, since a photo does not show how thick they are."""
    try:
        import ezdxf
        from ezdxf.enums import TextEntityAlignment
    except ImportError as error:
        raise SceneParseError('a DXF needs ezdxf: install sceneparse with its "dxf" extra') from error

    drawing = ezdxf.new("R2010", setup=["linetypes"], units=ezdxf.units.M)
    for name, colour in _LAYERS.items():
        drawing.layers.add(name, color=colour, linetype="DASHED" if name == "UNSEEN" else "Continuous")
    space = drawing.modelspace()

    def draw(shape: shapely.Geometry, layer: str) -> None:
        for part in shapely.get_parts(shape):
            for line in shapely.get_rings(part) if part.area else [part] * (part.length > 0):
                places = shapely.get_coordinates(line)[: -1 if line.is_closed else None]
                space.add_lwpolyline(places.tolist(), close=line.is_closed, dxfattribs={"layer": layer})

    def write(words: str, shape: shapely.Geometry, layer: str) -> None:
        text = space.add_text(words, height=_LETTERS, dxfattribs={"layer": layer})
        text.set_placement(shape.representative_point().coords[0], align=TextEntityAlignment.MIDDLE_CENTER)

    walls = [shapely.LineString([wall.start, wall.end]) for wall in room.walls]
    if room.has_floor and room.extent.area:
        draw(room.extent, "FLOOR")
        write(f"{room.extent.area:.1f} m2", room.extent, "TEXT")
    if room.extent.area:
        draw(room.extent.boundary.difference(shapely.MultiLineString(walls).buffer(1e-3)), "UNSEEN")
    for wall, line in zip(room.walls, walls, strict=True):
        draw(line, "WALLS")
        space.add_aligned_dim(
            tuple(wall.start),
            tuple(wall.end),
            distance=0.35,
            text=length_label(wall).replace("\N{GREATER-THAN OR EQUAL TO}", ">="),
            override={"dimtxt": _LETTERS, "dimtsz": _LETTERS / 3, "dimexo": 0.05, "dimexe": 0.05, "dimgap": 0.03},
            dxfattribs={"layer": "DIMENSIONS"},
        ).render()
    for opening in room.openings:
        along = np.outer([opening.along, opening.along + opening.width], opening.wall.direction)
        band = shapely.LineString(opening.wall.start + along).buffer(0.08, single_sided=True)
        draw(band, "DOORS" if opening.kind == "doorway" else f"{opening.kind.upper()}S")
    for thing in furniture(room):
        draw(thing.footprint, "FURNITURE")
        write(thing.name, thing.footprint, "FURNITURE")
    drawing.write(text := io.StringIO())
    return text.getvalue()
