"""Seeded tables for the tests."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from sepset import Structure

# Soft models on four columns, each with its (cluster, separator) columns written out for the reference.
TREES = {
    "naive_bayes": ("naive_bayes", [((c,), ()) for c in range(4)]),
    "exchangeable": ("exchangeable", [((0, 1, 2, 3), ())]),
    "chain": (
        Structure([[0, 1, "y"], [1, 2, "y"], [3, "y"]], label="y"),
        [((0, 1), ()), ((1, 2), (1,)), ((3,), ())],
    ),
    "partial": (Structure([[0, "y"], [1, "y"], [1, 2], [3]], label="y"), [((0,), ()), ((1,), ())]),
}


def small_table(seed, n_rows, n_classes=3, n_values=3):
    """Four columns of small integers that lean toward the label."""
    random = np.random.default_rng(seed)
    y = random.choice(n_classes, n_rows, p=random.dirichlet(np.full(n_classes, 2.0)))
    X = np.where(random.random((n_rows, 4)) < 0.5, y[:, None] % n_values, random.integers(n_values, size=(n_rows, 4)))
    return X, y


def mixed_table(seed, n_rows):
    """Text, numbers, gaps, an interaction and an ID."""
    random = np.random.default_rng(seed)
    colour, shape = random.integers(3, size=(2, n_rows))
    size = random.normal(size=n_rows)
    label = np.where(random.random(n_rows) < 0.9, (colour + shape + (size > 0.8)) % 3, random.integers(3, size=n_rows))
    X = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue"])[colour],
            "shape": np.array(["round", "flat", "tall"])[shape],
            "size": np.where(random.random(n_rows) < 0.1, np.nan, size),
            "shelf": random.integers(1, 4, size=n_rows),
            "note": np.where(
                random.random(n_rows) < 0.2, None, np.array(["ok", "worn"])[random.integers(2, size=n_rows)]
            ),
            "id": [f"item-{seed}-{i}" for i in range(n_rows)],
        }
    )
    return X, np.array(["keep", "mend", "scrap"])[label]


def telling_table(seed, n_rows):
    """A category and a number that each nearly settle the label, and a weak echo of each."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    key, hint = (np.where(random.random(n_rows) < sure, y, random.integers(3, size=n_rows)) for sure in (0.97, 0.5))
    dose = y + 0.2 * random.normal(size=n_rows)
    columns = {"key": np.array(["k0", "k1", "k2"])[key], "hint": np.array(["h0", "h1", "h2"])[hint]}
    return pd.DataFrame(columns | {"dose": dose, "echo": dose + 2 * random.normal(size=n_rows)}), y


def visits(seed, n_patients, most_visits=8):
    """Patients whose label never changes, and whose height and weight tell them apart but say nothing of it."""
    random = np.random.default_rng(seed)
    own = np.arange(n_patients).repeat(random.integers(1, most_visits + 1, n_patients))
    y = random.integers(3, size=n_patients)[own]
    height, weight = random.normal(size=(2, n_patients))[:, own] + 0.01 * random.normal(size=(2, len(own)))
    columns = {"height": height, "weight": weight, "marker": y + random.normal(size=len(own))}
    return pd.DataFrame({"patient": own + 10_000 * seed} | columns), y


def noisy_table(seed, n_rows):
    """Six measurements that say little, so that a model gains much by learning rows by heart."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 6)).round(3), columns=list("abcdef"))
    return X, (X["a"] + 2 * random.normal(size=n_rows) > 0).to_numpy().astype(int)


def coverage(model, X, y, **options):
    return model.predict_set(X, **options)[np.arange(len(y)), np.searchsorted(model.classes_, y)].mean()


MOODS = [["awful", "broken", "refund"], ["fine", "average", "okay"], ["superb", "lovely", "recommend"]]
FILLER = ["the", "it", "was", "and", "parcel", "came", "on", "time", "with", "a", "box", "of", "my", "order", "really"]


def reviews(seed, n_rows):
    """Prose in which two words lean toward the label, and a column that says little."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    moods = np.where(random.random((n_rows, 2)) < 0.9, y[:, None], random.integers(3, size=(n_rows, 2)))
    words = np.column_stack(
        [random.choice(FILLER, (n_rows, 8)), np.array(MOODS)[moods, random.integers(3, size=moods.shape)]]
    )
    texts = [" ".join(own).capitalize() + "." for own in random.permuted(words, axis=1)]
    return pd.DataFrame({"review": texts, "price": y + 3 * random.normal(size=n_rows)}), y


def bookings(seed, n_rows, start="2021-01-01", n_days=730):
    """Times whose weekday and hour decide the label, and a column that says little."""
    random = np.random.default_rng(seed)
    placed = pd.Timestamp(start) + pd.to_timedelta(np.sort(random.integers(n_days * 86_400, size=n_rows)), "s")
    y = np.where(placed.day_of_week >= 5, 2, placed.hour >= 12)
    y = np.where(random.random(n_rows) < 0.96, y, random.integers(3, size=n_rows))
    return pd.DataFrame({"placed": placed, "price": y + 3 * random.normal(size=n_rows)}), y


def false_labels(model, X, y):
    return model.predict_set(X).sum(axis=1).mean() - coverage(model, X, y)


def crowd_votes(seed, seen, n_classes=3, per_item=3, knows=(0, 0, 0.6, 0.7, 0.7, 0.8, 0.8, 0.9)):
    """A row per vote. Each worker gives the `seen` label at the rate that they know it, and else answers at random."""
    random, knows = np.random.default_rng([seed, 1]), np.array(knows)
    workers = random.random((len(seen), len(knows))).argsort(axis=1)[:, :per_item].ravel()
    items = np.arange(len(seen)).repeat(per_item)
    guesses = random.integers(n_classes, size=len(items))
    labels = np.where(random.random(len(items)) < knows[workers], np.asarray(seen)[items], guesses)
    return pd.DataFrame({"item": items, "worker": [f"w{worker}" for worker in workers], "label": labels})


def blurred_table(seed, n_rows, n_classes=3, apart=2.0):
    """Numbers around a mean for each class, with the classes' true probabilities."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    cells = apart * np.eye(n_classes)[y] + random.normal(size=(n_rows, n_classes))
    odds = np.exp(apart * cells)
    return pd.DataFrame(cells).add_prefix("x"), y, odds / odds.sum(axis=1, keepdims=True)


def wandering(seed, n_rows):
    """The label says whether a price has just risen, which its level alone cannot tell."""
    random = np.random.default_rng(seed)
    steps = random.normal(size=n_rows)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows), "h")
    X = pd.DataFrame({"price": steps.cumsum(), "shop": random.choice(["a", "b", None], n_rows), "placed": placed})
    return X, np.where(steps + 0.3 * random.normal(size=n_rows) > 0, "up", "down")


LABELS = np.array(["bad", "fair", "good"])


def scored(seed, n_rows):
    """Probabilities that are right in the north, and far too sure in the south."""
    random = np.random.default_rng(seed)
    log_odds, is_south = random.normal(0, 2.5, (n_rows, 3)), random.random(n_rows) < 0.25
    y = LABELS[(log_odds * np.where(is_south, 0.2, 1)[:, None] + random.gumbel(size=(n_rows, 3))).argmax(axis=1)]
    X = pd.DataFrame(softmax(log_odds, axis=1), columns=[f"p_{label}" for label in LABELS])
    return X.assign(id=np.arange(n_rows), region=np.where(is_south, "south", "north")), y
