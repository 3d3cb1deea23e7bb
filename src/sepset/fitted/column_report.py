"""How each training column was read, and what the model does with it."""

from collections import defaultdict
from typing import NamedTuple

from sepset.encoding.column_types import DATE, ColumnType
from sepset.encoding.derived.calendar import CYCLES, Calendar
from sepset.encoding.encoder import Source
from sepset.encoding.frames import Name
from sepset.encoding.vocabulary import MOST_VALUES, Vocabulary
from sepset.fitted.blueprint import Blueprint
from sepset.models.precomputed import Precomputed

LEFT_OUT = "left out"


class ColumnReport(NamedTuple):
    column: Name
    type: str
    use: str  # "categories", "quantity", "words", "probability", "group", "subject", "alternatives" or "left out"
    note: str


def column_reports(blueprint: Blueprint, vocabulary: Vocabulary) -> list[ColumnReport]:
    schema, sources, group = blueprint.schema, blueprint.encoder.sources, blueprint.rules.group_source
    reports, of_column = [], defaultdict[Name, list[Source]](list)
    for source in sources:
        of_column[source.name].append(source)
    scorer = blueprint.soft_model.scorer
    probabilities = (
        dict(zip(scorer.by_class, blueprint.classes.values, strict=True)) if isinstance(scorer, Precomputed) else {}
    )
    for name in schema.inputs:
        kind, number = schema.types.get(name, ColumnType()), blueprint.encoder.source_of.get(name)
        if name in (schema.alternatives or ()):
            use, notes = "alternatives", list[str]()
        elif name == schema.subject:
            use, notes, number = "subject", [], None
        elif name in probabilities:
            use, notes = "probability", [f"of {probabilities[name]}"]
        elif number is None or name in schema.left_out:
            use, notes, number = LEFT_OUT, [schema.left_out.get(name, "")], None
        elif blueprint.encoder.of_words[number]:
            use, notes = "words", []
        elif (edges := sources[number].edges) is not None:
            use, notes = "quantity", [f"{len(edges) + 1} bins"]
        else:
            n_values = len(vocabulary.values[number])
            use = "group" if number == group else "categories"
            count = f"{n_values:,}" if n_values <= MOST_VALUES else f"over {MOST_VALUES:,}"
            notes = [f"{count} value{'s' * (n_values != 1)}"]
        if number is not None:
            notes += _other_uses(of_column[name], use)
            gaps = "has gaps or unfamiliar texts" if use == "words" else "has gaps"
            notes += [gaps] * bool(vocabulary.has_gaps[number]) + ["privileged"] * (name in schema.privileged)
        notes += ["looks like a subject"] * (name == schema.likely_subject)
        reports.append(ColumnReport(name, kind.kind, use, "; ".join(filter(None, [*notes, *_notation(kind)]))))
    return reports


def _other_uses(sources: list[Source], use: str) -> list[str]:
    """Beyond the first of a column's sources."""
    others = [other for other in dict.fromkeys(map(_use_of, sources[1:])) if other != use]
    return [f"also {', '.join(others)}"] if others else []


def _use_of(source: Source) -> str:
    if source.derivation is None:
        return "categories"
    return CYCLES[source.part].name if isinstance(source.derivation, Calendar) else "words"


def _notation(kind: ColumnType) -> list[str | None]:
    if kind.kind == DATE:
        return [kind.notation.dates]
    if kind.is_quantity:
        return ["decimal comma" if kind.notation.decimal == "," else None]
    return [f"{kind.width} digits" if kind.width else None, None if kind.spellings is None else "case ignored"]
