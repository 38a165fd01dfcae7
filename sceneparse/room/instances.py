"""Which pixels show which object."""

from dataclasses import dataclass, replace

import cv2
import networkx as nx
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from sceneparse.core.classes import CATEGORIES, CHANNEL, CLASSES, FIXTURES
from sceneparse.core.geometry import Array, means_by_label, resized, resized_labels, sums_by_label
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import Kind, Role, Surface
from sceneparse.room.merging import SAME_OBJECT, Pieces, measure_pieces, merge_pieces
from sceneparse.room.names import numbered, part_name, shell_name
from sceneparse.room.samples import Samples

_THINGS = slice(CHANNEL[CATEGORIES[0]], CHANNEL[CATEGORIES[-1]] + 1)
_SAME_PIECE = 1.5
_CLASS_WEIGHT = 1.6  # so that pixels that are sure of two categories are further apart than those
_SEEDS = 250
_SPECK, _SMALLEST = 2e-4, 1.2e-3  # a piece, and an object, in whole photos
_MOST_PIECES = 200
_COMPASS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.float32)


@dataclass(frozen=True, eq=False)
class Instances:
    """Objects, numbered from the most pixels to the fewest.

    Attributes:
        labels: each sample's object, or -1.
        categories, names: of each object.
        owners: each surface's object, or -1.
    """

    labels: Array
    categories: list[str]
    names: list[str]
    owners: Array


def find_instances(parsed: Parsed, samples: Samples) -> Instances:
    """Pixels are clustered by embedding and class into pieces, and the pieces then joined into objects."""
    is_object = np.array([surface.role == Role.OBJECT for surface in parsed.surfaces])
    labels, pieces = find_pieces(parsed, samples)
    if pieces:
        labels = np.append(merge_pieces(pieces), -1)[labels]
        labels = _parted_at_corners(labels, samples)
    labels = _by_size(labels)
    count, surfaces = labels.max() + 1, len(parsed.surfaces)
    votes = np.bincount((samples.labels * (count + 1) + labels + 1).ravel(), minlength=surfaces * (count + 1))
    votes = votes.reshape(surfaces, -1) * np.append(0.3, np.ones(count))
    categories = ["other"] * count
    if samples.classes is not None and count:
        pooled = sums_by_label(labels[labels >= 0], samples.classes[labels >= 0][:, _THINGS], count)
        categories = [CATEGORIES[best] for best in pooled.argmax(1)]
    names = numbered([_word(category) for category in categories])
    return Instances(labels, categories, names, np.where(is_object, votes.argmax(1) - 1, -1))


def redrawn(instances: Instances, parsed: Parsed, samples: Samples) -> Instances:
    """The same objects on a finer grid, whose own pixels say where things end and the room begins."""
    labels = instances.labels.astype(np.int16)
    grown = np.where(labels < 0, cv2.dilate(labels, np.ones((3, 3), np.uint8)), labels)
    fine = np.where(_things(parsed, samples), resized_labels(grown, samples.size), -1)
    complete = np.bincount(fine.ravel() + 1, minlength=len(instances.names) + 1)[1:].all()
    return replace(instances, labels=fine if complete else resized_labels(labels, samples.size))


def _things(parsed: Parsed, samples: Samples) -> Array:
    if samples.classes is None:
        return np.array([surface.role == Role.OBJECT for surface in parsed.surfaces])[samples.labels]
    return samples.solid & (samples.share(*CATEGORIES) > 0.5)


def named_surfaces(parsed: Parsed, samples: Samples, instances: Instances) -> tuple[Surface, ...]:
    """The parse's surfaces, each with its `name` and `object`."""
    fixtures = dict.fromkeys(range(len(parsed.surfaces)), "")
    if samples.classes is not None:
        means = means_by_label(samples.labels, samples.classes, len(parsed.surfaces))
        doors = means_by_label(samples.labels, samples.doors, len(parsed.surfaces))[:, 0]
        fixtures = {i: CLASSES[row.argmax()] if row.max() > 0.6 else "" for i, row in enumerate(means)}
        fixtures |= dict.fromkeys(np.flatnonzero(doors > 0.6).tolist(), "door")

    def named(surface: Surface) -> Surface:
        normal, owner = samples.frame.axes @ surface.normal, int(instances.owners[surface.id])
        if owner >= 0:
            thing = _word(instances.categories[owner])
            alone = (instances.owners == owner).sum() == 1
            return replace(surface, name=part_name(thing, normal, surface.planar and not alone), object=owner)
        if surface.role != Role.MARGIN and surface is not parsed.floor and fixtures[surface.id] in FIXTURES:
            return replace(surface, name=fixtures[surface.id], object=None)
        shell = surface.role not in (Role.OBJECT, Role.MARGIN)
        return replace(surface, name=shell_name(surface.role, normal) if shell else str(surface.role), object=None)

    return tuple(map(named, parsed.surfaces))


def _word(category: str) -> str:
    return "object" if category == "other" else category


def find_pieces(parsed: Parsed, samples: Samples) -> tuple[Array, Pieces | None]:
    """Each pixel's piece of an object, or -1; and the pieces' sums, if there are any."""
    things = _things(parsed, samples)
    labels = np.full(things.shape, -1)
    if not things.any():
        return labels, None
    if parsed.evidence.instances is not None:
        embedding = resized(parsed.evidence.instances, samples.size)[things]
    else:
        groups = np.unique(_joined_surfaces(parsed, samples)[samples.labels[things]], return_inverse=True)[1]
        embedding = np.eye(groups.max() + 1, dtype=np.float32)[groups] * SAME_OBJECT
    if samples.classes is None:
        categories = np.broadcast_to(np.array(CATEGORIES) == "other", (len(embedding), len(CATEGORIES)))
    else:
        categories = samples.classes[things][:, _THINGS]
    labels[things] = _clusters(np.hstack([embedding, categories * np.float32(_CLASS_WEIGHT)]))
    labels = _connected(labels)
    kept = labels[things] >= 0
    return labels, measure_pieces(labels, samples, embedding[kept], categories[kept]) if kept.any() else None


def _joined_surfaces(parsed: Parsed, samples: Samples) -> Array:
    """With no embedding, the graph decides: convex and smooth borders join, and concave ones within a category."""
    kinds = np.full(len(parsed.surfaces), CHANNEL["other"])
    if samples.classes is not None:
        kinds = sums_by_label(samples.labels, samples.classes, len(kinds)).argmax(1)
    graph = nx.empty_graph(len(kinds))
    for (a, b), borders in parsed.borders.items():
        joining = {Kind.CONVEX, Kind.SMOOTH} | (
            {Kind.CONCAVE} if kinds[a] == kinds[b] != CHANNEL["other"] else set()
        )
        joined = sum(border.line.length * (1 if border.kind in joining else -0.5) for border in borders)
        if joined > 0 and parsed.surfaces[a].role == parsed.surfaces[b].role == Role.OBJECT:
            graph.add_edge(a, b)
    return connected_components(nx.to_scipy_sparse_array(graph))[1]


def _clusters(features: Array) -> Array:
    """Average linkage on a few pixels; all the others then go to the nearest centre."""
    seeds = features[np.random.default_rng(0).permutation(len(features))[:_SEEDS]]
    if len(seeds) < 2:
        return np.zeros(len(features), int)
    groups = fcluster(linkage(seeds, "average"), _SAME_PIECE, "distance") - 1
    centres = means_by_label(groups, seeds, groups.max() + 1).astype(np.float32)
    return (features @ centres.T - np.square(centres).sum(1) / 2).argmax(1)


def _connected(clusters: Array) -> Array:
    """The connected parts of the clusters. A speck goes to what surrounds it."""
    parts = label(clusters, background=-1, connectivity=1)
    sizes = np.bincount(parts.ravel())
    kept = sizes >= max(_SPECK * parts.size, np.sort(sizes)[-_MOST_PIECES:][0])
    kept[0] = True
    return np.where((parts > 0) & kept[parts].any(), (kept.cumsum() - 2)[nearest_filled(parts, ~kept[parts])], -1)


def _parted_at_corners(labels: Array, samples: Samples) -> Array:
    """Cabinets that run around a corner of the room become two objects, since one box would fill the corner."""
    labels, inside = labels.copy(), labels >= 0
    fitted = means_by_label(labels[inside], samples.share("cabinet", "shelves")[inside], labels.max() + 1)[:, 0]
    for number in np.flatnonzero(fitted > 0.5):
        mask = labels == number
        points, facing = samples.points[mask][:, :2], samples.normals[mask][:, :2] @ _COMPASS.T > 0.85
        first, second = np.argsort(-facing.mean(0))[:2]
        if facing[:, second].mean() > 0.08 and (first + second) % 2:
            # How far each point lies before each of the two fronts.
            a, b = (points @ _COMPASS[k] - np.median(points[facing[:, k]] @ _COMPASS[k]) for k in (first, second))
            if min(np.median(a[facing[:, second]]), np.median(b[facing[:, first]])) > 0.2:
                labels[mask] = np.where(a < np.maximum(b, 0.1), number, labels.max() + 1)
    return labels


def _by_size(labels: Array) -> Array:
    sizes = np.bincount(labels[labels >= 0])
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(np.where(sizes >= _SMALLEST * labels.size, ranks, -1), -1)[labels]
