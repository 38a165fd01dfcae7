"""The `train` and `evaluate` commands. They import their work late, so that `--help` is instant."""

import argparse
import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from sceneparse.cli.options import COUNT, INDEX, add_model
from sceneparse.core.errors import DatasetError, InputError
from sceneparse.core.version import VERSION

TRAINABLE = ("edges", "primitives", "network", "primitives-weights", "network-weights", "room", "masks")
EXPERIMENTS = ("network", "primitives", "edges", "edge-training")


def _round(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text} is not two positive numbers like 5x7")
    return int(match[1]), int(match[2])


def _data(add: Callable[..., object]) -> None:
    add("data", type=Path, metavar="DATA", help="a folder with frames.csv, photos and depth")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add(
        "--crop",
        type=INDEX,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="trust only these pixels' depth",
    )
    add(
        "--cache",
        type=Path,
        metavar="DIR",
        help="for intermediate results (default: the output's name plus .cache)",
    )
    add("--jobs", type=COUNT, metavar="N", help="processes (default: one for each core)")
    add("--seed", type=INDEX, default=0)


def train_arguments(add: Callable[..., object]) -> None:
    _data(add)
    add(
        "--parts",
        nargs="+",
        choices=TRAINABLE,
        default=TRAINABLE[:3],
        metavar="PART",
        help=f"of: {', '.join(TRAINABLE)} (default: all)",
    )
    add("--svm", action="store_true", help="classify structural edges with an RBF SVM, not logistic regression")
    add(
        "--rounds",
        type=_round,
        nargs="*",
        default=[(2, 3)],
        metavar="VIEWSxEPOCHS",
        help="with the encoder frozen: each frame is seen VIEWS times EPOCHS times (default: 2x3)",
    )
    add(
        "--rendered",
        type=INDEX,
        default=0,
        metavar="N",
        help="furnished rooms to render and learn from too (default: %(default)s)",
    )
    add(
        "--tune",
        type=INDEX,
        default=5,
        metavar="VIEWS",
        help="of each frame, to tune the encoder on (default: %(default)s)",
    )
    add(
        "--windows",
        type=_round,
        nargs="?",
        default=(2, 5),
        metavar="VIEWSxEPOCHS",
        help="last, for the decoder alone, on windows of views that are encoded once (default: 2x5)",
    )
    add(
        "--photos",
        type=Path,
        metavar="DIR",
        help="unlabelled upright JPEGs to learn from too, labelled by the shipped model and a larger encoder",
    )
    add("--init", type=Path, metavar="MODEL", help="continue from this model folder")
    add("--data-name", metavar="TEXT", help="how the model names its training data (default: the folder's name)")


def evaluate_arguments(add: Callable[..., object]) -> None:
    _data(add)
    add(
        "--parts",
        nargs="+",
        choices=EXPERIMENTS,
        default=EXPERIMENTS,
        metavar="PART",
        help=f"of: {', '.join(EXPERIMENTS)} (default: all)",
    )
    add("--every", type=COUNT, default=1, metavar="N", help="use every Nth frame")
    add_model(add)


def train(arguments: Namespace) -> int:
    from loky import cpu_count

    from sceneparse.core.model import Model
    from sceneparse.learn.dataset import read_frames
    from sceneparse.learn.network.schedule import Schedule
    from sceneparse.learn.training import Training

    frames = read_frames(arguments.data, arguments.crop and tuple(arguments.crop))
    name, jobs = arguments.data_name or arguments.data.resolve().name, arguments.jobs or cpu_count()
    photos = sorted(arguments.photos.glob("*.[jJ][pP]*[gG]")) if arguments.photos else []
    if arguments.photos and not photos:
        raise DatasetError(f"{arguments.photos} holds no JPEG")
    start = arguments.init and Model.open(arguments.init)
    if "network" in arguments.parts and not (arguments.rounds or arguments.tune or start):
        raise InputError("with no --rounds and --tune 0 the head would not be fitted; give one of them, or --init")
    training = Training(frames, arguments.output, _cache(arguments), name, arguments.seed, jobs, start, photos)
    frozen = sum(views * epochs for views, epochs in arguments.rounds)
    schedule = Schedule(frozen, arguments.tune, arguments.windows, arguments.rendered)
    training.run(arguments.parts, arguments.svm, schedule)
    print(f"trained on {len(frames)} frames; use it with --model {arguments.output}")
    return 0


def evaluate(arguments: Namespace) -> int:
    from loky import cpu_count

    from sceneparse.core.model import Model
    from sceneparse.learn.dataset import read_frames
    from sceneparse.learn.evaluation.report import write_report
    from sceneparse.learn.evaluation.setup import Evaluation

    frames = read_frames(arguments.data, arguments.crop and tuple(arguments.crop))[:: arguments.every]
    model, jobs = Model.open(arguments.model), arguments.jobs or cpu_count()
    print(
        write_report(
            Evaluation(frames, model, arguments.output, _cache(arguments), arguments.seed, jobs), arguments.parts
        )
    )
    return 0


def _cache(arguments: Namespace) -> Path:
    """Each version has its own, since it may compute anything in there differently."""
    return (arguments.cache or Path(f"{arguments.output.resolve()}.cache")) / VERSION
