"""The one fit routine: for tables in memory, in chunks and on Dask, and for every estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sepset import parameters
from sepset.encoding.column_types import ColumnType
from sepset.encoding.deciding import decide_types, sample_size
from sepset.encoding.label_checks import warn_of_placeholder_labels
from sepset.encoding.labels import Classes
from sepset.encoding.new_values import noting_new_values
from sepset.errors import InputError, TableWarning, quoted, warn
from sepset.fitted.anomalous_rows import AnomalousRows
from sepset.fitted.calibrated import Calibrated
from sepset.fitted.chunks.chunk import Census, DesignRows
from sepset.fitted.chunks.passes import Chunks, WholeTable
from sepset.fitted.design_rows import design_positions, design_size
from sepset.fitted.hard_gaps import sources_with_hard_gaps
from sepset.fitted.identifiers import likely_subject, running_numbers
from sepset.fitted.kept_rows import with_kept_rows
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Basis, Plan
from sepset.fitted.predictor import Predictor
from sepset.fitted.repeats.seen import SeenRows
from sepset.fitted.repeats.sifting import note_copies, nothing_seen, sift
from sepset.fitted.subjects import Partition, newcomers_among
from sepset.fitted.summary import Summary
from sepset.runtime.arrays import Ints

UNRANKED_SUBJECTS = 0.5  # the share that a model with no rows yet will count


class Taken(NamedTuple):
    """Examples at random: enough for the design rows and for the sample that decides the columns' types."""

    positions: Ints
    rows: DesignRows
    design_at: Ints
    sample_at: Ints

    def at(self, positions: Ints) -> DesignRows:
        return self.rows.take(self.positions.searchsorted(positions))


def fit(plan: Plan, chunks: Chunks, declared_classes: Any) -> FittedModel:
    chunks.check_supports(plan.schema, plan.has_hard_model)
    census = chunks.census(plan.schema)
    if not census.n_rows:
        raise InputError("There are no rows to learn from.")
    plan, classes = _with_labels(plan, census, declared_classes)
    taken = _take(plan, chunks, census, classes)
    plan = _with_types(plan, chunks, taken)

    copies, seen = np.zeros(0, np.int64), _nothing_seen(plan, census, taken)
    if seen is not None:
        sifted = sift(chunks, plan.schema, classes, seen, taken.rows)
        note_copies(len(sifted.copies), census.n_rows, seen, n_before=0)
        copies, seen = sifted.copies, sifted.seen
    if len(copies):
        chunks = chunks.without(copies)
        census = chunks.census(plan.schema)
        taken = _take(plan, chunks, census, classes)

    basis = _basis(plan, chunks, census, classes, taken)
    plan = _given_identifiers(plan, basis)
    if basis.design is not None and (subject := plan.schema.likely_subject) is not None and plan.blanks:
        is_newcomer = newcomers_among(basis.design, subject, plan.common.fewest_ranked(census), plan.common.seed)
        basis = basis._replace(is_newcomer=is_newcomer)
    blueprint = with_kept_rows(plan.blueprint(classes, basis), plan, chunks, basis)
    with noting_new_values():
        predictor = Predictor(chunks.summary(blueprint, plan.common.threads, design=basis.design))
    # A model of tables alone decides nothing here, so that it is the same however its rows were split among calls.
    if plan.blanks and blueprint.soft_model.scorer is not None:
        blueprint = replace(blueprint, hard_gaps=sources_with_hard_gaps(predictor, plan.common.error).tolist())
        predictor = Predictor(replace(predictor.summary, blueprint=blueprint))
    if isinstance(chunks, WholeTable):
        AnomalousRows(predictor).retain_input_rows(chunks.frame, first_position=0)
    predictor.warm_up(plan.common.threads)
    design_rows = basis.positions if census.records is None else census.records.rows_of(basis.positions)
    design_rows = design_rows + (copies - np.arange(len(copies))).searchsorted(design_rows, "right")  # as X had them
    model = FittedModel(Calibrated(predictor), plan.common.given, design_rows, plan.refit_at(census.n_examples), seen)
    if plan.common.given.get("classes") is None:
        warn_of_placeholder_labels(classes.values.tolist(), model.class_sizes.tolist())
    plan.review(model)
    model.vocabulary.redact(blueprint.identifies_subjects)  # after the review, which compares their spellings
    return model


def start_empty(plan: Plan, chunks: Chunks, declared_classes: Any) -> FittedModel:
    """A model of no rows, for the columns and labels that `chunks` has."""
    census, nowhere = chunks.census(plan.schema), np.zeros(0, np.int64)
    plan.check_can_start_empty(knows_classes=declared_classes is not None or census.labels.declared is not None)
    plan, classes = _with_labels(plan, census, declared_classes)
    taken = _take(plan, chunks, census, classes)
    plan = _with_types(plan, chunks, taken)
    blueprint = plan.blueprint(classes, Basis(None, nowhere, None, 0, UNRANKED_SUBJECTS))
    seen = _nothing_seen(plan, census, taken)
    empty = Calibrated(Predictor(Summary.empty(blueprint)))
    return FittedModel(empty, plan.common.given, nowhere, plan.refit_at(0), seen)


def _with_labels(plan: Plan, census: Census, declared_classes: Any) -> tuple[Plan, Classes]:
    plan, classes = plan.given_labels(census, declared_classes)
    classes.positions_of(census.labels)  # refuses a label outside them before the long work
    if isinstance(level := plan.common.given["confidence_level"], Mapping):
        parameters.error_rates(level, classes)
    if plan.common.given["voter_accuracy"] is not None and not census.labels.are_votes:
        warn(
            "`voter_accuracy` has no effect on these labels, which are not counts of votes. "
            "For one vote to a row, give a column of 0s and 1s for each label."
        )
    schema = replace(plan.schema, label=census.labels.name, labels_are_votes=census.labels.are_votes)
    return replace(plan, schema=schema), classes


def _take(plan: Plan, chunks: Chunks, census: Census, classes: Classes) -> Taken:
    """One pass takes both samples, since the smaller is in the larger."""
    n_examples, needed, seed = census.n_examples, plan.common.fewest_ranked(census), plan.common.seed
    share = plan.design_share(n_examples, needed)
    n_design = design_size(n_examples, share, plan.most_design_rows, needed, plan.min_design_rows)
    design_at = design_positions(n_examples, n_design if plan.needs_design else 0, seed)
    sample_at = design_positions(n_examples, sample_size(n_examples, len(plan.schema.columns)), seed)
    positions = max(design_at, sample_at, key=len)
    return Taken(positions, chunks.design_rows(positions, plan.schema, classes, seed), design_at, sample_at)


def _with_types(plan: Plan, chunks: Chunks, taken: Taken) -> Plan:
    columns = plan.schema.columns
    types = chunks.types or decide_types(taken.at(taken.sample_at).frame, columns, plan.hints)
    types = {name: types.get(name, ColumnType()) for name in columns}
    taken.rows.frame.read_as(types)
    return replace(plan, schema=replace(plan.schema, types=types))


def _nothing_seen(plan: Plan, census: Census, taken: Taken) -> SeenRows | None:
    if plan.common.keeps_repeats or census.has_uncertain_cells or not census.n_rows:
        return None
    return nothing_seen(plan.schema, taken.rows)


def _basis(plan: Plan, chunks: Chunks, census: Census, classes: Classes, taken: Taken) -> Basis:
    """With subjects, the design rows are taken again, from those subjects that are not ranked."""
    seed, sample, subject = plan.common.seed, taken.at(taken.sample_at), plan.schema.subject
    if subject is None:
        design = taken.at(taken.design_at) if plan.needs_design else None
        return Basis(design, taken.design_at, sample, census.n_examples, ranked_from=0)
    keys = chunks.row_keys([subject], plan.schema)
    if census.records is not None:
        keys = keys[census.records.first_rows(np.arange(census.n_examples))]
    n_subjects, needed = len(np.unique(keys)), plan.common.fewest_ranked(census)
    share = plan.design_share(n_subjects, needed)
    partition = Partition.of(keys, design_size(n_subjects, share, n_subjects, needed) if share else 0, seed)
    unranked = np.flatnonzero(~partition.is_ranked)
    positions = unranked[design_positions(len(unranked), plan.most_design_rows if plan.needs_design else 0, seed)]
    design = chunks.design_rows(positions, plan.schema, classes, seed) if plan.needs_design else None
    return Basis(design, positions, sample, census.n_examples, partition.ranked_from)


def _given_identifiers(plan: Plan, basis: Basis) -> Plan:
    """A model that learns from the design rows judges by them alone, so that no ranked row has a say."""
    rows = basis.design if plan.learns else basis.sample
    assert rows is not None
    named = plan.named_columns
    candidates = [name for name in plan.schema.features if name not in named]
    running = running_numbers(rows.frame, rows.labels, candidates)
    if running and len(running) < len(plan.schema.features):
        plan = plan.given_running_numbers(running)
    likely = None if plan.schema.subject is not None else likely_subject(rows.frame, rows.labels, candidates)
    if likely is not None:
        warn(
            f"Column {quoted(likely)} looks like a subject, such as a patient: rows that share its value tend to share "
            "their label. If new rows will come from new subjects, name it as the `subject`.",
            TableWarning,
        )
    return replace(plan, schema=replace(plan.schema, likely_subject=likely))
