"""Each released version of the model file as the next. A step only rearranges: its result is checked like any file.

A step speaks of fields alone, never of the engine's classes or constants, so that it stays right as those change.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from sepset.runtime.arrays import Array
from sepset.runtime.forms import require
from sepset.storage.column_types import migrate_column_type_from_version_2

Content = dict[str, Any]

_MEASURES_OF_1 = {0: "probability", 1: "signed_predictability", 2: "conflicts"}
_PARAMETERS_SINCE_1 = {
    "voter_accuracy": None,
    "decimal": None,
    "dates": None,
    "ignore_case": False,
    "gaps": "worst_case",
    "subject": None,
    "repeats": "keep",
    "allow_empty": True,
}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")
_GAP_NAMES = {"na", "n/a", "nan", "nat", "none", "null", "nil", "<na>", "--", "inf", "#n/a", "#name?", "#null!"}
_SALT_OF_1 = np.uint64(0x9E3779B97F4A7C15)  # times the column's number, it was added to each frequent category's code


def _from_version_1(old: Content) -> Content:
    blueprint = old["blueprint"]
    schema, soft, merge, hard = (blueprint[name] for name in ("schema", "soft_model", "merge", "hard_model"))
    layout, factors = soft["layout"], soft["factors"]
    sources = _sources(old)
    seen = slice(len(layout["starts"]) - 1, None)  # each table had an empty cell first
    return {
        "parameters": _PARAMETERS_SINCE_1 | dict(map(_pair, old["params"]["dict"])),
        "columns": {
            "names": schema["inputs"],
            "privileged": schema["privileged"],
            "alternatives": schema["alternatives"],
            "subject": None,
            "likely_subject": None,
        },
        "types": _types(schema, sources),
        "label": {
            "name": schema["label"],
            "classes": blueprint["classes"]["values"],
            "is_closed": blueprint["classes"]["closed"],
            "from_votes": schema["labels_are_votes"],
        },
        "derivations": [],
        "sources": sources,
        "tables": {
            "merged_bins": layout["coarse"],
            "n_features": _lengths(layout["starts"]),
            "sources": layout["sources"],
            "mergers": layout["coarse_rows"],
        },
        "factors": {
            "n_per_table": _lengths(factors["starts"]),
            **{name: factors[name] for name in ("weights", "smoothing", "per_value_of")},
        },
        "scorer": None if soft["offset"] is None else _scorer(soft["offset"]),
        "ranking": {
            "measure": _MEASURES_OF_1[blueprint["rules"]["measure"]],
            "per_class": blueprint["rules"]["per_class"],
            "group": blueprint["group_source"],
            "subjects_ranked_from": None,
            "leave_one_out": blueprint["leave_one_out"],
            "most_ranked": blueprint["ranked_cap"],
            "most_blanked": 0,
            "seed": blueprint["seed"],
            "hard_model": None if hard is None else {"clusters": hard["clusters"], "separators": hard["separators"]},
        },
        "draws": {
            "for_cells": merge["draws"],
            "for_labels": merge["label_draws"],
            "allowance": merge["allowance"],
            "merge": merge["rule"],
            "drawn_from": 0.0,
        },
        "design": {
            "examples": blueprint["design_rows"],
            "rows": old["design_rows"],
            "refit_at": old["refit_at"],
            "hard_gaps": np.zeros(0, np.int32),
            "reference": None,
        },
        "counts": {
            "n_rows": old["n_rows"],
            "class_sizes": old["class_sizes"],
            "cell_keys": old["cell_keys"][seen],
            "cell_tables": old["cell_tables"][seen],
            "by_cell": old["counts"][seen],
        },
        "ranked": old["ranked"],
        "uncertain": None if old["uncertain"] is None else _uncertain(old["uncertain"]),
        "probabilities": None,
        "newcomers": None,
        "seen": None,
        "stream": None,
    }


def _pair(item: Content) -> tuple[str, Any]:
    name, value = item["tuple"]
    return name, value


def _lengths(starts: Array) -> Array:
    require(starts[0] == 0, "starts")
    return np.diff(starts).astype(np.int32)


def _sources(old: Content) -> list[Content]:
    """Values and their codes were listed apart, for the categorical sources only.

    Gaps were not counted. Where there were any they were a category, as they are now where they are common.
    """
    known, sources = list(zip(old["values"], old["value_codes"], strict=True))[::-1], []
    for source, has_gaps in zip(old["blueprint"]["encoder"]["sources"], old["has_gaps"].tolist(), strict=True):
        values, codes = known.pop() if source["edges"] is None else ([], np.zeros(0, np.uint64))
        described = {"column": source["name"], "edges": source["edges"], "is_hashed": source["is_hashed"]}
        seen = {"n_gaps": old["n_rows"] if has_gaps else 0, "n_beyond": 0, "values": values, "codes": codes}
        sources.append(described | {"usual_range": None, "derivation": None, "part": 0} | seen)
    return sources


def _types(schema: Content, sources: list[Content]) -> list[Content]:
    """No types were saved. Those given here read as version 1 did: 7% as 7, and a frame's text just as it stands."""
    kinds = {repr(source["column"]): _kind(source) for source in reversed(sources)}
    columns = [name for name in schema["inputs"] if name not in (schema["alternatives"] or ())]
    notation = {"decimal": None, "dates": None, "first_year": 1940, "percent_is_unit": True}
    return [
        {
            "column": name,
            "kind": kinds.get(repr(name), "text as given"),
            **notation,
            "width": 0,
            "spellings": None,
            "left_out": None if repr(name) in kinds else "the file does not say why",
        }
        for name in columns
    ]


def _kind(source: Content) -> str:
    """A file's column of numbers kept a few stray words, but never a gap's name or a number in another spelling."""
    words = [value for value in source["values"] if isinstance(value, str) and not _PLAIN_NUMBER.fullmatch(value)]
    are_stray = len(words) <= len(source["values"]) / 5 and all(_is_stray_word(word) for word in words)
    return "number" if source["edges"] is not None or (source["values"] and are_stray) else "text as given"


def _is_stray_word(word: str) -> bool:
    return word == word.strip() and len(word) > 1 and not re.search(r"\d", word) and word.lower() not in _GAP_NAMES


def _uncertain(old: Content) -> Content:
    sites = old["sites"]
    return {
        "keys": old["keys"],
        "n_versions": _lengths(old["choices"]["starts"]),
        "probabilities": old["choices"]["probabilities"],
        "versions": old["versions"],
        "sites": {
            "versions": sites["rows"],
            "n_options": _lengths(sites["options"]["starts"]),
            "probabilities": sites["options"]["probabilities"],
            **{name: sites[name] for name in ("sources", "keys", "values")},
        },
    }


def _scorer(old: Content) -> Content:
    n_inputs = len(old["inputs"]["input_columns"])
    return {
        "inputs": {"columns": _input_columns(old["inputs"])},
        "terms": [{"kind": term["kind"], **_TERMS_OF_1[term["kind"]](term, n_inputs)} for term in old["terms"]],
        "weights": old["weights"],
        "intercept": old["intercept"],
        "imputer": None,
        "stand_in": None,
    }


def _input_columns(old: Content) -> list[Content]:
    """They were stored as the look-up tables that the kernels read."""
    columns, levels, described = old["input_columns"], old["input_levels"], []
    column_of_key = columns[levels > 0]
    categories = old["keys"] - _SALT_OF_1 * column_of_key.astype(np.uint64)
    for column, (source, is_binned) in enumerate(zip(old["sources"].tolist(), old["is_binned"], strict=True)):
        bin_values = old["values"][column].copy()
        bin_values[0] = 0  # it held the 1 that marks a gap
        described.append(
            {
                "source": source,
                "categories": categories[column_of_key == column],
                "bin_values": bin_values if is_binned else None,
                "marks_gaps": bool(np.any((columns == column) & (levels == 0))),
            }
        )
    return described


def _affine(old: Content, n_inputs: int) -> Content:
    """The weights were padded with zeros on both sides."""
    return {"weights": old["weights"][: len(old["bias"]), :n_inputs], "bias": old["bias"]}


def _network(old: Content, n_inputs: int) -> Content:
    nets = []
    for layers in old["layers"]:
        widths = [n_inputs, *(len(layer["bias"]) for layer in layers)]
        nets.append(list(map(_affine, layers, widths[:-1], strict=True)))
    return {"nets": nets}


def _forest(old: Content, n_inputs: int) -> Content:
    trees = old["trees"]
    columns, lowest, span, onward = trees["nodes"].T
    return {
        "n_nodes": _lengths(np.append(trees["roots"], len(columns))),
        "columns": columns,
        "lowest": lowest.astype(np.uint8),
        "highest": np.minimum(lowest.astype(np.int64) + span, 255).astype(np.uint8),
        "onward": onward,
        "n_votes": _lengths(trees["starts"]),
        "classes": trees["classes"],
        "votes": trees["votes"],
        "shares": old["shares"].ravel(),
    }


def _similarity(old: Content, n_inputs: int) -> Content:
    return {
        "closeness": _affine(old["closeness"], n_inputs),
        "length": _affine(old["length"], n_inputs),
        "votes": _affine(old["votes"], len(old["closeness"]["bias"])),
        "is_rough": old["is_rough"],
    }


def _gaussian(old: Content, n_inputs: int) -> Content:
    whiten = _affine(old["whiten"], len(old["inputs"]))
    return {"inputs": old["inputs"], "whiten": whiten, "log_scales": old["log_scales"].ravel()}


_TERMS_OF_1 = {"network": _network, "forest": _forest, "similarity": _similarity, "gaussian": _gaussian}


def _migrate_version_2(old: Content) -> Content:
    """Subject IDs were stored in plain text beside their hashes, and never read."""
    subject, stream = old["columns"]["subject"], old["stream"]
    return old | {
        # A stream had no such parameter, and its file held the value that its refits used.
        "parameters": old["parameters"] | ({} if stream is None else {"repeats": "once"}),
        "stream": stream and stream | {"learned_keys": None, "predictions": _make_empty_prediction_log()},
        "types": list(map(migrate_column_type_from_version_2, old["types"])),
        "sources": [
            source | {"values": [None] * len(source["values"])} if source["column"] == subject else source
            for source in old["sources"]
        ],
    }


def _make_empty_prediction_log() -> Content:
    return {
        "keys": np.zeros((2, 0), np.uint64),
        "context_keys": np.zeros(0, np.uint64),
        "sets": np.zeros((0, 0), np.uint8),
        "is_pending": np.zeros(0, np.bool_),
        "predicted_context": np.zeros(2, np.uint64),
        "labeled_context": np.zeros(2, np.uint64),
        "next_row_key": None,
        "has_overflowed": False,
    }


#: By the version that each starts from.
MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: _from_version_1, 2: _migrate_version_2}
