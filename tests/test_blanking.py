"""New rows with cells that the training rows give no precedent for."""

import numpy as np
import pytest
from scipy.special import logsumexp
from tables import TREES, coverage, mixed_table, small_table, telling_table
from test_online import assert_equals_row_by_row
from test_validity import assert_super_uniform, swapped_p_values

from sepset import ConformalClassifier, InputError, explain, load
from sepset.encoding import vocabulary
from sepset.models.learned.imputer import Imputer
from sepset.uncertainty import blanking

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]

CHANGES = {
    "category goes blank": {"key": None},
    "category is renamed": {"key": "other"},
    "number goes blank": {"dose": np.nan},
    "number is in other units": {"dose": lambda X: 1000 * X["dose"] + 5000},
    "both": {"key": None, "dose": np.nan},
}


def with_gaps(X, share):
    """In the first row at least."""
    rows = np.arange(len(X)) < max(share * len(X), 1)
    return X.assign(key=X["key"].mask(rows), dose=X["dose"].mask(rows))


@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes", "numeric": ["dose", "echo"]}])
@pytest.mark.parametrize("share", [0, 0.05])
def test_coverage_holds_when_a_column_changes_and_would_not_without_blanking(monkeypatch, options, share):
    (X, y), (new, truth) = telling_table(0, 3000), telling_table(1, 1500)
    model = ConformalClassifier(0.9, **options).fit(with_gaps(X, share), y)
    for name, change in CHANGES.items():
        assert coverage(model, new.assign(**change), truth) > 0.86, name
        assert model.predict_set(new.assign(**change)).sum(axis=1).mean() < 2.5, name
    monkeypatch.setattr(blanking.Blanking, "protect", lambda *_: None)
    assert min(coverage(model, new.assign(**change), truth) for change in CHANGES.values()) < 0.8


@pytest.mark.parametrize(
    "options", [{}, {"per_class": True}, {"per_group": "hint"}, {"measure": "signed_predictability"}]
)
def test_strata_and_other_measures_are_covered_too(options):
    (X, y), (new, truth) = telling_table(0, 4000), telling_table(1, 2000)
    model = ConformalClassifier(0.9, numeric=["dose", "echo"], **options).fit(with_gaps(X, 0), y)
    blank = new.assign(key=None, dose=None)
    assert coverage(model, blank, truth) > 0.87
    assert not model.predict_set(blank).all()


def test_common_gaps_are_blanked_too_where_the_errors_gather_in_them(monkeypatch):
    (X, y), (new, truth) = telling_table(0, 3000), telling_table(1, 1500)
    X, blank = with_gaps(X, 0.15), new.assign(key=None, dose=None)
    assert coverage(ConformalClassifier(0.9).fit(X, y), blank, truth) > 0.86
    monkeypatch.setattr("sepset.fitted.hard_gaps.UNLIKELY", 0)
    assert coverage(ConformalClassifier(0.9).fit(X, y), blank, truth) < 0.7


def test_rows_with_a_precedent_are_ranked_as_recorded():
    (X, y), (new, _) = mixed_table(0, 800), mixed_table(1, 200)
    X, new = X.fillna({"size": 0}), new.fillna({"size": 0})  # those in `note` are common, and do no harm
    blank, worst = (ConformalClassifier(gaps=gaps).fit(X, y).predict_p(new) for gaps in ("blank", "worst_case"))
    np.testing.assert_array_equal(blank, worst)


@pytest.mark.parametrize("name", TREES)
def test_a_small_fixed_model_takes_the_larger_of_two_refits(name):
    X, y = small_table(0, 130)
    X = X.astype(float)
    X[0, 1], X[120:, 1] = np.nan, np.nan
    emptied, model = np.where([0, 1, 0, 0], np.nan, X), ConformalClassifier(soft_model=TREES[name][0])
    without = model.fit(emptied[:120], y[:120]).predict_p(emptied[120:])
    as_recorded = model.fit(np.nan_to_num(X[:120], nan=9), y[:120]).predict_p(np.nan_to_num(X[120:], nan=9))
    np.testing.assert_allclose(model.fit(X[:120], y[:120]).predict_p(X[120:]), np.maximum(without, as_recorded))


def test_a_large_naive_bayes_model_ranks_on_counts_that_leave_out_its_sample():
    X, y = small_table(0, 3040)
    X = X.astype(float)
    model = ConformalClassifier(soft_model="naive_bayes").fit(X[:3000], y[:3000])
    new = np.where([0, 1, 0, 0], np.nan, X[3000:])
    found = model.predict_p(new)
    ranked = model.fitted_model()._predictor._blanking._sample.view.positions
    counted = np.setdiff1d(np.arange(3000), ranked)
    frozen = ConformalClassifier(soft_model="naive_bayes").fit(X[counted][:, [0, 2, 3]], y[counted])

    def log_odds(rows):
        logs = np.log(frozen.predict_proba(rows[:, [0, 2, 3]]))
        return logs - np.column_stack([logsumexp(np.delete(logs, k, axis=1), axis=1) for k in range(3)])

    own = log_odds(X[ranked])[np.arange(len(ranked)), y[ranked]]
    without = (1 + (own <= log_odds(new)[:, :, None] + 1e-9).sum(axis=2)) / (len(ranked) + 1)
    model.fitted_model()._predictor._blankable[:] = False
    np.testing.assert_allclose(found, np.maximum(without, model.predict_p(new)))


def test_the_guess_is_the_regression_on_the_other_inputs():
    X, y = telling_table(0, 4000)
    model = ConformalClassifier().fit(X[["dose", "echo"]], y).fitted_model()
    inputs, codes = model.blueprint.soft_model.scorer.inputs, model.ranked_rows().codes
    block = inputs.read(codes, slice(0, 400))
    known, hidden = block.inputs.astype(float)
    Imputer.fit(block.inputs).filling(inputs, np.array([False, True])).fill(block)
    np.testing.assert_allclose(block.inputs[1], np.polyval(np.polyfit(known, hidden, 1), known), atol=0.02)
    nearest = np.abs(inputs.columns[1].bin_values[1:255, None] - block.inputs[1]).argmin(axis=0) + 1
    np.testing.assert_array_equal(block.levels[1], nearest)


@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes", "numeric": ["dose", "echo"]}])
def test_swapping_with_ranked_rows_that_have_no_precedent(options):
    X, y = telling_table(3, 90)
    X.loc[[3, 20, 41, 89], "dose"] = np.nan, 1e6, -50, np.nan
    X.loc[[7, 55, 70], "key"] = None, "odd", None
    assert_super_uniform(swapped_p_values(X, y, **options))


def test_answers_depend_on_neither_batch_nor_threads_nor_saving(tmp_path):
    (X, y), (new, _) = telling_table(0, 1500), telling_table(1, 600)
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.2)
    model = ConformalClassifier().fit(X, y)
    whole = model.predict_p(new)
    np.testing.assert_array_equal(model.predict_set(new), whole > 0.05 + 1e-9)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    np.testing.assert_array_equal(np.vstack([again.predict_p(new[i : i + 1]) for i in range(60)]), whole[:60])
    np.testing.assert_array_equal(again.set_params(n_jobs=3).predict_p(new[::-1])[::-1], whole)


@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes", "numeric": ["dose", "echo"]}])
def test_online_equals_row_by_row_while_gaps_become_common(options):
    X, y = telling_table(0, 190)
    X.loc[X.index[140::2], "dose"] = np.nan
    X.loc[[125, 130, 150], "key"] = "new"
    assert_equals_row_by_row(ConformalClassifier(**options).fit(X[:120], y[:120]), X[120:], y[120:])


def test_new_values_are_told_from_known_ones_where_there_are_too_many_to_list(monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_VALUES", 10)
    random = np.random.default_rng(0)
    shop = random.integers(100, size=3000)
    model = ConformalClassifier(soft_model="naive_bayes").fit({"shop": shop}, shop % 3)
    assert model.predict_set({"shop": np.arange(100)}).sum(axis=1).max() == 1
    assert coverage(model, {"shop": np.arange(100, 400)}, np.arange(100, 400) % 3) > 0.9


def test_a_row_with_a_gap_and_an_uncertain_cell_is_covered():
    (X, y), (new, truth) = telling_table(0, 2000), telling_table(1, 600)
    hints = [{"h0": 1 / 3, "h1": 1 / 3, "h2": 1 / 3}] * len(new)
    model = ConformalClassifier(0.9).fit(with_gaps(X, 0), y)
    assert coverage(model, new.assign(key=None, dose=None, hint=hints), truth) > 0.87


def test_the_worst_case_covers_gaps_that_hide_the_label_and_blanking_does_not():
    (X, y), (new, truth) = telling_table(0, 3000), telling_table(1, 4000)
    X, new = X[["key", "hint"]], new[["key", "hint"]]
    misleading = (new["hint"] != [f"h{label}" for label in truth]).to_numpy()
    blank, worst = (
        coverage(ConformalClassifier(0.8, gaps=gaps).fit(with_gaps(X.assign(dose=0), 0), y), rows, truth[misleading])
        for gaps in ("blank", "worst_case")
        for rows in [new[misleading].assign(key=None, dose=0)]
    )
    assert blank + 0.1 < worst


def test_explain_says_which_columns_were_blanked():
    X, y = telling_table(0, 400)
    assert "such cells as this row has in 'dose'" in str(explain(ConformalClassifier().fit(X, y), X.assign(dose=1e9)))


def test_an_unknown_way_with_gaps_is_refused():
    with pytest.raises(InputError, match="gaps must be one of 'blank', 'worst_case'"):
        ConformalClassifier(gaps="worst").fit(*telling_table(0, 40))
