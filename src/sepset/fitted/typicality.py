"""Whether a row is like the training rows, whatever its label.

A row's strangeness is its distance from the nearest of some reference rows, and more for each cell of a kind that none
of them has. Its p-value is the share of the ranked rows that are at least as strange.
"""

from dataclasses import replace

import numpy as np

from sepset.encoding.bins import BEYOND
from sepset.encoding.encoder import Encoder
from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame
from sepset.encoding.records import Records
from sepset.encoding.values import MISSING
from sepset.fitted.blueprint import Blueprint
from sepset.ranking.strata import sampled, subjects_in_strata
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import KeyIndex, Stream, uniforms
from sepset.runtime.threads import in_threads, spans

MOST_REFERENCE, FEWEST_REFERENCE = 255, 20  # so that a category's level fits in a byte
NEIGHBOURS = 3
TOP_LEVEL, GAP_LEVEL, NEW_LEVEL = 48, 128, 255  # a quantity's levels run from 0 to the first
APART = 24  # the distance between two categories
MOST_RANKED = 9_999


def reference_rows(encoder: Encoder, design: Frame) -> Codes | None:
    """From all through the design rows, which may be sorted. None where they are too few."""
    if design.n_rows < FEWEST_REFERENCE:
        return None
    return encoder.encode(design, np.linspace(0, design.n_rows - 1, min(design.n_rows, MOST_REFERENCE)).astype(np.intp))


class Typicality:
    def __init__(self, blueprint: Blueprint, ranked: Examples) -> None:
        rules, reference = blueprint.rules, blueprint.reference
        if reference is None:
            reference, ranked = halved(blueprint, ranked)
        ranked = sampled(replace(rules, per_class=False, group_source=None), ranked, MOST_RANKED)
        self._blueprint, self._strangeness = blueprint, Strangeness(blueprint, reference, blueprint.is_subject)
        own, weights = self._strangeness(ranked.codes), np.ones(ranked.size)
        if rules.subjects is not None:
            alike = subjects_in_strata(rules.subject_keys(ranked.codes), np.zeros(ranked.size, np.int64))
            weights /= np.bincount(alike)[alike]
        order = own.argsort()
        self._sorted, self._from_here_on = own[order], np.append(weights[order][::-1].cumsum()[::-1], 0)

    def p_values(self, records: Records, threads: int) -> Floats:
        """By example. An uncertain one is completed once, as the ranked ones are."""
        blueprint = self._blueprint

        def strangeness(span: slice) -> Ints:
            new = records.encode(blueprint.encoder, span)
            if new.uncertain is not None:
                drawn = new.uncertain.keyed_by_content(Stream.NEW_DRAWS.key(blueprint.rules.seed)).drawn(0)
                new.examples.codes[:, new.uncertain_rows] = drawn.codes
            return self._strangeness(new.examples.codes)

        blueprint.encoder.prepare(records.frame, threads)
        parts = in_threads(strangeness, spans(records.size, blueprint.block_rows), threads)
        at_least_as_strange = self._from_here_on[self._sorted.searchsorted(np.concatenate([self._sorted[:0], *parts]))]
        return (at_least_as_strange + 1) / (self._from_here_on[0] + 1)


def halved(blueprint: Blueprint, ranked: Examples) -> tuple[Codes, Examples]:
    """Without design rows, some of the ranked rows are the reference, and are not ranked. Subjects stay whole."""
    rules = blueprint.rules
    units = ranked.positions if rules.subjects is None else rules.subject_keys(ranked.codes).view(np.int64)
    numbers = uniforms(rules.seed, Stream.DESIGN, units)
    each = np.unique(numbers)
    is_reference = numbers < np.append(each, 1)[min(len(each) // 2, MOST_REFERENCE)]
    rows = np.flatnonzero(is_reference)
    chosen = rows[uniforms(rules.seed, Stream.DESIGN, ranked.positions[rows]).argsort()[:MOST_REFERENCE]]
    return ranked.codes[:, chosen], ranked.take(~is_reference)


class Strangeness:
    """In whole numbers, so that equal rows tie exactly."""

    def __init__(self, blueprint: Blueprint, reference: Codes, ignored: Bools) -> None:
        encoder, ignored = blueprint.encoder, blueprint.privileged | ignored
        self._sources = sorted(source for source in encoder.source_of.values() if not ignored[source])
        self._edges = [encoder.sources[source].edges for source in self._sources]
        self._known = [KeyIndex(reference[source]) for source in self._sources]
        self._has_gaps = (reference[self._sources] == MISSING).any(axis=1)
        self._reference = self._levels(reference)
        is_binned = np.array([edges is not None for edges in self._edges], np.bool_)
        self._steps = np.where(is_binned, 1, APART).astype(np.uint8)
        self._caps = np.where(is_binned, TOP_LEVEL, 1).astype(np.uint8)
        # A new kind of cell counts for as much as chance moves a distance, and for less where values seldom repeat.
        n_values = np.array([1 if binned else known.size for binned, known in zip(is_binned, self._known, strict=True)])
        surprise = np.log((reference.shape[1] + 1) / np.maximum(n_values, 1)) / np.log(reference.shape[1] + 2)
        self._penalties = (surprise * NEIGHBOURS * APART * np.sqrt(len(self._sources))).astype(np.int64)

    def __call__(self, codes: Codes) -> Ints:
        levels, out = self._levels(codes), np.empty(codes.shape[1], np.int64)
        scratch = np.empty(self._reference.shape[1], np.int32), np.empty(NEIGHBOURS, np.int32)
        _fill_distances(self._reference, self._steps, self._caps, levels, *scratch, out)
        for slot, source in enumerate(self._sources):
            if self._edges[slot] is None:
                out += self._penalties[slot] * (levels[slot] == NEW_LEVEL)
            else:
                is_new_gap = (codes[source] == MISSING) & ~self._has_gaps[slot]
                out += self._penalties[slot] * (codes[source].view(np.int64) // BEYOND + is_new_gap)
        return out

    def _levels(self, codes: Codes) -> Array:
        levels = np.empty((len(self._sources), codes.shape[1]), np.uint8)
        for own, source, edges, known in zip(levels, self._sources, self._edges, self._known, strict=True):
            if edges is None:
                own[:] = known.find(codes[source], absent=NEW_LEVEL)
            else:
                bins = codes[source].view(np.int64) % BEYOND
                own[:] = np.where(bins == 0, GAP_LEVEL, (bins - 1) * TOP_LEVEL // max(len(edges), 1))
        return levels


@kernel
def _fill_distances(
    reference: Array, steps: Array, caps: Array, levels: Array, distances: Ints, nearest: Ints, out: Ints
) -> None:
    """For each row, its distances from the nearest reference rows, added up."""
    check_shapes(len(reference) == len(steps) == len(caps) == len(levels) and len(nearest) > 0)
    check_shapes(len(distances) == reference.shape[1] and len(out) == levels.shape[1])
    for row in range(len(out)):
        distances[:] = 0
        for column in range(len(reference)):
            own, others, step, cap = levels[column, row], reference[column], steps[column], caps[column]
            for i in range(len(distances)):
                distances[i] += np.uint8(min(np.uint8(max(own, others[i]) - min(own, others[i])), cap) * step)
        nearest[:] = np.iinfo(np.int32).max
        for distance in distances:
            place = len(nearest) - 1
            if distance < nearest[place]:
                while place > 0 and nearest[place - 1] > distance:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = distance
        out[row] = 0
        for distance in nearest:
            out[row] += distance
