"""How finely a photo is parsed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Detail:
    patches: int  # that the encoder cuts the photo into
    map_pixels: int  # of the maps that cells and planes are made from
    line_scale: float  # of the image that lines are found in, over the working image
    merging_stride: int  # 2 leaves out every other round of merging
    lens_faults: bool  # whether bending, and a principal point off the middle, are looked for


FINE, QUICK = Detail(24 * 18, 144 * 108, 1.0, 1, True), Detail(16 * 12, 96 * 72, 0.625, 2, False)
DETAILS = {"fine": FINE, "quick": QUICK}
