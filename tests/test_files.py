"""Files as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tables import mixed_table

from sepset import ConformalClassifier, InputError, TableFile, read_table
from sepset.files import delimited

pytestmark = pytest.mark.usefixtures("quick_terms")

X, y = mixed_table(0, 120)
TABLE = X.assign(size=X["size"].round(2), id=[f"item {i}, boxed" for i in range(120)], fate=y)
CLEAN = TABLE.to_csv(index=False)
NB = ("--soft-model", "naive_bayes")


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def spelled(table, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(table)
    return text.getvalue()


CELLS = list(csv.reader(io.StringIO(CLEAN)))
VARIANTS = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": spelled(CELLS, delimiter="\t"),
    "all quoted": spelled(CELLS, quoting=csv.QUOTE_ALL),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n", 5) + ",,,,,,\n  \n",
    "no last newline": CLEAN.rstrip(),
    "spaces after commas": "".join(", ".join(f'"{c}"' if "," in c else c for c in row) + "\n" for row in CELLS),
    "spaces around values": spelled([[f" {cell}\u00a0" for cell in row] for row in CELLS]),
    "title": "Stock take, March\n\n" + CLEAN,
    "title from a spreadsheet": "Stock take,,,,,,\n,,,,,,\n" + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "columns in another order": TABLE[TABLE.columns[::-1]].to_csv(index=False),
    "row numbers": TABLE.to_csv(),
    "question marks": TABLE.to_csv(index=False, na_rep="?"),
    "NA among numbers": TABLE.astype({"size": object}).fillna({"size": "NA"}).to_csv(index=False),
    "floats for integers": TABLE.astype({"shelf": float}).to_csv(index=False),
}


@pytest.fixture
def expected(sepset):
    return sepset("predict", write("clean.csv", CLEAN), "clean.csv", "--label", "fate").rows


def test_the_command_line_gives_what_python_gives(expected):
    p_values = ConformalClassifier().fit(TABLE.drop(columns="fate"), y).predict_p(TABLE)
    assert [[float(row[f"p_{label}"]) for label in ("keep", "mend", "scrap")] for row in expected] == p_values.tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_files_answer(sepset, expected, variant):
    write("other.csv", VARIANTS[variant])
    assert sepset("predict", "other.csv", "clean.csv", "--label", "fate").rows == expected
    assert sepset("predict", "clean.csv", "other.csv", "--label", "fate").rows == expected


def test_every_format_gives_the_same_answer(sepset, expected):
    TABLE.to_parquet("t.parquet")
    TABLE.astype({"colour": "category", "size": "float32"}).set_axis(TABLE.index[::-1] ** 2).to_parquet("typed.parquet")
    TABLE.to_excel("t.xlsx", index=False)
    TABLE.to_excel("placed.xlsx", index=False, startrow=2, startcol=1, na_rep="?")
    kinds = {"size": "numeric", "shelf": "integer", "colour": "{red,green,blue}"}
    head = "% stock\n@relation stock\n" + "".join(f"@attribute {name} {kinds.get(name, 'string')}\n" for name in TABLE)
    write("t.arff", head + "@data\n" + TABLE.to_csv(index=False, header=False, na_rep="?", quotechar="'"))
    write("t.csv.gz", gzip.compress(CLEAN.encode()))
    for name in ("t.parquet", "typed.parquet", "t.xlsx", "placed.xlsx", "t.arff", "t.csv.gz"):
        assert sepset("predict", name, name, "--label", "fate").rows == expected, name


def test_large_files_are_read_in_blocks_to_the_same_answer(sepset, expected, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 700)
    write("other.csv", CLEAN.replace(", boxed", ",\nboxed").replace("keep\n", "keep\n\n", 1) + "red,flat,1,1,ok,x,?\n")
    run = sepset("predict", "other.csv", "clean.csv", "--label", "fate")
    assert run.rows == expected
    assert "Skipped 1 row(s) with no label; the first is row 121" in run.err


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.lists(
            st.sampled_from(["a", "", " b", '"c,d"', '"e""f"', 'g"', '"h\ni"', ' "j"', "z", '"k" ', '"']),
            min_size=2,
            max_size=4,
        ),
        max_size=5,
    )
)
def test_the_quick_reader_equals_the_careful_one(tmp_path, rows):
    path = write(tmp_path / "t.csv", "x,y,z\n" + "1,2,3\n" * 60 + "".join(",".join(row) + "\n" for row in rows))

    def read():
        try:
            return [batch.rows() for _, batch in TableFile(path).batches()]
        except InputError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited.Delimited, "_tidy_batch", lambda *_: None)
        careful = read()
    assert read() == careful


def test_other_encodings_are_named(sepset, expected):
    for encoding in ("cp1252", "utf-16"):
        write("other.csv", CLEAN.replace("item", "piéce").encode(encoding))
        assert "is not UTF-8 text" in (error := sepset("predict", "other.csv", "other.csv", "--label", "fate").error)
        assert "--encoding" in error
        assert sepset("predict", "other.csv", "other.csv", "--label", "fate", "--encoding", encoding).rows == expected


@pytest.mark.parametrize("label", ["7", "-1"])
def test_no_header(sepset, expected, label):
    write(
        "t.data",
        TABLE.assign(id=TABLE["id"].str.replace(" ", ""))
        .to_csv(index=False, header=False, sep=" ", na_rep="?")
        .replace("\n", " \n"),
    )
    assert sepset("predict", "t.data", "t.data", "--no-header", "--label", label).rows == expected


def test_no_header_and_new_rows_without_the_label(sepset, expected):
    write("t.data", TABLE[["fate", *X]].to_csv(index=False, header=False))
    write("new.data", TABLE[list(X)].to_csv(index=False, header=False))
    assert sepset("predict", "t.data", "new.data", "--no-header", "--label", "1").rows == expected


def test_what_counts_as_missing(tmp_path):
    table = read_table(write(tmp_path / "t.csv", "word,number,y\nNA,NA,a\nNone,None,a\n?,?,b\n,,b\nx,1,b\n"), "y")
    assert table.X.to_dict(as_series=False) == {"word": ["NA", "None", None, None, "x"], "number": [None] * 4 + [1]}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2,25", "-3"], [1234.5, 2.25, -3]),
        (["1,234.5", "2.25", "1e3"], [1234.5, 2.25, 1000]),
        (["1 234,5", "\u22122", "7 %"], [1234.5, -2, 0.07]),
        (["13/01/1970", "02/01/1970 00:01"], [12 * 86400, 86460]),
        (["01/13/1970", "2/1/1970"], [12 * 86400, 31 * 86400]),
        (["02.01.1970", "1970/1/3", "4 January 1970", "Jan 5, 1970", "06-JAN-1970"], [86400 * n for n in range(1, 6)]),
        (["$1,000.50", "$2"], [1000.5, 2]),
        (["1970-01-02", "1970-01-01 00:01:00", "1970-01-01T01:00:00Z"], [86400, 60, 3600]),
        (["1970-01-01 00:01:00", "1970-01-01T02:00:00+01:00"], [60 - 3600, 3600]),  # both in the zone of the second
    ],
)
def test_spellings_of_numbers(tmp_path, cells, numbers):
    path = write(tmp_path / "t.csv", "x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    assert read_table(path, "y", keep_dates=False).X["x"].to_list() == numbers


def test_a_number_that_could_be_read_two_ways(sepset):
    write("t.csv", "x;y\n" + "1,234;a\n2,500;b\n" * 20)
    assert "'1,234' in column 'x' could have a decimal comma" in sepset("fit", "t.csv", "--label", "y", "-o", "m").error
    assert sepset("fit", "t.csv", "--label", "y", "-o", "m", "--decimal", ",").status == 0


def test_a_date_that_could_be_read_two_ways(sepset):
    write("t.csv", "x,y\n" + "01/02/2024,a\n03/04/2024,b\n" * 20)
    assert "'01/02/2024' in column 'x' could have the day or" in sepset("fit", "t.csv", "--label", "y", "-o", "m").error
    assert sepset("fit", "t.csv", "--label", "y", "-o", "m", "--dates", "month-first").status == 0


def test_codes_stay_distinct_and_labels_come_back_as_written(sepset):
    write("t.csv", "code,y\n" + "007,01\n07,1\n7,001\n" * 30)
    rows = sepset("predict", "t.csv", write("new.csv", "code\n7\n007\n07\n"), "--label", "y").rows
    assert [(row["prediction"], row["set"]) for row in rows] == [("001", ["001"]), ("01", ["01"]), ("1", ["1"])]


def test_a_new_file_is_read_with_the_training_types(sepset):
    write("t.csv", "doors,seats,y\n" + "2,1,a\n4,2,b\nmore,3,c\n" * 30)
    assert [
        row["prediction"]
        for row in sepset("predict", "t.csv", write("n.csv", "doors,seats\n4,2.0\n2,01\n"), "--label", "y").rows
    ] == ["b", "a"]
    run = sepset("predict", "t.csv", write("n.csv", "doors,seats\n4,2.0\nmore,many\n"), "--label", "y", *NB)
    assert [row["prediction"] for row in run.rows] == ["b", "c"]
    assert "new to the model: 'many' in 'seats'" in run.err


def test_a_column_that_turns_to_text_after_100_000_rows(sepset, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 200_000)
    write("t.csv", "x,y\n" + "1,0\n2,1\n" * 55_000 + "none given,other\n" * 9000)
    rows = sepset("predict", "t.csv", write("n.csv", "x\n2\nnone given\n1\n"), "--label", "y", *NB).rows
    assert [row["prediction"] for row in rows] == ["1", "other", "0"]


def test_case_is_matched_where_only_one_spelling_fits(sepset, expected):
    assert sepset("predict", "clean.csv", write("n.csv", CLEAN.upper()), "--label", "FATE").rows == expected


def test_spellings_that_differ_in_case_within_training_stay_distinct(sepset):
    write("t.csv", "gene,y\n" + "AA,x\nAa,y\naa,z\n" * 30)
    run = sepset("predict", "t.csv", write("n.csv", "gene\naa\nAa\naA\n"), "--label", "y", *NB)
    assert [row["set"] for row in run.rows[:2]] == [["z"], ["y"]]
    assert "'AA', 'Aa', 'aa' differ only in case" in run.err
    assert "--ignore-case" in run.err
    assert "new to the model: 'aA' in 'gene'" in run.err
    merged = sepset("predict", "t.csv", "n.csv", "--label", "y", "--ignore-case", *NB)
    assert (merged.err, merged.rows[0]) == ("", merged.rows[2])
    assert merged.rows[0]["set"] == ["x", "y", "z"]


def test_a_model_from_python_reads_files_as_it_was_fitted(sepset):
    frame = pd.DataFrame({"paid": [True, False] * 30, "day": pd.to_datetime(["2020-01-01", "2021-06-01"] * 30)})
    ConformalClassifier(soft_model="naive_bayes").fit(frame, pd.Series([True, False] * 30, name="ok")).save("m")
    run = sepset("predict", "m", write("n.csv", "paid,day,ok\nFALSE,2021-06-01,FALSE\ntrue,2020-01-01,True\n"))
    assert ([row["set"] for row in run.rows], run.err) == ([[False], [True]], "")
    assert "now has 62" in sepset("update", "m", "n.csv").err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,y\n1,2,3\na,b,y\n4,5,6\n", "Line 3 repeats the header"),
        ("a,b,y\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 has 2 cell(s), and the header has 3"),
        ("a,b,y\n1,2,3\n4,5,6,7\n6,7,8\n", "Line 3 has 4 cell(s)"),
        ('a,b,y\n1,2,3\n4,5,"6\n6,7,8\n', "Line 3 cannot be read (a quote is never closed)"),
        ("", "The file is empty"),
        ("a,b,y\n", "no rows"),
        ("a,b,why\n1,2,3\n", "There is no column 'y' for the label"),
        ("y\n1\n2\n", "no columns but the label"),
        ("a,y\n" + "".join(f"1,{i}.5\n" for i in range(30)), "labels must be classes"),
        ("a,y\n" + "".join(f"1,id{i}\n" for i in range(5000)), "Labels must be classes"),
        ("a,y\n" + "1,2\n" * 60 + "x" * 110_000 + ",1\n", "the limit is 100,000"),
        (",".join(map(str, range(20_001))) + ",y\n" + "1," * 20_001 + "1\n", "the limit is 20,000"),
        ('a,y\nx,1\n"{""p"": 0.3, ""q"": 0.3}",2\n', "Row 2 of column 'a' has probabilities that add up to 0.6"),
        ('a,y\nx,1\nx,1\n"{""p"": 0.3,",2\n', "Row 3 of column 'a' is not JSON"),
        (b"PAR1 and nothing more", "The file is damaged"),
        (b"PK\x03\x04 and nothing more", "not a readable workbook"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_bad_files_get_one_line_with_the_place(sepset, content, message):
    error = sepset("fit", write("t.csv", content), "--label", "y", "-o", "m", *NB).error
    assert error.startswith("error: t.csv: ")
    assert message in error
    assert not Path("m").exists()


def test_uncertain_cells_labels_and_votes(sepset):
    cells = ["a", "b", {"a": 0.8, "b": 0.2}, None] * 20
    labels = [1, {1: 0.1, 2: 0.9}, 1, 2] * 20
    votes = pd.DataFrame({"1": [3, 0, 2, 1] * 20, "2": [0, 4, 1, 1] * 20})
    table = pd.DataFrame({"x": cells, "y": labels}).join(votes.add_prefix("votes_"))
    table.to_csv("pandas.csv", index=False)
    table.map(lambda cell: json.dumps(cell) if isinstance(cell, dict) else cell).to_csv("json.csv", index=False)
    for target, options in (
        (labels, ["--label", "y", "--ignore", "votes_1,votes_2"]),
        (votes, ["--votes", "votes_*", "--ignore", "y"]),
    ):
        p_values = ConformalClassifier(soft_model="naive_bayes", draws=9).fit(table[["x"]], target).predict_p(table)
        for name in ("json.csv", "pandas.csv"):
            rows = sepset("predict", name, name, *options, *NB, "--draws", "9").rows
            np.testing.assert_array_equal([[float(row["p_1"]), float(row["p_2"])] for row in rows], p_values)


def test_labels_stay_text_in_every_output(sepset):
    labels = ["=1+1", "-1", "+", "-", "<script>", "@cmd", "{=2}", "-1+2"]
    write("t.csv", spelled([["x", "=note", "y"], *[[f"v{i}", "=A1", label] for i, label in enumerate(labels)] * 30]))
    arguments = ("predict", "t.csv", "t.csv", "--label", "y", "--carry", "=note", *NB)
    rows = sepset(*arguments).rows
    assert [row["prediction"] for row in rows[:8]] == ["'=1+1", "-1", "+", "-", "<script>", "'@cmd", "{=2}", "'-1+2"]
    assert (rows[0]["'=note"], rows[0]["set"]) == ("'=A1", ["=1+1"])
    assert sepset(*arguments, "-o", "out.xlsx").status == sepset(*arguments, "-o", "out.parquet").status == 0
    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows(max_row=9))
    assert [row[1].value for row in cells[1:]] == labels
    assert not any(cell.data_type == "f" for row in cells for cell in row)
    assert pl.read_parquet("out.parquet").select("prediction", "set").row(0) == ("=1+1", ["=1+1"])
