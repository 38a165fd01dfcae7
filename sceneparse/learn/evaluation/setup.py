"""What every experiment is given, and the tables that it gives back."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from sceneparse.core.files import replacing, write_file
from sceneparse.core.model import Model
from sceneparse.learn.dataset import Frame


@dataclass(frozen=True)
class Evaluation:
    frames: list[Frame]
    model: Model
    folder: Path
    cache: Path
    seed: int
    jobs: int

    def table(self, name: str, title: str, rows: Mapping[str, Mapping[str, float]]) -> str:
        """Writes `name`.csv, and returns the same table as Markdown."""
        header = ["", *next(iter(rows.values()))]
        lines = [header, *([label, *(f"{value:.3g}" for value in row.values())] for label, row in rows.items())]
        text = io.StringIO()
        csv.writer(text).writerows(lines)
        write_file(self.folder / f"{name}.csv", text.getvalue())
        lines.insert(1, ["---"] * len(header))
        return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def plot(self, name: str, figure: Figure) -> str:
        """Writes `name`.png, and returns the Markdown that shows it."""
        with replacing(self.folder / f"{name}.png") as partial:
            figure.savefig(partial, dpi=90)
        return f"![{name}]({name}.png)\n"
