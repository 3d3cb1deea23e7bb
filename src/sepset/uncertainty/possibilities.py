"""Uncertain cells that few ranked rows have: the largest p-value over their likely completions.

Drawing such a cell would lose the guarantee. Its probabilities cannot depend on the unknown label, so a draw
would be less tied to the label than the ranked rows' true values are. Instead the completions are put in order
of probability, and the allowance is spent on the chance that the true one is far down that list.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.encoding.examples import LABEL, Examples, UncertainExamples
from sepset.models.scores import log_of_shares, probabilities
from sepset.ranking.rules import Rules
from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.uncertainty.completions import MOST_COMPLETIONS
from sepset.uncertainty.merging import Merge
from sepset.uncertainty.questions import Answer

# A row with more completions than this is drawn even among fewer uncertain rows, unless those are rare.
FEW_COMPLETIONS, RARE_SHARE = 256, 0.1


class Doubts(NamedTuple):
    """The shares of some examples that are uncertain."""

    with_options: Floats  # by source
    with_versions: float

    @classmethod
    def of(cls, uncertain: UncertainExamples | None, n_examples: int, n_sources: int) -> Doubts:
        """`uncertain` are among the `n_examples`."""
        if uncertain is None:
            return cls(np.zeros(n_sources), 0.0)
        sites, owners = uncertain.sites, uncertain.choices.site_of_entry
        in_cell = sites.sources != LABEL
        has_options = np.zeros((n_sources, uncertain.size), np.bool_)
        has_options[sites.sources[in_cell], owners[sites.rows[in_cell]]] = True
        return cls(has_options.sum(axis=1) / n_examples, np.count_nonzero(uncertain.choices.sizes > 1) / n_examples)

    @property
    def may_be_drawn(self) -> Bools:
        """By source."""
        return self.with_options >= RARE_SHARE


class Possibilities(NamedTuple):
    """The likeliest completions of some examples, by example and then in falling probability."""

    rows: Examples
    owners: Ints
    chances: Floats

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))


def unmatched(new: UncertainExamples, ranked: Doubts, merge: Merge) -> Bools:
    """Which new examples cannot be drawn, since too few ranked examples are uncertain in the same way."""
    least_shares = np.where(new.choices.sizes > 1, ranked.with_versions, 1.0)
    np.minimum.at(least_shares, new.choices.site_of_entry[new.sites.rows], ranked.with_options[new.sites.sources])
    needed = np.where(_n_completions(new) <= FEW_COMPLETIONS, merge.drawn_from, min(merge.drawn_from, RARE_SHARE))
    return least_shares <= needed


def _n_completions(new: UncertainExamples) -> Array:
    logs = np.bincount(new.sites.rows, np.log(new.sites.options.sizes), new.versions.size)
    return np.bincount(new.choices.site_of_entry, np.exp(np.minimum(logs, 20)).round())


def batches(new: UncertainExamples, examples: Ints, most: int) -> list[Ints]:
    """`examples` in runs of about `most` completions."""
    sizes = np.minimum(_n_completions(new), MOST_COMPLETIONS)[examples]
    return np.split(examples, np.flatnonzero(np.diff(sizes.cumsum() // most)) + 1) if len(examples) else []


def likeliest(encoder: Encoder, new: UncertainExamples) -> Possibilities:
    sites, names, owner_of = new.sites, encoder.names, new.choices.site_of_entry
    versions = np.arange(new.versions.size)
    codes = new.versions.codes
    chances = new.choices.probabilities
    by_column: dict[object, list[int]] = {}
    for source in np.unique(sites.sources).tolist():  # a column that is both binned and the group has two sources
        by_column.setdefault(names[source], []).append(source)
    for sources in [[], *by_column.values()]:
        if sources:
            site_of = np.full((len(sources), new.versions.size), -1)
            for own, source in zip(site_of, sources, strict=True):
                own[sites.rows[sites.sources == source]] = np.flatnonzero(sites.sources == source)
            is_open = site_of[0, versions] >= 0
            copies = np.where(is_open, sites.options.sizes[site_of[0, versions]], 1)
            entries = [sites.options.take(own[versions[is_open]])[1] for own in site_of]
            versions = versions.repeat(copies)
            chances = chances.repeat(copies)
            is_open = is_open.repeat(copies)
            codes = codes.repeat(copies, axis=1)
            codes[np.array(sources)[:, None], is_open] = sites.values[entries]
            chances[is_open] *= sites.options.probabilities[entries[0]]
        order = np.lexsort((-chances, owner_of[versions]))
        owners = owner_of[versions[order]]
        order = order[np.arange(len(order)) - owners.searchsorted(owners) < MOST_COMPLETIONS]
        versions, codes, chances = versions[order], codes.take(order, axis=1), chances[order]
    return Possibilities(new.versions.take(versions)._replace(codes=codes), owner_of[versions], chances)


@kernel
def _fill_tails(owners: Ints, chances: Floats, tails: Floats) -> None:
    check_shapes(len(owners) == len(chances) == len(tails))
    for i in range(len(owners)):
        tails[i] = max(tails[i - 1] - chances[i - 1], chances[i]) if i and owners[i] == owners[i - 1] else 1.0


def likeliest_answer(
    rules: Rules, merge: Merge, encoder: Encoder, new: UncertainExamples, ask: Callable[[Examples, Ints], Answer]
) -> Answer:
    """`ask` answers certain rows, given the example that each completes."""
    found = likeliest(encoder, new)
    size, starts = len(found.owners), found.starts
    each = ask(found.rows, found.owners)
    # The chance that the truth is this far down the list, or further, is a p-value in its own right.
    tails = np.empty(size)
    _fill_tails(found.owners, found.chances, tails)
    unlisted = np.round(1 - np.add.reduceat(found.chances, starts), 9)
    largest = np.maximum.reduceat(np.minimum(each.p_values, merge.ceiling(tails)[:, None]), starts)
    p_values = merge.merged(np.maximum(largest, np.where(unlisted > 0, merge.ceiling(unlisted), 0)[:, None]))
    shares = np.add.reduceat(probabilities(each.scores) * (found.chances[:, None] + 1e-300), starts)
    new_label = merge.merged(np.maximum.reduceat(each.new_label, starts)) * rules.open_classes
    n_ranked = np.minimum.reduceat(each.n_ranked, starts)
    return Answer(p_values, new_label, log_of_shares(shares), n_ranked, np.ones(new.size, np.bool_))
