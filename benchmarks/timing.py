"""Timing, and the peers as their users would build them: from the frame, encoding included."""

import time
import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from peers import CatBoost, Padded
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder


def seconds(work, budget=1.0, most=200):
    """The best of as many runs as fit the budget, and at least one."""
    times, deadline = [], time.perf_counter() + budget
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while not times or (time.perf_counter() + min(times) < deadline and len(times) < most):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return min(times)


def spelled(duration):
    return f"{duration:.3g} s" if duration >= 0.1 else f"{1000 * duration:.3g} ms"


def versus(ours, theirs):
    return f"{spelled(ours)} ({theirs / ours:.1f}x)"


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n|---|" + "--:|" * (len(headings) - 1), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Peer:
    """An encoder, a model on three quarters of the rows, and MAPIE's split classifier on the rest."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        numbers = [name for name in X if X[name].dtype.kind in "if"]
        words = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        bins = KBinsDiscretizer(16, encode="ordinal") if self.model == "CategoricalNB" else "passthrough"
        self.encoder = (
            make_column_transformer((words, X.columns.difference(numbers)), (bins, numbers)) if numbers else words
        )
        codes, (classes, y), cut = (
            self.encoder.fit_transform(X),
            np.unique(np.asarray(y, str), return_inverse=True),
            3 * len(y) // 4,
        )
        self.shift = self.model == "CategoricalNB"  # it refuses the code -1
        codes += self.shift
        self.fitted = self.learner(codes, X.shape[1] - len(numbers))
        self.fitted = self.fitted if len(np.unique(y[:cut])) == len(classes) else Padded(self.fitted, len(classes))
        self.fitted.fit(codes[:cut], y[:cut])
        self.calibration = codes[cut:], y[cut:]
        if self.model != "CatBoost":  # only its fit is compared
            self.mapie = SplitConformalClassifier(self.fitted, 0.95).conformalize(*self.calibration)
        return self

    def learner(self, codes, n_words):
        if self.model == "CategoricalNB":
            return CategoricalNB(min_categories=codes.max(axis=0).astype(int) + 1)
        if self.model == "CatBoost":
            return CatBoost(n_words, 0, patience=12)  # seconds, after which it has lost in any case
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1)

    @property
    def was_stopped(self):
        return (self.fitted.model_ if isinstance(self.fitted, Padded) else self.fitted).was_stopped_

    def encode(self, X):
        codes = self.encoder.transform(X)
        codes += self.shift
        return codes

    def predict_set(self, X):
        return self.mapie.predict_set(self.encode(X))[1][:, :, 0]

    def p_value_function(self):
        """MAPIE gives no p-values, so those come from crepes around the same model."""
        from crepes import WrapClassifier

        wrapped = WrapClassifier(self.fitted).calibrate(*self.calibration)
        return lambda X: wrapped.predict_p(self.encode(X), smoothing=False)
