"""Doubts and reliability go together: a scene with any doubt is under `DOUBTFUL`."""

from dataclasses import replace

from sceneparse.core.parsed import Parsed
from sceneparse.core.records import DOUBTFUL

_DISCOUNT = 0.99 * DOUBTFUL


def with_doubts(parsed: Parsed, doubts: tuple[str, ...]) -> Parsed:
    """The parse with these doubts in place of its own. With the last doubt gone, its reliability returns."""
    reliability = parsed.reliability * _DISCOUNT ** (bool(doubts) - bool(parsed.doubts))
    return replace(parsed, doubts=doubts, reliability=min(reliability, 1.0))
