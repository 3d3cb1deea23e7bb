"""Structures, their junction trees, and network files."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from tables import small_table

from sepset import ConformalClassifier, InputError, Structure

BIF = """network clinic { }
variable age { type discrete [ 2 ] { <40, 40 or more }; }
variable illness { type discrete [ 2 ] { flu/cold, none (so far) }; }
variable cough { type discrete [ 2 ] { yes, no }; }
variable weather { type discrete [ 2 ] { "wet day", "dry day" }; }
probability ( age ) { table 0.5, 0.5; }
probability ( weather ) { table 0.5, 0.5; }
probability ( illness | age ) {
  (<40) 0.2, 0.8;
  (40 or more) 0.4, 0.6;
}
probability ( cough | illness, age ) {
  (flu/cold, <40) 0.9, 0.1;
  (flu/cold, 40 or more) 0.8, 0.2;
  (none (so far), <40) 0.1, 0.9;
  (none (so far), 40 or more) 0.2, 0.8;
}
"""
CLINIC = Structure([["age", "illness"], ["age", "illness", "cough"], ["weather"]], label="illness")


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sets(st.integers(0, 8), min_size=1, max_size=4), min_size=1, max_size=9))
def test_any_clusters_get_a_junction_tree(clusters):
    label = min(clusters[0])
    tree = Structure(clusters, label).junction_tree
    bags = list(map(set, tree.clusters))
    assert label in bags[0]
    assert all(any(cluster <= bag for bag in bags) for cluster in clusters)
    assert not any(a <= b for a, b in itertools.permutations(bags, 2))
    for i in range(1, len(bags)):  # the running intersection property
        assert bags[i] & set.union(*bags[:i]) == set(tree.separator(i))
    assert Structure(clusters[::-1], label).junction_tree == tree


def test_clusters_that_have_a_tree_are_kept_and_a_ring_is_triangulated():
    chain = [{"a", "b", "y"}, {"b", "c", "y"}, {"c", "d"}, {"e"}]
    assert sorted(map(sorted, Structure(chain, "y").junction_tree.clusters)) == sorted(map(sorted, chain))
    ring = Structure([["a", "b"], ["b", "c"], ["c", "y"], ["y", "a"]], "y")
    assert list(map(len, ring.junction_tree.clusters)) == [3, 3]


def test_edges_marry_parents():
    structure = Structure.from_edges([("a", "c"), ("y", "c"), ("d", "e")], label="y")
    assert sorted(map(sorted, structure.junction_tree.clusters)) == [["a", "c", "y"], ["d", "e"]]


def test_a_star_of_pairs_is_naive_bayes():
    X, y = small_table(0, 60)
    star = Structure.from_edges([("y", column) for column in range(4)], label="y")
    expected = ConformalClassifier(soft_model="naive_bayes").fit(X, y).predict_p(X)
    np.testing.assert_array_equal(ConformalClassifier(soft_model=star).fit(X, y).predict_p(X), expected)


def test_a_label_that_depends_on_nothing():
    X, y = small_table(0, 60)
    for option in ("soft_model", "hard_model"):
        proba = ConformalClassifier(**{option: Structure([["y"], [0, 1]], "y")}).fit(X, y).predict_proba(X)
        np.testing.assert_allclose(proba, np.tile((np.bincount(y) + 1) / 63, (60, 1)))


@pytest.mark.parametrize("suffix", [".bif", ".bifxml", ".net"])
def test_network_files(tmp_path, suffix):
    pyagrum = pytest.importorskip("pyagrum")
    path = tmp_path / f"clinic{suffix}"
    if suffix == ".bif":
        path.write_text(BIF)
    else:
        pyagrum.saveBN(pyagrum.fastBN("age->illness->cough<-age;weather"), str(path))
    structure = Structure.from_network(path, "illness")
    assert structure.junction_tree == CLINIC.junction_tree
    X = pd.DataFrame({"age": ["<40", "40 or more"] * 20, "cough": ["yes", "no"] * 20, "weather": "wet day"})
    assert ConformalClassifier(hard_model=structure).fit(X, X["cough"]).score(X, X["cough"]) == 1
    text = path.read_text()
    for cut in range(0, len(text) - 15, 7):
        path.write_text(text[:cut])
        with pytest.raises(InputError, match="cut short"):
            Structure.from_network(path, "illness")


def test_bad_structures_get_one_clear_error(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cycle, 'a' -> 'b' -> 'y' -> 'a'"):
        Structure.from_edges([("a", "b"), ("b", "y"), ("y", "a")], "y")
    with pytest.raises(InputError, match=r"label 'Illness' is not in the structure. Did you mean 'illness'\?"):
        Structure(CLINIC.clusters, "Illness")
    with pytest.raises(InputError, match="must be a list of names"):
        Structure(["age", "illness"], "illness")
    with pytest.raises(InputError, match=r"must be a \(parent, child\) pair"):
        Structure.from_edges(["ab"], "a")
    with pytest.raises(InputError, match="hard_model names 'weather', which is not a column"):
        ConformalClassifier(hard_model=CLINIC).fit(pd.DataFrame({"age": [1], "cough": [1]}), [0])
    with pytest.raises(InputError, match="no such file"):
        Structure.from_network(tmp_path / "clinic.bif", "illness")
    (tmp_path / "clinic.bif").write_text(BIF)
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    with pytest.raises(InputError, match=r"needs pyAgrum.*\[networks\]"):
        Structure.from_network(tmp_path / "clinic.bif", "illness")


def test_a_structure_prints_and_draws_its_tree():
    assert str(CLINIC).splitlines()[1:] == ["* age, cough, illness", "  - weather  []"]
    ax = Figure().add_subplot()
    assert CLINIC.draw(ax) is ax
    assert {"age, cough, illness", "weather"} <= {text.get_text() for text in ax.texts}


def test_variables_may_be_quoted_numeric_or_accented(tmp_path):
    text = BIF.replace("variable age", 'variable "age (years)"').replace(" age )", ' "age (years)" )')
    (tmp_path / "n.bif").write_text(text.replace("cough", "toux_sèche").replace("weather", "12"), encoding="utf-8")
    clusters = [["age (years)", "illness", "toux_sèche"], ["age (years)", "illness"], ["12"]]
    assert Structure.from_network(tmp_path / "n.bif", "illness") == Structure(clusters, "illness")
