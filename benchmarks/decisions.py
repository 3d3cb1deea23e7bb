"""`decide` beside MAPIE's BinaryClassificationController, and Venn-Abers bounds beside the venn-abers package.

uv run --group benchmarks python benchmarks/decisions.py --data FOLDER [shares] [promise] [default] [speed]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import set_sizes
import work_tables
from joblib import Parallel, delayed
from mapie.classification import SplitConformalClassifier as MapieSets
from mapie.risk_control import BinaryClassificationController
from peers import encoded, peer_model
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_limits
from timing import row, seconds, spelled, table, versus

from sepset import ConformalClassifier, SplitConformalClassifier

LIMITS, SIZES, SEEDS = [0.02, 0.05, 0.1], [200, 1_000, 3_000], 10
MODELS = ["logistic", "forest", "LightGBM"]
MOST_TRAINED, MOST_NEW, MOST_VALUES = 5_000, 5_000, 100  # rows, rows, and values of a column that the peers encode


def tables(data):
    names = sorted(path.stem for path in (data / "tables").glob("*.csv"))
    yield from ((name, *set_sizes.load(data, name)) for name in [*names, *set_sizes.BUNDLED])
    yield from ((name, *work_tables.load(data, name)) for name in work_tables.table_names(data))


def by_mapie(scores, is_positive, new, limit):
    """The new rows that its defaults let pass, at a precision of 1 - `limit`."""
    controller = BinaryClassificationController(lambda own: np.column_stack([1 - own, own]), "precision", 1 - limit)
    controller.calibrate(scores, is_positive.astype(int))
    return np.zeros(len(new), bool) if controller.best_predict_param is None else controller.predict(new) == 1


def compared(P, y, P_new):
    """The share of new rows that each decides, under one limit for all and under one for either label."""
    model = SplitConformalClassifier("precomputed", classes=[0, 1]).fit(P, y)
    for limit in LIMITS:
        theirs = by_mapie(P.max(axis=1), P.argmax(axis=1) == y, P_new.max(axis=1), limit)
        yield "overall", limit, model.decide(P_new, limit)["decision"].notna().mean(), theirs.mean()
        for label in (0, 1):
            theirs = by_mapie(P[:, label], y == label, P_new[:, label], limit)
            yield "one label", limit, model.decide(P_new, {label: limit})["decision"].notna().mean(), theirs.mean()


def shares_of(name, X, y):
    warnings.simplefilter("ignore")
    X, results = X[[own for own in X if X[own].dtype.kind in "if" or X[own].nunique() <= MOST_VALUES]], []
    trained, rest = np.split(np.random.default_rng(0).permutation(len(y)), [min(len(y) // 3, MOST_TRAINED)])
    for kind in MODELS if X.shape[1] else ():  # prose alone leaves these models nothing
        known, others, n_words = encoded(X.iloc[trained], X.iloc[rest], one_hot=kind == "logistic")
        P, truth = peer_model(kind, n_words, 0).fit(known, y[trained]).predict_proba(others), y[rest]
        for size, seed in ((size, seed) for size in SIZES if size < 0.8 * len(rest) for seed in range(SEEDS)):
            ranked, new = np.split(np.random.default_rng(seed).permutation(len(rest))[: size + MOST_NEW], [size])
            results += [(name, kind, size, *own) for own in compared(P[ranked], truth[ranked], P[new])]
    return results


def shares(data):
    binary = [own for own in tables(data) if own[2].max() == 1]
    results = [own for part in Parallel(-1)(delayed(shares_of)(*own) for own in binary) for own in part]
    frame = pd.DataFrame(results, columns=["table", "model", "ranked", "kind", "limit", "ours", "theirs"])
    table("Share of rows decided", "sepset", "MAPIE", "Ratio", "For one label: sepset", "MAPIE", "Ratio")
    parts = [
        (f"{field} {value}", own)
        for field in ("table", "model", "ranked", "limit")
        for value, own in frame.groupby(field)
    ]
    for title, part in [*parts, (f"all {frame['table'].nunique()} tables", frame)]:
        means = part.groupby("kind")[["ours", "theirs"]].mean().loc[["overall", "one label"]].to_numpy()
        cells = [(f"{ours:.1%}", f"{theirs:.1%}", f"{ours / theirs:.2f}" if theirs else "") for ours, theirs in means]
        row(title, *cells[0], *cells[1])


def failures(stretch, size, limit, n_runs=1_000):
    """How often the promise is broken, and the share decided, in a population whose every probability is known."""
    warnings.simplefilter("ignore")
    truth = np.random.default_rng(0).normal(0.5, 3, 5_000)
    P, broken, decided = special.expit(np.outer(stretch * truth, [-1, 1])), [], []
    for seed in range(n_runs):
        random = np.random.default_rng(seed)
        rows = random.integers(len(truth), size=size)
        model = SplitConformalClassifier("precomputed").fit(
            P[rows], (random.random(size) < special.expit(truth[rows])) * 1
        )
        is_decided = model.decide(P, limit)["decision"].notna().to_numpy()
        broken.append(special.expit(-np.abs(truth))[is_decided].sum() > limit * is_decided.sum())
        decided.append(is_decided.mean())
    return f"{np.mean(broken):.1%} ({np.mean(decided):.0%})"


def promise(_):
    sizes = [200, 1_000, 10_000]
    table("Promise broken (rows decided), at 5% and 90% assurance", *(f"{size:,} rows" for size in sizes))
    for title, stretch in (("calibrated", 1), ("too sure", 4), ("too timid", 0.25)):
        row(title, *Parallel(-1)(delayed(failures)(stretch, size, 0.05) for size in sizes))


def default_on(name, X, y):
    warnings.simplefilter("ignore")
    results = []
    for X_train, y_train, X_new, y_new, seed in work_tables.splits(X, y):
        model = ConformalClassifier(classes=range(y.max() + 1), random_state=seed).fit(X_train, y_train)
        sets, decisions = model.predict_set(X_new), model.decide(X_new)["decision"].to_numpy()
        is_single, is_decided = sets.sum(axis=1) == 1, pd.notna(decisions)
        wrong = is_single & ~sets[np.arange(len(y_new)), y_new], is_decided & (decisions != y_new)
        results.append([own.mean() for own in (is_single, wrong[0], is_decided, wrong[1])])
    means = np.mean(results, axis=0).reshape(2, 2)
    return name, *(cell for share, wrong in means for cell in (f"{share:.0%}", f"{wrong / share:.1%}" if share else ""))


def default(data):
    table("Default model", "Single labels at 95%", "of those, wrong", "Decided at 5%", "of those, wrong")
    for cells in Parallel(-1)(delayed(default_on)(*own) for own in tables(data)):
        row(*cells)


class AsGiven(ClassifierMixin, BaseEstimator):
    """For MAPIE, a model whose input is its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def simulated(n_rows, n_classes, seed):
    random = np.random.default_rng(seed)
    log_odds = random.normal(0, 2.5, (n_rows, n_classes))
    return special.softmax(log_odds, axis=1), (log_odds + random.gumbel(size=log_odds.shape)).argmax(axis=1)


def races(n_ranked, n_new):
    """By title, sepset's work and the peer's, each from the ranked rows' probabilities to the new rows' answers."""
    from venn_abers import VennAbers

    (P, y), (new, _) = simulated(n_ranked, 2, 0), simulated(n_new, 2, 1)
    (many, labels), (many_new, _) = simulated(n_ranked, 10, 0), simulated(n_new, 10, 1)

    def ours(P, y, **options):
        return SplitConformalClassifier("precomputed", **options).fit(P, y)

    def their_bounds(P, y, new):
        calibrator = VennAbers()
        calibrator.fit(P, y)
        return calibrator.predict_proba(new)[1]

    def each_class():
        pairs = ([np.column_stack([1 - own[:, k], own[:, k]]) for own in (many, many_new)] for k in range(10))
        return np.stack([their_bounds(own, 1 * (labels == k), later) for k, (own, later) in enumerate(pairs)], axis=1)

    def their_sets(score):
        peer = MapieSets(AsGiven().fit(many, labels), 0.95, score, prefit=True)
        return peer.conformalize(many, labels).predict_set(many_new)

    np.testing.assert_allclose(ours(P, y).predict_proba_interval(new)[:, 1], their_bounds(P, y, new), atol=1e-12)
    np.testing.assert_allclose(ours(many, labels).predict_proba_interval(many_new), each_class(), atol=1e-12)
    return {
        "Bounds, 2 classes": (lambda: ours(P, y).predict_proba_interval(new), lambda: their_bounds(P, y, new)),
        "Bounds, 10 classes": (lambda: ours(many, labels).predict_proba_interval(many_new), each_class),
        "Decisions": (
            lambda: ours(P, y).decide(new),
            lambda: by_mapie(P.max(axis=1), P.argmax(axis=1) == y, new.max(axis=1), 0.05),
        ),
        "Sets, 10 classes": (lambda: ours(many, labels).predict_set(many_new), lambda: their_sets("lac")),
        "Adaptive sets": (
            lambda: ours(many, labels, measure="adaptive").predict_set(many_new),
            lambda: their_sets("aps"),
        ),
    }


def speed(_):
    shapes = [(1_000, 1_000), (10_000, 100_000), (100_000, 100_000)]
    with threadpool_limits(1):
        times = [{title: list(map(seconds, pair)) for title, pair in races(*shape).items()} for shape in shapes]
    table("Ranked rows, new rows", *(f"{ranked:,}, {new:,}" for ranked, new in shapes), "The peer, on the last")
    for title in times[0]:
        row(title, *(versus(*own[title]) for own in times), spelled(times[-1][title][1]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", default=["shares", "promise", "default", "speed"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        {"shares": shares, "promise": promise, "default": default, "speed": speed}[part](arguments.data)
