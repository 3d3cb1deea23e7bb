"""What a stream does with labelled rows. A replay takes the same steps as single rows do, but ranks many in one go."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sepset import parameters
from sepset.encoding.deciding import decide_types, sample_size
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes, Labels, label_array
from sepset.encoding.new_values import NewValues
from sepset.encoding.schema import Schema
from sepset.errors import GuaranteeWarning, InputError, TableWarning, warn
from sepset.estimators.issued_sets import issued_sets
from sepset.estimators.relearning import relearned, stream_hints
from sepset.fitted.repeats.sifting import KEEP
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.progress import report
from sepset.streams.duplicates import find_duplicates
from sepset.streams.level import EVERY_LABEL, Feedback
from sepset.streams.model import Progress, StreamModel
from sepset.streams.prediction_log import MAX_LOGGED_ROWS, Match, PredictionLog
from sepset.streams.row_keys import ALL_COLUMNS, WITHOUT_IDENTIFIERS, add_labels
from sepset.streams.window import KeptRows
from sepset.uncertainty.questions import PValues


class Arrivals(NamedTuple):
    """Some labelled rows."""

    frame: Frame
    labels: Array  # all that the stream will have brought, in that order
    numbers: Ints  # by row, among those

    @classmethod
    def read(cls, frame: Frame, y: Any, known: Array, n_before: int, is_closed: bool) -> Arrivals:
        labels = Labels.read(y, frame.n_rows)
        if labels.options is not None or frame.uncertain(frame.types or frame.names):
            raise InputError("A stream counts its misses, so it needs true labels and certain cells.")
        found = Classes(known, closed=True).find(labels.values)
        if (found < 0).any():
            found[found < 0] = len(known) + np.arange(np.count_nonzero(found < 0))
            new = labels.values[found >= len(known)]
            known = label_array([*known.tolist(), *new.tolist()])
            # Either refuses labels that cannot be classes.
            Classes.declared(known) if is_closed else Classes.found_in(known, n_before + frame.n_rows)
        return cls(frame, known, found[labels.of_entry])

    def take(self, start: int, stop: int) -> Arrivals:
        return self.select(slice(start, stop))

    def select(self, rows: slice | Ints) -> Arrivals:
        indices = np.arange(*rows.indices(len(self.numbers))) if isinstance(rows, slice) else rows
        columns = {name: self.frame.raw(name).take(rows) for name in self.frame.types}
        return Arrivals(self.frame.gather(columns, indices), self.labels, self.numbers[rows])


def started(given: Mapping[str, Any], most_rows: int, frame: Frame, y: Any) -> StreamModel:
    """`given` are the parameters of a `ConformalClassifier`."""
    if not frame.n_rows:
        raise InputError("There are no rows to learn from.")
    declared = label_array([]) if given["classes"] is None else Classes.declared(given["classes"]).values
    rows = Arrivals.read(frame, y, declared, 0, given["classes"] is not None)
    hints, latest = stream_hints(given, frame.names), slice(-sample_size(frame.n_rows, len(frame.names)), None)
    sample = Frame.of_columns({name: frame.raw(name).take(latest) for name in frame.names})
    types = frame.types or decide_types(sample, frame.names, hints)
    schema = Schema(frame.names, [], None, Labels.read(y, frame.n_rows).name, types=types)
    progress = Progress(schema, rows.labels, float(str(given["confidence_level"])), most_rows, PredictionLog())
    rows = rows._replace(frame=frame.read_as(types)).take(max(frame.n_rows - most_rows, 0), frame.n_rows)
    return relearned(given, _keeping(progress, rows)._replace(n_rows=frame.n_rows), is_first=True)


def learned(model: StreamModel, X: Any, y: Any, sets: Any = None) -> StreamModel:
    """A row was issued its entry in `sets`, or else the set in the prediction log, or else the set that it gets now."""
    rows, progress = _arrivals(model, X, y), model.progress
    explicit_sets = None if sets is None else issued_sets(sets, progress.labels, rows.frame.n_rows)
    rows, keys, match, is_new = _match_rows(model, rows)
    if not rows.frame.n_rows:
        return model
    with NewValues().gathering():  # a stream is expected to bring them
        frame = model.with_memory(rows.frame)
        p_values = model.to_arrival_order(model.p_values_now(frame))
        current_sets = p_values > model.set_rule.error
        if explicit_sets is None:
            issued = np.where(match.is_found[:, None], match.sets, current_sets)
            _warn_of_evicted_sets(progress.log, match)
        else:
            issued = explicit_sets[is_new]
        # Without a log entry, only a set that has changed shows that its label is late.
        is_prompt = match.is_latest if match.is_found.any() else len(issued) == 1 and (issued == current_sets).all()
        progress = _heard(progress, p_values, issued, rows.numbers, bool(is_prompt))
        model = _after(model, progress, rows, frame, keys)
    progress.log.resolve(keys, match)
    return model


def replayed(
    model: StreamModel, X: Any, y: Any, delay: int, n_declared: int | None = None
) -> tuple[Bools, StreamModel]:
    """The set of each row, issued before the labels of the `delay` rows before it, and the model after them all.

    With `n_declared`, the model was started from the first of these rows. Until then, sets held that many classes.
    A row that the stream has already learned gets its current set, and is not learned again.
    """
    all_rows, n_done, log = _arrivals(model, X, y), int(n_declared is not None), model.progress.log
    rows, keys, match, is_new = _match_rows(model, all_rows, finds_duplicates=n_declared is None)
    n_rows, label_count = rows.frame.n_rows, len(model.progress.labels)
    all_sets = np.zeros((len(is_new), len(rows.labels)), np.bool_)  # with labels in their order of arrival
    sets = np.zeros((n_rows, len(rows.labels)), np.bool_)
    with NewValues().gathering():
        if not is_new.all():
            duplicates = all_rows.select(np.flatnonzero(~is_new))
            all_sets[~is_new, :label_count] = _predict_sets(model, duplicates, starts_at_next_row=False)
        if n_declared is None:
            sets[: delay + 1, :label_count] = _predict_sets(model, rows.take(0, delay + 1), starts_at_next_row=True)
        else:
            sets[: delay + 1, :n_declared] = True
        while n_done < n_rows:
            report("Replaying", n_done, n_rows)
            model, n_done = _run(model, rows, n_done, delay, sets)
    report("Replaying", n_rows, n_rows)
    if n_rows:
        log.resolve(keys, match)
    all_sets[is_new] = sets
    return all_sets[:, model.classes.find(rows.labels).argsort()], model


def _predict_sets(model: StreamModel, rows: Arrivals, starts_at_next_row: bool) -> Bools:
    p_values = model.answer_rows(PValues(), rows.frame, starts_at_next_row).p_values
    return model.to_arrival_order(p_values) > model.set_rule.error


def _match_rows(
    model: StreamModel, rows: Arrivals, finds_duplicates: bool = True
) -> tuple[Arrivals, Codes, Match, Bools]:
    """Return the rows that the stream has not learned yet, their keys, their log entries, and which rows they are."""
    progress, keys = model.progress, model.compute_keys(rows.frame)
    match, is_new = progress.log.find(keys, len(progress.labels)), np.ones(len(rows.numbers), np.bool_)
    if finds_duplicates and not parameters.keeps_repeats(model.parameters):
        history, labeled_keys = progress.learned_keys, add_labels(keys, rows.numbers)
        were_predicted, is_complete = bool(match.is_found.all()), progress.n_rows == history.shape[1]
        variants_differ = not (np.array_equal(*labeled_keys) and np.array_equal(*history))
        for variant in (ALL_COLUMNS, WITHOUT_IDENTIFIERS) if variants_differ else (ALL_COLUMNS,):
            if is_new.all():
                is_new = ~find_duplicates(history[variant], labeled_keys[variant], were_predicted, is_complete)
    if is_new.all():
        return rows, keys, match, is_new
    warn(
        f"{np.count_nonzero(~is_new):,} of these {len(is_new):,} rows repeat rows that the stream has already learned, "
        f"and are left out. {KEEP}",
        TableWarning,
    )
    keys = keys[:, is_new]
    return rows.select(np.flatnonzero(is_new)), keys, progress.log.find(keys, len(progress.labels)), is_new


def _warn_of_evicted_sets(log: PredictionLog, match: Match) -> None:
    if not match.is_found.all() and log.get_state().has_overflowed:
        warn(
            f"The stream keeps the sets of its latest {MAX_LOGGED_ROWS:,} predictions, and "
            f"{np.count_nonzero(~match.is_found):,} of these rows are not among them. If they were predicted earlier, "
            "pass their `sets`, or the stream may miscount its errors.",
            GuaranteeWarning,
        )


def _run(model: StreamModel, everyone: Arrivals, start: int, delay: int, sets: Bools) -> tuple[StreamModel, int]:
    """From the row at `start` until the model must be fitted afresh. Also returns the next row."""
    progress, n_known = model.progress, len(model.progress.labels)
    everyone.frame.read_as(progress.schema.types)  # the last fit may have decided them anew
    rows = everyone.take(start, start + progress.schedule.n_left)
    later = everyone.take(start + delay, start + delay + len(rows.numbers) * (delay > 0))
    counted_as = np.where(rows.numbers < n_known, rows.numbers, 0)  # the run ends at a new label, before it counts
    recall = progress.memory and progress.memory.through(rows.frame, counted_as)
    frame, later_frame = (model.with_memory(own.frame, recall) for own in (rows, later))
    in_turn = model.p_values_in_turn(frame, Labels(progress.labels, counted_as), later_frame)
    p_values, ahead = map(model.to_arrival_order, in_turn)
    ahead, is_prompt = ahead if delay else p_values, not delay or len(sets) == 1

    for step in range(len(rows.numbers)):
        row, one = start + step, slice(step, step + 1)
        if row and step < len(ahead):  # the sets that precede the first label are already filled in
            sets[row + delay, :n_known] = ahead[step] > progress.level.error(progress.target)
        progress = _heard(progress, p_values[one], sets[row : row + 1, :n_known], rows.numbers[one], is_prompt)
        if progress.schedule.is_due:
            break
    taken = everyone.take(start, row + 1)
    frame, keys = model.with_memory(taken.frame, recall), model.compute_keys(taken.frame)
    return _after(model, progress, taken, frame, keys), row + 1


def _arrivals(model: StreamModel, X: Any, y: Any) -> Arrivals:
    progress = model.progress
    frame = progress.schema.frame_of(X, parameters.notation(model.parameters))
    return Arrivals.read(frame, y, progress.labels, progress.n_rows, model.parameters["classes"] is not None)


def _heard(progress: Progress, p_values: Floats, issued: Bools, numbers: Ints, is_prompt: bool) -> Progress:
    """The level and the schedule after some labels, given their rows' p-values now. A new label is always a miss."""
    error, target = progress.level.error(progress.target), progress.target
    known = np.flatnonzero(numbers < p_values.shape[1])
    is_surprise = np.ones(len(numbers), np.bool_)
    is_surprise[known] = p_values[known, numbers[known]] <= target
    n_missed = len(numbers) - int(np.count_nonzero(issued[known, numbers[known]]))
    n_narrow = int(np.count_nonzero(~issued.all(axis=1))) if error == EVERY_LABEL else 0
    level = progress.level.after(Feedback(n_missed, is_surprise.tolist(), n_narrow), target)
    schedule = progress.schedule.after(len(numbers), is_prompt, level, progress.memory is not None)
    return progress._replace(
        level=level, schedule=schedule if len(known) == len(numbers) else schedule._replace(n_left=0)
    )


def _after(model: StreamModel, progress: Progress, rows: Arrivals, frame: Frame, keys: Codes) -> StreamModel:
    """`progress` has heard of the `rows`, and `frame` is them with their memory."""
    learned_keys = np.hstack([progress.learned_keys, add_labels(keys, rows.numbers)])[:, -progress.most_rows :]
    progress = _keeping(progress, rows)._replace(learned_keys=learned_keys)
    if progress.schedule.is_due:
        return relearned(model.parameters, progress)
    if (memory := progress.memory) is not None:
        progress = progress._replace(memory=memory.at_end_of(memory.through(rows.frame, rows.numbers)))
    return model.counting(frame, Labels(progress.labels, rows.numbers), progress)


def _keeping(progress: Progress, rows: Arrivals) -> Progress:
    window = progress.window.including(KeptRows.of(rows.frame, progress.schema.columns, rows.numbers))
    labels = rows.labels[: max(len(progress.labels), rows.numbers.max() + 1)]
    return progress._replace(window=window, labels=labels, n_rows=progress.n_rows + len(rows.numbers))
