"""The `types` field of a model file: the type and format of each training column."""

from typing import Any

from sepset.encoding.column_types import KINDS, ColumnType
from sepset.encoding.frames import Name
from sepset.encoding.notation import DATE_ORDERS, DECIMALS, UNITS, Notation
from sepset.encoding.schema import Schema
from sepset.encoding.time_zones import OWN_OFFSET, load_time_zone
from sepset.limits import MAX_CELL_BYTES
from sepset.runtime.forms import FLAG, Fields, ListOf, Maybe, Scalar
from sepset.storage.values import Value

COLUMN_TYPE = Fields(
    column=Value(),
    kind=Scalar(str, choices=KINDS),
    decimal=Maybe(Scalar(str, choices=DECIMALS)),
    dates=Maybe(Scalar(str, choices=DATE_ORDERS)),
    first_year=Scalar(int, within=(1, 9001)),
    percent_is_unit=FLAG,
    unit=Maybe(Scalar(str, choices=UNITS)),
    time_zone=Maybe(Scalar(str)),
    accepts_any_kind=FLAG,
    width=Scalar(int, within=(0, MAX_CELL_BYTES + 1)),
    spellings=Maybe(ListOf(Scalar(str))),
    left_out=Maybe(Scalar(str)),
)


def serialize_column_type(schema: Schema, name: Name) -> dict[str, Any]:
    column_type = schema.types[name]
    notation = column_type.notation
    return {
        "column": name,
        "kind": column_type.kind,
        "decimal": notation.decimal,
        "dates": notation.dates,
        "first_year": notation.first_year,
        "percent_is_unit": notation.percent_is_unit,
        "unit": notation.unit,
        "time_zone": notation.time_zone,
        "accepts_any_kind": notation.accepts_any_kind,
        "width": column_type.width,
        "spellings": None if column_type.spellings is None else column_type.spellings.values(),
        "left_out": schema.left_out.get(name),
    }


def deserialize_column_type(fields: dict[str, Any]) -> ColumnType:
    if fields["time_zone"] not in (None, OWN_OFFSET):
        load_time_zone(fields["time_zone"])  # fails now, and not in a later prediction
    notation = Notation(
        decimal=fields["decimal"],
        dates=fields["dates"],
        first_year=fields["first_year"],
        percent_is_unit=fields["percent_is_unit"],
        unit=fields["unit"],
        time_zone=fields["time_zone"],
        accepts_any_kind=fields["accepts_any_kind"],
    )
    spellings = None if fields["spellings"] is None else {word.casefold(): word for word in fields["spellings"]}
    return ColumnType(fields["kind"], notation, fields["width"], spellings)


def migrate_column_type_from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"unit": None, "time_zone": None, "accepts_any_kind": True}
