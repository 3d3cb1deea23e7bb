"""Criteria, scorers and plots."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sepset import ConformalClassifier, InputError, metrics, plots
from sepset.datasets import make_led

P = np.array([[0.5, 0.1, 0.02], [0.3, 0.4, 0.2], [0.01, 0.02, 0.03], [0.6, 0.0, 0.0]])
Y = ["a", "c", "b", "b"]


@pytest.mark.parametrize(
    ("name", "by_row"),
    [
        ("multiple", [0, 1, 0, 0]),
        ("size", [1, 3, 0, 1]),
        ("unconfidence", [0.1, 0.3, 0.02, 0]),
        ("p_sum", [0.62, 0.9, 0.06, 0.6]),
        ("coverage", [1, 1, 0, 0]),
        ("observed_excess", [0, 2, 0, 1]),
        ("observed_multiple", [0, 1, 0, 1]),
        ("observed_fuzziness", [0.12, 0.7, 0.04, 0.6]),
        ("observed_unconfidence", [0.1, 0.4, 0.03, 0.6]),
    ],
)
def test_criteria_at_90_percent(name, by_row):
    assert metrics.by_name(name, Y, P, confidence_level=0.9) == pytest.approx(np.mean(by_row))
    np.testing.assert_allclose(metrics.by_name(name, Y, P, confidence_level=0.9, cumulative=True), np.cumsum(by_row))


def test_coverage_by_class_takes_sets_and_labels_never_seen():
    assert metrics.coverage_by_class(["a", "c", "z", "a"], P > 0.1, classes=["a", "b", "c"]) == {"a": 1, "c": 1, "z": 0}


def test_classes_are_never_guessed():
    with pytest.raises(InputError, match="3 columns and y has 2 classes"):
        metrics.coverage(["a", "c", "a", "a"], P)
    with pytest.raises(InputError, match="from 0 to 1"):
        metrics.size(P * 100)


def test_scorers_in_cross_validation_of_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(np.negative), ConformalClassifier(0.9, soft_model="naive_bayes"))
    scoring = {name: metrics.scorer(name) for name in ("coverage", "size")}
    scores = cross_validate(pipeline, *make_led(2000, random_state=0), scoring=scoring, error_score="raise")
    assert scores["test_coverage"].mean() == pytest.approx(0.9, abs=0.03)
    assert -3 < scores["test_size"].mean() < -1


def test_plots_draw_the_criteria():
    def last_line(plot, *arguments, **options):
        ax = Figure().add_subplot()
        assert plot(*arguments, ax=ax, label="$model", **options) is ax
        ax.figure.draw_without_rendering()
        return ax.get_lines()[-1].get_data()

    errors, observed = last_line(plots.validity, Y, P)
    np.testing.assert_allclose(
        observed[[10, 100, 200]], [1 - metrics.coverage(Y, P, 1 - e) for e in errors[[10, 100, 200]]]
    )
    np.testing.assert_allclose(last_line(plots.cumulative, P, "observed_fuzziness", y=Y)[1], [0.12, 0.82, 0.86, 1.46])
    for criterion in ("size", "multiple"):
        levels, heights = last_line(plots.size_against_level, P, criterion)
        np.testing.assert_allclose(
            heights, [metrics.by_name(criterion, Y, P, confidence_level=level) for level in levels]
        )
