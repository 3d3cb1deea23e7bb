"""Put sets around a model that you already have, from nothing but its probabilities."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import shuffle

from sepset import SplitConformalClassifier

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
yours = GaussianNB(var_smoothing=0.01).fit(X[:600], y[:600])

# sepset needs labelled rows that your model has never seen.
model = SplitConformalClassifier("precomputed", confidence_level=0.95).fit(
    yours.predict_proba(X[600:1_200]), y[600:1_200]
)

said, y_new = yours.predict_proba(X[1_200:]), y[1_200:]
right = np.mean(said.argmax(axis=1) == y_new)
print(f"Your model claims to be right {said.max(axis=1).mean():.0%} of the time, and is right {right:.0%}.")
sets = model.predict_set(said)
covered = sets[np.arange(len(y_new)), y_new].mean()
print(f"Asked for 95%, {covered:.0%} of sets hold the true digit, with {sets.sum(axis=1).mean():.1f} digits each.")
