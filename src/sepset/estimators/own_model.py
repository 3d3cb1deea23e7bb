"""What the plans for a model of the user's have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy

from sepset import parameters
from sepset.encoding.frames import Name
from sepset.encoding.labels import label_array
from sepset.encoding.schema import Schema
from sepset.errors import InputError, listed, quoted, warn
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Common
from sepset.models.scores import probabilities
from sepset.ranking.odds import best_labels
from sepset.runtime.arrays import Floats, Ints

FEWEST_JUDGED = 30  # rows, to tell that a model does worse than a guess
FEWEST_RENAMED = 10  # rows, to tell that y has another name for one of its classes
MAX_MATCHING_ROWS = 20_000
MIN_MISMATCH_Z_SCORE = 4.0


def common_of(given: Mapping[str, Any]) -> Common:
    common = Common.of(given)
    if common.measure.compares_whole_rows:
        name = common.measure.name
        raise InputError(f'measure="{name}" counts rows, and has no use for an estimator. Use ConformalClassifier.')
    return common


def schema_of(given: Mapping[str, Any], names: list[Name], readable: list[Name]) -> Schema:
    subject = parameters.column_name("subject", given["subject"], readable)
    group = parameters.column_name("per_group", given["per_group"], [name for name in readable if name != subject])
    known = set(readable)
    return Schema(names, [], None, subject=subject, group=group, unread=[name for name in names if name not in known])


def check_labels_agree(model: FittedModel, own_labels: Iterable[Any]) -> None:
    """That y codes the classes as a model that was fitted elsewhere does. If not, the sets would be useless."""
    ranked, classes = model.ranked_rows(), model.classes
    if not ranked.size:
        return
    scores = model.blueprint.soft_model.offsets(ranked)
    best, own = best_labels(scores), classes.find(label_array(list(own_labels)))
    is_known = np.isin(np.arange(len(classes)), own)
    shares = np.bincount(ranked.labels, minlength=len(classes)) / ranked.size
    accuracy, of_strangers = float(np.mean(best == ranked.labels)), best[~is_known[ranked.labels]]
    # A class that is new and another that is absent may be no more than that, unless the model's guesses say otherwise.
    is_renamed = np.count_nonzero(shares[of_strangers] == 0) >= max(len(of_strangers) / 2, FEWEST_RENAMED)
    is_shifted = len(of_strangers) and not shares[is_known].all() and accuracy < min(shares.max(), 0.5)
    if is_renamed or is_shifted:
        raise InputError(
            f"Your model's classes are {listed(classes.values[is_known])}, and y has "
            f"{listed(classes.values[shares > 0])}, so it is right in only {accuracy:.0%} of the rows. "
            "Code y as it was when the model was fitted."
        )
    if ranked.size >= FEWEST_JUDGED and accuracy < 0.6 / len(classes):
        warn(
            f"Your model's likeliest label is right in only {accuracy:.0%} of the rows, which is worse than a guess. "
            f"Check that its probabilities belong to the labels as sepset has them: {listed(classes.values)}."
        )
    elif (matched := _find_better_column_order(scores, ranked.labels)) is not None:
        mismatched = np.flatnonzero(matched != np.arange(len(classes)))
        label, other = classes.values[mismatched[0]], classes.values[matched[mismatched[0]]]
        warn(
            f"The probabilities of {len(mismatched):,} of the {len(classes):,} classes fit other labels better: for "
            f"example, those taken for {quoted(other)} fit the rows of {quoted(label)}. The columns are probably in "
            f"another order than {listed(classes.values)}. List the labels in the columns' order in `classes`."
        )


def _find_better_column_order(scores: Floats, labels: Ints) -> Ints | None:
    """Return the best-matching column for each class, or None unless that is significantly better than its own.

    The matching is chosen on half of the rows and tested on the others. Every class has the same total weight, so a
    model that favors one class is not mistaken for a misaligned one.
    """
    class_count, step = scores.shape[1], 2 * (len(labels) // MAX_MATCHING_ROWS + 1)
    means, train_labels, test_labels = np.zeros((class_count, class_count)), labels[::step], labels[1::step]
    np.add.at(means, train_labels, probabilities(scores[::step]))
    counts = np.bincount(train_labels, minlength=class_count)
    present, matched = np.flatnonzero(counts), np.arange(class_count)
    means = means[np.ix_(present, present)] / counts[present, None]
    if (means.argmax(axis=0) == np.arange(len(present))).all():  # the usual case, which spares importing the solver
        return None
    matched[present] = present[scipy.optimize.linear_sum_assignment(means, maximize=True)[1]]
    test_probabilities, rows = probabilities(scores[1::step]), np.arange(len(test_labels))
    centered = test_probabilities - test_probabilities.mean(axis=0) if len(rows) else test_probabilities
    gains = (centered[rows, matched[test_labels]] - centered[rows, test_labels]) / np.bincount(test_labels)[test_labels]
    return matched if gains.sum() > MIN_MISMATCH_Z_SCORE * np.linalg.norm(gains) else None
