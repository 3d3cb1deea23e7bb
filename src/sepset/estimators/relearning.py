"""Fitting a stream's model afresh on its window, by the routine that fits any other."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sepset import parameters
from sepset.encoding.column_types import NUMBER, VERBATIM, ColumnType
from sepset.encoding.columns import Numbers
from sepset.encoding.deciding import Hints, decide_types, sample_size
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Labels
from sepset.errors import SepsetWarning, suppress_warnings
from sepset.estimators.table_plan import TablePlan
from sepset.fitted import fitting
from sepset.fitted.chunks.passes import WholeTable
from sepset.streams.memory import Memory
from sepset.streams.model import Progress, StreamModel
from sepset.streams.recency import rows_worth_keeping
from sepset.streams.row_keys import ALL_COLUMNS
from sepset.streams.window import KeptRows, Window

SETTLED_BY = 200  # rows, after which a column of quantities is no longer read in any other way
RANKED_ERRORS, RANKED_SHARES = 30, (0.04, 0.3)  # ranked rows below the threshold, and the least and most share of all
SAMPLED_ERRORS, USUAL_ERROR = 100, 0.05  # likewise for a fixed model, at that error rate if its own is higher


@dataclass(frozen=True)
class StreamPlan(TablePlan):
    has_lag_features: bool = False

    @property
    def needs_imputer(self) -> bool:
        return self.has_lag_features

    @property
    def most_ranked(self) -> int:
        """A fixed model could rank its whole window, but then each step would cost more than the last."""
        if self.soft is None:
            return super().most_ranked
        return min(super().most_ranked, math.ceil(SAMPLED_ERRORS / min(self.common.error, USUAL_ERROR)))

    def design_share(self, n_examples: int, fewest_ranked: int) -> float:
        """More than a table's, since the working level corrects the threshold, and every later row is ranked."""
        if self.soft is not None:
            return super().design_share(n_examples, fewest_ranked)
        return 1 - float(np.clip(RANKED_ERRORS * (fewest_ranked + 1) / n_examples, *RANKED_SHARES))


def relearned(given: Mapping[str, Any], progress: Progress, is_first: bool = False) -> StreamModel:
    """`given` are the parameters of a `ConformalClassifier`. Only the `is_first` fit remarks on the table."""
    rows = progress.window.latest(progress.most_rows)
    with nullcontext() if is_first else suppress_warnings(SepsetWarning):
        frame = _typed(rows, progress, given)
        suited = Memory.suited_to(frame, rows.labels)
        progress = progress._replace(
            schema=replace(progress.schema, types=frame.types),
            window=Window((rows,)),
            level=progress.level._replace(is_ordered=suited is not None),
            memory=suited if progress.schedule.may_remember and given["soft_model"] == "auto" else None,
        )
        progress, frame = _remembering(progress, frame, rows)
        n_fitted = len(rows.labels)
        if progress.level.is_drifting:
            n_fitted = rows_worth_keeping(frame, rows.labels, parameters.seed_from(given["random_state"]))
        latest = Frame.of_columns({name: frame.raw(name).take(slice(-n_fitted, None)) for name in frame.names})
        labels = Labels(progress.labels, rows.labels[-n_fitted:], name=progress.schema.label)
        # Duplicates are removed as they arrive, and equal rows that remain are separate events.
        plan = StreamPlan.of(_with_quantities(given, frame, progress) | {"repeats": "keep"}, frame.names)
        plan = replace(plan, has_lag_features=progress.memory is not None)
        model = fitting.fit(plan, WholeTable(latest.read_as(frame.types), labels), progress.labels)
    schedule = progress.schedule.restarted(n_fitted, len(rows.labels))
    stream = StreamModel.of(model, progress._replace(schedule=schedule))
    keys = stream.compute_window_keys()  # under the new column types and identifiers
    if not is_first:  # the window of a loaded stream no longer has its identifiers' values
        keys[ALL_COLUMNS] = progress.learned_keys[ALL_COLUMNS]
    return stream.with_progress(learned_keys=keys).with_parameters(numeric=given["numeric"], repeats=given["repeats"])


def _typed(rows: KeptRows, progress: Progress, given: Mapping[str, Any]) -> Frame:
    """Types are decided again as the rows grow, but for those that the cells in the window could no longer show."""
    names, before = progress.schema.columns, progress.schema.types
    frame, size = rows.frame(progress.schema), sample_size(len(rows.labels), len(names))

    def is_settled(name: Name) -> bool:
        if name not in before or not before[name].is_quantity:
            return False
        column = frame.raw(name)
        if len(rows.labels) >= SETTLED_BY or isinstance(column, Numbers):
            return True
        return not any(isinstance(cell, str) for cell in column.objects())

    unsettled = [name for name in names if not is_settled(name)]
    sample = frame.gather({name: frame.raw(name).take(slice(-size, None)) for name in unsettled}, np.arange(size))
    types = decide_types(sample, unsettled, stream_hints(given, names))
    return frame.read_as({name: types.get(name) or before[name] for name in names})


def stream_hints(given: Mapping[str, Any], names: list[Name]) -> Hints:
    return TablePlan.of(dict(given), names).hints


def _remembering(progress: Progress, frame: Frame, rows: KeptRows) -> tuple[Progress, Frame]:
    """With the memory brought up to the last row, and each row's columns from it."""
    memory = progress.memory
    if memory is None:
        return progress, frame
    recall = memory.through(frame, rows.labels)
    columns = memory.columns(frame, recall.at(slice(-1)), progress.labels.tolist())
    types = {name: ColumnType(NUMBER if isinstance(own, Numbers) else VERBATIM) for name, own in columns.items()}
    frame.add(columns)
    return progress._replace(memory=memory.at_end_of(recall)), frame.read_as({**frame.types, **types})


def _with_quantities(given: Mapping[str, Any], frame: Frame, progress: Progress) -> dict[str, Any]:
    """Where the user has listed the quantities, the memory's join them."""
    own = progress.schema.columns
    if isinstance(given["numeric"], str) and given["numeric"] == "auto":
        return dict(given)
    remembered = [name for name in frame.names[len(own) :] if frame.types[name].is_quantity]
    return {**given, "numeric": [*parameters.column_names("numeric", given["numeric"], own), *remembered]}
