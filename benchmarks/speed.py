"""Every feature's speed, on one thread, beside the fastest peer that does the job or else beside reading the input.

    uv run --group benchmarks python benchmarks/speed.py [main] [threads] [shapes] [rivals] [features] [online]

A figure in brackets is how many times faster than the peer sepset is.
"""

import os

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"))

import copy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scripts
from sklearn.preprocessing import OrdinalEncoder
from synthetic import make_table, make_work_table
from timing import Peer, row, seconds, spelled, table, versus

import sepset
from sepset import ConformalClassifier, StreamingConformalClassifier
from sepset.datasets import make_led
from sepset.experiments import probabilistic

PAIRS = {"naive_bayes": "CategoricalNB", "auto": "LightGBM"}
P_VALUE_ROWS = 2000  # crepes takes minutes on more


def warmed(X, y, **options):
    model = ConformalClassifier(**options)
    model.fit(X[:300], y[:300]).predict_frame(X[:50])
    model.predict_set(X[:50])  # sets have a kernel of their own
    return model


def halves(n_rows, *shape, **options):
    X, y = make_table(2 * n_rows, *shape, **options)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def main():
    X, y, X_new, _ = halves(10**6)
    table("1,000,000 rows", "fit", "sets", "sets for one row", "labels per set")
    for soft_model, name in PAIRS.items():
        jobs, one = {"sepset": warmed(X, y, soft_model=soft_model), "peer": Peer(name)}, X_new[:1]
        ours, theirs = (
            [
                seconds(lambda job=job: job.fit(X, y)),
                *(seconds(lambda job=job, rows=rows: job.predict_set(rows)) for rows in (X_new, one)),
            ]
            for job in jobs.values()
        )
        sizes = [f"{job.predict_set(X_new[:50_000]).sum(axis=1).mean():.2f}" for job in jobs.values()]
        row(f"sepset, {soft_model}", *map(versus, ours, theirs, strict=True), sizes[0])
        row(f"MAPIE, {name}", *map(spelled, theirs), sizes[1])


def threads():
    X, y, X_new, _ = halves(10**6)
    table("two threads over one", "fit", "sets")
    for soft_model in PAIRS:
        one, two = (
            np.array([seconds(lambda m=m: m.fit(X, y), 3), seconds(lambda m=m: m.predict_set(X_new), 3)])
            for m in (warmed(X, y, soft_model=soft_model, n_jobs=n_jobs) for n_jobs in (1, 2))
        )
        row(soft_model, *(f"{gain:.2f}x" for gain in one / two))


def duplicates(n_rows):
    (X, y), rows = make_table(200, seed=1), np.random.default_rng(1).integers(200, size=2 * n_rows)
    return X.iloc[rows[:n_rows]], y.iloc[rows[:n_rows]], X.iloc[rows[n_rows:]], None


SHAPES = {
    "2 classes": (50_000, lambda n: halves(n, n_classes=2, seed=1)),
    "200 classes": (10_000, lambda n: halves(n, n_classes=200, seed=1)),
    "5 columns": (50_000, lambda n: halves(n, 5, seed=1)),
    "2,000 columns": (2_000, lambda n: halves(n, 2000, seed=1)),
    "all numeric": (50_000, lambda n: halves(n, 20, kind="numeric", seed=1)),
    "high cardinality": (50_000, lambda n: halves(n, n_values=[5, 50, 2000, 20_000], seed=1)),
    "mostly duplicates": (50_000, duplicates),
}


def shapes():
    table("table", "rows", "model", "fit", "sets", "p-values", "one row", "labels per set, and peer's")
    for title, (most, make) in SHAPES.items():
        for n_rows in (most // 10, most):
            X, y, X_new, _ = make(n_rows)
            numeric, few, one = [name for name in X if X[name].dtype.kind == "f"], X_new[:P_VALUE_ROWS], X_new[:1]
            for soft_model, name in PAIRS.items():
                model, peer = warmed(X, y, soft_model=soft_model, numeric=numeric, classes=np.unique(y)), Peer(name)
                fit, peer_fit = (seconds(lambda job=job, X=X, y=y: job.fit(X, y), 0.3) for job in (model, peer))
                cells = [versus(fit, peer_fit)]
                if soft_model == "auto":
                    catboost = Peer("CatBoost")
                    limit = seconds(lambda job=catboost, X=X, y=y: job.fit(X, y), 0)
                    cells = [versus(fit, limit).replace("(", "(over " if catboost.was_stopped else "(")]
                calls = [
                    (model.predict_set, peer.predict_set, X_new),
                    (model.predict_p, peer.p_value_function(), few),
                    (model.predict_set, peer.predict_set, one),
                ]
                cells += [
                    versus(*(seconds(lambda f=f, rows=rows: f(rows), 0.2) for f in both)) for *both, rows in calls
                ]
                row(
                    title,
                    f"{n_rows:,}",
                    soft_model,
                    *cells,
                    ", ".join(f"{job.predict_set(few[:500]).sum(axis=1).mean():.2f}" for job in (model, peer)),
                )


def rival_jobs(n_rows):
    """By title, sepset's work and the peer's."""
    from skrub import TableVectorizer

    (X, y), (rows, labels) = make_work_table(2 * n_rows, seed=3), make_table(n_rows, seed=3)
    X, y, X_new, encoder = X[:n_rows], y[:n_rows], X[n_rows:], TableVectorizer()
    ours, theirs = ConformalClassifier(), []

    def their_fit():
        theirs[:] = [scripts.conformalized(encoder, scripts.boosted()[1], X, y)]

    return {
        "Prose, dates and codes: fit | skrub, LightGBM, MAPIE": (lambda: ours.fit(X, y), their_fit),
        "Their sets | the same": (
            lambda: ours.predict_set(X_new),
            lambda: theirs[0].predict_set(encoder.transform(X_new)),
        ),
        "Replay a stream, naive Bayes | river": (
            lambda: StreamingConformalClassifier(soft_model="naive_bayes").replay(rows, labels),
            lambda: scripts.river_coverage(rows, labels),
        ),
    }


def rivals():
    times = [{title: list(map(seconds, pair)) for title, pair in rival_jobs(n).items()} for n in (500, 3_000, 30_000)]
    table("job", "beside", "3,000 rows", "30,000 rows")
    for title in times[0]:  # that size only loads the kernels
        row(title, *(versus(*own[title]) for own in times[1:]))


def feature_jobs(n_rows, folder):
    X, y, X_new, y_new = halves(n_rows, seed=2)
    frames, path, last = (pl.from_pandas(X), pl.from_pandas(y), pl.from_pandas(X_new)), folder / "model", X.columns[-1]
    default, bayes = warmed(X, y).fit(X, y), warmed(X, y, soft_model="naive_bayes").fit(X, y)
    doubtful = y.astype(object).where(
        np.arange(n_rows) % 10 > 0, pd.Series([{"class_0": 0.5, "class_1": 0.5}] * n_rows)
    )
    stream, few = (X_new[: n_rows // 10], y_new[: n_rows // 10]), X_new[: n_rows // 10]
    privileged, hard = warmed(X, y, privileged=[last]).fit(X, y), warmed(X, y, hard_model="naive_bayes").fit(X, y)
    blank, with_ids = X_new.assign(**{last: None}), X.assign(id=np.arange(n_rows) // 5)
    twice = [pd.concat([rows[: n_rows // 2]] * 2) for rows in (X, y)]
    default.save(path)
    for model in (default, hard):  # loads the kernels
        copy.copy(model).predict_online(X_new[:20], y_new[:20])

    def afresh(soft_model, labels):
        return lambda: ConformalClassifier(soft_model=soft_model, draws=50).fit(X, labels).predict_set(few)

    return {
        "encoding the input with OrdinalEncoder": lambda: OrdinalEncoder().fit_transform(X),
        "fit, naive Bayes, pandas": lambda: copy.copy(bayes).fit(X, y),
        "fit, naive Bayes, polars": lambda: copy.copy(bayes).fit(*frames[:2]),
        "partial_fit": lambda: copy.copy(default).partial_fit(X_new, y_new),
        "predict_set, pandas": lambda: default.predict_set(X_new),
        "predict_set, polars": lambda: default.predict_set(frames[2]),
        "predict_p": lambda: default.predict_p(X_new),
        "predict_frame, pandas": lambda: default.predict_frame(X_new),
        "predict_frame, polars": lambda: default.predict_frame(frames[2]),
        "predict_online, a tenth as many rows": lambda: copy.copy(default).predict_online(*stream),
        "monitor, a tenth": lambda: sepset.monitor(default, *stream),
        "sets under a hard model, a tenth": lambda: hard.predict_set(few),
        "sets without a privileged column, a tenth": lambda: privileged.predict_set(few.drop(columns=last)),
        "sets with a column gone blank": lambda: default.predict_set(blank),
        "predict_typicality": lambda: default.predict_typicality(X_new),
        "fit, naive Bayes, with every row twice": lambda: copy.copy(bayes).fit(*twice),
        "fit, naive Bayes, with subjects": lambda: copy.copy(bayes).set_params(subject="id").fit(with_ids, y),
        "fit, and sets for a tenth": afresh("auto", y),
        "the same with 10% uncertain labels, 50 draws": afresh("auto", doubtful),
        "fit, and sets for a tenth, naive Bayes": afresh("naive_bayes", y),
        "the same with 10% uncertain labels, 50 draws, naive Bayes": afresh("naive_bayes", doubtful),
        "evaluate a fitted model": lambda: sepset.evaluate(default, X_new, y_new),
        "save": lambda: default.save(path),
        "load, and the set of one row": lambda: sepset.load(path).predict_set(X_new[:1]),
    }


def features():
    table("default model unless named", "10,000 rows", "100,000 rows", "growth")
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            {name: seconds(job, 0.5) for name, job in feature_jobs(n, Path(folder)).items()} for n in (10_000, 100_000)
        )
    for name in small:
        row(name, spelled(small[name]), spelled(large[name]), f"{large[name] / small[name]:.1f}x")


def online():
    from online_cp import ConformalMondrianTreeClassifier

    def stream(X, y, n_classes, **options):
        def run(rows):
            return ConformalClassifier(soft_model="naive_bayes", classes=range(n_classes), **options).predict_online(
                X[rows], y[rows]
            )

        run(slice(50))
        return seconds(lambda: run(slice(None)))

    def peer():
        tree = ConformalMondrianTreeClassifier(label_space=np.arange(10), rnd_state=0, online=True)
        tree.learn_initial_training_set(X[:10].astype(float), y[:10])
        for x, label in zip(X[10:].astype(float), y[10:], strict=True):
            tree.predict(x, return_p_values=True)
            tree.learn_one(x, label)

    X, y = make_led(10_000, noise=0.01, random_state=0)
    theirs, cells = seconds(peer), probabilistic.training_cells(0.1, 0)
    table("job", "time")
    row("10,000 online LED steps, online-cp's Mondrian tree", spelled(theirs))
    row("the same, sepset", versus(stream(X, y, 10), theirs))
    row("the same, under the hard model", versus(stream(X, y, 10, hard_model="naive_bayes"), theirs))
    random = np.random.default_rng(0)
    for title, chances in (
        ("of varied use", random.uniform(0.3, 0.7, (2, 30))),
        ("of equal use", np.array([[0.4], [0.6]])),
        ("of no use", np.full((2, 1), 0.5)),
    ):
        y = random.integers(2, size=50_000)
        X = random.random((50_000, 30)) < chances[y]
        short, long = (stream(X[:n], y[:n], 2) for n in (5_000, 50_000))
        row(
            f"5,000 and 50,000 steps, 30 binary columns {title}",
            f"{spelled(short)} and {spelled(long)}, {long / short:.0f} times",
        )
    row(
        "the probabilistic paper's experiment",
        spelled(seconds(lambda: probabilistic.p_values(cells, 0, 1, **probabilistic.MERGES["paper's merge"]), 3)),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {section.__name__: section for section in (main, threads, shapes, rivals, features, online)}
    for name in sys.argv[1:] or sections:
        sections[name]()
