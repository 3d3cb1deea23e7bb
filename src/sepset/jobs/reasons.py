"""What `explain` returns, and how it is printed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sepset.encoding.frames import Name

MOST_COLUMNS, MOST_CLUSTERS, MOST_LABELS, MOST_PUSHES, MOST_REASONS = 12, 5, 5, 5, 2  # that are printed
LEAST_SHOWN = 0.005  # as a share or a probability


class Push(NamedTuple):
    """What one cell of a row does to one label."""

    column: Name
    cell: str  # as it is printed, with the column's name
    effect: float  # on the label's probability, beside an average row's
    words: list[str]  # of a text, those that push most the same way


class Reason(NamedTuple):
    """`with_label` of the `total` training rows that meet `conditions` had the label."""

    conditions: str
    with_label: int
    total: int
    evidence: float  # what that adds to the label's score, beyond the mean over labels


class LabelExplanation(NamedTuple):
    label: Any
    p_value: float
    in_set: bool
    reasons: list[Reason]


@dataclass(frozen=True)
class Explanation:
    """`columns`, `telling_words` and `pushes` speak for the whole model, and the rest for its parts.

    A part's evidence is the size of its scores, less their mean over the labels.
    """

    clusters: list[tuple[list[Name], float]]  # each one's columns and share of the evidence, strongest first
    other_terms: dict[str, float]  # likewise for the frozen terms, which have no counts to show
    labels: list[LabelExplanation] = field(default_factory=list)  # for one row, likeliest first
    note: str = ""
    columns: list[tuple[Name, float]] = field(default_factory=list)  # without a row: each one's share of the influence
    telling_words: dict[Name, dict[Any, list[str]]] = field(default_factory=dict)  # by column and label
    pushes: dict[Any, list[Push]] = field(default_factory=dict)  # for one row: by label, strongest first

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        shown = [one for place, one in enumerate(self.labels) if one.in_set or place < MOST_LABELS]
        lines = [line for one in shown for line in self._of_label(one)] if self.labels else self._overall()
        if any(self.pushes.values()):
            lines.append("Each percentage is what a cell adds to the label's probability, beside an average row's.")
        return [*lines, self._sources(), *filter(None, [self.note])]

    def _overall(self) -> list[str]:
        lines = []
        if columns := [(name, share) for name, share in self.columns[:MOST_COLUMNS] if share >= LEAST_SHOWN]:
            lines.append("The columns that matter most, by how much they move the probabilities:")
            lines += [f"  {share:4.0%}  {name}" for name, share in columns]
        for name, by_label in self.telling_words.items():
            lines.append(f"The telling words in {name}:")
            lines += [f"  {label}: {', '.join(words)}" for label, words in by_label.items() if words][:MOST_COLUMNS]
        if self.clusters:
            lines.append("The strongest clusters, by their share of the evidence:")
            lines += [f"  {share:4.0%}  {', '.join(map(str, names))}" for names, share in self.clusters[:MOST_CLUSTERS]]
        return lines

    def _of_label(self, explained: LabelExplanation) -> list[str]:
        label, p_value, in_set, reasons = explained
        lines = [f"{label}: {'in' if in_set else 'not in'} the set, with a p-value of {p_value:.3g}"]
        for _, cell, effect, words in self.pushes.get(label, [])[:MOST_PUSHES]:
            if abs(effect) >= LEAST_SHOWN:
                because = f", by the words {', '.join(words)}" if words else ""
                lines.append(f"  {effect:<+7.0%}  {cell}{because}")
        for conditions, count, total, evidence in reasons[:MOST_REASONS]:
            was = f"{'was' if count == 1 else 'were'} {label}" if isinstance(label, str) else f"had the label {label}"
            side = "for    " if evidence > 0 else "against"
            lines.append(f"  {side}  {count:,} of the {total:,} training rows with {conditions} {was}")
        return lines

    def _sources(self) -> str:
        scope = " for this row" if self.labels else ""
        others = ", ".join(f"{share:.0%} from {name}" for name, share in self.other_terms.items())
        if not self.clusters:
            return "This model has no counts to show." + (f" Its evidence{scope} is {others}." if others else "")
        counted = f"Counts such as these give {sum(share for _, share in self.clusters):.0%} of the evidence{scope}."
        return counted + (f" The rest has no counts to show: {others}." if others else "")
