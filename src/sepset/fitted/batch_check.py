"""Whether a batch has far more of something than the training rows had. This only warns, and changes no answer."""

from threading import Lock

import numpy as np
import scipy

from sepset.encoding.bins import BEYOND
from sepset.encoding.column_types import DATE
from sepset.encoding.records import Encoded
from sepset.errors import ShiftWarning, listed, quoted, warn
from sepset.fitted.predictor import Predictor
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.hashing import distinct
from sepset.uncertainty.possibilities import Doubts
from sepset.uncertainty.precedents import OddCells, Oddity

FEWEST = 5  # cells or sets
UNLIKELY, FAR_MORE = 1e-4, 2.0  # the second is a ratio of odds
MOST_JUDGED = 2_000  # rows of a call, for their sets and for which column has moved
PARTS, MOVED = 6, 0.2  # into which a quantity is cut, and the share of the rows that must have changed part
UNCERTAIN = len(Oddity)

WHAT_AND_WHY = (
    ("gaps", "The column may have gone missing from its source"),
    ("numbers far outside the training range", "Its unit may have changed, or it may grow with time"),
    ("values that the model has never seen", "They may be spelled differently now, or be new subjects"),
    ("uncertain cells", "The column may be recorded differently now"),
)
BLANKED = "The sets allow for that, and are larger, unless what happened depends on the row."
LEARNED = "The model now expects rows like these. If that is a slip, go back to the model as it was."
DECIDED = "More of these rows may go to a person, and the others may be decided wrongly more often than promised."
BOUNDED = "Their bounds may be wider, and may not be calibrated."
AT_RISK = "The sets may hold the true label less often than asked. Fit again on rows like these, or without the column."


class BatchCheck:
    """It gathers over any number of blocks and calls, and then speaks once."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._lock = predictor, Lock()
        self._counts = np.zeros((UNCERTAIN + 1, len(predictor.blueprint.encoder.sources)), np.int64)
        self._n_rows = self._n_sets = self._n_empty = 0
        self._error = 0.0
        self._some_codes: Codes | None = None

    def add_cells(self, new: Encoded, odd: OddCells) -> None:
        with self._lock:
            self.add_counts(odd.counts, new.examples.size)
            if new.uncertain is not None:
                self._counts[UNCERTAIN] += Doubts.of(new.uncertain, 1, self._counts.shape[1]).with_options.astype(int)
            if self._some_codes is None:
                self._some_codes = new.examples.codes[:, :MOST_JUDGED]

    def add_counts(self, counts: Ints, n_rows: int) -> None:
        """Of the first few oddities."""
        self._counts[: len(counts)] += counts
        self._n_rows += n_rows

    def add_sets(self, p_values: Floats, error: float | Floats) -> None:
        judged = p_values[:: len(p_values) // MOST_JUDGED + 1]
        self._n_sets, self._error = self._n_sets + len(judged), float(np.max(error))
        self._n_empty += len(judged) - int(np.count_nonzero((judged > error).any(axis=1)))

    def warn(self, prefix: str = "", effect: str | None = None) -> None:
        """The `effect` is that on the rows' sets, unless given."""
        for message in filter(None, [*self._about_cells(effect), self._about_sets()]):
            warn(prefix + message, ShiftWarning)

    def _about_cells(self, given_effect: str | None) -> list[str]:
        if self._counts.max(initial=0) < FEWEST:
            return []
        predictor, names = self._predictor, self._predictor.blueprint.encoder.names
        n_trained = predictor.summary.n_rows
        usual = np.vstack([predictor.precedents.counts, predictor.doubts.with_options * n_trained])
        out_of = np.vstack([predictor.precedents.out_of, [n_trained]])
        far_more = _far_more(self._counts, self._n_rows, usual, out_of) & ~self._expected()
        is_safe = np.vstack([predictor.blankable(), np.zeros(len(names), np.bool_)])
        is_safe[Oddity.GAP] |= predictor.completed()
        messages = []
        for kind, (what, why) in enumerate(WHAT_AND_WHY):
            for safe, effect in ((False, AT_RISK), (True, BLANKED)):
                sources = np.flatnonzero(far_more[kind] & (is_safe[kind] == safe))
                if len(sources):
                    first = sources[self._counts[kind, sources].argmax()]
                    others = list(dict.fromkeys(names[source] for source in sources if names[source] != names[first]))
                    now, before = self._counts[kind, first] / self._n_rows, usual[kind, first] / out_of[kind, 0]
                    also = f", and so it is with {listed(others)}" if others else ""
                    of_words = predictor.blueprint.encoder.of_words[first]
                    found = "gaps or unfamiliar texts" if of_words and kind == Oddity.GAP else what
                    messages.append(
                        f"Column {quoted(names[first])} has {found} in {now:.0%} of these rows, "
                        f"against {before:.0%} in training{also}. {why}. {given_effect or effect}"
                    )
        return messages

    def _expected(self) -> Bools:
        """What is no news: later dates, an absent privileged column, and uncertain cells that are all enumerated."""
        blueprint = self._predictor.blueprint
        expected = np.tile(blueprint.is_subject, (len(self._counts), 1))
        expected[Oddity.GAP] |= blueprint.privileged
        expected[Oddity.BEYOND] |= [blueprint.schema.types[name].kind == DATE for name in blueprint.encoder.names]
        expected[Oddity.BEYOND] |= blueprint.is_likely_subject  # its new values are told of as such
        expected[UNCERTAIN] |= ~self._predictor.doubts.may_be_drawn
        return expected

    def _about_sets(self) -> str | None:
        if self._n_empty < max(FEWEST, FAR_MORE * self._error * self._n_sets):
            return None
        n_ranked = self._predictor.n_ranked
        if not _far_more(np.array(self._n_empty), self._n_sets, np.array(self._error * n_ranked), np.array(n_ranked)):
            return None
        cause = "No one column stands out, so their values may go together in new ways"
        if self._some_codes is not None and len(self._some_codes):
            blueprint, ranked = self._predictor.blueprint, self._predictor.ranked_rows().codes[:, -MOST_JUDGED:]
            edges = [source.edges for source in blueprint.encoder.sources]
            moves = np.array(list(map(_moved_share, self._some_codes, ranked, edges, strict=True)))
            moves[blueprint.is_subject | blueprint.privileged] = 0
            if moves.max() >= MOVED:
                cause = f"Column {quoted(blueprint.encoder.names[moves.argmax()])} has moved most"
        return (
            f"{self._n_empty / self._n_sets:.0%} of these sets are empty, where at most {self._error:.0%} should be, "
            f"so the rows differ from the training rows and the guarantee does not hold for them. {cause}. "
            "Fit again on rows like these."
        )


def _far_more(counts: Ints, n_rows: int, usual: Array, out_of: Array) -> Bools:
    """Than the highest share that `usual` `out_of` leaves plausible."""
    usual, out_of = np.broadcast_arrays(usual, out_of)
    found = np.array((counts >= FEWEST) & (usual < out_of) & (counts * out_of > usual * n_rows))
    if not found.any():  # as is usual, and spares loading those functions
        return found
    own, highest = counts[found], scipy.special.betaincinv(usual[found] + 1, (out_of - usual)[found], 1 - 10 * UNLIKELY)
    is_far = own * (1 - highest) > FAR_MORE * highest * (n_rows - own)
    found[found] = is_far & (scipy.special.bdtrc(own - 1, n_rows, highest) < UNLIKELY / counts.size)
    return found


def _moved_share(new: Codes, old: Codes, edges: Floats | None) -> float:
    """How far two samples of a source are apart, in total variation, less what chance gives."""
    both = np.concatenate([new, old])
    parts = distinct(both)[1] if edges is None else (both % BEYOND).astype(np.int64) * PARTS // (len(edges) + 2)
    ours, theirs = (
        np.bincount(own, minlength=parts.max() + 1) / max(len(own), 1) for own in np.split(parts, [len(new)])
    )
    by_chance = np.sqrt(np.bincount(parts) / len(parts) * (1 / len(new) + 1 / max(len(old), 1))).sum()
    return float(np.abs(ours - theirs).sum() - by_chance) / 2
