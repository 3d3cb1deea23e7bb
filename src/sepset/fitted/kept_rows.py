"""Rows that a blueprint keeps whole: a reference for typicality, newcomers, and a wrapped estimator's witnesses."""

from dataclasses import replace

import numpy as np

from sepset.encoding.given_rows import drop_column
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.design_rows import design_positions
from sepset.fitted.plan import Basis, Plan
from sepset.fitted.typicality import reference_rows
from sepset.ranking.rules import Subjects
from sepset.ranking.strata import interleave_subjects, sampled
from sepset.runtime.arrays import Bools
from sepset.uncertainty.blanking import STRATA_IN_FULL, Newcomers, Pool


def with_kept_rows(blueprint: Blueprint, plan: Plan, chunks: Chunks, basis: Basis) -> Blueprint:
    seed, census, classes = plan.common.seed, chunks.census(plan.schema), blueprint.classes
    if basis.design is not None:
        blueprint = replace(blueprint, reference=reference_rows(blueprint.encoder, basis.design.frame))
        if basis.is_newcomer is not None and blueprint.soft_model.scorer is not None:
            blueprint = replace(blueprint, newcomers=_newcomers(plan, blueprint, basis.design, basis.is_newcomer))
    if plan.schema.is_wrapped and blueprint.rules.blanking_cap:
        ranked = np.delete(np.arange(census.n_examples), basis.positions)
        sample_size = STRATA_IN_FULL * blueprint.rules.blanking_cap
        if plan.schema.subject is None:
            chosen = ranked[design_positions(len(ranked), sample_size, seed + 1)]
        else:  # a uniform sample of rows would favor the subjects that have many
            subjects = chunks.row_keys([plan.schema.subject], plan.schema)[ranked]
            chosen = np.sort(ranked[interleave_subjects(seed + 1, ranked, subjects)[:sample_size]])
        witnesses = _pool(blueprint, chunks.design_rows(chosen, plan.schema, classes, seed))
        blueprint = replace(blueprint, witnesses=witnesses)
    return blueprint


def _newcomers(plan: Plan, blueprint: Blueprint, design: DesignRows, is_new: Bools) -> Newcomers:
    subject = plan.schema.likely_subject
    _, source = blueprint.encoder.with_categories(subject)
    pool = _pool(blueprint, design.take(np.flatnonzero(is_new)))
    rules = replace(blueprint.rules, subjects=Subjects(source, ranked_from=0))
    pool = pool._replace(rows=sampled(rules, pool.rows, rules.blanking_cap))
    return Newcomers(source, plan.scorer_without(subject, blueprint, design.take(np.flatnonzero(~is_new))), pool)


def _pool(blueprint: Blueprint, rows: DesignRows) -> Pool:
    encoded = blueprint.records(rows.frame).encode(blueprint.encoder, slice(0, len(rows.labels)))
    frame = drop_column(rows.frame, blueprint.schema.subject) if blueprint.schema.is_wrapped else None
    return Pool(encoded.examples._replace(labels=rows.labels), frame)
