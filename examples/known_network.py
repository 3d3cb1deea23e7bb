"""If you know which columns depend on which, say so, and few rows go a long way."""

import numpy as np
import pandas as pd

from sepset import ConformalClassifier, Structure


def make_patients(n_rows, seed):
    """A rash follows from the disease and the medicine together. Sleep follows from the cough alone."""
    random = np.random.default_rng(seed)

    def mostly(values, n_values):
        return np.where(random.random(n_rows) < 0.85, values, random.integers(n_values, size=n_rows))

    disease, medicine = random.integers(3, size=(2, n_rows))
    cough = mostly(disease > 0, 2)
    cells = {
        "medicine": medicine,
        "rash": mostly((disease + medicine) % 3, 3),
        "cough": cough,
        "sleep": mostly(cough, 2),
    }
    return pd.DataFrame(cells), disease


edges = [("disease", "rash"), ("medicine", "rash"), ("disease", "cough"), ("cough", "sleep")]
network = Structure.from_edges(edges, label="disease")
print(network)

(X, y), (X_new, y_new) = make_patients(150, seed=0), make_patients(5_000, seed=1)
for name, soft_model in [("Naive Bayes", "naive_bayes"), ("The network", network)]:
    sets = ConformalClassifier(0.9, soft_model=soft_model).fit(X, y).predict_set(X_new)
    covered = sets[np.arange(len(y_new)), y_new].mean()
    print(f"{name}: {covered:.0%} of sets hold the disease, with {sets.sum(axis=1).mean():.1f} labels each.")
