"""A model that is given a row at a time sorts seldom, and answers as one that sorts every time."""

import copy
import pickle

import numpy as np
import pytest
from tables import TREES, mixed_table, noisy_table, small_table

from sepset import ConformalClassifier, TableWarning
from sepset.fitted import plan, predictor
from sepset.ranking.exact import live, online, sorted_rows

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}


def steps(model, X, y, start):
    """Every way to take a step, in turn."""
    answers = []
    for i in range(start, len(y) - 3, 2):
        answers.append(model.predict_p(X[i : i + 3], random_state=i))
        answers.append(model.predict_set(X[i : i + 1], 0.8, random_state=i))
        if i % 3:
            answers.append(model.predict_online(X[i : i + 2], y[i : i + 2]))
        else:
            model.partial_fit(X[i : i + 1], y[i : i + 1]).partial_fit(X[i + 1 : i + 2], y[i + 1 : i + 2])
    return np.concatenate(answers)


@pytest.mark.parametrize(
    "options",
    [
        NB,
        {**NB, "per_class": True, "randomize": True},
        {**NB, "per_group": 3, "leave_one_out": False},
        {**NB, "measure": "signed_predictability", "gaps": "worst_case"},
        {"soft_model": TREES["chain"][0], "prior": 0},
        {"measure": "conflicts"},
        {},
    ],
)
@pytest.mark.parametrize("cap", [70, 10_000])
def test_steps_equal_those_of_a_model_that_sorts_every_time(monkeypatch, options, cap):
    X, y = small_table(5, 330, n_values=4) if options else mixed_table(0, 330)
    if options:
        X = X.astype(float)
        X[[140, 141, 200, 260], [0, 0, 3, 1]], X[[170, 230], 2], y[[7, 180, 215, 290]] = [7, 7, 8, 9], np.nan, 5
    monkeypatch.setattr(plan, "MOST_RANKED", cap)
    monkeypatch.setattr(live, "FEWEST_SPARE", 40)
    model = ConformalClassifier(**options).fit(X[:120], y[:120])
    quick = steps(copy.deepcopy(model), X, y, 120)
    monkeypatch.setattr(predictor.Predictor, "_take_live", lambda self, is_needed: None)
    np.testing.assert_allclose(quick, steps(model, X, y, 120), atol=1e-12)


def test_it_sorts_seldom(monkeypatch):
    sorts, sort = [], sorted_rows.SortedRows.of
    monkeypatch.setattr(online.SortedRows, "of", lambda *given: sorts.append(1) or sort(*given))
    X, y = noisy_table(0, 5300)
    steps(ConformalClassifier(**NB, numeric=list(X)).fit(X[:5000], y[:5000]), X, y, 5000)
    assert len(sorts) < 40  # in 300 steps


def test_a_loaded_model_that_only_predicts_online_sorts_seldom_too(monkeypatch):
    sorts, sort = [], sorted_rows.SortedRows.of
    monkeypatch.setattr(online.SortedRows, "of", lambda *given: sorts.append(1) or sort(*given))
    X, y = small_table(0, 500)
    model = pickle.loads(pickle.dumps(ConformalClassifier(**NB).fit(X[:200], y[:200])))
    for i in range(200, 500):
        model.predict_online(X[i : i + 1], y[i : i + 1])
    assert len(sorts) < 60


def test_the_model_before_a_step_stays_as_it_was_and_a_copy_goes_on_alike():
    X, y = small_table(0, 300)
    model = ConformalClassifier(**NB).fit(X[:200], y[:200]).partial_fit(X[200:201], y[200:201])
    before, expected = model.fitted_model(), model.predict_p(X[:5])
    other = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(steps(model, X, y, 201), steps(other, X, y, 201))
    np.testing.assert_array_equal(before.p_values(X[:5]), expected)


def test_a_single_row_that_is_given_again_is_still_noticed():
    X, y = noisy_table(0, 130)
    model = ConformalClassifier(**NB, numeric=list(X)).fit(X[:100], y[:100])
    for i in range(100, 130):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    with pytest.warns(TableWarning, match="already had"):
        assert model.partial_fit(X[120:121], y[120:121]).fitted_model().n_rows == 130
