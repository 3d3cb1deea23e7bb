"""An evaluation's findings in plain words, each with the option that mends it."""

from collections.abc import Mapping
from typing import Any

from sepset.crowd.truth_check import TruthCheck
from sepset.encoding.frames import Name
from sepset.errors import listed, quoted
from sepset.fitted.model import FittedModel
from sepset.jobs.findings import Coverage, Findings
from sepset.jobs.hazards import Hazards
from sepset.jobs.held_out import HeldOut

ERROR_FACTOR, MOST_SHORTFALL = 2.5, 0.1  # to vouch, the interval must rule out so many times the errors, and this


def verdict(
    findings: Findings, held_out: HeldOut, hazards: Hazards, is_transformed: bool, check: TruthCheck | None
) -> list[str]:
    """`is_transformed` says that a pipeline's earlier steps stand between X and the model."""
    doubts = _doubts(held_out, hazards, is_transformed)
    remarks = [_about_giveaways(hazards.near_giveaways, "nearly gives")] if hazards.near_giveaways else []
    if findings.labels_are_true:
        opening = [_headline(findings, findings.coverage, held_out, bool(doubts))]
    else:
        opening = _about_given_labels(findings, held_out, bool(doubts)) + ([] if check is None else [str(check)])
    return [*opening, *doubts, *remarks, *_details(findings, held_out.model)]


def _about_given_labels(findings: Findings, held_out: HeldOut, has_doubts: bool) -> list[str]:
    of_labels, of_truth, asked = findings.coverage, findings.truth_coverage, _asked(findings)
    agreement = f"{_found(of_labels, 'given')}, {'short of' if of_labels.is_short else 'in line with'} {asked}"
    if of_truth is None:
        return [
            f"Coverage of the truth could not be checked, since no row has a true label. Here {agreement}, "
            "where each row's label is drawn from its probabilities.",
            "Every figure here rests on those probabilities, and would look as good if the workers shared a bias. "
            "To check them, label about 200 rows at random with care, and pass --truth (truth in Python).",
        ]
    if of_truth.is_short and not of_labels.is_short:
        headline = (
            f"The given labels mislead: {_found(of_truth, 'true')}, short of {asked}. "
            "The workers may share a bias. Get more true labels, and give them to the vote model too."
        )
    else:
        headline = _headline(findings, of_truth, held_out, has_doubts)
    short = _worst_first(findings.truth_by_class)
    return [
        headline,
        *([f"Some true classes are under-covered: {short}."] if short else []),
        f"The other figures take the given labels for true: {agreement}.",
    ]


def _found(coverage: Coverage, kind: str) -> str:
    return (
        f"sets held the {kind} label for {coverage.rate:.1%} of {coverage.n_rows:,} rows "
        f"({coverage.low:.1%} to {coverage.high:.1%})"
    )


def _asked(findings: Findings) -> str:
    if isinstance(findings.confidence_level, Mapping):
        return f"the {findings.overall_level:.1%} that the classes' levels average"
    return f"the {100 * findings.overall_level:g}% asked for"


def _headline(findings: Findings, overall: Coverage, held_out: HeldOut, has_doubts: bool) -> str:
    level, found, asked = findings.overall_level, _found(overall, "true"), _asked(findings)
    if overall.is_short and held_out.model.blueprint.rules.hard_model is not None:
        return (
            f"The hard model looks wrong: {found}, short of {asked}. "
            "Make it the soft model, and leave the hard model exchangeable."
        )
    if overall.is_short:
        return (
            f"Coverage is too low: {found}, short of {asked}. "
            "These rows probably differ from the training rows, so fit on rows like them."
        )
    if overall.low < level - min((ERROR_FACTOR - 1) * (1 - level), MOST_SHORTFALL):
        return f"There are too few rows to tell: {found}, which neither confirms nor rules out {asked}."
    if has_doubts:
        return f"New rows may fare worse than these: {found}, in line with {asked}, but read on."
    return (
        f"The guarantee holds here, for {held_out.kind_of_rows}: {found}, in line with {asked}. "
        "That says nothing of rows from another time or place."
    )


def _doubts(held_out: HeldOut, hazards: Hazards, is_transformed: bool) -> list[str]:
    """Reasons for which the rows that were measured may be easier than new ones."""
    schema, lines = held_out.model.schema, []
    if held_out.were_learned:
        lines.append("The model seems to have had these very rows. Evaluate it on others.")
    elif held_out.of_known_subjects and schema.subject is not None:
        lines.append(
            f"The model has had many of these values of {quoted(schema.subject)}. Evaluate it on new subjects."
        )
    elif schema.subject is not None and hazards.subject is None and is_transformed:
        lines.append(f"X has no column named {quoted(schema.subject)}, so its subjects could not be held out whole.")
    elif schema.subject is None and held_out.of_known_subjects:
        likely = hazards.likely_subject if schema.likely_subject is None or is_transformed else schema.likely_subject
        lines += [] if likely is None else [_about_subject(likely)]
    if running := [name for name in hazards.running_numbers if is_transformed or name not in schema.left_out]:
        lines.append(
            f"The model may read {listed(running)}, a running number, which tells nothing of a new row. Leave it out."
        )
    if hazards.giveaways:
        lines.append(_about_giveaways(hazards.giveaways, "gives"))
    return lines


def _about_giveaways(names: list[Name], gives: str) -> str:
    subject = f"Column {quoted(names[0])}" if len(names) == 1 else f"Each of {listed(names)}"
    return f"{subject} {gives} the label away. If it is filled in only once the label is known, leave it out."


def _about_subject(name: Name) -> str:
    return (
        f"Column {quoted(name)} looks like a subject, such as a patient, and the model had other rows of the subjects "
        f"that were measured. To measure and cover new ones, pass --subject {quoted(name)} (subject in Python)."
    )


def _details(findings: Findings, model: FittedModel) -> list[str]:
    level, overall, sizes = findings.overall_level, findings.coverage, findings.sizes
    by_class, group, lines = findings.by_class, findings.group, []
    is_per_class = model.blueprint.rules.per_class or isinstance(findings.confidence_level, Mapping)
    if short := _worst_first(by_class):
        mend = (
            ""
            if is_per_class
            else " The guarantee is an average over classes: --per-class (per_class=True) holds it in each."
        )
        lines.append(f"Some classes are under-covered: {short}.{mend}")
    if short := _worst_first(findings.by_group):
        mend = (
            ""
            if model.group == group
            else f" --per-group {quoted(group)} (per_group in Python) holds the rate in each."
        )
        lines.append(f"Some groups of {quoted(group)} are under-covered: {short}.{mend}")
    if rare := [
        label for label, part in by_class.items() if not part.is_short and part.rate < level and part.low < level - 0.25
    ]:
        mend = "" if is_per_class else " --per-class (per_class=True) would protect them, with larger sets."
        lines.append(f"Too few rows to vouch for: {listed(rare)}.{mend}")
    if len(by_class) > 1 and min(sizes) >= len(by_class):
        lines.append(
            "Every set holds every label, so the sets say nothing. "
            "Add rows or better columns, or ask for a lower level."
        )
    elif 1 in sizes:
        lines.append(
            f"{sizes[1]:.1%} of rows get a single label, which is right {findings.single_accuracy:.1%} of the time. "
            f"A set has {overall.size:.2f} labels on average."
        )
        if findings.single_accuracy < level:
            lines[-1] += " The level does not limit errors among single labels: --max-error (decide in Python) does."
    else:
        lines.append(f"No row gets a single label. A set has {overall.size:.2f} labels on average.")
    if sizes.get(0, 0) >= 0.005:
        lines.append(
            f"{sizes[0]:.1%} of sets are empty: those rows are less clear-cut than most, and count as misses. "
            "A higher level would give them labels, and so would --no-empty-sets (allow_empty=False)."
        )
    return lines


def _worst_first(parts: dict[Any, Coverage], most: int = 5) -> str:
    short = sorted(((name, part) for name, part in parts.items() if part.is_short), key=lambda item: item[1].rate)
    words = [f"{quoted(name)} at {part.rate:.1%} of {part.n_rows:,} rows" for name, part in short[:most]]
    return ", ".join(words) + (f" and {len(short) - most} more" if len(short) > most else "")
