"""The commands, as a user runs them."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tables import mixed_table

from sepset import load
from sepset.experiments import hypergraphical, probabilistic

COMMAND = [sys.executable, "-m", "sepset"]


@pytest.fixture
def files(sepset, quick_terms):
    for seed, name in enumerate(["train.csv", "new.csv", "more.csv"]):
        X, y = mixed_table(seed, 300)
        X.assign(fate=y).to_csv(name, index=False)
    assert sepset("fit", "train.csv", "--label", "fate", "-o", "model").status == 0


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from sepset.cli.main import main; main(['predict', '--help']); "
        "print(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--label" in run.stdout
    assert not {"numpy", "numba", "sklearn", "polars", "matplotlib"} & set(run.stderr.split())


def test_the_demo_shows_an_odd_row(sepset):
    run = sepset("demo")
    assert "measured coverage" in run.out
    assert "new to the model" not in run.err
    (odd,) = [line.split() for line in run.out.splitlines() if line.startswith(" shuffled")]
    assert float(odd[4].rstrip("%")) < 5


@pytest.mark.usefixtures("files")
def test_a_model_file_predicts_as_its_table_does(sepset):
    rows = sepset("predict", "model", "new.csv", "--carry", "id", "--confidence", "0.9").rows
    assert list(rows[0]) == ["id", "prediction", "confidence", "credibility", "set", "p_keep", "p_mend", "p_scrap"]
    assert [row["id"] for row in rows] == [f"item-1-{i}" for i in range(300)]
    assert all(
        row["set"] == [k for k in ("keep", "mend", "scrap") if float(row[f"p_{k}"]) > 0.1 + 1e-9] for row in rows
    )
    assert (
        sepset("predict", "model", "new.csv").rows == sepset("predict", "train.csv", "new.csv", "--label", "fate").rows
    )


@pytest.mark.usefixtures("files")
def test_standard_input_and_a_closed_pipe(sepset):
    piped = subprocess.run(
        [*COMMAND, "predict", "model", "-"], input=Path("new.csv").read_text(), capture_output=True, text=True
    )
    assert piped.stdout == sepset("predict", "model", "new.csv").out
    for arguments in (["predict", "model", "new.csv"], ["explain", "model"]):
        reader, writer = os.pipe()
        os.close(reader)
        closed = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (closed.returncode, closed.stderr) == (141, b"")


def test_a_terminal_gets_a_table_that_cells_cannot_steer(sepset, monkeypatch):
    Path("t.csv").write_text("x,y\n" + "a,[red]:smile:\nb,\x1b[2Jx\n" * 30)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = sepset("predict", "t.csv", "t.csv", "--label", "y").out
    assert "Answer at 95%" in out
    assert "[red]:smile:" in out
    assert "\\x1b[2Jx" in out
    assert "Of 60 rows, 60 have one label" in out


@pytest.mark.usefixtures("files")
def test_two_updates_at_once_lose_no_rows():
    updates = [subprocess.Popen([*COMMAND, "update", "model", name]) for name in ("new.csv", "more.csv")]
    assert [update.wait() for update in updates] == [0, 0]
    assert load("model").fitted_model().summary.n_rows == 900


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_ctrl_c_leaves_earlier_files_whole(sepset, monkeypatch, failure, status):
    def fail(_):
        raise failure

    Path("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(os, "fsync", fail)
    for arguments in (["update", "model", "new.csv"], ["predict", "model", "new.csv", "-o", "out.csv"]):
        run = sepset(*arguments)
        assert (run.status, run.err.count("\n")) == (status, 1)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_every_format_reports_a_full_disk(sepset, name):
    Path(name).symlink_to("/dev/full")
    assert "No space left" in sepset("predict", "model", "new.csv", "-o", name).error


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict model new.csv -o ./new.csv", "is also an input"),
        ("fit train.csv --label fate -o train.csv", "is also an input"),
        ("fit train.csv --label fate -o new.csv", "exists and is not a model file"),
        ("evaluate train.csv --label fate --report train.csv", "is also an input"),
        ("predict model new.csv -o nowhere/out.csv", "does not exist"),
        ("predict model new.csv -o out.doc", "cannot be written as .doc"),
        ("predict model absent.csv", "absent.csv: No such file"),
        ("predict absent new.csv", "absent: No such file"),
        ("predict model .", "Is a directory"),
        ("predict train.csv new.csv", "name the column to predict with --label"),
        ("predict train.csv new.csv --label fates", "Did you mean 'fate'?"),
        ("predict model new.csv --confidence 95", "Did you mean 0.95?"),
        ("predict model new.csv --confidence high", "--confidence"),
        ("predict model new.csv --per-class", "options for fitting do not apply"),
        ("predict model new.csv --carry key", "no column 'key' for --carry"),
        ("predict model", "NEW"),
        ("predcit model new.csv", "predict"),
        ("fit train.csv -o other", "--label"),
        ("fit train.csv --label fate -o other --soft-model bayes", "--soft-model must be one of"),
        ("fit train.csv --label fate -o other --hard-model naive_bayes --numeric size", "There are gaps in"),
        ("fit train.csv --label fate -o other --scheduler nonsense://", "No Dask scheduler answers"),
        ("update model new.csv --label colour", "outside the model's classes"),
        ("update new.csv more.csv", "is not a sepset model file"),
        ("update absent more.csv", "No such file"),
        ("evaluate model", "name a table"),
        ("monitor model new.csv --false-alarm-rate 5", "between 0 and 1"),
        ("explain model new.csv --row 0", "counts from 1"),
        ("explain model --row 1", "--row needs a table"),
        ("reproduce hypergraphical --seeds 0", "--seeds must be"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(sepset, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in sepset(*arguments.split()).error
    assert {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"} == before


@pytest.mark.usefixtures("files")
def test_evaluate_monitor_and_explain(sepset):
    X, y = mixed_table(0, 1200)  # enough ranked rows for a verdict
    X.assign(fate=y).to_csv("train.csv", index=False)
    sepset("fit", "train.csv", "--label", "fate", "-o", "model")
    model = Path("model").read_bytes()
    for arguments in (["train.csv", "--label", "fate"], ["model", "new.csv"]):
        run = sepset("evaluate", *arguments, "--group", "shelf", "--report", "report.html")
        assert "The guarantee holds here" in run.out
        assert "Coverage by shelf" in Path("report.html").read_text()
    assert sepset("monitor", "model", "new.csv")[:1] == (0,)
    X, y = mixed_table(5, 300)
    X.assign(fate=["burn", *y[1:100], *y[:99:-1]]).to_csv("changed.csv", index=False)
    run = sepset("monitor", "model", "changed.csv", "--plot", "evidence.png")
    assert run.status == 1
    assert 100 < int(run.out.split()[3].rstrip(":")) < 200
    assert "does not know ('burn'); the first is row 1" in run.err
    assert Path("evidence.png").read_bytes().startswith(b"\x89PNG")
    assert "colour, shape" in sepset("explain", "model").out
    assert " training rows with colour=" in sepset("explain", "model", "new.csv", "--row", "3").out
    assert Path("model").read_bytes() == model


def test_reproducing_the_hypergraphical_paper(sepset, monkeypatch):
    for setting, ours in zip(range(4), hypergraphical.final_values(0), strict=True):
        for criterion, value in zip(hypergraphical.CRITERIA, ours, strict=True):
            mean, deviation = criterion.paper[setting]
            assert abs(value - mean) < 3 * deviation
    monkeypatch.setattr(hypergraphical, "STEPS", 300)
    assert sepset("reproduce", "hypergraphical", "--seeds", "2", "-o", "out").out.count("pv: exch; CM: hgr CP") == 5
    assert sorted(path.stem for path in Path("out").glob("*.png")) == [f"figure{n}" for n in range(1, 6)]


def test_reproducing_the_probabilistic_paper(sepset):
    assert sepset("reproduce", "probabilistic", "--seeds", "1", "-o", "out").status == 0
    paper, ours = np.genfromtxt("out/confidence.csv", delimiter=",", skip_header=1, usecols=(2, 3)).T
    np.testing.assert_allclose(ours[[0, 2, 3, 5]], paper[[0, 2, 3, 5]], atol=0.04)
    assert sum(probabilistic.CLASS_SIZES) == 2007
    assert Path("out/figure3.png").exists()
