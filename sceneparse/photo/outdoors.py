"""Recognizes a photo taken outdoors, by how unlike a room it is, and by open sky and foliage."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, size_of, size_with_area

_STRANGE, _ODD = 7.0, 3.0  # held-out rooms reach the first; one in thirty passes the second


def is_outdoors(image: Array, strangeness: float | None) -> bool:
    """Of an upright RGB photo, and the encoder's `FramingCues.strangeness` if there is one.

    Colours alone could be those of a blue wall, a mural or a window.
    """
    if strangeness is not None and not _ODD < strangeness < _STRANGE:
        return strangeness > _ODD
    blue, sky, foliage = outdoor_shares(image)
    return foliage > 0.25 or (sky > 0.02 and foliage > 0.07) or (strangeness is not None and blue > 0.05)


def outdoor_shares(image: Array) -> tuple[float, float, float]:
    """The shares of the photo that look like blue sky, like blue or overcast sky, and like foliage."""
    small = resized(image[::2, ::2], size_with_area(size_of(image), 128 * 96))
    red, green, blue = np.moveaxis(small.astype(np.float32), -1, 0)
    roughness = cv2.blur(np.abs(cv2.Laplacian((red + green + blue) / 3, -1)), (3, 3))
    foliage = (green > 1.15 * blue + 3) & (green > 1.03 * red) & (roughness > 10)
    clear = (blue > 170) & (blue > red + 30) & (blue > green + 8) & (green > red) & (roughness < 8)
    overcast = (blue > 215) & (blue >= red) & (roughness < 8)
    return _share_from_top(clear), _share_from_top(clear | overcast), float(foliage.mean())


def _share_from_top(mask: Array) -> float:
    """A window shows sky too, but only open sky reaches the top of the photo."""
    _, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return float(np.isin(pieces, pieces[1][mask[1]]).mean()) if mask[1].mean() > 0.15 else 0.0
