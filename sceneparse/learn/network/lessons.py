"""A photo with all that the network is to learn from it, pixel for pixel."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from sceneparse.core.classes import CATEGORIES, CHANNEL, CLASSES
from sceneparse.core.geometry import Array, dot, means_by_label, pixel_rays, resized, resized_labels, size_of, unit
from sceneparse.core.raster import nearest_filled, renumbered
from sceneparse.learn.cache import cached_reference, fingerprint, stored
from sceneparse.learn.dataset import Frame
from sceneparse.learn.reference import UNKNOWN, Reference, certain_classes, with_edges

# What each NYU-40 class may be, best first.
_NYU = (
    "wall", "floor", "cabinet", "bed", "chair", "sofa", "table", "door", "window", "shelves",
    "picture", "cabinet", "window", "table", "shelves", "curtain", "cabinet", "other", "mirror", "rug", "other",
    "ceiling", "other shelves", "fridge", "television", "other picture", "other", "curtain", "other", "picture",
    "person", "cabinet", "toilet", "sink", "lamp", "bathtub", "other", "other trim", "other table cabinet chair",
    "other lamp picture", "wall trim", "door trim", "window trim",
)  # fmt: skip
_UNLABELLED_ROW, _TRIMMED_ROWS = 39, {0: 40, 7: 41, 8: 42}  # NYU's walls, doors and windows include their trim
_SECOND_BEST, _UNLABELLED, _MAYBE_TRIM = 0.4, 0.1, 0.9
_TRIM_METRES = 0.14
_BESIDE_TRIM = [CHANNEL[name] for name in ("floor", "rug", "ceiling", "door", "window")]
_RIM = 0.005  # how far a sensor's edges are from drawn ones, in photo widths
_SMALLEST_INSTANCE = 3e-4  # of the photo
_SIZEABLE_PLANE = 0.01


def _credit() -> Array:
    rows = np.zeros((len(_NYU), len(CLASSES)), np.float32)
    for row, names in zip(rows, _NYU, strict=True):
        best, *others = (CHANNEL[name] for name in names.split())
        row[best], row[others] = 1, _SECOND_BEST
    rows[_UNLABELLED_ROW] = rows[_UNLABELLED_ROW].clip(_UNLABELLED)  # it also holds whatever nobody labelled
    rows[list(_TRIMMED_ROWS.values()), CHANNEL["trim"]] = _MAYBE_TRIM
    return np.vstack([rows, np.eye(len(CLASSES)), np.ones(len(CLASSES))]).astype(np.float32)


# What each class earns under each label: NYU's, then our own exact ones, and last `UNKNOWN`.
CREDIT, EXACT_ROWS = _credit(), len(_NYU)
_IS_THING = np.append(CREDIT[:-1].argmax(1) >= len(CLASSES) - len(CATEGORIES), False)


@dataclass(frozen=True)
class Lesson:
    """Maps of the image's size."""

    image: Array
    K: Array
    valid: Array  # whether the geometry is known
    depth: Array
    normals: Array
    surfaces: Array  # a number for each plane, or heap of clutter; `UNKNOWN` if a model gave the geometry
    planarity: Array
    edges: Array  # (height, width, 3), out of 255: convex, concave and occluding, as broad as a sensor's
    kinds: Array  # the same, spread out so that it reaches the border between two surfaces
    labels: Array  # rows of `CREDIT`
    instances: Array  # a number for each object or opening; 0 on the bare room


# The maps that a view's targets are drawn from, and their widths.
CHANNELS = dict.fromkeys(("valid", "depth", "surfaces", "planarity", "labels", "instances"), 1)
CHANNELS |= dict.fromkeys(("normals", "edges", "kinds"), 3)


def frame_lesson(frame: Frame, cache: Path) -> Path:
    """Stores a frame's lesson. Its geometry is moved onto the outlines that people drew."""

    def compute() -> dict[str, Array]:
        image, classes = frame.image(), frame.classes()
        labels = np.full(image.shape[:2], UNKNOWN) if classes is None else certain_classes(classes)
        instances = _drawn_instances(labels)
        if (labels != UNKNOWN).any():
            labels, instances = (nearest_filled(a, labels == UNKNOWN) for a in (labels, instances))
        reference = cached_reference(frame, cache)
        labels = _with_trim(labels, resized(reference.depth, size_of(image)) / frame.K[0, 0])
        return _lesson(image, frame.K, reference, labels, instances, _RIM)

    return stored(cache / "lessons" / f"{fingerprint(frame)}.npz", compute)


def rendered_lesson(number: int, cache: Path, seed: int) -> Path:
    """Stores the lesson of a rendered room."""

    def compute() -> dict[str, Array]:
        from sceneparse.learn.furnished.views import stored_view

        with np.load(stored_view(number, cache, seed)) as view:
            K, depth, unknown = view["K"], view["depth"], np.full(view["depth"].shape, UNKNOWN)
            geometry = depth > 0, depth.clip(0.05), view["normals"].astype(np.float32), view["planes"].astype(int)
            reference = with_edges(K, *geometry, unknown, unknown, unknown)
            return _lesson(view["image"], K, reference, view["classes"] + EXACT_ROWS, view["instances"], 0)

    return stored(cache / "lessons" / f"rendered-{seed}-{number}.npz", compute)


def _with_trim(labels: Array, metres_per_pixel: Array) -> Array:
    """Allows trim along the rim of a door or window, and where a wall meets those, the floor or the ceiling."""
    classes, trimmed = CREDIT.argmax(1)[labels], labels.copy()
    for row, new_row in _TRIMMED_ROWS.items():
        own = classes == CREDIT[row].argmax()
        beside = np.isin(classes, _BESIDE_TRIM) if row == 0 else ~own
        reach = cv2.distanceTransform((~beside).view(np.uint8), cv2.DIST_L2, 3)
        trimmed[(labels == row) & (reach < _TRIM_METRES / metres_per_pixel)] = new_row
    return trimmed


def _drawn_instances(labels: Array) -> Array:
    """Unlabelled seams part most objects of one class from each other."""
    parts = label(labels, background=UNKNOWN, connectivity=1)
    bare = CREDIT.argmax(1)[labels] <= CHANNEL["ceiling"]
    return np.where(
        bare, 0, np.where(np.bincount(parts.ravel())[parts] < _SMALLEST_INSTANCE * parts.size, -1, parts)
    )


def _lesson(image: Array, K: Array, reference: Reference, labels: Array, instances: Array, rim: float) -> dict:
    size, things = size_of(image), _IS_THING[labels]
    sources = resized_labels(np.arange(reference.depth.size).reshape(reference.depth.shape), size)
    valid = reference.valid.flat[sources]
    if reach := round(rim * size[0]):
        # Near an outline, each side takes the geometry of its own inside.
        regions, disc = (instances + 1).astype(np.uint16), np.ones((2 * reach + 1,) * 2, np.uint8)
        near = cv2.erode(regions, disc) != cv2.dilate(regions, disc)
        own = nearest_filled(regions, near) == regions
        sources, valid = np.where(own, nearest_filled(sources, near), sources), valid & own
    planes = reference.planes.flat[sources]
    sizes = np.bincount(planes.ravel() + 1) / planes.size
    coplanar = _coplanar_groups(reference).flat[sources]
    surfaces = np.where(planes >= 0, 2 * coplanar + things, 2 * coplanar.max() + 3 + instances.astype(int))
    spread = cv2.dilate(reference.edges.astype(np.float32), np.ones((7, 7), np.uint8))
    edges = cv2.GaussianBlur(reference.edges.astype(np.float32), (0, 0), 1.0) * 1.3
    edges, spread = ((resized(a, size).clip(0, 1) * 255).astype(np.uint8) for a in (edges, spread))
    lesson = Lesson(
        image,
        K,
        valid & reference.valid.flat[sources],
        reference.depth.flat[sources].astype(np.float16),
        reference.normals.reshape(-1, 3)[sources].astype(np.float16),
        renumbered(surfaces).astype(np.int16),
        ((sizes / _SIZEABLE_PLANE).clip(max=1)[planes + 1] * (planes >= 0)).astype(np.float16),
        edges,
        spread,
        labels.astype(np.int8),
        instances.astype(np.int16),
    )
    return vars(lesson)


def _coplanar_groups(reference: Reference) -> Array:
    """One number for the pieces of a wall on both sides of a lamp."""
    patches = renumbered(reference.planes + 1)
    points = pixel_rays(reference.K, size_of(patches)) * reference.depth[..., None]
    means = means_by_label(patches, np.dstack([reference.normals, points]), patches.max() + 1)
    normal, centre = unit(means[:, :3]), means[:, 3:]
    gap = np.abs(dot(normal[:, None], centre[:, None] - centre)) / centre[:, 2].clip(0.1)
    joined = (normal @ normal.T > 0.99) & (np.maximum(gap, gap.T) < 0.018)
    joined[0] = joined[:, 0] = False
    return connected_components(joined, directed=False)[1][patches]
