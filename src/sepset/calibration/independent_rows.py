"""Ranked rows that are a plain random sample: independent given the model, and each weighing the same."""

from dataclasses import replace

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counts import CountTables
from sepset.models.soft_model import SoftModel
from sepset.ranking.counted import Counted
from sepset.ranking.frozen import FrozenView
from sepset.ranking.rules import Rules, subject_numbers
from sepset.ranking.strata import Strata, sampled
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import Stream, distinct, uniforms
from sepset.uncertainty.blanking import Pool


class IndependentRows:
    """The `pool` is in a random order, and the counts of the `view` leave it out."""

    def __init__(self, rules: Rules, tables: CountTables, class_sizes: Ints, ranked: Pool) -> None:
        self.model, rows, self.view = rules.soft_model, _plain_sample(rules, ranked.rows), None
        if self.model.n_tables:
            unscored = replace(rules, soft_model=replace(self.model, scorer=None), per_class=False, group_source=None)
            self.view = FrozenView(Counted.of(unscored, tables, class_sizes, rows))
            rows = rows.take(np.isin(rows.positions, self.view.positions))
        self.pool = Pool(rows, None if ranked.frame is None else ranked.frame.take(rows.positions))

    def compute_scores(self, pool: Pool, model: SoftModel, mask: Bools) -> Floats:
        """Score any `pool` of rows. `model` is this one's, with the sources in `mask` masked."""
        rows = pool.read_by(model)
        offsets = model.offsets(rows)
        return offsets if self.view is None else self.view.scores_with(rows.codes, offsets, mask)


def _plain_sample(rules: Rules, rows: Examples) -> Examples:
    """Of each subject, one row at random. Where the cap has thinned a class or a group, the others are thinned too."""
    rows = sampled(rules, rows)
    rows = rows.take(uniforms(rules.seed, Stream.RANKED, rows.positions).argsort())
    if rules.subjects is not None:
        subjects = rules.subject_keys(rows.codes)
        first_rows = distinct(subjects)[0]
        # Ordered by subject, or those with many rows would come first.
        return rows.take(first_rows[subject_numbers(rules.seed, subjects[first_rows]).argsort()])
    strata = Strata(rules, rules.group_keys(rows.codes), rows.labels)
    numbers = uniforms(rules.seed, Stream.RANKED, rows.positions)
    # A stratum that is full has kept the rows with the lowest random numbers.
    full = np.flatnonzero(np.bincount(strata.of_rows) >= strata.cap(strata.n_groups))
    cutoff = min((numbers[strata.of_rows == stratum].max() for stratum in full), default=1)
    return rows.take(np.flatnonzero(numbers <= cutoff))
