"""How a model does on rows that it has not seen."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from sepset import parameters
from sepset.crowd.ballots import UNKNOWN
from sepset.crowd.given_truth import names_a_column, numbered_truth, placed_truth
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes, Labels
from sepset.errors import InputError, RowError
from sepset.estimators.pipelines import fresh_copy
from sepset.jobs.answer_key import AnswerKey
from sepset.jobs.coverage import JudgedSets
from sepset.jobs.findings import Automation, Findings, OddRow
from sepset.jobs.given_model import GivenModel
from sepset.jobs.hazards import Hazards
from sepset.jobs.held_out import FOLDS, UNDECIDED, Asked, cross_validated, on_new_rows
from sepset.jobs.in_order import timeline
from sepset.jobs.verdict import verdict
from sepset.parameters import Rates
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.hashing import distinct
from sepset.runtime.saving import FilePath

MOST_GROUPS = 1_000
USUAL_LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2)  # on the share of wrong decisions
ODD_ROWS, ODD_COLUMNS = 10, 40


@dataclass(frozen=True, repr=False)
class Evaluation(Findings):
    verdict: list[str]

    def save_report(self, path: FilePath, title: str = "sepset evaluation") -> None:
        """One HTML page that needs no other file."""
        from sepset.jobs.report import write_report  # matplotlib is slow to import

        write_report(self, self.verdict, path, title)

    def __str__(self) -> str:
        return "\n".join([self.method, *self.verdict])

    def __repr__(self) -> str:
        """Aggregates only: the fields also hold the label of every held-out row."""
        return f"Evaluation(confidence_level={self.confidence_level!r}, coverage={self.coverage!r})"


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    confidence_level: Rates | None = None,
    *,
    truth: Any = None,
    group: Hashable = None,
    max_error: Rates | None = None,
    assurance: float = parameters.ASSURANCE,
    fit_params: Mapping[str, Any] | None = None,
    in_order: bool = False,
    delay: int = 0,
    row_names: Sequence[Any] | None = None,
    with_values: bool = False,
) -> Any:
    """Coverage, set sizes and what could be automated, on held-out rows, with a verdict in words.

    `model` is either estimator, or a Pipeline that ends in one. If it is fitted, it is judged on X and y, which must
    be new to it. Otherwise clones of it are cross-validated on them, with subjects and copies held out whole.
    `group` names a column by whose values to break coverage down, and is the model's `per_group` unless given.
    `max_error` is tried beside the usual limits on wrong decisions. `fit_params` go to each clone's `fit`.
    The report lists the least typical rows by number. `with_values` adds their labels and feature values.

    `y` may be uncertain, as `fit` takes it. The figures then show only how the sets agree with those labels, unless
    `truth` has true labels for some rows, picked at random: a column of X, a dict or Series by X's index, or one for
    each row with gaps. The result's `truth_coverage` and its verdict then speak of those.

    With `in_order`, and always for a stream, the rows are taken to be in the order of time, and the result is a
    `Timeline` of coverage in place of an `Evaluation`. A stream learns each label `delay` rows late.

    >>> from sepset import ConformalClassifier, datasets
    >>> result = evaluate(ConformalClassifier(soft_model="naive_bayes"), *datasets.make_led(3000, random_state=0))
    >>> result.coverage.low < 0.95 < result.coverage.high
    True
    """
    parameters.flag("with_values", with_values)
    given, frame = GivenModel(model, "evaluate"), Frame.of_any(X)
    settings, had_votes = given.parameters, given.is_fitted and given.fitted.schema.labels_are_votes
    votes = parameters.vote_model(settings) if "vote_smoothing" in settings else None
    labels = Labels.for_rows(frame, y, votes, had_votes)
    placed = None if truth is None else placed_truth(truth, frame)
    if names_a_column(truth):
        X = _without(frame, truth)
        frame = Frame(X)
    level = settings["confidence_level"] if confidence_level is None else confidence_level
    if in_order or given.is_stream:
        if group is not None or max_error is not None or truth is not None or fit_params:
            raise InputError(
                "Going through a table in order measures the sets alone, with no `group`, `max_error` or `truth`."
            )
        return timeline(given, X, y, level, delay, row_names)
    if delay:
        raise InputError("`delay` is for going through a table in order. Pass in_order=True.")
    parameters.least_error_rate(level)
    group = _group_column(given, frame, group)
    _check_rows(given, frame)
    group_names, groups = ([], np.zeros(0, np.int64)) if group is None else _groups(frame, group)
    if given.is_fitted:
        classes = Classes.declared(labels.values).including(given.fitted.classes.values)
    elif parameters.is_precomputed(settings):  # its columns may bring classes that these rows lack
        classes = Classes.declared(GivenModel(fresh_copy(model).fit(X, y), "evaluate").fitted.classes.values)
    else:  # a frozen estimator may know classes that these rows lack
        classes = Classes.choose(labels, settings["classes"], frame.n_rows).including(labels.values)
        if (own_labels := getattr(settings.get("estimator"), "classes_", None)) is not None:
            classes = classes.including(own_labels)
    true_labels, classes = (None, classes) if placed is None else numbered_truth(*placed, frame.n_rows, classes)
    key = AnswerKey.of(y, labels, classes, true_labels)
    subject = _own_column(given, frame, given.subject)
    if parameters.is_precomputed(settings):
        hazards = Hazards.of_probabilities(frame, subject)
    else:
        hazards = Hazards.of(X, frame, classes, key.likeliest, subject)
    limits = _limits(max_error)
    asked = Asked(classes, level, [parameters.promise(limit, assurance, classes) for limit in limits])
    if given.is_fitted:
        held_out = on_new_rows(given, X, asked, key, hazards)
    else:
        held_out = cross_validated(given, X, asked, key, hazards, fit_params or {})

    rows, (p_values, sets, probabilities, decisions, typicality) = held_out.rows, held_out.measured
    units = rows if hazards.subject is None else hazards.units[rows]
    judged, levels, sizes = key.judged[rows], _levels(level, classes), sets.sum(axis=1)
    of_labels = JudgedSets(sets, judged, units, levels, held_out.n_ranked)
    true_labels = np.full(len(rows), UNKNOWN) if key.truth is None else key.truth[rows]
    known = true_labels != UNKNOWN
    of_truth = JudgedSets(sets[known], true_labels[known], units[known], levels, held_out.n_ranked)
    covered, weights = of_labels.covered, of_labels.weights

    def odd_row(i: int) -> OddRow:
        row = int(rows[i])
        name = row if row_names is None else row_names[row]
        outlier = OddRow(name, float(typicality[i]), float(credibility[i]), classes.values[sets[i]].tolist())
        if not with_values:
            return outlier
        return outlier._replace(label=classes.values.tolist()[judged[i]], cells=_cells(frame, row))

    single, credibility = sizes == 1, p_values.max(axis=1)
    findings = Findings(
        confidence_level=level,
        overall_level=round(float(np.average(levels[judged], weights=weights)), 12),
        method=held_out.method,
        coverage=of_labels.overall(),
        by_class=of_labels.by(classes.values.tolist(), judged),
        group=group,
        by_group=of_labels.by(group_names, groups[rows]) if group is not None else {},
        sizes={size: share for size, share in enumerate((np.bincount(sizes) / len(sizes)).tolist()) if share},
        single_share=float(single.mean()),
        single_accuracy=float(covered[single].mean()) if single.any() else np.nan,
        automation=[_automation(limit, own, judged, weights) for limit, own in zip(limits, decisions.T, strict=True)],
        assurance=assurance,
        least_typical=list(map(odd_row, np.lexsort((credibility, typicality))[:ODD_ROWS])),
        classes=classes.values,
        y=classes.values[judged],
        p_values=p_values,
        probabilities=probabilities,
        labels_are_true=not key.is_uncertain and key.truth is None,
        truth_coverage=of_truth.overall() if of_truth.n_rows else None,
        truth_by_class=of_truth.by(classes.values.tolist(), of_truth.labels),
    )
    return Evaluation(
        **vars(findings),
        verdict=verdict(findings, held_out, hazards, bool(given.steps.transformers), key.truth_check()),
    )


def _limits(max_error: Rates | None) -> list[Rates]:
    if max_error is None or isinstance(max_error, Mapping):
        return [*USUAL_LIMITS, *([] if max_error is None else [max_error])]
    return [*sorted({*USUAL_LIMITS, max_error})]


def _levels(level: Rates, classes: Classes) -> Floats:
    """By class. One that has no level of its own is new to the model, and is held to the highest."""
    if not isinstance(level, Mapping):
        return np.full(len(classes), level)
    levels = np.full(len(classes), max(level.values()))
    for label, own in level.items():
        levels[classes.position_of(label)] = own
    return levels


def _automation(max_error: Rates, decisions: Ints, truth: Ints, weights: Floats) -> Automation:
    is_decided = decisions != UNDECIDED
    error = np.average((decisions != truth)[is_decided], weights=weights[is_decided]) if is_decided.any() else np.nan
    return Automation(max_error, float(np.average(is_decided, weights=weights)), float(error), int(is_decided.sum()))


def _group_column(given: GivenModel, frame: Frame, group: Hashable) -> Hashable:
    return parameters.column_name(
        "group", _own_column(given, frame, given.group) if group is None else group, frame.names
    )


def _own_column(given: GivenModel, frame: Frame, name: Hashable) -> Hashable:
    """A column that the estimator names, if X has it. After a transformer, a number need not be the same column."""
    return name if name in frame.positions and (isinstance(name, str) or not given.steps.transformers) else None


def _without(frame: Frame, name: Hashable) -> Any:
    """The caller's table, less one column."""
    if isinstance(table := frame.native, np.ndarray):
        return np.delete(table, frame.positions[name], axis=1)
    if isinstance(table, dict):
        return {own: cells for own, cells in table.items() if own != name}
    return nw.from_native(table).drop([name]).to_native()


def _check_rows(given: GivenModel, frame: Frame) -> None:
    alternatives = given.alternatives
    if alternatives is not None and alternatives[0] in frame.positions:
        raise InputError("Evaluation needs one row per example. Fit the model first, and evaluate it on such rows.")
    if frame.n_rows < (1 if given.is_fitted else 2 * FOLDS):
        raise InputError(f"{frame.n_rows} row(s) are too few to evaluate on.")


def _cells(frame: Frame, row: int) -> dict[Hashable, Any]:
    cells = {}
    for name in frame.names[:ODD_COLUMNS]:
        with suppress(RowError):  # a column of lists, say, which only the user's own steps can read
            cells[name] = frame.column(name).take(slice(row, row + 1)).objects()[0]
    return cells


def _groups(frame: Frame, group: Hashable) -> tuple[list[Any], Ints]:
    column = frame.column(group)
    first, groups = distinct(column.codes())
    if len(first) > MOST_GROUPS:
        raise InputError(f"The group column has {len(first):,} different values, and the limit is {MOST_GROUPS:,}.")
    names = [
        None if name != name else int(name) if isinstance(name, float) and name.is_integer() else name
        for name in column.take(first).objects()
    ]
    order = sorted(range(len(names)), key=lambda i: (names[i] is None, isinstance(names[i], str), names[i] or 0))
    return [names[i] for i in order], np.argsort(order)[groups]
