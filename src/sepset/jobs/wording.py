"""A model's tables and cells in the user's words, with columns in the order of the user's table."""

import math

import numpy as np

from sepset.encoding.bins import MAX_LEVELS
from sepset.encoding.column_types import BOOLEAN, DATE, NUMBER
from sepset.encoding.derived.calendar import CYCLES
from sepset.encoding.derived.pieces import words_of, written
from sepset.encoding.derived.words import Words
from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name
from sepset.encoding.time_zones import SECONDS_PER_DAY
from sepset.encoding.values import MISSING, Plain, plain
from sepset.jobs.given_model import GivenModel
from sepset.jobs.quantity_words import cycle_in_words, quantity_in_words, range_in_words, weekday_of
from sepset.models.soft_model import Feature
from sepset.runtime.arrays import Floats

LONGEST_CELL = 40  # characters


class Wording:
    def __init__(self, given: GivenModel) -> None:
        blueprint = given.fitted.blueprint
        inputs, self._sources, self._model = blueprint.schema.inputs, blueprint.encoder.sources, blueprint.soft_model
        # A transformer that gives an array leaves the model numbers for names, but may know better ones.
        better = given.steps.names_out() if inputs and inputs == list(range(len(inputs))) else None
        self._names = dict(zip(inputs, better if better and len(better) == len(inputs) else inputs, strict=True))
        self._positions = {name: position for position, name in enumerate(inputs)}
        self._types = blueprint.schema.types
        self.word_readers = {name: words for name, (words, _) in blueprint.encoder.texts.items()}

    def name(self, column: Name) -> Name:
        return self._names[column]

    def columns(self, table: int) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(self._names[self._sources[source].name] for source, _ in self._features(table)))

    def cell(self, column: Name, frame: Frame, row: int) -> str:
        """With its column's name. A long text is cut short."""
        value, kind = _value(frame, column, row), self._types[column].kind
        if value != value:
            return f"{self._names[column]} missing"
        if isinstance(value, str):
            shown = value if len(value) <= LONGEST_CELL else f"{value[:LONGEST_CELL]}..."
        elif kind == DATE and math.isfinite(value):
            shown = f"{quantity_in_words(value, kind)} ({weekday_of(value)})"
        elif kind == BOOLEAN or (kind == NUMBER and isinstance(value, int)):
            shown = str(bool(value) if kind == BOOLEAN else value)
        else:
            shown = quantity_in_words(value, kind)
        return f"{self._names[column]}={shown}"

    def conditions(self, table: int, frame: Frame, row: int, encoded: Examples) -> str | None:
        """What the rows in one cell have in common: that of the frame's `row`, which is the only one `encoded`.

        None where it is the scores of their words, which would mean nothing to a person.
        """
        words = []
        for number, coarse in self._features(table):
            source, code = self._sources[number], encoded.codes[number, 0]
            name = self._names[source.name]
            if isinstance(source.derivation, Words):
                return None
            if code == MISSING:
                words.append(f"{name} missing")
            elif source.edges is None:
                words.append(self.cell(source.name, frame, row))
            elif source.derivation is None:
                has_time = bool(float(_value(frame, source.name, row)) % SECONDS_PER_DAY)
                ends = self._ends(source.edges, coarse, code)
                words.append(f"{name} {range_in_words(*ends, self._types[source.name].kind, has_time)}")
            else:
                words.append(f"{name} {cycle_in_words(*self._ends(source.edges, coarse, code), CYCLES[source.part])}")
        return " and ".join(dict.fromkeys(words))

    def words(self, column: Name, frame: Frame, row: int) -> tuple[list[str], Floats]:
        """A cell's different words, if the model reads them, and as (classes, words) how each one leans."""
        if column not in self.word_readers:
            return [], np.zeros((self._model.n_classes, 0))
        words = list(dict.fromkeys(words_of(written(_value(frame, column, row)))))
        return words, self.word_readers[column].leanings(words)

    def _features(self, table: int) -> list[Feature]:
        features = self._model.features_of(table)
        return sorted(features, key=lambda feature: self._positions[self._sources[feature.source].name])

    def _ends(self, edges: Floats, coarse: int, code: int) -> tuple[float | None, float | None]:
        """Of the merged bin that a code is in. Bin b lies between edges b - 2 and b - 1."""
        n_bins = len(edges) + 2
        merged = np.arange(n_bins) if coarse < 0 else self._model.layout.coarse[coarse, :n_bins]
        bins = np.flatnonzero(merged == merged[int(code) % MAX_LEVELS])
        low, high = (float(edges[i]) if 0 <= i < len(edges) else None for i in (bins[0] - 2, bins[-1] - 1))
        return low, high


def _value(frame: Frame, column: Name, row: int) -> Plain:
    return plain(frame.column(column).take(slice(row, row + 1)).objects()[0])
