"""Find the rows of an update that a stream has already learned, as when a rolling export overlaps the previous one.

Equal rows are not always duplicates: with a few categorical columns, most new rows equal an earlier one. Sequences of
consecutive rows are unique even there, so those are compared first. Single rows are then compared among the rest, which
finds an overlap in any order wherever rows seldom repeat by chance.
"""

import numpy as np
import scipy

from sepset.runtime.arrays import Bools, Codes
from sepset.runtime.hashing import KeyIndex, distinct, row_keys, turns

SEQUENCE_LENGTHS = (4, 8, 16, 32, 64)
MAX_CHANCE_MATCH_RATE = 0.02  # at which a sequence counts as unique
DRIFT_MARGIN = 2.0  # new rows may match earlier ones this many times as often as the earlier ones match each other
SIGNIFICANCE_LEVEL = 1e-3
MIN_MATCHES_IF_PREDICTED = 3


def find_duplicates(history: Codes, keys: Codes, were_predicted: bool, is_history_complete: bool) -> Bools:
    """Mark the `keys` that repeat the `history` of learned rows, more often than chance explains.

    Rows that `were_predicted`, and still await their labels, are new events even if they equal earlier ones, as the
    readings of a stuck sensor do. It takes several matches, or a whole sequence, to overrule that.
    """
    is_duplicate = np.zeros(len(keys), np.bool_)
    min_match_count = MIN_MATCHES_IF_PREDICTED if were_predicted else 1
    if len(keys) < min_match_count or not _has_candidate_match(history, keys):
        return is_duplicate
    counts = np.bincount(distinct(history)[1])
    collision_probability = ((counts * (counts - 1)).sum() + 1) / (len(history) * (len(history) - 1) + 1)
    for length in (length for length in SEQUENCE_LENGTHS if length <= min(len(keys), len(history))):
        old, new = _hash_sequences(history, length), _hash_sequences(keys, length)
        is_match, chance_rate = _match_keys(old, new, collision_probability**length, min_match_count=1)
        if chance_rate <= MAX_CHANCE_MATCH_RATE:
            is_duplicate = np.convolve(is_match, np.ones(length, np.int64)) > 0
            break
    overlap = _find_short_overlap(history, keys, collision_probability)
    is_duplicate[: overlap if overlap >= min_match_count else 0] = True
    is_duplicate[~is_duplicate] = _match_keys(history, keys[~is_duplicate], collision_probability, min_match_count)[0]
    if not is_history_complete and is_duplicate.any():
        start = int(is_duplicate.argmax())
        # An export that contains the whole history in order begins with rows that have left the window.
        is_duplicate[:start] = np.array_equal(keys[start : start + len(history)], history)
    return is_duplicate


def _has_candidate_match(history: Codes, keys: Codes) -> bool:
    """A cheap necessary condition. A single row that has occurred twice is no evidence, as `_match_keys` explains."""
    if len(keys) == 1:
        return bool(np.count_nonzero(history == keys[0]) == 1)
    return bool((KeyIndex(keys).find(history, absent=-1) >= 0).any())


def _find_short_overlap(history: Codes, keys: Codes, collision_probability: float) -> int:
    """Return how many of the first `keys` repeat the end of the `history`, or 0 if chance could explain that.

    At this one position even a single row is evidence, as when consecutive exports both include their boundary.
    """
    lengths = np.flatnonzero(keys[: min(SEQUENCE_LENGTHS[-1], len(history) // 2)] == history[-1]) + 1
    length = next((int(size) for size in lengths[::-1] if np.array_equal(keys[:size], history[-size:])), 0)
    if not length:
        return 0
    repeat_rate = np.mean(np.convolve(history[length:] == history[:-length], np.ones(length), "valid") == length)
    return length if max(repeat_rate, collision_probability**length) < SIGNIFICANCE_LEVEL else 0


def _hash_sequences(keys: Codes, length: int) -> Codes:
    return row_keys(np.lib.stride_tricks.sliding_window_view(keys, length).T.copy())


def _match_keys(old: Codes, new: Codes, collision_probability: float, min_match_count: int) -> tuple[Bools, float]:
    """Mark the `new` keys that occur among the `old`, if too many do. Also return the rate that chance gives.

    That rate is the fraction of the old keys that are not unique (Good-Turing), or what independent keys would give if
    that is more. Only keys that are unique on both sides are evidence, so that a row which has become common is not
    taken for a duplicate.
    """
    groups = distinct(np.concatenate([old, new]))[1]
    old_groups, new_groups = np.split(groups, [len(old)])
    old_counts, new_counts = (np.bincount(side, minlength=groups.max() + 1) for side in (old_groups, new_groups))
    chance_rate = max(1 - np.count_nonzero(old_counts == 1) / len(old), len(old) * collision_probability)
    match_count = np.count_nonzero((old_counts == 1) & (new_counts == 1))
    trial_count = min(np.count_nonzero(new_counts == 1), len(old))
    p_value = scipy.special.bdtrc(match_count - 1, trial_count, min(DRIFT_MARGIN * chance_rate, 1))
    is_significant = match_count >= min_match_count and p_value < SIGNIFICANCE_LEVEL
    return is_significant & (turns(new_groups) < old_counts[new_groups]), chance_rate
