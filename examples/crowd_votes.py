"""Learn from three votes on each image, by workers of whom some only guess."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from sepset import ConformalClassifier, labels_from_votes

digits, truth = load_digits(return_X_y=True, as_frame=True)
digits = digits.loc[:, digits.std() > 1]  # the other pixels are nearly always blank
X = digits.sample(700, random_state=0)
X_new, y_new = digits.drop(X.index), truth.drop(X.index)

random = np.random.default_rng(0)
votes = pd.DataFrame(
    [(image, worker) for image in X.index for worker in random.permutation(10)[:3]], columns=["image", "worker"]
)
knows = (votes["worker"] >= 2) & (random.random(len(votes)) < 0.8)  # workers 0 and 1 never do
votes["digit"] = np.where(knows, truth[votes["image"]], random.integers(10, size=len(votes)))

found = labels_from_votes(votes, X, item="image", worker="worker", label="digit", details=True)
print(found, found.workers.head(3).to_string(index=False), sep="\n")

counts = pd.crosstab(votes["image"], votes["digit"]).loc[X.index]
for name, y in [("the counts of the votes", counts), ("labels_from_votes", found.labels)]:
    sets = ConformalClassifier(0.95).fit(X, y).predict_set(X_new)
    covered = sets[np.arange(len(y_new)), y_new].mean()
    print(f"From {name}: {covered:.0%} of sets hold the true digit, with {sets.sum(axis=1).mean():.1f} digits each.")
