"""The field of a model file that lets a stream go on as if it had never been saved."""

from typing import Any

import numpy as np

from sepset.encoding.columns import Column, Durations, Instants, Numbers, Objects, object_array
from sepset.encoding.exclusions import IS_ID, OUTSIDE_STRUCTURE, SEQUENTIAL_ID, UNINFORMATIVE_TEXT
from sepset.encoding.labels import label_array
from sepset.encoding.schema import Schema
from sepset.encoding.values import MISSING
from sepset.fitted.model import FittedModel
from sepset.runtime.forms import require
from sepset.runtime.hashing import distinct
from sepset.streams.level import Level
from sepset.streams.memory import HORIZONS, Memory, Recall
from sepset.streams.model import Progress, StreamModel
from sepset.streams.prediction_log import Entries, LogState, PredictionLog
from sepset.streams.schedule import Refits
from sepset.streams.window import KeptRows, Window

Read = dict[str, Any]
#: For each layout of a column but "values": its class, and the type of the 64 bits that are stored for a cell.
NUMERIC: dict[str, tuple[type[Numbers], type]] = {
    "floats": (Numbers, np.float64),
    "integers": (Numbers, np.int64),
    "booleans": (Numbers, np.bool_),
    "instants": (Instants, np.float64),
    "durations": (Durations, np.float64),
}


def stream_fields(model: StreamModel) -> Read:
    progress, exclusion_reasons = model.progress, model.blueprint.schema.left_out
    rows, memory = progress.window.latest(progress.most_rows), progress.memory
    return {
        "confidence_level": progress.confidence_level,
        "most_rows": progress.most_rows,
        "n_rows": progress.n_rows,
        "arrivals": progress.labels,
        "labels": rows.labels,
        "window": [
            _column_fields(_redact(column, exclusion_reasons.get(name)))
            for name, column in zip(progress.schema.columns, rows.columns, strict=True)
        ],
        "learned_keys": progress.learned_keys,
        "predictions": _serialize_log(progress.log.get_state()),
        "level": progress.level._asdict(),
        "schedule": progress.schedule._asdict(),
        "memory": memory
        and {
            "has_labels": memory.has_labels,
            "shared_labels": memory.shared_labels,
            "changing": memory.changing,
            "latest_label": memory.now.labels[0],
            "shares": memory.now.shares[0],
            "quantities": memory.now.quantities[0].view(np.uint64),
        },
    }


def _redact(column: Column, exclusion_reason: str | None) -> Column:
    """Replace the values of a column that the model does not read, unless a later fit needs them.

    An ID column gets surrogate IDs, so that later fits exclude it again. Free text is dropped, and later fits judge
    it on the rows that arrive after loading.
    """
    if exclusion_reason in (UNINFORMATIVE_TEXT, OUTSIDE_STRUCTURE):
        return Objects(object_array([None] * len(column)))
    if exclusion_reason not in (IS_ID, SEQUENTIAL_ID):
        return column
    codes = column.codes()
    surrogates = distinct(codes)[1].astype(np.int64) - len(codes)  # rising, and below any real sequential ID
    if exclusion_reason == SEQUENTIAL_ID:
        return Numbers(surrogates if (codes != MISSING).all() else np.where(codes == MISSING, np.nan, surrogates))
    texts = object_array([f"#{-number}" for number in surrogates.tolist()])
    texts[codes == MISSING] = None
    return Objects(texts)


def _serialize_log(state: LogState) -> Read:
    return {
        "keys": state.entries.keys,
        "context_keys": state.entries.context_keys,
        "sets": state.entries.packed_sets,
        "is_pending": state.entries.is_pending,
        "predicted_context": state.predicted_context,
        "labeled_context": state.labeled_context,
        "next_row_key": state.next_row_key,
        "has_overflowed": state.has_overflowed,
    }


def _deserialize_log(fields: Read, label_count: int) -> PredictionLog:
    require(len(fields["sets"]) <= -(-label_count // 8), "predictions")
    entries = Entries(fields["keys"], fields["context_keys"], fields["sets"], fields["is_pending"])
    contexts = fields["predicted_context"], fields["labeled_context"]
    return PredictionLog(LogState(entries, *contexts, fields["next_row_key"], fields["has_overflowed"]))


def _column_fields(column: Column) -> Read:
    if isinstance(column, Numbers):
        layout = next(name for name, own in NUMERIC.items() if own == (type(column), column.values.dtype.type))
        cells = column.values.astype(np.uint64) if layout == "booleans" else column.values.view(np.uint64)
        return {"layout": layout, "values": [], "cells": cells}
    numbers = dict[tuple[type, Any], int]()
    places = [numbers.setdefault((type(cell), cell), len(numbers)) for cell in column.objects()]
    return {"layout": "values", "values": [cell for _, cell in numbers], "cells": places}


def stream_from(stored: Read, model: FittedModel) -> StreamModel:
    """The stream's own columns are the first of the fitted model's. The rest come from its memory."""
    names, arrivals = model.schema.inputs[: len(stored["window"])], label_array(stored["arrivals"])
    require(len(names) == len(stored["window"]) > 0 and len(stored["labels"]) > 0, "window")
    require(sorted(model.classes.find(arrivals).tolist()) == list(range(len(model.classes))), "arrivals")
    rules = model.blueprint.rules
    is_plain = model.schema.alternatives is None and not (rules.hard_model or rules.needs_frozen_view)
    require(is_plain and not model.is_uncertain and "soft_model" in model.parameters, "stream")
    types = {name: model.schema.types[name] for name in names}
    schema = Schema(names, [], None, model.schema.label, types=types)
    rows = KeptRows(list(map(_column, stored["window"])), stored["labels"])
    progress = Progress(
        schema,
        arrivals,
        stored["confidence_level"],
        stored["most_rows"],
        _deserialize_log(stored["predictions"], len(arrivals)),
        Window((rows,)),
        Level(**stored["level"]),
        Refits(**stored["schedule"]),
        stored["memory"] and _memory(stored["memory"], names),
        stored["n_rows"],
    )
    stream = StreamModel.of(model, progress)
    require(stream.with_memory(rows.take(slice(1)).frame(schema)).names == model.schema.inputs, "memory")
    require(len(rows.labels) <= progress.most_rows, "window")
    keys = stored["learned_keys"]
    return stream.with_progress(learned_keys=stream.compute_window_keys() if keys is None else keys)


def _column(stored: Read) -> Column:
    cells, values = stored["cells"], stored["values"]
    if stored["layout"] == "values":
        require(
            cells.max() < len(values) and all(own is None or type(own) in (str, int, float) for own in values), "values"
        )
        return Objects(object_array(values)[cells])
    kind, dtype = NUMERIC[stored["layout"]]
    return kind(cells.astype(dtype) if dtype is np.bool_ else cells.view(dtype))


def _memory(stored: Read, names: list[Any]) -> Memory:
    require(set(stored["changing"]) <= set(names) and len(stored["shares"]) == len(HORIZONS), "memory")
    now = Recall(
        np.array([stored["latest_label"]]), stored["shares"][None], stored["quantities"].view(np.float64)[None]
    )
    return Memory(stored["has_labels"], stored["shared_labels"].tolist(), stored["changing"], now)
