"""Streams at 90%, beside LightGBM that is fitted again every 1,000 rows on the last 4,000, under an adaptive level.

uv run --group benchmarks python benchmarks/streams.py --data FOLDER [first] [late] [whole] [changes] [steady] [steps]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import set_sizes
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from timing import row, spelled, table

from sepset import ConformalClassifier, StreamingConformalClassifier

LEVEL, FIRST, REPLAYED, BLOCK = 0.9, 2_000, 12_000, 500
EVERY, WINDOW, STEP = 1_000, 4_000, 0.01  # the peer's
STREAMS = ["electricity", "weather"]


def load(data, name):
    rows = pd.read_csv(data / "streams" / f"{name}.csv.gz")
    return rows.iloc[:, :-1], rows.iloc[:, -1].to_numpy()


def changing(name, n_rows=FIRST + REPLAYED):
    """Rows that are independent but for their rule, which changes at a stroke every 4,000 rows, or turns slowly."""
    random, times = np.random.default_rng(0), np.arange(n_rows)
    X, rules = random.normal(size=(n_rows, 8)), random.normal(size=(n_rows // 4_000 + 2, 8, 3))
    turned = (times % 4_000 / 4_000 * (name == "gradual"))[:, None, None]
    weights = (1 - turned) * rules[times // 4_000] + turned * rules[times // 4_000 + 1]
    return pd.DataFrame(X), (np.einsum("rc,rck->rk", X, weights) + random.gumbel(size=(n_rows, 3))).argmax(axis=1)


def ours(X, y, delay):
    return StreamingConformalClassifier(LEVEL).fit(X[:FIRST], y[:FIRST]).replay(X[FIRST:], y[FIRST:], delay)


def peer(X, y, delay):
    """It calibrates on a random quarter of its window."""
    from lightgbm import LGBMClassifier

    p_values = []
    for start in range(FIRST, len(y), EVERY):
        known = max(start - delay, FIRST)
        rows = np.random.default_rng(start).permutation(np.arange(max(known - WINDOW, 0), known))
        fitted, ranked = np.split(rows, [3 * len(rows) // 4])
        model = LGBMClassifier(n_jobs=1, verbose=-1).fit(X.iloc[fitted], y[fitted])
        own = np.sort(model.predict_proba(X.iloc[ranked])[np.arange(len(ranked)), y[ranked]])
        p_values.append((own.searchsorted(model.predict_proba(X[start : start + EVERY]), "right") + 1) / (len(own) + 1))
    p_values, truth, error = np.concatenate(p_values), y[FIRST:], 1 - LEVEL
    sets = np.empty(p_values.shape, bool)
    for i in range(len(truth)):
        sets[i] = p_values[i] > error
        if i >= delay:
            error += STEP * (1 - LEVEL - (not sets[i - delay, truth[i - delay]]))
    return sets


def measured(method, X, y, delay):
    warnings.simplefilter("ignore")
    start = time.process_time()
    sets = method(X, y, delay)
    seconds, covered = time.process_time() - start, sets[np.arange(len(sets)), y[FIRST:]]
    worst = covered[: len(covered) // BLOCK * BLOCK].reshape(-1, BLOCK).mean(axis=1).min()
    return covered.mean(), worst, (sets.sum(axis=1) - covered).mean(), seconds


def compare(title, streams, delay=0):
    headings = "coverage", "worst 500", "false labels", "time"
    table(title, *headings, *(f"peer's {heading}" for heading in headings[1:]), "advantage")
    jobs = [delayed(measured)(method, *own, delay) for method in (ours, peer) for own in streams.values()]
    results = Parallel(-1)(jobs)
    for name, own, other in zip(streams, results, results[len(streams) :], strict=False):
        cells = [
            (f"{rate:.1%}", f"{worst:.1%}", f"{false:.3f}", spelled(took)) for rate, worst, false, took in (own, other)
        ]
        row(name, *cells[0], *cells[1][1:], f"{other[2] / own[2]:.2f}")


def real(data, most=None):
    return {name: tuple(part[:most] for part in load(data, name)) for name in STREAMS}


def steady_one(data, name, seed):
    """Beside a `ConformalClassifier` that is fitted on all the rows so far, before every 1,000."""
    warnings.simplefilter("ignore")
    X, y = set_sizes.load(data, name)
    order = np.random.default_rng(seed).permutation(len(y))[: FIRST + REPLAYED]
    X, y = X.iloc[order], y[order]
    refits = [
        ConformalClassifier(LEVEL, classes=range(y.max() + 1)).fit(X[:start], y[:start]).predict_set(X[start:][:EVERY])
        for start in range(FIRST, len(y), EVERY)
    ]
    return [set_sizes.outcome(sets, y[FIRST:]) for sets in (ours(X, y, 0), np.concatenate(refits))]


def steady(data):
    names = ["adult", "connect-4", "letter", "waveform"]
    table("No drift", "coverage", "false labels", "a refit's coverage", "its false labels", "ratio")
    for name, pair in zip(names, Parallel(-1)(delayed(steady_one)(data, name, 0) for name in names), strict=True):
        cells = [cell for own in pair for cell in (f"{own['coverage']:.1%}", f"{own['false_labels']:.3f}")]
        row(name, *cells, f"{pair[0]['false_labels'] / pair[1]['false_labels']:.2f}")


def steps(_, n_steps=2_000):
    """Naive Bayes on 12 columns of 8 values, with 5 classes. The mean includes the sorts that are still needed."""
    table("One row, after", "`partial_fit`", "`predict_online`", "`predict_set`, then `partial_fit`")
    for kind, n_rows in ((kind, n_rows) for kind in ("array", "pandas text") for n_rows in (20_000, 200_000)):
        random = np.random.default_rng(0)
        y = random.integers(5, size=n_rows + 3 * n_steps + 1)
        X = np.where(random.random((len(y), 12)) < 0.3, y[:, None], random.integers(8, size=(len(y), 12)))
        X = X if kind == "array" else pd.DataFrame(X).map("v{}".format)
        model, means = ConformalClassifier(soft_model="naive_bayes").fit(X[:n_rows], y[:n_rows]), []
        model.predict_set(X[:1])
        model.predict_online(X[-1:], y[-1:])
        works = (
            model.partial_fit,
            model.predict_online,
            lambda x, y, own=model: (own.predict_set(x), own.partial_fit(x, y)),
        )
        for work, first in zip(works, range(n_rows, len(y), n_steps), strict=False):
            rows = [(X[i : i + 1], y[i : i + 1]) for i in range(first, first + n_steps)]
            with threadpool_limits(1):
                start = time.perf_counter()
                for own in rows:
                    work(*own)
            means.append((time.perf_counter() - start) / n_steps)
        row(f"{n_rows:,} rows, {kind}", *map(spelled, means))


PARTS = {
    "first": lambda data: compare("12,000 rows", real(data, FIRST + REPLAYED)),
    "late": lambda data: compare("Labels 100 rows late", real(data, FIRST + REPLAYED), delay=100),
    "whole": lambda data: compare("Whole streams", real(data)),
    "changes": lambda _: compare("A rule that changes", {name: changing(name) for name in ("abrupt", "gradual")}),
    "steady": steady,
    "steps": steps,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments.data)
