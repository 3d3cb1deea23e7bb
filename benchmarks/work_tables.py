"""False labels per row on tables with prose, dates and codes, for the default model beside MAPIE around three models.

    uv run --group benchmarks python benchmarks/work_tables.py --data FOLDER

The peers' sets are those recorded in the folder. CatBoost is run here too, for its time on this machine, which is
kept in benchmarks/cache.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from set_sizes import CACHE, advantage, outcome
from threadpoolctl import threadpool_limits
from timing import row, table

LONG_TEXT = 30  # characters, on average


def load(data, name):
    rows = pd.read_csv(data / "work" / f"{name}.csv.gz")
    return rows.iloc[:, :-1], np.unique(rows.iloc[:, -1], return_inverse=True)[1]


def table_names(data):
    return sorted(path.name.removesuffix(".csv.gz") for path in (data / "work").glob("*.csv.gz"))


def splits(X, y):
    """The training rows, the test rows and the seed: more of them for a smaller table."""
    cut = min(int(0.7 * len(y)), 20_000)
    for seed in range(8 if len(y) < 1_000 else 3 if len(y) < 8_000 else 1):
        order = np.random.default_rng(seed).permutation(len(y))
        train, test = order[:cut], order[cut : cut + 5_000]
        yield X.iloc[train], y[train], X.iloc[test], y[test], seed


def run_sepset(X, y):
    from sepset import ConformalClassifier

    results = []
    for X_train, y_train, X_new, y_new, seed in splits(X, y):
        start = time.process_time()
        model = ConformalClassifier(classes=range(y.max() + 1), random_state=seed).fit(X_train, y_train)
        results.append({"seconds": time.process_time() - start, **outcome(model.predict_set(X_new), y_new)})
    return pd.DataFrame(results).mean()


def time_catboost(X, y):
    """300 trees on four fifths of the training rows, with skrub for prose and dates.

    Categories are its own up to 10 classes, and are never combined: either would take it minutes on some tables.
    """
    from catboost import CatBoostClassifier
    from skrub import TableVectorizer, to_datetime

    X, y, *_ = next(splits(X, y))
    X, y = to_datetime(X.iloc[: len(y) * 4 // 5]), y[: len(y) * 4 // 5]
    texts = X.select_dtypes(exclude=["number", "datetime"])
    names = [name for name in texts if texts[name].str.len().mean() <= LONG_TEXT]
    start = time.process_time()
    categories = X[names].apply(lambda cells: cells.factorize()[0])
    encoded = pd.concat([categories, TableVectorizer().fit_transform(X.drop(columns=names))], axis=1)
    options = {"max_ctr_complexity": 1, "thread_count": 1, "verbose": False, "allow_writing_files": False}
    CatBoostClassifier(300, cat_features=names if y.max() < 10 else None, **options).fit(encoded, y)
    return time.process_time() - start


def run_case(data, name, peers_only):
    X, y = load(data, name)
    kept = CACHE / f"work {name} CatBoost.json"
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not kept.exists():
            kept.write_text(json.dumps(time_catboost(X, y)))
        if peers_only:
            return None
        run_sepset(X.iloc[:1_000], y[:1_000])  # loads the kernels
        return pd.Series({**run_sepset(X, y), "catboost_seconds": json.loads(kept.read_text())}, name=name)


def report(ours, peers):
    false = peers.pivot(index="table", columns="peer", values="false_labels").loc[ours.index]
    best, ratios = false.min(axis=1), (ours["false_labels"] + 0.01) / (false.min(axis=1) + 0.01)
    table("table", "coverage", "sepset", "best peer", "which", "ratio", "fit", "CatBoost's fit")
    for name, own in ours.iterrows():
        sizes = f"{own['false_labels']:.3f}", f"{best[name]:.3f}", false.loc[name].idxmin(), f"{ratios[name]:.2f}"
        row(name, f"{own['coverage']:.1%}", *sizes, f"{own['seconds']:.1f} s", f"{own['catboost_seconds']:.1f} s")
    over_single, which = min((advantage(false[peer], ours["false_labels"]), peer) for peer in false)
    print(f"\nOver the best single peer ({which}): {over_single:.2f}")
    print(f"Over the best peer per table: {advantage(best, ours['false_labels']):.2f}")
    print(f"Fit over CatBoost's: {np.exp(np.log(ours['seconds'] / ours['catboost_seconds']).mean()):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--peers-only", action="store_true", help="just fill the cache")
    options = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    cases = (delayed(run_case)(options.data, name, options.peers_only) for name in table_names(options.data))
    results = Parallel(options.jobs)(cases)
    if not options.peers_only:
        report(pd.DataFrame(results), pd.read_csv(options.data / "work_peer_sizes.csv"))


if __name__ == "__main__":
    main()
