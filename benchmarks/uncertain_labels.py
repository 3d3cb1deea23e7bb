"""Coverage of the true label, and false labels per row, when training labels are crowd votes.

uv run --group benchmarks python benchmarks/uncertain_labels.py --data FOLDER [--settings]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from peers import fit_peer
from set_sizes import load, outcome
from threadpoolctl import threadpool_limits
from timing import row, table

from sepset import ConformalClassifier

SIMULATED = ["credit-g", "segment", "splice"]
SMOOTHINGS = [0, 0.1, 0.5]
MERGES = [{"draws": 50, "allowance": allowance} for allowance in (0.05, 0.2, 0.5)]


def songs(data, _):
    train, test = (pd.read_csv(data / "votes" / f"music_genre_{part}.csv") for part in ("votes", "test"))
    genres, features = np.unique(test["class"]), list(test.filter(like="feature"))
    votes = train[[f"votes_{genre}" for genre in genres]].to_numpy()
    return (
        train[features],
        genres.searchsorted(train["gold"]),
        votes,
        test[features],
        genres.searchsorted(test["class"]),
    )


def simulated(data, name, seed):
    """Three to five voters per row. Each knows the label nine times in ten, and else picks one at random."""
    (X, y), random = load(data, name), np.random.default_rng(seed)
    order, classes = random.permutation(len(y)), np.eye(y.max() + 1)
    train, test = order[:700], order[700:2700]
    votes = random.multinomial(random.integers(3, 6, 700), 0.9 * classes[y[train]] + 0.1 / len(classes))
    return X.iloc[train], y[train], votes, X.iloc[test], y[test]


def accuracy_from_agreement(votes):
    """How often a vote is right, if voters are right equally often and err at random."""
    totals, others = votes.sum(axis=1), votes.shape[1] - 1
    agreement = (votes * (votes - 1)).sum() / (totals * (totals - 1)).sum()
    return (1 + np.sqrt(others * ((others + 1) * agreement - 1))) / (others + 1)


def compare(X, truth, votes, X_new, y_new, seed, settings):
    n_classes, counts = votes.shape[1], pd.DataFrame(votes)

    def ours(rows, y, **options):
        model = ConformalClassifier(classes=range(n_classes), random_state=seed, **options)
        return outcome(model.fit(rows, y).predict_set(X_new), y_new)

    results = {"knowing the truth": ours(X, truth)}
    if settings:
        results |= {f"counts, vote_smoothing={value}": ours(X, counts, vote_smoothing=value) for value in SMOOTHINGS}
        return results | {
            f"voter_accuracy, {options}": ours(X, counts, voter_accuracy=accuracy_from_agreement(votes), **options)
            for options in MERGES
        }
    majority = (votes + np.random.default_rng(seed).random(votes.shape) / 2).argmax(axis=1)
    agreed, order = (votes > 0).sum(axis=1) == 1, np.random.default_rng(seed).permutation(len(X))
    peer = fit_peer("split forest", X.iloc[order], majority[order], X_new, n_classes, [0.95], seed)
    return results | {
        "sepset on vote counts": ours(X, counts),
        "sepset with voter_accuracy": ours(X, counts, voter_accuracy=accuracy_from_agreement(votes)),
        "majority vote, MAPIE forest": outcome(peer()[:, :, 0], y_new),
        "unanimous rows only": ours(X[agreed], majority[agreed]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--settings", action="store_true", help="vary the smoothing, the allowance and the draws")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = {}
    for name in ["songs", *SIMULATED]:
        cases = (
            songs(options.data, seed) if name == "songs" else simulated(options.data, name, seed)
            for seed in range(options.seeds)
        )
        runs = [compare(*case, seed, options.settings) for seed, case in enumerate(cases)]
        for method in runs[0]:
            mean = pd.DataFrame([run[method] for run in runs]).mean()
            cells.setdefault(method, []).append(f"{mean['coverage']:.1%}, {mean['false_labels']:.3f}")
    table("coverage at 95%, false labels", "songs", *SIMULATED)
    for method, figures in cells.items():
        row(method, *figures)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
