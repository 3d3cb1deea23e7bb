"""Decide the sure cases, send the rest to a person, and limit the mistakes among those decided."""

import pandas as pd
from sklearn.datasets import make_classification

from sepset import ConformalClassifier

X, y = make_classification(12_000, n_informative=6, flip_y=0.05, class_sep=0.8, random_state=0)
X = pd.DataFrame(X)
X_past, y_past, X_new, y_new = X[:6_000], y[:6_000], X[6_000:], y[6_000:]

model = ConformalClassifier().fit(X_past, y_past)
print(f"Always taking the best guess is wrong for {1 - model.score(X_new, y_new):.1%} of the new cases.")

for limit in (0.05, 0.08):
    decisions = model.decide(X_new, max_error=limit)["decision"]
    is_decided = decisions.notna()
    wrong = (decisions != y_new)[is_decided].mean()
    print(f"With a limit of {limit:.0%}, {is_decided.mean():.0%} are decided, and {wrong:.1%} of those are wrong.")
