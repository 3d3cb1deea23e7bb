"""One value has one code, however it is spelled and wherever it comes from."""

import datetime as dt
import re
import warnings
from decimal import Decimal
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sepset import (
    ConformalClassifier,
    InputError,
    NewValuesWarning,
    Reading,
    SepsetWarning,
    Structure,
    TableFile,
    evaluate,
    fit_file,
    load,
    predict_file,
    read_table,
)
from sepset.encoding import deciding
from sepset.encoding.columns import Texts
from sepset.encoding.frames import Frame, rows_of
from sepset.encoding.spellings import Guises
from sepset.encoding.values import widened
from sepset.files import delimited
from sepset.fitted.chunks import sources

pytestmark = pytest.mark.usefixtures("quick_terms")
NB = {"soft_model": "naive_bayes", "numeric": []}
DAY, FEB_13 = 86_400, 1_707_782_400  # 2024


def decided(cells, **hints):
    frame = Frame({"x": cells})
    types = deciding.decide_types(frame, ["x"], deciding.Hints(**hints))
    return types["x"], frame.read_as(types).column("x")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("number", {"1,234.5": 1234.5, "-.5": -0.5, "1e3": 1000, "12,34,567": 1234567, "1'000": 1000, "5-": -5}),
        ("number", {"1.234,5": 1234.5, "2.500": 2500, "1\u202f000,25": 1000.25, "\u22123": -3, "01": 1, "1.25": 1.25}),
        ("money", {"$1,000.50": 1000.5, "($2.25)": -2.25, "$(3.00)": -3, "-$4": -4, "$-5": -5, "USD 6": 6, "7 €": 7}),
        ("money", {"$1,200": 1200, "$950": 950, "(£12,500)": -12500}),
        ("money", {"$1,200": 1.2, "$9,50": 9.5, "$3,25": 3.25, "$4,75": 4.75}),
        ("percentage", {"7%": 0.07, "0.1 %": 0.001, "(2.5%)": -0.025, "57%": 0.57}),
        ("time of day", {"0:05": 300, "13:30:15.5": 48615.5, "12:00 AM": 0, "1:05pm": 47100, "11:59:59 PM": 86399}),
        ("duration", {"36:15:00": 130500, "1:30": 5400, "1h 30m": 5400, "90 min": 5400, "2 days": 2 * DAY}),
        ("duration", {"1 days 00:00:01.5": DAY + 1.5, "-1 days +23:00:00": -3600, "PT1H30M": 5400, "P2D": 2 * DAY}),
        ("date", {"1970-02": 31 * DAY, "Mar 1970": 59 * DAY, "Apr-70": 90 * DAY, "5/1970": 120 * DAY}),
        ("date", {"1970Q2": 90 * DAY, "Q3 1970": 181 * DAY, "1970-W02": 4 * DAY, "1970-01-05/1970-01-11": 4 * DAY}),
        ("date", {"12/31/69": -DAY, "1/2/70 1:00 PM": DAY + 46800, "01/01/1970": 0}),
        ("date", {"31.12.69": -DAY, "02.01.70": DAY, "3/1/1970, 00:01": 2 * DAY + 60}),
        ("date", {"70/01/02": DAY, "70/12/31": 364 * DAY}),
        ("date", {"24/02/13": FEB_13, "24/02/01": FEB_13 - 12 * DAY, "24/03/31": FEB_13 + 47 * DAY}),
        ("date", {"15/03/45": -782_611_200, "13/02/24": FEB_13}),
    ],
)
def test_spellings(kind, expected):
    found, column = decided(list(expected))
    assert (found.kind, column.quantities().tolist()) == (kind, list(expected.values()))
    for cell, number in expected.items():  # and each alone
        assert Frame({"x": cell}).read_as({"x": found}).column("x").quantities().tolist() == [number]


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d.%m.%Y", "%d/%m/%y", "%m-%d-%y"),
        *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
        "%a, %d %b %Y",
    ],
)
def test_every_day_of_a_year_with_and_without_a_clock(layout):
    days = pd.Series(pd.date_range("2024-01-01 00:07", periods=366, freq="1443min"))
    clocks = {
        "": "D",
        " %H:%M": "s",
        "T%H:%M:%S.%f": "s",
        " %I:%M %p": "s",
        " %H:%M:%S+00:00": "s",
        " %H:%M:%S UTC": "s",
    }
    for clock, unit in clocks.items():
        expected = days.dt.floor(unit).to_numpy("M8[s]").astype(int)
        np.testing.assert_array_equal(decided(days.dt.strftime(layout + clock))[1].quantities(), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["1-5", "6-10", "11-15"],
        ["2D", "3D", "4D"],
        ["10.0.0.1", "10.0.0.2"],
        ["v1.2", "v1.3"],
        ["2", "4", "5more", "many"],
        ["555-0100", "555-0199"],
        ["March", "May"],
        ["6 months", "1 year"],
        ["a\ud800 1", "b 2"],
    ],
)
def test_what_only_looks_like_a_quantity_stays_text(cells):
    found, column = decided(cells)
    assert (found.kind, column.objects()) == ("text", cells)


def test_codes_keep_their_zeros_and_regain_lost_ones():
    assert decided(["007", "07", "7"])[1].objects() == ["007", "07", "7"]
    postcodes = [f"{number:05}" for number in range(0, 99_999, 9)]
    found, column = decided(postcodes)
    assert (found.kind, found.width) == ("code", 5)
    for lossy in (np.arange(0, 99_999, 9), np.arange(0.0, 99_999, 9), [str(int(code)) for code in postcodes]):
        np.testing.assert_array_equal(found.read(Frame({"x": lossy}).raw("x"), "x").codes(), column.codes())


def test_single_precision_floats_widen_to_what_they_print_as():
    random = np.random.default_rng(0)
    floats = np.float32(random.normal(size=20_000) * 10.0 ** random.integers(-10, 6, 20_000))
    floats = np.concatenate([floats, np.float32(np.arange(2000) / 100), np.float32([np.inf, np.nan, 0, 2**30])])
    np.testing.assert_array_equal(widened(floats), [float(str(x)) if abs(x) < 2**24 else x for x in floats])


TIME = pd.Timestamp("2021-03-04 05:06:07.089")


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        ([True, False], [["TRUE", "false"], [1, 0], ["1", "0"], [" True", "False "], pa.array([True, False])]),
        (["True", "False"], [[True, False], [1.0, 0.0]]),
        ([1, 0], [[True, False], ["true", "FALSE"], ["1.0", "0.00"], ["01", "0"], [Decimal(1), Decimal(0)]]),
        ([0.1, 1 / 3], [np.float32([0.1, 1 / 3]), np.float32([0.1, 1 / 3]).tolist(), ["0,1", "0.3333333333333333"]]),
        (np.float32([0.1, 1 / 3]), [[0.1, 1 / 3], pl.Series([0.1, 1 / 3], dtype=pl.Float32)]),
        ([0.07, 0.5], [["7%", "50 %"]]),
        ([7, 50], [["7%", "50 %"]]),
        (["café", "New York"], [["cafe\u0301", " new york\u00a0"], ["CAFÉ".encode(), b"New York"]]),
        (["2", "more"], [[2, "MORE"], ["2.0", "more"]]),
        (["a", None], [["a", "?"], ["a", ""], ["a", " "]]),
        ([5, None], [["5", "N/A"], pd.array([5, None], "UInt8"), pl.Series([5, None], dtype=pl.UInt64)]),
        ([2**63 + 1, None], [pd.array([2**63 + 1, None], "UInt64"), [str(2**63 + 1), None]]),
        ([2**62, 2**62 + 1], [[str(2**62), str(2**62 + 1)]]),
        (
            pd.Series([TIME, pd.NaT]),
            [
                [str(TIME), "NaT"],
                [TIME.to_pydatetime(), None],
                pd.Series([TIME, pd.NaT]).dt.as_unit("ms"),
                pa.array([TIME, None]).dictionary_encode(),
                pd.Series([TIME, pd.NaT], dtype="category"),
            ],
        ),
        (
            pd.Series([TIME, pd.NaT]).dt.tz_localize("UTC"),
            [
                [str(TIME), "NaT"],
                pd.Series([TIME, pd.NaT]),
                pd.Series([TIME, pd.NaT]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
                pl.Series([TIME, None]).cast(pl.Datetime("ns", "UTC")),
                ["4 Mar 2021 07:06:07.089+02:00", None],
            ],
        ),
        (
            [dt.timedelta(hours=36), dt.timedelta(seconds=1.5)],
            [["36:00:00", "1.5s"], pd.to_timedelta(["36h", "1.5s"]).to_series().astype(str)],
        ),
        ([dt.time(1, 30), dt.time(13)], [["1:30 AM", "13:00"], pl.Series([dt.time(1, 30), dt.time(13)])]),
        (
            pd.Series(pd.period_range("2020-01", periods=2, freq="M")),
            [["Jan 2020", "2020-02"], [dt.date(2020, 1, 1), dt.date(2020, 2, 1)]],
        ),
        (pd.cut(pd.Series([1, 5]), [0, 3, 9]), [["(0, 3]", "(3, 9]"], pa.array(pd.cut(pd.Series([1, 5]), [0, 3, 9]))]),
    ],
)
def test_a_value_is_the_same_in_any_guise_and_after_saving(trained, later, tmp_path):
    rows = np.arange(40) % 2
    ConformalClassifier(**NB).fit(rows_of({"x": trained}, rows), rows).save(tmp_path / "model")
    model = load(tmp_path / "model")
    expected = model.predict_proba({"x": trained})
    assert expected[0, 0] > 0.9 < expected[1, 1]
    for cells in later:
        np.testing.assert_array_equal(model.predict_proba({"x": cells}), expected, str(cells))


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


# By kind: a value from a whole number, and then its text in an American and in a European file.
KINDS = {
    "word": (lambda n: ["oak", "élm", "ash, white", "NA"][n % 4], str, str),
    "flag": (lambda n: n % 3 == 0, str, lambda flag: str(flag).upper()),
    "count": (lambda n: n * 37, "{:,}".format, lambda count: f"{count:,}".replace(",", ".")),
    "grade": (lambda n: (n % 3 + 1) / 10, str, lambda grade: str(grade).replace(".", ",")),
    "money": (
        lambda n: (n - 300) * 125 / 100,
        lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
        lambda x: f"{european(x)} €",
    ),
    "share": (lambda n: n / 1000, "{:.1%}".format, lambda share: f"{share:.1%}".replace(".", ",")),
    "code": (lambda n: f"{n % 12:03}", str, str),
    "day": (lambda n: dt.date(2019, 1, 1) + dt.timedelta(n), "{:%m/%d/%y}".format, "{:%d.%m.%Y}".format),
    "stamp": (
        lambda n: dt.datetime(2019, 1, 1) + dt.timedelta(minutes=n * 977),
        "{:%b %d, %Y %I:%M %p}".format,
        "{:%Y-%m-%dT%H:%M:%S}".format,
    ),
    "clock": (lambda n: dt.time(n % 24, n % 60), "{:%I:%M %p}".format, str),
    "span": (
        lambda n: dt.timedelta(minutes=1440 + n * 7),
        str,
        lambda span: f"{span.seconds // 60 + span.days * 1440} min",
    ),
}


def write_every_format(folder, table):
    def spelled(style, gap):
        return pd.DataFrame(
            {
                name: [gap if cell is None else KINDS.get(name, [str] * 3)[style](cell) for cell in cells]
                for name, cells in table.items()
            }
        )

    spelled(1, "").to_csv(folder / "t.csv", index=False)
    spelled(2, "?").to_csv(folder / "european.csv", index=False, sep=";")
    spelled(2, "").to_csv(folder / "t.tsv.gz", index=False, sep="\t")
    head = "@relation t\n" + "".join(f"@attribute {name} string\n" for name in table) + "@data\n"
    (folder / "t.arff").write_text(head + spelled(1, "?").to_csv(index=False, header=False, quotechar="'"), "utf-8")
    pl.DataFrame(table).with_columns(pl.col("^grade$").cast(pl.Float32)).write_parquet(folder / "t.parquet")
    book = openpyxl.Workbook()
    for row in [list(table), *zip(*table.values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return [folder / name for name in ("t.csv", "european.csv", "t.tsv.gz", "t.arff", "t.parquet", "t.xlsx")]


def every_frame(folder, table, cuts):
    polars, as_read = pl.DataFrame(table), {"keep_default_na": False}
    pandas, arrow = polars.to_pandas(), polars.to_arrow()
    return [
        table,
        polars,
        polars.to_dicts(),
        pandas,
        pd.concat(polars[a:b].to_pandas(use_pyarrow_extension_array=True) for a, b in pairwise(cuts)),
        pandas.astype("category"),
        pa.concat_tables(arrow[a:b] for a, b in pairwise(cuts)),
        pa.concat_tables(pa.table({n: arrow[n][a:b].dictionary_encode() for n in table}) for a, b in pairwise(cuts)),
        pd.read_csv(folder / "t.csv", dtype={"code": str}, **as_read),
        pl.read_csv(folder / "european.csv", separator=";", infer_schema=False),
    ]


def codes_of(model, X):
    model = model.fitted_model()
    records = model.records(X)
    codes = records.encode(model.blueprint.encoder, slice(0, records.size))[0].codes
    return dict(zip(model.blueprint.encoder.names, codes.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_typed_table_has_the_same_codes_from_every_source(tmp_path, seed):
    random, folder, n_rows, gaps = np.random.default_rng(seed), tmp_path, 70, seed % 2 / 10
    kinds = set(random.permutation(sorted(KINDS))[: len(KINDS) - 2 * seed].tolist())
    table = {
        kind: [
            None if random.random() < gaps else KINDS[kind][0](n) for n in random.integers(1000, size=n_rows).tolist()
        ]
        for kind in sorted(kinds | {"money"})
    }
    table["y"] = ["a", "b"] * (n_rows // 2)
    cuts = [0, *sorted(random.integers(1, n_rows, 3).tolist()), n_rows]
    paths, frames = write_every_format(folder, table), every_frame(folder, table, cuts)
    X = {name: cells for name, cells in table.items() if name != "y"}
    options = {"soft_model": Structure([[name, "y"] for name in X], "y"), "numeric": []}  # so each value has its code
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("error", NewValuesWarning)
        patch.setattr(delimited, "BLOCK", 2500)
        patch.setattr(sources, "FEWEST_IN_CHUNK", cuts[1] + 9)
        patch.setattr(sources, "CHUNK_CELLS", 1)
        model = ConformalClassifier(**options).fit(X, table["y"])
        expected = codes_of(model, X)
        trained = [fit_file(ConformalClassifier(**options), path, "y") for path in paths]
        trained += [ConformalClassifier(**options).fit(frame, table["y"]) for frame in frames[1:]]
        trained.append(ConformalClassifier(**options).fit(frames[1].lazy(), "y"))
        spread = dd.from_pandas(frames[8], npartitions=3)
        trained.append(ConformalClassifier(**options).fit(spread, "y"))
        for other in trained:
            assert codes_of(other, table) == expected
            np.testing.assert_array_equal(other.predict_p(table), model.predict_p(table))
        for path in paths:  # each after training on another
            assert codes_of(model, read_table(path, like=trained[random.integers(6)]).X) == expected, path
        for frame, own_model in zip(frames, trained[5:], strict=False):
            for rows in (np.arange(a, b) for a, b in pairwise([0, 1, *cuts[1:]]) if b > a):
                found = codes_of(own_model, rows_of(frame, rows))
                assert found == {name: codes[rows[0] : rows[-1] + 1] for name, codes in expected.items()}


def test_large_tables_are_typed_from_a_sample_that_no_chunking_changes(tmp_path, monkeypatch):
    """The first rows of a sorted file do not show that the day is first."""
    monkeypatch.setattr(deciding, "MOST_SAMPLED", 100)
    monkeypatch.setattr(delimited, "BLOCK", 4000)
    times = pd.Series(pd.date_range("2024-01-01", periods=3000, freq="17min"))
    table = pd.DataFrame({"at": times.dt.strftime("%d/%m/%Y %H:%M"), "y": times.dt.day > 20})
    table.astype({"y": int}).to_csv(tmp_path / "t.csv", index=False)
    whole = ConformalClassifier().fit(table[["at"]], table["y"])
    assert whole.columns_.iloc[0].tolist() == [
        "at",
        "date",
        "quantity",
        "206 bins; also time of day, weekday; day-first",
    ]
    assert whole.score({"at": times}, table["y"]) > 0.95
    in_batches = fit_file(ConformalClassifier(), tmp_path / "t.csv", "y")
    np.testing.assert_array_equal(in_batches.predict_p(table), whole.predict_p(table))


def answers(model, path, text, **reading):
    path.write_text(text)
    return pl.concat(predict_file(model, TableFile(path, Reading(**reading))))["prediction"].to_list()


def test_the_notation_is_remembered_unless_a_later_file_shows_its_own(tmp_path):
    rows = "".join(f"{n}.000,5;{n}/0{n % 9 + 1}/2020;big\n{n},5;{n}/0{n % 9 + 1}/2020;small\n" for n in range(1, 29))
    (tmp_path / "t.csv").write_text("x;day;y\n" + rows)
    fit_file(ConformalClassifier(soft_model="naive_bayes", numeric=["x"]), tmp_path / "t.csv", "y").save(tmp_path / "m")
    model, new = load(tmp_path / "m"), tmp_path / "new.csv"
    assert answers(model, new, "x;day\n20.500;?\n2,500;?\n") == ["big", "small"]
    assert model.predict({"x": ["20.500", "2,500"], "day": [None] * 2}).tolist() == ["big", "small"]
    assert model.predict({"x": "2.25", "day": None}).tolist() == ["small"]
    assert answers(model, new, "x;day\n2.500;?\n2.25;?\n") == ["small", "small"]
    assert answers(model, new, "x;day\n20,500;?\n", decimal=".") == ["big"]
    assert read_table(write(new, "x;day\n1;02/03/2020\n"), like=model).X["day"][0] == dt.datetime(2020, 3, 2)
    assert read_table(write(new, "x;day\n1;02/03/2020\n1;02/13/2020\n"), like=model).X["day"][0] == dt.datetime(
        2020, 2, 3
    )
    with pytest.raises(InputError, match=r"'2.500' in column 'x' could have a decimal point.*decimal=\".\""):
        model.predict({"x": ["2.500", "2.25"], "day": [None] * 2})
    assert model.set_params(decimal=".").predict({"x": "2.500", "day": None}).tolist() == ["small"]


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("cells", "mend"), [(["01/02/2024", "03/04/2024"], {"dates": "day-first"}), (["1,234", "2,500"], {"decimal": ","})]
)
def test_a_frames_column_that_could_be_read_two_ways_stays_words_with_a_note(cells, mend):
    X, y = {"x": cells * 20}, [0, 1] * 20
    with pytest.warns(SepsetWarning, match=f"could have .*{next(iter(mend))}=.*read as words"):
        assert ConformalClassifier().fit(X, y).columns_["type"].tolist() == ["text"]
    assert ConformalClassifier(**mend).fit(X, y).columns_["type"][0] in ("date", "number")
    with pytest.raises(InputError, match="could have"):
        ConformalClassifier(numeric=["x"]).fit(X, y)


def test_thousands_that_nothing_tells_from_decimals_are_asked_about(sepset, tmp_path):
    write(tmp_path / "t.csv", "x;y\n" + "950;a\n1.250;b\n" * 20)
    assert "'1.250' in column 'x' could have a decimal point" in sepset("fit", "t.csv", "--label", "y", "-o", "m").error


def test_columns_say_how_each_was_read_and_used(sepset, tmp_path):
    n = np.arange(300)
    X = pd.DataFrame(
        {"id": [f"a{i}" for i in n], "same": 1, "none": None, "price": [f"{i},5 €" for i in n], "kind": n % 3}
    )
    X = X.assign(site=np.where(n % 2, "north", None))
    model = ConformalClassifier(per_group="site").fit(X, n > 150)
    assert model.columns_.to_numpy().tolist() == [
        ["id", "text", "left out", "nearly every value is different, as in an ID"],
        ["same", "number", "left out", "constant in the design rows"],
        ["none", "text", "left out", "empty in the design rows"],
        ["price", "money", "quantity", "62 bins; decimal comma"],
        ["kind", "number", "categories", "3 values"],
        ["site", "text", "group", "1 value; has gaps"],
    ]
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").columns_.equals(model.columns_)
    partial = ConformalClassifier(soft_model=Structure([["kind", "y"]], "y")).fit(X, n > 150)
    assert partial.columns_["note"][0] == "in no cluster that holds the label"
    X.assign(y=n > 150).to_csv("t.csv", index=False)
    assert re.search(
        r"price +money +quantity +62 bins; decimal comma", sepset("fit", "t.csv", "--label", "y", "-o", "m").out
    )
    assert "leaves out 'id', 'same', 'none'" in sepset("predict", "t.csv", "t.csv", "--label", "y").err


def test_python_gets_one_note_of_each_kind_for_a_call():
    X, y = {"colour": ["red", "blue"] * 50, "size": list(range(100))}, [0, 1] * 50
    model = ConformalClassifier(soft_model="naive_bayes", numeric=["size"], n_jobs=2).fit(X, y)
    new = {"colour": ["Red", "pink", "teal", "teal"] * 900, "size": ["1", "big", "n/a", "2"] * 900}
    for call in (
        model.predict_set,
        lambda X: evaluate(model, X, [0] * 3600),
        lambda X: model.partial_fit(X, [0] * 3600),
    ):
        with pytest.warns(NewValuesWarning) as notes:
            call(new)
        assert sorted(str(note.message).partition(": ")[2] for note in notes if note.category is NewValuesWarning) == [
            "'Red' in 'colour'.",
            "'big' in 'size'.",
            "'teal', 'pink' in 'colour'.",
        ]
        assert {note.filename for note in notes} == {__file__}
    assert model.columns_["note"][0] == "4 values"  # Red was learned as red


def test_a_note_tells_a_column_of_an_array_from_its_values():
    model = ConformalClassifier(soft_model="naive_bayes").fit(np.array([[1, 5], [2, 6]] * 50), [0, 1] * 50)
    with pytest.warns(NewValuesWarning, match="'7' in column 1"):
        model.predict_set(np.array([[1, 7]]))


def test_spellings_that_differ_in_case_within_a_frame():
    X, y = {"gene": ["AA", "Aa", "aa"] * 20}, [0, 1, 2] * 20
    with pytest.warns(SepsetWarning, match="'AA', 'Aa', 'aa' differ only in case.*ignore_case=True"):
        assert ConformalClassifier(**NB).fit(X, y).score(X, y) == 1
    assert ConformalClassifier(**NB, ignore_case=True).fit(X, y).columns_["note"][0] == "1 value; case ignored"


def test_records_and_dicts_are_rows():
    model = ConformalClassifier(**NB).fit([{"a": "x", "b": 1}, {"a": "y"}] * 20, [0, 1] * 20)
    assert model.predict({"a": "y", "b": None, "other": 3}).tolist() == [1]
    assert model.predict({"a": {"x": 0.99, "y": 0.01}, "b": 1}).tolist() == [0]
    assert model.predict_frame([{"b": 1, "a": "x"}, {"a": "y"}])["prediction"].tolist() == [0, 1]
    with pytest.raises(InputError, match=r"'a' is a list of 2 cell.*'b' is not"):
        model.predict({"a": ["x", "y"], "b": 1})
    with pytest.raises(InputError, match=r"lack the training column\(s\) 'b'"):
        model.predict({"a": "x"})


def test_intervals_as_labels_come_back_and_can_be_saved(tmp_path):
    X, y = pd.DataFrame({"x": [1, 5, 20] * 20}), pd.cut(pd.Series([1, 5, 20] * 20), [0, 3, 10, 30])
    model = ConformalClassifier(**NB).fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert model.predict_frame(pl.from_pandas(X))["prediction"].to_list() == y.astype(str).tolist()
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").partial_fit(X, y).predict(X).tolist() == y.astype(str).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        np.float32([0.1, 0.2]),
        [b"\xff\x00", b"a"],
        pd.period_range("2020", periods=2, freq="Q"),
        pd.interval_range(0, 2),
        pd.to_timedelta(["1h", "2h"]),
        [2**62, 2**62 + 1],
        [True, False],
    ],
)
def test_parquet_gives_what_its_frame_gave(tmp_path, cells):
    table = pd.DataFrame({"x": cells, "y": ["a", "b"]}).iloc[[0, 1] * 20]
    table.to_parquet(tmp_path / "t.parquet", index=False)
    from_frame = ConformalClassifier(**NB).fit(table[["x"]], table["y"])
    assert pl.concat(predict_file(from_frame, tmp_path / "t.parquet"))["prediction"].to_list() == table["y"].tolist()
    assert fit_file(ConformalClassifier(**NB), tmp_path / "t.parquet", "y").score(table, table["y"]) == 1


@pytest.mark.parametrize("cells", [[45416, 45338], ["45416", None], ["45416,5"]])
def test_a_spreadsheets_day_counts_are_not_taken_for_seconds(cells):
    found, _ = decided(["2024-02-13", "2024-05-04"])
    with pytest.raises(InputError, match=r"45416.* in column 'x'.*format them as dates"):
        Frame({"x": cells}).read_as({"x": found}).column("x")


def test_times_on_the_first_day_of_1970_are_not_taken_for_day_counts(tmp_path):
    path = tmp_path / "times.csv"
    path.write_text("at,y\n" + "".join(f"1970-01-01 {6 + row % 12}:00:00,{row % 12 // 6}\n" for row in range(120)))
    model = fit_file(ConformalClassifier(), path, "y")
    assert model.predict({"at": ["1970-01-01 07:00", "1970-01-01 16:00"]}).tolist() == [0, 1]


def test_no_guise_is_lost_by_looking_only_at_some_strangers():
    random = np.random.default_rng(0)
    pieces = ["a", "A", "ss", "ß", "k", "\u212a", "é", "e\u0301", " ", "\t", "\u00a0", "1", "0", ".", "-", "True"]
    words = ["".join(random.choice(pieces, random.integers(1, 4))) for _ in range(3000)]
    guises = Guises([0.0, 1, *words[:200]])
    matched = {i for i, word in enumerate(words) if guises.position_of(word) is not None}
    looked_at = set(guises.worth_a_look(Texts.of(words)).tolist())
    assert len(matched) > 200
    assert matched < looked_at < set(range(len(words)))
