"""Which cells of new rows the training rows give no precedent for.

The ranked rows vouch for rows like themselves. If one in twenty has a gap in a column, all their errors may lie among
those, and that is the rate which a batch of such gaps would get. So a gap, a value never seen or a number beyond the
usual range has no precedent in a column where its kind was rare.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sepset.encoding.bins import BEYOND
from sepset.encoding.records import Encoded
from sepset.encoding.values import MISSING
from sepset.encoding.vocabulary import RARE_GAPS, Vocabulary
from sepset.models.counts import CountTables
from sepset.models.soft_model import SoftModel
from sepset.runtime.arrays import Bools, Codes, Ints


class Oddity(IntEnum):
    GAP = 0
    BEYOND = 1
    UNSEEN = 2


#: By oddity, the share of the training rows below which it is rare. Gaps often say something of the label, and come
#: in many patterns, so blanking them costs more than blanking the others.
RARE = np.array([[RARE_GAPS], [0.5], [0.5]])


class OddCells(NamedTuple):
    """Of some new rows."""

    counts: Ints  # (oddities, sources)
    unseen: dict[int, Ints]  # the rows, by source


class Precedents:
    """`counts` says how many of the training rows had each oddity in each source, and `out_of` how many could have.

    Every value was unseen once, so the count of those is the number of different values.
    """

    def __init__(
        self, vocabulary: Vocabulary, model: SoftModel, tables: CountTables, n_rows: int, n_design: int
    ) -> None:
        self._vocabulary, self._tables = vocabulary, tables
        n_values = np.zeros(len(vocabulary.n_gaps), np.int64)
        n_values[list(vocabulary.values)] = list(map(len, vocabulary.values.values()))
        # Where there are too many values to list, only a table of that source alone can tell which are new.
        unlisted = {source for source in vocabulary.values if not vocabulary.is_complete(source)}
        self._own_tables = {source: model.table_of_source(source) for source in unlisted}
        if unlisted:
            n_cells = np.bincount(tables.table_of)
            for source, table in self._own_tables.items():
                n_values[source] = n_rows if table is None else n_cells[table] - 1
        self.counts = np.array([vocabulary.n_gaps, vocabulary.n_beyond, n_values])
        self.out_of = np.array([[n_rows], [n_rows - n_design], [n_rows]])  # no design row is beyond its own range

    def rare(self, n_more: int = 0) -> Bools:
        """(oddities, sources): those that are rare now, or could become so within `n_more` rows."""
        return self.counts < RARE * (self.out_of + n_more)

    def odd_cells(self, new: Encoded) -> OddCells:
        codes, unseen = new.examples.codes, {}
        counts = np.zeros(self.counts.shape, np.int64)
        counts[: Oddity.UNSEEN] = self._vocabulary.count_gaps_and_beyond(codes)
        for source, rows in new.strangers.items():
            if (table := self._own_tables.get(source)) is not None:
                rows = rows[self._tables.locate(codes[:, rows])[:, table] == table]
            unseen[source], counts[Oddity.UNSEEN, source] = rows, len(rows)
        return OddCells(counts, unseen)


def marked_cells(new: Encoded, odd: OddCells, wanted: Bools) -> Bools | None:
    """(sources, rows): the cells with an oddity that is `wanted`, as (oddities, sources). None if there are none."""
    present = wanted & (odd.counts > 0)
    if not present.any():
        return None
    marks = marked_codes(new.examples.codes, present)
    for source in np.flatnonzero(present[Oddity.UNSEEN]).tolist():
        marks[source, odd.unseen[source]] = True
    return marks


def marked_codes(codes: Codes, wanted: Bools) -> Bools:
    """Likewise, for the oddities that a code shows by itself."""
    marks, gaps, beyond = np.zeros(codes.shape, np.bool_), wanted[Oddity.GAP], wanted[Oddity.BEYOND]
    marks[gaps] = codes[gaps] == MISSING
    marks[beyond] |= codes[beyond] >= BEYOND
    return marks
