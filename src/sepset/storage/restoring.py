"""A fitted model from the fields of its file. The format has checked each field; this checks that they agree."""

from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np

from sepset import parameters
from sepset.encoding.bins import MAX_LEVELS
from sepset.encoding.derived.derivation import Derivation
from sepset.encoding.encoder import Encoder, Source
from sepset.encoding.examples import LABEL, Examples, Sites, UncertainExamples
from sepset.encoding.frames import Name
from sepset.encoding.labels import Classes, label_array
from sepset.encoding.options import Options
from sepset.encoding.schema import Schema
from sepset.encoding.vocabulary import Vocabulary
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.calibrated import Calibrated
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Common
from sepset.fitted.predictor import Predictor
from sepset.fitted.repeats.seen import MOST_REMEMBERED, SeenRows
from sepset.fitted.summary import Summary
from sepset.fitted.typicality import MOST_REFERENCE
from sepset.limits import MAX_CLASSES, MAX_COLUMNS, MAX_COUNTS, MAX_ROWS
from sepset.models.counts import CountTables
from sepset.models.hard_model import HardModel
from sepset.models.precomputed import Precomputed
from sepset.models.soft_model import Factors, Layout, SoftModel
from sepset.ranking.measures import MEASURES
from sepset.ranking.rules import Rules, Subjects
from sepset.runtime.arrays import Floats
from sepset.runtime.forms import require, starts_of
from sepset.runtime.hashing import KeyIndex
from sepset.storage.column_types import deserialize_column_type
from sepset.storage.streams import stream_from
from sepset.uncertainty.blanking import Newcomers, Pool
from sepset.uncertainty.merging import Merge

Read = dict[str, Any]


def model_from(file: Read) -> FittedModel:
    Common.of(file["parameters"])
    parameters.vote_model(file["parameters"])
    parameters.reading_hints(file["parameters"], numeric=())
    blueprint, counts, design = _blueprint(file), file["counts"], file["design"]
    carried, uncertain = file["probabilities"] or {}, file["uncertain"]
    if carried:
        _check_precomputed(file, blueprint)
    require(
        bool(carried) == parameters.is_precomputed(file["parameters"]) == ("estimator" in file["parameters"]),
        "estimator",
    )
    summary = Summary(
        blueprint,
        _tables(counts, blueprint.soft_model),
        counts["class_sizes"],
        _vocabulary(file["sources"]),
        offered=[_examples(file["ranked"], carried.get("ranked"))],
        uncertain_parts=[]
        if uncertain is None
        else [_uncertain(uncertain, carried.get("versions"), len(blueprint.classes))],
        n_rows=counts["n_rows"],
    )
    if blueprint.rules.hard_model is not None:
        _check_every_row_is_kept(summary)
    model = FittedModel(
        Calibrated(Predictor(summary)),
        file["parameters"],
        design["rows"],
        design["refit_at"],
        _seen(file["seen"], blueprint.schema),
    )
    return model if file["stream"] is None else stream_from(file["stream"], model)


def _blueprint(file: Read) -> Blueprint:
    schema, classes, draws = (
        _schema(file["columns"], file["label"], file["types"]),
        _classes(file["label"]),
        file["draws"],
    )
    encoder = Encoder([_source(own, file["derivations"]) for own in file["sources"]])
    require(len(encoder.sources) <= MAX_COLUMNS + 2 and set(encoder.names) <= set(schema.columns), "sources")
    require(all(source.edges is None or len(source.edges) <= MAX_LEVELS - 2 for source in encoder.sources), "edges")
    require(draws["for_labels"] <= draws["for_cells"], "draws")
    merge = Merge(draws["for_cells"], draws["allowance"], draws["merge"], draws["for_labels"], draws["drawn_from"])
    rules = _rules(file["ranking"], _soft_model(file), classes)
    if rules.group_source is not None:
        schema = replace(schema, group=encoder.names[rules.group_source])
    design, ranked_from = file["design"], file["ranking"]["subjects_ranked_from"]
    require(
        (schema.subject is None) == (ranked_from is None) and not (rules.hard_model and schema.subject is not None),
        "subject",
    )
    if schema.subject is not None:
        rules = replace(rules, subjects=Subjects(_exact_source(encoder, schema.subject), ranked_from))
    require(design["reference"] is None or 0 < design["reference"].shape[1] <= MOST_REFERENCE, "reference")
    newcomers = file["newcomers"]
    if newcomers is not None:
        source = _exact_source(encoder, schema.likely_subject)
        newcomers = Newcomers(source, newcomers["scorer"], Pool(_examples(newcomers["rows"])))
    for scorer in (file["scorer"], newcomers and newcomers.scorer) if rules.blanking_cap else ():
        require(scorer is None or not scorer.terms or scorer.imputer, "imputer")
    return Blueprint(
        schema,
        encoder,
        classes,
        rules,
        merge,
        design["examples"],
        design["reference"],
        newcomers,
        hard_gaps=design["hard_gaps"].tolist(),
    )


def _source(stored: Read, derivations: list[Derivation]) -> Source:
    source = Source(stored["column"], stored["edges"], stored["is_hashed"], stored["usual_range"])
    if stored["derivation"] is None:
        return source
    derivation, part = derivations[stored["derivation"]], stored["part"]
    require(source.edges is not None and 0 <= part < derivation.n_parts, "part")
    return source._replace(derivation=derivation, part=part)


def _exact_source(encoder: Encoder, subject: Name) -> int:
    with_it, source = encoder.with_categories(subject)
    require(with_it is encoder, "subject")
    return source


def _seen(stored: Read | None, schema: Schema) -> SeenRows | None:
    if stored is None:
        return None
    keys, columns = stored["keys"], stored["columns"]
    require(columns and set(columns) <= set(schema.columns) and (keys[1:] > keys[:-1]).all(), "seen")
    require(len(keys) <= MOST_REMEMBERED, "seen")
    return SeenRows.of(**stored)


def _schema(columns: Read, label: Read, stored_types: list[Read]) -> Schema:
    names, pair = columns["names"], columns["alternatives"]
    types = {stored["column"]: deserialize_column_type(stored) for stored in stored_types}
    left_out = {stored["column"]: stored["left_out"] for stored in stored_types if stored["left_out"] is not None}
    schema = Schema(
        names,
        columns["privileged"],
        pair and tuple(pair),
        label["name"],
        label["from_votes"],
        types,
        left_out,
        columns["subject"],
        columns["likely_subject"],
    )
    require(list(types) == schema.columns, "types")
    require(
        0 < len(set(names)) == len(names) <= MAX_COLUMNS and set(schema.privileged) <= set(schema.columns), "columns"
    )
    require(pair is None or len(set(pair) & set(names)) == 2, "alternatives")
    require(schema.label.__hash__, "label")
    return schema


def _classes(label: Read) -> Classes:
    classes = Classes(label_array(label["classes"]), label["is_closed"])
    n_distinct = len(set(classes.find(classes.values).tolist()))
    require(0 < len(classes) == n_distinct == len(set(classes.values)) <= MAX_CLASSES, "classes")
    return classes


def _soft_model(file: Read) -> SoftModel:
    tables, factors, given = file["tables"], file["factors"], file["probabilities"]
    starts, n_factors = starts_of(tables["n_features"], np.int32), factors["n_per_table"]
    layout = Layout(starts, tables["sources"], tables["mergers"], tables["merged_bins"])
    packed = Factors(
        starts=starts_of(n_factors, np.int32),
        tables=np.arange(len(n_factors), dtype=np.int32).repeat(n_factors),
        weights=factors["weights"],
        smoothing=factors["smoothing"],
        per_value_of=factors["per_value_of"],
    )
    return SoftModel(layout, packed, file["scorer"] if given is None else Precomputed(given["columns"]))


def _rules(ranking: Read, model: SoftModel, classes: Classes) -> Rules:
    measure, hard = MEASURES[ranking["measure"]], None
    if ranking["hard_model"] is not None:
        hard = HardModel.of(**ranking["hard_model"], layout=model.layout)
        parents_come_first = (hard.parents[1:] < np.arange(1, len(hard.parents))).all()
        require(len(hard.clusters) and parents_come_first and (hard.hosts >= 0).all(), "hard model")
        require(model.scorer is None and ranking["most_ranked"] == MAX_ROWS and measure.movement, "hard model")
        require(not ranking["most_blanked"], "hard model")
    return Rules(
        model,
        measure,
        per_class=ranking["per_class"],
        open_classes=classes.are_open(ranking["per_class"]),
        seed=ranking["seed"],
        leave_one_out=ranking["leave_one_out"],
        hard_model=hard,
        group_source=ranking["group"],
        ranked_cap=ranking["most_ranked"],
        blanking_cap=ranking["most_blanked"],
    )


def _tables(counts: Read, model: SoftModel) -> CountTables:
    n_cells = model.n_tables + len(counts["cell_keys"])
    require(n_cells * model.n_classes <= MAX_COUNTS, "counts")
    never_seen = CountTables.empty(model.layout, model.n_classes)
    index = KeyIndex(np.concatenate([never_seen.index.keys, counts["cell_keys"]]))
    require(index.size == n_cells, "cells")
    table_of = np.concatenate([never_seen.table_of, counts["cell_tables"]])
    return CountTables(model.layout, index, table_of, np.concatenate([never_seen.counts, counts["by_cell"]]))


def _vocabulary(sources: list[Read]) -> Vocabulary:
    value_types = {type(value) for source in sources for value in source["values"]}
    require(value_types <= {str, int, float, NoneType}, "values")
    known = {
        number: dict(zip(source["codes"].tolist(), source["values"], strict=True))
        for number, source in enumerate(sources)
        if source["edges"] is None
    }
    n_gaps, n_beyond = (np.array([source[field] for source in sources], np.int64) for field in ("n_gaps", "n_beyond"))
    return Vocabulary(known, n_gaps, n_beyond)


def _examples(rows: Read, carried: Floats | None = None) -> Examples:
    examples = Examples.of_codes(rows["codes"])._replace(labels=rows["labels"], positions=rows["positions"])
    return examples if carried is None else examples._replace(carried=carried)


def _check_precomputed(file: Read, blueprint: Blueprint) -> None:
    columns, has_versions = blueprint.soft_model.carried_columns, file["probabilities"]["versions"] is not None
    require(columns and set(columns) <= set(blueprint.schema.columns), "probabilities")
    require(has_versions == (file["uncertain"] is not None), "probabilities")
    require(file["scorer"] is None and file["newcomers"] is None and not blueprint.soft_model.n_tables, "probabilities")


def _uncertain(examples: Read, carried: Floats | None, n_classes: int) -> UncertainExamples:
    stored = examples["sites"]
    options = Options(starts_of(stored["n_options"], np.int64), stored["probabilities"])
    sites = Sites(stored["versions"], stored["sources"], stored["keys"], options, stored["values"])
    require((sites.values[sites.sources[options.site_of_entry] == LABEL] < n_classes).all(), "uncertain labels")
    choices = Options(starts_of(examples["n_versions"], np.int64), examples["probabilities"])
    return UncertainExamples(_examples(examples["versions"], carried), choices, examples["keys"], sites)


def _check_every_row_is_kept(summary: Summary) -> None:
    """A hard model's samples pick rows by their counts, so those must be the counts of the rows kept."""
    given, rows = summary.tables, summary.ranked()
    recount = CountTables.empty(given.layout, len(summary.class_sizes))
    recount.add(rows.codes, rows.labels)
    ours, theirs = recount.index.keys.argsort(), given.index.keys.argsort()
    pairs = (recount.index.keys, given.index.keys), (recount.table_of, given.table_of), (recount.counts, given.counts)
    require(all(np.array_equal(own[ours], stored[theirs]) for own, stored in pairs), "hard model")
