"""False labels per row, for the default model beside MAPIE around four models.

    uv run --group benchmarks python benchmarks/set_sizes.py --data FOLDER [--figure docs/set-sizes.png]

The peers' results are kept in benchmarks/cache, so only the first run is slow.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import PEERS, SPLIT_PEERS, fit_peer
from sklearn import datasets
from threadpoolctl import threadpool_limits

LEVELS = [0.9, 0.95, 0.99]
BUNDLED = ["breast_cancer", "digits", "wine"]  # kept out of all tuning
FULL_SIZE = ["adult", "connect-4", "letter"]
CACHE = Path(__file__).parent / "cache"


def load(data, name):
    if name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    else:
        table = pd.read_csv(data / "tables" / f"{name}.csv", na_values="?", keep_default_na=False)
        X, y = table.iloc[:, :-1].drop(columns="Instance_name", errors="ignore"), table.iloc[:, -1]
    return X, np.unique(y, return_inverse=True)[1]


def split(X, y, size, seed):
    order, most = np.random.default_rng(seed).permutation(len(y)), int(0.7 * len(y))
    cut = {"small": min(200, most), "large": min(5000, most), "full": most}[size]
    train, test = order[:cut], order[cut : cut + (2000 if size != "full" else 10_000)]
    return X.iloc[train], y[train], X.iloc[test], y[test]


def outcome(sets, truth):
    covered = sets[np.arange(len(truth)), truth]
    return {"coverage": covered.mean(), "false_labels": (sets.sum(axis=1) - covered).mean()}


def run_peer(peer, X, y, X_new, y_new, n_classes, seed):
    # MAPIE refuses a level that its calibration rows cannot reach; that counts as sets of every label.
    reachable = [level for level in LEVELS if len(y) * (1 if peer.startswith("cross") else 0.25) > 1 / (1 - level) + 10]
    start = time.process_time()
    predict = fit_peer(peer, X, y, X_new, n_classes, reachable, seed)
    seconds, sets = time.process_time() - start, predict()
    full = np.ones((len(y_new), n_classes), bool)
    return [
        {"level": level, "seconds": seconds, **outcome(sets[:, :, i] if level in reachable else full, y_new)}
        for i, level in enumerate(LEVELS)
    ]


def run_sepset(X, y, X_new, y_new, n_classes, seed):
    from sepset import ConformalClassifier

    results = []
    for level in LEVELS:
        start = time.process_time()
        model = ConformalClassifier(level, classes=range(n_classes), random_state=seed).fit(X, y)
        results.append(
            {"level": level, "seconds": time.process_time() - start, **outcome(model.predict_set(X_new), y_new)}
        )
    return results


def run_case(data, name, size, seeds, methods):
    X, y = load(data, name)
    results = []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if "sepset" in methods:
            run_sepset(*split(X, y, "small", 0), y.max() + 1, 0)  # loads the kernels
        for seed in range(seeds):
            rows = (*split(X, y, size, seed), y.max() + 1, seed)
            for method in methods:
                kept = CACHE / f"{name} {size} {seed} {method}.json"
                if method != "sepset" and not kept.exists():
                    kept.write_text(json.dumps(run_peer(method, *rows)))
                found = run_sepset(*rows) if method == "sepset" else json.loads(kept.read_text())
                results += [{"table": name, "size": size, "method": method, **result} for result in found]
    return results


def advantage(theirs, ours):
    return np.exp(np.log((theirs + 0.01) / (ours + 0.01)).mean())


def report(results):
    means = results.groupby(["size", "level", "table", "method"]).mean()
    print(
        "| tables | rows | level | coverage | over best split peer | over best per table | over cross forest | "
        "fit / CatBoost's |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for (size, level), part in means.groupby(["size", "level"], sort=False):
        part = part.droplevel([0, 1]).unstack()
        for title, rows in (("tuning", part[~part.index.isin(BUNDLED)]), ("held out", part[part.index.isin(BUNDLED)])):
            if len(rows):
                false, seconds = rows["false_labels"], rows["seconds"]
                best, name = min((advantage(false[peer], false["sepset"]), peer) for peer in SPLIT_PEERS)
                print(
                    f"| {title} | {size} | {level:.0%} | {rows['coverage']['sepset'].mean():.1%} | {best:.2f} "
                    f"({name[6:]}) "
                    f"| {advantage(false[SPLIT_PEERS].min(axis=1), false['sepset']):.2f} "
                    f"| {advantage(false['cross forest'], false['sepset']):.2f} "
                    f"| {np.exp(np.log(seconds['sepset'] / seconds['split CatBoost']).mean()):.2f} |"
                )
    false = means.xs(0.95, level="level")["false_labels"].unstack()
    print("\n| table | rows | sepset | best peer | which | ratio |\n|---|---|--:|--:|---|--:|")
    for (size, table), row in false.sort_index(level="table").iterrows():
        ratio = (row["sepset"] + 0.01) / (row[PEERS].min() + 0.01)
        print(
            f"| {table} | {size} | {row['sepset']:.3f} | {row[PEERS].min():.3f} | {row[PEERS].idxmin()} | {ratio:.2f} |"
        )
    return false


def draw(false, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    titles = {"small": "200 training rows", "large": "up to 5,000 training rows"}
    for ax, (size, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        rows = false.loc[size].sort_index(ascending=False)
        for peer, marker in zip(PEERS, "osD^x", strict=True):
            ax.plot((rows[peer] + 0.01) / (rows["sepset"] + 0.01), rows.index, marker, label=peer, alpha=0.8)
        ax.axvline(1, color="black", linewidth=1)
        ax.set(xscale="log", title=title)
        ax.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
        ax.minorticks_off()
        ax.grid(axis="y", alpha=0.3)
    ax.legend()
    figure.supxlabel("the peer's false labels over sepset's, at 95%: right of the line, sepset wins", size="medium")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--peers-only", action="store_true", help="just fill the cache")
    options = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    names = sorted({path.stem for path in (options.data / "tables").glob("*.csv")} - {"audiology", "titanic"})
    cases = [(name, size, options.seeds) for size in ("small", "large") for name in names + BUNDLED]
    cases += [(name, "full", min(options.seeds, 3)) for name in FULL_SIZE]
    methods = PEERS if options.peers_only else [*PEERS, "sepset"]
    parts = Parallel(options.jobs)(delayed(run_case)(options.data, *case, methods) for case in cases)
    if not options.peers_only:
        false = report(pd.DataFrame([result for part in parts for result in part]))
        if options.figure:
            draw(false, options.figure)


if __name__ == "__main__":
    main()
