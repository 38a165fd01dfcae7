"""The state of a scan, and what one more frame does to it.

A bounded set of keyframes holds the geometry. Any other frame only votes: on which nodes are one, on their
borders, and on which points are still there.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import binary_erosion

from sceneparse.core.geometry import Array, unit
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed
from sceneparse.photo import Photo
from sceneparse.room.frame import plan_frame
from sceneparse.room.grouping import joins_of
from sceneparse.room.sampling import survey_of
from sceneparse.scan.frames import frame_of
from sceneparse.scan.keyframes import MOST_BELIEF, NONE, Keyframe, Overlap, overlap_of, overlapping
from sceneparse.scan.merging import merge_nodes
from sceneparse.scan.nodes import IN_FRONT, KINDS, ODDS, TAKEN_FOR, TRUST, Node, Nodes
from sceneparse.scan.scales import Tie, fixed, overlapped, solve_scales, surest
from sceneparse.scan.shapes import FACET, shapes_of
from sceneparse.scan.triangulation import Fixes, correct_depth, triangulated

MOST_KEYFRAMES = 96
_NEIGHBOURS, _MATCHED, _OVERLAPPED = 12, 6, 4  # keyframes with which a new frame trades votes, points and scales
# In log depth, without and with a sensor:
_ALIKE = 0.25, 0.05  # two frames may be showing one thing
_AGREED = 0.08, 0.04  # they put it in one place
_THROUGH = 0.08, 0.06  # one sees past it
_BETTER = 1.5  # times as sharp a view, to be worth keeping for that alone
_NOVEL = 0.1  # of a frame, that makes it a keyframe
_LARGE = 0.015  # of a frame; so does this much of a new surface, or of what a thing that has gone used to hide
_SPECK = 0.0025  # steradians; a surface this small starts no node
BELIEVED = 0.3  # of a node's points, or it is dropped
_STRAY = 1.5 * FACET  # a smaller node that no other frame confirms joins what they show in its place
_IRREPLACEABLE = 0.3  # of a keyframe that it alone showed, for its loss to be worth a doubt
_STILL = 0.05  # of the distance to what it sees, that a camera may move and still only be turning
_UPRIGHT = np.cos(np.radians(12))
_JOIN_PIXELS = 3000


@dataclass(eq=False)
class Fusion:
    """Attributes:
    metric: whether the poses are known to be in metres.
    known_axes: the room's directions in the world, if they are known, one to a row: up, or all three with up last.
    camera_height: metres, if known. It sets the scale where the poses do not.
    poses: for each photo, from its camera frame to the world.
    views: how many were added, and `next_id` is that of the next node.
    metre: in the poses' lengths.
    scale_error: as far as the poses and the scenes tell.
    overflowed: whether a keyframe had to go although no other showed much of what it did.
    room_weights: as on a parse.
    """

    metric: bool = True
    known_axes: Array | None = None
    camera_height: float | None = None
    poses: list[Array | None] = field(default_factory=list)
    keyframes: list[Keyframe] = field(default_factory=list)
    ties: list[Tie] = field(default_factory=list)
    nodes: Nodes = field(default_factory=Nodes)
    views: int = 0
    next_id: int = 0
    metre: float = 1.0
    scale_error: float = 1.0
    overflowed: bool = False
    room_weights: Mapping[str, Array] | None = None

    @property
    def weights(self) -> Mapping[str, Array]:
        return self.room_weights or Model.open().arrays("room")

    @property
    def up(self) -> Array:
        """The mean of the keyframes' own guesses that agree with most others."""
        if self.known_axes is not None:
            return self.known_axes[-1]
        ups = np.array([key.pose[:3, :3] @ key.frame.camera.axes[1] for key in self.keyframes])
        trust = np.array(
            [(0.05 + k.frame.reliability) * (2 if k.frame.floor_height else 1) for k in self.keyframes]
        )
        support = (ups @ ups.T > _UPRIGHT) * trust
        return unit(support[support.sum(1).argmax()] @ ups)

    @property
    def is_still(self) -> bool:
        """Whether the camera only turned."""
        eyes = np.array([key.eye for key in self.keyframes])
        reach = np.median([key.scale * key.frame.usual_depth for key in self.keyframes])
        return bool(np.linalg.norm(eyes - eyes.mean(0), axis=1).max() < _STILL * reach)

    def add_view(self, parsed: Parsed, photo: Photo | None, pose: Array, first_surface: int = 0) -> None:
        """A view of the last photo of `poses`. Its surfaces are counted from `first_surface` in sightings."""
        frame = frame_of(parsed, photo)
        self.room_weights = self.room_weights or parsed.own_parts.get("room")
        ids = np.where(frame.patches[:, 0] > 0, self.next_id + np.arange(len(frame.roles)), NONE)
        scale = float(np.median([key.scale for key in self.keyframes[-5:]] or [1]))
        belief, rivals = np.ones(frame.labels.size, np.int8), np.full(frame.labels.size, NONE, np.int32)
        new = Keyframe(
            frame, self.views, len(self.poses) - 1, pose, scale, ids, belief, rivals, belief.astype(np.float16)
        )
        self.views += 1
        neighbours = overlapping(new, self.keyframes, _NEIGHBOURS)
        self.keyframes.append(new)
        self._scale(new, neighbours)
        for surface in np.flatnonzero(ids != NONE).tolist():
            self.nodes[int(ids[surface])] = Node(int(ids[surface]), [(new.photo, first_surface + surface)])
        self._vote_on_borders(parsed, ids)
        overlaps = [(key, overlap_of(new, key), overlap_of(key, new)) for key in neighbours]
        self._vote_on_identity(new, overlaps)
        self._rename(merge_nodes(self.nodes, shapes_of(self.keyframes), ids[ids != NONE].tolist()))
        self._count_misses(new, overlaps)
        if not self._vote_on_points(new, overlaps):
            self._forget(new)
        elif len(self.keyframes) > MOST_KEYFRAMES:
            least = min(self.keyframes[:-1], key=lambda key: key.frame.weights @ key.owned)
            self.overflowed |= bool(least.owned.mean() > _IRREPLACEABLE)
            self._forget(least)
        self._drop_unfounded()
        self._number_new_nodes()

    def _scale(self, new: Keyframe, neighbours: list[Keyframe]) -> None:
        """Gives the new frame its scale, corrects the others', and then each one's depth near its fixed points."""
        fixes: list[Fixes] = []
        if not (self.metric and new.frame.is_measured):
            fixes = [own for key in neighbours[:_MATCHED] for own in triangulated(new, key)]
            self.ties = surest(self.ties + [fixed(own) for own in fixes])
            self._solve()  # overlaps can be measured only at about the right scale
            self.ties += [tie for key in neighbours[:_OVERLAPPED] for tie in overlapped(new, key)]
        self._solve()
        for key in (new, *neighbours):
            if not key.frame.is_measured and (own := [found for found in fixes if found.key is key]):
                correct_depth(key, own)

    def _solve(self) -> None:
        scales, self.metre, self.scale_error = solve_scales(
            self.keyframes, self.ties, self.up, self.metric, self.is_still
        )
        for key, scale in zip(self.keyframes, scales.tolist(), strict=True):
            key.scale = scale

    def _vote_on_borders(self, parsed: Parsed, ids: Array) -> None:
        node_of = {surface: node for surface, node in enumerate(ids.tolist()) if node != NONE}
        for pair, borders in parsed.borders.items():
            for (a, b), border in ((ends, border) for ends in (pair, pair[::-1]) for border in borders):
                if a in node_of and b in node_of:
                    votes, span = (
                        self.nodes.votes(node_of[a], node_of[b]),
                        border.line.length / parsed.camera.K[0, 0],
                    )
                    votes[KINDS.index(border.kind)] += span
                    votes[IN_FRONT] += span * (border.front == a)
        survey = survey_of(parsed, plan_frame(parsed), _JOIN_PIXELS)
        for pair, (odds, trust) in joins_of(survey, self.weights).items():
            for a, b in (pair, pair[::-1]) if node_of.keys() >= set(pair) else ():
                self.nodes.votes(node_of[a], node_of[b])[[ODDS, TRUST]] += odds * trust, trust

    def _vote_on_identity(self, new: Keyframe, overlaps: list[tuple[Keyframe, Overlap, Overlap]]) -> None:
        """Each node learns which nodes the other frames show in its place."""
        columns = []
        for key, outward, inward in overlaps:
            for source, target, overlap in ((new, key, outward), (key, new, inward)):
                alike = np.abs(overlap.excess) < _tolerance(_ALIKE, source, target, overlap)
                rows = overlap.rows[alike & (source.belief[overlap.rows] > 0)]
                pixels = overlap.pixels[alike & (source.belief[overlap.rows] > 0)]
                columns.append((source.pixel_nodes[rows], target.pixel_nodes[pixels], source.frame.weights[rows]))
        if not columns:
            return
        own, theirs, weights = map(np.concatenate, zip(*columns, strict=True))
        known = (own != NONE) & (theirs != NONE)
        keys, rows = np.unique(own[known] << 32 | theirs[known], return_inverse=True)
        for key, weight in zip(keys.tolist(), np.bincount(rows, weights[known]).tolist(), strict=True):
            a, b = divmod(key, 1 << 32)
            self.nodes[a].checked += weight
            self.nodes.votes(a, b)[TAKEN_FOR] += weight

    def _count_misses(self, new: Keyframe, overlaps: list[tuple[Keyframe, Overlap, Overlap]]) -> None:
        """For nodes that one frame alone has shown. A frame that has most of one in clear view misses it."""
        for key, outward, inward in overlaps:
            for source, overlap in ((new, outward), (key, inward)) if key.photo != new.photo else ():
                labels, count = source.frame.labels.ravel(), len(source.nodes)
                clear = np.bincount(labels[overlap.rows[overlap.excess < _ALIKE[0]]], minlength=count)
                for number in set(source.nodes[2 * clear > np.bincount(labels, minlength=count)].tolist()) - {
                    NONE
                }:
                    self.nodes[number].missed += 1

    def _vote_on_points(self, new: Keyframe, overlaps: list[tuple[Keyframe, Overlap, Overlap]]) -> bool:
        """Updates what is believed, and which frame shows each point best. True if `new` is worth keeping."""
        sharpness, votes = _sharpness(new), np.zeros(len(new.belief), int)
        (covered, revealed), outdone = np.zeros((2, len(votes)), bool), []
        for key, outward, inward in overlaps:
            theirs = _sharpness(key)
            agreed, through = _verdicts(key, new, inward)
            revealed[inward.pixels[through]] = True
            believed = key.belief[inward.rows] + agreed - through.astype(int)
            key.belief[inward.rows] = believed.clip(-MOST_BELIEF, MOST_BELIEF)
            rows = inward.rows[agreed & (sharpness[inward.pixels] > theirs[inward.rows])]
            outdone.append((key, rows[key.rivals[rows] == NONE]))
            agreed, through = _verdicts(new, key, outward)
            agreed &= (key.belief[outward.pixels] >= 0) & (key.pixel_nodes[outward.pixels] != NONE)
            votes[outward.rows] += agreed - through.astype(int)
            rows, pixels = outward.rows[agreed], outward.pixels[agreed]
            covered[rows[_BETTER * theirs[pixels] >= sharpness[rows]]] = True
            new.rivals[rows[(theirs[pixels] >= sharpness[rows]) & (key.belief[pixels] > 0)]] = key.serial
        new.belief[:] = (1 + votes).clip(0, MOST_BELIEF)
        if _repeats(new, overlaps):
            return False
        shares = new.frame.weights / new.frame.weights.sum()
        fresh = np.bincount((new.pixel_nodes - self.next_id + 1).clip(0), shares)[1:]
        if shares @ ~covered < _NOVEL and max([shares @ (revealed & ~covered), *fresh]) < _LARGE:
            return False
        for key, rows in outdone:
            key.rivals[rows] = new.serial
        return True

    def _rename(self, names: dict[int, int]) -> None:
        for key in self.keyframes if names else ():
            key.nodes = np.array([names.get(number, number) for number in key.nodes.tolist()])

    def _forget(self, gone: Keyframe) -> None:
        self.keyframes.remove(gone)
        self.ties = [tie for tie in self.ties if gone.serial not in (tie.a, tie.b)]
        for key in self.keyframes:
            key.rivals[key.rivals == gone.serial] = NONE

    def _drop_unfounded(self) -> None:
        """Drops nodes that no keyframe shows or that were seen through, and new ones that are only specks."""
        nodes = np.concatenate([key.nodes for key in self.keyframes])
        shown = np.concatenate([key.frame.patches[:, 0] for key in self.keyframes])
        believed = np.concatenate(
            [
                np.bincount(k.frame.labels.ravel(), k.frame.weights * (k.belief >= 0), len(k.nodes))
                for k in self.keyframes
            ]
        )
        numbers, rows = np.unique(nodes, return_inverse=True)
        shown, believed = np.bincount(rows, shown), np.bincount(rows, believed)
        is_new = numbers >= self.next_id
        kept = np.where(is_new, shown > _SPECK, believed > BELIEVED * shown)
        for row, number in enumerate(numbers.tolist()):
            if number != NONE and kept[row] and shown[row] < _STRAY and self.nodes[number].is_unconfirmed:
                if (host := self.nodes.mostly_taken_for(number)) is not None and kept[numbers.searchsorted(host)]:
                    self.nodes[number].sightings.clear()  # its points stay, but it was no view of that plane
                    self.nodes.merge(host, number)
                    self._rename({number: host})
                kept[row] = number in self.nodes and shown[row] > FACET
        dropped = sorted(self.nodes.keys() - set(numbers[kept].tolist()))
        for number in dropped:
            self.nodes.drop(number)
        self._rename(dict.fromkeys((number for number in dropped if number in numbers), NONE))

    def _number_new_nodes(self) -> None:
        """Closes the gaps that merging left among the new ids."""
        names, first = {}, self.next_id
        for old in sorted(number for number in self.nodes if number >= first):
            if old != self.next_id:
                self.nodes[self.next_id] = Node(self.next_id)
                self.nodes.merge(self.next_id, old)
                names[old] = self.next_id
            if self.nodes[self.next_id].thing >= first:
                self.nodes[self.next_id].thing = self.next_id
            self.next_id += 1
        self._rename(names)


def _repeats(new: Keyframe, overlaps: list[tuple[Keyframe, Overlap, Overlap]]) -> bool:
    """Whether it shows just what the latest keyframe from its place did, whatever others make of both."""
    near, count = _STILL * new.scale * new.frame.usual_depth, np.count_nonzero(new.frame.weights)
    twins = [
        (key, outward)
        for key, outward, _ in overlaps
        if np.linalg.norm(key.eye - new.eye) < near and len(outward.rows) > (1 - _NOVEL / 2) * count
    ]
    if not twins:
        return False
    key, overlap = max(twins, key=lambda twin: twin[0].serial)
    differs = np.zeros(new.frame.labels.size, np.uint8)
    differs[overlap.rows] = np.abs(overlap.excess) > _tolerance(_ALIKE, new, key, overlap)
    inner = binary_erosion(differs.reshape(new.frame.labels.shape))  # outlines never quite agree
    return new.frame.is_measured <= key.frame.is_measured and inner.mean() < _LARGE / 3


def _tolerance(limits: tuple[float, float], source: Keyframe, target: Keyframe, overlap: Overlap) -> Array | float:
    if not (source.frame.is_measured and target.frame.is_measured):
        return limits[0]
    measured = source.frame.measured.ravel()[overlap.rows] & target.frame.measured.ravel()[overlap.pixels]
    return np.where(measured, limits[1], limits[0])


def _verdicts(source: Keyframe, target: Keyframe, overlap: Overlap) -> tuple[Array, Array]:
    """Which of one frame's points another also shows, and which it sees through."""
    gaps = np.abs(overlap.excess)
    same = source.pixel_nodes[overlap.rows] == target.pixel_nodes[overlap.pixels]
    if source.photo == target.photo:  # one picture cannot contradict itself
        return np.ones(len(gaps), bool), np.zeros(len(gaps), bool)
    agreed = gaps < _tolerance(_AGREED, source, target, overlap)
    same &= source.frame.planar[source.frame.labels.ravel()[overlap.rows]]  # both will move to the node's plane
    agreed |= same & (gaps < _tolerance(_ALIKE, source, target, overlap))
    past = overlap.depths * np.exp(_tolerance(_THROUGH, source, target, overlap))
    return agreed, ~agreed & (past < target.frame.clear_depth[overlap.pixels])


def _sharpness(key: Keyframe) -> Array:
    """How well it shows each point: from near, in the middle of its picture, and with a sensor."""
    frame = key.frame
    lengths = np.einsum("ij,ij->i", frame.rays, frame.rays)
    return (1 + 3 * frame.measured.ravel()) / (key.scale * frame.depth.ravel() * lengths)
