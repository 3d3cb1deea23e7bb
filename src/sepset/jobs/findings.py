"""What an evaluation measures."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sepset.parameters import Rates
from sepset.runtime.arrays import Array, Floats


class Coverage(NamedTuple):
    """The share of some rows whose set held the true label."""

    n_rows: int
    rate: float
    low: float  # a 95% interval, which allows for chance in the ranked rows as well as in these
    high: float
    size: float  # labels per set
    is_short: bool  # below the level by more than chance explains, given how many were looked at


class OddRow(NamedTuple):
    name: Any
    typicality: float  # NaN where the model reads no columns
    credibility: float
    set: list[Any]
    label: Any = None  # only with `with_values`
    cells: dict[Hashable, Any] | None = None  # likewise


class Automation(NamedTuple):
    """What `decide` did with the held-out rows, under one limit."""

    max_error: Rates
    share: float  # of the rows, that were decided
    error: float  # among those; NaN if there are none
    n_decided: int


@dataclass(frozen=True, repr=False)
class Findings:
    confidence_level: Rates
    overall_level: float  # where each class has its own, their mean over these rows
    method: str
    coverage: Coverage
    by_class: dict[Any, Coverage]
    group: Hashable
    by_group: dict[Any, Coverage]
    sizes: dict[int, float]  # the share of sets with each number of labels
    single_share: float
    single_accuracy: float  # of the sets with one label; NaN if there are none
    automation: list[Automation]
    assurance: float
    least_typical: list[OddRow]  # and of equally typical ones, the least credible
    classes: Array
    y: Array  # of the held-out rows
    p_values: Floats
    probabilities: Floats
    #: Whether the figures above are judged by true labels. If not, they are judged by the labels that were given.
    labels_are_true: bool
    truth_coverage: Coverage | None  # of the rows that `truth` gave a label
    truth_by_class: dict[Any, Coverage]

    @property
    def kind_of_label(self) -> str:
        return "true" if self.labels_are_true else "given"
