"""Evaluation, monitoring and explanation."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import mixed_table, small_table

from sepset import ConformalClassifier, InputError, SepsetWarning, evaluate, explain, monitor
from sepset.datasets import make_led
from sepset.fitted import plan
from sepset.jobs import held_out, martingale, on_files

NB = {"soft_model": "naive_bayes"}


def rare_class(n_rows):
    random = np.random.default_rng(0)
    y = np.where(random.random(n_rows) < 0.02, "<script>alert(1)</script>", "usual")
    sign = np.where(random.random((n_rows, 3)) < 0.2 + 0.4 * (y != "usual")[:, None], "<b>high</b>", "low")
    return pd.DataFrame(sign).add_prefix("$test_"), y


def test_an_under_covered_class_is_named_with_the_option_that_mends_it():
    X, y = rare_class(8000)
    result = evaluate(ConformalClassifier(**NB), X, y)
    assert result.by_class[min(y)].is_short
    assert not result.coverage.is_short
    assert "--per-class" in result.verdict[1]
    mended = evaluate(ConformalClassifier(**NB, per_class=True), X, y)
    assert not any(part.is_short for part in mended.by_class.values())


def test_an_under_covered_group_likewise():
    X, y = make_led(6000, noise=0.01, random_state=0)
    X[:600] = make_led(600, random_state=1)[0]
    X = pd.DataFrame(X).assign(site=["bad"] * 600 + ["good"] * 5400)
    result = evaluate(ConformalClassifier(**NB), X, y, group="site")
    assert [part.is_short for part in result.by_group.values()] == [True, False]
    assert "--per-group 'site'" in str(result)
    assert not any(
        part.is_short for part in evaluate(ConformalClassifier(**NB, per_group="site"), X, y).by_group.values()
    )


def test_a_wrong_hard_model_is_visible():
    X, y = make_led(3000, noise=0.2, random_state=0)
    assert "The hard model looks wrong" in str(
        evaluate(ConformalClassifier(hard_model="naive_bayes"), np.tile(X, 4), y)
    )


def test_the_figures_are_those_of_the_sets(monkeypatch):
    (X, y), (X_new, y_new) = mixed_table(0, 500), mixed_table(1, 400)
    model = ConformalClassifier().fit(X, y)
    result, sets = evaluate(model, X_new, y_new, 0.9), model.predict_set(X_new, 0.9)
    covered, single = (sets & (model.classes_ == y_new[:, None])).any(axis=1), sets.sum(axis=1) == 1
    assert (result.coverage.rate, result.coverage.size) == (covered.mean(), sets.sum(axis=1).mean())
    assert (result.single_share, result.single_accuracy) == (single.mean(), covered[single].mean())
    assert result.by_class["mend"].rate == covered[y_new == "mend"].mean()
    with pytest.warns(SepsetWarning, match="same rows"):
        evaluate(model, X, y)
    monkeypatch.setattr(held_out, "MOST_FOR_FOLDS", 100)
    assert evaluate(ConformalClassifier(), X, y).coverage.n_rows == 100


def test_the_interval_holds_the_level_in_most_runs():
    runs = [
        evaluate(ConformalClassifier(0.9, **NB, randomize=True, random_state=seed), *small_table(seed, 150))
        for seed in range(100)
    ]
    assert np.mean([run.coverage.low <= 0.9 <= run.coverage.high for run in runs]) >= 0.93


@pytest.fixture
def report(tmp_path):
    X, y = rare_class(3000)
    result = evaluate(ConformalClassifier(**NB), X, y, group="$test_0", with_values=True)
    result.save_report(tmp_path / "report.html", "<i>title")
    return tmp_path / "report.html"


def test_the_report_stands_alone_and_keeps_text_as_text(report):
    page = report.read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert not any(markup in page for markup in ("<script", "<i>", "<b>high", "http://", "https://"))
    assert page.count('src="data:image/svg+xml') == 3


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_in_a_browser(request, report, width):
    if not request.config.getoption("--browser-tests"):
        pytest.skip("run with: uv run --with playwright pytest --browser-tests -k browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("dialog", events.append)
        page.on("console", events.append)
        page.goto(report.as_uri())
        page.locator("summary").first.click()
        assert page.locator("details[open] td").first.is_visible()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not events


def test_monitored_p_values_are_uniform_with_gaps_and_past_the_cap(monkeypatch):
    monkeypatch.setattr(plan, "MOST_RANKED", 5)
    X, y = mixed_table(0, 3200)
    X.loc[::7, "colour"] = None
    model = ConformalClassifier(privileged=["colour"]).fit(X[:200], y[:200])
    before = model.predict_p(X[:50])
    result = monitor(model, X[200:], y[200:])
    assert stats.kstest(result.p_values, "uniform").pvalue > 0.01
    assert not result.alarm
    np.testing.assert_array_equal(model.predict_p(X[:50]), before)


def test_the_martingale_is_a_mixture_of_simple_jumpers():
    p_values, total = np.random.default_rng(0).random(50) ** 2, 0
    for rate in martingale.JUMP_RATES:
        capital = np.full(3, 1 / 3)
        for p in p_values:
            capital = ((1 - rate) * capital + rate / 3 * capital.sum()) * (1 + np.array([-1, 0, 1]) * (p - 0.5))
        total += capital.sum() / len(martingale.JUMP_RATES)
    assert martingale.Jumpers().log_evidence(p_values)[-1] == pytest.approx(np.log10(total))


def test_false_alarms_come_at_most_at_the_stated_rate():
    alarms = []
    for seed in range(200):
        X, y = small_table(seed, 400)
        model = ConformalClassifier(**NB, classes=range(3), random_state=seed).fit(X[:50], y[:50])
        alarms.append(monitor(model, X[50:], y[50:], false_alarm_rate=0.2).alarm)
    assert 0.01 < np.mean(alarms) <= 0.2


def test_uncertain_models_and_streams_are_not_monitored():
    X, y = small_table(0, 60)
    doubtful = [{0: 0.5, 1: 0.5}, *y[1:]]
    for fitted_on, stream in ((doubtful, y), (y, doubtful)):
        with pytest.raises(InputError, match="needs exact p-values"):
            monitor(ConformalClassifier(**NB).fit(X, fitted_on), X, stream)


def test_an_explanation_gives_true_counts_and_shares_that_add_up():
    (X, y), (X_new, _) = mixed_table(0, 2000), mixed_table(1, 5)
    model = ConformalClassifier().fit(X, y)
    assert {"colour", "shape"} <= set(explain(model).clusters[0][0])
    for row in range(5):
        result = explain(model, X_new, row)
        assert sum(share for _, share in result.clusters) + sum(result.other_terms.values()) == pytest.approx(1)
        assert "no counts to show" in str(result)
        assert result.labels[0].label == model.predict(X_new)[row]
        assert sorted(label.p_value for label in result.labels) == sorted(model.predict_p(X_new)[row])
        for label, _, _, reasons in result.labels:
            for reason in reasons:
                rows = np.logical_and.reduce([meets(X, words) for words in reason.conditions.split(" and ")])
                assert (reason.with_label, reason.total) == ((y[rows] == label).sum(), rows.sum())


def meets(X, condition):
    if "=" in condition:
        name, value = condition.split("=")
        return X[name].astype(str) == value
    match condition.split():
        case [name, "missing"]:
            return X[name].isna()
        case [name, "up", "to", high]:
            return X[name] <= float(high)
        case [name, "above", low]:
            return X[name] > float(low)
        case [name, "from", low, "to", high]:
            return X[name].between(float(low), float(high))
    raise AssertionError(condition)


def test_seed_makes_randomized_predictions_repeatable(sepset):
    X, y = make_led(200, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(digit=y).to_csv("led.csv", index=False)
    fitting = "--label", "digit", "--soft-model", "naive_bayes", "--randomize"
    sepset("fit", "led.csv", *fitting, "-o", "model")
    for command in (("led.csv", "led.csv", *fitting), ("model", "led.csv")):
        seeded = [sepset("predict", *command, "--seed", seed).rows for seed in (1, 1, 2)]
        assert seeded[0] == seeded[1] != seeded[2]
        assert sepset("predict", *command).rows != sepset("predict", *command).rows


def test_numpy_integer_seeds_the_survey_of_a_file(tmp_path, monkeypatch):
    seeds, survey = [], on_files.survey
    monkeypatch.setattr(on_files, "survey", lambda *arguments: seeds.append(arguments[-1]) or survey(*arguments))
    (tmp_path / "rows.csv").write_text("x,y\n" + "a,no\nb,yes\n" * 20)
    on_files.fit_file(ConformalClassifier(random_state=np.int64(7)), tmp_path / "rows.csv", "y")
    assert seeds == [7]


def test_read_table_keeps_dates_by_default(tmp_path):
    (tmp_path / "rows.csv").write_text("day,y\n1970-01-02,no\n1970-01-03,yes\n")
    assert on_files.read_table(tmp_path / "rows.csv", "y").X["day"].dt.day().to_list() == [2, 3]
    assert on_files.read_table(tmp_path / "rows.csv", "y", keep_dates=False).X["day"].to_list() == [86_400, 172_800]
