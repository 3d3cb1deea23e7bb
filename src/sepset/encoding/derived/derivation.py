"""What a way of deriving quantities from a column must offer."""

from abc import abstractmethod

from sepset.encoding.columns import Column
from sepset.runtime.arrays import Floats
from sepset.runtime.forms import Storable


class Derivation(Storable):
    """It is frozen on the design rows. A cell's parts depend on that cell alone."""

    @property
    @abstractmethod
    def n_parts(self) -> int: ...

    @abstractmethod
    def parts(self, column: Column) -> Floats:
        """(parts, cells), with NaN for a cell that it cannot read."""
