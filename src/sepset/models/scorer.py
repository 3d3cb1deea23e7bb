"""What a scorer must offer: rows in, and a frozen score per class out, which the soft model takes as its offset."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import KeyIndex, distinct


class Scorer(ABC):
    """Any function of a row that was frozen on the design rows. A row's scores never depend on its batch.

    It sees a row twice. `read` has the row as the caller gave it, and works out whatever codes could not tell later.
    The row then carries those floats beside its codes, through sampling, draws and completions. `offsets` has both,
    and is asked only about rows that are ranked or new.
    """

    #: Whether the whole model was weighed so that its probabilities are about right.
    is_calibrated: ClassVar[bool] = False

    @property
    def n_carried(self) -> int:
        """Floats per row."""
        return 0

    @property
    def columns(self) -> list[Name]:
        """Those that it is known to `read`."""
        return []

    def read(self, frame: Frame) -> Floats:
        """(n_carried, rows)."""
        return np.empty((0, frame.n_rows))

    @abstractmethod
    def offsets(self, rows: Examples) -> Floats:
        """(rows, classes), in a new array."""

    @abstractmethod
    def parts(self, rows: Examples) -> dict[str, Floats]:
        """What each part adds to the `offsets`, by the words that describe it in an explanation."""

    @property
    @abstractmethod
    def sources(self) -> Ints:
        """Those whose codes `offsets` reads."""

    @abstractmethod
    def blanked(self, sources: Bools) -> Scorer:
        """A scorer that makes the best of the other cells, whatever the marked sources hold."""


class Remembering(Scorer):
    """A scorer that works out some rows' offsets once, however often it is asked for them."""

    def __init__(self, scorer: Scorer, rows: Examples) -> None:
        keys = rows.keys()
        first, _ = distinct(keys)
        self._index, self._known = KeyIndex(keys[first]), scorer.offsets(rows.take(first))
        self._scorer: Scorer = scorer._scorer if isinstance(scorer, Remembering) else scorer  # noqa: SLF001

    def offsets(self, rows: Examples) -> Floats:
        found = self._index.find(rows.keys(), absent=-1)
        offsets, unknown = self._known[found], np.flatnonzero(found < 0)
        offsets[unknown] = self._scorer.offsets(rows.take(unknown))
        return offsets

    def parts(self, rows: Examples) -> dict[str, Floats]:
        return self._scorer.parts(rows)

    @property
    def sources(self) -> Ints:
        return self._scorer.sources

    def blanked(self, sources: Bools) -> Scorer:
        return self._scorer.blanked(sources)
