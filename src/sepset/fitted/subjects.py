"""Dividing a table by its subjects, so that all the rows of each go the same way."""

from typing import NamedTuple

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.encoding.frames import Name
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.design_rows import design_size
from sepset.ranking.rules import subject_numbers
from sepset.runtime.arrays import Bools, Codes
from sepset.runtime.hashing import row_keys

NEWCOMERS_SHARE, NEWCOMERS_PER_ERROR = 0.3, 20


class Partition(NamedTuple):
    ranked_from: float  # the random number from which subjects are ranked
    is_ranked: Bools  # by row

    @classmethod
    def of(cls, keys: Codes, n_unranked: int, seed: int) -> Partition:
        """`keys` gives each row's subject."""
        numbers = subject_numbers(seed, keys)
        ranked_from = float(np.append(np.unique(numbers), 1)[n_unranked]) if n_unranked else 0.0
        return cls(ranked_from, numbers >= ranked_from)


def newcomers_among(design: DesignRows, subject: Name, fewest_ranked: int, seed: int) -> Bools:
    """By design row: whether its subject is one of those that are to stand for new ones."""
    keys = row_keys(Encoder.plain([subject]).encode(design.frame, slice(None)))
    n_subjects = len(np.unique(keys))
    n_newcomers = min(
        n_subjects - design_size(n_subjects, 1 - NEWCOMERS_SHARE, n_subjects, fewest_ranked),
        NEWCOMERS_PER_ERROR * (fewest_ranked + 1) - 1,
        n_subjects // 2,
    )
    return Partition.of(keys, n_subjects - n_newcomers, seed).is_ranked
