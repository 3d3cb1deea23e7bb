"""What `explain` says of the whole model: columns, pushes, dates and words."""

import re

import numpy as np
import pandas as pd
import pytest
from tables import MOODS, bookings, reviews

from sepset import ConformalClassifier, explain
from sepset.encoding.derived.calendar import CYCLES
from sepset.jobs.quantity_words import cycle_in_words, quantity_in_words

pytestmark = pytest.mark.usefixtures("quick_terms")


def test_the_columns_that_matter_come_first_though_no_table_shows_them():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(2000, 5)), columns=list("abcde"))
    columns = explain(ConformalClassifier().fit(X, X["b"] * X["d"] > 0)).columns
    assert {name for name, _ in columns[:2]} == {"b", "d"}
    assert sum(share for _, share in columns[:2]) > 0.8
    assert sum(share for _, share in columns) == pytest.approx(1)


def test_pushes_add_up_to_the_rows_probability_and_name_its_words():
    X, y = reviews(0, 1200)
    model, row = ConformalClassifier().fit(X, y), {"review": "The box was superb, and really lovely.", "price": 1.5}
    ranked = X.drop(index=model.design_rows_)
    pushes, beside_average = (
        explain(model, row).pushes,
        model.predict_proba(row)[0] - model.predict_proba(ranked).mean(0),
    )
    np.testing.assert_allclose([sum(push.effect for push in pushes[k]) for k in range(3)], beside_average, atol=0.02)
    for label, sign in ((2, 1), (0, -1)):
        strongest = pushes[label][0]
        assert strongest.column == "review"
        assert sign * strongest.effect > 0.2
        assert set(strongest.words[:2]) == {"superb", "lovely"}
    assert [push.column for push in explain(model, row | {"price": None}).pushes[0]] == ["review"]
    assert explain(model, row) == explain(model, row)
    assert "training rows with review" not in str(explain(model, row))
    assert [set(words[:3]) for words in explain(model).telling_words["review"].values()] == list(map(set, MOODS))


def test_dates_are_shown_as_dates_and_counts_rest_on_enough_rows():
    X, y = bookings(0, 1500)
    model = ConformalClassifier().fit(X, y)
    result = explain(model, {"placed": "2021-03-06 09:30", "price": 0})
    assert result.pushes[2][0].cell == "placed=2021-03-06 09:30:00 (Saturday)"
    assert "placed on " in str(result)
    assert not re.search(r"e\+\d", str(result))
    assert min(reason.total for label in result.labels for reason in label.reasons) >= 20


def test_the_counts_by_a_date_are_true():
    X, y = bookings(0, 900)
    X = X[["placed"]].assign(placed=X["placed"].dt.normalize())
    model = ConformalClassifier(soft_model="naive_bayes", numeric=["placed"], repeats="keep").fit(X, y)
    (reason,) = explain(model, X, row=450).labels[0].reasons
    first, last = re.fullmatch(r"placed after ([-\d]{10}) up to ([-\d]{10})", reason.conditions).groups()
    assert reason.total == X["placed"].between(first, last, "right").sum()


def test_times_in_words():
    assert quantity_in_words(34_200, "time of day") == "09:30"
    assert quantity_in_words(-90_000, "duration") == "-1 day, 1:00:00"
    assert quantity_in_words(1e300, "date") == "1e+300"
    ends = [(None, 8.5), (4.5, None), (13.5, 14.5), (30.5, 75.5)]
    assert [cycle_in_words(*own, cycle) for own, cycle in zip(ends, CYCLES, strict=True)] == [
        "timed up to 08:30", "on Saturday to Sunday", "on day 15", "on 1 Feb to 14 Mar"
    ]  # fmt: skip
