"""The released model files in `model_files`, and the rows that each was fitted on.

`python tests/released.py` writes those of the current version that are absent, with their answers. It replaces none.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from tables import TREES, bookings, mixed_table, reviews, scored, small_table, visits, wandering

from sepset import ConformalClassifier, SplitConformalClassifier, StreamingConformalClassifier, load
from sepset.storage.format import VERSION

RELEASED = Path(__file__).parent / "model_files"
N_NEW = 12  # the last rows of each table, which its model has not had


def uncertain_table():
    X, y = small_table(0, 90)
    X = pd.DataFrame(X).astype(object).assign(id=np.arange(90) // 2, p=0.5)
    X.iloc[::5, 1] = [{0: 0.5, None: 0.5}] * 18
    return X, [{label: 0.9, 7: 0.1} for label in y]


def table_from_work():
    """It brings derived columns, and boosted trees with their contrasts and a stand-in."""
    X, y = reviews(0, 450)
    price = (X["price"] + 3 * y).mask(X.index % 15 == 0)
    return X.assign(placed=bookings(0, 450)[0]["placed"], price=price, cost=X["price"]), y


def doubtful_scores():
    X, y = scored(0, 90)
    return X, [{label: 0.9, "other": 0.1} for label in y[:9]] + y[9:].tolist()


#: By name, an estimator and what makes its table.
CASES = {
    "learned": (ConformalClassifier(per_group="shelf", privileged=["note"]), lambda: mixed_table(0, 90)),
    "work": (ConformalClassifier(), table_from_work),
    "prose": (ConformalClassifier(), lambda: reviews(1, 200)),
    "subjects": (ConformalClassifier(subject="patient"), lambda: visits(0, 60)),
    "newcomers": (ConformalClassifier(), lambda: visits(0, 60)),
    "hard": (
        ConformalClassifier(hard_model=TREES["chain"][0], numeric=[3], classes=range(5), prior=0),
        lambda: small_table(0, 90),
    ),
    "uncertain": (ConformalClassifier(soft_model="naive_bayes", alternatives=("id", "p"), draws=4), uncertain_table),
    "probabilities": (SplitConformalClassifier("precomputed", per_group="region"), doubtful_scores),
    "stream": (StreamingConformalClassifier(window=260), lambda: wandering(0, 310)),
}


def new_rows(name):
    X, y = CASES[name][1]()
    return X[-N_NEW:], y[-N_NEW:]


def answers_of(model, X, y):
    """To some new rows, before and after it learns the first half of them."""
    half = N_NEW // 2
    found = {"proba": model.predict_proba(X), "p": model.predict_p(X)}
    return found | {"later p": model.partial_fit(X[:half], y[:half]).predict_p(X[half:])}


def write(name, path):
    model, table = CASES[name]
    X, y = (rows[:-N_NEW] for rows in table())
    if isinstance(model, StreamingConformalClassifier):  # labels that come in turn start its memory
        model.fit(X[:240], y[:240]).replay(X[240:], y[240:])
    else:
        model.fit(X, y)
    model.save(path)
    answers = answers_of(load(path), *new_rows(name))
    path.with_suffix(".json").write_text(json.dumps({key: own.round(12).tolist() for key, own in answers.items()}))


if __name__ == "__main__":
    for name in CASES:
        if not (path := RELEASED / f"version{VERSION}-{name}.sepset").exists():
            write(name, path)
