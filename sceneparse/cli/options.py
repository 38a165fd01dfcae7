"""Kinds of option that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _number(kind: type, least: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not {'positive' if least else 'zero or more'}")
        return value

    return number


COUNT, INDEX, AMOUNT = _number(int, 1), _number(int, 0), _number(float, 1e-9)


def add_model(add: Callable[..., object]) -> None:
    add("--model", type=Path, metavar="DIR", help="trained weights, in place of the shipped ones")
