"""The soft and hard models that the parameters name, and the pairings that would not be valid."""

from collections.abc import Mapping
from typing import Any

from sepset import parameters
from sepset.encoding.frames import Name
from sepset.errors import InputError, listed
from sepset.models.junction_tree import JunctionTree
from sepset.models.structure import Structure
from sepset.ranking.measure import Measure

LABEL = object()  # the label's name in structures that the user did not write
WAY_OUT = 'Use hard_model="exchangeable", which allows any soft model.'


def trees_of(given: Mapping[str, Any], columns: list[Name], measure: Measure) -> tuple[JunctionTree | None, ...]:
    """The soft model, or None where it is learned, and the hard model, or None where it is "exchangeable"."""
    soft, hard = (_tree_of(option, given[option], columns) for option in ("soft_model", "hard_model"))
    if measure.compares_whole_rows:
        soft = JunctionTree.single_cluster(columns, LABEL)
    if isinstance(given["hard_model"], str) and given["hard_model"] == "exchangeable":
        hard = None
    return soft or hard, hard


def beyond_exchangeability(hard: JunctionTree | None) -> JunctionTree | None:
    """On a single cluster the backward kernel picks a row at random, which is exchangeability."""
    return hard if hard is not None and len(hard.around_label()) > 1 else None


def _tree_of(option: str, model: Any, columns: list[Name]) -> JunctionTree | None:
    """None for "auto"."""
    if isinstance(model, Structure):
        parameters.column_names(option, model.columns, columns)
        return model.junction_tree
    choices = ["auto"] * (option == "soft_model") + ["naive_bayes", "exchangeable"]
    name = parameters.one_of(option, model, choices, " or a Structure")
    if name == "auto":
        return None
    return (JunctionTree.naive_bayes if name == "naive_bayes" else JunctionTree.single_cluster)(columns, LABEL)


def check_nested(soft: JunctionTree, hard: JunctionTree, measure: Measure) -> None:
    """The proof of validity needs the score to be a function of the hard model's summary."""
    hosts = {frozenset(cluster) for cluster, _ in hard.around_label()}
    for cluster in (frozenset(cluster) for cluster, _ in soft.around_label()):
        if cluster not in hosts and not any(cluster <= host for host in hosts):
            names = listed(sorted(cluster, key=str))
            subject = (
                f'measure="{measure.name}" compares whole rows, and so'
                if measure.compares_whole_rows
                else f"The soft cluster of {names} and the label"
            )
            raise InputError(
                f"{subject} lies inside no cluster of the hard model, which would break the guarantee. {WAY_OUT}"
            )


def check_bins(hard: JunctionTree, numeric: list[Name], group: Name | None) -> None:
    separating = {group, *(name for i in range(len(hard.clusters)) for name in hard.separator(i))}
    if binned := [name for name in numeric if name in separating]:
        raise InputError(
            f"`numeric` would bin {listed(binned)}, in a separator of the hard model. Columns that are independent "
            f"given a value need not be so given its bin. {WAY_OUT}"
        )
