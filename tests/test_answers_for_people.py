"""What a person is shown: a workbook's further sheets, the terminal, and the table of what can be automated."""

import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tables import telling_table

import sepset as package
from sepset import ConformalClassifier

pytestmark = pytest.mark.usefixtures("quick_terms")
LABELS = np.array(["=1+1", "bad", "good"])
TRAIN = ("train.csv", "new.csv", "--label", "y", "--soft-model", "naive_bayes", "--numeric", "dose,echo")


@pytest.fixture
def files(sepset):
    (X, y), (X_new, _) = telling_table(0, 1500), telling_table(1, 200)
    X.assign(y=LABELS[y]).to_csv("train.csv", index=False)
    X_new.assign(probability=np.arange(500, 700)).to_csv("new.csv", index=False)


def test_a_workbook_speaks_to_people_and_leaves_the_sheet_for_programs_as_it_was(sepset, files):
    assert sepset("predict", *TRAIN, "--carry", "probability", "-o", "out.xlsx").status == 0
    book, sheets = openpyxl.load_workbook("out.xlsx"), pd.read_excel("out.xlsx", sheet_name=None, engine="openpyxl")
    assert book.sheetnames == ["Sheet1", "Answers", "About"]
    assert book.active is book.worksheets[0]
    programs, people = sheets["Sheet1"], sheets["Answers"]
    assert programs.columns.tolist() == [
        "probability", "prediction", "confidence", "credibility", "set", "p_=1+1", "p_bad", "p_good",
    ]  # fmt: skip
    assert people.columns.tolist() == ["Row", "probability", "Answer at 95%", "Likeliest", "Probability", "Note"]
    assert people.loc[0, ["Row", "probability"]].tolist() == [1, 500]

    is_empty = programs["set"] == "[]"
    assert (programs["confidence"][is_empty] > 0.95).all()
    assert is_empty.sum() > 2
    assert people["Answer at 95%"].tolist() == (np.where(is_empty, "probably ", "") + programs["prediction"]).tolist()
    assert people["Note"].str.startswith("Only a best guess").tolist() == is_empty.tolist()

    sheet = book["Answers"]
    assert (sheet.auto_filter.ref, sheet.freeze_panes) == ("A1:F201", "A2")
    assert "0.0%" in sheet["E2"].number_format
    assert sheet.column_dimensions["F"].width > people["Note"].str.len().max()
    assert not any(cell.data_type == "f" for own in book for row in own for cell in row)
    about = dict(row for row in book["About"].values if row[1])
    assert about["Level"].startswith("95%.")
    assert about["p_..."].startswith("Not a probability")
    assert about.keys() >= {*people.columns, *programs.columns[1:5]} - {"probability"}


def test_every_further_column_is_written_and_explained(sepset, files):
    extras = ("--max-error", "bad=5%,good=0,05", "--with-probabilities", "--with-intervals", "--typicality")
    asked = (*TRAIN, *extras, "--confidence", "bad=99.5%, good=90%;=1+1=0.9", "--no-empty-sets")
    rows = pd.DataFrame(sepset("predict", *asked).rows)
    assert rows.columns[-3:].tolist() == ["high_good", "typicality", "decision"]
    assert set(rows["decision"]) == {"", "bad", "good"}
    assert rows["set"].map(len).min() == 1
    assert (rows["low_bad"].astype(float) <= rows["high_bad"].astype(float)).all()
    sepset("predict", *asked, "-o", "out.xlsx")
    sheets = pd.read_excel("out.xlsx", sheet_name=None, engine="openpyxl")
    people, about = sheets["Answers"], sheets["About"].to_string()
    assert people["Decision"].tolist() == rows["decision"].replace("", "to a person").tolist()
    np.testing.assert_allclose(people["Probability"], people.filter(like="Probability of").max(axis=1))
    np.testing.assert_allclose(people["Probability of bad"], rows["probability_bad"].astype(float))
    assert any(" or " in answer for answer in people["Answer"])
    assert all(words in about for words in ("99.5% for bad, 90% for good", "5% for bad and 5% for good", "low_..."))


def test_python_writes_the_same_workbook_and_a_file_of_no_rows_has_one_too(sepset, files):
    model = package.fit_file(ConformalClassifier(), "train.csv", "y")
    package.write_table(package.predict_file(model, "new.csv", max_error=0.05), "out.xlsx")
    assert len(pd.read_excel("out.xlsx", "Answers", engine="openpyxl")["Decision"]) == 200
    pd.read_csv("new.csv")[:0].to_csv("none.csv", index=False)
    package.write_table(package.predict_file(model, "none.csv", max_error=0.05, with_intervals=True), "out.xlsx")
    assert pd.read_excel("out.xlsx", "Answers", engine="openpyxl").empty
    package.write_table(list(package.predict_file(model, "new.csv")), "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").sheetnames == ["Sheet1"]


def test_the_terminal_says_what_an_empty_set_means_and_counts_the_decisions(sepset, files, monkeypatch):
    n_empty = sum(not row["set"] for row in sepset("predict", *TRAIN).rows)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = " ".join(sepset("predict", *TRAIN, "--max-error", "0.05").out.split())
    assert f'The {n_empty} marked "probably" are less clear-cut' in shown
    assert "200 are decided, and 0 go to a person" in shown
    assert "confidence" not in shown


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("--max-error", "5"), "--max-error must be between 0 and 1, and is 5.0. Did you mean 0.05?"),
        (("--max-error", "bad=5%,good"), "does not give each label one rate"),
        (("--max-error", "bda=5%"), "--max-error names 'bda'"),
        (("--confidence", "bad=95%"), "has none for"),
    ],
)
def test_a_mistyped_rate_is_named(sepset, files, option, message):
    assert message in sepset("predict", *TRAIN, *option).error


def test_evaluate_tells_what_decide_would_do(sepset, files, tmp_path):
    (X, y), (X_new, y_new) = telling_table(0, 2500), telling_table(1, 1500)
    model = ConformalClassifier().fit(X[["hint", "echo", "key"]], y)
    result = package.evaluate(model, X_new, y_new, max_error={2: 0.06}, assurance=0.8)
    assert [own.max_error for own in result.automation] == [0.01, 0.02, 0.05, 0.1, 0.2, {2: 0.06}]
    for max_error, share, error, n_decided in result.automation[2:]:
        decisions = model.decide(X_new, max_error, 0.8)["decision"]
        assert n_decided == decisions.count() == round(share * 1500)
        assert error == pytest.approx((decisions != y_new)[decisions.notna()].mean())
    shown = sepset("evaluate", *TRAIN[:1], *TRAIN[2:], "--max-error", "3%", "--report", "report.html").out
    assert "error allowed" in shown
    assert " 3% " in shown
    assert (tmp_path / "report.html").read_text().count("<figcaption>") == 3
