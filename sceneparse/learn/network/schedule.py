"""How long the network is trained, and on what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """The first three count views of each real frame."""

    frozen: int  # with the encoder left as it is
    tuned: int  # after those
    teacher: int  # for a larger network, which then labels the photos; 0 for none
    batch: int  # real frames to a step
    rendered: int  # rooms in all
