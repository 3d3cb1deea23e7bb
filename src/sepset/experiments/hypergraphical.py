"""Section 4 of "Conformal Prediction under Hypergraphical Models"."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from sepset import metrics, plots
from sepset.datasets import LED_DIGITS, make_led
from sepset.estimators.classifier import ConformalClassifier
from sepset.estimators.table_plan import TablePlan
from sepset.experiments.results import Results, ResultTable, draw_display, new_figure, spread
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.plan import Plan
from sepset.models.soft_model import SoftModel
from sepset.ranking.frozen import conformities
from sepset.ranking.measure import Measure
from sepset.ranking.measures import MEASURES
from sepset.ranking.order import Order
from sepset.ranking.rules import Rules
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.progress import tracked

STEPS, NOISE = 10_000, 0.01
LOG_OF_WHOLE = 36  # a probability of 1 as a weight, so that the least likely image still has a whole one
MODELS = {"exch": "exchangeable", "hgr": "naive_bayes"}
CP_OR_SP = {"CP": "probability", "SP": "signed_predictability"}
COLOURS = {
    ("exch", "exch"): "green",
    ("exch", "hgr"): "black",
    ("hgr", "exch"): "gold",
    ("hgr", "hgr"): "blue",
    ("ideal", "ideal"): "red",
}


class Setting(NamedTuple):
    hard: str
    soft: str
    measure: str

    def __str__(self) -> str:
        return (
            f"idealised {self.measure}" if self.hard == "ideal" else f"pv: {self.hard}; CM: {self.soft} {self.measure}"
        )


class Criterion(NamedTuple):
    title: str
    final: Callable[[Floats], float]
    digits: int
    paper: list[tuple[float, float]]  # the mean and standard deviation over 100 seeds, for each of TABULATED


TABULATED = [Setting(hard, "hgr", measure) for measure in CP_OR_SP for hard in MODELS]
CRITERIA = [
    Criterion(
        "cumulative unconfidence",
        lambda p: metrics.unconfidence(p) * len(p),
        2,
        [(106.23, 9.85), (105.83, 9.82), (82.19, 7.07), (82.39, 6.81)],
    ),
    Criterion(
        "cumulative sum of p-values, less n/2",
        lambda p: (metrics.p_sum(p) - 0.5) * len(p),
        1,
        [(405.6, 42.7), (383.3, 42.7), (674.8, 69.9), (656.0, 69.2)],
    ),
    Criterion(
        "share of multiple predictions at 1%",
        partial(metrics.multiple, confidence_level=0.99),
        4,
        [(0.3812, 0.0905), (0.3815, 0.0896), (0.1919, 0.0516), (0.1962, 0.0489)],
    ),
    Criterion(
        "average size of predictions at 1%",
        partial(metrics.size, confidence_level=0.99),
        3,
        [(1.535, 0.124), (1.513, 0.122), (2.405, 0.360), (2.371, 0.344)],
    ),
]


class _AnyPairing(ConformalClassifier):
    """The paper also draws a hypergraphical hard model under the exchangeable soft one, which is not valid."""

    def _plan(self, chunks: Chunks) -> Plan:
        return TablePlan.of(self.get_params(deep=False), chunks.names, nested_only=False)


def reproduce(seeds: int = 100, n_jobs: int = -1) -> Results:
    """Figures 1 to 5, of seed 0, and Tables 1 to 4, over all the seeds."""
    X, y = make_led(STEPS, noise=NOISE, random_state=0)
    settings = [Setting(*models, measure) for models in COLOURS for measure in CP_OR_SP]
    runs = {setting: p_values(setting, X, y, 0) for setting in tracked(settings, "Seed 0", len(settings))}
    others = Parallel(n_jobs if seeds > 4 else 1, return_as="generator")(map(delayed(final_values), range(1, seeds)))
    finals = np.array([_finals([runs[setting] for setting in TABULATED]), *tracked(others, "Other seeds", seeds - 1)])
    tables = {f"table{i + 1}": _table(i + 1, criterion, finals[:, :, i]) for i, criterion in enumerate(CRITERIA)}
    return Results({**tables, "seed0": _all_predictors(runs, y)}, _figures(runs))


def p_values(setting: Setting, X: Ints, y: Ints, seed: int) -> Floats:
    if setting.hard == "ideal":
        return _ideal_p_values(MEASURES[CP_OR_SP[setting.measure]], X, seed)
    models = {
        "hard_model": MODELS[setting.hard],
        "soft_model": MODELS[setting.soft],
        "measure": CP_OR_SP[setting.measure],
    }
    model = _AnyPairing(prior=0, leave_one_out=False, randomize=True, classes=range(10), random_state=seed)
    return model.set_params(gaps="worst_case", repeats="keep", **models).predict_online(X, y)


def final_values(seed: int) -> Floats:
    """(TABULATED, CRITERIA)."""
    X, y = make_led(STEPS, noise=NOISE, random_state=seed)
    return _finals([p_values(setting, X, y, seed) for setting in TABULATED])


def _finals(runs: list[Floats]) -> Floats:
    return np.array([[criterion.final(p) for criterion in CRITERIA] for p in runs])


def _ideal_p_values(measure: Measure, X: Ints, seed: int) -> Floats:
    """The true distribution scores the rows, and its 1,280 configurations, weighted by it, are the ranked rows."""

    def log_chances(images: Ints) -> Floats:
        wrong = (images[:, None] != LED_DIGITS).sum(axis=2)
        return wrong * np.log(NOISE) + (7 - wrong) * np.log(1 - NOISE)

    rules = Rules(SoftModel.of([], 10), measure, per_class=False, open_classes=False, seed=seed)
    every = log_chances(np.array(list(itertools.product([0, 1], repeat=7))))
    weights = np.exp(every + LOG_OF_WHOLE).astype(np.int64).ravel()
    order, _ = Order.of(conformities(rules, every).ravel(), np.zeros(every.size, np.int32), weights, n_strata=1)
    below, not_above = order.ranks(conformities(rules, log_chances(X)), np.zeros((len(X), 10), np.int32))
    tie_breaks = np.random.default_rng([seed, 1]).random((len(X), 1))
    return (below + tie_breaks * (not_above - below)) / weights.sum()


def _table(number: int, criterion: Criterion, finals: Floats) -> ResultTable:
    rows, digits = [], criterion.digits
    for setting, ours, (mean, deviation) in zip(TABULATED, finals.T, criterion.paper, strict=True):
        gap = (ours.mean() - mean) / (deviation * np.sqrt(1 / len(ours) + 1 / 100))
        rows.append(
            [
                str(setting),
                f"{ours[0]:.{digits}f}",
                spread(ours, digits),
                f"{mean:.{digits}f} ± {deviation:.{digits}f}",
                f"{gap:+.1f}",
            ]
        )
    headings = ["predictor", "seed 0", f"{len(finals)} seed(s)", "paper, 100 seeds", "standard errors apart"]
    return ResultTable(f"Table {number}: {criterion.title}", headings, rows)


def _all_predictors(runs: dict[Setting, Floats], y: Ints) -> ResultTable:
    rows = [
        [str(setting), *(f"{c.final(p):.{c.digits}f}" for c in CRITERIA), f"{1 - metrics.coverage(y, p, 0.9):.1%}"]
        for setting, p in runs.items()
    ]
    return ResultTable(
        "All ten predictors on seed 0", ["predictor", "Unconf", "pSum - n/2", "Mult", "Size", "errors at 10%"], rows
    )


def _figures(runs: dict[Setting, Floats]) -> dict[str, Figure]:
    first, ax = new_figure("Figure 1: LED images for 7, 8 and 9", 5, 3)
    for place, digit in enumerate((7, 8, 9)):
        draw_display(ax, LED_DIGITS[digit], 1.8 * place, 0, width=8)

    def adjusted_sum(p: Floats, ax: Any, **line: Any) -> None:
        sums = plots.cumulative(p, "p_sum", ax=ax, **line).get_lines()[-1]
        sums.set_ydata(sums.get_ydata() - sums.get_xdata() / 2)
        ax.set_ylabel("pSum - n/2")

    drawings: list[tuple[Callable[..., Any], float]] = [
        (plots.cumulative, 250),
        (adjusted_sum, 1500),
        (partial(plots.size_against_level, criterion="multiple", lowest=0.95), 1),
        (partial(plots.size_against_level, lowest=0.95), 5),
    ]
    figures = {"figure1": first}
    for number, (criterion, (draw, top)) in enumerate(zip(CRITERIA, drawings, strict=True), 2):
        figures[f"figure{number}"], ax = new_figure(f"Figure {number}: {criterion.title.removesuffix(' at 1%')}", 9.5)
        for setting, p in runs.items():
            marker = "o" if setting.measure == "CP" else "^"
            draw(
                p,
                ax=ax,
                label=str(setting),
                color=COLOURS[setting[:2]],
                marker=marker,
                markevery=0.1,
                markersize=4,
                linewidth=1,
            )
        ax.set_ylim(0, top)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
        if number > 3:  # the paper's axis is the significance level
            ax.set(xlim=(1, 0.95), xlabel="significance level")
            ax.xaxis.set_major_formatter(FuncFormatter(lambda level, _: f"{1 - level:.0%}"))
    return figures
