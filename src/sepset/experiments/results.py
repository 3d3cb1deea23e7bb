"""What an experiment gives: tables of text, and figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from sepset.files.writing import write_table
from sepset.runtime.arrays import Array
from sepset.runtime.saving import FilePath, replacing

# The ends of each segment of the display, in the order of `datasets.LED_DIGITS`.
_SEGMENTS = np.array(
    [
        [(0, 2), (1, 2)],
        [(0, 1), (0, 2)],
        [(1, 1), (1, 2)],
        [(0, 1), (1, 1)],
        [(0, 0), (0, 1)],
        [(1, 0), (1, 1)],
        [(0, 0), (1, 0)],
    ]
)


class ResultTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Results:
    tables: dict[str, ResultTable]  # by file name, less its extension
    figures: dict[str, Figure]

    def save(self, folder: FilePath) -> None:
        """As CSV and PNG files."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            write_table([pl.DataFrame(table.rows, schema=table.headings, orient="row")], Path(folder, f"{name}.csv"))
        for name, figure in self.figures.items():
            with replacing(Path(folder, f"{name}.png")) as file:
                figure.savefig(file, format="png", dpi=130)


def new_figure(title: str, width: float = 8, height: float = 5.5) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot(title=title)


def draw_display(ax: Any, image: Array, x: float, y: float, width: float) -> None:
    """A seven-segment image, 1 by 2 units, with its lower left corner at (x, y)."""
    for lit, (start, end) in zip(image, _SEGMENTS, strict=True):
        ends = np.array([start + 0.14 * (end - start), end - 0.14 * (end - start)]) + np.array([x, y])
        ax.plot(*ends.T, color="#b3261e" if lit else "#e6e6e6", linewidth=width, solid_capstyle="round")
    ax.set_aspect("equal")
    ax.set_axis_off()


def spread(values: Array, digits: int) -> str:
    """The mean and, of several, the standard deviation."""
    return f"{values.mean():.{digits}f}" + (f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else "")
