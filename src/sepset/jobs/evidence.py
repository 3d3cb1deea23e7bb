"""What each part of a model adds to the scores of some rows, less its mean over the labels."""

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counts import CountTables
from sepset.models.soft_model import SoftModel
from sepset.runtime.arrays import Floats

LEAST_SMOOTHING = 1e-6  # under prior=0, an empty cell would be infinite evidence


def table_evidence(model: SoftModel, tables: CountTables, rows: Examples) -> dict[int, Floats]:
    """By cluster's table, as (rows, classes). A separator goes with its child, and the label alone is no evidence."""
    factors, cells, evidence = model.factors, tables.locate(rows.codes), dict[int, Floats]()
    n_values = np.bincount(tables.table_of, tables.counts.any(axis=1), model.n_tables)
    table_with = {frozenset(model.features_of(table)): table for table in range(model.n_tables)}
    for table, weight, smoothing, counter in zip(
        factors.tables.tolist(), factors.weights, factors.smoothing, factors.per_value_of.tolist(), strict=True
    ):
        features = frozenset(model.features_of(table) + (model.features_of(counter) if counter >= 0 else ()))
        if features:
            smoothing = np.maximum(smoothing * (n_values[counter] if counter >= 0 else 1), LEAST_SMOOTHING)
            cluster = table_with.get(features, table)
            added = weight * np.log1p(tables.counts[cells[:, table]] / smoothing)
            evidence[cluster] = evidence.get(cluster, 0) + _centred(added)
    return evidence


def scorer_evidence(model: SoftModel, rows: Examples) -> dict[str, Floats]:
    """By the words for each of the scorer's parts."""
    parts = {} if model.scorer is None else model.scorer.parts(rows)
    return {words: _centred(scores) for words, scores in parts.items()}


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)
