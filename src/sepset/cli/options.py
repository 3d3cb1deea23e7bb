"""Options that several commands share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from sepset.errors import InputError
from sepset.files.reading import Reading

if TYPE_CHECKING:
    from sepset.estimators.base import ConformalEstimator
    from sepset.files.table_file import TableFile

Names = Annotated[tuple[str, ...], Parameter(show_default=False, metavar="COLUMNS")]
Column = Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="COLUMN")]
Output = Annotated[str | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True, metavar="PATH")]
Input = Annotated[str, Parameter(allow_leading_hyphen=True)]
Switch = Annotated[bool, Parameter(show_default=False)]
ReadingOptions = Annotated[Reading, Parameter(name="*", group=Group("Reading files", sort_key=2), show_default=False)]
FOR_TABLES_ALONE = ("soft_model", "hard_model", "numeric", "gaps", "privileged", "prior", "alternatives")
FOR_STREAMS = ("stream", "window", "ignore", "classes", "numeric", "soft_model", "repeats", "seed")
_LABELLED_RATE = re.compile(r"\s*(.+?)\s*=\s*(\d*[.,]?\d+\s*%?)\s*(?:[,;]|$)")


def rate(_: type, tokens: Sequence[Token]) -> float:
    """From 0.95, 0,95 or 95%."""
    return _rate(tokens[0].value)


def rates(_: type, tokens: Sequence[Token]) -> float | dict[str, float]:
    """One rate, or one for each label, as in bad=99%,good=90%."""
    text = ",".join(token.value for token in tokens)
    if "=" not in text:
        return _rate(tokens[-1].value)
    pairs = _LABELLED_RATE.findall(text)
    if _LABELLED_RATE.sub("", text).strip() or len(dict(pairs)) < len(pairs):
        raise ValueError(f"{text!r} does not give each label one rate, as bad=99%,good=90% does.")
    return {label: _rate(own) for label, own in pairs}


def _rate(typed: str) -> float:
    text = typed.strip().replace(",", ".")
    try:
        return float(text[:-1].strip() + "e-2") if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{typed!r} is not a rate such as 0.95 or 95%.") from None


Rates = Annotated[Any, Parameter(converter=rates, allow_leading_hyphen=True, accepts_keys=False, metavar="RATE")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SetOptions:
    """What a set must hold, for a new model or a saved one.

    Parameters
    ----------
    confidence
        The rate at which sets hold the true label: 95%, or by label as in bad=99%,good=90%. Else the model's own.
    no_empty_sets
        Put the prediction in every set.
    """

    confidence: Rates = None
    no_empty_sets: Switch = False

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's, each None unless it was given."""
        return {"confidence_level": self.confidence, "allow_empty": False if self.no_empty_sets else None}


@Parameter(name="*", group=Group("Fitting", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The estimator's parameters.

    Parameters
    ----------
    stream
        The rows are in the order of time, and may drift. `update` then keeps the rate, and fits afresh by itself.
    window
        The most rows that a stream keeps to learn from: 50,000 unless given.
    probabilities
        Columns, such as 'p_*' or bad=risk, with the probabilities of a model of yours that never saw these rows.
    ignore
        Columns to leave out. Separate several by commas, or repeat the option.
    per_class
        Hold the rate within each class.
    per_group
        Hold the rate within each value of this column.
    subject
        The column that ties rows together, such as a patient's number. The rate then holds for new subjects.
    repeats
        Identical rows that chance cannot explain count once, unless this is keep.
    classes
        Every possible label, where some are absent from the training rows.
    numeric
        The columns that are quantities, if the model is not to decide.
    gaps
        For gaps in a column that seldom had any: blank, which ranks without the column, or worst-case.
    privileged
        Columns that new rows may lack.
    soft_model
        What scores rows: auto, naive_bayes, exchangeable, or a network file.
    hard_model
        What the guarantee rests on: exchangeable, naive_bayes, or a network file.
    measure
        The conformity measure, such as probability, adaptive, signed_predictability or conflicts.
    prior
        Added to every count, by soft models other than auto.
    randomize
        Break ties at random, which makes the error rate exact.
    alternatives
        An id column and a probability column: rows that share an id are versions of one example.
    draws
        How many times uncertain input is completed: unless given, once for labels alone and 50 times for cells.
    allowance
        The share of the draws that is set aside.
    merge
        How that is made good.
    vote_smoothing
        Votes added to each row, spread over the labels.
    voter_accuracy
        How often a vote is right, if voters err independently. It makes sets far smaller.
    seed
        Seeds the calibration split and the draws (0 unless given). If given, it also seeds --randomize in `predict`.
    """

    stream: Switch = False
    window: int | None = None
    probabilities: Names = ()
    ignore: Names = ()
    per_class: Switch = False
    per_group: Column = None
    subject: Column = None
    repeats: Literal["once", "keep"] = "once"
    classes: Annotated[tuple[str, ...], Parameter(show_default=False, allow_leading_hyphen=True, metavar="LABELS")] = ()
    numeric: Names = ()
    gaps: str = "blank"
    privileged: Names = ()
    soft_model: str = "auto"
    hard_model: str = "exchangeable"
    measure: str = "probability"
    prior: float = 1.0
    randomize: Switch = False
    alternatives: Names = ()
    draws: int | None = None
    allowance: float | None = None
    merge: Literal["scaled", "added"] = "scaled"
    vote_smoothing: float | None = None
    voter_accuracy: float | None = None
    seed: int | None = None

    def estimator(self, table: TableFile, label: str | None, sets: SetOptions, jobs: int) -> ConformalEstimator:
        import sepset

        given = self.parameters(table, label, sets, jobs)
        if self.stream:
            return sepset.StreamingConformalClassifier(**given)
        return (sepset.SplitConformalClassifier if self.probabilities else sepset.ConformalClassifier)(**given)

    def parameters(self, table: TableFile, label: str | None, sets: SetOptions, jobs: int) -> dict[str, Any]:
        """The estimator's, but for some that are left to its defaults."""
        classes = [part.strip() for given in self.classes for part in given.split(",")]
        whole = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes)
        labels = (list(map(int, classes)) if whole else classes) or None
        shared = {"classes": labels, "n_jobs": jobs, "random_state": self.seed or 0}
        if self.stream:
            return shared | self._of_stream(table, label, sets)
        if self.window is not None:
            raise InputError("--window is for a stream. Pass --stream too.")
        return dict(
            **shared,
            **(self._of_probabilities(table) if self.probabilities else self._of_tables(table, label)),
            **_if_given(**sets.parameters, draws=self.draws, allowance=self.allowance),
            **_if_given(vote_smoothing=self.vote_smoothing),
            measure=self.measure.replace("-", "_"),
            per_class=self.per_class,
            per_group=self.per_group and table.column(self.per_group, "--per-group"),
            subject=self.subject and table.column(self.subject, "--subject"),
            repeats=self.repeats,
            randomize=self.randomize,
            merge=self.merge,
            voter_accuracy=self.voter_accuracy,
        )

    def _of_tables(self, table: TableFile, label: str | None) -> dict[str, Any]:
        return {
            "soft_model": _model(self.soft_model, table, label),
            "hard_model": _model(self.hard_model, table, label),
            "numeric": table.columns(self.numeric, "--numeric") or "auto",
            "gaps": self.gaps.replace("-", "_"),
            "privileged": table.columns(self.privileged, "--privileged"),
            "prior": self.prior,
            "alternatives": tuple(table.columns(self.alternatives, "--alternatives")) or None,
        }

    @property
    def _given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]

    def _of_stream(self, table: TableFile, label: str | None, sets: SetOptions) -> dict[str, Any]:
        others = [f"`{name}`" for name in self._given if name not in FOR_STREAMS]
        if others or sets.no_empty_sets:
            raise InputError(f"{others[0] if others else '--no-empty-sets'} does not apply to a stream.")
        return {
            "soft_model": _model(self.soft_model, table, label),
            "numeric": table.columns(self.numeric, "--numeric") or "auto",
            "ignore_case": table.reading.ignore_case,
            "repeats": self.repeats,
            **_if_given(confidence_level=sets.confidence, window=self.window),
        }

    def _of_probabilities(self, table: TableFile) -> dict[str, Any]:
        if given := [name for name in self._given if name in FOR_TABLES_ALONE]:
            raise InputError(f"`{given[0]}` is for sepset's own model, and does not apply to `probabilities`.")
        return {"estimator": "precomputed", "probabilities": self._probability_columns(table)}

    def _probability_columns(self, table: TableFile) -> str | list[str] | dict[str, str]:
        """As the estimator takes them."""
        names = list(table.separated(self.probabilities))
        if len(names) == 1 and "*" in names[0]:
            return names[0]
        if all("=" in name and name not in table.names for name in names):
            pairs = (name.rsplit("=", 1) for name in names)
            return {label.strip(): table.column(column.strip(), "--probabilities") for label, column in pairs}
        return table.columns(names, "--probabilities")


def _if_given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _model(given: str, table: TableFile, label: str | None) -> Any:
    """A name, or the structure in a network file."""
    from sepset.models.structure import Structure

    if "." not in given:
        return given.replace("-", "_")
    if label is None:
        raise InputError("A network needs --label, to say which of its nodes is the label.")
    return Structure.from_network(given, table.column(label, "the label"))
