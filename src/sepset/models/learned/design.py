"""The design rows as the learned model sees them: which columns are quantities, and every value's level."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.encoding.frames import Frame, Name
from sepset.runtime.arrays import Bools, Codes, Floats, Ints

if TYPE_CHECKING:  # a saved model needs none of what that imports
    from sepset.models.learned.sources import Describer


@dataclass(frozen=True)
class Design:
    encoder: Encoder
    codes: Codes  # (sources, rows)
    quantities: dict[int, Floats]  # by binned source
    labels: Ints
    n_classes: int
    privileged: Ints  # sources that new rows may lack, and that frozen terms must not see
    left_out: dict[Name, str]  # the columns that cannot help, and why

    @classmethod
    def of(cls, describer: Describer, names: list[Name], privileged: Collection[Name] = ()) -> Design:
        """Of the columns `names`."""
        described = describer(names)
        found = list(described.values())
        left_out = {name: column.left_out for name, column in described.items() if not column.sources}
        found.sort(key=lambda column: column.fingerprint)  # so that the order of the columns does not matter
        encoder = Encoder([source for column in found for source in column.sources])
        design = cls.encoded_by(
            encoder, describer.frame, describer.labels, describer.n_classes, encoder.marks(privileged)
        )
        return replace(design, left_out=left_out)

    @classmethod
    def encoded_by(cls, encoder: Encoder, frame: Frame, labels: Ints, n_classes: int, hidden: Bools) -> Design:
        quantities = encoder.quantities(frame, slice(None))
        codes = encoder.encode(frame, slice(None), quantities)
        by_source = dict(zip(encoder.binned.tolist(), quantities, strict=True))
        return cls(encoder, codes, by_source, labels, n_classes, np.flatnonzero(hidden), {})

    def take(self, rows: Ints) -> Design:
        quantities = {source: values[rows] for source, values in self.quantities.items()}
        return replace(self, codes=self.codes.take(rows, axis=1), quantities=quantities, labels=self.labels[rows])

    def with_sources(self, sources: Ints) -> Design:
        kept = sources.tolist()
        quantities = {
            number: self.quantities[source] for number, source in enumerate(kept) if source in self.quantities
        }
        encoder = Encoder([self.encoder.sources[source] for source in kept])
        privileged = np.flatnonzero(np.isin(sources, self.privileged))
        return replace(self, encoder=encoder, codes=self.codes[sources], quantities=quantities, privileged=privileged)

    @property
    def shares(self) -> Floats:
        """Of the classes, smoothed so that one absent from the design rows has a share."""
        return (np.bincount(self.labels, minlength=self.n_classes) + 1) / (len(self.labels) + self.n_classes)
