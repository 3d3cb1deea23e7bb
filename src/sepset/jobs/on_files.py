"""Fitting, updating and predicting straight from files, which are read as the command line reads them.

A `source` is a path, "-" for standard input, or a `TableFile` that carries options for reading. Columns are given
by name or by number from 1. Large files are read in batches, and never held whole.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from sepset import parameters
from sepset.encoding.column_types import NUMBER, ColumnType
from sepset.encoding.deciding import Hints
from sepset.encoding.frames import Frame, Name
from sepset.encoding.label_checks import MISSING_MARKERS
from sepset.encoding.labels import Labels, label_array
from sepset.encoding.new_values import NewValues, noting_new_values
from sepset.encoding.values import plain
from sepset.encoding.vocabulary import MOST_VALUES
from sepset.errors import InputError, TableWarning, listed, near_match, quoted, suppress_warnings, warn
from sepset.estimators import probability_columns
from sepset.files.answers import AnswerBatch, Answers, Legend
from sepset.files.arriving import arriving_tables, is_pipe
from sepset.files.json_cells import as_lists
from sepset.files.reading import Reading
from sepset.files.table_file import TableFile
from sepset.files.training import Training, survey
from sepset.files.typed_rows import Batch, Field, LabelField, TypedRows, as_written_in, vote_columns
from sepset.fitted.answer_frame import answer_frame, by_label, decision_frame
from sepset.fitted.chunks.chunk import Census, in_memory_only
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.model import FittedModel
from sepset.fitted.repeats.sifting import note_copies
from sepset.jobs.given_model import GivenModel
from sepset.models.scores import probabilities
from sepset.runtime.progress import tracked
from sepset.runtime.saving import FilePath, lock_for_update
from sepset.storage.model_file import read_model, write_model
from sepset.streams.model import StreamModel

if TYPE_CHECKING:
    from sepset.crowd.study import Study
    from sepset.estimators.base import ConformalEstimator
    from sepset.jobs.monitoring import Monitoring
    from sepset.jobs.vote_files import VoteFile

TableSource = FilePath | TableFile
type Votes = Collection[str] | VoteFile  # columns of counts or probabilities, or workers' votes


class FileRows(NamedTuple):
    X: pl.DataFrame
    y: Any  # a series, a frame of votes, or None
    rows: pl.Series  # each row's number in the file, from 1


def read_table(
    source: TableSource,
    label: str | None = None,
    *,
    votes: Collection[str] = (),
    ignore: Collection[str] = (),
    like: Any = None,
    carry: Collection[str] = (),
    keep_dates: bool = True,
) -> FileRows:
    """A whole file as training rows, or with the types of the model that it should be `like`.

    Dates stay dates, or with `keep_dates=False` become seconds since 1970. Durations and times of day are seconds.
    The `carry` columns are kept even if that model has no use for them.
    """
    table = TableFile.of(source)
    if like is None:
        _check_one_source(label, votes)
        rows = survey(table, label, votes, ignore, Hints()).rows
    else:
        rows = _rows_like(_model_of_columns(like, "read_table"), table, label, votes)
    return _file_rows(rows, rows.whole(), carry, keep_dates)


def read_voted_table(
    table: TableFile,
    votes: VoteFile,
    ignore: Collection[str],
    like: FittedModel | None,
    carry: Collection[str],
    seed: int,
    threads: int,
) -> tuple[FileRows, Study]:
    """As `read_table`, for the rows that workers have voted on."""
    if like is None:
        rows = survey(table, None, (), [*ignore, *votes.not_features(table)], Hints(), seed).rows
    else:
        rows = _rows_like(_model_of_columns(like, "read_table"), table, will_be_labelled=True)
    batch, study = votes.study(rows, like, seed, threads)
    return _file_rows(rows, batch, carry, keep_dates=True), study


def _file_rows(rows: TypedRows, batch: Batch, carry: Collection[str], keep_dates: bool) -> FileRows:
    X, (_, y, raw, numbers) = rows.export_features(batch, keep_dates), batch
    X = X.with_columns(raw[name] for name in rows.table.columns(carry, "`carry`") if name not in X.columns)
    return FileRows(X, y, numbers)


def _workers_or_counts(votes: Votes, is_stream: bool) -> tuple[VoteFile | None, Collection[str]]:
    if votes and is_stream:
        raise InputError("A stream takes true labels, and not votes.")
    return (None, votes) if isinstance(votes, Collection) else (votes, ())


def _check_one_source(label: str | None, votes: Votes) -> None:
    if (label is None) == (not votes):
        raise InputError("Name the column to predict with `label`, or else the columns of votes with `votes`.")


def fit_file[Estimator: ConformalEstimator](
    model: Estimator,
    source: TableSource,
    label: str | None = None,
    *,
    votes: Votes = (),
    ignore: Collection[str] = (),
    on_dask: bool = False,
) -> Estimator:
    """Fit `model`, and return it. With `on_dask`, the workers of the current Dask client read the file and count."""
    _check_reads_columns(GivenModel(model, "fit_file"), "fit_file")
    return fit_table(model.fit, model.get_params(deep=False), TableFile.of(source), label, votes, ignore, on_dask)


def fit_table[Fitted](
    fit: Callable[[Any, Any], Fitted],
    given: Mapping[str, Any],
    table: TableFile,
    label: str | None,
    votes: Votes,
    ignore: Collection[str],
    on_dask: bool,
) -> Fitted:
    """Read the table as the `given` parameters need it, and hand its X and y to `fit`."""
    numeric, read = _numeric_and_read(given, table)
    seed = parameters.seed_from(given["random_state"]) if isinstance(given["random_state"], Integral) else 0
    ignore = [*ignore, *(name for name in table.names if name not in read)]
    _check_one_source(label, votes)
    workers, counts = _workers_or_counts(votes, is_stream="window" in given)
    ignore += [] if workers is None else workers.not_features(table)
    training = survey(table, label, counts, ignore, parameters.reading_hints(given, numeric), seed)
    is_exchangeable = given.get("hard_model", "exchangeable") == "exchangeable"
    streams = not (training.is_uncertain or votes) and is_exchangeable and given.get("alternatives") is None
    streams &= "window" not in given  # a stream keeps its rows as they came
    if on_dask and not streams:
        raise in_memory_only("uncertain input, another hard model or a stream", way_out="Leave out `on_dask`.")
    if streams and (on_dask or len(training.label_counts) != 1):
        chunks = _chunks(training, on_dask)
        chunks.types = training.types
        with table.naming_errors(), noting_new_values(f"{table.title}: "):
            return fit(chunks, None)
    if workers is None:
        X, y, _, rows = training.rows.whole()
    else:
        X, y, _, rows = workers.labelled(training.rows, None, seed, parameters.thread_count(given["n_jobs"]))
    with table.naming_errors(rows), noting_new_values(f"{table.title}: "):
        return fit(Frame(X).read_as(training.types), y)


def update_file(
    path: FilePath,
    source: TableSource,
    label: str | None = None,
    *,
    votes: Votes = (),
    rank: bool = True,
    repeats: str | None = None,
    sets: str | None = None,
    n_jobs: int | None = None,
) -> tuple[int, int]:
    """Add a file's rows to the model file at `path`, all or none. Returns the model's rows before and after.

    The label column is the one that the model was fitted on, unless given. Updates at the same time take turns.
    `rank` is as for `partial_fit`, and `repeats` overrules the model's own for these rows. For a stream, `sets` names a
    column with the sets that the rows were issued, as `predict_file` gave them, if its log does not have them.
    """
    table = TableFile.of(source)
    with lock_for_update(path), noting_new_values(f"{table.title}: "):
        saved = read_model(path)
        model = saved.with_parameters(n_jobs=n_jobs, repeats=repeats or saved.parameters["repeats"])
        workers, counts = _workers_or_counts(votes, isinstance(model, StreamModel))
        rows = _rows_like(model, table, label_of(model, label, votes), counts, will_be_labelled=True)
        if isinstance(model, StreamModel):
            updated = _update_stream(model, rows, rank, sets)
            write_model(updated.with_parameters(n_jobs=None, repeats=saved.parameters["repeats"]), path)
            return saved.n_rows, updated.n_rows
        if sets is not None:
            raise InputError(f"`sets` is for a stream, and {path} was not fitted as one.")
        if workers is not None:
            batches: Iterable[Batch] = [workers.labelled(rows, model, model.blueprint.rules.seed, threads=1)]
        else:
            batches = [rows.whole()] if model.schema.alternatives else tracked(rows.batches(), "Adding rows", 0)
        n_offered = 0
        for batch in batches:
            # One warning about duplicates follows, for all the batches.
            with table.naming_errors(batch.rows), suppress_warnings(TableWarning):
                model, n_offered = model.with_rows(batch.X, batch.y, rank), n_offered + batch.X.height
        note_copies(n_offered - (model.n_rows - saved.n_rows), n_offered, saved.seen, saved.n_rows)
        write_model(model.with_parameters(**saved.parameters), path)
    return saved.n_rows, model.n_rows


def _update_stream(model: StreamModel, rows: TypedRows, rank: bool, sets: str | None) -> StreamModel:
    from sepset.estimators.stream_steps import learned  # slow to import

    if not rank:
        raise InputError("A stream keeps its rate among the rows that it is given, so it takes none that were picked.")
    batch, table = rows.whole(), rows.table
    with table.naming_errors(batch.rows):
        issued = None if sets is None else as_lists(batch.raw[table.column(sets, "`sets`")])
        return learned(model, batch.X, batch.y, issued)


def predict_file(
    model: Any,
    source: TableSource,
    confidence_level: parameters.Rates | None = None,
    *,
    carry: Collection[str] = (),
    allow_empty: bool | None = None,
    max_error: parameters.Rates | None = None,
    assurance: float = parameters.ASSURANCE,
    with_probabilities: bool = False,
    with_intervals: bool = False,
    typicality: bool = False,
    random_state: Any = None,
) -> Answers:
    """`predict_frame` for a file's rows, as an iterator of polars frames. The `carry` columns, such as IDs, come first.

    At the end, `with_intervals` adds `low_<label>` and `high_<label>` from `predict_proba_interval`, `typicality` adds
    `predict_typicality`, and `max_error` adds the `decision` from `decide`. With `randomize`, a `random_state` makes
    the tie-breaks repeatable.
    """
    fitted, table = _model_of_columns(model, "predict_file"), TableFile.of(source)
    fitted, classes = fitted.overruled(confidence_level=confidence_level, allow_empty=allow_empty), fitted.classes
    promise = None if max_error is None else parameters.promise(max_error, assurance, classes)
    carried, rows = table.columns(carry, "`carry`"), _rows_like(fitted, table)

    def further_columns(X: pl.DataFrame) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        if with_intervals:
            bounds = fitted.probability_bounds(X, checks_batch=False)
            columns |= by_label("low", classes.values, bounds[..., 0]) | by_label(
                "high", classes.values, bounds[..., 1]
            )
        if typicality:
            columns["typicality"] = fitted.typicality(X)
        if promise is not None:
            decisions = fitted.decisions(X, [promise], checks_batch=False)
            columns["decision"] = decision_frame(X, classes.values, decisions)["decision"]
        return columns

    def batches() -> Iterator[AnswerBatch]:
        check, new_values = fitted.batch_check(), NewValues()
        # One generator serves all the batches, which must not share their tie-breaks.
        generator = None if random_state is None else np.random.default_rng(parameters.seed_from(random_state))
        for batch in [rows.whole()] if fitted.schema.alternatives else tracked(rows.batches(), "Reading new rows", 0):
            with table.naming_errors(batch.rows), new_values.gathering():
                sets = fitted.set_answers(batch.X, generator, check)
                answers = answer_frame(batch.X, classes.values, sets, with_probabilities)
            with table.naming_errors(batch.rows), NewValues().gathering():  # they have been noted once
                answers = answers.with_columns(**further_columns(batch.X))
            copied = [batch.raw[name].alias(f"input_{name}" if name in answers.columns else name) for name in carried]
            probability = pl.Series(probabilities(sets.scores).max(axis=1))
            yield AnswerBatch(pl.DataFrame([*copied, *answers.get_columns()]), batch.rows, probability)
        new_values.warn(f"{table.title}: ")
        check.warn(f"{table.title}: ")

    level, allow_empty = fitted.parameters["confidence_level"], fitted.parameters["allow_empty"]
    name, labels = Path(table.title).name, classes.values.tolist()
    return Answers(
        batches(), Legend(name, fitted.schema.label, labels, level, allow_empty, max_error, assurance, carried)
    )


def monitor_file(
    model: FittedModel, source: str, label: str | None, reading: Reading, false_alarm_rate: float
) -> Monitoring:
    """Without a label column, the rows alone are watched. A pipe is read as it comes, and only until an alarm."""
    from sepset.jobs.monitoring import Monitor

    watch, stops_early = Monitor(model, false_alarm_rate), is_pipe(source)
    for table in arriving_tables(source, reading) if stops_early else [TableFile(source, reading)]:
        own = label or (None if model.schema.label is None else table.find(str(model.schema.label)))
        if own is None:
            warn(f"{table.title}: It has no label column, so only its cells are watched. Pass `label` if it has one.")
        for batch in _rows_like(model, table, own).batches():
            with table.naming_errors(batch.rows):
                watch.add(batch.X, batch.y, batch.rows.to_list())
        if stops_early and watch.has_alarm:
            break
    return watch.result


def label_of(model: FittedModel, label: str | None, votes: Votes = ()) -> str | None:
    """The label column of a later file."""
    known = model.schema.label
    if label is None and not votes and known is None:
        raise InputError("The model does not know its label column's name. Pass `label`, or `votes`.")
    return label if label is not None or votes else str(known)


def _numeric_and_read(given: Mapping[str, Any], table: TableFile) -> tuple[list[Name], set[Name]]:
    """The columns that an estimator takes as quantities, and all that it may read."""
    names = list[Name](table.names)
    if not parameters.is_precomputed(given):
        is_auto = isinstance(given["numeric"], str) and given["numeric"] == "auto"
        return [] if is_auto else parameters.column_names("numeric", given["numeric"], names), set(names)
    found = probability_columns.candidates(given["probabilities"], names)
    return [] if given["probabilities"] is None else found, {*found, given["subject"], given["per_group"]}


def _check_reads_columns(given: GivenModel, job: str) -> None:
    is_wrapped = "estimator" in given.parameters and not parameters.is_precomputed(given.parameters)
    if given.steps.estimator is not given.model or is_wrapped:
        raise InputError(
            f"{job} works on a ConformalClassifier alone, or on precomputed probabilities, since it reads a file by "
            "the model's own columns. "
            "For a pipeline or a wrapped estimator, read the file with `read_table(source, label)`."
        )


def _model_of_columns(model: Any, job: str) -> FittedModel:
    given = GivenModel(model, job)
    _check_reads_columns(given, job)
    return given.fitted


def _chunks(training: Training, on_dask: bool) -> Chunks:
    """The survey has counted each batch's labels, which saves a pass."""
    rows, sizes, found, skipped = training.rows, [], [], []
    assert isinstance(rows.label, LabelField)
    if not training.label_counts or sum(map(len, (counts for _, counts in training.label_counts[-1:]))) > MOST_VALUES:
        raise InputError(
            f"{quoted(rows.label.column)} has thousands of different values. Labels must be classes that repeat."
        )
    for _, counts in training.label_counts:
        labels, labelled = rows.labels(counts["label"].to_frame(rows.label.column))
        sizes.append(int(counts["len"].filter(labelled).sum()))
        found.append(Labels.read(labels.filter(labelled), int(labelled.sum())).values)
        skipped += counts.filter(~labelled).select("len", "row").rows()
    if any(isinstance(label, str) for values in found for label in values):  # some batches may hold only numbers
        found = [label_array(list(map(str, values.tolist()))) for values in found]
    censuses = [Census(size, Labels.each_once(values)) for size, values in zip(sizes, found, strict=True)]
    rows.report_skipped(sum(count for count, _ in skipped), min((row for _, row in skipped), default=0))
    if not on_dask:
        return Chunks(list(rows.fields), rows.label.column, lambda: (batch[:2] for batch in rows.batches()), censuses)
    from dask import delayed

    from sepset.fitted.chunks.on_dask import DaskChunks

    shared = delayed(copy(rows), traverse=False)
    pairs = [delayed(TypedRows.pair_at)(shared, delayed(place, traverse=False)) for place, _ in training.label_counts]
    return DaskChunks(list(rows.fields), rows.label.column, lambda: pairs, censuses)


def _rows_like(
    model: FittedModel,
    table: TableFile,
    label: str | None = None,
    votes: Collection[str] = (),
    will_be_labelled: bool = False,
) -> TypedRows:
    """The file's rows with the types and column names of the model's training rows."""
    schema = model.schema
    used = {*model.blueprint.encoder.names, *model.blueprint.soft_model.carried_columns}
    if model.seen is not None and (label is not None or votes or will_be_labelled):
        used |= set(model.seen.columns)
    if isinstance(model, StreamModel):  # its next fit may use any
        used |= set(schema.columns)
    types: dict[Any, ColumnType | None] = {name: schema.types[name] if name in used else None for name in schema.inputs}
    if not all(isinstance(name, str) for name in types):
        raise InputError(f"The model's columns, such as {quoted(schema.inputs[0])}, have no names to match a file by.")
    found = {name: table.find(name) for name in types}
    if table.reading.no_header and label is None and len(table.names) == len(types):  # the label's column is left out
        found = dict(zip(types, table.names, strict=True))
    optional = {*schema.optional, *(schema.alternatives or ())}
    if absent := [name for name, column in found.items() if column is None and name not in optional]:
        hint = near_match(absent[0], [name for name in table.names if name not in found.values()])
        hint = hint or (" If it has no header, pass no_header=True." if len(absent) == len(found) else "")
        raise InputError(f"{table.title}: The training column(s) {listed(absent)} are not in this file.{hint}")
    fields = as_written_in(
        table, {name: Field(column, types[name]) for name, column in found.items() if column is not None}
    )
    if label is None:
        return TypedRows(table, fields, vote_columns(table, votes) if votes else None)
    kind = ColumnType(NUMBER, table.reading.notation) if model.classes.values.dtype.kind in "biuf" else ColumnType()
    known = list(map(plain, model.classes.values))
    label_field = LabelField(table.column(label, "the label"), kind, known, MISSING_MARKERS.difference(known))
    return TypedRows(table, fields, label_field)
