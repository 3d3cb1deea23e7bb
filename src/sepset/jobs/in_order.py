"""How the rate holds up over time: a table is gone through in its order, by a stream and by a model fitted once."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sepset import parameters
from sepset.encoding.frames import Frame, rows_of
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.new_values import NewValues
from sepset.errors import GuaranteeWarning, InputError, suppress_warnings
from sepset.estimators.pipelines import fresh_copy
from sepset.jobs.given_model import GivenModel
from sepset.metrics import rate_interval
from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.saving import FilePath
from sepset.streams.model import StreamModel

FIRST_SHARE, MOST_FIRST, FEWEST_ROWS = 0.2, 2_000, 50  # of the rows, on which an unfitted model is fitted
BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 500, 5, 200  # rows to a block, if that makes so many
ONCE, STREAM, DELAYED_STREAM = "fitted once", "stream", "stream with late labels"
MAX_COMPARISON_DELAY = 100  # rows
COLORS = {ONCE: "#c2571a", STREAM: "#1f5fa8", DELAYED_STREAM: "#6b8e23"}


class Course(NamedTuple):
    """How one model did."""

    coverage: float
    size: float  # labels per set
    by_block: Floats  # the coverage of each
    is_short: bool  # in some block, by more than chance explains for rows that are independent
    delay: int | None = None  # of a stream's labels, in rows


@dataclass(frozen=True)
class Timeline:
    confidence_level: float
    method: str
    block_starts: Array  # the first row of each
    block_size: int
    courses: dict[str, Course]  # by name: "fitted once", "stream" and "stream with late labels"

    @property
    def verdict(self) -> list[str]:
        lines = []
        for coverage, size, by_block, _, delay in self.courses.values():
            how = "Fitted once" if delay is None else f"As a stream that learns each label {_describe_delay(delay)}"
            lines.append(
                f"{how}, the sets held the true label for {coverage:.1%} "
                f"of the rows, with {size:.2f} labels on average. In the worst {self.block_size:,}, "
                f"from row {self.block_starts[by_block.argmin()]}, it was {by_block.min():.1%}."
            )
        if ONCE in self.courses and self.courses[ONCE].is_short:
            lines.append(
                f"A model that is fitted once falls below the {100 * self.confidence_level:g}% asked for, "
                "so these rows drift. Fit with --stream (StreamingConformalClassifier), and give it the labels as "
                "they come."
            )
        elif ONCE in self.courses:
            lines.append("No block falls further below the level than chance explains, so fitting once will do so far.")
        return lines

    def plot(self, ax: Any = None) -> Any:
        """Coverage over time, on a matplotlib axis, which is returned."""
        from matplotlib import pyplot, ticker

        ax = pyplot.subplots(layout="constrained")[1] if ax is None else ax
        ax.axhline(self.confidence_level, color="grey", linestyle=":", linewidth=1, label="asked for")
        for name, course in self.courses.items():
            ax.plot(self.block_starts, course.by_block, color=COLORS[name], label=name)
        ax.set(xlabel="row", ylabel=f"coverage of {self.block_size:,} rows")
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        ax.legend()
        return ax

    def save_report(self, path: FilePath, title: str = "sepset evaluation") -> None:
        """One HTML page that needs no other file."""
        from sepset.jobs.report import write_timeline  # matplotlib is slow to import

        write_timeline(self.method, self.verdict, self.plot, path, title)

    def __str__(self) -> str:
        return "\n".join([self.method, *self.verdict])


def timeline(given: GivenModel, X: Any, y: Any, level: Any, delay: int, row_names: Sequence[Any] | None) -> Timeline:
    parameters.error_rate(level)
    n_rows, delay = Frame.of_any(X).n_rows, parameters.whole_number("delay", delay, least=0)
    labels = Labels.read(y, n_rows)
    if labels.options is not None or n_rows < (1 if given.is_fitted else FEWEST_ROWS):
        raise InputError(f"Going through a table in order takes true labels, and at least {FEWEST_ROWS} rows.")
    n_first = 0 if given.is_fitted else min(int(FIRST_SHARE * n_rows), MOST_FIRST)
    first, rest = np.split(np.arange(n_rows), [n_first])
    truth, size = labels.values[labels.of_entry], _block_size(len(rest))
    models = (
        [given] if given.is_fitted else [_fitted(own, rows_of(X, first), truth[first]) for own in _pair(given, level)]
    )

    courses = {}
    with suppress_warnings(GuaranteeWarning), NewValues().gathering():  # the timeline says what they would
        for model in models:
            for name, label_delay in _select_delays(model, delay, len(rest)).items():
                sets, classes = _sets(model, rows_of(X, rest), truth[rest], level, label_delay or 0)
                course = _course(sets, classes.find(labels.values)[labels.of_entry[rest]], size, level)
                courses[name] = course._replace(delay=label_delay)
    method = f"Went through {len(rest):,} rows in order"
    method += f", after fitting on the first {n_first:,}." if n_first else "."
    if STREAM in courses:
        method += f" The stream learned each label {_describe_delay(delay)}."
    if DELAYED_STREAM in courses:
        method += " Labels seldom arrive that soon, so a delayed replay is shown too. Set your own delay with --delay."
    names = np.arange(n_rows) if row_names is None else np.asarray(row_names)
    return Timeline(level, method, names[rest[: len(rest) // size * size : size]], size, courses)


def _select_delays(model: GivenModel, delay: int, row_count: int) -> dict[str, int | None]:
    """Return the label delay of each run of the `model`, by the run's name."""
    if not model.is_stream:
        return {ONCE: None}
    comparison_delay = int(np.clip(row_count // 10, 1, MAX_COMPARISON_DELAY))
    return {STREAM: delay} if delay else {STREAM: 0, DELAYED_STREAM: comparison_delay}


def _describe_delay(delay: int) -> str:
    return f"{delay:,} rows late" if delay else "before the next row"


def _block_size(n_rows: int) -> int:
    return max(min(BLOCK, n_rows // FEWEST_BLOCKS), -(-n_rows // MOST_BLOCKS), 1)


def _pair(given: GivenModel, level: float) -> list[Any]:
    """An unfitted model and, if it is one of sepset's own, the other kind with the parameters that they share."""
    from sepset.estimators.classifier import ConformalClassifier
    from sepset.estimators.streaming import SHARED, StreamingConformalClassifier

    own = fresh_copy(given.model)
    GivenModel(own, "evaluate").steps.estimator.set_params(confidence_level=level)
    if not isinstance(own, ConformalClassifier | StreamingConformalClassifier):
        return [own]
    shared = {name: getattr(own, name) for name in SHARED}
    if isinstance(own, ConformalClassifier):
        return [own, StreamingConformalClassifier(**shared)]
    return [ConformalClassifier(**shared), own]


def _fitted(model: Any, X: Any, y: Array) -> GivenModel:
    return GivenModel(model.fit(X, y), "evaluate")


def _sets(given: GivenModel, X: Any, y: Array, level: float, delay: int) -> tuple[Bools, Classes]:
    """The model is left as it is."""
    model, X = given.fitted.with_parameters(confidence_level=level), given.steps.transform(X)
    if not isinstance(model, StreamModel):
        return model.sets(X, model.blueprint.rules.seed), model.classes
    from sepset.estimators.stream_steps import replayed  # slow to import

    sets, after = replayed(model.with_progress(log=copy(model.progress.log)), X, y, delay)
    return sets, after.classes


def _course(sets: Bools, truth: Ints, size: int, level: float) -> Course:
    covered = sets[np.arange(len(truth)), truth] & (truth >= 0)
    hits = covered[: len(covered) // size * size].reshape(-1, size).sum(axis=1)
    # As in any evaluation, the rows count for half, since the threshold too came from a sample.
    _, highest = rate_interval(hits / 2, (size - hits) / 2, 0.01 / len(hits))
    return Course(float(covered.mean()), float(sets.sum(axis=1).mean()), hits / size, bool((highest < level).any()))
