"""False alarms on steady streams, and the delay after a change, beside crepes.

uv run --group benchmarks python benchmarks/monitoring.py
"""

import time

import numpy as np
from crepes import ConformalClassifier as CrepesClassifier
from crepes.martingales import CompositeMartingale, SimpleJumper
from sklearn.naive_bayes import BernoulliNB
from timing import row, spelled, table

from sepset import ConformalClassifier, monitor
from sepset.datasets import make_led
from sepset.jobs.martingale import JUMP_RATES

TRAINING, STEADY, CHANGE_AT, NOISE = 1000, 2000, 500, 0.05


def ours(X, y, X_stream, y_stream, seed):
    model = ConformalClassifier(soft_model="naive_bayes", random_state=seed).fit(X, y)
    return monitor(model, X_stream, y_stream).alarm_row


def without_labels(X, y, X_stream, y_stream, seed):
    return ours(X, y, X_stream, None, seed)


def crepes(X, y, X_stream, y_stream, seed):
    """Its semi-online p-values around naive Bayes, and its Simple Jumpers at the same rates."""
    cut, model = 3 * len(y) // 4, BernoulliNB()
    model.fit(X[:cut], y[:cut])
    calibrated = CrepesClassifier().fit(1 - model.predict_proba(X[cut:])[np.arange(len(y) - cut), y[cut:]])
    p_values = calibrated.predict_p_online(
        1 - model.predict_proba(X_stream), model.classes_, y_stream, all_classes=False, seed=seed
    )
    evidence = CompositeMartingale([SimpleJumper(J=rate) for rate in JUMP_RATES]).apply(np.ravel(p_values))
    return next(iter(np.flatnonzero(np.asarray(evidence) >= 100)), None)


def alarms(method, n_streams, later_noise):
    found, start = [], time.perf_counter()
    for seed in range(n_streams):
        random = np.random.default_rng(seed)
        parts = [
            make_led(size, noise=noise, random_state=random)
            for size, noise in ((TRAINING, NOISE), (CHANGE_AT, NOISE), (STEADY - CHANGE_AT, later_noise))
        ]
        found.append(
            method(*parts[0], np.vstack([parts[1][0], parts[2][0]]), np.hstack([parts[1][1], parts[2][1]]), seed)
        )
    return np.array([np.inf if alarm is None else alarm for alarm in found]), (time.perf_counter() - start) / n_streams


def main():
    table("", "false alarms", "noise doubles: median delay", "noise triples", "time per stream")
    methods = ("sepset", ours, 1000), ("sepset, without labels", without_labels, 1000), ("crepes", crepes, 200)
    for name, method, n_streams in methods:
        steady, duration = alarms(method, n_streams, NOISE)
        delays = (np.median(alarms(method, 100, factor * NOISE)[0]) - CHANGE_AT for factor in (2, 3))
        row(
            name,
            f"{np.isfinite(steady).sum()} in {n_streams:,} streams",
            *(f"{delay:.0f} rows" for delay in delays),
            spelled(duration),
        )


if __name__ == "__main__":
    main()
