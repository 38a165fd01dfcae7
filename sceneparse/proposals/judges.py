"""The model's three learned functions of summed evidence."""

from typing import NamedTuple

from sceneparse.core.model import Model
from sceneparse.core.perceptron import Perceptron

JUDGES = "judges"  # a part of the model


class Judges(NamedTuple):
    """Each gives log odds."""

    affinity: Perceptron  # that two neighbours are of one surface
    region: Perceptron  # of each of a region's `Verdicts`
    relation: Perceptron  # of each relation that two candidates may have

    @classmethod
    def of(cls, model: Model) -> "Judges":
        return cls(*(Perceptron(model.arrays(JUDGES), name) for name in cls._fields))
