"""Labels that stand for "no label"."""

import warnings
from pathlib import Path

import numpy as np
import pytest

from sepset import ConformalClassifier, SepsetWarning, load, read_table

NAIVE_BAYES = ("--soft-model", "naive_bayes")


def write_rows(path, labels, missing_value="", repeat_count=20):
    rows = enumerate(labels * repeat_count)
    Path(path).write_text(
        "x,y\n" + "".join(f"{index if index % 7 else missing_value},{label}\n" for index, label in rows)
    )
    return path


@pytest.mark.parametrize(
    ("labels", "missing_value", "expected"),
    [
        (["washed", "natural", "NA"], "NA", ["washed", "natural"]),
        (["washed", "natural", "NULL"], "NULL", ["washed", "natural"]),
        (["washed", "natural", "\\N"], "", ["washed", "natural"]),
        (["washed", "natural", "#N/A"], "", ["washed", "natural"]),
        (["washed", "natural", "NaN"], "", ["washed", "natural"]),
        (["TRUE", "FALSE", "NA"], "", ["TRUE", "FALSE"]),
        (["True", "False", "None"], "", ["True", "False"]),
        (["0", "1", "\\N"], "", [0, 1]),
        (["1.5", "2.5", "NA"], "", ["1.5", "2.5"]),
        (['"CA"', '"NY"', "NA"], "NA", ["CA", "NY"]),
    ],
)
def test_marker_is_a_missing_label(tmp_path, labels, missing_value, expected):
    with pytest.warns(SepsetWarning, match="Skipped 20 row.*is read as missing"):
        assert read_table(write_rows(tmp_path / "rows.csv", labels, missing_value), "y").y.to_list() == expected * 20


@pytest.mark.parametrize(
    ("labels", "missing_value", "expected_note"),
    [
        (["EMEA", "APAC", "NA"], "", None),
        (["ZA", "BW", "NA"], "NA", "'NA' is read as a class"),
        (["washed", "natural", "NA"], "", "'NA' is treated as a class"),
        (["mild", "severe", "None"], "NA", None),
        (["mild", "severe", "None"], "None", "'None' is read as a class"),
        (["1", "2", "none"], "", None),
    ],
)
def test_marker_is_a_class(sepset, labels, missing_value, expected_note):
    result = sepset("fit", write_rows("rows.csv", labels, missing_value), "--label", "y", "-o", "model", *NAIVE_BAYES)
    assert load("model").classes_.tolist() == sorted(labels)
    assert expected_note in result.err if expected_note else "a class" not in result.err
    assert "Skipped" not in sepset("update", "model", "rows.csv").err


def test_later_files_skip_markers_that_are_not_classes(sepset):
    sepset("fit", write_rows("rows.csv", ["a", "b"]), "--label", "y", "-o", "model", *NAIVE_BAYES)
    write_rows("later.csv", ["b", "NA", "a", "NULL"])
    for command in ("evaluate", "monitor", "update"):
        assert "Skipped 40 row(s)" in sepset(command, "model", "later.csv").err
    assert load("model").classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("class_sizes", "should_warn"),
    [
        ({-1: 80, 0: 10, 1: 10}, True),
        ({-1: 55, 0: 15, 1: 15, 2: 15}, True),
        ({"-1": 60, "cat": 20, "dog": 20}, True),
        ({-1: 90, 1: 10}, False),
        ({-1: 55, 0: 25, 1: 20}, False),
        ({-2: 10, -1: 70, 0: 10, 1: 10}, False),
    ],
)
def test_minus_one_as_most_labels_warns(class_sizes, should_warn):
    y = np.random.default_rng(0).permutation(np.repeat(list(class_sizes), list(class_sizes.values())))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ConformalClassifier(soft_model="naive_bayes").fit(np.random.default_rng(1).normal(size=(100, 2)), y)
    assert any("-1 to mark unlabeled" in str(warning.message) for warning in caught) == should_warn
