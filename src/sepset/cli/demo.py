"""`sepset demo`."""

import warnings
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from sepset.cli.display import show, table
from sepset.datasets import make_led
from sepset.errors import NewValuesWarning
from sepset.estimators.classifier import ConformalClassifier
from sepset.files.plain_words import set_in_words
from sepset.runtime.arrays import Array


def run_demo() -> None:
    warnings.simplefilter("ignore", NewValuesWarning)  # a pixel of a new shade says nothing to the reader
    X, y = make_led(15_000, noise=0.05, random_state=0)
    model = ConformalClassifier().fit(X[:5000], y[:5000])
    show("A seven-segment display gets each segment wrong 5% of the time. Which digit was meant?")
    show("After 5,000 rows of training, here are some new rows:")
    images = ["".join(map(str, row)) for row in X[5000:5006]]
    show(_answers(model, X[5000:5006], "segments", images, y[5000:5006].tolist()))
    show("The sets hold the true digit as often as you ask. On 10,000 new rows:", _coverage(model, X[5000:], y[5000:]))

    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:1000], order[1000:]
    model = ConformalClassifier().fit(X[train], y[train])
    show(f"The same on handwritten digits, 64 numbers each, with 1,000 rows to learn from and {len(test)} new:")
    show(_coverage(model, X[test], y[test]))
    show("Low credibility marks a row that no label fits well, such as a digit whose pixels were shuffled:")
    rows = np.vstack([X[test[:2]], np.random.default_rng(0).permutation(X[test[0]])])
    show(_answers(model, rows, "image", ["as written", "as written", "shuffled"], [*y[test[:2]].tolist(), "none"]))
    show("Now try a table of your own:  sepset predict train.csv new.csv --label COLUMN")


def _answers(model: ConformalClassifier, X: Array, heading: str, names: list[str], truths: list[Any]) -> Any:
    frame = model.predict_frame(X)
    columns = zip(names, truths, *(frame[name] for name in ("set", "prediction", "credibility")), strict=True)
    rows = [[*given, set_in_words(list(labels), best), f"{credible:.1%}"] for *given, labels, best, credible in columns]
    return table([heading, "truth", "answer at 95%", "credibility"], rows, numbers=[3])


def _coverage(model: ConformalClassifier, X: Array, y: Array) -> Any:
    rows = []
    for level in (0.8, 0.9, 0.95, 0.99):
        sets = model.predict_set(X, level)
        rows.append([f"{level:.0%}", f"{sets[np.arange(len(y)), y].mean():.1%}", f"{sets.sum(axis=1).mean():.2f}"])
    return table(["asked for", "measured coverage", "labels per set"], rows, numbers=[0, 1, 2])
