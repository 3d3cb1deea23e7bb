"""When the rule behind the labels changes, a model that was fitted once loses its rate, and a stream keeps it."""

import numpy as np

from sepset import ConformalClassifier, StreamingConformalClassifier
from sepset.datasets import make_led

X, y = make_led(4_000, noise=0.05, random_state=0)
X[2_000:] = X[2_000:, ::-1]  # halfway through, the display's wires are swapped

once = ConformalClassifier(0.9, soft_model="naive_bayes").fit(X[:1_000], y[:1_000])
stream = StreamingConformalClassifier(0.9, soft_model="naive_bayes").fit(X[:1_000], y[:1_000])

# `replay` predicts each row, and then learns its label.
for name, sets in [("Fitted once", once.predict_set(X[1_000:])), ("As a stream", stream.replay(X[1_000:], y[1_000:]))]:
    covered = sets[np.arange(3_000), y[1_000:]]
    before, after = covered[:1_000].mean(), covered[1_000:].mean()
    print(f"{name}, asked for 90%: {before:.0%} before the change, and {after:.0%} after.")
