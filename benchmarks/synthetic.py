"""Seeded tables of any size and shape, whose labels depend on single columns and on pairs of them."""

import numpy as np
import pandas as pd


def make_table(n_rows, n_columns=12, n_classes=5, *, kind="text", n_values=None, seed=0):
    """`kind` is "text" or "numeric". Text columns have 3 to 20 values, unless `n_values` says otherwise."""
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 21, n_columns) if n_values is None else np.resize(n_values, n_columns)
    logits, columns, levels = np.zeros((n_rows, n_classes), np.float32), {}, []
    for j, size in enumerate(sizes):
        if kind == "numeric":
            values = random.normal(size=n_rows)
            level, size = np.digitize(values, [-1, -0.3, 0.3, 1]), 5
            effect = np.outer(values.astype(np.float32), random.normal(0, 0.6, n_classes)) if j < 12 else 0
        else:
            level = random.choice(size, n_rows, p=random.dirichlet(np.full(size, 3.0)))
            values = pd.Series([f"value_{j}_{v}" for v in range(size)]).take(level).array
            effect = random.normal(0, 0.6, (size, n_classes)).astype(np.float32)[level] if j < 12 else 0
        columns[f"column_{j}"] = values
        logits += effect
        if j < 8:
            levels.append(level % 20)
    for first, second in zip(levels[::2], levels[1::2], strict=False):
        logits += random.normal(0, 0.8, (20, 20, n_classes)).astype(np.float32)[first, second]
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return pd.DataFrame(columns), pd.Series([f"class_{k}" for k in range(n_classes)]).take(labels).reset_index(
        drop=True
    )


def make_work_table(n_rows, seed=0):
    """Prose, a date as text, a numeric code and a quantity with gaps, each of which says something of three classes."""
    random = np.random.default_rng(seed)
    words = np.array(["".join(letters) for letters in random.choice(list("aeioubcdfgklmnprst"), (2_000, 6))])
    chosen = random.zipf(1.3, (n_rows, 12)) % len(words)
    codes, amounts = random.integers(300, size=n_rows), random.normal(size=n_rows)
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(3 * 365 * 86_400, size=n_rows), "s")
    logits = random.normal(0, 0.4, (len(words), 3))[chosen].sum(axis=1) + random.normal(0, 0.8, (300, 3))[codes]
    logits += random.normal(0, 0.6, (7, 3))[times.weekday] + np.outer(amounts, [1, 0, -1])
    columns = {
        "remarks": [" ".join(own) for own in words[chosen]],
        "opened": times.astype(str),
        "branch": 1_000 + random.permutation(9_000)[codes],
        "amount": np.where(random.random(n_rows) < 0.15, np.nan, amounts.round(3)),
    }
    return pd.DataFrame(columns), pd.Series((logits + random.gumbel(size=logits.shape)).argmax(axis=1))


def make_scores(n_rows, seed=0):
    """A calibrated model's probabilities of two classes, and the labels."""
    random = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(random.normal(0, 3, n_rows)))
    return pd.DataFrame({"p_0": 1 - risk, "p_1": risk}), pd.Series(1 * (random.random(n_rows) < risk))
