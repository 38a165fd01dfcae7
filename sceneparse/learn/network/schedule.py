"""How long the network is trained, and on what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Views are counted for each real frame."""

    frozen: int  # with the encoder left as it is
    tuned: int  # after those
    windows: tuple[int, int] | None  # views that are encoded once, and passes of the decoder alone over them
    rendered: int  # rooms in all
