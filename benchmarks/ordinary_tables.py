"""Coverage on tables that are not exchangeable as they stand, and what blanking loses when gaps have a cause.

uv run --group benchmarks python benchmarks/ordinary_tables.py --data FOLDER [cases] [causes] [patterns]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from set_sizes import load
from timing import row, spelled, table

from sepset import ConformalClassifier

# By table: its training rows, and the columns that go missing. They are among its most telling.
GAPPED = {"nursery": (2000, [7]), "credit-g": (600, [0]), "diabetes": (500, [1]), "segment": (1500, [9, 13, 16])}
MISSING_SHARE = 0.3


def splits(data, name, n_rows, seeds):
    X, y = load(data, name)
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(y))
        train, test = order[:n_rows], order[n_rows : n_rows + 1000]
        yield X.iloc[train].reset_index(drop=True), y[train], X.iloc[test].reset_index(drop=True), y[test]


def visits(data, seeds):
    X = pd.read_csv(data / "subjects" / "liver-visits.csv")
    y = np.unique(X.pop("status"), return_inverse=True)[1]
    for seed in range(seeds):
        is_new = X["patient"].isin(np.random.default_rng(seed).permutation(X["patient"].unique())[:90])
        yield X[~is_new], y[~is_new], X[is_new], y[is_new]


def fitted(X, y, **options):
    return ConformalClassifier(**options).fit(X, y)


def hits_and_sizes(model, X, y):
    sets = model.predict_set(X)
    return (sets & (model.classes_ == y[:, None])).any(axis=1), sets.sum(axis=1)


def outcome(runs):
    covered, size = np.mean([np.mean(run, axis=1) for run in runs], axis=0)
    return f"{covered:.1%}, {size:.2f}"


def cases(data, seeds):
    def numbered(X, y, new, truth):
        order = np.argsort(y, kind="stable")
        return fitted(X.iloc[order].assign(id=range(len(y))), y[order]), new.assign(id=range(len(truth))), truth

    def goes_blank(share):
        def case(X, y, new, truth):
            return (
                fitted(X.assign(health=X["health"].mask(X.index < share * len(X))), y),
                new.assign(health=None),
                truth,
            )

        return case

    def scattered(X, y, new, truth):
        return fitted(X, y), new.mask(np.random.default_rng(0).random(new.shape) < 0.1), truth

    def rows_at(choose):
        return lambda X, y, *new: (fitted(X.iloc[choose(len(y))], y[choose(len(y))]), *new)

    jobs = {
        "new patients, liver visits": (visits(data, 2 * seeds), lambda X, y, *new: (fitted(X, y), *new)),
        "the same with `subject`": (
            visits(data, 2 * seeds),
            lambda X, y, *new: (fitted(X, y, subject="patient"), *new),
        ),
        "sorted by label and numbered, vehicle": (splits(data, "vehicle", 600, seeds), numbered),
        "every row twice, credit-g": (splits(data, "credit-g", 600, seeds), rows_at(lambda n: np.r_[:n, :n])),
        "rows drawn with replacement, car": (
            splits(data, "car", 1000, seeds),
            rows_at(lambda n: np.random.default_rng(0).integers(n, size=2 * n)),
        ),
        "one gap and then a blank column, nursery": (splits(data, "nursery", 2000, seeds), goes_blank(1e-4)),
        "the same after 5% gaps": (splits(data, "nursery", 2000, seeds), goes_blank(0.05)),
        "the same after 15% gaps": (splits(data, "nursery", 2000, seeds), goes_blank(0.15)),
        "a tenth of new cells blank, waveform": (splits(data, "waveform", 2000, seeds), scattered),
    }
    table("table", "coverage at 95%, labels per set")
    for title, (tables, case) in jobs.items():
        row(title, outcome([hits_and_sizes(*case(*rows)) for rows in tables]))


def causes(data, seeds):
    """For a cause that names a class or a value, the one that does blanking most harm."""
    table("table", "gaps depend on", "blank: all rows", "rows with gaps", "worst_case: all rows", "rows with gaps")
    for name, (n_rows, positions) in GAPPED.items():
        found = {}
        for X, y, new, truth in splits(data, name, n_rows, seeds):
            columns, models = X.columns[positions], [fitted(X, y, gaps=gaps) for gaps in ("blank", "worst_case")]
            whole = [hits_and_sizes(model, new, truth) for model in models]
            gapped = [hits_and_sizes(model, new.assign(**dict.fromkeys(columns)), truth) for model in models]
            for cause, gone in _missing_rows(new[columns[0]], truth).items():
                for way in range(2):
                    found.setdefault((cause, way, "all"), []).append(np.where(gone, gapped[way], whole[way]))
                    found.setdefault((cause, way, "gone"), []).append(np.array(gapped[way])[:, gone])
        for kind in ("nothing", "the label", "the hidden value"):
            of_kind = {cause for cause, *_ in found if cause[0] == kind}
            worst = min(of_kind, key=lambda cause: np.mean([run[0].mean() for run in found[cause, 0, "all"]]))
            row(name, kind, *(outcome(found[worst, way, rows]) for way in range(2) for rows in ("all", "gone")))


def _missing_rows(hidden, truth):
    rows = {("nothing", None): np.random.default_rng(0).random(len(truth)) < MISSING_SHARE}
    rows |= {("the label", label): truth == label for label in np.flatnonzero(np.bincount(truth) >= 50)}
    if hidden.dtype.kind in "if":
        low, high = hidden.quantile([MISSING_SHARE, 1 - MISSING_SHARE])
        values = {"low": hidden <= low, "high": hidden >= high}
    else:
        values = {value: hidden == value for value in hidden.unique()}
    return rows | {("the hidden value", value): gone.to_numpy() for value, gone in values.items()}


def patterns(data, seeds):
    X, y, new, _ = next(splits(data, "waveform", 3500, 1))
    model, random = fitted(X, y), np.random.default_rng(0)
    gapped = new.mask(random.permuted(np.tile(np.arange(new.shape[1]) < 4, (len(new), 1)), axis=1))
    model.predict_set(gapped[-1:])

    def each(rows):
        durations = []
        for one in (rows[i : i + 1].copy() for i in range(200)):
            start = time.perf_counter()
            model.predict_set(one)
            durations.append(time.perf_counter() - start)
        return spelled(np.median(durations))

    table("waveform, one row per call", "median time")
    for title, rows in (("no gaps", new), ("four gaps, in a new pattern", gapped), ("in a recent pattern", gapped)):
        row(title, each(rows))


def main():
    parts = {part.__name__: part for part in (cases, causes, patterns)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all unless given")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts or parts:
        parts[name](options.data, options.seeds)


if __name__ == "__main__":
    main()
