"""What the learned model makes of each column, judged on the design rows.

A column is categories or a quantity. Beside that, a date gives its cycles, whole numbers that act as codes give a twin
that is categories, and text with many values gives the scores of its words.
"""

import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.encoding.bins import MOST_BINS, are_whole, quantile_edges, usual_range
from sepset.encoding.column_types import DATE, NUMBER
from sepset.encoding.columns import Column
from sepset.encoding.derived.calendar import CYCLES, Calendar
from sepset.encoding.derived.pieces import as_texts
from sepset.encoding.encoder import Source
from sepset.encoding.exclusions import IS_ID, UNINFORMATIVE_TEXT
from sepset.encoding.frames import Frame, Name
from sepset.encoding.time_zones import SECONDS_PER_DAY
from sepset.encoding.values import MISSING
from sepset.encoding.vocabulary import MOST_VALUES
from sepset.models.learned.word_model import learn_words
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.blas import limit_blas_threads
from sepset.runtime.hashing import distinct

ROWS_PER_BIN = 12
ENUMERABLE_BINS = 62  # with the gap, two columns have few enough completions to enumerate
FEW_NUMBERS = 4  # a column with no more distinct numbers than this is as well off as categories
NEARLY_UNIQUE = 0.9
LEAST_CYCLES = 1.5  # in fewer, a cycle is only the trend again, and would not carry over to later dates
FEWEST_CODES, ROWS_PER_CODE = 20, 2
CODES_COMPARED, TRUSTED_ROWS = 1_000, 10  # past so many rows, a pair of numbers has no more say
CODES_STAND_OUT, ROUGHNESS = 4.0, 0.5  # standard deviations, and a share of how distant numbers differ
RARE_VALUE, RARE_ROWS = 5, 0.03  # words help where this share of the rows have a value that so few rows have
MOST_TEXTS = 16  # columns whose words are read
GLIMPSE, SCORED_FOR_BINS = 300, 5_000  # rows


class Described(NamedTuple):
    sources: list[Source]
    fingerprint: int  # of which rows agree, whatever their values
    left_out: str = ""  # why, if there are no sources
    text_size: float = 0  # about the characters in its different values, if their words are worth a try


@dataclass(frozen=True)
class Describer:
    frame: Frame
    labels: Ints
    n_classes: int
    numeric: Collection[Name] | None = None  # the quantities, or None to let the values decide
    plain: Collection[Name] = ()  # columns from which nothing is derived
    coarse: Collection[Name] = ()  # columns that get few bins, since their gaps may be enumerated
    likely_subject: Name = None
    teachers: Ints | None = None  # the rows from which words may be learned, shuffled; None for all in their order
    threads: int = 1

    def __call__(self, names: list[Name]) -> dict[Name, Described]:
        described = {name: self._without_words(name) for name in names}
        wordiest = sorted(names, key=lambda name: (-described[name].text_size, described[name].fingerprint))
        for name in wordiest[:MOST_TEXTS]:
            sources, _, _, text_size = own = described[name]
            if text_size:
                # The first digits of a row's or a subject's code would tell where it stands in the table.
                scores = self._word_scores(name, cuts_codes=bool(sources) and name != self.likely_subject)
                described[name] = own._replace(sources=sources + scores, left_out=UNINFORMATIVE_TEXT)
        return described

    def _without_words(self, name: Name) -> Described:
        column, kind = self.frame.column(name), self.frame.types[name]
        codes = column.codes()
        first, numbers = distinct(codes)
        values, fingerprint = first[codes[first] != MISSING], zlib.crc32(numbers.tobytes())
        if len(first) == 1:
            return Described([], fingerprint, f"{'constant' if len(values) else 'empty'} in the design rows")
        as_categories = Source(name, is_hashed=len(values) > MOST_VALUES)
        may_derive = name not in self.plain

        if name in self.numeric if self.numeric is not None else kind.is_quantity and _is_varied(column.take(values)):
            quantities = column.quantities()
            sources = [self._binned(name, quantities, len(values))]
            if may_derive and kind.kind == DATE:
                sources += _cycles(name, column)
            if may_derive and kind.kind == NUMBER and self.numeric is None and _are_codes(quantities, self.labels):
                sources.append(as_categories)
            return Described(sources, fingerprint)

        is_unique = len(values) > max(NEARLY_UNIQUE * np.count_nonzero(codes), FEW_NUMBERS)
        described = Described([] if is_unique else [as_categories], fingerprint, IS_ID)
        n_rare = np.count_nonzero(np.bincount(numbers)[numbers[codes != MISSING]] <= RARE_VALUE)
        if not may_derive or kind.is_quantity or n_rare < RARE_ROWS * len(codes):
            return described
        texts = as_texts(column.take(values[:GLIMPSE])).objects()
        if is_unique and _are_serial(texts):
            return described
        return described._replace(text_size=len(values) * float(np.mean(list(map(len, texts)))))

    def _binned(self, name: Name, quantities: Floats, n_values: int) -> Source:
        has_bin_each = n_values <= MOST_BINS and are_whole(quantities)
        edges = quantile_edges(quantities, n_values if has_bin_each else ENUMERABLE_BINS)
        # The range's margin is the outermost bin, which finer bins would make too narrow.
        limits = usual_range(quantities, edges, self.frame.types[name].kind == DATE)
        n_bins = min(len(quantities) // ROWS_PER_BIN, MOST_BINS)
        if n_bins > ENUMERABLE_BINS and not has_bin_each and name not in self.coarse:
            edges = quantile_edges(quantities, n_bins)
        return Source(name, edges, usual_range=limits)

    def _word_scores(self, name: Name, cuts_codes: bool) -> list[Source]:
        rows = slice(None) if self.teachers is None else self.teachers
        taught = self.frame.column(name).take(rows)
        with limit_blas_threads():
            words = learn_words(taught, self.labels[rows], self.n_classes, cuts_codes, self.threads)
        if words is None:
            return []
        scores = words.read(taught.take(slice(0, SCORED_FOR_BINS))).scores
        # Even bins, since the few highest scores tell the most.
        edges = [np.unique(np.linspace(own.min(), own.max(), MOST_BINS + 1)[1:-1]) for own in scores]
        return [Source(name, own, derivation=words, part=part) for part, own in enumerate(edges)]


def _is_varied(values: Column) -> bool:
    return int(np.count_nonzero(~np.isnan(values.quantities()))) > FEW_NUMBERS


def _cycles(name: Name, dates: Column) -> list[Source]:
    calendar, seconds = Calendar(), dates.quantities()
    parts = calendar.parts(dates)
    known = seconds[~np.isnan(parts[0])]
    if not len(known):
        return []
    n_days = np.ptp(np.quantile(known, [0.01, 0.99])) / SECONDS_PER_DAY  # one mistyped year does not count
    return [
        Source(name, edges, usual_range=usual_range(parts[part], edges, False), derivation=calendar, part=part)
        for part, cycle in enumerate(CYCLES)
        if n_days >= LEAST_CYCLES * cycle.days and len(edges := quantile_edges(parts[part], MOST_BINS))
    ]


def _are_codes(quantities: Floats, labels: Ints) -> bool:
    """Whether the labels of neighbouring whole numbers differ beyond chance, and nearly as those of any two do."""
    known = np.isfinite(quantities)
    if not are_whole(quantities):
        return False
    _, numbers, sizes = np.unique(quantities[known], return_inverse=True, return_counts=True)
    commonest = np.sort(np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes > 1), CODES_COMPARED)])
    if len(commonest) < FEWEST_CODES or len(sizes) > len(numbers) / ROWS_PER_CODE:
        return False
    counts = sparse.csr_array((np.ones(len(numbers)), (numbers, labels[known])))[commonest].toarray()
    sizes, overall = sizes[commonest], counts.sum(axis=0) / counts.sum()
    shares, noise = counts / sizes[:, None], np.diag(overall) - np.outer(overall, overall)

    def difference(apart: int) -> tuple[float, float]:
        """Between the class shares of numbers so far apart, squared and beyond chance, with its standard error."""
        n_rows = 1 / (1 / sizes[apart:] + 1 / sizes[:-apart])  # that each pair is worth
        excess = ((shares[apart:] - shares[:-apart]) ** 2).sum(axis=1) - noise.trace() / n_rows
        weights = np.minimum(n_rows, TRUSTED_ROWS) ** 2
        error = np.sqrt(3) * np.linalg.norm(noise) * np.linalg.norm(weights / n_rows) / weights.sum()
        return float(np.average(excess, weights=weights)), float(error)

    (near, error), far = difference(1), max(difference(len(sizes) // parts)[0] for parts in (2, 3, 4))
    return near > max(CODES_STAND_OUT * error, ROUGHNESS * far)


def _are_serial(texts: list[str]) -> bool:
    """Whether different values differ only in their digits, as "Order 1041" does, or count up in letters."""
    counts_up = len(set(map(len, texts))) == 1 and texts in (sorted(texts), sorted(texts, reverse=True))
    return counts_up or len({re.sub(r"\d+", "", text) for text in texts}) <= max(len(texts) / 10, 1)
