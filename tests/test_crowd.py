"""What is inferred from workers' votes."""

import numpy as np
import pandas as pd
import pytest
from tables import blurred_table, crowd_votes

from sepset import ConformalClassifier, GuaranteeWarning, evaluate, labels_from_votes
from sepset.crowd import cells, inference, workers
from sepset.crowd.ballots import Ballots

pytestmark = pytest.mark.usefixtures("quick_terms")
COLUMNS = {"item": "item", "worker": "worker", "label": "label"}
NB = {"soft_model": "naive_bayes", "numeric": ["x0", "x1", "x2"]}


def slow_likelihoods(ballots, beliefs):
    """Each item's votes, judged by confusions that are counted afresh from the other items."""
    n_classes, votes = ballots.n_classes, list(zip(ballots.items, ballots.workers, ballots.labels, strict=True))

    def confusions(without=None):
        counts = np.zeros((ballots.n_workers, n_classes, n_classes))  # worker, true class, label
        for item, worker, label in votes:
            counts[worker, :, label] += beliefs[item] * (item != without)
        return counts

    everyone = confusions().sum(axis=0)
    accuracy = (everyone.trace() + workers.ACCURACY_PRIOR * workers.PRIOR_ACCURACY) / (
        len(votes) + workers.ACCURACY_PRIOR
    )
    even = np.where(np.eye(n_classes), accuracy, (1 - accuracy) / (n_classes - 1))

    def shrunk(counts, prior, worth):
        return (counts + worth * prior) / (counts.sum(axis=1, keepdims=True) + worth)

    def odds(hits, n_votes):
        return (hits + workers.SKILL_PRIOR * accuracy) / (n_votes - hits + workers.SKILL_PRIOR * (1 - accuracy))

    usual, likelihoods = shrunk(everyone, even, workers.CROWD_PRIOR).diagonal(), np.ones_like(beliefs)
    for item, worker, label in votes:
        counts = confusions(without=item)
        own, crowd = counts[worker], shrunk(counts.sum(axis=0), even, workers.CROWD_PRIOR)
        skill = odds(own.trace(), own.sum()) / odds(own.sum(axis=1) @ usual, own.sum())
        expected = crowd * np.where(np.eye(n_classes), skill, 1) / (1 + (skill - 1) * usual[:, None])
        likelihoods[item] *= shrunk(own, expected, workers.CONFUSION_PRIOR)[:, label]
    return likelihoods / likelihoods.max(axis=1, keepdims=True)


@pytest.mark.parametrize(("seed", "n_classes", "per_item"), [(0, 2, 1), (1, 3, 3), (2, 6, 5)])
def test_likelihoods_equal_those_of_confusions_counted_without_the_item(seed, n_classes, per_item):
    random = np.random.default_rng(seed)
    votes = crowd_votes(seed, random.integers(n_classes, size=25), n_classes, per_item).sample(frac=0.9, random_state=0)
    numbers, names = pd.factorize(votes["worker"])
    ballots = Ballots.of(
        votes["item"].to_numpy(), numbers, votes["label"].to_numpy(), np.full(25, -1), len(names), n_classes
    )
    beliefs = random.dirichlet(np.full(n_classes, 0.5), 25)
    np.testing.assert_allclose(workers.Workers(ballots).likelihoods(beliefs), slow_likelihoods(ballots, beliefs), 1e-9)


def truth_covered(chances, labels, y, error=0.1):
    """By the sets of a perfect model, if their threshold is the one at which the labels' probabilities are covered."""
    order = chances.ravel().argsort()
    threshold = chances.ravel()[order][np.searchsorted(np.ravel(labels)[order].cumsum(), error * len(y))]
    return np.mean(chances[np.arange(len(y)), y] >= threshold)


@pytest.fixture(scope="module")
def world(quick_terms):
    X, y, chances = blurred_table(0, 1500)
    votes = crowd_votes(0, y)
    return X, y, chances, votes, labels_from_votes(votes, X, **COLUMNS, details=True)


def test_the_truth_is_covered_at_the_level_and_no_more(world):
    _, y, chances, votes, details = world
    assert truth_covered(chances, details.labels, y) == pytest.approx(0.9, abs=0.02)
    assert truth_covered(chances, labels_from_votes(votes, **COLUMNS), y) > 0.94
    # The check can fail: these count the cells twice.
    twice = details.labels * chances
    assert truth_covered(chances, twice.div(twice.sum(axis=1), axis=0), y) < 0.885


def test_the_probabilities_are_as_sure_as_they_should_be(world):
    _, y, _, votes, details = world
    for labels in (details.labels.to_numpy(), labels_from_votes(votes, **COLUMNS).to_numpy()):
        assert labels.max(axis=1).mean() == pytest.approx(np.mean(labels.argmax(axis=1) == y), abs=0.03)


def test_fitted_sets_cover_the_truth_and_are_far_smaller_than_those_of_counts(world):
    X, y, _, votes, details = world
    X_new, y_new, _ = blurred_table(1, 4000)
    ours, of_counts, of_truth = (
        ConformalClassifier(0.9, **NB).fit(X, labels).predict_set(X_new)
        for labels in (details.labels, pd.crosstab(votes["item"], votes["label"]), y)
    )
    assert ours[np.arange(4000), y_new].mean() > 0.88
    assert ours.sum() < 1.05 * of_truth.sum() < 0.6 * of_counts.sum()


def test_each_workers_reliability_is_found(world):
    _, y, _, votes, details = world
    actual = (votes["label"] == y[votes["item"]]).groupby(votes["worker"]).mean()
    found = details.workers.set_index("worker")
    np.testing.assert_allclose(found["reliability"], actual[found.index], atol=0.03)
    np.testing.assert_allclose(found["by_chance"], 1 / 3, atol=0.02)
    assert found["votes"].to_dict() == votes["worker"].value_counts().to_dict()
    assert set(found.index[:2]) == {"w0", "w1"}
    assert "2 worker(s) do little better than guessing" in str(details)


def test_items_whose_votes_their_cells_contradict_are_listed():
    X, y, _ = blurred_table(0, 400, apart=5)
    seen = np.where(np.arange(400) % 80 == 0, (y + 1) % 3, y)
    found = labels_from_votes(crowd_votes(0, seen, knows=[1] * 5), X, **COLUMNS, details=True).contradicted
    assert sorted(found["item"]) == [0, 80, 160, 240, 320]
    assert (found["voted"] == seen[found["item"]]).all()
    assert (found["cells_say"] == y[found["item"]]).all()


def test_workers_who_err_where_the_cells_do_are_not_counted_twice(monkeypatch):
    X, y, chances = blurred_table(0, 1500, apart=1.3)
    random, items = np.random.default_rng(1), np.arange(1500).repeat(4)
    looks = (0.8 * np.eye(3)[y] + 0.9 * np.log(chances))[items]
    labels = (looks + random.gumbel(size=looks.shape)).argmax(axis=1)
    votes = pd.DataFrame({"item": items, "worker": np.arange(6000) % 7, "label": labels})
    assert truth_covered(chances, labels_from_votes(votes, X, **COLUMNS), y) > 0.87
    monkeypatch.setattr(inference, "shared_error", lambda *_: 0)
    assert truth_covered(chances, labels_from_votes(votes, X, **COLUMNS), y) < 0.8


def test_true_labels_show_a_shared_bias_and_mend_it():
    X, y, _ = blurred_table(0, 1200, apart=3)
    X_new, y_new, _ = blurred_table(1, 3000, apart=3)
    votes = crowd_votes(0, np.where(y == 0, 1, y))  # every worker takes class 0 for class 1
    known, model = dict(enumerate(y[:200])), ConformalClassifier(0.9, **NB)

    def coverage(labels):
        return model.fit(X, labels).predict_set(X_new)[np.arange(3000), y_new].mean()

    unchecked = labels_from_votes(votes, X, **COLUMNS)
    result = evaluate(ConformalClassifier(0.9, **NB), X, unchecked, truth=known)
    assert result.truth_coverage.is_short
    assert not result.coverage.is_short
    assert result.verdict[0].startswith("The given labels mislead")
    assert coverage(unchecked) < 0.85
    checked = labels_from_votes(votes, X, **COLUMNS, truth=known)
    assert (checked.to_numpy()[np.arange(200), y[:200]] == 1).all()
    assert coverage(checked) > 0.88


def test_true_labels_that_were_picked_never_overrule_the_other_items_votes():
    y = np.arange(600) % 2
    wrong = np.where(np.arange(600) < 100, 1 - y, y)
    votes = crowd_votes(0, wrong, 2, knows=[1] * 5)
    with pytest.warns(GuaranteeWarning, match="made less sure"):
        labels = labels_from_votes(votes, **COLUMNS, truth=dict(enumerate(y[:100]))).to_numpy()
    assert labels[np.arange(100, 600), y[100:]].min() > 0.49


@pytest.mark.parametrize(
    ("per_item", "knows", "cause"), [(1, [0.8] * 4, "No item has two"), (3, [0] * 4, "no more often")]
)
def test_votes_that_cannot_show_who_is_right_stay_as_they_are(per_item, knows, cause):
    X, y, _ = blurred_table(0, 300)
    votes = crowd_votes(0, y, per_item=per_item, knows=knows)
    with pytest.warns(GuaranteeWarning, match=cause):
        details = labels_from_votes(votes, X, **COLUMNS, details=True)
    np.testing.assert_allclose(details.labels, pd.crosstab(votes["item"], votes["label"], normalize="index"))
    assert details.workers["reliability"].isna().all()


def test_an_item_with_thousands_of_votes_does_not_underflow():
    votes = crowd_votes(0, [0, 1, 2], per_item=3000, knows=[0.9] * 3000)
    np.testing.assert_array_equal(labels_from_votes(votes, **COLUMNS), np.eye(3))


def test_a_fitted_model_reads_the_cells_of_a_small_batch(world):
    X, _, _, _, details = world
    model = ConformalClassifier(**NB).fit(X, details.labels)
    X_new, y_new, _ = blurred_table(2, 25)
    votes = crowd_votes(1, y_new)
    alone, helped = (labels_from_votes(votes, X_new, **COLUMNS, model=own) for own in (None, model))
    assert helped.to_numpy()[np.arange(25), y_new].mean() > alone.to_numpy()[np.arange(25), y_new].mean()
    assert model.partial_fit(X_new, helped).fitted_model().n_rows == 1525


def test_rows_beyond_those_taught_are_scored_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(cells, "MOST_TAUGHT", 150)
    X, y, _ = blurred_table(0, 1400, apart=4)
    X["doubt"] = [{"a": 0.5, "b": 0.5}] * 1400
    votes = crowd_votes(0, y)
    labels = labels_from_votes(votes, X, **COLUMNS)
    assert np.mean(labels.idxmax(axis=1) == y) > 0.98
    pd.testing.assert_frame_equal(labels, labels_from_votes(votes, X, **COLUMNS, n_jobs=2), check_exact=True)


def test_evaluate_says_what_it_could_not_check(world, tmp_path):
    X, _, _, _, details = world
    model = ConformalClassifier(0.9, **NB)
    result = evaluate(model, X, details.labels)
    assert (result.labels_are_true, result.truth_coverage) == (False, None)
    assert result.coverage.low < 0.9 < result.coverage.high
    assert result.verdict[0].startswith("Coverage of the truth could not be checked")
    result.save_report(tmp_path / "report.html")
    assert "held the true label" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_evaluate_measures_the_truth_where_it_is_known(world):
    X, y, _, _, details = world
    model = ConformalClassifier(0.9, **NB).fit(X[:700], details.labels[:700])
    X, labels, gold = X[700:], details.labels[700:], pd.Series(y, X.index)[700:].where(np.arange(800) % 2 == 0)
    covered = model.predict_set(X)[np.arange(800), y[700:]][::2].mean()
    for rows, truth in [(X, gold), (X, gold.dropna()[::-1]), (X, gold.tolist()), (X.assign(gold=gold), "gold")]:
        result = evaluate(model, rows, labels, truth=truth)
        assert (result.truth_coverage.n_rows, result.truth_coverage.rate) == (400, pytest.approx(covered))
    assert "sets held the true label" in result.verdict[0]
    assert any("where the probabilities expected" in line for line in result.verdict)
