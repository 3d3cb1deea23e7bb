"""Votes as people have them: in frames and files, by row and by rater, and mistaken for other things."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import blurred_table, crowd_votes

from sepset import ConformalClassifier, InputError, SepsetWarning, SplitConformalClassifier, labels_from_votes, load

pytestmark = pytest.mark.usefixtures("quick_terms")
COLUMNS = {"item": "item", "worker": "worker", "label": "label"}
NB = {"soft_model": "naive_bayes", "numeric": ["x0", "x1", "x2"]}
NAMES = np.array(["cat", "dog", "eel"])
X, y, _ = blurred_table(0, 120)
NUMBERED = crowd_votes(0, y)
IDS = np.array([f"photo {i:03}" for i in range(120)])
VOTES = NUMBERED.assign(item=IDS[NUMBERED["item"]], label=NAMES[NUMBERED["label"]])
WIDE = VOTES.pivot(index="item", columns="worker", values="label")
KEYS = pd.DataFrame({"item": IDS})


def same(labels, expected=None):
    expected = labels_from_votes(VOTES, **COLUMNS) if expected is None else expected
    np.testing.assert_allclose(np.asarray(labels, float), expected, atol=1e-9)


def test_every_layout_gives_the_same_probabilities():
    assert labels_from_votes(VOTES, **COLUMNS).index.tolist() == IDS.tolist()
    same(labels_from_votes(VOTES.sample(frac=1, random_state=0), KEYS, **COLUMNS))
    same(labels_from_votes(VOTES.set_index(["item", "worker"]), **COLUMNS))
    same(labels_from_votes(VOTES.astype("category"), **COLUMNS))
    same(labels_from_votes(VOTES.to_dict("records"), **COLUMNS))
    same(labels_from_votes(NUMBERED, np.zeros((120, 1)), **COLUMNS))
    same(labels_from_votes(WIDE))
    same(labels_from_votes(WIDE[::-1], KEYS))
    same(labels_from_votes(WIDE.reset_index(drop=True), KEYS[[]]))
    same(labels_from_votes(WIDE.reset_index().assign(note="fine"), item="item", raters=WIDE.columns))
    same(labels_from_votes(NUMBERED.pivot(index="item", columns="worker", values="label").to_numpy()))
    for convert in (pl.from_pandas, pa.Table.from_pandas):
        labels = labels_from_votes(convert(VOTES), convert(KEYS), **COLUMNS)
        assert type(labels) is type(convert(KEYS))
        same(labels.to_pandas())
    assert labels_from_votes(pl.from_pandas(VOTES), **COLUMNS).columns == ["item", *NAMES]


def test_rows_come_in_the_order_of_x_and_labels_as_given():
    expected, order = labels_from_votes(VOTES, **COLUMNS), np.random.default_rng(0).permutation(120)
    by_column, by_index = KEYS.iloc[order], KEYS.iloc[order].set_index("item").rename_axis(None)
    for rows, item in [(by_column, "item"), (by_index, "item"), (by_column.set_axis(["id"], axis=1), ("item", "id"))]:
        labels = labels_from_votes(VOTES, rows, **COLUMNS | {"item": item})
        assert labels.index.equals(rows.index)
        same(labels, expected.iloc[order])
    same(labels_from_votes(VOTES, KEYS[:50], **COLUMNS), expected[:50])  # the other items still show the workers' skill
    with_gaps = NUMBERED.pivot(index="item", columns="worker", values="label")  # whose gaps make floats of the labels
    for votes in (labels_from_votes(with_gaps), labels_from_votes(pl.from_pandas(NUMBERED), **COLUMNS)):
        assert ConformalClassifier(**NB).fit(X, votes).classes_.tolist() == [0, 1, 2]


def test_the_item_and_the_truth_are_no_cells():
    telling = np.char.add(np.char.add(NAMES[y], " picture "), np.arange(120).astype(str))
    votes, gold = VOTES.assign(item=telling[NUMBERED["item"]]), np.where(np.arange(120) < 20, NAMES[y], None)
    expected = labels_from_votes(VOTES, X.set_axis(IDS), **COLUMNS, truth=gold)
    same(labels_from_votes(votes, X.assign(item=telling, gold=gold), **COLUMNS, truth="gold"), expected)


def test_untidy_votes_give_the_clean_ones_result():
    spaced = VOTES.assign(item=VOTES["item"] + " ", label=" " + VOTES["label"])
    skipped = pd.DataFrame({"item": IDS[:3], "worker": "idler", "label": [None, "", "?"]})
    same(labels_from_votes(pd.concat([spaced, skipped]), KEYS, **COLUMNS))
    first_thoughts = VOTES[:3].assign(label=np.where(VOTES["label"][:3] == "cat", "dog", "cat"))
    with pytest.warns(SepsetWarning, match=r"363 vote\(s\) are followed by another .* 3 with a different label"):
        same(labels_from_votes(pd.concat([first_thoughts, VOTES, VOTES]), **COLUMNS))
    shouted = VOTES.assign(label=VOTES["label"].where(VOTES.index < 300, VOTES["label"].str.upper()))
    same(labels_from_votes(shouted, **COLUMNS, ignore_case=True))
    with pytest.warns(SepsetWarning, match="differ only in case"):
        labels_from_votes(shouted, **COLUMNS)
    with pytest.warns(SepsetWarning, match=r"'dog.' has 1 vote\(s\), and is taken for a class. Did you mean 'dog'"):
        labels_from_votes(VOTES.assign(label=["dog.", *VOTES["label"][1:]]), **COLUMNS)
    with pytest.warns(SepsetWarning, match="rater gave none"):
        same(labels_from_votes(WIDE.fillna("NA")))
    same(labels_from_votes(NUMBERED, pd.DataFrame({"item": [f"{i}.0" for i in range(120)]}), **COLUMNS))
    same(labels_from_votes(VOTES.assign(worker=None), **COLUMNS), labels_from_votes(VOTES, item="item", label="label"))


def test_true_labels_may_be_given_in_any_way():
    gold = pd.Series(NAMES[y], IDS).where(np.arange(120) % 3 == 0)
    expected = labels_from_votes(VOTES, KEYS, **COLUMNS, truth=gold.dropna().to_dict())
    assert (expected.to_numpy()[::3] == np.eye(3)[y[::3]]).all()
    by_row = gold.reset_index(drop=True)
    for truth in (gold, gold.dropna()[::-1], by_row, by_row.dropna(), gold.tolist(), gold.fillna("NA").to_numpy()):
        same(labels_from_votes(VOTES, KEYS, **COLUMNS, truth=truth), expected)
    same(labels_from_votes(VOTES.assign(gold=VOTES["item"].map(gold)), **COLUMNS, truth="gold"), expected)
    assert labels_from_votes(VOTES[3:], KEYS, **COLUMNS, truth=gold).iloc[0].tolist() == np.eye(3)[y[0]].tolist()


@pytest.mark.parametrize(
    ("votes", "rows", "options", "message"),
    [
        (VOTES, None, {"label": "labl"}, "`label` names 'labl', .* Did you mean 'label'"),
        (VOTES, None, {"label": None}, "For a row per vote, pass"),
        (VOTES, None, {"label": None, "worker": None}, "Row 1 of the votes repeats the item 'photo 000'. If each"),
        (VOTES, None, {"worker": "item"}, "each name a different column"),
        (VOTES.assign(label=None), None, {}, "There are no votes"),
        (VOTES.assign(label=np.arange(360) / 7), None, {}, "not a quantity"),
        (VOTES.assign(item=VOTES["item"].where(VOTES.index != 4)), None, {}, "Row 4 of the votes has a label, and no"),
        (pd.concat([VOTES, VOTES.assign(label="big")]), None, {}, "more than one label"),
        (VOTES[6:], KEYS, {}, r"2 row\(s\) have no vote and no true label; the first is row 0, item 'photo 000'"),
        (VOTES, pd.concat([KEYS, KEYS[:1]]), {}, "Row 120 of the table repeats the item 'photo 000'"),
        (VOTES, KEYS + ".jpg", {}, "No vote is for a row of the table. Its items are 'photo 000.jpg'"),
        (VOTES, X.assign(id=IDS), {}, r"Did you mean item=\('item', 'id'\)"),
        (NUMBERED, X.assign(id=np.arange(120)[::-1]), {}, r"Did you mean item=\('item', 'id'\)"),
        (NUMBERED.assign(item=NUMBERED["item"] + 1), X, {}, "Its index does not hold the items"),
        (VOTES, KEYS, {"truth": y}, "`truth` holds .* and the other labels are 'cat'"),
        (VOTES, KEYS, {"truth": NAMES}, "There are 120 rows, and `truth` has 3"),
        (VOTES, KEYS, {"truth": {"sketch": "cat"}}, "name none of the rows"),
        (VOTES.assign(gold=VOTES["label"]), None, {"truth": "gold"}, "gives one item two labels"),
        (WIDE.reset_index(), None, dict.fromkeys(COLUMNS), "Column 'item' .* is different in nearly every row"),
        (WIDE.assign(batch="monday"), None, dict.fromkeys(COLUMNS), "Column 'batch' .* 'monday', which no other"),
        (WIDE.reset_index(drop=True)[::-1], X, dict.fromkeys(COLUMNS), "is X's index in another order"),
    ],
)
def test_mistakes_are_named(votes, rows, options, message):
    with pytest.raises(InputError, match=message):
        labels_from_votes(votes, rows, **COLUMNS | options)


# Frames that are given as y


def raters(labels, n_classes=3, knows=0.6):
    votes = crowd_votes(0, y % n_classes, n_classes, knows=[knows] * 3)
    return votes.assign(label=np.array(labels)[votes["label"]]).pivot(index="item", columns="worker", values="label")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (raters(NAMES), "not a probability or a number of votes. For a column per rater"),
        (raters([0, 1, 2]), "agree with each other as raters' labels do"),
        (raters([1, 2, 3]), "agree with each other as raters' labels do"),
        (NUMBERED.assign(label=NUMBERED["label"] + 1).pivot(index="item", columns="worker", values="label"), "agree"),
        (raters([1, 2, 3], knows=0).set_axis(["Rater 1", "Rater 2", "Rater 3"], axis=1), "named as raters are"),
        (raters([0, 1], 2), "only 0s and 1s, with several 1s in a row"),
        (X > 0.5, "multi-label indicators"),
    ],
)
def test_raters_and_indicators_never_become_the_classes(frame, message):
    with pytest.raises(InputError, match=message):
        ConformalClassifier(**NB).fit(X, frame)


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_never_taken_for_raters(seed):
    random = np.random.default_rng(seed)
    n_classes, most, sureness = random.choice([2, 3, 10]), random.choice([3, 8, 60]), random.choice([0.1, 1, 5])
    counts = pd.DataFrame(
        random.multinomial(random.integers(1, most + 1, 120), random.dirichlet([sureness] * n_classes, 120))
    )
    for frame in (counts, counts.where(counts > 0)):
        assert len(ConformalClassifier(**NB).fit(X, frame).classes_) == n_classes


def test_a_frame_in_another_order_than_x_is_refused():
    counts = pd.crosstab(VOTES["item"], VOTES["label"])
    plain, model = counts.reset_index(drop=True), ConformalClassifier(**NB).fit(X, counts)
    wrapped = SplitConformalClassifier(ConformalClassifier(**NB))
    for fit in (model.fit, model.partial_fit, model.score, wrapped.fit):
        with pytest.raises(InputError, match=r"X's index in another order.*y.loc\[X.index\]"):
            fit(X[::-1], plain)
    with pytest.raises(InputError, match="column 'id' of X in another order"):
        model.fit(X.assign(id=IDS), counts[::-1])
    numbered, backward = pd.crosstab(NUMBERED["item"], NUMBERED["label"]), X[::-1].reset_index(names="item")
    with pytest.raises(InputError, match="column 'item' of X in another order"):
        model.fit(backward, numbered)
    assert model.fit(backward, numbered[::-1]).score(backward, y[::-1]) > 0.75
    assert model.fit(X, counts.set_axis(pd.MultiIndex.from_arrays([IDS, y]))).score(X, NAMES[y]) > 0.75
    assert model.fit(X[::-1], plain.loc[X.index[::-1]]).score(X, y=NAMES[y]) > 0.75


def test_voter_accuracy_is_applied_to_single_votes():
    model = ConformalClassifier(**NB, voter_accuracy=0.8).fit(X, pd.get_dummies(y))
    chances = model.fitted_model()._predictor.uncertain.sites.options.probabilities.reshape(-1, 3)
    np.testing.assert_allclose(np.sort(chances), np.tile([0.1, 0.1, 0.8], (len(chances), 1)))
    with pytest.warns(SepsetWarning, match="`voter_accuracy` has no effect"):
        model.fit(X, y)


# The command line

LONG = ["--votes", "votes.csv", "--item", "item", "--worker", "worker", "--label", "label"]
QUICK = ["--soft-model", "naive_bayes", "--numeric", "x*"]


@pytest.fixture
def files(sepset):
    X.assign(item=IDS).to_csv("table.csv", index=False)
    VOTES.to_csv("votes.csv", index=False)
    blurred_table(1, 20)[0].to_csv("new.csv", index=False)


@pytest.mark.usefixtures("files")
def test_files_of_either_layout_give_the_answers_that_python_does(sepset):
    rows = pd.read_csv("table.csv", index_col="item")
    model = ConformalClassifier(**NB).fit(rows, labels_from_votes(VOTES, rows, **COLUMNS))
    expected = model.predict_p(pd.read_csv("new.csv"))
    WIDE.to_excel("wide.xlsx")
    rows.join(WIDE).to_csv("joined.csv", sep=";", index=False)
    for table, *options in (
        ["table.csv", *LONG],
        ["table.csv", "--votes", "wide.xlsx", "--item", "item"],
        ["joined.csv", "--raters", "w*"],
    ):
        run = sepset("predict", table, "new.csv", *options, *QUICK)
        assert "360 votes by 8 worker(s), on 120 items" in run.err
        np.testing.assert_allclose([[float(row[f"p_{name}"]) for name in NAMES] for row in run.rows], expected)


@pytest.mark.usefixtures("files")
def test_a_model_is_fitted_evaluated_and_updated_from_votes(sepset):
    table = X.assign(id=np.arange(120), gold=pd.Series(y).where(np.arange(120) % 2 == 0), label=y)
    table[:80].to_csv("first.csv", index=False)
    table[80:].to_csv("later.csv", index=False)
    table.to_csv("all.csv", index=False)
    NUMBERED[NUMBERED["item"] != 7].to_csv("votes.csv", index=False)
    options = [*LONG[:3], "item,id", *LONG[4:], "--truth", "gold"]
    run = sepset("fit", "first.csv", *options, *QUICK, "-o", "model")
    assert "Skipped 1 row(s) with no label; the first is row 8" in run.err
    assert "Column 'label' is left out" in run.err
    assert (load("model").feature_names_in_.tolist(), load("model").classes_.tolist()) == (list(X), [0, 1, 2])
    run = sepset("evaluate", "model", "later.csv", *options, "--report", "report.html")
    assert "sets held the true label for" in run.out
    assert "on the 20 rows that have one" in Path("report.html").read_text(encoding="utf-8")
    assert "could not be checked" in sepset("evaluate", "all.csv", *options[:-2], "--ignore", "gold", *QUICK).out
    assert "Added 40 rows" in sepset("update", "model", "later.csv", *options).err
    assert "Added 0 rows" in sepset("update", "model", "later.csv", *options).err


@pytest.mark.usefixtures("files")
def test_evaluate_checks_columns_of_counts_against_the_truth(sepset):
    counts = pd.crosstab(NUMBERED["item"], NUMBERED["label"]).add_prefix("votes_")
    X.join(counts).assign(gold=pd.Series(y)[:50]).to_csv("counts.csv", index=False)
    assert " of 50 rows" in sepset("evaluate", "counts.csv", "--votes", "votes_*", "--truth", "gold", *QUICK).out


@pytest.mark.usefixtures("files")
def test_the_crowd_command_saves_what_python_finds(sepset):
    VOTES.assign(worker=VOTES["worker"].replace("w0", "=1+1")).to_csv("votes.csv", index=False)
    details = labels_from_votes(VOTES, **COLUMNS, details=True)
    run = sepset("crowd", *LONG, "-o", "labels.parquet", "--workers", "workers.csv")
    same(pd.read_parquet("labels.parquet").filter(like="probability_"), details.labels)
    workers = pd.read_csv("workers.csv")
    np.testing.assert_allclose(workers["reliability"], details.workers["reliability"])
    assert "'=1+1" in workers["worker"].tolist()
    assert "No true label checks this" in run.out
    assert sepset("crowd", *LONG, "-o", "-").out.splitlines()[1].startswith("photo 000,")
    assert sepset("crowd", "table.csv", *LONG, "--contradicted", "odd.csv").status == 0
    assert set(pd.read_csv("odd.csv")["item"]) < set(IDS)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--votes", "votes.csv"], "votes.csv needs --item"),
        (
            LONG[:4],
            "Row 2 of the votes repeats the item 'photo 000'. If each row is one vote, pass --worker and --label",
        ),
        (LONG[2:], "For a row per vote, pass --votes FILE"),
        (["--votes", "vots.csv", *LONG[2:]], "vots.csv: No such file"),
        ([*LONG[:3], "worker", *LONG[4:]], "If it has another name there, pass --item worker,NAME"),
        ([*LONG, "--stream"], "A stream takes true labels"),
        (["--label", "x0", "--truth", "x1"], "Here --truth is for workers' votes"),
        (["--votes", "item,x0"], "--raters"),
    ],
)
def test_mistakes_on_the_command_line_are_named(sepset, arguments, message):
    assert message in sepset("fit", "table.csv", *arguments, "-o", "model").error


@pytest.mark.usefixtures("files")
def test_the_votes_are_never_overwritten(sepset):
    for command in (
        ["predict", "table.csv", "new.csv", "-o"],
        ["crowd", "--workers"],
        ["evaluate", "table.csv", "--report"],
    ):
        assert "votes.csv" in sepset(*command, "votes.csv", *LONG).error
    assert len(pd.read_csv("votes.csv")) == 360
