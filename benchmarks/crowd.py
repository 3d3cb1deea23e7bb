"""Sets from workers' votes: coverage of the true label, false labels per row, and time.

uv run --group benchmarks python benchmarks/crowd.py --data FOLDER [songs simulated failures speed]
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import fit_peer
from set_sizes import load, outcome
from threadpoolctl import threadpool_limits
from timing import row, seconds, spelled, table, versus

from sepset import ConformalClassifier, evaluate, labels_from_votes

UNTUNED = ["adult", "connect-4", "diabetes", "digits", "kr-vs-kp", "letter", "nursery", "splice"]
COLUMNS = {"item": "task", "worker": "worker", "label": "label"}  # crowd-kit's names
POOL, GUESSERS, PER_ITEM, ITEMS = 20, 4, 3, 1_500


class Case(NamedTuple):
    """Labels are numbers from 0, and an item is named by its position in X."""

    X: pd.DataFrame
    truth: np.ndarray
    votes: pd.DataFrame
    X_new: pd.DataFrame
    y_new: np.ndarray


def songs(data):
    train, test, answers = (
        pd.read_csv(data / f"votes/music_genre_{part}.csv") for part in ("votes", "test", "answers")
    )
    genres, features = np.unique(test["class"]), list(test.filter(like="feature"))
    tasks, labels = pd.Index(train["id"]).get_indexer(answers["song"]), genres.searchsorted(answers["genre"])
    votes = pd.DataFrame({"task": tasks, "worker": answers["worker"], "label": labels})
    truth, y_new = genres.searchsorted(train["gold"]), genres.searchsorted(test["class"])
    return Case(train[features], truth, votes, test[features], y_new)


def simulated_votes(seen, n_classes, random, pool=POOL):
    """A fifth of the workers answer at random. Each of the others gives the `seen` label 60% to 95% of the time, and
    else answers at random too."""
    n_items = len(seen)
    knows = np.where(np.arange(pool) < pool * GUESSERS // POOL, 0, random.uniform(0.6, 0.95, pool))
    apart = random.integers(1, pool // PER_ITEM + 1, (n_items, PER_ITEM)).cumsum(axis=1)  # so that they all differ
    workers = random.permutation(pool)[(random.integers(pool, size=(n_items, 1)) + apart) % pool].ravel()
    tasks = np.arange(n_items).repeat(PER_ITEM)
    labels = np.where(
        random.random(len(tasks)) < knows[workers], seen[tasks], random.integers(n_classes, size=len(tasks))
    )
    return pd.DataFrame({"task": tasks, "worker": workers, "label": labels})


def simulated(data, name, seed, mislead=lambda truth, random: truth):
    (X, y), random = load(data, name), np.random.default_rng(seed)
    train, test = np.split(random.permutation(len(y))[: ITEMS + 2_000], [min(ITEMS, int(0.7 * len(y)))])
    votes = simulated_votes(mislead(y[train], random), y.max() + 1, random)
    return Case(X.iloc[train].reset_index(drop=True), y[train], votes, X.iloc[test], y[test])


def n_classes_of(case):
    return max(case.truth.max(), case.y_new.max(), case.votes["label"].max()) + 1


def ours(case, y, seed):
    model = ConformalClassifier(classes=range(n_classes_of(case)), random_state=seed)
    return outcome(model.fit(case.X, y).predict_set(case.X_new), case.y_new)


def compare(case, seed):
    from crowdkit.aggregation import DawidSkene  # slow to import

    order = np.random.default_rng(seed).permutation(len(case.X))
    aggregated = DawidSkene(n_iter=100).fit_predict(case.votes).sort_index().to_numpy(int)

    def peer(name):
        sets = fit_peer(name, case.X.iloc[order], aggregated[order], case.X_new, n_classes_of(case), [0.95], seed)
        return outcome(sets()[:, :, 0], case.y_new)

    return {
        "knowing the truth": ours(case, case.truth, seed),
        "votes and cells": ours(case, labels_from_votes(case.votes, case.X, **COLUMNS, random_state=seed), seed),
        "votes alone": ours(case, labels_from_votes(case.votes, case.X[[]], **COLUMNS), seed),
        "vote counts": ours(case, pd.crosstab(case.votes["task"], case.votes["label"]), seed),
        "crowd-kit, MAPIE forest": peer("split forest"),
        "crowd-kit, MAPIE logistic": peer("split logistic"),
    }


def means(work, cases):
    """Of what `work(case, seed)` gives for each method, over the cases."""

    def quietly(case, seed):
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return work(case, seed)

    runs = Parallel(-1)(delayed(quietly)(case, seed) for seed, case in enumerate(cases))
    return {method: pd.DataFrame([run[method] for run in runs]).mean() for method in runs[0]}


def figures(mean):
    return f"{mean['coverage']:.1%}, {mean['false_labels']:.3f}"


def on_songs(options):
    found = means(compare, [songs(options.data)] * options.seeds)
    table("coverage at 95%, false labels", *found)
    row("songs", *map(figures, found.values()))


def on_simulated(options):
    found = {}
    for name in UNTUNED:
        found[name] = means(compare, [simulated(options.data, name, seed) for seed in range(options.seeds)])
        if len(found) == 1:
            table("coverage at 95%, false labels", *found[name])
        row(name, *map(figures, found[name].values()))
    coverage, false_labels = (
        pd.DataFrame({name: {method: mean[key] for method, mean in own.items()} for name, own in found.items()})
        for key in ("coverage", "false_labels")
    )
    ratios = np.exp(np.log((false_labels + 0.01) / (false_labels.iloc[0] + 0.01)).mean(axis=1))
    row(
        "mean, and ratio to the truth's",
        *(f"{rate:.1%}, {ratio:.2f}" for rate, ratio in zip(coverage.mean(axis=1), ratios, strict=True)),
    )


def share_a_bias(truth, random):
    """Every worker takes the first class for the second."""
    return np.where(truth == 0, 1, truth)


def partly_share_a_bias(truth, random):
    """And only in half of its items."""
    return np.where((truth == 0) & (random.random(len(truth)) < 0.5), 1, truth)


def in_doubt(data, name, seed):
    """Three items in ten could be either of two classes, and each worker picks one of those. So does the truth."""
    case, random = simulated(data, name, seed), np.random.default_rng(seed + 1)
    n_classes = n_classes_of(case)

    def rivals(labels):
        return np.where(random.random(len(labels)) < 0.3, (labels + 1) % n_classes, labels)

    def either(labels, others):
        return np.where(random.random(len(labels)) < 0.7, labels, others)

    tasks, others = case.votes["task"], rivals(case.truth)
    is_doubtful = (others != case.truth)[tasks]
    votes = case.votes.assign(
        label=np.where(is_doubtful, either(case.truth[tasks], others[tasks]), case.votes["label"])
    )
    return Case(case.X, either(case.truth, others), votes, case.X_new, either(case.y_new, rivals(case.y_new)))


def with_some_truth(case, seed):
    known = dict(pd.Series(case.truth).sample(200, random_state=seed))
    plain, checked = (
        labels_from_votes(case.votes, case.X, **COLUMNS, truth=own, random_state=seed) for own in (None, known)
    )
    found = evaluate(ConformalClassifier(random_state=seed), case.X, plain, truth=known).truth_coverage
    return {
        "knowing the truth": ours(case, case.truth, seed),
        "votes and cells": ours(case, plain, seed),
        "with 200 true labels": ours(case, checked, seed),
        "vote counts": ours(case, pd.crosstab(case.votes["task"], case.votes["label"]), seed),
        "evaluate": {"coverage": found.rate, "caught": found.is_short},
    }


def on_failures(options):
    data, seeds = options.data, range(options.seeds)
    settings = {
        "segment: no fault": [simulated(data, "segment", seed) for seed in seeds],
        "all take one class for another": [simulated(data, "segment", seed, share_a_bias) for seed in seeds],
        "in half of its items": [simulated(data, "segment", seed, partly_share_a_bias) for seed in seeds],
        "three items in ten are in doubt": [in_doubt(data, "segment", seed) for seed in seeds],
        "songs": [songs(data)] * options.seeds,
    }
    for number, (name, cases) in enumerate(settings.items()):
        found = means(with_some_truth, cases)
        check = found.pop("evaluate")
        if not number:
            table("coverage at 95%, false labels", *found, "`evaluate` on those 200: coverage, and runs called short")
        row(name, *map(figures, found.values()), f"{check['coverage']:.1%}, {check['caught'] * options.seeds:.0f}")


def on_speed(_):
    from crowdkit.aggregation import DawidSkene

    table("votes, workers, classes", "sepset", "right", "crowd-kit", "right")
    for n_votes, pool, n_classes in [(10**5, 200, 5), (10**6, 200, 5), (10**6, 20_000, 2), (10**6, 2_000, 10)]:
        random = np.random.default_rng(0)
        truth = random.integers(n_classes, size=n_votes // PER_ITEM + 1)
        votes, found = simulated_votes(truth, n_classes, random, pool), {}
        named = votes.assign(task="item " + votes["task"].astype(str), worker="w" + votes["worker"].astype(str))
        work = {
            "sepset": lambda named=named: labels_from_votes(named, **COLUMNS),
            "crowd-kit": lambda named=named: DawidSkene(n_iter=100).fit_predict_proba(named),
        }
        times = {name: seconds(lambda: found.update({name: own()}), budget=5) for name, own in work.items()}  # noqa: B023
        right = {
            name: f"{(own.idxmax(axis=1)[named['task'].unique()] == truth).mean():.1%}" for name, own in found.items()
        }
        title = f"{n_votes:,}, {pool:,}, {n_classes}"
        row(title, versus(*times.values()), right["sepset"], spelled(times["crowd-kit"]), right["crowd-kit"])


PARTS = {"songs": on_songs, "simulated": on_simulated, "failures": on_failures, "speed": on_speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            PARTS[part](arguments)
