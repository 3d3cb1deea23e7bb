"""Answers as a person reads them, for a workbook or a terminal, and what each column means."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from sepset.files.answers import AnswerBatch, Legend

MOST_SPELLED = 8  # labels of a set
TO_A_PERSON = "to a person"
ONE, SEVERAL, ANY = "One label fits.", "More than one label fits.", "No label can be ruled out."
NOT_THE_LIKELIEST = "One label fits, though another is likelier."
BEST_GUESS = "Only a best guess: most known rows are more clear-cut."


class Shown(NamedTuple):
    heading: str
    cells: pl.Series
    is_share: bool = False
    is_note: bool = False


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def rates_in_words(rates: float | Mapping[Any, float]) -> str:
    """
    >>> rates_in_words({"bad": 0.99, "good": 0.9})
    '99% for bad and 90% for good'
    """
    if not isinstance(rates, Mapping):
        return percent(rates)
    return _joined([f"{percent(rate)} for {label}" for label, rate in rates.items()], "and")


def set_in_words(labels: list[Any], prediction: Any) -> str:
    """
    >>> set_in_words(["bad", "good"], "good"), set_in_words([], "good")
    ('bad or good', 'probably good')
    """
    words = ["a label not seen before" if label is None else str(label) for label in labels]
    if len(words) > MOST_SPELLED:
        words = [*words[: MOST_SPELLED - 1], f"{len(words) - MOST_SPELLED + 1:,} others"]
    return _joined(words, "or") if words else f"probably {prediction}"


def columns_for_people(batch: AnswerBatch, legend: Legend) -> list[Shown]:
    """No p-values, and no `confidence`: beside an empty set it is high, since every label has been ruled out."""
    carried, table = batch.table[:, : len(legend.carried)], batch.table[:, len(legend.carried) :]
    pairs = [(tuple(labels), best) for labels, best in table.select("set", "prediction").rows()]
    words = {pair: (set_in_words(list(pair[0]), pair[1]), _note(*pair, len(legend.classes))) for pair in set(pairs)}
    answers, notes = (pl.Series([words[pair][part] for pair in pairs], dtype=pl.String) for part in (0, 1))
    columns = [Shown("Row", batch.rows), *map(Shown, legend.carried, carried.get_columns(), strict=True)]
    if legend.max_error is not None:
        decisions = [TO_A_PERSON if label is None else str(label) for label in table["decision"]]
        columns.append(Shown("Decision", pl.Series(decisions, dtype=pl.String)))
    columns += [
        Shown(_answer_heading(legend), answers),
        Shown("Likeliest", pl.Series([str(best) for _, best in pairs], dtype=pl.String)),
        Shown("Probability", batch.probability, is_share=True),
        Shown("Note", notes, is_note=True),
    ]
    extras = {
        f"{prefix}_{label}": heading.format(label)
        for label in legend.classes
        for prefix, heading in (("probability", "Probability of {}"), ("low", "{}: at least"), ("high", "{}: at most"))
    }
    extras["typicality"] = "Typicality"
    return columns + [Shown(heading, table[name], True) for name, heading in extras.items() if name in table.columns]


def about_this_file(legend: Legend, n_rows: int) -> list[tuple[str, str]]:
    """Topics, each with its text."""
    level = rates_in_words(legend.confidence_level)
    holds = "that often" if isinstance(legend.confidence_level, Mapping) else f"in at least {level} of rows"
    lines = [
        ("Rows", f"{n_rows:,}, from {legend.source}"),
        *([] if legend.label is None else [("Predicted", str(legend.label))]),
        (
            "Level",
            f"{level}. The answer includes the true label {holds}, on average, as long as the rows are like those "
            "that the model learned from. That is not a promise about any one row, nor about those with one label.",
        ),
    ]
    if legend.max_error is not None:
        limit = rates_in_words(legend.max_error)
        lines.append(
            (
                "Decisions",
                f"In the long run, the share of the decisions that are wrong is at most {limit}. Known rows show that "
                f"with {percent(legend.assurance)} assurance.",
            )
        )
    return lines


def meanings_for_people(legend: Legend, program_columns: list[str]) -> list[tuple[str, str]]:
    answer = "The labels that could not be ruled out."
    if legend.allow_empty:
        answer += (
            ' "Probably" marks a row that is less clear-cut than most known rows, even if its probability is high. '
            "The level makes no promise for such a row, and counts it as a miss."
        )
    meanings = [
        ("Row", "The row's number in its file, counted from 1 below the header."),
        ("Decision", f'A label where the model is sure enough to act alone, and otherwise "{TO_A_PERSON}".'),
        (_answer_heading(legend), answer),
        ("Likeliest", "The model's best single guess."),
        ("Probability", "The model's own estimate that this guess is right. It carries no guarantee."),
        ("Note", "The kind of answer, to filter by."),
    ]
    meanings = [line for line in meanings if line[0] != "Decision" or legend.max_error is not None]
    return meanings + [(heading, text) for start, heading, _, text in _EXTRAS if _has(program_columns, start, legend)]


def meanings_for_programs(legend: Legend, program_columns: list[str]) -> list[tuple[str, str]]:
    meanings = [
        ("prediction", "The likeliest label."),
        ("confidence", "The highest level at which every other label is ruled out. It is not a probability."),
        ("credibility", "The largest p-value. If it is low, the row is less clear-cut than most known rows."),
        ("set", 'The answer as a JSON list. It is empty where the other sheet says "probably".'),
        (
            "p_...",
            "Not a probability, but a p-value: the share of known rows whose true label fitted no better than this "
            "label fits this row. At a level of 95%, a label is in the set when that is over 0.05.",
        ),
    ]
    if legend.max_error is not None:
        meanings.append(("decision", "The decision, or blank for a row that goes to a person."))
    return meanings + [(names, text) for start, _, names, text in _EXTRAS if _has(program_columns, start, legend)]


# How a column's name starts, what people and programs call such columns, and what they mean.
_EXTRAS = [
    ("probability_", "Probability of ...", "probability_...", "The model's own estimate, for each label."),
    (
        "low_",
        "At least, at most",
        "low_..., high_...",
        "The label's probability, corrected by how known rows turned out. A wide gap means few known rows to go by.",
    ),
    ("typicality", "Typicality", "typicality", "The share of known rows whose cells are at least as odd as these."),
]


def _has(columns: list[str], start: str, legend: Legend) -> bool:
    return any(name.startswith(start) for name in columns[len(legend.carried) :])


def _answer_heading(legend: Legend) -> str:
    level = legend.confidence_level
    return "Answer" if isinstance(level, Mapping) else f"Answer at {percent(level)}"


def _note(labels: tuple[Any, ...], prediction: Any, n_classes: int) -> str:
    if len(labels) == 1:
        return ONE if labels[0] == prediction else NOT_THE_LIKELIEST
    return BEST_GUESS if not labels else ANY if len(labels) - (None in labels) == n_classes else SEVERAL


def _joined(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
