"""Which identical rows of a table are copies, and which are alike by chance, as a display's seven segments are.

Honest duplicates must stay, since they say how common their kind of row is. So copies need one of two signs.
"""

from collections.abc import Callable

import numpy as np

from sepset.fitted.repeats.chance import commonness, near_twins, pair_chance
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.runtime.hashing import distinct, row_keys, turns

FEWEST_JUDGED = 20  # different rows, to tell how common their values are
SATURATED = 0.8  # with this share of the possible rows in the table, new rows will be duplicates too
FEWEST_IN_SPIKE, SPIKE = 10, 2.0
FEWEST_UNEXPLAINED = 3  # a pair or two prove nothing, and do no harm
RARE = 0.01  # duplicates that chance would give a rare row
MOST_EXAMINED, NEARLY_ALL = 100_000, 0.9
# A row that occurs so many times, or in this share of a small table, is a standard case such as a form left at its
# defaults. That is, unless as many other rows come close, as they do after oversampling.
STANDARD, STANDARD_SHARE = 10, 0.02


def surplus_rows(keys: Codes, sample: Codes, fetch: Callable[[Ints], Codes]) -> Bools:
    """By row: whether it is a copy of an earlier one.

    `keys` are equal for identical rows. `sample` is some of the rows at random, as (columns, rows) with the label last,
    and `fetch` gives those at some rising positions in that form.
    """
    first, kinds = distinct(keys)
    if not FEWEST_JUDGED <= len(first) < len(keys):
        return np.zeros(len(keys), np.bool_)
    sampled_share, sample = sample.shape[1] / len(keys), sample[:, distinct(row_keys(sample))[0]]
    if len(first) * pair_chance(sample[:-1]) >= SATURATED:
        return np.zeros(len(keys), np.bool_)
    kept = _without_spikes(np.bincount(kinds))
    kept[_unexplained(kept, first, sample, sampled_share, fetch)] = 1
    return turns(kinds) >= kept[kinds]


def _without_spikes(sizes: Ints) -> Ints:
    """The first sign: too many rows occur exactly k times, as after appending a table to itself.

    Among independent rows from any source, the numbers that occur k - 1, k and k + 1 times are close to log-convex.
    """
    while True:
        found = np.bincount(sizes, minlength=sizes.max() + 2).astype(np.float64)
        at_most, k = found + 3 * np.sqrt(found) + 3, np.arange(2, len(found) - 1)
        is_spike = found[k] ** 2 > SPIKE * (k + 1) / k * at_most[k - 1] * at_most[k + 1]
        spikes = k[is_spike & (found[k] >= FEWEST_IN_SPIKE)]
        if not len(spikes):
            return sizes
        times = spikes[found[spikes].argmax()]
        is_whole_table = found[times] > found[1]  # then honest duplicates were copied too
        sizes = np.where(sizes % times == 0 if is_whole_table else sizes == times, sizes // times, sizes)


def _unexplained(sizes: Ints, first: Ints, sample: Codes, sampled_share: float, fetch: Callable[[Ints], Codes]) -> Ints:
    """The second sign: rows of uncommon values are identical, though few are nearly so.

    Columns that depend on each other make honest duplicates of such rows, but more near misses still.
    """
    repeated, nothing = np.flatnonzero(sizes > 1), np.zeros(0, np.int64)
    if not len(repeated):
        return nothing
    examined = repeated[:: -(-len(repeated) // MOST_EXAMINED)]
    duplicates = len(sizes) * commonness(sample, np.hstack([sample, fetch(first[examined])]))
    in_sample, of_examined = np.split(duplicates, [sample.shape[1]])
    is_rare = of_examined < RARE
    rare = repeated if len(examined) < len(repeated) and is_rare.mean() >= NEARLY_ALL else examined[is_rare]
    by_chance = len(sizes) * np.mean(in_sample * (in_sample < RARE)) / 2
    if len(rare) < FEWEST_UNEXPLAINED or len(rare) <= by_chance * (10 if len(rare) >= FEWEST_IN_SPIKE else 1000):
        return nothing
    # Both rows of a pair must be in the sample for it to be seen.
    n_near = (np.count_nonzero(near_twins(sample)[in_sample < RARE]) + (sampled_share < 1)) / sampled_share**2
    if n_near >= len(rare):
        return nothing
    n_close = len(rare) - np.sort(sizes[rare]).searchsorted(sizes[rare] / 2)
    return rare[(sizes[rare] < np.clip(STANDARD_SHARE * sizes.sum(), 4, STANDARD)) | (n_close >= STANDARD)]
