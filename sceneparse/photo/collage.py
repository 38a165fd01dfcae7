"""Recognizes several photos pasted into one, by a gutter or a seam that runs right across it."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array

_PLAIN = 8  # grey levels of deviation along a gutter
_DIVISIONS = (1 / 3, 1 / 2, 2 / 3)


def is_collage(image: Array) -> bool:
    """Whether a row or a column parts two pictures that have nothing to do with each other."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return any(_has_gutter(rows) or _has_seam(rows) for rows in (grey, grey.T))


def _has_gutter(rows: Array) -> bool:
    """A thin white or black band, well inside, with a varied picture close on each side."""
    rows = rows[:, len(rows[0]) // 20 : -len(rows[0]) // 20 : 4].astype(np.float32)
    spreads, means = rows.std(1), rows.mean(1)
    plain = (spreads < _PLAIN) & ((means > 235) | (means < 15))
    for start, end in np.flatnonzero(np.diff(plain, prepend=False, append=False)).reshape(-1, 2):
        if 0.15 * len(rows) < start and end < 0.85 * len(rows) and end - start < 0.1 * len(rows):
            sides = rows[[start - 3, end + 2]]
            if sides.std(1).min() > 8 and (np.abs(sides - means[start:end].mean()) > 14).mean(1).min() > 0.55:
                return True
    return False


def _has_seam(rows: Array) -> bool:
    """A break at a simple fraction of the side, sharp and in one row, with unrelated detail on each side."""
    for row in {round(share * len(rows)) + shift for share in _DIVISIONS for shift in (-1, 0)}:
        band = rows[row - 4 : row + 5].astype(np.float32)
        step, beside = np.abs(band[5] - band[3]), np.minimum(np.abs(band[3] - band[1]), np.abs(band[7] - band[5]))
        above, below = cv2.blur(band[[1, 7]], (5, 1))
        if (step > 4 + 2 * beside).mean() > 0.75 and min(above.std(), below.std()) > 20:
            changes = np.abs(np.diff([above, below]))
            if np.corrcoef(changes)[0, 1] < 0.2 and changes.mean(1).min() > 0.8:
                return True
    return False
