"""An evaluation as one HTML page."""

import base64
import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sepset import metrics, plots
from sepset.files.plain_words import rates_in_words
from sepset.jobs.findings import Findings
from sepset.runtime.saving import FilePath, replacing

BLUE = "#1f5fa8"
ROWS_PER_POINT, MOST_POINTS = 50, 10
CLOSE_ENOUGH = 0.01  # between the probability given and the share observed


class Plot(NamedTuple):
    question: str
    image: str
    sentence: str


def write_report(findings: Findings, verdict: list[str], path: FilePath, title: str) -> None:
    drawn = [plot(findings) for plot in (_validity, _sizes, _reliability)]
    _write("report.html", path, e=findings, verdict=verdict, title=title, plots=drawn)


def write_timeline(method: str, verdict: list[str], plot: Callable[[Any], Any], path: FilePath, title: str) -> None:
    image = _image(plot(Figure((6.4, 3.4), layout="constrained").add_subplot()))
    _write("timeline.html", path, method=method, verdict=verdict, title=title, image=image)


def _write(template: str, path: FilePath, **content: Any) -> None:
    loader = PackageLoader("sepset.jobs", "")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        percent="{:.1%}".format, count="{:,}".format, cell=_cell, options=_options, rates=rates_in_words
    )
    with replacing(path) as file:
        file.write(environment.get_template(template).render(content).encode(errors="replace"))


def _validity(findings: Findings) -> Plot:
    ax, error, reach = _new_axis(), 1 - findings.overall_level, _reach(findings)
    plots.validity(findings.y, findings.p_values, classes=findings.classes, ax=ax, color=BLUE)
    ax.set(xlim=(0, reach), ylim=(0, reach), xlabel="misses allowed", ylabel="misses found")
    ax.axvline(error, color="grey", linewidth=0.8)
    _in_percent(ax.xaxis, ax.yaxis)
    sentence = (
        f"The sets missed the {findings.kind_of_label} label in {1 - findings.coverage.rate:.1%} of rows where you "
        f"allowed {error:.1%}, and a level is kept wherever the blue line is near or below the dotted one."
    )
    return Plot("Is the level kept?", _image(ax), sentence)


def _sizes(findings: Findings) -> Plot:
    ax, lowest = _new_axis(), 1 - _reach(findings)
    plots.size_against_level(findings.p_values, lowest=lowest, ax=ax, color=BLUE)
    ax.set(ylim=(0, None), xlim=(lowest, 1))
    ax.axvline(findings.overall_level, color="grey", linewidth=0.8)
    _in_percent(ax.xaxis)
    low, middle, high = (metrics.size(findings.p_values, level) for level in (0.9, 0.95, 0.99))
    sentence = (
        f"The surer you want to be, the more labels a set needs: {low:.2f} on average at 90%, "
        f"{middle:.2f} at 95% and {high:.2f} at 99%."
    )
    return Plot("What does being surer cost?", _image(ax), sentence)


def _reliability(findings: Findings) -> Plot:
    ax, bins = _new_axis(), int(np.clip(len(findings.y) // ROWS_PER_POINT, 1, MOST_POINTS))
    plots.reliability(findings.y, findings.probabilities, classes=findings.classes, bins=bins, ax=ax, color=BLUE)
    points = metrics.reliability(findings.y, findings.probabilities, classes=findings.classes, bins=bins)
    lowest = min(points.low.min(), points.given.min(), 0.9)
    limits = lowest - (1 - lowest) / 20, 1 + (1 - lowest) / 40
    ax.set(xlim=limits, ylim=limits)
    _in_percent(ax.xaxis, ax.yaxis)
    given, observed = (np.average(shares, weights=points.n_rows) for shares in (points.given, points.observed))
    low, high = metrics.rate_interval(observed * len(findings.y), (1 - observed) * len(findings.y))
    is_close = low <= given <= high or abs(given - observed) < CLOSE_ENOUGH
    judgement = "about as sure as it should be" if is_close else "too sure" if given > observed else "too cautious"
    sentence = (
        f"The model expected its best guess to be right {given:.1%} of the time and it was right {observed:.1%}, "
        f"so on the whole it is {judgement}."
    )
    return Plot("Are the probabilities right?", _image(ax), sentence)


def _new_axis() -> Any:
    return Figure((3.7, 3.1), layout="constrained").add_subplot()


def _reach(findings: Findings) -> float:
    """The highest error rate that is drawn."""
    return min(1, max(0.2, 2 * (1 - findings.overall_level)))


def _in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _image(ax: Any) -> str:
    content = io.BytesIO()
    ax.figure.savefig(content, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _options(text: str) -> Markup:
    """A browser would break a line after an option's dashes."""
    return Markup(re.sub(r"(?<= )--[a-z-]+", r"<code>\g<0></code>", str(escape(text))))


def _cell(value: object) -> str:
    if value is None or value != value:
        return "(missing)"
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 80 else text[:79] + "…"
