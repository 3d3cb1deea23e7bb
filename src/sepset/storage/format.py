"""What a model file holds. docs/model-files.md says what each field means.

It names no class of the engine, which can therefore change freely: `writing.py` and `restoring.py` translate. A change
here, or to a term's form, after a release needs a new `VERSION` and a step in `migrations.py`.
"""

from sepset.encoding.bins import MAX_LEVELS
from sepset.encoding.derived.calendar import Calendar
from sepset.encoding.derived.words import Words
from sepset.limits import MAX_DRAWS, MAX_ROWS
from sepset.models.learned.mixture import Mixture
from sepset.ranking.measures import MEASURES
from sepset.runtime.forms import (
    FLAG,
    MODERATE,
    Apart,
    ArrayOf,
    Either,
    Fields,
    ListOf,
    Maybe,
    OneOf,
    Scalar,
    Stored,
    lengths,
)
from sepset.storage.column_types import COLUMN_TYPE
from sepset.storage.values import Value
from sepset.uncertainty.merging import MERGES

VERSION = 3

VALUE = Value()
N_DRAWS = Scalar(int, within=(1, MAX_DRAWS + 1))
UP_TO_MAX_ROWS = (0, MAX_ROWS + 1)
PARAMETERS = [
    "allow_empty", "allowance", "classes", "confidence_level", "draws", "gaps", "measure", "merge", "n_jobs",
    "per_class", "per_group", "random_state", "randomize", "repeats", "subject", "vote_smoothing", "voter_accuracy",
]  # fmt: skip
OF_TABLES = [
    "alternatives", "dates", "decimal", "hard_model", "ignore_case", "leave_one_out", "numeric", "prior", "privileged",
    "soft_model",
]  # fmt: skip
OF_PROBABILITIES = ["design_share", "estimator", "probabilities"]
LOGARITHMS = (MODERATE[0], 1)


def _rows(size: str) -> Fields:
    return Fields(
        codes=ArrayOf("u8", "sources", size),
        labels=ArrayOf("i4", size, within=(0, "classes")),
        positions=ArrayOf("i8", size, within=UP_TO_MAX_ROWS),
    )


SOURCE = Fields(
    column=VALUE,
    edges=Maybe(ArrayOf("f8", "edges")),
    is_hashed=FLAG,
    usual_range=Maybe(ArrayOf("f8", 2)),
    derivation=Maybe(Scalar(int, within=(0, "derivations"))),
    part=Scalar(int),
    n_gaps=Scalar(int, within=UP_TO_MAX_ROWS),
    n_beyond=Scalar(int, within=UP_TO_MAX_ROWS),
    values=ListOf(VALUE, "values"),
    codes=ArrayOf("u8", "values"),
)
TABLES = Fields(
    merged_bins=ArrayOf("u1", "mergers", MAX_LEVELS),
    n_features=lengths("tables", adds_up_to="features"),
    sources=ArrayOf("i4", "features", within=(0, "sources")),
    mergers=ArrayOf("i4", "features", within=(-1, "mergers")),
)
FACTORS = Fields(
    n_per_table=lengths("tables", adds_up_to="factors"),
    weights=ArrayOf("f8", "factors", within=MODERATE),
    smoothing=ArrayOf("f8", "factors", "classes", within=(0, MODERATE[1])),
    per_value_of=ArrayOf("i4", "factors", within=(-1, "tables")),
)
RANKING = Fields(
    measure=Scalar(str, choices=MEASURES),
    per_class=FLAG,
    group=Maybe(Scalar(int, within=(0, "sources"))),
    subjects_ranked_from=Maybe(Scalar(float, within=(0, 2))),
    leave_one_out=FLAG,
    most_ranked=Scalar(int, within=(1, MAX_ROWS + 1)),
    most_blanked=Scalar(int, within=UP_TO_MAX_ROWS),
    seed=Scalar(int, within=(0, 2**60)),
    hard_model=Maybe(
        Fields(
            clusters=ArrayOf("i4", "clusters", within=(0, "tables")),
            separators=ArrayOf("i4", "clusters", within=(0, "tables")),
        )
    ),
)
COUNTS = Fields(
    n_rows=Scalar(int, within=UP_TO_MAX_ROWS),
    class_sizes=ArrayOf("i8", "classes", within=UP_TO_MAX_ROWS),
    cell_keys=ArrayOf("u8", "cells"),
    cell_tables=ArrayOf("i4", "cells", within=(0, "tables")),
    by_cell=ArrayOf("i4", "cells", "classes", within=UP_TO_MAX_ROWS),
)
UNCERTAIN = Fields(
    keys=ArrayOf("u8", "examples"),
    n_versions=lengths("examples", adds_up_to="versions", least=1),
    probabilities=ArrayOf("f8", "versions"),
    versions=_rows("versions"),
    sites=Fields(
        versions=ArrayOf("i8", "sites", within=(0, "versions")),
        sources=ArrayOf("i8", "sites", within=(-1, "sources")),
        keys=ArrayOf("u8", "sites"),
        n_options=lengths("sites", adds_up_to="options", least=1),
        probabilities=ArrayOf("f8", "options"),
        values=ArrayOf("u8", "options"),
    ),
)
SEEN = Fields(
    columns=ListOf(VALUE),
    pair_chance=Scalar(float, within=(0, 2)),
    keys=ArrayOf("u8", "seen rows"),
    counts=ArrayOf("i4", "seen rows", within=(1, MAX_ROWS + 1)),
)
COUNT, AMOUNT = Scalar(int, within=(0, 2**62)), Scalar(float, within=MODERATE)
STREAM = Fields(
    confidence_level=Scalar(float, within=(0, 1)),
    most_rows=Scalar(int, within=(1, 2**62)),
    n_rows=COUNT,
    arrivals=ListOf(VALUE, "classes"),
    labels=ArrayOf("i4", "window", within=(0, "classes")),
    window=ListOf(
        Fields(
            layout=Scalar(str, choices=("floats", "integers", "booleans", "instants", "durations", "values")),
            values=ListOf(VALUE),
            cells=ArrayOf("u8", "window"),
        )
    ),
    learned_keys=Maybe(ArrayOf("u8", 2, "window")),
    predictions=Fields(
        keys=ArrayOf("u8", 2, "predictions"),
        context_keys=ArrayOf("u8", "predictions"),
        sets=ArrayOf("u1", "set bytes", "predictions"),
        is_pending=ArrayOf("b1", "predictions"),
        predicted_context=ArrayOf("u8", 2),
        labeled_context=ArrayOf("u8", 2),
        next_row_key=Maybe(Scalar(int, within=(0, 2**64))),
        has_overflowed=FLAG,
    ),
    level=Fields(
        debt=AMOUNT, batch=AMOUNT, lag=AMOUNT, n_overdue=COUNT, suspicion=AMOUNT, n_since_alarm=COUNT, is_ordered=FLAG
    ),
    schedule=Fields(n_left=Scalar(int, within=(1, 2**62)), n_prompt=COUNT, trial=COUNT),
    memory=Maybe(
        Fields(
            has_labels=FLAG,
            shared_labels=ArrayOf("i4", "shared labels", within=(0, "classes")),
            changing=ListOf(VALUE, "changing"),
            latest_label=Scalar(int, within=(0, "classes")),
            shares=ArrayOf("f8", "horizons", "shared labels"),
            quantities=ArrayOf("u8", "changing"),
        )
    ),
)
MODEL = Fields(
    parameters=Either(*(Fields(**dict.fromkeys(PARAMETERS + own, VALUE)) for own in (OF_TABLES, OF_PROBABILITIES))),
    columns=Fields(
        names=ListOf(VALUE),
        privileged=ListOf(VALUE),
        alternatives=Maybe(ListOf(VALUE, 2)),
        subject=VALUE,
        likely_subject=VALUE,
    ),
    types=ListOf(COLUMN_TYPE),
    label=Fields(name=VALUE, classes=ListOf(VALUE, "classes"), is_closed=FLAG, from_votes=FLAG),
    derivations=ListOf(OneOf({"calendar": Calendar, "words": Words}), "derivations"),
    sources=ListOf(SOURCE, "sources"),
    tables=TABLES,
    factors=FACTORS,
    scorer=Maybe(Stored(Mixture)),
    ranking=RANKING,
    draws=Fields(
        for_cells=N_DRAWS,
        for_labels=N_DRAWS,
        allowance=Scalar(float, within=(0, 1)),
        merge=Scalar(str, choices=MERGES),
        drawn_from=Scalar(float, within=(0, 1)),
    ),
    design=Fields(
        examples=ArrayOf("i8", "design examples", within=UP_TO_MAX_ROWS),
        rows=ArrayOf("i8", "design rows"),
        refit_at=Scalar(int),
        hard_gaps=ArrayOf("i4", "hard gaps", within=(0, "sources")),
        reference=Maybe(ArrayOf("u8", "sources", "reference rows")),
    ),
    counts=COUNTS,
    ranked=_rows("ranked"),
    uncertain=Maybe(UNCERTAIN),
    probabilities=Maybe(
        Fields(
            columns=ListOf(VALUE, "classes"),
            ranked=ArrayOf("f8", "classes", "ranked", within=LOGARITHMS),
            versions=Maybe(ArrayOf("f8", "classes", "versions", within=LOGARITHMS)),
        )
    ),
    newcomers=Maybe(Apart(Fields(scorer=Stored(Mixture), rows=_rows("newcomers")), shared=("sources", "classes"))),
    seen=Maybe(SEEN),
    stream=Maybe(STREAM),
)
