"""The boosted term against LightGBM's own predictions, and the trees that stand in for blanked columns."""

import builtins
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tables import coverage, false_labels
from test_terms import lesson_from

from sepset import ConformalClassifier, SepsetWarning, load
from sepset.models.learned import contrasts, stand_in
from sepset.models.learned.terms import boosted
from sepset.models.learned.terms.boosted import Boosted
from sepset.models.learned.trees import tree_inputs


def steps(seed, n_rows, n_classes=3):
    """Sharp interactions of two numbers and a category, with gaps that go with high values."""
    random = np.random.default_rng(seed)
    (depth, width), kind = random.random((2, n_rows)), random.integers(6, size=n_rows)
    y = ((depth > 0.37).astype(int) + (width > 0.81) + (kind == 4)) % n_classes
    y = np.where(random.random(n_rows) < 0.97, y, random.integers(n_classes, size=n_rows))
    depth[(depth > 0.5) & (random.random(n_rows) < 0.4)] = np.nan
    width[(width < 0.5) & (random.random(n_rows) < 0.4)] = np.nan
    return pd.DataFrame({"depth": depth, "width": width, "kind": np.array(list("abcdef"))[kind]}), y


@pytest.mark.parametrize("n_classes", [2, 3, 5])  # with 5, some classes have little but noise, and trees of one leaf
def test_both_ways_through_the_trees_give_lightgbms_scores(n_classes):
    lesson = lesson_from(*steps(0, 2500, n_classes))
    X = tree_inputs(lesson)
    trees, booster = boosted.grow(lesson, X, lesson.folds == 0, n_rounds=20)
    swept = boosted.votes_of(trees, lesson.rows.levels, n_classes)
    np.testing.assert_array_equal(swept, trees.total_votes(lesson.rows.levels, n_classes))
    expected = booster.predict(X.astype(np.float32), raw_score=True)
    np.testing.assert_allclose(swept.T, np.outer(expected, [0, 1]) if n_classes == 2 else expected, atol=1e-4)


def test_the_trees_do_not_depend_on_threads():
    lesson = lesson_from(*steps(0, 800))
    (one, _), (three, _) = (Boosted.fit(replace(lesson, threads=threads)) for threads in (1, 3))
    np.testing.assert_equal(one.trees, three.trees)


def test_the_trees_follow_a_small_difference_between_two_large_numbers(monkeypatch):
    random = np.random.default_rng(0)
    start, length = 1000 * random.random(3000), 60 * random.random(3000)
    lesson = lesson_from(pd.DataFrame({"start": start, "end": start + length}), (length // 20).astype(int))
    term, with_contrasts = Boosted.fit(lesson)
    monkeypatch.setattr(contrasts, "MOST_KEPT", 0)
    errors = [(scores.argmax(axis=0) != lesson.labels).mean() for scores in (with_contrasts, Boosted.fit(lesson)[1])]
    assert len(term.contrasts.pairs) == 1
    assert errors[0] < 0.7 * errors[1]


def test_without_openmp_the_model_does_without_them_and_says_how_to_get_it(monkeypatch):
    def importing(name, *arguments, real=builtins.__import__):
        if name == "lightgbm":
            raise OSError("Library not loaded: libomp.dylib")
        return real(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", importing)
    with pytest.warns(SepsetWarning, match="brew install libomp"):
        model = ConformalClassifier(0.9).fit(*steps(0, 800))
    assert coverage(model, *steps(1, 1000)) > 0.85


def weighed(seed, n_rows):
    """A weight settles the species. Without it, the plot leaves two whose weights lie far apart."""
    random = np.random.default_rng(seed)
    plot = random.integers(4, size=n_rows)
    y = np.where(
        random.random(n_rows) < 0.97, plot + 4 * random.integers(2, size=n_rows), random.integers(8, size=n_rows)
    )
    weight = np.where(random.random(n_rows) < 0.05, np.nan, y + 0.1 * random.normal(size=n_rows))
    return pd.DataFrame({"plot": plot, "weight": weight}), y


def test_a_stand_in_makes_blanked_sets_smaller_and_keeps_them_valid(monkeypatch, tmp_path):
    (X, y), (new, truth) = weighed(0, 3000), weighed(1, 2000)
    model, new = ConformalClassifier(0.9, repeats="keep").fit(X, y), new.assign(weight=None)
    monkeypatch.setattr(stand_in, "WORTHWHILE_HARM", 2)
    guessing = ConformalClassifier(0.9, repeats="keep").fit(X, y)
    model.save(tmp_path / "model")
    with pytest.warns(SepsetWarning, match="has gaps in 100%"):
        sets = [(coverage(own, new, truth), false_labels(own, new, truth)) for own in (model, guessing)]
    assert sets[0][0] > 0.86
    assert sets[0][1] < min(1.2, 0.8 * sets[1][1])
    np.testing.assert_array_equal([load(tmp_path / "model").predict_p(new[:1])[0]], model.predict_p(new[:4])[:1])
