"""Sections 4 and 5 of "Conformal Prediction under Probabilistic Input"."""

import itertools
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sepset import metrics, plots
from sepset.datasets import LED_DIGITS
from sepset.estimators.classifier import ConformalClassifier
from sepset.experiments.results import Results, ResultTable, draw_display, new_figure, spread
from sepset.runtime.arrays import Array, Floats
from sepset.runtime.progress import tracked

CLASS_SIZES = [359, 264, 198, 166, 200, 160, 170, 147, 166, 177]
DIGITS = np.repeat(np.arange(10), CLASS_SIZES)
IMAGES = np.array(list(itertools.product([0, 1], repeat=7)))
CANONICAL = LED_DIGITS @ 2 ** np.arange(6, -1, -1)  # positions in IMAGES
MERGES: dict[str, dict[str, Any]] = {
    "paper's merge": {"draws": 1000, "allowance": 0.01, "merge": "added"},
    "default merge": {},
}
PAPER = {0.1: ("0.87", "0.79", "0.18"), 0.2: ("0.55", "", "0.11")}  # by noise: canonical images, digit 7, all images


def reproduce(seeds: int = 20, n_jobs: int = -1) -> Results:
    """Table 1, Figures 2 and 3 of seed 0, and the confidences over all the seeds."""
    cases = list(itertools.product(PAPER, MERGES, range(seeds)))
    runs = {
        case: p_values(training_cells(case[0], case[2]), case[2], n_jobs, **MERGES[case[1]])
        for case in tracked(cases, "Seeds", len(cases))
    }
    sizes = ResultTable(
        "Table 1: size of the training classes",
        ["digit", *map(str, range(10)), "total"],
        [["examples", *map(str, [*np.bincount(DIGITS), len(DIGITS)])]],
    )
    confidences, errors = [], []
    for noise, reported in PAPER.items():
        by_merge = [np.array([_confidence(runs[noise, merge, seed]) for seed in range(seeds)]) for merge in MERGES]
        subjects = {"canonical images": CANONICAL, "digit 7": CANONICAL[7:8], "all 128 images": np.arange(128)}
        for (subject, images), figure in zip(subjects.items(), reported, strict=True):
            confidences.append(
                [str(noise), subject, figure, *(spread(sure[:, images].mean(axis=1), 3) for sure in by_merge)]
            )
    for error, figure in ((0.05, ""), (0.16, "0.08"), (0.27, "0.17")):
        missed = [
            [
                1 - metrics.coverage(DIGITS, runs[0.1, merge, seed][CANONICAL[DIGITS]], 1 - error)
                for seed in range(seeds)
            ]
            for merge in MERGES
        ]
        errors.append([str(error), figure, *(spread(np.array(shares), 3) for shares in missed)])
    tables = {
        "table1": sizes,
        "confidence": ResultTable(
            f"Mean confidence over {seeds} seed(s)", ["noise", "of", "paper, one run", *MERGES], confidences
        ),
        "validity": ResultTable(
            "Errors on canonical images, at a noise of 0.1", ["level", "paper, one run", *MERGES], errors
        ),
    }
    first = {merge: runs[0.1, merge, 0] for merge in MERGES}
    return Results(tables, {"figure2": _validity(first), "figure3": _all_images(first["paper's merge"])})


def training_cells(noise: float, seed: int) -> Array:
    """Noisy images, each of whose segments is recorded as right with probability 1 - noise.

    That is the paper's choice. It is not the distribution of the true segment given the row, and only happens to
    be on the safe side here.
    """
    visible = LED_DIGITS[DIGITS] ^ (np.random.default_rng(seed).random((len(DIGITS), 7)) < noise)
    return np.array([{0: 1 - noise, 1: noise}, {0: noise, 1: 1 - noise}])[visible]


def p_values(cells: Array, seed: int, n_jobs: int, **merge: Any) -> Floats:
    model = ConformalClassifier(measure="conflicts", classes=range(10), n_jobs=n_jobs, random_state=seed, **merge)
    return model.fit(cells, DIGITS).predict_p(IMAGES)


def _confidence(p: Floats) -> Floats:
    return 1 - np.sort(p, axis=1)[:, -2]


def _validity(runs: dict[str, Floats]) -> Figure:
    figure, ax = new_figure("Figure 2: validity on canonical images, at a noise of 0.1", 6)
    for merge, p in runs.items():
        plots.validity(DIGITS, p[CANONICAL[DIGITS]], ax=ax, label=merge)
    return figure


def _all_images(p: Floats) -> Figure:
    figure, ax = new_figure("Figure 3: prediction and confidence for every image; canonical images are boxed", 11, 10)
    for number, (image, best, sure) in enumerate(zip(IMAGES, p.argmax(axis=1), _confidence(p), strict=True)):
        x, y = 2.4 * (number % 16), -4.1 * (number // 16)
        draw_display(ax, image, x, y, width=2.5)
        ax.text(x + 0.5, y - 0.75, f"{best}: {sure:.2f}", ha="center", va="center", fontsize=8)
        if number in CANONICAL:
            ax.add_patch(Rectangle((x - 0.6, y - 1.25), 2.2, 3.65, fill=False))
    return figure
