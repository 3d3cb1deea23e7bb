"""Warnings that a level or a promise is more than the rows can support."""

import math
from collections.abc import Callable

import numpy as np

from sepset.calibration.selective import Limit
from sepset.errors import GuaranteeWarning, listed, quoted, warn
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.calibrated import Obstacles
from sepset.limits import MAX_ROWS
from sepset.parameters import LEAST_ERROR, ranked_rows_needed
from sepset.runtime.arrays import Floats
from sepset.uncertainty.questions import Answer

MOST_EXPLAINED = 3  # labels that are never decided
FEWEST_HELD_BACK = 5  # rows


def warn_of_limits(
    blueprint: Blueprint, answer: Answer, error: float | Floats, randomize: bool, n_ranked: Callable[[], int]
) -> None:
    if not isinstance(error, float):  # each level speaks of its own classes
        for own in np.unique(error).tolist():
            of_classes = answer._replace(n_ranked=np.where(error == own, answer.n_ranked, MAX_ROWS))
            warn_of_limits(blueprint, of_classes, own, randomize, n_ranked)
        return
    level, drawn = f"{100 * (1 - error):.6g}%", answer.was_merged.any()
    threshold = blueprint.merge.threshold(error) if drawn else error
    needed = ranked_rows_needed(max(threshold, LEAST_ERROR))
    is_short = not randomize and answer.n_ranked.min(initial=needed) < needed
    has_strata = blueprint.rules.per_class or blueprint.rules.group_source is not None
    if threshold < LEAST_ERROR:
        message = (
            f'With merge="added", no p-value is below the allowance of {blueprint.merge.allowance:g}, so every set at '
            f'{level} holds every label. Lower the allowance, or use merge="scaled".'
        )
    elif is_short and not has_strata and n_ranked() >= needed:
        message = (
            f"Rows with a gap, a new value or a far-out number are ranked among only {answer.n_ranked.min():,} rows or "
            f"subjects, and a level of {level} needs {needed:,}. Their sets hold every label. Fit for this level, on "
            "more rows if need be."
        )
    elif is_short:
        message = _too_few_rows(blueprint, answer, needed, level, blueprint.merge.merged if drawn else np.asarray)
    elif answer.new_label.max(initial=0) > error:
        message = (
            f"So many labels occur only once that a label never seen cannot be ruled out at {level}. "
            "`predict_frame` shows it as a null in the set. If there are no other labels, list them in `classes`."
        )
    else:
        return
    warn(message, GuaranteeWarning)


def _too_few_rows(
    blueprint: Blueprint, answer: Answer, needed: int, level: str, merged: Callable[[Floats], Floats]
) -> str:
    fewest, short = answer.n_ranked.min(), answer.n_ranked < needed
    if blueprint.rules.per_class:
        where = f" in each class, and {listed(blueprint.classes.values[short.any(axis=0)])} have as few as {fewest:,}"
        effect = "Those labels are never ruled out"
    elif blueprint.rules.group_source is not None:
        where = f" in each group, and some new rows' groups have as few as {fewest:,}"
        effect = "Their sets hold every label"
    else:
        where, effect = f", and there are {fewest:,}", "Every set holds every label"
    highest = math.floor(1000 * (1 - float(merged(np.array(1 / (fewest + 1))))) + 1e-9) / 10
    advice = f"Add rows, or ask for at most {highest:g}%." if highest >= 50 else "Add rows."
    if n_design := len(blueprint.design_examples):
        advice += f" The {n_design:,} design rows are not ranked; a model fitted for a higher level takes fewer."
    units = "rows" if blueprint.rules.subjects is None else "subjects"
    if blueprint.rules.subjects is not None and (blueprint.rules.per_class or blueprint.rules.group_source is not None):
        where += " (a subject counts by the fraction of its rows that are there)"
    return f"A level of {level} needs at least {needed:,} ranked {units}{where}. {effect}. {advice}"


def warn_of_no_decisions(blueprint: Blueprint, obstacles: Obstacles, assurance: float, n_training: int) -> None:
    """For the tests that failed at their start, and for columns whose odd cells held back most of the sure rows."""
    limits, n_sure, n_doubted = obstacles
    if len(sources := np.flatnonzero(n_doubted >= max(n_sure / 2, FEWEST_HELD_BACK))):
        names = dict.fromkeys(blueprint.encoder.names[source] for source in sources)
        warn(
            f"Most rows that seem sure go to a person, since they have a gap, a new value or a far-out number or date "
            f"in {listed(names)}, and the model is not sure enough without that. Fit again on rows like these.",
            GuaranteeWarning,
        )
    failed, labels = [limit for limit in limits if limit.threshold.sureness == math.inf], blueprint.classes.values
    units = "rows" if blueprint.rules.subjects is None else "subjects"
    for limit in failed[:MOST_EXPLAINED]:
        what = "Nothing is decided" if limit.label is None else f"No row is decided as {quoted(labels[limit.label])}"
        warn(f"{what}. {_what_would_do(limit, assurance, units, n_training)}", GuaranteeWarning)
    if others := dict.fromkeys(labels[limit.label] for limit in failed[MOST_EXPLAINED:] if limit.label is not None):
        warn(f"Nor is any row decided as {listed(others)}.", GuaranteeWarning)


def _what_would_do(limit: Limit, assurance: float, units: str, n_training: int) -> str:
    _, test, (_, n_sure, n_wrong), n_rows, _ = limit
    message = (
        f"To promise at most {100 * test.max_error:g}% wrong with {100 * assurance:g}% assurance takes "
        f"at least {test.fewest_rows:,} ranked {units} that the model is sure of"
    )
    growth = test.growth_needed(n_sure, n_wrong)
    if n_rows < test.fewest_rows:
        growth = test.fewest_rows / max(n_rows, 1)
        message += f", and more if any is wrong. There are only {n_rows:,} in all."
    else:
        message += f". Of the {n_rows:,}, it was surest of {n_sure:,}, and got {n_wrong:,} of those wrong."
        if growth is None:
            return f"{message} More rows alone may not help: allow more errors, or add better columns."
        message += f" At that rate, about {_round_up(growth * n_rows):,} ranked {units} would do."
    if 0 < n_rows < n_training:
        message += f" That is about {_round_up(growth * n_training):,} training rows, since not all are ranked."
    return message


def _round_up(count: float) -> int:
    """To two digits."""
    unit = 10 ** max(len(str(int(count))) - 2, 0)
    return math.ceil(count / unit) * unit
