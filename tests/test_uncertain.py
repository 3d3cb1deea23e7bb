"""Uncertain labels and cells."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from tables import coverage, small_table

from sepset import ConformalClassifier, GuaranteeWarning, InputError, SplitConformalClassifier, Structure
from sepset.datasets import make_led
from sepset.uncertainty.merging import Largest, Merge

pytestmark = pytest.mark.usefixtures("quick_terms")


class World:
    """Three classes, three columns that lean toward them, and readings that are right 70% of the time.

    `labels`, `cells` and `versions` hide a truth behind its exact distribution, given everything else recorded.
    """

    READING = 0.55 * np.eye(3) + 0.15
    LEAN = 0.6 * np.eye(3) + 0.4 / 3

    def __init__(self, seed, n_rows):
        self.random = np.random.default_rng(seed)
        self.y = self.random.integers(3, size=n_rows)
        self.X = np.column_stack([self.sample(self.LEAN[self.y]) for _ in range(3)])

    def sample(self, chances):
        return (self.random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    def posterior(self, truth, prior):
        chances = prior * self.READING[self.sample(self.READING[truth])]
        return chances / chances.sum(axis=1, keepdims=True)

    def labels(self):
        return self.posterior(self.y, self.LEAN[self.X].prod(axis=1))

    def cells(self, with_labels):
        prior = self.LEAN[self.y] if with_labels else self.LEAN[self.X[:, 1:]].prod(axis=1) @ self.LEAN
        X = self.X.astype(object)
        X[:, 0] = as_dicts(self.posterior(self.X[:, 0], prior))
        return X

    def versions(self, with_labels):
        rows = [
            (value, b, c, i, p) for i, (cell, b, c) in enumerate(self.cells(with_labels)) for value, p in cell.items()
        ]
        return pd.DataFrame(rows, columns=[0, 1, 2, "id", "p"])


def as_dicts(chances):
    return [dict(enumerate(row)) for row in chances.tolist()]


NB = {"soft_model": "naive_bayes"}
MODES = [
    NB,
    {**NB, "draws": 1, "randomize": True},
    {"draws": "auto"},
    {**NB, "merge": "added", "allowance": 0.05},
    {**NB, "per_class": True},
    {**NB, "per_group": 1, "measure": "signed_predictability"},
    {"soft_model": Structure([[0, 1, "y"], [2, "y"]], "y")},
    {"measure": "conflicts"},
    {"hard_model": "naive_bayes", "draws": 5},
    {},
]


@pytest.mark.parametrize("options", MODES, ids=str)
@pytest.mark.parametrize(
    "kind", ["labels", "training cells", "new cells", "all cells", "training versions", "new versions", "all versions"]
)
def test_the_hidden_truth_is_covered(kind, options):
    covered, sizes = [], []
    for seed in range(10):
        train, test = World(seed, 400), World(100 + seed, 300)
        model = ConformalClassifier(0.8, **{"draws": 10, "random_state": seed, **options})
        if kind == "labels":
            sets = model.fit(train.X, as_dicts(train.labels())).predict_set(test.X, random_state=0)
        else:
            # Training probabilities take the label into account, unless new rows are recorded in the same way.
            where, form = kind.split()
            hide = World.cells if form == "cells" else World.versions
            X = train.X if where == "new" else hide(train, with_labels=where == "training")
            X_new = test.X if where == "training" else hide(test, with_labels=False)
            if form == "versions":
                X = pd.DataFrame(X).assign(id=range(400), p=1) if where == "new" else X
                model.set_params(alternatives=("id", "p"))
            sets = model.fit(X, train.y.repeat(len(X) // 400)).predict_set(X_new, random_state=0)
            copies = sets.reshape(300, -1, 3)
            assert (copies == copies[:, :1]).all()
            sets = copies[:, 0]
        covered.append(sets[np.arange(300), test.y].mean())
        sizes.append(sets.sum(axis=1).mean())
    assert np.mean(covered) > 0.77
    assert np.mean(sizes) < 2.2


def test_a_new_cell_that_decides_the_label_keeps_its_unlikely_value_in_the_set():
    model = ConformalClassifier(**NB).fit([["a"], ["b"]] * 200, ["A", "B"] * 200)
    new = [[{"a": 0.9, "b": 0.1}], [{"a": 0.999, "b": 0.001}]]
    assert model.predict_set(new).tolist() == [[True, True], [True, False]]
    np.testing.assert_allclose(model.predict_p(new)[:, 1], [0.1 * 50 / 9, 0.001 * 50 / 9], atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(new), [[0.9, 0.1], [0.999, 0.001]], atol=0.01)


def test_new_cells_too_many_to_list_are_bounded_by_the_chance_left_over():
    X, y = make_led(3000, noise=0.02, random_state=0)
    X = np.hstack([X, X, X])
    model = ConformalClassifier(**NB).fit(X, y)
    for doubt, size in ((1e-4, 1), (0.4, 10)):
        sets = model.predict_set([[{cell: 1 - doubt, 1 - cell: doubt} for cell in [1, 0, 1, 1, 1, 0, 1] * 3]])
        assert sets[0, 2]
        assert sets.sum() == size


def test_one_randomised_draw_of_the_labels_is_exact():
    covered = []
    for seed in range(30):
        train, test = World(seed, 400), World(100 + seed, 1000)
        model = ConformalClassifier(0.8, **NB, randomize=True, random_state=seed)
        covered.append(coverage(model.fit(train.X, as_dicts(train.labels())), test.X, test.y, random_state=seed))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize(
    "options", [NB, {**NB, "per_class": True, "merge": "added", "allowance": 0.3}, {"hard_model": "naive_bayes"}]
)
def test_draws_equal_refitting_on_each_completion(options):
    world = World(0, 60)
    X, y = world.cells(True), world.y.astype(object)
    X[::2, 0], y[::3] = world.X[::2, 0], as_dicts(world.labels()[::3])
    model = ConformalClassifier(draws=7, classes=range(3), **options).fit(X, y)
    uncertain, value_of = model.fitted_model()._predictor.uncertain, model.fitted_model().summary.vocabulary.values[0]
    p_values, proba = [], []
    for draw in range(7):
        drawn, rows, labels = uncertain.drawn(draw), world.X.copy(), world.y.copy()
        rows[drawn.positions, 0] = [value_of[code] for code in drawn.codes[0].tolist()]
        labels[drawn.positions] = drawn.labels
        refit = ConformalClassifier(classes=range(3), **options).fit(rows, labels)
        p_values.append(refit.predict_p(world.X))
        proba.append(refit.predict_proba(world.X))
    p_values = np.sort(p_values, axis=0)
    expected = p_values[4] + 0.3 if "merge" in options else p_values[5] * 7 / 6
    np.testing.assert_allclose(model.predict_p(world.X), np.minimum(expected, 1))
    np.testing.assert_allclose(model.predict_proba(world.X), np.mean(proba, axis=0))
    np.testing.assert_array_equal(model.predict_set(world.X, 0.6), expected > 0.4 + 1e-9)


def test_the_papers_merge_takes_the_tenth_largest_of_1000():
    merge, values = Merge(1000, 0.01, "added", 1000), np.random.default_rng(0).random((1000, 4)) / 2
    largest = Largest((4,), merge.n_kept)
    for row in values:
        largest.add(row)
    np.testing.assert_array_equal(merge.merged(largest.least), np.sort(values, axis=0)[-10] + 0.01)


def test_options_are_drawn_at_their_probabilities_and_independently():
    X = [[{"a": 0.2, "b": 0.5, "c": 0.3}, {"a": 0.5, "b": 0.5}]] * 4000
    predictor = ConformalClassifier(**NB).fit(X, [0, 1] * 2000).fitted_model()._predictor
    names = predictor.summary.vocabulary.values[0]
    first, second, again = (
        pd.Series(codes).map(names)
        for codes in [*predictor.uncertain.drawn(0).codes, predictor.uncertain.drawn(1).codes[0]]
    )
    np.testing.assert_allclose(
        pd.crosstab(first, second, normalize=True), np.outer([0.2, 0.5, 0.3], [0.5, 0.5]), atol=0.025
    )
    assert (first == again).mean() == pytest.approx(0.38, abs=0.03)


def test_certain_data_pays_nothing_in_any_form():
    X, y = small_table(0, 200)
    expected, cells = ConformalClassifier().fit(X, y).predict_p(X), X.astype(object)
    cells[:, 0] = [{value: 1.0, 99: 0.0} for value in X[:, 0]]
    for labels in ([{label: 1} for label in y], pd.get_dummies(y), pd.DataFrame({"label": y})):
        np.testing.assert_array_equal(ConformalClassifier().fit(cells, labels).predict_p(cells), expected)
    single = pd.DataFrame(X).assign(id=range(200), p=1.0)
    model = ConformalClassifier(alternatives=("id", "p")).fit(single, y)
    np.testing.assert_array_equal(model.predict_p(single), expected)
    cells[7, 0] = {0: 0.5, 1: 0.5}
    np.testing.assert_array_equal(np.delete(model.predict_p(cells), 7, axis=0), np.delete(expected, 7, axis=0))


def test_forms_batches_threads_and_partial_fit_agree():
    world, new = World(0, 300), World(1, 50).cells(False)
    chances, X = world.labels(), world.cells(True)
    model = ConformalClassifier(**NB, draws=8, classes=range(3))
    expected = model.fit(X, as_dicts(chances)).predict_p(new)
    np.testing.assert_array_equal(np.vstack([model.predict_p(new[i : i + 5]) for i in range(0, 50, 5)]), expected)
    backwards = [dict(reversed(cell.items())) for cell in as_dicts(chances)]
    for labels in (backwards, pd.DataFrame(chances), pl.DataFrame(chances, schema=["0", "1", "2"]).to_struct()):
        np.testing.assert_array_equal(model.set_params(n_jobs=2).fit(X, labels).predict_p(new), expected)
    model.fit(X[:100], as_dicts(chances[:100])).partial_fit(X[100:], as_dicts(chances[100:]))
    np.testing.assert_array_equal(model.predict_p(new), expected)


def test_uncertain_quantities_and_uncertain_design_rows():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1500)
    size = np.round(random.normal(size=1500) + 3 * y, 1)
    X = pd.DataFrame({"size": [{value: 0.5, value + 0.1: 0.4, None: 0.1} for value in size]})
    model = ConformalClassifier(draws=5).fit(X[:1000], y[:1000])
    assert model.fitted_model()._predictor.uncertain.size == 1000 - len(
        model.design_rows_
    )  # design rows are completed once
    assert model.score(X[1000:], y[1000:]) > 0.9


def test_vote_counts_are_smoothed_and_score_takes_them():
    votes = pd.DataFrame({"cat": [3, 0] * 30, "dog": [1, 2] * 30, "eel": [0, np.nan] * 30})
    X = [["a"], ["b"]] * 30
    model = ConformalClassifier(**NB, vote_smoothing=3).fit(X, votes)
    assert model.classes_.tolist() == ["cat", "dog", "eel"]
    model.partial_fit([["a"]], pd.DataFrame({"cat": [1], "dog": [0]}))  # one vote, now that the model has had counts
    chances = model.fitted_model()._predictor.uncertain.sites.options.probabilities
    np.testing.assert_allclose(np.sort(chances[:3]), np.array([1, 2, 4]) / 7)
    np.testing.assert_allclose(np.sort(chances[-2:]), [1.5 / 4, 2.5 / 4])
    assert model.score(X, votes) == pytest.approx((0.75 + 1) / 2)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"a": -0.2, "b": 1.2}, "has a probability of -0.2"),
        ({"a": 0, "b": 0}, "has probabilities that add up to 0,"),
        ({}, "has probabilities that add up to 0,"),
        ({"a": 0.3, "b": 0.3}, "has probabilities that add up to 0.6"),
        ({"a": np.nan, "b": 1}, "has a probability of nan"),
        ({"a": "high"}, "has 'high' where a probability belongs"),
    ],
)
def test_bad_probabilities_are_named_by_row_and_column(cell, message):
    cells, model = ["a", {"a": 0.33, "b": 0.33, "c": 0.33}, cell], ConformalClassifier(**NB)
    with pytest.raises(InputError, match=f"Row 2 of column 'test' {message}"):
        model.fit(pd.DataFrame({"test": cells}), [0, 1, 0])
    with pytest.raises(InputError, match=f"Row 2 of column 'test' {message}"):
        model.fit(pd.DataFrame({"test": list("abc")}), [0, 1, 0]).predict(pd.DataFrame({"test": cells}))
    with pytest.raises(InputError, match=f"Row 2 of y {message}"):
        model.fit([[0]] * 3, cells)


def test_a_stated_voter_accuracy_gives_bayes_probabilities():
    votes = pd.DataFrame({"a": [2, 900], "b": [1, 0], "c": [0, 0]})
    model = ConformalClassifier(**NB, voter_accuracy=0.8).fit([[0], [1]], votes)
    likelihoods = np.array([0.1**3, 0.8 * 0.1**2, 0.8**2 * 0.1])
    np.testing.assert_allclose(
        np.sort(model.fitted_model()._predictor.uncertain.sites.options.probabilities), likelihoods / likelihoods.sum()
    )
    with pytest.raises(InputError, match="above 1 in 3"):
        model.set_params(voter_accuracy=0.3).fit([[0], [1]], votes)


def test_bad_votes_and_alternatives():
    model = ConformalClassifier(**NB)
    for column, message in (
        ([1, -1], "Row 1 of column 'b' of y is -1"),
        ([2, 0], "Row 1 of y is all zero"),
        ([0, 0.6], "Row 1 of y has prob"),
    ):
        with pytest.raises(InputError, match=message):
            model.fit([[0], [1]], pd.DataFrame({"a": [1, 0], "b": column}))
    X = pd.DataFrame({"x": [0, 1, 0], "id": ["p", "q", "q"], "p": [1, 0.5, 0.3]})
    with pytest.raises(
        InputError, match=r"Row 1 starts the example 'q', which in column 'p' has probabilities that add up to 0.8"
    ):
        model.set_params(alternatives=("id", "p")).fit(X, [0, 1, 1])


def test_an_allowance_above_the_error_rate_warns():
    world = World(0, 100)
    with pytest.warns(GuaranteeWarning, match="no p-value is below the allowance of 0.2"):
        assert (
            ConformalClassifier(**NB, merge="added").fit(world.X, as_dicts(world.labels())).predict_set(world.X).all()
        )


def test_memory_does_not_grow_with_the_draws():
    world, peaks = World(0, 3000), []
    X = world.cells(True)
    for draws in (2, 2, 100):
        tracemalloc.start()
        ConformalClassifier(**NB, draws=draws).fit(X, world.y).predict_p(world.X[:100])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_split_prediction_ranks_the_estimators_probabilities():
    X, y = make_led(700, random_state=0)
    X = X + np.random.default_rng(0).normal(0, 0.1, X.shape)
    model = SplitConformalClassifier(LogisticRegression()).fit(X[:600], y[:600])
    ranked = np.setdiff1d(np.arange(600), model.design_rows_)
    own = LogisticRegression().fit(X[model.design_rows_], y[model.design_rows_])
    scores = own.predict_proba(X[ranked])[np.arange(len(ranked)), y[ranked]]
    expected = (1 + (scores <= own.predict_proba(X[600:])[:, :, None]).sum(axis=2)) / (len(ranked) + 1)
    np.testing.assert_allclose(model.predict_p(X[600:]), expected)
    np.testing.assert_allclose(model.predict_proba(X[600:]), own.predict_proba(X[600:]))
    frozen = SplitConformalClassifier(FrozenEstimator(own)).fit(X[ranked], y[ranked])
    assert len(frozen.design_rows_) == 0
    np.testing.assert_allclose(frozen.predict_p(X[600:]), expected)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("per_class", [False, True])
def test_split_prediction_covers_uncertain_labels(estimator, per_class):
    covered = []
    for seed in range(10):
        train, test = World(seed, 800), World(100 + seed, 300)
        model = SplitConformalClassifier(estimator, 0.8, per_class=per_class, random_state=seed)
        covered.append(coverage(model.fit(train.X, pd.DataFrame(train.labels())), test.X, test.y))
    assert 0.77 < np.mean(covered) < 0.95
