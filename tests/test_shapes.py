"""No array of the wrong shape gets past a kernel's first lines, whether it comes from a user's object or a fault."""

import copy
import importlib
import inspect
import pkgutil

import numpy as np
import pandas as pd
import pytest
from numba.extending import is_jitted
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import sepset
from sepset import ConformalClassifier, InputError, SplitConformalClassifier, explain, labels_from_votes, monitor
from sepset.datasets import make_led
from sepset.encoding.frames import Frame
from sepset.fitted import plan
from sepset.models.learned.terms import boosted
from sepset.ranking.hard import enumeration
from sepset.runtime.compiled import ShapeError
from sepset.streams.memory import Memory, Recall

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]


def use_every_kernel(n_rows, n_columns, n_classes):
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = pd.DataFrame(random.integers(3, size=(n_rows, n_columns)))
    mixed = X.assign(size=np.float32(y + random.normal(size=n_rows)), word=np.where(y == 0, "a", "b"))
    doubtful = X.astype(object)
    doubtful[0] = [{0: 0.5, 1: 0.5}] * n_rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "MOST_RANKED", n_rows // 2)
        patch.setattr(boosted, "FEWEST_ROWS", 0)
        prose = pd.DataFrame({"text": [f"{'abc'[label] * 3} {chr(0x4E00 + i)}" for i, label in enumerate(y)]})
        ConformalClassifier(0.5).fit(prose, y).predict_p(prose)
        model = ConformalClassifier(privileged=[0]).fit(mixed, y)
        model.predict_set(mixed.assign(word="A"))
        model.predict(mixed.drop(columns=0))
        model.predict_set(mixed.assign(size=np.nan))
        model.predict_typicality(mixed)
        model.decide(mixed)
        model.predict_proba_interval(mixed)
        monitor(model, mixed, y)
        labels_from_votes({"ann": y, "bob": y})
        Memory(True, [0], [], Recall(y[:1], np.ones((1, 2, 1)), np.ones((1, 0)))).through(Frame(X), y)
        sepset.StreamingConformalClassifier(soft_model="naive_bayes").fit(X, y).predict_set(X)
        ConformalClassifier(soft_model="naive_bayes").fit(X, y).predict_p(doubtful)
        ConformalClassifier(soft_model="naive_bayes").fit(X, y).predict_online(X[:5], y[:5])
        ConformalClassifier(soft_model="naive_bayes", draws=2).fit(doubtful, y).predict_p(X)
        SplitConformalClassifier(LogisticRegression()).fit(X, y).predict_p(X)
        ConformalClassifier(hard_model="naive_bayes").fit(X, y).predict_online(X[:5], y[:5])
        ConformalClassifier(hard_model="naive_bayes").fit(X, y).predict_p(X[:5])
        patch.setattr(enumeration, "MOST_CONFIGURATIONS", 0)
        ConformalClassifier(hard_model="naive_bayes").fit(X, y).predict_p(X[:5])


def kernels():
    """Every function that Python can call into, with each module that has a name for it."""
    found = {}
    for listed in pkgutil.walk_packages(sepset.__path__, "sepset."):
        if not listed.name.startswith(("sepset.__main__", "sepset.experiments")):
            module = importlib.import_module(listed.name)
            for name, value in vars(module).items():
                if is_jitted(value) and not value.targetoptions.get("no_cpython_wrapper"):
                    found.setdefault(value, []).append((module, name))
    return found


def recorded_calls(*shape):
    """By kernel, the arguments of its first call that had something in every array, or else of its last."""
    calls, settled = {}, set()

    def recording(kernel):
        def call(*arguments):
            if kernel not in settled:
                calls[kernel] = [like(argument, copy.deepcopy(argument)) for argument in arguments]
                if all(argument.size for argument in arguments if isinstance(argument, np.ndarray)):
                    settled.add(kernel)
            return kernel(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for kernel, homes in kernels().items():
            for module, name in homes:
                patch.setattr(module, name, recording(kernel))
        use_every_kernel(*shape)
    return calls


def like(original, new):
    """Writability is part of an array's type for numba."""
    if isinstance(original, np.ndarray):
        new.flags.writeable = original.flags.writeable
    return new


@pytest.fixture(scope="module")
def calls(quick_terms):
    use_every_kernel(90, 3, 3)  # compiles, which the recording wrappers would get in the way of
    return recorded_calls(90, 3, 3), recorded_calls(60, 2, 2)


def shortened(array):
    """Copies with less of one axis, each with what follows it in memory, which must stay as it is."""
    for axis, length in enumerate(array.shape):
        for kept in {length - 1, length // 2} if length else ():
            short, memory = array.take(range(kept), axis), np.zeros(2 * array.size, array.dtype)
            memory[: short.size] = short.ravel()
            yield like(array, memory[: short.size].reshape(short.shape)), memory[short.size :]


def misfits(argument, of_smaller_model):
    if isinstance(argument, np.ndarray):
        yield from shortened(argument)
    elif type(argument).__name__ in ("NewRows", "RankedRows"):  # these are put together from several sources
        for field, array in argument._asdict().items():
            yield from ((argument._replace(**{field: short}), after) for short, after in shortened(array))
    elif isinstance(argument, tuple) and type(argument).__name__ != "Order":
        yield of_smaller_model, np.zeros(0)


def test_every_kernel_refuses_arrays_that_do_not_fit_or_has_no_need_to(calls):
    """Writes past an end are seen here. Reads past one are seen when the tests run with bounds checks on."""
    usual, smaller = calls
    assert set(usual) == set(kernels())
    never_refused, faults = set(), []
    for kernel, arguments in usual.items():
        names, refusals = list(inspect.signature(kernel.py_func).parameters), 0
        for position, argument in enumerate(arguments):
            for misfit, after in misfits(argument, smaller[kernel][position]):
                given = [like(other, copy.deepcopy(other)) for other in arguments]
                given[position] = misfit
                try:
                    kernel(*given)
                except ShapeError:
                    refusals += 1
                except IndexError:
                    faults.append((kernel.__name__, names[position]))
                if after.any():
                    faults.append((kernel.__name__, names[position]))
        if not refusals:
            never_refused.add(kernel.__name__)
    assert not faults
    assert never_refused == {"_fill_all", "_shrink_inputs"}  # each takes one thing that has a shape


def test_each_kernel_is_compiled_for_one_set_of_types(calls):
    assert [kernel.__name__ for kernel in kernels() if len(kernel.signatures) > 1] == []


class Answering(ClassifierMixin, BaseEstimator):
    def __init__(self, change=None):
        self.change = change

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return self.change(np.full((len(X), len(self.classes_)), 0.1))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Answering(lambda proba: proba[1:]), r"shape \(200, 10\), and gave the shape \(199, 10\)"),
        (Answering(lambda proba: np.vstack([proba, proba])), r"gave the shape \(400, 10\)"),
        (Answering(lambda proba: proba[:, 1:]), r"gave the shape \(200, 9\)"),
        (Answering(lambda proba: proba[:, 0]), r"gave the shape \(200,\)"),
        (Answering(lambda proba: proba[:, :, None]), r"gave the shape \(200, 10, 1\)"),
        (Answering(lambda proba: proba * np.nan), "must give a finite score"),
    ],
)
def test_a_wrapped_estimator_whose_scores_do_not_fit_is_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        SplitConformalClassifier(estimator, gaps="as_given").fit(*make_led(200, random_state=0))


def test_no_rows_are_a_shape_like_any_other():
    X, y = make_led(200, random_state=0)
    for model in (ConformalClassifier(), SplitConformalClassifier(LogisticRegression())):
        assert model.fit(X, y).predict_set(X[:0]).shape == model.predict_online(X[:0], y[:0]).shape == (0, 10)
    empty = ConformalClassifier(soft_model="naive_bayes", classes=range(10))
    empty.predict_online(X[:0], y[:0])
    assert explain(empty, X).labels[0].p_value == 1
    assert not any(share for _, share in explain(empty).clusters)


def test_more_columns_than_numpy_has_dimensions_can_be_enumerated():
    X, y = make_led(200, random_state=0)
    wide = np.hstack([X[:, :3], np.zeros((200, 70), int)])
    expected = ConformalClassifier(hard_model="naive_bayes").fit(X[:, :3], y).predict_p(X[:9, :3])
    np.testing.assert_allclose(ConformalClassifier(hard_model="naive_bayes").fit(wide, y).predict_p(wide[:9]), expected)
