"""A first look at a photo: enough to place it, and small enough to keep for hundreds of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sceneparse.camera.axes import room_axes
from sceneparse.core.geometry import (
    Array,
    Size,
    rays_through,
    resized,
    sampled,
    scaling,
    size_of,
    size_with_area,
    transformed,
)
from sceneparse.core.records import Evidence
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.known import Known
from sceneparse.intake.lens_choice import lens_of
from sceneparse.intake.trials import Trial
from sceneparse.scan.matching import Features, features_of

_THUMBNAIL_PIXELS, _DARK = 80 * 60, 30
_DEPTH_PIXELS = 160 * 120
_WRONG_UNIT = np.log(2.2)
_TYPICAL_METRES = 2.5  # for evidence with no depth


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A photo's upright view. A *place* in it is the x and y of a ray whose z is 1.

    Attributes:
        size, K, segments, features: of the view's working image.
        thumbnail: its log brightness, to which a change of exposure only adds a constant.
        rough: coarse normals and roles.
        depth: a small map of z.
        measured: whether a sensor gave that.
        shares_lens: whether `K` is the estimate that photos with no stated lens share.
        turn: 3x3, from the photo's camera frame to the view's.
        up: in the view's camera frame, if it was stated.
    """

    size: Size
    K: Array
    segments: Array
    features: Features
    thumbnail: Array
    rough: Evidence
    depth: Array
    measured: bool
    shares_lens: bool
    turn: Array
    up: Array | None

    @cached_property
    def axes(self) -> Array:
        """The room's x, y and z in the view's camera frame, as this photo alone shows them."""
        return room_axes(self.segments, self.rough, self.K, self.up)

    def places(self, pixels: Array) -> Array:
        return rays_through(self.K, pixels)[..., :2]

    def depth_at(self, pixels: Array) -> Array:
        return sampled(self.depth, transformed(scaling(self.size, size_of(self.depth)), pixels))

    def zoomed(self, factor: float) -> "Glimpse":
        """Through a longer shared lens. Predicted things keep their size, and so lie further off."""
        if not self.shares_lens:
            return self
        depth = self.depth if self.measured else self.depth * np.float32(factor)
        return replace(self, K=self.K @ np.diag([factor, factor, 1]), depth=depth)


def glimpse_of(trial: Trial, known: Known, check: bool) -> Glimpse:
    """With `check`, depth in the wrong unit is ignored, so that the poses are not blamed for it."""
    picture, source, shares_lens = trial.photo.working, trial.source, known.K is None and known.fov is None
    size, K = size_of(picture), lens_of(trial.working_ahead(), known, check=False, may_shift=False).K
    features, stretch = features_of(picture), 1.0
    if not isinstance(source, NetworkSource):
        rough = source(trial.from_working(K))
    elif shares_lens:
        rough, stretch = source.geometry(None), K[0, 0] / trial.centred(source.guess()[1][0, 0])[0, 0]
    else:
        rough = source.geometry(trial.from_working(K))
    small = size_with_area(size, _THUMBNAIL_PIXELS)
    depth = np.full(small[::-1], _TYPICAL_METRES) if rough.depth is None else rough.depth * stretch
    measured = False
    if known.depth is not None:
        metres = trial.framing.map_in_view(known.depth)
        step = max(1, round(np.sqrt(metres.size / _DEPTH_PIXELS)))
        metres = metres[step // 2 :: step, step // 2 :: step]
        predicted, valid = resized(depth, size_of(metres)), metres > 0
        ratio = np.median((metres / predicted)[valid]) if valid.any() else None
        if ratio and not (check and abs(np.log(ratio)) > _WRONG_UNIT):
            depth, measured = np.where(valid, metres, predicted * ratio), True
    rough = Evidence(rough.normals, roles=rough.roles, uncertainty=rough.uncertainty).resized(small)
    thumbnail, turn = np.log(resized(picture, small).astype(np.float32) + _DARK), trial.framing.rotation
    up = None if known.up is None else turn @ known.up
    return Glimpse(
        size,
        K,
        trial.segments,
        features,
        thumbnail,
        rough,
        depth.astype(np.float32),
        measured,
        shares_lens,
        turn,
        up,
    )
