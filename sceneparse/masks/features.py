"""What the model reads of each superpixel, to say whether it is bare floor, wall or ceiling."""

import numpy as np

from sceneparse.core.classes import CHANNEL, CLASSES
from sceneparse.core.geometry import Array, dot, sampled, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import Role
from sceneparse.masks.superpixels import Superpixels
from sceneparse.masks.voting import votes

MATERIALS = Role.FLOOR, Role.WALL, Role.CEILING  # the model's outputs, before the one for all else
_GROUPS = (
    "floor", "wall", "ceiling", "trim", "door window", "mirror", "picture television", "rug", "curtain", "lamp",
    "cabinet shelves fridge", "toilet sink bathtub", "bed sofa chair table", "person other",
)  # fmt: skip
_GROUPED = np.array([[name in group.split() for group in _GROUPS] for name in CLASSES], np.float32)
_VOTED = 6  # the first groups
_CARPET = 0.8  # a rug that hides this share of the floor is the flooring
_BAND, _POST = 0.025, 0.04  # metres: the bins of height on a wall, and of distance along it


def is_carpeted(classes: Array) -> bool:
    floor, rug = (classes[..., CHANNEL[name]].sum() for name in ("floor", "rug"))
    return bool(rug > _CARPET * (floor + rug))


def features_of(parsed: Parsed, specks: Superpixels, labels: Array) -> Array:
    """(superpixels, features). `labels` is the map of surfaces, at any size."""
    classes = parsed.evidence.classes
    assert classes is not None
    shares = at_centres(classes, specks) @ _GROUPED
    if is_carpeted(classes):
        rug = _GROUPS.index("rug")
        shares[:, 0], shares[:, rug] = shares[:, 0] + shares[:, rug], 0
    surface = surfaces_at(labels, specks)
    roles = np.array([[s.role == role for role in MATERIALS] for s in parsed.surfaces], np.float32)[surface]
    plane, along, height, facing = _on_walls(parsed, specks, labels)
    voted, areas, place = shares[:, :_VOTED], specks.areas, specks.centres.T / max(specks.size)
    colour = list(specks.colours.T / np.array([[14], [5], [5]]))
    polls = [
        specks.diffused(voted, 25, 2.5),
        votes(voted, areas, colour, surface),
        votes(voted, areas, [*place * 20, *colour]),
        # A skirting board is of one colour at one height along its wall, and so is a frame's post at one place.
        votes(voted, areas, [height / _BAND, along / 1.5, *colour], plane),
        votes(voted, areas, [along / _POST, *colour], plane),
    ]
    contrasts = [
        _contrast(specks, shares[:, material] ** 4, list(place * bins))
        for material, bins in ((0, 12), (1, 30), (1, 8))
    ]
    normals = unit(at_centres(parsed.evidence.normals, specks))
    return np.column_stack(
        [
            *(np.log((p + 0.004) / (1.004 - p)) for p in (a.clip(0, 1) for a in (shares, *polls))),
            *contrasts,
            roles,
            specks.colours[:, 0] / 100,
            (specks.colours[:, 0] - 235).clip(0) / 10,  # a lit lamp
            np.log(specks.roughness + 0.5),
            normals @ parsed.camera.axes[1],
            dot(normals, facing),
            np.exp(-np.abs(height[:, None] - [0.05, 0.9]) / 0.15),  # skirting boards, and upstands
        ]
    ).astype(np.float32)


def surfaces_at(labels: Array, specks: Superpixels) -> Array:
    return sampled(labels, transformed(scaling(specks.size, size_of(labels)), specks.centres))


def at_centres(values: Array, specks: Superpixels) -> Array:
    """(superpixels, channels), interpolated in a map of any size."""
    size = np.array(size_of(values))
    places = transformed(scaling(specks.size, size_of(values)), specks.centres).clip(0, size - 1)
    corner = np.floor(places)
    x, y = (places - corner).astype(np.float32).T[..., None]
    a, b, c, d = (sampled(values, corner + step) for step in ((0, 0), (1, 0), (0, 1), (1, 1)))
    return (a + x * (b - a)) * (1 - y) + (c + x * (d - c)) * y


def _contrast(specks: Superpixels, sureness: Array, place: list[Array]) -> Array:
    """How each colour differs from that of the sure parts of a material nearby, and how much those vary."""
    colours = specks.colours - specks.colours.mean(0)
    means = votes(np.column_stack([colours, colours[:, 0] ** 2]), (sureness + 1e-4) * specks.areas, place)
    difference, spread = colours - means[:, :3], np.sqrt((means[:, 3] - means[:, 0] ** 2).clip(1))
    hue = np.hypot(difference[:, 1], difference[:, 2])
    return np.column_stack([np.arcsinh(difference[:, 0] / 6), np.log(hue + 1), np.log(spread)])


def _on_walls(parsed: Parsed, specks: Superpixels, labels: Array) -> tuple[Array, Array, Array, Array]:
    """The nearest wall's plane, metres along it and above the floor where each ray meets it, and its normal."""
    camera, surfaces = parsed.camera, parsed.surfaces
    coarse = labels[::4, ::4]
    if (walls := np.array([s.role == Role.WALL for s in surfaces])[coarse]).any():
        coarse = nearest_filled(coarse, ~walls)
    wall = surfaces_at(coarse, specks)
    normals, offsets, planes = (
        np.array([getattr(s, n) for s in surfaces])[wall] for n in ("normal", "offset", "plane")
    )
    rays = camera.rays(transformed(scaling(specks.size, parsed.size), specks.centres))
    points = rays * (offsets / np.maximum(-dot(rays, normals), 0.03))[:, None] / parsed.rescaling
    along, height = dot(points, np.cross(camera.axes[1], normals)), points @ camera.axes[1]
    return planes, along.clip(-50, 50), (height + camera.height / parsed.rescaling).clip(-5, 15), normals
