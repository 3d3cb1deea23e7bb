"""Privileged columns, and cells that only new rows lack."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import TREES, coverage, mixed_table, small_table

from sepset import ConformalClassifier, InputError
from sepset.uncertainty import completions

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.GuaranteeWarning"), pytest.mark.usefixtures("quick_terms")]


@pytest.mark.parametrize(
    "options", [{}, {"soft_model": "naive_bayes"}, {"hard_model": TREES["chain"][0]}, {"measure": "conflicts"}]
)
def test_a_missing_cell_takes_the_largest_p_value_of_its_completions(options):
    X, y = small_table(0, 310)
    model, new = ConformalClassifier(gaps="worst_case", **options).fit(X[:300], y[:300]), X[300:].astype(float)
    filled = []
    for new[:, 1], new[:, 2] in itertools.product([0, 1, 2, 77], repeat=2):
        filled.append(model.predict_p(new))
    new[:, 1:3] = np.nan
    np.testing.assert_allclose(model.predict_p(new), np.max(filled, axis=0))
    np.testing.assert_array_equal(model.predict_set(new, 0.8), np.max(filled, axis=0) > 0.2 + 1e-9)


def assert_bound_holds(model, new):
    exact = model.predict_p(new)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(completions, "MOST_COMPLETIONS", 0)
        bound = model.predict_p(new)
    assert (exact <= bound + 1e-12).all()
    return exact, bound


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([8, 40, 600]),
    st.sets(st.integers(0, 3), min_size=1, max_size=3),
    st.fixed_dictionaries(
        {
            "soft_model": st.sampled_from(["auto", *(model for model, _ in TREES.values())]),
            "prior": st.sampled_from([0, 0.1, 1]),
            "leave_one_out": st.booleans(),
            "per_class": st.booleans(),
        }
    ),
)
def test_the_bound_is_above_enumeration(seed, n_rows, absent, options):
    X, y = small_table(seed, n_rows + 20)
    new = X[n_rows:].astype(float)
    new[0], new[:, list(absent)] = 9, np.nan
    assert_bound_holds(ConformalClassifier(gaps="worst_case", **options).fit(X[:n_rows], y[:n_rows]), new)


@pytest.mark.parametrize("absent", [["size"], ["size", "colour"]])
def test_the_bound_allows_for_frozen_terms(absent):
    X, y = mixed_table(0, 1100)
    X["size"] = X["size"].fillna(0)
    model = ConformalClassifier(gaps="worst_case").fit(X[:1000], y[:1000])
    assert_bound_holds(model, X[1000:].assign(**dict.fromkeys(absent)))


@pytest.mark.parametrize("soft_model", ["naive_bayes", "auto"])
def test_twenty_absent_columns_still_give_small_sets(soft_model):
    random = np.random.default_rng(0)
    y = random.integers(4, size=9000)
    X = pd.DataFrame(random.integers(3, size=(9000, 24)))
    X.iloc[:, :4] = np.where(random.random((9000, 4)) < 0.8, y[:, None], X.iloc[:, :4])
    model = ConformalClassifier(soft_model=soft_model, privileged=range(4, 24)).fit(X[:8000], y[:8000])
    assert coverage(model, X.iloc[8000:, :4], y[8000:]) > 0.95
    assert model.predict_set(X.iloc[8000:, :4]).sum(axis=1).mean() < 2


@pytest.mark.parametrize("column", ["colour", "size"])
def test_a_column_that_is_empty_only_in_new_rows_keeps_coverage(column):
    X, y = mixed_table(0, 4000)
    X["size"] = X["size"].fillna(0)
    assert coverage(ConformalClassifier(0.9).fit(X[:3000], y[:3000]), X[3000:].assign(**{column: None}), y[3000:]) > 0.9


def test_a_privileged_column_is_completed_though_training_had_gaps():
    X, y = mixed_table(0, 2000)
    X.loc[::50, "colour"] = None
    model, new = ConformalClassifier(0.9, privileged=["colour"]).fit(X[:1500], y[:1500]), X[1500:].fillna({"size": 0})
    absent = model.predict_p(new.drop(columns="colour"))
    np.testing.assert_array_equal(model.predict_p(new.assign(colour=None)), absent)
    assert (absent >= model.predict_p(new)).all()
    assert coverage(model, new.drop(columns="colour"), y[1500:]) > 0.9


@pytest.mark.parametrize("prior", [0, 1])
def test_probabilities_do_without_the_tables_of_an_absent_privileged_column(prior):
    X, y = small_table(0, 200)
    model = ConformalClassifier(soft_model="naive_bayes", privileged=[3], prior=prior).fit(X, y)
    without = ConformalClassifier(soft_model="naive_bayes", prior=prior).fit(X[:, :3], y)
    np.testing.assert_allclose(model.predict_proba(X[:, :3]), without.predict_proba(X[:, :3]))
    assert model.predict_frame(X[:, :3])["prediction"].tolist() == without.predict(X[:, :3]).tolist()


def test_a_missing_group_rules_nothing_out_and_a_privileged_one_is_refused():
    X, y = small_table(0, 300)
    assert ConformalClassifier(per_group=0).fit(X, y).predict_set([[None, 0, 0, 0]]).all()
    with pytest.raises(InputError, match="cannot be privileged"):
        ConformalClassifier(per_group=0, privileged=[0]).fit(X, y)
