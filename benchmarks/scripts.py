"""The scripts that someone would write in place of each command. Each imports only what it needs.

`python scripts.py NAME` runs one, on the files in the current folder.
"""

import pickle
import sys
from pathlib import Path

import pandas as pd


def tables(prefix=""):
    X, new = (pd.read_csv(f"{prefix}{name}.csv") for name in ("train", "new"))
    return X.drop(columns="y"), X["y"], new.drop(columns="y")


def conformalized(encoder, model, X, y):
    from mapie.classification import SplitConformalClassifier

    codes, cut = encoder.fit_transform(X), 3 * len(y) // 4
    y = pd.factorize(y, sort=True)[0]
    return SplitConformalClassifier(model.fit(codes[:cut], y[:cut]), 0.95).conformalize(codes[cut:], y[cut:])


def save_sets(encoder, mapie, new, path="out.csv"):
    sets = pd.DataFrame(mapie.predict_set(encoder.transform(new))[1][:, :, 0])
    sets.to_excel(path, engine="xlsxwriter") if path.endswith("xlsx") else sets.to_csv(path)


def boosted():
    from lightgbm import LGBMClassifier
    from sklearn.preprocessing import OrdinalEncoder

    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), LGBMClassifier(n_jobs=1, verbose=-1)


def naive_bayes():
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.preprocessing import OrdinalEncoder

    (X, y, new), encoder = tables(), OrdinalEncoder()
    model = CategoricalNB(min_categories=X.nunique().to_numpy())
    save_sets(encoder, conformalized(encoder, model, X, y), new)


def lightgbm():
    (X, y, new), (encoder, model) = tables(), boosted()
    save_sets(encoder, conformalized(encoder, model, X, y), new)


def fit():
    X, (encoder, model) = pd.read_csv("train.csv"), boosted()
    Path("peer.pickle").write_bytes(pickle.dumps((encoder, conformalized(encoder, model, X.drop(columns="y"), X["y"]))))


def predict(path="out.csv"):
    save_sets(*pickle.loads(Path("peer.pickle").read_bytes()), pd.read_csv("new.csv").drop(columns="y"), path)


def workbook():
    predict("out.xlsx")


def skrub():
    from skrub import TableVectorizer

    (X, y, new), encoder = tables("work-"), TableVectorizer()
    save_sets(encoder, conformalized(encoder, boosted()[1], X, y), new)


def decide():
    import numpy as np
    from mapie.risk_control import BinaryClassificationController

    P, y, new = tables("scores-")
    controller = BinaryClassificationController(lambda own: np.column_stack([1 - own, own]), "precision", 0.95)
    controller.calibrate(P.max(axis=1).to_numpy(), 1 * (P.to_numpy().argmax(axis=1) == y))
    pd.Series(controller.predict(new.max(axis=1).to_numpy())).to_csv("out.csv")


def venn_abers():
    from venn_abers import VennAbers

    (P, y, new), calibrator = tables("scores-"), VennAbers()
    calibrator.fit(P.to_numpy(), y.to_numpy())
    pd.DataFrame(calibrator.predict_proba(new.to_numpy())[1]).to_csv("out.csv")


def crowd_kit():
    from crowdkit.aggregation import DawidSkene

    DawidSkene(n_iter=100).fit_predict_proba(pd.read_csv("votes.csv")).to_csv("out.csv")


def river():
    print(river_coverage(*tables()[:2]))


def river_coverage(X, y):
    """A Hoeffding tree that predicts each row and then learns it, with a threshold that follows its misses."""
    from river.tree import HoeffdingTreeClassifier

    model, threshold, covered = HoeffdingTreeClassifier(nominal_attributes=list(X)), 0.0, []
    for cells, label in zip(X.to_dict("records"), y, strict=True):
        covered.append(model.predict_proba_one(cells).get(label, 0) >= threshold)
        threshold += 0.005 * (0.05 - (not covered[-1]))
        model.learn_one(cells, label)
    return sum(covered) / len(covered)


def read():
    pd.read_csv("new.csv")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
