"""From design rows to a frozen soft model: fit the terms, choose the tables, and weigh the two together.

Terms are weighed on their held-out scores. Tables have none: they look better than they are on the rows that chose
them. So where design rows are few, one set serves both, and the tables get a capped share (`weighing.py`). Where there
are rows to spare, the tables are chosen on those, to mend what the terms get wrong, and every weight is fitted.
"""

import warnings
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.models.learned.design import Design
from sepset.models.learned.features import Features
from sepset.models.learned.harms import with_stand_in
from sepset.models.learned.imputer import Imputer
from sepset.models.learned.inputs import Inputs
from sepset.models.learned.mixture import Mixture
from sepset.models.learned.search import SOLITARY, Found, Search
from sepset.models.learned.term import BLOCK, Block, Lesson, Term
from sepset.models.learned.terms import TERMS
from sepset.models.learned.weighing import Weighed, weigh_with_capped_share
from sepset.models.soft_model import Factor, SoftModel
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.blas import limit_blas_threads
from sepset.runtime.progress import tracked
from sepset.runtime.threads import in_threads, spans

FEWEST_FOR_TERMS, MOST_FOR_TERMS = 12, 40_000  # rows
FEWEST_SPARE = 10_000  # rows beyond the terms', for the tables to be chosen apart from them
SEARCH_WORK, FEWEST_SEARCHED = 400_000, 4_000  # rows times classes, and rows
MOST_COLUMNS = 256
TABLES_SHARE = (0.2, 0.4)  # of the weight: on quantities alone, and on categories alone
MORE_FOR_TABLES = ((3_000, 15_000), (0, 0.3))  # by rows, since many flatter the tables less
LIGHTEST_TABLE, LIGHTEST_TERM = 2e-3, 1e-6  # a part with no more weight is dropped


class Division(NamedTuple):
    """Which design rows do what. Without rows to spare, those `for_tables` are the first of those `for_terms`."""

    for_terms: Design
    for_tables: Design
    has_spare: bool

    @classmethod
    def of(cls, design: Design, seed: int) -> Division:
        # Files are often sorted, and several steps take the first rows only.
        order = np.random.default_rng(seed).permutation(len(design.labels))
        has_spare = len(order) >= MOST_FOR_TERMS + FEWEST_SPARE
        for_terms, for_tables = np.split(order, [MOST_FOR_TERMS]) if has_spare else (order, order)
        n_searched = max(SEARCH_WORK // design.n_classes, FEWEST_SEARCHED)
        return cls(design.take(for_terms), design.take(for_tables[:n_searched]), has_spare)


def learn(design: Design, seed: int, threads: int, imputes: bool = True) -> tuple[Encoder, SoftModel]:
    shares, features, rows = design.shares, Features.of(design), Division.of(design, seed)
    search = _start_search(features, rows.for_tables, shares, threads)
    by_use = _sources_by_use(features, search)
    if len(by_use) > MOST_COLUMNS:
        return learn(design.with_sources(np.sort(by_use[:MOST_COLUMNS])), seed, threads, imputes)

    inputs = Inputs.of(rows.for_terms, by_use[~np.isin(by_use, design.privileged)])
    with limit_blas_threads():
        lesson = lesson_of(rows.for_terms, inputs, shares, seed)
        terms, held_out = _fit_terms(replace(lesson, threads=threads, needs_held_out=not rows.has_spare))
        imputer = Imputer.fit(lesson.rows.inputs) if imputes and terms else None
        unweighed = Mixture(inputs, terms, np.ones(len(terms)), np.zeros(len(shares)), imputer)
        if rows.has_spare:
            found, weighed = _search_spare_rows(search, unweighed, rows.for_tables, threads)
        else:
            found, labels = search.run(), rows.for_tables.labels
            tables_share = float(np.interp(len(design.encoder.categorical), [0, max(len(by_use), 1)], TABLES_SHARE))
            tables_share += float(np.interp(len(labels), *MORE_FOR_TABLES))
            on_same_rows = [scores[:, : len(labels)] for scores in held_out]
            weighed = weigh_with_capped_share(terms, on_same_rows, found, tables_share, labels, shares, threads)
        model = _assemble(features, unweighed, found, weighed, shares)
        assert isinstance(model.scorer, Mixture)
        if imputer is not None:
            model = replace(model, scorer=with_stand_in(model.scorer, rows.for_terms, lesson))
    return design.encoder, model


def learn_terms(design: Design, seed: int, threads: int) -> Mixture:
    """A model of the sources that are not privileged, with all its tables silent."""
    visible = np.setdiff1d(np.arange(len(design.codes)), design.privileged)[:MOST_COLUMNS]
    _, model = learn(design.with_sources(visible), seed, threads)
    mixture = model.scorer
    assert isinstance(mixture, Mixture)
    inputs = Inputs([column._replace(source=int(visible[column.source])) for column in mixture.inputs.columns])
    of_empty_cells = model.factors.weights @ np.log(model.factors.smoothing)
    return replace(mixture, inputs=inputs, intercept=mixture.intercept + of_empty_cells)


def held_out_terms(design: Design, seed: int, threads: int) -> tuple[Encoder, Mixture, list[Array]]:
    """The terms alone, at their usual weights, and each one's scores for the design rows as if each were left out."""
    shares = design.shares
    if len(design.codes) > MOST_COLUMNS:
        features = Features.of(design)
        search = _start_search(features, Division.of(design, seed).for_tables, shares, threads)
        design = design.with_sources(np.sort(_sources_by_use(features, search)[:MOST_COLUMNS]))
    inputs = Inputs.of(design, np.arange(len(design.codes)))
    with limit_blas_threads():
        terms, held_out = _fit_terms(replace(lesson_of(design, inputs, shares, seed), threads=threads))
    weights = np.array([term.usual_weight for term in terms], np.float32)
    weighted = [weight * scores for weight, scores in zip(weights, held_out, strict=True)]
    return design.encoder, Mixture(inputs, terms, weights.astype(np.float64), np.zeros(len(shares)), None), weighted


def _sources_by_use(features: Features, search: Search) -> Ints:
    return np.array(list(dict.fromkeys(features.sources[search.by_use].tolist())), np.int64)


def _start_search(features: Features, design: Design, shares: Floats, threads: int) -> Search:
    is_hashed = np.array([source.is_hashed for source in design.encoder.sources], np.bool_)
    sources = np.where(is_hashed[features.sources], SOLITARY, features.sources)
    return Search(features.levels(design.codes), sources, design.labels, shares, threads)


def lesson_of(design: Design, inputs: Inputs, shares: Floats, seed: int) -> Lesson:
    n_rows = len(design.labels)
    padded = inputs.read(design.codes, slice(0, n_rows))
    rows = Block._make(np.ascontiguousarray(array[:, :n_rows]) for array in padded)
    return Lesson(rows, design.labels, shares, inputs.input_columns, inputs.input_levels, seed, inputs.readings(design))


def _fit_terms(lesson: Lesson) -> tuple[list[Term], list[Array]]:
    """Those that apply, and their held-out scores."""
    if len(lesson.labels) < FEWEST_FOR_TERMS or not len(lesson.input_columns) or len(np.unique(lesson.labels)) < 2:
        return [], []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # in a tree's sample of the rows
        alone = [kind for kind in TERMS if kind.shares_out_folds and lesson.needs_held_out]
        attempts = chain(
            in_threads(lambda kind: kind.fit(lesson), [kind for kind in TERMS if kind not in alone], lesson.threads),
            (kind.fit(lesson) for kind in alone),
        )
        fitted = [pair for pair in tracked(attempts, "Fitting terms", len(TERMS)) if pair]
    return [term for term, _ in fitted], [scores for _, scores in fitted]


def _search_spare_rows(search: Search, unweighed: Mixture, spare: Design, threads: int) -> tuple[Found, Weighed]:
    """The terms never saw these rows, so the search can weigh their scores along with its tables."""
    terms = unweighed.terms
    blocks = in_threads(lambda rows: unweighed.term_scores(spare.codes, rows), spans(len(spare.labels), BLOCK), threads)
    scores = [np.hstack(of_one_term) for of_one_term in zip(*blocks, strict=True)]
    found = search.run(scores, [term.usual_weight / len(terms) for term in terms])
    used = np.flatnonzero(found.term_weights > LIGHTEST_TERM)
    return found, Weighed(found.shares_weight, [terms[i] for i in used], found.term_weights[used], found.weights)


def _assemble(features: Features, unweighed: Mixture, found: Found, weighed: Weighed, shares: Floats) -> SoftModel:
    kept = np.flatnonzero(weighed.table_weights > LIGHTEST_TABLE)
    factors = [
        Factor(tuple(features.features[i] for i in found.tables[table]), float(weighed.table_weights[table]), shares)
        for table in kept
    ]
    # The search scored a table by log(N / share + 1). A factor gives log(N + share), which is log(share) more.
    intercept = weighed.shares_weight * np.log(shares) - weighed.table_weights[kept].sum() * np.log(shares)
    mixture = replace(unweighed, terms=weighed.terms, weights=weighed.term_weights, intercept=intercept)
    return SoftModel.of(factors, len(shares), mixture, features.coarse)
