"""How close a scene is to a frame's reference."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt

from sceneparse.core import dense
from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.geometry import (
    Array,
    degrees_between,
    resized_labels,
    sampled,
    scaling,
    size_of,
    sums_by_label,
    transformed,
    unit,
)
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import CONCAVE, OBJECT, Kind, Role
from sceneparse.learn.network.lessons import CREDIT
from sceneparse.learn.outline_metrics import DrawnOutlines
from sceneparse.learn.reference import Reference
from sceneparse.learn.relations import KINDS, reference_relations, reported_relations
from sceneparse.scene import Scene

FOUND = 0.5  # the IoU over which a surface has found a plane
_SIZEABLE = 0.012  # of the frame: a hundredth, and the rim that a plane gains when its seams are closed
_NAMED = CATEGORIES[:-1]
_SAMPLE = np.s_[::7]
_FOLD_STEP = 0.01  # between samples along a fold, in photo widths
_NORMALS, _PLANAR, _GAPS = SAMPLES = "normal errors", "normal errors on planes", "fold gaps"


def frame_counts(scene: Scene, reference: Reference, classes: Array | None, masks: bool) -> dict[str, Array]:
    """One frame's part in `summary`: plain arrays, which can be cached.

    Args:
        scene: the parse of the frame's photo.
        reference: its geometry, at any size.
        classes: its NYU-40 class labels at the photo's size, or None to leave out outlines and masks.
        masks: whether to score `scene.mask`, which takes longer than all the rest.

    Returns:
        Samples under the names in `SAMPLES`, and under every other name a numerator and a denominator.
    """
    parsed = scene._parsed
    counts = geometry_counts(parsed, reference)
    if classes is not None:
        drawn, is_object = DrawnOutlines(classes), np.array([s.role == Role.OBJECT for s in parsed.surfaces])
        counts |= drawn.border_counts(dense.label_map(parsed, size_of(classes)), is_object)
        for material, role in (("paint", Role.WALL), ("flooring", Role.FLOOR)) if masks else ():
            parts = (scene.mask(surface.id) for surface in parsed.surfaces if surface.role == role)
            counts |= drawn.mask_counts(material, sum(parts, np.zeros(classes.shape, np.float32)) > 0.5)
    return counts


def geometry_counts(parsed: Parsed, reference: Reference) -> dict[str, Array]:
    """Those of `frame_counts` that need only the reference."""
    valid = reference.valid
    labels, planes = dense.label_map(parsed, size_of(valid)), sizeable_planes(reference.planes)
    errors = normal_errors(dense.normal_map(parsed, labels), reference).astype(np.float16)
    planar = np.array([surface.planar for surface in parsed.surfaces])[labels]
    depth_errors = np.abs(dense.depth_map(parsed, labels)[valid] / reference.depth[valid] - 1)
    counts = {
        _NORMALS: errors[valid][_SAMPLE],
        _PLANAR: errors[planes >= 0][_SAMPLE],
        _GAPS: fold_gaps(parsed),
        "surfaces": np.array([len(parsed.surfaces), 1]),
        "depth error": np.array([depth_errors.mean(), 1] if valid.any() else [0, 0]),
        "planes called planar": _share(planar[planes >= 0]),
        "clutter called planar": _share(planar[valid & (planes < 0)]),
    }
    counts |= {"corners folded": _folded_corners(parsed, reference)} | _category_counts(parsed, labels, reference)
    if planes.max() >= 0:
        counts |= _plane_counts(parsed, labels, planes, reference)
    return counts


def summary(frames: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    """The figures of many `frame_counts`. Angles are in degrees, and a name that ends in % is a percentage.

    Plane recall, covering, depth error and surfaces are means over frames; the others pool pixels or
    relations. Outlines and masks appear if they were counted. A figure with nothing to count is NaN.
    """

    def pooled(name: str) -> Array:
        samples = np.concatenate([frame[name] for frame in frames]).astype(float)
        return samples if len(samples) else np.array([np.nan])

    def ratio(*names: str) -> float:
        above, below = sum((frame[n] for frame in frames for n in names if n in frame), np.zeros(2))
        return above / below if below else np.nan

    def f_score(name: str) -> float:
        recall, precision = np.nan_to_num([ratio(f"{name} recall"), ratio(f"{name} precision")])
        return 2 * recall * precision / max(recall + precision, 1e-12)

    figures = {
        "surfaces": ratio("surfaces"),
        "plane recall %": 100 * ratio("plane recall"),
        "covering": ratio("covering"),
        "relation recall %": 100 * ratio(*(f"{kind} recall" for kind in KINDS)),
        **{f"{kind} recall %": 100 * ratio(f"{kind} recall") for kind in KINDS},
        "relation precision %": 100 * ratio("relation precision"),
        "corners folded %": 100 * ratio("corners folded"),
        "categories IoU %": 100
        * (np.mean(seen) if (seen := [iou for name in _NAMED if (iou := ratio(name)) >= 0]) else np.nan),
        "normals mean": pooled(_NORMALS).mean(),
        "on planes mean": pooled(_PLANAR).mean(),
        "on planes median": np.median(pooled(_PLANAR)),
        "planes called planar %": 100 * ratio("planes called planar"),
        "clutter called planar %": 100 * ratio("clutter called planar"),
        "depth error %": 100 * ratio("depth error"),
        "fold gap 90th percentile %": 100 * np.percentile(pooled(_GAPS), 90),
    }
    counted = {name for frame in frames for name in frame}
    if "outlines recall" in counted:
        figures["outlines F %"] = 100 * f_score("outlines")
    for material in ("paint", "flooring"):
        if f"{material} IoU" in counted:
            figures[f"{material} IoU %"] = 100 * ratio(f"{material} IoU")
            figures[f"{material} edge F %"] = 100 * f_score(f"{material} edge")
    return {name: float(figure) for name, figure in figures.items()}


def fold_gaps(parsed: Parsed) -> Array:
    """At even steps along each fold of two planar surfaces, their difference in depth over the greater depth."""
    gaps = [np.zeros(0)]
    for pair, borders in parsed.borders.items():
        surfaces = [parsed.surfaces[number] for number in pair]
        folds = [border.line for border in borders if border.kind in (Kind.CONVEX, Kind.CONCAVE)]
        for line in folds if all(surface.planar for surface in surfaces) else ():
            rays = parsed.camera.rays(_along(line, parsed))
            a, b = (surface.depth_along(rays) for surface in surfaces)
            gaps.append(np.abs(a - b) / np.maximum(a, b))
    return np.concatenate(gaps).astype(np.float32)


def sizeable_planes(planes: Array, smallest: float = _SIZEABLE) -> Array:
    """The plane numbers, with -1 too for those under a share of the frame."""
    shares = np.bincount(planes.ravel() + 1) / planes.size
    return np.where(shares[planes + 1] >= smallest, planes, -1)


def normal_errors(normals: Array, reference: Reference) -> Array:
    """Degrees, at the reference's size."""
    return degrees_between(unit(resized_labels(normals, size_of(reference.valid))), unit(reference.normals))


def statistics(errors: Array) -> dict[str, float]:
    """The six figures of the paper's tables."""
    errors = errors.astype(float)
    summary = {"mean": errors.mean(), "median": np.median(errors), "RMSE": np.sqrt((errors**2).mean())}
    return summary | {f"% within {limit:g}": 100 * (errors < limit).mean() for limit in (11.25, 22.5, 30)}


def covering(labels: Array, reference: Reference) -> float:
    """Each plane's best IoU with a region, and each region's with a plane, averaged by area. NaN with no plane."""
    planes = sizeable_planes(reference.planes)
    if planes.max() < 0:
        return np.nan
    shared, iou = _overlaps(resized_labels(labels, size_of(planes)), planes)
    best = (iou.max(1, keepdims=True) + iou.max(0, keepdims=True)) / 2
    return float((best * shared).sum() / shared.sum())


def _overlaps(labels: Array, planes: Array) -> tuple[Array, Array]:
    """(planes, regions) twice: shared pixels, and IoU. Pixels on no plane count for nothing."""
    shape = planes.max() + 1, labels.max() + 1
    cells = np.ravel_multi_index((planes[planes >= 0], labels[planes >= 0]), shape)
    shared = np.bincount(cells, minlength=np.prod(shape, dtype=int)).reshape(shape)
    return shared, shared / (shared.sum(1, keepdims=True) + shared.sum(0) - shared).clip(1)


def _plane_counts(parsed: Parsed, labels: Array, planes: Array, reference: Reference) -> dict[str, Array]:
    shared, iou = _overlaps(labels, planes)
    plane_of = {surface: plane for plane, surface in np.argwhere(iou > FOUND).tolist()}
    (clear, allowed), reported = reference_relations(planes, reference), reported_relations(parsed, plane_of)
    return {
        "plane recall": np.array([len(plane_of) / shared.any(1).sum(), 1]),
        "covering": np.array([covering(labels, reference), 1]),
        "relation precision": _share([relation in allowed for relation in reported]),
    } | {f"{kind} recall": _share([r in reported for r in clear if r.kind == kind]) for kind in KINDS}


def _folded_corners(parsed: Parsed, reference: Reference) -> Array:
    """The length of border between two of the room's planes that is concave, of that along a true corner."""
    size, lengths = size_of(reference.valid), np.zeros(2)
    corners = (reference.edges[..., CONCAVE] > 0.3) & (reference.roles != OBJECT)
    near = distance_transform_edt(~corners) < _FOLD_STEP * size[0] if corners.any() else corners
    for pair, borders in parsed.borders.items():
        a, b = (parsed.surfaces[number] for number in pair)
        if all(s.planar and s.role != Role.OBJECT for s in (a, b)) and abs(a.normal @ b.normal) < 0.7:
            for border in borders:
                pixels = transformed(scaling(parsed.size, size), _along(border.line, parsed))
                lengths += np.array([border.kind == Kind.CONCAVE, 1]) * sampled(near, pixels).sum()
    return lengths


def _category_counts(parsed: Parsed, labels: Array, reference: Reference) -> dict[str, Array]:
    """Each surface takes the likeliest of its pooled classes, so mixing two things costs one of them."""
    if parsed.evidence.classes is None:
        return {}
    classes, true = parsed.evidence.classes, CREDIT.argmax(1)[reference.classes]
    said = sums_by_label(resized_labels(labels, size_of(classes)), classes, labels.max() + 1).argmax(1)[labels]
    scored = (reference.classes >= 0) & (true != CHANNEL["other"])
    both = ((name, said[scored] == CHANNEL[name], true[scored] == CHANNEL[name]) for name in _NAMED)
    return {name: np.array([(a & b).sum(), (a | b).sum()]) for name, a, b in both}


def _along(line: shapely.LineString, parsed: Parsed) -> Array:
    step = _FOLD_STEP * max(parsed.size)
    return shapely.get_coordinates(shapely.line_interpolate_point(line, np.arange(step / 2, line.length, step)))


def _share(hits: Array | Sequence[bool]) -> Array:
    return np.array([np.count_nonzero(hits), len(hits)])
