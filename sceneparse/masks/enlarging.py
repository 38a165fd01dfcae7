"""Part of a small map at the size of the photo, without the cost of enlarging all of it."""

import cv2

from sceneparse.core.geometry import Array, Size, scaling, size_of

Block = tuple[slice, slice]  # rows and columns


def enlarged_part(values: Array, size: Size, block: Block, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """What `block` would hold if `values` were resized to `size`."""
    rows, columns = block
    to_small = scaling(size, size_of(values)) @ [[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]]
    extent = columns.stop - columns.start, rows.stop - rows.start
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_small[:2], extent, None, flags, cv2.BORDER_REPLICATE)
