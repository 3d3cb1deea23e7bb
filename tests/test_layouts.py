"""Headers, workbooks and ARFF as people export them, and carried columns on their way out."""

import datetime as dt
import errno
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import threadpoolctl
import xlsxwriter
from test_files import NB, write

from sepset import ConformalClassifier, InputError, Reading, SepsetWarning, TableFile, evaluate, read_table
from sepset.datasets import make_led
from sepset.models import counts
from sepset.runtime import saving

ROWS = "".join(f"{20 + i},{i / 4},{'ab'[i % 2]}\n" for i in range(30))


def names_and_height(name, **reading):
    table = TableFile(name, Reading(**reading))
    return table.names, sum(batch.height for _, batch in table.batches())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("age,dose,y\nyears,mg,class\n" + ROWS, ["age years", "dose mg", "y class"]),
        ("Patient,,Outcome\nage,dose,\n" + ROWS, ["Patient age", "Patient dose", "Outcome"]),
        (
            "id,Pets?,,Size\n,Cat,Dog,Response\n" + "1,Cat,,small\n2,,Dog,large\n" * 15,
            ["id", "Pets? Cat", "Pets? Dog", "Size Response"],
        ),
    ],
)
def test_a_header_of_two_rows_is_refused_with_the_option_that_reads_it(sepset, text, names):
    with pytest.raises(InputError, match=r"Lines 1 and 2 both look like headers.*header_rows=2"):
        TableFile(write("t.csv", text))
    assert "pass --header-rows 2" in sepset("fit", "t.csv", "--label", "-1", "-o", "m").error
    assert names_and_height("t.csv", header_rows=2) == (names, 30)
    assert names_and_height("t.csv", header_row=1)[1] == 31


@pytest.mark.parametrize(
    "text", [ROWS, "5.1,3.5,1.4,setosa\n4.9,3.0,1.3,other\n" * 15, "yes,n,y,?\nno,y,n,y\nno,n,?,n\n" * 10]
)
def test_a_missing_header_is_noticed(sepset, text):
    error = sepset("fit", write("t.csv", text), "--label", "-1", "-o", "m").error
    assert "Line 1 looks like a row of data" in error
    assert "pass --no-header. If that is its header, pass --header-row 1" in error
    assert names_and_height("t.csv", no_header=True)[1] == 30


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,y", "400.5,401,class", "2020-01,2020-02,y", "age,1,a"])
def test_headers_that_are_numbers_are_still_headers(header):
    assert names_and_height(write("t.csv", f"{header}\n{ROWS}")) == (header.split(","), 30)


def test_notes_that_look_like_a_header_are_passed_by_its_row(sepset):
    write("t.csv", 'Exported by,the ward,1 March\nWard 5" gauge,,\n\nage,dose,y\n' + ROWS)
    assert "--header-row" in sepset("fit", "t.csv", "--label", "y", "-o", "m").error
    assert names_and_height("t.csv", header_row=4) == (["age", "dose", "y"], 30)
    write("t.csv", "Ward,five\nage,dose,y\n" + ROWS)
    assert "header-row" in sepset("fit", "t.csv", "--label", "y", "-o", "m").error
    assert "--header-row must be a whole number from 1" in sepset("fit", "t.csv", "-o", "m", "--header-row", 0).error


def test_repeated_names_are_made_unique_as_pandas_makes_them():
    write("t.csv", "Other,Other,Other.1,Other,y\n1,2,3,4,a\n")
    with pytest.warns(SepsetWarning, match="same name as an earlier one, and are read as 'Other.2', 'Other.3'"):
        assert TableFile("t.csv").names == list(pd.read_csv("t.csv"))


def test_a_tsv_file_is_split_at_its_tabs():
    assert names_and_height(write("t.tsv", "city, state\ty\n" + "Waco, TX\ta\n" * 30)) == (["city, state", "y"], 30)


def book(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def test_hidden_sheets_are_passed_over_and_each_input_can_name_its_own(sepset):
    workbook = book(
        Old=[["x", "y"], ["u", "stale"]], History=[["x", "y"], *[["u", "a"], ["v", "b"]] * 20], New=[["x"], ["v"]]
    )
    workbook["Old"].sheet_state, workbook.active = "hidden", 1
    workbook.save("b.xlsx")
    run = sepset("predict", "b.xlsx", "b.xlsx#new", "--label", "y", *NB)
    assert [row["prediction"] for row in run.rows] == ["b"]
    assert "Read the sheet 'History', and not 'New'. For another, pass --sheet" in run.err
    assert read_table("b.xlsx#Old", "y").y.to_list() == ["stale"]
    assert "no sheet 'Next'" in sepset("predict", "b.xlsx#History", "b.xlsx#Next", "--label", "y").error
    assert "is also an input" in sepset("predict", "b.xlsx#History", "b.xlsx#New", "--label", "y", "-o", "b.xlsx").error


def test_merged_cells_fill_their_rows_and_merged_headers_their_columns():
    rows = [[None, "Title"], [None, "Where", None, "y"], [None, "region", "town", None]]
    workbook = book(S=rows + [[None, "north" if i == 0 else None, f"t{i}", "ab"[i % 2]] for i in range(8)])
    for cells in ("B1:D1", "B2:C2", "D2:D3", "B4:B6"):
        workbook["S"].merge_cells(cells)
    workbook.save("b.xlsx")
    with pytest.raises(InputError, match="Lines 2 and 3 both look like headers"):
        read_table("b.xlsx", "y")
    X = read_table(TableFile("b.xlsx", Reading(header_rows=2)), "y").X
    assert X.columns == ["Where region", "Where town"]
    assert X["Where region"].to_list() == ["north"] * 3 + [None] * 5


def test_a_formula_with_no_saved_value_is_refused():
    book(Plain=[["x", "y"], [1, "a"]], Sums=[["x", "y"], [1, "a"], ["=A2+1", "b"]]).save("b.xlsx")
    assert read_table("b.xlsx#Plain", "y").X.height == 1
    with pytest.raises(InputError, match="Cell A3 has a formula with no saved value"):
        read_table("b.xlsx#Sums", "y")


def test_a_workbooks_numbers_among_words_are_not_taken_for_thousands():
    book(S=[["x", "y"], [1.234, "a"], ["n/a", "b"], ["2,5", "a"], ["3,5", "b"]]).save("b.xlsx")
    assert read_table("b.xlsx", "y").X["x"].to_list() == [1.234, None, 2.5, 3.5]


ARFF = """% a comment
@RELATION 'the ward'
@attribute\tn\tinteger [1,10]
@attribute 'first name' string
@attribute seen date "yyyy-MM-dd"
@attribute y {{ a, 'b c', {many} }} % a comment after a long list
@data
1.5,'O\\'Neil, Pat',2020-01-01,a
9, "x%y", ?, 'b c', {{2}} % weighed
{{0 3, 1 z, 2 1970-01-02}}
"""


def test_arff_in_its_rarer_forms():
    write("t.arff", ARFF.format(many=", ".join(f"value{i}" for i in range(300))))
    with pytest.warns(SepsetWarning, match="weights, which sepset does not use"):
        table = read_table("t.arff", "y", keep_dates=False)
    assert table.X.rows() == [(1.5, "O'Neil, Pat", 1_577_836_800), (9, "x%y", None), (3, "z", 86_400)]
    assert table.y.to_list() == ["a", "b c", "a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("@data", "@dat"), "line 7, '@dat', is no plain attribute"),
        (("string", "relational"), "line 4"),
        ((",2020-01-01", ""), r"Line 8 has 3 cell\(s\), and there are 4 attributes"),
        (("1 z", "7 z"), "Line 10 is not a sparse row"),
        (('"x%y"', '"x'), "Line 9 cannot be read"),
    ],
)
def test_bad_arff_gets_its_line(change, message):
    with pytest.raises(InputError, match=message):
        read_table(write("t.arff", ARFF.format(many="d").replace(*change)), "y")


@pytest.fixture
def model(sepset):
    assert sepset("fit", write("t.csv", "x,y\n" + "u,é\nv,ü\n" * 20), "--label", "y", "-o", "m", *NB).status == 0


def carried(sepset, source, columns):
    assert sepset("predict", "m", source, "--carry", columns, "-o", "out.xlsx").status == 0
    return [row[: columns.count(",") + 1] for row in openpyxl.load_workbook("out.xlsx").active.values][1:]


def test_carried_ids_reach_a_workbook_as_the_source_had_them(sepset, model):
    assert carried(sepset, write("n.csv", "id,x\n12,u\n007,v\n1234567890123456789,u\n"), "id") == [
        (12,),
        ("007",),
        ("1234567890123456789",),
    ]
    row = (12, "12", dt.datetime(2020, 1, 2, 3, 4))
    book(S=[["number", "text", "time", "x"], [*row, "u"]]).save("n.xlsx")
    assert carried(sepset, "n.xlsx", "number,text,time") == [row]
    pl.DataFrame({"id": [5, 2**62 + 1], "x": "u"}).write_parquet("n.parquet")
    assert carried(sepset, "n.parquet", "id") == [(5,), (str(2**62 + 1),)]


def test_any_type_can_be_carried(sepset, model):
    odd = {
        "span": [dt.timedelta(hours=36)],
        "bytes": [b"a\xff"],
        "month": pd.period_range("2020-01", periods=1, freq="M"),
    }
    pd.DataFrame(odd).assign(x="u", long="w" * 40_000).to_parquet("n.parquet")
    expected = ("1 day, 12:00:00", "a\\xff", "2020-01")
    assert carried(sepset, "n.parquet", "span,bytes,month") == [expected]
    assert tuple(sepset("predict", "m", "n.parquet", "--carry", "span,bytes,month").rows[0].values())[:3] == expected
    assert sepset("predict", "m", "n.parquet", "--carry", "span,bytes,month", "-o", "out.parquet").status == 0
    assert (
        "40,000 characters in a cell of 'long'"
        in sepset("predict", "m", "n.parquet", "--carry", "long", "-o", "o.xlsx").error
    )


def test_a_disk_that_fills_under_a_workbooks_own_files(sepset, model, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("xlsxwriter.packager.Packager._create_package", full)
    assert "out.xlsx: No space left" in sepset("predict", "m", "t.csv", "-o", "out.xlsx").error
    assert not Path("out.xlsx").exists()


def test_a_pipe_that_is_not_utf_8(model):
    command = [sys.executable, "-m", "sepset", "explain", "m", "t.csv"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (run.returncode, run.stdout[:16]) == (0, b"\\xe9: in the set")


def test_a_level_may_be_a_percentage(sepset, model):
    answers = [sepset("predict", "m", "t.csv", "--confidence", level).rows for level in ("0.99", "99%", "0,99", "0.9")]
    assert answers[0] == answers[1] == answers[2] != answers[3]


def test_the_next_save_clears_the_draft_of_a_killed_one_but_not_of_a_live_one():
    Path(".m.0123abcd.part").write_text("left by a process that was killed")
    with saving.replacing("m") as slow:
        slow.write(b"slow")
        slow.flush()
        with saving.replacing("m") as quick:
            quick.write(b"quick")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"m": "slow"}


def test_fits_that_overlap_leave_blas_as_it_was(quick_terms):
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    X, y = make_led(300, random_state=0)
    with threadpoolctl.threadpool_limits(2, "blas"):
        alone = ConformalClassifier().fit(X, y).predict_proba(X)
    before = threads()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda n_rows: ConformalClassifier().fit(X[:n_rows], y[:n_rows]), (60, 300, 200)))
    assert threads() == before
    np.testing.assert_array_equal(together[1].predict_proba(X), alone)


def test_limits_are_met_before_the_long_work(monkeypatch):
    def never(*_, **__):
        raise AssertionError

    X, y = pd.DataFrame({"id": np.arange(40_000)}), np.arange(40_000) % 2
    monkeypatch.setattr(counts, "MAX_COUNTS", 70_000)
    monkeypatch.setattr(counts.CountTables, "add", never)
    with pytest.raises(InputError, match="or more counts"):
        ConformalClassifier(soft_model="naive_bayes").fit(X, y)
    monkeypatch.setattr(ConformalClassifier, "fit", never)
    with pytest.raises(InputError, match="40,000 different values, and the limit is 1,000"):
        evaluate(ConformalClassifier(), X, y, group="id")


def write_formulas(path, results_by_column):
    """Write a title with an uncalculated formula, and below a header one column of formulas per list of results."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_formula(0, 0, "=TODAY()")
        sheet.write_row(1, 0, ["y", "count", "first", "second"])
        sheet.write_column(2, 0, list("ababab"))
        sheet.write_column(2, 1, range(6))
        for column, results in enumerate(results_by_column, 2):
            for row, result in enumerate(results, 2):
                sheet.write_formula(row, column, f"=B{row + 1}*3", None, result)
    return path


def test_placeholder_formula_results_are_refused_and_real_zeros_are_read(tmp_path):
    calculated, placeholders = [0, 3, 6, 9, 12, 15], [0] * 6
    assert read_table(write_formulas(tmp_path / "a.xlsx", [calculated, [0]]), "y").X["first"].to_list() == calculated
    for results, cell in (([placeholders], "C3"), ([calculated, placeholders], "D3")):
        with pytest.raises(InputError, match=f"Cell {cell} has a formula that was never calculated"):
            read_table(write_formulas(tmp_path / "b.xlsx", results), "y")
    with zipfile.ZipFile(tmp_path / "b.xlsx") as source, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in source.namelist():  # as a spreadsheet saves it
            saved.writestr(name, source.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert read_table(tmp_path / "saved.xlsx", "y").X["second"].to_list() == placeholders
