"""The `crowd` command: workers and contradicted items, on the terminal and in files."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from sepset.cli.display import show, table
from sepset.cli.labelling import Labelling
from sepset.cli.terminal import say
from sepset.crowd.study import Study
from sepset.errors import InputError
from sepset.files.reading import Reading
from sepset.files.table_file import TableFile
from sepset.files.writing import write_csv, write_table
from sepset.fitted.answer_frame import by_label
from sepset.jobs.on_files import read_voted_table
from sepset.parameters import seed_from, thread_count

MOST_SHOWN = 15


def show_crowd(
    path: str | None,
    labelling: Labelling,
    ignore: Collection[str],
    outputs: Mapping[str, str | None],
    seed: int,
    jobs: int,
    reading: Reading,
) -> None:
    """`outputs` are the files for the "labels", the "workers" and the "contradicted items", or "-"."""
    votes = labelling.workers(reading)
    if votes is None or (path is None and votes.source is None):
        raise InputError("Name a file of votes with --votes, or a table and its --raters.")
    if path is None:
        study = votes.study_alone()
    else:
        _, study = read_voted_table(
            TableFile(path, reading), votes, ignore, None, (), seed_from(seed), thread_count(jobs)
        )
    found = {"labels": _labels(study), "workers": study.workers, "contradicted items": study.contradicted}
    for name, output in outputs.items():
        if output == "-":
            write_csv([pl.DataFrame(found[name], nan_to_null=True)], sys.stdout.buffer)
        elif output is not None:
            write_table([pl.DataFrame(found[name], nan_to_null=True)], output)
            say("done", f"The {name} are in {output}.")
    if "-" in outputs.values():
        return
    _show_first("The least reliable workers", found["workers"], "--workers")
    _show_first("Items whose cells contradict their votes", found["contradicted items"], "--contradicted")
    show(*study.summary())


def _labels(study: Study) -> dict[str, Any]:
    poll, classes = study.poll, study.poll.classes.values
    return {
        "item": poll.item_names.take(poll.rows).objects(),
        "likeliest": classes[study.probabilities.argmax(axis=1)].tolist(),
        **by_label("probability", classes, study.probabilities),
    }


def _show_first(title: str, columns: dict[str, Any], option: str) -> None:
    def spelled(cell: Any) -> Any:
        return "" if cell is None or cell != cell else f"{cell:.0%}" if isinstance(cell, float) else cell

    rows = [list(map(spelled, row)) for row in zip(*(cells[:MOST_SHOWN] for cells in columns.values()), strict=True)]
    if rows:
        size = len(next(iter(columns.values())))
        rest = f" ({len(rows)} of {size:,}; {option} saves them all)" if size > len(rows) else ""
        numbers = [at for at, cells in enumerate(columns.values()) if not isinstance(cells, list)]
        show(f"{title}{rest}:", table([name.replace("_", " ") for name in columns], rows, numbers))
