"""Whether a stream of rows still looks like the training rows, and if not, what has moved."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sepset.encoding.frames import rows_of
from sepset.encoding.labels import Labels
from sepset.encoding.new_values import NewValues
from sepset.encoding.records import Records
from sepset.errors import InputError, listed, quoted, warn
from sepset.fitted.signals import COLUMN, NOT_EXACT, Signal, Signals
from sepset.jobs.bets import Bets
from sepset.jobs.given_model import GivenModel
from sepset.jobs.martingale import Jumpers
from sepset.jobs.moves import Move, move_of
from sepset.jobs.running_ranks import RunningRanks
from sepset.parameters import non_negative
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.threads import spans

LABELS_SHARE = 0.5  # of the false-alarm rate, for the p-values of the true labels; the signals share the rest
MOST_TOLD = 8  # moves


@dataclass(frozen=True)
class Monitoring:
    """Rows are known by their positions in the stream, or by the names given for them."""

    alarm_row: Any  # the first at which the evidence reached the threshold, or None
    onset_row: Any  # where the evidence began its rise to the alarm, or None
    false_alarm_rate: float
    rows: Ints  # those that were monitored
    p_values: Floats  # of their true labels; none without labels
    log_evidence: Floats  # base 10, after each: the strongest martingale, times its share of the false-alarm rate
    skipped: list[Any]  # rows with a label that the model does not know
    moves: list[Move]  # in the order in which each was enough for an alarm

    @property
    def columns(self) -> list[Any]:
        """Those that moved."""
        return [move.names[0] for move in self.moves if move.kind == COLUMN]

    @property
    def classes(self) -> list[Any]:
        """Those that became more common, or whose rows changed."""
        return list(dict.fromkeys(name for move in self.moves if move.kind != COLUMN for name in move.names))

    @property
    def alarm(self) -> bool:
        return self.alarm_row is not None

    def plot(self, ax: Any = None) -> Any:
        """The evidence against the rows, on a matplotlib axis, which is returned."""
        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(layout="constrained")
        ax.plot(self.rows, self.log_evidence, color="#1f5fa8", label="evidence of a change")
        ax.axhline(
            -math.log10(self.false_alarm_rate), color="#a3261a", linestyle="--", linewidth=1, label="alarm threshold"
        )
        if self.alarm:
            ax.axvline(self.alarm_row, color="grey", linewidth=1, label=f"alarm, at row {self.alarm_row}")
        ax.set(xlabel="row", ylabel="log10 of the evidence")
        ax.legend()
        return ax

    def __str__(self) -> str:
        if self.alarm:
            moves = [move.words for move in self.moves] or ["The labels fit their rows differently, in no one class."]
            others = [f"And {len(moves) - MOST_TOLD:,} more."] * (len(moves) > MOST_TOLD)
            lines = [
                f"ALARM at row {self.alarm_row}: the stream no longer looks like the training rows, so the guarantee "
                f"may not hold. The evidence began to rise near row {self.onset_row}.",
                *(f"  {words}" for words in moves[:MOST_TOLD] + others),
                "If that is a fault in the data, mend it. Otherwise fit again on recent rows or, if they keep "
                "changing, with --stream (StreamingConformalClassifier).",
            ]
            return "\n".join(lines)
        peak = 10 ** self.log_evidence.max(initial=0)
        return (
            f"No alarm in {len(self.rows):,} rows. "
            f"The evidence of a change peaked at {peak:.3g}, and an alarm takes {1 / self.false_alarm_rate:,.4g}."
        )


class Monitor:
    """It takes the rows in any number of batches, and finds the same however they are cut.

    Several martingales run side by side. Each has a share of the false-alarm rate, so the bound holds for them all.
    """

    def __init__(self, model: Any, false_alarm_rate: float) -> None:
        if not 0 < non_negative("The false-alarm rate", false_alarm_rate) < 1:
            raise InputError(
                f"The false-alarm rate must be between 0 and 1, such as 0.01, and is {quoted(false_alarm_rate)}."
            )
        given = GivenModel(model, "monitor")
        self._steps, self._fitted, self._rate = given.steps, given.fitted, false_alarm_rate
        self._fitted.check_can_be_monitored()
        self._jumpers = Jumpers()
        self._watched: tuple[Signals, Bets, RunningRanks] | None = None
        self._parts, self._skipped, self._is_labelled = list[tuple[Array, Floats, Floats]](), list[Any](), False
        self.has_alarm = False

    def add(self, X: Any, y: Any, row_names: Sequence[Any] | None = None) -> None:
        fitted, stream, self._is_labelled = self._fitted, self._steps.transform(X), y is not None
        frame = fitted.frame_of(stream)
        names = np.arange(frame.n_rows) if row_names is None else np.asarray(row_names)
        truth = np.zeros(frame.n_rows, np.int32)
        if y is not None:
            if absent := [name for name in frame.added if name in fitted.schema.privileged]:
                raise InputError(f"With labels, monitoring needs the privileged column(s) {listed(absent)} too.")
            truth = self._truth(Labels.read(y, frame.n_rows), names)
            if len(known := np.flatnonzero(truth >= 0)) < len(truth):
                stream = rows_of(stream if fitted.schema.is_wrapped else frame.native, known)
                truth, names = truth[known], names[known]
        records = replace(fitted.records(stream), alternatives=None)
        if records.is_uncertain:
            raise InputError(NOT_EXACT)
        evidence, p_values = self._observe(records, truth)
        if y is not None:
            evidence = np.maximum(evidence, self._jumpers.log_evidence(p_values) + math.log10(LABELS_SHARE))
        self._parts.append((names, p_values, evidence))
        self.has_alarm |= bool((evidence >= -math.log10(self._rate)).any())

    def _truth(self, labels: Labels, names: Array) -> Ints:
        if labels.options is not None:
            raise InputError(NOT_EXACT)
        truth = self._fitted.classes.find(labels.values)[labels.of_entry]
        if len(skipped := np.flatnonzero(truth < 0)):
            strangers = labels.values[np.unique(labels.of_entry[skipped])]
            warn(
                f"Skipped {len(skipped):,} row(s) with a label that the model does not know ({listed(strangers)}); "
                f"the first is row {names[skipped[0]]}."
            )
            self._skipped += names[skipped].tolist()
        return truth

    def _observe(self, records: Records, truth: Ints) -> tuple[Floats, Floats]:
        """The signals' evidence after each row and, with labels, the p-values of those."""
        blueprint, evidence, p_values = self._fitted.blueprint, [np.zeros(0)], [np.zeros(0)]
        if self._watched is None:
            signals, seed = self._fitted.signals(records.frame.added, self._is_labelled), blueprint.rules.seed
            shares = _shares(signals.all) * (1 - LABELS_SHARE * self._is_labelled)
            (levels, fits), strata = signals.observe(signals.baseline), signals.strata(signals.baseline)
            self._watched = signals, Bets(signals.all, shares, levels, strata, seed), RunningRanks(fits, strata, seed)
        signals, bets, ranks = self._watched
        with NewValues().gathering():  # a signal says so if they matter
            for span in spans(records.size, blueprint.block_rows):
                rows = records.encode(blueprint.encoder, span).examples._replace(labels=truth[span])
                (levels, fits), strata = signals.observe(rows), signals.strata(rows)
                evidence.append(bets.log_evidence(levels, strata, 1 / self._rate))
                if self._is_labelled:
                    p_values.append(ranks.p_values(fits, strata))
        return np.concatenate(evidence), np.concatenate(p_values)

    @property
    def result(self) -> Monitoring:
        assert self._watched is not None
        rows, p_values, evidence = map(np.concatenate, zip(*self._parts, strict=True))
        if not self.has_alarm:
            return Monitoring(None, None, self._rate, rows, p_values, evidence, self._skipped, [])
        (signals, bets, _), alarm = self._watched, int((evidence >= -math.log10(self._rate)).argmax())
        alarms, onsets, since = bets.standing
        found = sorted(np.flatnonzero(alarms >= 0).tolist(), key=alarms.__getitem__)
        moves = [
            move_of(signals.all[own], bets.before[own], since[own], rows[alarms[own]].item(), self._is_labelled)
            for own in found
        ]
        onset = onsets[found[0]] if found else Jumpers().log_evidence(p_values[: alarm + 1]).argmin()
        return Monitoring(
            rows[alarm].item(),
            rows[min(onset, alarm)].item(),
            self._rate,
            rows,
            p_values,
            evidence,
            self._skipped,
            moves,
        )


def _shares(signals: Sequence[Signal]) -> Floats:
    """Each kind has as much, however many columns or classes there are."""
    sizes = Counter(signal.kind for signal in signals)
    return np.array([1 / len(sizes) / sizes[signal.kind] for signal in signals])


def monitor(
    model: Any,
    X: Any,
    y: Any = None,
    false_alarm_rate: float = 0.01,
    *,
    row_names: Sequence[int] | None = None,
) -> Monitoring:
    """Test whether rows, in the order they came, are still like the training rows, and say what has moved.

    It watches each column, each class and typicality and, given labels, how well those fit. If nothing has changed,
    the chance of any alarm is at most `false_alarm_rate`, however long the stream (Ville's inequality). `model` is an
    estimator or a Pipeline that ends in one, and is left as it is.

    >>> from sepset import ConformalClassifier, datasets
    >>> model = ConformalClassifier(soft_model="naive_bayes").fit(*datasets.make_led(2000, noise=0.05, random_state=0))
    >>> X, y = datasets.make_led(500, noise=0.05, random_state=1)
    >>> monitor(model, X, y).alarm
    False
    >>> X[200:, 3] = 1  # a segment sticks
    >>> monitor(model, X).columns
    [3]
    """
    watch = Monitor(model, false_alarm_rate)
    watch.add(X, y, row_names)
    return watch.result
