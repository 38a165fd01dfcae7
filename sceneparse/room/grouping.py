"""Surfaces, joined into objects by a logistic model of whether two belong together."""

from collections.abc import Iterable, Mapping

import numpy as np

from sceneparse.core.classes import CATEGORIES, CHANNEL, FIXTURES
from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import Role
from sceneparse.room.survey import SeenSurface, Survey

Joins = Mapping[tuple[int, int], tuple[float, float]]  # by two surfaces: their log odds, and its weight
EMBEDDING_FEATURES = ("embedding distance",)
CLASS_FEATURES = ("same category", "both other", "both chairs", "both upholstered", "both cabinets", "oversize")
JOIN_FEATURES = (
    *EMBEDDING_FEATURES, *CLASS_FEATURES, "constant", "bordering", "convex", "concave", "occluding", "smooth",
    "gap", "overlap", "smaller size",
)  # fmt: skip
# There are weights for evidence with every map, with no embedding of objects, and with no classes either.
UNUSED_FEATURES = (0, len(EMBEDDING_FEATURES), len(EMBEDDING_FEATURES) + len(CLASS_FEATURES))
_THINGS, _FIXTURES = [CHANNEL[name] for name in CATEGORIES], [CHANNEL[name] for name in FIXTURES]
_REACH = 0.6  # metres between two surfaces of one object, where something hides what joins them
_TYPICAL_WEIGHT = 0.01  # steradians


def is_thing(surface: SeenSurface) -> bool:
    """Whether it shows an object, and not a curtain or a door that stands open."""
    return surface.role == Role.OBJECT and surface.classes[_THINGS].sum() >= surface.classes[_FIXTURES].sum()


def category_of(surfaces: Iterable[SeenSurface]) -> str:
    votes = np.sum([surface.classes[_THINGS] * surface.weight for surface in surfaces], 0)
    votes[CATEGORIES.index("other")] /= 2  # loose things lie on furniture, and share its surfaces
    return CATEGORIES[votes.argmax()] if votes.any() else "other"


def join_features(survey: Survey, sizes: Array) -> tuple[Array, Array, Array]:
    """The pairs of one photo's surfaces that border or lie close, their `JOIN_FEATURES`, and their weights.

    Args:
        sizes: (categories, 2) the usual width and length of each.
    """
    things = [surface for surface in survey.surfaces.values() if is_thing(surface)]
    if len(things) < 2:
        return np.zeros((0, 2), int), np.zeros((0, len(JOIN_FEATURES))), np.zeros(0)
    ids, weights = np.array([s.id for s in things]), np.array([s.weight for s in things])
    centres = np.array([s.points.places.mean(0) for s in things])
    halves = np.array([s.points.places.std(0) for s in things]) * 3**0.5  # as of evenly filled boxes
    categories = np.array([s.classes[_THINGS] for s in things]) + 1e-6
    categories /= categories.sum(1, keepdims=True)
    spans = np.zeros((len(things), len(things), 4))
    for i, j in np.ndindex(spans.shape[:2]):
        if survey.graph.has_edge(ids[i], ids[j]):
            spans[i, j] = survey.graph.edges[ids[i], ids[j]]["spans"]
    apart = np.abs(centres[:, None] - centres) - halves[:, None] - halves
    gaps = np.linalg.norm(apart.clip(0), axis=-1)
    a, b = np.nonzero(np.triu(spans.any(-1) | (gaps < _REACH), 1))
    pairs = [(things[i].instance, things[j].instance) for i, j in zip(a, b, strict=True)]
    distances = np.array([np.nan if p is None or q is None else np.linalg.norm(p - q) for p, q in pairs])
    smaller, larger = np.minimum(weights[a], weights[b]), np.where(weights[a] > weights[b], a, b)
    both = np.maximum(centres[a] + halves[a], centres[b] + halves[b]) - np.minimum(
        centres[a] - halves[a], centres[b] - halves[b]
    )
    shared = dict(zip(CATEGORIES, (categories[a] * categories[b]).T, strict=True))
    within = (-apart[a, b] + 0.1) / (2 * np.minimum(halves[a], halves[b]) + 0.1)
    bordering = spans[a, b].any(-1)
    features = [
        distances.clip(0, 4),
        np.sqrt(categories[a] * categories[b]).sum(1) ** 2,
        shared["other"],
        shared["chair"],
        shared["bed"] + shared["sofa"],
        shared["cabinet"] + shared["shelves"],
        np.log((np.hypot(*both[:, :2].T) / (categories[larger] @ np.hypot(*sizes.T))).clip(1, 7)),
        np.ones(len(a)),
        bordering,
        *np.tanh(spans[a, b] / np.sqrt(smaller)[:, None]).T,
        gaps[a, b].clip(0, 1),
        within[:, :2].clip(0, 1).prod(1),
        np.log(smaller / _TYPICAL_WEIGHT),
    ]
    return np.column_stack([ids[a], ids[b]]), np.column_stack(features), np.sqrt(smaller) * (1 + 2 * bordering)


def joins_of(survey: Survey, weights: Mapping[str, Array]) -> Joins:
    pairs, features, trust = join_features(survey, weights["sizes"])
    classless = (features[:, JOIN_FEATURES.index("both other")] > 0.999).all()
    odds = dot(np.nan_to_num(features), weights["joins"][np.isnan(features[:, 0]) * (1 + classless)])
    return dict(zip(map(tuple, pairs.tolist()), zip(odds.tolist(), trust.tolist(), strict=True), strict=True))


def grouped(survey: Survey, joins: Joins) -> list[tuple[int, ...]]:
    """The surfaces of each object, with the largest first. Groups join while their mean odds are for it."""
    groups = {number: [number] for number, surface in survey.surfaces.items() if is_thing(surface)}
    sums: dict[int, dict[int, tuple[float, float]]] = {number: {} for number in groups}
    for (a, b), (odds, weight) in joins.items():
        if a in groups and b in groups:
            sums[a][b] = sums[b][a] = odds * weight, weight
    while True:
        best = max(((t / w, a, b) for a, row in sums.items() for b, (t, w) in row.items() if t > 0), default=None)
        if best is None:
            break
        _, host, guest = best
        groups[host] += groups.pop(guest)
        for other, (total, weight) in sums.pop(guest).items():
            del sums[other][guest]
            if other != host:
                before = sums[host].get(other, (0.0, 0.0))
                sums[host][other] = sums[other][host] = total + before[0], weight + before[1]
    members = [tuple(sorted(group)) for group in groups.values()]
    return sorted(members, key=lambda group: -sum(survey.surfaces[number].weight for number in group))
