"""A fitted model as the fields of its file."""

from typing import Any

import numpy as np

from sepset.encoding.derived.derivation import Derivation
from sepset.encoding.examples import Examples, UncertainExamples
from sepset.errors import InputError
from sepset.fitted.model import FittedModel
from sepset.fitted.summary import Summary
from sepset.models.precomputed import Precomputed
from sepset.ranking.rules import Rules
from sepset.storage.column_types import serialize_column_type
from sepset.storage.streams import stream_fields
from sepset.streams.model import StreamModel


def fields_of(model: FittedModel) -> dict[str, Any]:
    blueprint, schema, summary = model.blueprint, model.blueprint.schema, model.summary
    if schema.is_wrapped:
        raise InputError(
            "A model file holds no code, so it cannot hold your estimator. Pickle this model as you would the "
            'estimator, or give its probabilities to SplitConformalClassifier("precomputed"), which can be saved.'
        )
    scorer = blueprint.soft_model.scorer
    layout, factors, merge = blueprint.soft_model.layout, blueprint.soft_model.factors, blueprint.merge
    uncertain, newcomers, seen = summary.uncertain(), blueprint.newcomers, model.seen
    derivations = list(dict.fromkeys(derivation for _, derivation in blueprint.encoder.derived))
    return {
        "parameters": {**model.parameters, "random_state": blueprint.rules.seed},
        "columns": {
            "names": schema.inputs,
            "privileged": schema.privileged,
            "alternatives": schema.alternatives,
            "subject": schema.subject,
            "likely_subject": schema.likely_subject,
        },
        "types": [serialize_column_type(schema, name) for name in schema.columns],
        "label": {
            "name": schema.label,
            "classes": model.classes.values,
            "is_closed": model.classes.closed,
            "from_votes": schema.labels_are_votes,
        },
        "derivations": derivations,
        "sources": [_source(summary, source, derivations) for source in range(len(blueprint.encoder.sources))],
        "tables": {
            "merged_bins": layout.coarse,
            "n_features": np.diff(layout.starts),
            "sources": layout.sources,
            "mergers": layout.coarse_rows,
        },
        "factors": {
            "n_per_table": np.diff(factors.starts),
            "weights": factors.weights,
            "smoothing": factors.smoothing,
            "per_value_of": factors.per_value_of,
        },
        "scorer": None if isinstance(scorer, Precomputed) else scorer,
        "ranking": _ranking(blueprint.rules),
        "draws": {
            "for_cells": merge.draws,
            "for_labels": merge.label_draws,
            "allowance": merge.allowance,
            "merge": merge.rule,
            "drawn_from": merge.drawn_from,
        },
        "design": {
            "examples": blueprint.design_examples,
            "rows": model.design_rows,
            "refit_at": model.refit_at,
            "hard_gaps": blueprint.hard_gaps,
            "reference": blueprint.reference,
        },
        "counts": _counts(summary),
        "ranked": _rows(summary.ranked()),
        "uncertain": None if uncertain is None else _uncertain(uncertain),
        "probabilities": _probabilities(scorer, summary) if isinstance(scorer, Precomputed) else None,
        "newcomers": newcomers and {"scorer": newcomers.scorer, "rows": _rows(newcomers.pool.rows)},
        "seen": seen and {"columns": seen.columns, "pair_chance": seen.pair_chance, **seen.tally._asdict()},
        "stream": stream_fields(model) if isinstance(model, StreamModel) else None,
    }


def _source(summary: Summary, number: int, derivations: list[Derivation]) -> dict[str, Any]:
    source, known = summary.blueprint.encoder.sources[number], summary.vocabulary.values.get(number, {})
    return {
        "column": source.name,
        "edges": source.edges,
        "is_hashed": source.is_hashed,
        "usual_range": source.usual_range,
        "derivation": None if source.derivation is None else derivations.index(source.derivation),
        "part": source.part,
        "n_gaps": summary.vocabulary.n_gaps[number],
        "n_beyond": summary.vocabulary.n_beyond[number],
        "values": known.values(),
        "codes": np.fromiter(known, np.uint64, len(known)),
    }


def _ranking(rules: Rules) -> dict[str, Any]:
    hard = rules.hard_model
    return {
        "measure": rules.measure.name,
        "per_class": rules.per_class,
        "group": rules.group_source,
        "subjects_ranked_from": rules.subjects and rules.subjects.ranked_from,
        "leave_one_out": rules.leave_one_out,
        "most_ranked": rules.ranked_cap,
        "most_blanked": rules.blanking_cap,
        "seed": rules.seed,
        "hard_model": None if hard is None else {"clusters": hard.clusters, "separators": hard.separators},
    }


def _counts(summary: Summary) -> dict[str, Any]:
    tables = summary.tables
    seen = slice(tables.n_tables, None)  # the first cells stand for those never seen
    return {
        "n_rows": summary.n_rows,
        "class_sizes": summary.class_sizes,
        "cell_keys": tables.index.keys[seen],
        "cell_tables": tables.table_of[seen],
        "by_cell": tables.counts[seen],
    }


def _probabilities(scorer: Precomputed, summary: Summary) -> dict[str, Any]:
    uncertain = summary.uncertain()
    versions = None if uncertain is None else uncertain.versions.carried
    return {"columns": scorer.by_class, "ranked": summary.ranked().carried, "versions": versions}


def _rows(examples: Examples) -> dict[str, Any]:
    return {"codes": examples.codes, "labels": examples.labels, "positions": examples.positions}


def _uncertain(examples: UncertainExamples) -> dict[str, Any]:
    sites = examples.sites
    return {
        "keys": examples.keys,
        "n_versions": examples.choices.sizes,
        "probabilities": examples.choices.probabilities,
        "versions": _rows(examples.versions),
        "sites": {
            "versions": sites.rows,
            "sources": sites.sources,
            "keys": sites.keys,
            "n_options": sites.options.sizes,
            "probabilities": sites.options.probabilities,
            "values": sites.values,
        },
    }
