"""What a model's scores rest on, overall and for one row."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepset.encoding.frames import Frame, Name
from sepset.encoding.records import Encoded
from sepset.errors import InputError, listed, quoted
from sepset.fitted.model import FittedModel
from sepset.jobs.evidence import scorer_evidence, table_evidence
from sepset.jobs.given_model import GivenModel
from sepset.jobs.influence import Influence
from sepset.jobs.reasons import Explanation, LabelExplanation, Push, Reason
from sepset.jobs.wording import Wording
from sepset.models.scores import probabilities
from sepset.runtime.arrays import Floats

SAMPLE = 2_000  # rows over which shares are averaged
FEWEST_COUNTED = 20  # rows, for a count to mean something
LONG_RULE = 3  # columns; counts by more come last
MOST_WORDS = 4


def explain(model: Any, X: Any = None, row: int = 0) -> Explanation:
    """Which columns matter to a model or, given X, how each cell of the row at that position pushed each label.

    `model` is either estimator, or a Pipeline that ends in one.

    >>> import polars as pl
    >>> from sepset import ConformalClassifier
    >>> X = pl.DataFrame({"odor": ["foul"] * 43 + ["none"] * 57})
    >>> model = ConformalClassifier(soft_model="naive_bayes").fit(X, ["poisonous"] * 41 + ["edible"] * 59)
    >>> print(explain(model, X, row=0))
    poisonous: in the set, with a p-value of 0.436
      +52%     odor=foul
      for      41 of the 43 training rows with odor=foul were poisonous
    edible: not in the set, with a p-value of 0.0297
      -52%     odor=foul
      against  2 of the 43 training rows with odor=foul were edible
    Each percentage is what a cell adds to the label's probability, beside an average row's.
    Counts such as these give 100% of the evidence for this row.
    """
    given = GivenModel(model, "explain")
    fitted, wording, notes = given.fitted, Wording(given), []
    soft_model = fitted.blueprint.soft_model
    if fitted.is_uncertain and soft_model.n_tables:
        notes.append("Uncertain training rows are counted as one draw completes them.")
    if given.steps.transformers and not fitted.schema.is_wrapped:
        notes.append("Columns and values are those that the pipeline's last step is given.")
    if X is None:
        ranked = fitted.ranked_rows()
        rows, frame = ranked.take(slice(None, None, max(1, ranked.size // SAMPLE))), None
    else:
        new, frame = _one_row(fitted, given.steps.transform(X), row)
        rows = new.examples

    by_table, by_term = table_evidence(soft_model, fitted.tables, rows), scorer_evidence(soft_model, rows)
    total = max(sum(map(_size, [*by_table.values(), *by_term.values()])), float(np.finfo(float).tiny))
    cluster_shares = dict[tuple[Name, ...], float]()
    for table, evidence in by_table.items():  # a column binned in two ways makes two tables
        names = wording.columns(table)
        cluster_shares[names] = cluster_shares.get(names, 0) + _size(evidence) / total
    clusters = [(list(names), share) for names, share in _largest_first(cluster_shares)]
    other_terms = dict(_largest_first({words: _size(evidence) / total for words, evidence in by_term.items()}))
    if frame is None:
        columns, telling = _columns(fitted, wording), _telling_words(fitted, wording)
        return Explanation(clusters, other_terms, note=" ".join(notes), columns=columns, telling_words=telling)

    if fitted.completes(rows)[0]:
        notes.append(
            "This row lacks a cell that training rows had, so each p-value is the largest over the values it "
            "could have."
        )
    if blanked := fitted.blanked_columns(new):
        notes.append(
            f"The training rows seldom had such cells as this row has in {listed(blanked)}, "
            "so each p-value is the larger of those with and without them."
        )
    conditions = {table: words for table in by_table if (words := wording.conditions(table, frame, row, rows))}
    labels, pushes = _labels(fitted, new, by_table, conditions), _pushes(fitted, wording, frame, row, new)
    return Explanation(clusters, other_terms, labels, " ".join(notes), pushes=pushes)


def _columns(model: FittedModel, wording: Wording) -> list[tuple[Name, float]]:
    moved = Influence(model).overall() if Influence.applies_to(model) else {}
    total = sum(moved.values())
    return _largest_first({wording.name(name): own / total for name, own in moved.items() if own})


def _telling_words(model: FittedModel, wording: Wording) -> dict[Name, dict[Any, list[str]]]:
    labels, readers = model.classes.values.tolist(), wording.word_readers.items()
    return {wording.name(name): dict(zip(labels, words.telling, strict=True)) for name, words in readers}


def _pushes(model: FittedModel, wording: Wording, frame: Frame, row: int, new: Encoded) -> dict[Any, list[Push]]:
    by_column = Influence(model).on_row(new.examples.codes) if Influence.applies_to(model) else {}
    pushes: dict[Any, list[Push]] = {label: [] for label in model.classes.values.tolist()}
    for name, effects in by_column.items():
        if effects.any():
            cell, (words, leanings) = wording.cell(name, frame, row), wording.words(name, frame, row)
            for own, effect, of_words in zip(pushes.values(), effects.tolist(), leanings, strict=True):
                along = of_words * np.sign(effect)
                telling = [words[i] for i in np.argsort(-along, kind="stable")[:MOST_WORDS] if along[i] > 0]
                own.append(Push(wording.name(name), cell, effect, telling))
    return {label: sorted(own, key=lambda push: -abs(push.effect)) for label, own in pushes.items()}


def _size(evidence: Floats) -> float:
    return float(np.abs(evidence).sum())


def _largest_first(shares: dict[Any, float]) -> list[tuple[Any, float]]:
    return sorted(shares.items(), key=lambda item: -item[1])


def _one_row(model: FittedModel, X: Any, row: int) -> tuple[Encoded, Frame]:
    records = replace(model.records(X), alternatives=None)  # each version is a row to explain
    if not isinstance(row, int | np.integer) or not 0 <= row < records.size:
        raise InputError(f"row must be a position from 0 to {records.size - 1}, and is {quoted(row)}.")
    new = records.encode(model.blueprint.encoder, slice(row, row + 1))
    if new.uncertain is not None:
        raise InputError("This row has uncertain cells, and so no one set of counts. Explain each of its completions.")
    return new, records.frame


def _labels(
    model: FittedModel, row: Encoded, evidence: dict[int, Floats], conditions: dict[int, str]
) -> list[LabelExplanation]:
    answer, tables = model.answer_encoded(row), model.tables
    in_set = model.set_rule.members(answer.p_values, answer.scores)[0].tolist()
    counts, labels = tables.counts[tables.locate(row.examples.codes)[0]], []
    counted = (table for table in conditions if counts[table].sum() >= FEWEST_COUNTED)
    is_long = {table: len(model.blueprint.soft_model.features_of(table)) > LONG_RULE for table in counted}
    for k in np.argsort(-probabilities(answer.scores)[0], kind="stable").tolist():
        reasons = [
            Reason(conditions[table], int(counts[table, k]), int(counts[table].sum()), float(evidence[table][0, k]))
            for table in sorted(is_long, key=lambda table: (is_long[table], -abs(evidence[table][0, k])))
        ]
        p_value = float(answer.p_values[0, k])
        labels.append(LabelExplanation(model.classes.values.tolist()[k], p_value, in_set[k], reasons))
    return labels
