"""Each learned part against a library or a closed form. Sets stay valid under a wrong one, so no other test sees it."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances

from sepset import ConformalClassifier
from sepset.encoding.deciding import Hints, decide_types
from sepset.encoding.frames import Frame
from sepset.models.learned import gains
from sepset.models.learned.affine import Affine
from sepset.models.learned.design import Design
from sepset.models.learned.inputs import Inputs
from sepset.models.learned.recipe import lesson_of
from sepset.models.learned.sources import Describer
from sepset.models.learned.term import FOLDS, Block
from sepset.models.learned.terms import TERMS, forest, gaussian, network, similarity
from sepset.models.learned.weights import fit_weights
from sepset.runtime.blas import limit_blas_threads
from sepset.runtime.forms import Stored

OF_ANY_TABLE = [kind for kind in TERMS if kind.name != "words"]


@pytest.fixture(scope="module", autouse=True)
def as_in_fit():
    with limit_blas_threads():
        yield


def lesson_from(X, y):
    frame = Frame(X)
    frame.read_as(decide_types(frame, frame.names, Hints()))
    design = Design.of(Describer(frame, y.astype(np.int32), y.max() + 1), frame.names)
    return lesson_of(design, Inputs.of(design, np.arange(len(design.codes))), design.shares, seed=0)


def blobs(n_rows, telling=True):
    """Three classes, two quantities of which one has gaps, and a category."""
    random = np.random.default_rng(0)
    y = random.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    points = random.normal(size=(n_rows, 2)) + np.array([[0, 0], [3, 0], [0, 3]])[y]
    X = pd.DataFrame(points).assign(kind=np.where(random.random(n_rows) < 0.5, y, random.integers(3, size=n_rows)))
    X.loc[::15, 1] = np.nan
    return X, y if telling else random.permutation(y)


@pytest.fixture(scope="module")
def lesson():
    return lesson_from(*blobs(320))


@pytest.fixture(scope="module", params=OF_ANY_TABLE, ids=lambda kind: kind.name)
def fitted(request, lesson):
    return request.param.fit(lesson)


def test_held_out_scores_tell_the_classes_apart(fitted, lesson):
    _, held_out = fitted
    assert (held_out.argmax(axis=0) == lesson.labels).mean() > 0.8


@pytest.mark.parametrize("kind", OF_ANY_TABLE, ids=lambda kind: kind.name)
def test_held_out_scores_know_nothing_of_shuffled_labels(kind):
    noise = lesson_from(*blobs(600, telling=False))
    _, held_out = kind.fit(noise)
    for k, scores in enumerate(held_out - held_out.mean(axis=0)):
        assert stats.spearmanr(scores, noise.labels == k).statistic < 3 / np.sqrt(600)


def test_a_rows_scores_are_the_same_bits_wherever_it_stands(fitted, lesson):
    term, _ = fitted
    some = np.arange(32)[::-1] * 7
    alone = term(Block._make(array.take(some, axis=1) for array in lesson.rows))
    np.testing.assert_array_equal(alone, term(lesson.rows)[:, some])


def test_a_term_comes_back_from_its_stored_form(fitted, lesson):
    (term, _), (levels, inputs) = fitted, lesson.rows
    form, sizes = Stored(type(term)), {"classes": 3, "columns": len(levels), "inputs": len(inputs)}
    np.testing.assert_array_equal(form.read(form.write(term), sizes)(lesson.rows), term(lesson.rows))


def test_inputs_are_standardised_quantities_and_indicators(lesson):
    X, _ = blobs(320)
    expected = [*((X[c] - X[c].mean()).fillna(0) / X[c].std() for c in (0, 1)), X[1].isna()]
    expected += [X["kind"] == kind for kind in range(3)]
    assert len(lesson.rows.inputs) == len(expected)
    for column in expected:  # a quantity has been through its bins
        assert min(np.abs(own - column).mean() for own in lesson.rows.inputs) < 0.03


@pytest.mark.parametrize("shape", [(1, 1), (4, 8), (7, 5), (33, 130)])
def test_affine_is_a_matrix_product(shape):
    random = np.random.default_rng(0)
    weights, bias = random.normal(size=shape), random.normal(size=shape[0])
    inputs = random.normal(size=(shape[1], 300)).astype(np.float32)
    expected = weights @ inputs + bias[:, None]
    np.testing.assert_allclose(Affine.of(weights, bias)(inputs), expected, atol=1e-4)
    np.testing.assert_allclose(Affine.of(weights, bias)(inputs, floor=0), np.maximum(expected, 0), atol=1e-4)


def test_the_networks_slopes_are_those_of_the_log_loss():
    random = np.random.default_rng(0)
    nets, shares = network.Nets([4, 5, 3, 3], random), np.array([0.5, 0.3, 0.2], np.float32)
    nets.state[network.VALUES] = random.normal(size=nets.state.shape[1])
    inputs, labels = random.normal(size=(9, 4)).astype(np.float32), random.integers(3, size=9)
    row_weights = random.random((FOLDS, 9), np.float32)
    nets.find_slopes(inputs, np.eye(3, dtype=np.float32)[labels], shares, row_weights)

    def loss(values):
        shapes = [part.shape for part in (*nets.weights, *nets.biases)]
        parts = [p.reshape(s) for p, s in zip(np.split(values, np.prod(shapes, 1).cumsum()[:-1]), shapes, strict=True)]
        out = inputs
        for layer in range(3):
            out = (np.maximum(out, 0) if layer else out) @ parts[layer] + parts[3 + layer]
        return -(row_weights * special.log_softmax(out + np.log(shares), axis=2)[:, np.arange(9), labels]).sum()

    expected = optimize.approx_fprime(nets.state[network.VALUES].astype(np.float64), loss, 1e-7)
    np.testing.assert_allclose(nets.state[network.SLOPES], expected, rtol=1e-3, atol=1e-3)


def test_the_networks_steps_are_adam_with_decay_and_a_group_lasso():
    random = np.random.default_rng(0)
    nets, rate = network.Nets([4, 5, 3], random), 0.05
    values, mean, square = nets.state[network.VALUES].astype(np.float64), 0, 0
    decays = network.DECAY * (np.arange(len(values)) < FOLDS * (4 * 5 + 5 * 3))
    for step in range(1, 6):
        nets.state[network.SLOPES] = slope = random.normal(size=len(values))
        nets.descend(rate, step)
        mean, square = 0.9 * mean + 0.1 * slope, 0.98 * square + 0.02 * slope**2
        values -= rate * (mean / (np.sqrt(square / (1 - 0.98**step)) + 1e-6) + decays * values)
        first = values[: FOLDS * 4 * 5].reshape(-1, 5)
        first *= np.maximum(1 - rate * network.SPARSITY / np.sqrt((first**2).mean(axis=1, keepdims=True)), 0)
    np.testing.assert_allclose(nets.state[network.VALUES], values, atol=1e-5)


def test_the_network_is_the_mean_of_the_nets_that_gave_the_held_out_scores(lesson):
    term, held_out = network.Network.fit(lesson)
    each = []
    for layers in term.nets:
        out = lesson.rows.inputs
        for depth, layer in enumerate(layers):
            out = layer.weights @ (np.maximum(out, 0) if depth else out) + layer.bias[:, None]
        each.append(FOLDS * out)
    np.testing.assert_allclose(term(lesson.rows), np.mean(each, axis=0), atol=1e-4)
    np.testing.assert_allclose(held_out.T, np.array(each)[lesson.folds, :, np.arange(320)], atol=1e-4)


def test_the_forest_votes_as_scikit_learns_trees_do(lesson):
    term, held_out = forest.Forest.fit(lesson)
    grown = list(forest.grow(lesson, forest.TREES, "sqrt", forest.ROWS_PER_TREE))
    proba = np.array([tree.predict_proba(forest.tree_inputs(lesson)) for tree, _ in grown])
    out_of_bag = np.array([~np.isin(np.arange(320), rows) for _, rows in grown])[:, :, None]
    for scores, mean in ((term(lesson.rows), proba.mean(axis=0)), (held_out, proba.mean(axis=0, where=out_of_bag))):
        np.testing.assert_allclose(scores.T, np.log(mean / lesson.shares + forest.SMOOTHING), atol=1e-4)


def test_the_gaussian_term_is_a_multivariate_t_density(lesson):
    term, _ = gaussian.Gaussian.fit(lesson)
    points = lesson.rows.inputs[lesson.input_levels < 0].T.astype(np.float64)
    classes = [points[lesson.labels == k] for k in range(3)]
    means = [own.sum(axis=0) / (len(own) + gaussian.ROWS_AT_ORIGIN) for own in classes]
    scatters = [sum(np.outer(x - mean, x - mean) for x in own) for own, mean in zip(classes, means, strict=True)]
    pooled = sum(scatters) / 320
    pooled += np.diag(gaussian.DIAGONAL_SHARE * 2 / 320 * pooled.diagonal() + gaussian.LEAST_VARIANCE)
    densities = np.array(
        [
            stats.multivariate_t(mean, (scatter + 3 * pooled) / (len(own) + 3), gaussian.TAILS).logpdf(points)
            for own, mean, scatter in zip(classes, means, scatters, strict=True)
        ]
    )
    expected = np.maximum(densities - densities.max(axis=0), gaussian.LEAST)
    np.testing.assert_allclose(term(lesson.rows), expected, atol=1e-3)


@pytest.mark.parametrize("is_rough", [False, True])
def test_similarity_is_kernel_ridge_regression_with_its_best_ridge_left_one_out(is_rough):
    random = np.random.default_rng(0)
    points = random.normal(size=(30, 3))
    targets = np.sin(points[:, :2]) + random.normal(0, 0.2, (30, 2))
    gram = np.exp(-(pairwise_distances(points) ** (1 if is_rough else 2)))

    def left_out(ridge):
        model = KernelRidge(ridge, kernel="precomputed")
        others = [np.delete(np.arange(30), i) for i in range(30)]
        return np.vstack([model.fit(gram[o][:, o], targets[o]).predict(gram[[i]][:, o]) for i, o in enumerate(others)])

    held_out = {ridge: left_out(ridge) for ridge in similarity.RIDGES}
    best = min(held_out, key=lambda ridge: ((held_out[ridge] - targets) ** 2).sum())
    found = similarity.regress(points, targets, 30, is_rough)
    np.testing.assert_allclose(found.held_out, held_out[best], atol=1e-3)
    np.testing.assert_allclose(found.votes, KernelRidge(best, kernel="precomputed").fit(gram, targets).dual_coef_, 1e-2)


def test_the_similarity_term_scores_rows_as_its_regression_did(lesson, monkeypatch):
    solved, regress = [], similarity.regress
    monkeypatch.setattr(similarity, "LANDMARKS", 50)
    monkeypatch.setattr(
        similarity, "regress", lambda *given: solved.append((given[0], regress(*given))) or solved[-1][1]
    )
    term, _ = similarity.Similarity.fit(lesson)
    points, found = solved[-1]
    gram = np.exp(-(pairwise_distances(points, points[:50]) ** (1 if term.is_rough else 2)))
    np.testing.assert_allclose(term(lesson.rows).T, gram @ found.votes, atol=0.01)


def test_weights_minimise_the_penalised_log_loss_and_stay_non_negative():
    random = np.random.default_rng(0)
    labels, centre, penalty = random.integers(3, size=400), np.array([1, 0.5, 0.2]), np.array([1.0, 20, 5])
    parts = random.normal(size=(3, 3, 400)) + np.array([1, 0.3, -0.5])[:, None, None] * np.eye(3)[:, labels]

    def loss(weights):
        logs = special.log_softmax(np.tensordot(weights, parts, 1), axis=0)
        return penalty @ (weights - centre) ** 2 / 2 - logs[labels, np.arange(400)].sum()

    expected = optimize.minimize(loss, centre, bounds=[(0, None)] * 3)
    fit = fit_weights(parts.astype(np.float32), labels, centre, centre, penalty, steps=20, threads=1)
    np.testing.assert_allclose(fit.weights, expected.x, atol=2e-3)
    assert fit.weights[2] == 0
    assert fit.loss == pytest.approx(expected.fun, rel=1e-4)


def test_a_tables_gain_is_the_newton_gain_of_its_left_out_scores():
    random = np.random.default_rng(0)
    cells, levels = random.integers(3, size=200, dtype=np.int32), random.integers(4, size=(2, 200), dtype=np.int32)
    labels = np.where(random.random(200) < 0.7, (cells + levels[0]) % 3, 0).astype(np.int32)
    logs = np.log1p(np.arange(201) / np.array([[0.5], [0.3], [0.2]])).astype(np.float32)
    proba, truth = random.dirichlet([5] * 3, 200).T.astype(np.float32), np.eye(3)[:, labels]

    def left_out(cells):
        counts = truth @ (cells[:, None] == cells) - truth
        return np.take_along_axis(logs, counts.astype(int), axis=1)

    def curvature(a, b):
        return (proba * a * b).sum() - ((proba * a).sum(axis=0) * (proba * b).sum(axis=0)).sum()

    parent, expected = left_out(cells), []
    np.testing.assert_array_equal(gains.table_scores(cells, labels, logs), parent)
    for child in (left_out(4 * cells + own) for own in levels):
        own_part = curvature(child, child) - curvature(child, parent) ** 2 / (curvature(parent, parent) + 35)
        expected.append(max(((truth - proba) * child).sum(), 0) ** 2 / (own_part + 35))
    np.testing.assert_allclose(gains.growth_gains(cells, parent, levels, labels, proba, logs, 35), expected, rtol=1e-3)
    assert expected[0] > 5 * expected[1]


def parity(random, n_rows):
    X = random.integers(2, size=(n_rows, 6))
    return X, X[:, :3].sum(axis=1) % 2


def rings(random, n_rows):
    X = random.normal(size=(n_rows, 3))
    return X, np.digitize(np.hypot(X[:, 0] + X[:, 1], X[:, 0] - X[:, 2]), [1.2, 2.0])


def correlated(random, n_rows):
    """The classes differ only in the small difference between two large measurements."""
    y, common = random.integers(2, size=n_rows), 3 * random.normal(size=(n_rows, 1))
    return common + 0.3 * random.normal(size=(n_rows, 2)) + np.outer(y, [0.6, -0.6]), y


def copies(random, n_rows):
    """Naive Bayes counts a weak column ten times over, and so drowns the strong one."""
    y = random.integers(2, size=n_rows)
    weak, strong = (y ^ (random.random(n_rows) < noise) for noise in (0.3, 0.04))
    return np.column_stack([*[weak] * 10, strong]), y


def independent(random, n_rows):
    y = random.integers(3, size=n_rows)
    return np.where(random.random((n_rows, 6)) < 0.4, y[:, None], random.integers(3, size=(n_rows, 6))), y


@pytest.mark.parametrize(
    ("table", "most"), [(parity, 0.1), (rings, 0.3), (correlated, 0.2), (copies, 0.7), (independent, 1.25)]
)
def test_the_default_beats_naive_bayes_where_that_is_wrong_and_keeps_up_where_it_is_right(table, most):
    X, y = table(np.random.default_rng(0), 3000)
    numeric, false_labels = range(X.shape[1]) if X.dtype.kind == "f" else [], []
    for options in ({}, {"soft_model": "naive_bayes", "numeric": numeric}):
        model = ConformalClassifier(0.9, randomize=True, **options).fit(X[:1000], y[:1000])
        sets = model.predict_set(X[1000:], random_state=0)
        false_labels.append(sets.sum() - sets[np.arange(2000), y[1000:]].sum())
    assert false_labels[0] < most * false_labels[1]
