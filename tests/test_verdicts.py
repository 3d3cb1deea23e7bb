"""`evaluate` vouches only for what it measured."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import coverage, noisy_table, telling_table, visits

from sepset import ConformalClassifier, InputError, SplitConformalClassifier, evaluate

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
HOLDS = "The guarantee holds"
X, y = noisy_table(0, 600)


def trees(**options):
    return SplitConformalClassifier(ExtraTreesClassifier(20, random_state=0), **options)


def test_a_clean_table_is_vouched_for_with_what_was_measured():
    assert f"{HOLDS} here, for new rows drawn as this table's were" in str(evaluate(ConformalClassifier(), X, y))
    assert "for rows like those given" in str(evaluate(ConformalClassifier().fit(X, y), *noisy_table(1, 500)))


@pytest.mark.parametrize("n_rows", [12, 40])
def test_too_few_rows_to_tell(n_rows):
    for model in (ConformalClassifier(), ConformalClassifier().fit(X[100:], y[100:])):
        assert "too few rows to tell" in evaluate(model, X[:n_rows], y[:n_rows]).verdict[0]


@pytest.mark.parametrize("make", [ConformalClassifier, trees])
def test_subjects_are_held_out_whole_or_else_named(make):
    X, y = visits(0, 500)
    declared, unaware = evaluate(make(subject="patient"), X, y), evaluate(make(), X, y)
    assert f"{HOLDS} here, for new subjects" in str(declared)
    assert declared.coverage.size > unaware.coverage.size
    covered = declared.p_values[np.arange(len(y)), y] > 0.05 + 1e-9
    assert declared.coverage.rate == pytest.approx(X.assign(hit=covered).groupby("patient")["hit"].mean().mean())
    assert HOLDS not in str(unaware)
    assert "pass --subject 'patient'" in str(unaware)
    assert "gives the label away" not in str(declared) + str(unaware)


@pytest.mark.parametrize("options", [{"subject": "patient"}, {}])
def test_a_fitted_model_is_not_vouched_for_on_subjects_that_it_knows(options):
    X, y = visits(0, 900)
    model = ConformalClassifier(**options).fit(X[::2], y[::2])
    assert HOLDS not in str(evaluate(model, X[1::2], y[1::2]))
    assert HOLDS in str(evaluate(model, *visits(1, 500)))


def test_too_few_subjects_are_refused():
    with pytest.raises(InputError, match="3 subject"):
        evaluate(ConformalClassifier(subject="patient"), *visits(0, 3, most_visits=30))


def test_copies_stay_together_which_shows_what_keeping_them_costs():
    twice = np.r_[:600, :600]
    once, kept = (
        evaluate(trees(repeats=repeats, gaps="as_given"), X.iloc[twice], y[twice]) for repeats in ("once", "keep")
    )
    assert once.coverage.n_rows == 600
    assert "600 copies stayed" in once.method
    assert HOLDS in str(once)
    assert "Coverage is too low" in str(kept)


def test_rows_that_the_model_has_had_are_not_measured():
    model = ConformalClassifier().fit(X[:400], y[:400])
    mixed = evaluate(model, X[200:], y[200:])
    assert (mixed.coverage.n_rows, mixed.coverage.rate) == (200, coverage(model, X[400:], y[400:]))
    assert "had these very rows" in str(evaluate(model, X[:300], y[:300]))
    assert HOLDS not in str(evaluate(model, X[:300], y[:300]))


def test_a_running_number_is_named_unless_the_model_leaves_it_out():
    order = np.argsort(y, kind="stable")
    table = X.iloc[order].assign(id=range(600))
    assert HOLDS in str(evaluate(ConformalClassifier(), table, y[order]))
    words = str(evaluate(make_pipeline(StandardScaler(), trees()), table, y[order]))
    assert HOLDS not in words
    assert "'id', a running number" in words


@pytest.mark.parametrize("leak", [np.where(y, "closed", "open"), np.where(y, X["b"], np.nan), y * 10 + X["c"]])
def test_a_column_that_gives_the_label_away_is_named(leak):
    words = str(evaluate(ConformalClassifier(), X.assign(outcome=leak), y))
    assert "'outcome' gives the label away" in words
    assert HOLDS not in words


def test_a_column_that_is_merely_telling_gets_a_remark():
    X, y = telling_table(0, 1500)
    words = str(evaluate(ConformalClassifier(), X.drop(columns="dose"), y))
    assert HOLDS in words
    assert "Column 'key' nearly gives the label away" in words


def test_the_oddest_rows_are_the_least_typical():
    table = X.copy()
    table.loc[77] = -999.0
    oddest = evaluate(ConformalClassifier(), table, y).least_typical
    assert {row.name: row.typicality for row in oddest}[77] == oddest[0].typicality < 0.01


def test_equal_class_counts_do_not_make_rows_the_training_rows():
    y = np.tile(np.repeat([0, 1], [300, 200]), 2)
    scores = 1 / (1 + np.exp(1 - 2 * y - np.random.default_rng(0).normal(size=1000)))
    X = np.column_stack([1 - scores, scores])
    model = SplitConformalClassifier("precomputed").fit(X[:500], y[:500])
    assert "these very rows" not in str(evaluate(model, X[500:], y[500:]))
    assert "these very rows" in str(evaluate(model, X[499::-1], y[499::-1]))
