"""Answers for people: tables on a terminal."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sepset.cli.terminal import printable
from sepset.files import plain_words
from sepset.files.answers import AnswerBatch, Answers
from sepset.runtime.saving import replacing

if TYPE_CHECKING:
    from sepset.fitted.column_report import ColumnReport
    from sepset.jobs.evaluation import Evaluation
    from sepset.jobs.findings import Coverage
    from sepset.jobs.in_order import Timeline

MOST_SHOWN = 40
MOST_PERIODS, BAR = 12, 20  # lines of a timeline, and the characters of a full bar


class _Console(Console):
    def on_broken_pipe(self) -> None:  # rich would exit with 1, which means an alarm
        raise BrokenPipeError


def show(*parts: str | Table) -> None:
    """Plain text is never taken for markup."""
    console = _Console(highlight=False, emoji=False, markup=False, width=None if sys.stdout.isatty() else 120)
    for part in parts:
        if isinstance(part, str):
            console.print(printable(part), soft_wrap=not sys.stdout.isatty())
        else:
            console.print(part)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[int] = ()) -> Table:
    """`numbers` are the columns to align right."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, heading in enumerate(headings):
        grid.add_column(Text(printable(heading)), justify="right" if position in numbers else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid


def show_answers(answers: Answers) -> None:
    legend, shown, sizes, n_decided = answers.legend, list[plain_words.Shown](), Counter[int](), 0
    for batch in answers.batches:
        if not sizes:
            shown = plain_words.columns_for_people(AnswerBatch._make(part[:MOST_SHOWN] for part in batch), legend)
        own = batch.table[:, len(legend.carried) :]
        sizes.update(dict(own["set"].list.len().clip(0, 2).value_counts().rows()))
        n_decided += 0 if legend.max_error is None else own["decision"].count()
    shown = [column for column in shown if not column.is_note]
    cells = [
        [_spelled_share(cell) if own.is_share else "" if cell is None else cell for cell in own.cells] for own in shown
    ]
    numbers = [0, *(position for position, column in enumerate(shown) if column.is_share)]
    lines = [f"Of {sizes.total():,} rows, {sizes[1]:,} have one label and {sizes[2]:,} several."]
    if sizes[0]:
        lines[0] += (
            f' The {sizes[0]:,} marked "probably" are less clear-cut than most known rows, and have an empty set.'
        )
    if legend.max_error is not None:
        lines.append(f"{n_decided:,} are decided, and {sizes.total() - n_decided:,} go to a person.")
    everything = "all the rows and " if sizes.total() > MOST_SHOWN else ""
    show(
        table([column.heading for column in shown], zip(*cells, strict=True), numbers),
        *lines,
        f"For {everything}each label's p-value, add -o answers.xlsx or -o answers.csv.",
    )


def _spelled_share(share: float) -> str:
    return ">99.9%" if share >= 0.9995 else "<0.1%" if share < 0.0005 else f"{share:.1%}"


def show_columns(reports: Sequence[ColumnReport]) -> None:
    """Of a wide table, those that were left out come first."""
    shown = list(reports)
    if len(shown) > MOST_SHOWN:
        shown = sorted(shown, key=lambda report: report.use != "left out")[:MOST_SHOWN]
    show(table(["column", "read as", "used as", "note"], shown))
    if rest := Counter(report.use for report in reports) - Counter(report.use for report in shown):
        counts = ", ".join(f"{count:,} {use}" for use, count in rest.items())
        show(f"And {rest.total():,} more ({counts}). In Python, `sepset.load(path).columns_` lists them all.")


def show_evaluation(evaluation: Evaluation) -> None:
    def coverage_table(heading: object, parts: dict[Any, Coverage]) -> Table:
        rows = [
            [
                "(missing)" if name is None else name,
                f"{p.n_rows:,}",
                f"{p.rate:.1%}",
                f"{p.low:.1%} to {p.high:.1%}",
                f"{p.size:.2f}",
                "too low" * p.is_short,
            ]
            for name, p in parts.items()
        ]
        return table([str(heading), "rows", "coverage", "95% interval", "set size", ""], rows, numbers=range(1, 5))

    heading = "class" if evaluation.labels_are_true else "given class"
    show(evaluation.method, coverage_table(heading, {"(all)": evaluation.coverage, **evaluation.by_class}))
    if evaluation.truth_coverage is not None:
        show(coverage_table("true class", {"(all)": evaluation.truth_coverage, **evaluation.truth_by_class}))
    if evaluation.by_group:
        show(coverage_table(evaluation.group, evaluation.by_group))
    show(
        "Labels per set: " + ", ".join(f"{size} for {share:.1%}" for size, share in evaluation.sizes.items()) + ".", ""
    )
    rows = [
        [plain_words.rates_in_words(own.max_error), f"{own.share:.1%}", f"{own.error:.1%}" if own.share else ""]
        for own in evaluation.automation
    ]
    show(
        f"Deciding the sure rows with --max-error, at {plain_words.percent(evaluation.assurance)} assurance:",
        table(["error allowed", "rows automated", "of those, wrong"], rows, numbers=range(3)),
        *evaluation.verdict,
    )


def show_timeline(timeline: Timeline) -> None:
    """Each line of the table stands for some blocks, and shows the worst of them."""
    step, rows = -(-len(timeline.block_starts) // MOST_PERIODS), []
    for first in range(0, len(timeline.block_starts), step):
        worst = [course.by_block[first : first + step].min() for course in timeline.courses.values()]
        rows.append([timeline.block_starts[first], *(f"{rate:>6.1%} {'#' * round(BAR * rate)}" for rate in worst)])
    show(
        f"{timeline.method} Coverage of the worst {timeline.block_size:,} rows in each stretch:",
        table(["from row", *timeline.courses], rows, numbers=[0]),
        *timeline.verdict,
    )


def save_plot(draw: Callable[[Any], Any], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    draw(figure.add_subplot())
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)
