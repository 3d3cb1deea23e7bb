"""With several visits to a patient, name the patient, so that the rate holds for the next one."""

import numpy as np
import pandas as pd

from sepset import ConformalClassifier


def make_visits(n_patients, seed):
    """Fever says something of the illness. Height and weight say nothing, but they do tell the patients apart."""
    random, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(8)
    is_ill = random.random(n_patients) < 0.4
    visits = {
        "patient": patient,
        "height": random.normal(170, 10, n_patients)[patient] + random.normal(0, 0.1, len(patient)),
        "weight": random.normal(75, 12, n_patients)[patient] + random.normal(0, 0.1, len(patient)),
        "fever": 37 + is_ill[patient] + random.normal(0, 0.7, len(patient)),
    }
    return pd.DataFrame(visits), is_ill[patient].astype(int)


(X, y), (X_new, y_new) = make_visits(300, seed=0), make_visits(1_000, seed=1)
models = {
    "with the patient's column dropped": ConformalClassifier(0.9).fit(X.drop(columns="patient"), y),
    'with subject="patient"': ConformalClassifier(0.9, subject="patient").fit(X, y),
}
for name, model in models.items():
    sets = model.predict_set(X_new.drop(columns="patient"))
    print(f"Asked for 90%, {name}: {sets[np.arange(len(y_new)), y_new].mean():.0%} on new patients.")
