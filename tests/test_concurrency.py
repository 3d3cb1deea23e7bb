"""Threads and users that work at the same time neither block nor disturb each other."""

import os
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from sepset import ConformalClassifier, SepsetWarning
from sepset.errors import suppress_warnings, warn
from sepset.models.learned import imputer, recipe
from sepset.runtime.blas import limit_blas_threads
from sepset.runtime.saving import lock_for_update, replacing

pytestmark = pytest.mark.usefixtures("quick_terms")
TIMEOUT_SECONDS = 120


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}


def make_table(row_count):
    X = np.random.default_rng(0).normal(size=(row_count, 4))
    return X, X[:, 0] > 0


def test_blas_limit_lasts_until_the_last_thread_leaves():
    before, first, second = get_blas_thread_counts(), limit_blas_threads(), limit_blas_threads()
    with ThreadPoolExecutor(1) as worker:
        first.__enter__()
        worker.submit(second.__enter__).result(TIMEOUT_SECONDS)
        first.__exit__(None, None, None)
        assert get_blas_thread_counts() == {1}
        worker.submit(second.__exit__, None, None, None).result(TIMEOUT_SECONDS)
    assert get_blas_thread_counts() == before


def test_fits_in_threads_overlap(monkeypatch):
    barrier, fit_terms = threading.Barrier(2, timeout=TIMEOUT_SECONDS), recipe._fit_terms
    monkeypatch.setattr(recipe, "_fit_terms", lambda lesson: (barrier.wait(), fit_terms(lesson))[1])
    X, y = make_table(200)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: ConformalClassifier().fit(X, y).predict_proba(X), range(2))
    np.testing.assert_array_equal(first, second)


def test_worker_thread_imputes_an_empty_row_while_a_fit_holds_the_blas_limit(monkeypatch):
    monkeypatch.setattr(imputer, "FEW_INPUTS", 0)
    model = ConformalClassifier().fit(*make_table(200))
    with ThreadPoolExecutor(1) as worker, limit_blas_threads():
        sets = worker.submit(model.predict_set, np.full((1, 4), np.nan)).result(TIMEOUT_SECONDS)
    assert sets.tolist() == [[True, True]]


def test_suppressed_warnings_are_still_raised_in_other_threads():
    with pytest.warns(SepsetWarning) as caught, ThreadPoolExecutor(1) as worker:  # noqa: PT031
        worker.submit(int).result()  # starts the thread outside the context below
        with suppress_warnings(SepsetWarning):
            warn("suppressed")
            worker.submit(warn, "raised").result()
    assert [str(warning.message) for warning in caught] == ["raised"]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_update_leaves_a_shared_model_and_its_lock_writable_for_other_users(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    path.chmod(0o664)
    group = 4321 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown(path, -1, group)
    with lock_for_update(path), replacing(path) as file:
        file.write(b"new")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o664, group)
    assert stat.S_IMODE((tmp_path / ".model.lock").stat().st_mode) == 0o666
