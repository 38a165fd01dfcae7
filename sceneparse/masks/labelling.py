"""What each superpixel shows: the model's odds, settled by minimum cuts that follow the photo's edges."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy.special import expit, log_expit, log_softmax

from sceneparse.core.classes import CHANNEL, CLASS_ROLES
from sceneparse.core.geometry import Array, resized, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.core.perceptron import Perceptron
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL, Role
from sceneparse.masks.features import MATERIALS, at_centres, features_of, is_carpeted, surfaces_at
from sceneparse.masks.superpixels import Adjacency, Superpixels

MASKS = "masks"  # the model's part
_FLOOR_OUTLINE, _WALL_OUTLINE = (2.0, 0.9), (1.5, 0.5)  # the blur in pixels, and the network's say
_POLYGONS_SAY, _OTHERS_SAY = 5, 4  # the most log odds, on whether a pixel is wall or ceiling
_BEYOND_DOUBT = 0.03  # with less of a bare material than this, not even plain colour all round paints a pixel
_CORNICE_STIFFNESS = 0.4  # wall and ceiling often meet with no edge between them
_LEDGE = (0.3, 0.8), (0, 5)  # how far a normal points up, and the log odds that this takes from wall and ceiling
_BOLDNESS = 0.4
_SURE = 40.0  # the log odds past which a pixel counts no more


def log_shares(parsed: Parsed, specks: Superpixels, labels: Array, weights: Mapping[str, Array]) -> Array:
    """(superpixels, 4): the log probability of bare floor, wall and ceiling, and of anything else."""
    surface = surfaces_at(labels, specks)
    shares = np.array([[s.role == role for role in MATERIALS] for s in parsed.surfaces], float)[surface]
    if parsed.evidence.classes is not None:
        logs = judged(features_of(parsed, specks, labels), weights)
        # The network wavers between wall and ceiling on a slope or a beam. The polygons have a straight fold.
        odds = (logs[:, WALL] - logs[:, CEILING]).clip(-_OTHERS_SAY, _OTHERS_SAY)
        odds += _POLYGONS_SAY * (shares[:, WALL] - shares[:, CEILING])
        either = np.logaddexp(logs[:, WALL], logs[:, CEILING])
        logs[:, WALL], logs[:, CEILING] = either + log_expit(odds), either + log_expit(-odds)
        upward = at_centres(parsed.evidence.normals, specks) @ parsed.camera.axes[1]
        logs[:, [WALL, CEILING]] -= np.interp(upward, *_LEDGE)[:, None]
        return logs
    if parsed.evidence.bare is not None:
        shares *= _relative_bareness(at_centres(parsed.evidence.bare[..., None], specks), surface)
    return np.log(np.column_stack([shares, 1 - shares.sum(1)]).clip(1e-4))


def judged(features: Array, weights: Mapping[str, Array]) -> Array:
    """`log_shares` from the perceptron, tempered by the network, which has learned from many more rooms."""
    bare, (trust, *biases) = expit(features[:, :OBJECT].astype(np.float32)), weights["blend"]
    network = np.log(np.column_stack([bare, 1 - bare.sum(1)]).clip(0.004))
    logs = trust * Perceptron(weights, "material")(features) + (1 - trust) * network
    logs[:, [FLOOR, WALL]] += biases
    logs[:, OBJECT] += _SURE * (bare.sum(1) < _BEYOND_DOUBT)
    return log_softmax(logs, axis=1)


def materials_of(logs: Array, specks: Adjacency, weights: Mapping[str, Array]) -> Array:
    """Each superpixel's column of `log_shares`."""
    costs = outline_costs(specks.contrasts, weights) * specks.lengths

    def cut(odds: Array, among: Array, stiffness: float = 1) -> Array:
        gains = np.where(among, odds.clip(-_SURE, _SURE) * specks.areas, 0)
        return among & specks.cut(gains, stiffness * costs * among[specks.pairs].all(1))

    overhead = np.logaddexp(logs[:, WALL], logs[:, CEILING])
    floor = cut(_emboldened(logs[:, FLOOR] - np.logaddexp(overhead, logs[:, OBJECT])), np.ones(len(logs), bool))
    bare = cut(overhead - logs[:, OBJECT], ~floor)
    wall = cut(logs[:, WALL] - logs[:, CEILING], bare, _CORNICE_STIFFNESS)
    return np.select([floor, wall, bare], [FLOOR, WALL, CEILING], OBJECT)


def smoothed(materials: Array, parsed: Parsed) -> Array:
    """A map of materials without the superpixels' jagged steps. Right at an outline the network has a say."""
    if (classes := parsed.evidence.classes) is None:
        return materials
    floor, wall, ceiling, rug = (classes[..., CHANNEL[name]] for name in ("floor", "wall", "ceiling", "rug"))

    def settled(now: Array, share: Array, blur: float, say: float) -> Array:
        return cv2.GaussianBlur(now.astype(np.float32), (0, 0), blur) + say * (resized(share, size_of(now)) - 0.5)

    sides = (materials == WALL).astype(np.float32) - (materials == CEILING)
    is_floor = settled(materials == FLOOR, floor + rug * is_carpeted(classes), *_FLOOR_OUTLINE) > 0.5
    is_overhead = settled(sides != 0, wall + ceiling, *_WALL_OUTLINE) > 0.5
    overhead = np.where(cv2.GaussianBlur(sides, (0, 0), _FLOOR_OUTLINE[0]) > 0, np.int8(WALL), np.int8(CEILING))
    return np.where(is_floor, np.int8(FLOOR), np.where(is_overhead, overhead, np.int8(OBJECT)))


def outline_costs(contrasts: Array, weights: Mapping[str, Array]) -> Array:
    """In log odds, for each pixel of an outline's length: dear across plain colour, and cheap along an edge."""
    dearest, contrast = weights["outline"]
    return dearest / (1 + (contrasts / contrast) ** 2)


def objects_of(parsed: Parsed, specks: Superpixels, labels: Array, weights: Mapping[str, Array]) -> Array:
    """True for the superpixels of the objects' surfaces."""
    inside = np.array([s.role == Role.OBJECT for s in parsed.surfaces])[surfaces_at(labels, specks)]
    share, graph = inside.astype(float), specks.adjacency
    if parsed.evidence.classes is not None:
        # Within its polygon a picture or a door is the object too; beside it, only furniture is.
        classes, near = at_centres(parsed.evidence.classes, specks), inside.copy()
        for _ in range(2):
            near[graph.pairs[near[graph.pairs].any(1)]] = True
        own, furniture = classes[:, CHANNEL["ceiling"] + 1 :], classes[:, np.equal(CLASS_ROLES, OBJECT)]
        share = np.where(inside, own.sum(1), furniture.sum(1) * near).clip(0, 1)
    gains = np.log((share + 1e-4) / (1.0001 - share)) * specks.areas
    return graph.cut(gains, outline_costs(graph.contrasts, weights) * graph.lengths)


def _emboldened(odds: Array) -> Array:
    """So that what is surely floor outweighs its long outline, as between the legs of a chair."""
    return odds * (1 + _BOLDNESS * odds.clip(0))


def _relative_bareness(bare: Array, surface: Array) -> Array:
    """`bare` over its level on the barest tenth of each surface, which a carpet or a tiled wall keeps low."""
    levels = np.ones(surface.max() + 1)
    for number in np.unique(surface):
        levels[number] = max(0.1, np.percentile(bare[surface == number], 90))
    return np.minimum(bare / levels[surface, None], 1)
