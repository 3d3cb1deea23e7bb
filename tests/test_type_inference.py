"""Values that could be taken for another type: years among dates, codes, and numbers with a suffix."""

import datetime as dt
from math import nan

import numpy as np
import pandas as pd
import pytest

from sepset import ConformalClassifier, TableFile, fit_file, load, read_table
from sepset.encoding.deciding import Hints, decide_types
from sepset.encoding.frames import Frame
from sepset.encoding.spellings import Guises
from sepset.files import delimited
from sepset.storage import column_types

YEAR_2015, DAY = 1_420_070_400, 86_400
DATES = {f"2015-01-{day + 1:02}": YEAR_2015 + day * DAY for day in range(1, 25)}
DURATIONS = {f"{hours}h 30m": hours * 3600 + 1800 for hours in range(10)}
NUMBERS = {str(number): number for number in range(10)}


def infer_type(cells):
    return decide_types(Frame({"x": cells}), ["x"], Hints())["x"]


def read_quantities(cells, column_type):
    return Frame({"x": cells}).read_as({"x": column_type}).column("x").quantities()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("date", DATES | {"2015": YEAR_2015, " 2015.0": YEAR_2015, "201502": YEAR_2015 + 31 * DAY}),
        ("date", DATES | {"20150103": YEAR_2015 + 2 * DAY, "1420070401": YEAR_2015 + 1, "20150230": nan}),
        ("date", DATES | {"0": nan, "15": nan, "12:30": nan, "3 days": nan, "1970-01-01 00:33:35": 2015}),
        ("date", {"2015": YEAR_2015, "2016": YEAR_2015 + 365 * DAY, "2015-01-02": YEAR_2015 + DAY}),
        ("duration", DURATIONS | {"90": nan, "0": 0, "5m": 300, "2015-01-01": nan}),
        ("duration", {"149:30": 538_200, "-100:00": -360_000, "25:15": 90_900, "7:45": 27_900}),
        ("duration", {"4:30": 270, "59:30": 3570, "1:02:15": 3735}),
        ("duration", {"4:30": 270, "4:12.5": 252.5}),
        ("duration", {"45s": 45, "5m": 300, "2h": 7200}),
        ("duration", {"8h": 28_800, "7.5h": 27_000}),
        ("time of day", {"09:30": 34_200, "10:30+02:00": 37_800, "11:30": 41_400, "930": nan}),
        ("number", NUMBERS | {"2015-01-01": nan, "12:30": nan}),
        ("number", {"1.72m": 1.72, "1.8 m": 1.8, "1.65": 1.65}),
        ("number", {"1,72m": 1.72, "1,8m": 1.8}),
        ("number", {"100m": 100, "5m": 5, "1,500.5m": 1500.5}),
        ("number", {"5d": 5, "30d": 30}),
        ("number", {"1.5M": 1.5e6, "200K": 2e5, "1.1B": 1.1e9, "950": 950}),
        ("number", {"1.5m": 1.5e6, "950000": 950_000}),
        ("money", {"£1.5m": 1.5e6, "£250k": 250_000}),
        ("number", {"007.5": 7.5, "012.3": 12.3, "123.4": 123.4, "1234.5": 1234.5, "-07.5": -7.5}),
        ("number", {"007.5": 7.5, "-012.3": -12.3, "123.4": 123.4}),
    ],
)
def test_cells_are_read_as_the_kind_of_their_column(tmp_path, monkeypatch, kind, expected):
    cells, column_type = list(expected), infer_type(list(expected))
    assert column_type.kind == kind
    np.testing.assert_array_equal(read_quantities(cells, column_type), list(expected.values()))
    np.testing.assert_array_equal([read_quantities(cell, column_type)[0] for cell in cells], list(expected.values()))

    monkeypatch.setattr(delimited, "BLOCK", 200)  # so that only some batches hold words
    (tmp_path / "rows.tsv").write_text("x\ty\n" + "".join(f"{cell}\t{label}\n" for cell in cells for label in "ab"))
    table = TableFile(tmp_path / "rows.tsv")
    fit_file(ConformalClassifier(soft_model="naive_bayes"), table, "y").save(tmp_path / "model")
    model = load(tmp_path / "model")
    from_file = read_table(table, like=model, keep_dates=True).X["x"].gather_every(2)
    np.testing.assert_array_equal(
        read_quantities(from_file, model.fitted_model().schema.types["x"]), list(expected.values())
    )
    assert model.fitted_model().schema.types["x"] == column_type


@pytest.mark.parametrize(
    "cells", [[2015, 2016], np.array([2015.0, 2016.0]), [2015, dt.date(2016, 1, 1)], [2015, "2016"]]
)
def test_typed_years_are_dates_in_a_date_column(cells):
    assert read_quantities(cells, infer_type(list(DATES))).tolist() == [YEAR_2015, YEAR_2015 + 365 * DAY]


def test_typed_years_among_typed_dates_make_a_date_column():
    cells = pd.Series([2015, dt.datetime(2015, 1, 2), "unknown", *pd.date_range("2016", periods=5)], dtype=object)
    for training_cells in (cells, cells[:2]):
        assert read_quantities(cells[:2], infer_type(training_cells)).tolist() == [YEAR_2015, YEAR_2015 + DAY]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("text", ["3s", "5d", "2w"]),
        ("code", ["007.1", "7.1", "18.82"]),
        ("code", ["007", "7", "7.1"]),
        ("code", ["007,1", "07,1"]),
        ("code", ["01.17", "5.3", "018.82"]),
        ("code", ["038.9", "250.0", "250.00"]),
        ("text", ["007.1", "7.1", "8.2", "9.3", "10.4", "V10.1"]),
    ],
)
def test_codes_stay_distinct(kind, cells):
    column_type = infer_type(cells)
    assert (column_type.kind, Frame({"x": cells}).read_as({"x": column_type}).column("x").objects()) == (kind, cells)


def test_decimal_codes_are_not_spellings_of_each_other():
    assert Guises(["7.1"]).position_of("007.1") is None
    assert Guises(["007.1"]).position_of("7.1") is None
    assert Guises(["7.1"]).position_of("7.10") == 0


def test_decimal_codes_stay_distinct_as_labels(tmp_path):
    labels = [f"{prefix}{number}.1" for number in range(1, 15) for prefix in ("", "00")]
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"1,{label}\n" for label in labels))
    assert read_table(tmp_path / "rows.csv", "y").y.to_list() == labels


def test_version_2_column_types_read_as_they_did():
    stored = {"kind": "duration", "decimal": None, "dates": None, "first_year": 1940, "percent_is_unit": False}
    stored = column_types.migrate_column_type_from_version_2(stored | {"width": 0, "spellings": None})
    cells, expected = ["1.5m", "2015", "149:30", "1970-01-01T02:00+01:00"], [90, 2015, nan, 3600]
    for kind in ("duration", "date"):
        column_type = column_types.deserialize_column_type(stored | {"kind": kind})
        np.testing.assert_array_equal(read_quantities(cells, column_type), expected)
