"""MAPIE around the usual models, each on one thread, behind the encoding that it needs."""

import time
import warnings

import numpy as np
import pandas as pd
from mapie.classification import CrossConformalClassifier, SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

SPLIT_PEERS = ["split logistic", "split forest", "split LightGBM", "split CatBoost"]
PEERS = [*SPLIT_PEERS, "cross forest"]


class Padded(ClassifierMixin, BaseEstimator):
    """Gives a probability for every class, where some are absent from the rows that it is fitted on."""

    def __init__(self, model, n_classes):
        self.model, self.n_classes = model, n_classes

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y)
        self.classes_ = np.arange(self.n_classes)
        self.n_features_in_ = X.shape[1]
        return self

    def predict_proba(self, X):
        proba = np.zeros((len(X), self.n_classes))
        proba[:, self.model_.classes_.astype(int)] = self.model_.predict_proba(X)
        return proba

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def encoded(X, X_new, one_hot):
    """Arrays in which the text columns come first, and how many of those there are."""
    numbers = [name for name in X if X[name].dtype.kind in "if"]
    words = [name for name in X if name not in numbers]
    if one_hot:
        for_words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        for_numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    else:
        for_words = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
        for_numbers = "passthrough"
    encoder = make_column_transformer((for_words, words), (for_numbers, numbers))
    return encoder.fit_transform(X), encoder.transform(X_new), len(words)


def peer_model(name, n_words, seed):
    if name.endswith("logistic"):
        return LogisticRegression(max_iter=500)
    if name.endswith("forest"):
        return RandomForestClassifier(200, random_state=seed)
    if name.endswith("LightGBM"):
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)
    return CatBoost(n_words, seed)


class CatBoost(ClassifierMixin, BaseEstimator):
    """300 trees. The first `n_words` columns are categories, up to 10 classes: with more, that takes minutes."""

    def __init__(self, n_words, seed, patience=None):
        self.n_words, self.seed, self.patience = n_words, seed, patience

    def after_iteration(self, _):
        self.was_stopped_ = time.perf_counter() > self.deadline_
        return not self.was_stopped_

    def frame(self, X):
        return pd.DataFrame(X).astype(dict.fromkeys(range(self.n_words_), int))

    def fit(self, X, y):
        from catboost import CatBoostClassifier

        self.n_words_ = self.n_words if len(np.unique(y)) <= 10 else 0
        options = {"thread_count": 1, "verbose": False, "allow_writing_files": False, "random_seed": self.seed}
        self.model_ = CatBoostClassifier(300, cat_features=list(range(self.n_words_)), **options)
        self.deadline_ = time.perf_counter() + (self.patience or 0)
        self.model_.fit(self.frame(X), y, callbacks=[self] if self.patience else None)
        self.classes_ = np.asarray(self.model_.classes_)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self.frame(X), thread_count=1)


def fit_peer(name, X, y, X_new, n_classes, levels, seed):
    """A function that gives the sets of X_new, as (rows, classes, levels). `y` holds the numbers of classes."""
    X, X_new, n_words = encoded(X, X_new, one_hot=name.endswith("logistic"))
    present, y = np.unique(y, return_inverse=True)  # MAPIE knows no class that y lacks
    model = Padded(peer_model(name, n_words, seed), len(present))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if name.startswith("cross"):
            folds = KFold(5, shuffle=True, random_state=seed)
            mapie = CrossConformalClassifier(model, levels, cv=folds).fit_conformalize(X, y)
        else:
            cut = len(y) - (max(round(len(y) / 80), 1) * 20 - 1)  # a quarter, one row short of a multiple of 20
            mapie = SplitConformalClassifier(model.fit(X[:cut], y[:cut]), levels).conformalize(X[cut:], y[cut:])

    def predict():
        sets = np.zeros((len(X_new), n_classes, len(levels)), bool)
        sets[:, present] = mapie.predict_set(X_new)[1]
        return sets

    return predict
