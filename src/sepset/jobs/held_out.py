"""P-values of rows that a model has not seen: the rows given, or each fold of a cross-validation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.frames import Frame, parameters_of_rows, rows_of
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.new_values import NewValues
from sepset.errors import GuaranteeWarning, InputError, TableWarning, quoted, suppress_warnings, warn
from sepset.estimators.pipelines import fresh_copy
from sepset.fitted.model import FittedModel
from sepset.fitted.repeats.seen import Tally
from sepset.jobs.answer_key import AnswerKey
from sepset.jobs.given_model import GivenModel
from sepset.jobs.hazards import Hazards
from sepset.models.scores import probabilities
from sepset.parameters import Promise, Rates, is_precomputed, seed_from
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.progress import tracked
from sepset.runtime.threads import spans

FOLDS, MOST_FOR_FOLDS = 5, 10_000  # a larger table holds out one fold only
MOST_HELD_OUT = 200_000
UNDECIDED = -1
MOST_KNOWN = 0.2  # the share of the rows given whose subject the model may know


class Measured(NamedTuple):
    """By row."""

    p_values: Floats
    sets: Bools
    probabilities: Floats
    decisions: Ints  # (rows, promises): the number of a class, or UNDECIDED
    typicality: Floats  # NaN where the model cannot tell


class Asked(NamedTuple):
    """What to measure. Classes are numbered as in `classes`, which may be more than a model knows."""

    classes: Classes
    confidence_level: Rates
    promises: list[Promise]


class HeldOut(NamedTuple):
    rows: Ints  # in rising order
    measured: Measured
    n_ranked: int  # rows or subjects, behind those p-values
    model: FittedModel  # one of those that gave them
    method: str
    kind_of_rows: str  # what the figures speak for
    were_learned: bool = False  # whether the model has had these rows
    of_known_subjects: bool = False  # whether it has had other rows of their subjects, if they have any


def on_new_rows(given: GivenModel, X: Any, asked: Asked, key: AnswerKey, hazards: Hazards) -> HeldOut:
    """Rows that the model has had are left out, unless there are no others."""
    truth = key.judged
    model, X, classes = given.fitted, _transformed(given, X, len(truth)), asked.classes
    counted = np.zeros(len(classes), np.int64)
    counted[classes.find(model.classes.values)] = model.class_sizes
    is_old = model.has_had(X, Labels(classes.values, key.likeliest))
    were_learned = bool(is_old[~hazards.is_copy].all())
    has_no_row_hashes = model.seen is None or model.seen.n_rows < model.n_rows
    if not were_learned and has_no_row_hashes and np.array_equal(counted, np.bincount(truth, minlength=len(classes))):
        were_learned = _contains_calibration_rows(model, X, model.classes.find(classes.values)[truth])
    if were_learned:
        warn("These look like the same rows that the model was fitted on, so the figures are too good.")
    rows = np.flatnonzero(~hazards.is_copy & (were_learned | ~is_old))
    method = f"Measured on {len(rows):,} rows given."
    if len(rows) < len(truth):
        method += f" Another {len(truth) - len(rows):,} repeat these or the training rows, and were left out."
    measured = Measured._make(array[rows] for array in _measured(model, X, asked, truth))
    of_known_subjects = bool(model.knows_subjects(X)[rows].mean() > MOST_KNOWN)
    return HeldOut(
        rows, measured, model.n_ranked, model, method, "rows like those given", were_learned, of_known_subjects
    )


def _contains_calibration_rows(model: FittedModel, X: Any, labels: Ints) -> bool:
    """Whether each of the model's calibration rows occurs among these rows, at least as many times."""
    records, calibration_rows = model.records(X), model.summary.ranked()
    with NewValues().gathering():
        keys = [
            records.encode(model.blueprint.encoder, block).examples.keys(labels[block])
            for block in spans(records.size, model.blueprint.block_rows)
        ]
    expected_keys, expected_counts = np.unique(calibration_rows.keys(calibration_rows.labels), return_counts=True)
    counts = Tally(*np.unique(np.concatenate(keys), return_counts=True)).counts_of(expected_keys)
    return bool(len(expected_keys) and (counts >= expected_counts).all())


def cross_validated(
    model: GivenModel, X: Any, asked: Asked, key: AnswerKey, hazards: Hazards, fit_params: Mapping[str, Any]
) -> HeldOut:
    """A whole pipeline is fitted afresh for each fold, so that the figures show any harm that its steps do."""
    own_settings, classes, truth = model.parameters, asked.classes, key.judged
    n_rows, random = len(truth), np.random.default_rng(seed_from(own_settings["random_state"]))
    settings: dict[str, Any] = {"confidence_level": asked.confidence_level}
    if own_settings["classes"] is None and (
        isinstance(asked.confidence_level, Mapping) or is_precomputed(own_settings)
    ):
        settings["classes"] = classes.values  # a fold may lack one that has a level or a column
    units = np.unique(hazards.units, return_inverse=True)[1]
    if units.max() + 1 < FOLDS:
        raise InputError(f"{units.max() + 1} subject(s) are too few to evaluate on.")
    # True labels are few, so none may go unmeasured.
    n_folds = FOLDS if n_rows <= MOST_FOR_FOLDS or (key.truth is not None and n_rows <= FOLDS * MOST_HELD_OUT) else 1
    folds = np.array_split(random.permutation(units.max() + 1), FOLDS)[:n_folds]
    held_out, parts, n_ranked = [], [], 0
    for fold in tracked(folds, "Evaluating", len(folds)):
        is_held_out, fresh = np.isin(units, fold[:MOST_HELD_OUT]), fresh_copy(model.model)
        rest, own = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out & ~hazards.is_copy)
        GivenModel(fresh, "evaluate").steps.estimator.set_params(**settings)
        # Some values are always new to a fold, which tells the user nothing. The verdict speaks of the table.
        with suppress_warnings(GuaranteeWarning, TableWarning), NewValues().gathering():
            fresh.fit(rows_of(X, rest), key.to_fit(rest), **parameters_of_rows(fit_params, n_rows, rest))
            given = GivenModel(fresh, "evaluate")
            parts.append(_measured(given.fitted, _transformed(given, rows_of(X, own), len(own)), asked, truth[own]))
        held_out.append(own)
        n_ranked += given.fitted.n_ranked
    rows = np.concatenate(held_out)
    measured = Measured._make(np.concatenate(arrays)[rows.argsort()] for arrays in zip(*parts, strict=True))
    if len(folds) > 1:
        method = f"Measured on all {len(rows):,} rows, each held out once in {FOLDS}-fold cross-validation."
    else:
        method = f"Measured on {len(rows):,} random rows, held out from a model of the other {len(rest):,}."
    if hazards.subject is not None:
        method += f" Each {quoted(hazards.subject)} was held out whole, and weighs the same."
    if hazards.is_copy.any():
        method += f" {hazards.is_copy.sum():,} copies stayed with the rows that they repeat, and were not measured."
    kind_of_rows = "new rows" if hazards.subject is None else "new subjects"
    return HeldOut(
        np.sort(rows),
        measured,
        n_ranked,
        given.fitted,
        method,
        f"{kind_of_rows} drawn as this table's were",
        of_known_subjects=hazards.subject is None,
    )


def _transformed(given: GivenModel, X: Any, n_rows: int) -> Any:
    X = given.steps.transform(X)
    if given.steps.transformers and (n_out := Frame.unread(X).n_rows) != n_rows:
        raise InputError(f"The pipeline turned {n_rows:,} rows into {n_out:,}. It must keep them all.")
    return X


def _measured(model: FittedModel, X: Any, asked: Asked, truth: Ints) -> Measured:
    """A true label that the model never saw gets the p-value of "a new label"."""
    model = model.with_parameters(confidence_level=asked.confidence_level)
    answer, rule = model.answer(X, random_state=model.blueprint.rules.seed), model.set_rule
    known, shape = asked.classes.find(model.classes.values), (len(truth), len(asked.classes))
    p_values, shares = np.zeros(shape), np.zeros(shape)
    p_values[np.arange(len(truth)), truth] = answer.new_label
    sets = p_values > np.min(rule.error)
    p_values[:, known], shares[:, known] = answer.p_values, probabilities(answer.scores)
    sets[:, known] = rule.members(answer.p_values, answer.scores)

    own = {None: None} | {label: k for k, label in enumerate(known.tolist())}
    promises = [
        Promise({own[label]: share for label, share in max_errors.items() if label in own}, assurance)
        for max_errors, assurance in asked.promises
    ]
    # Unseen categories were reported above, and the result shows which error limits cannot be met.
    with NewValues().gathering(), suppress_warnings(GuaranteeWarning):
        typicality = model.typicality(X) if model.has_typicality else np.full(len(truth), np.nan)
        made = model.decisions(X, promises, checks_batch=False)
    return Measured(
        p_values, sets, shares, np.where(made.is_decided, known[made.likeliest, None], UNDECIDED), typicality
    )
