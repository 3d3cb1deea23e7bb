import csv
import io
import json
import os
from typing import NamedTuple

import pytest


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [row | {"set": json.loads(row["set"])} for row in csv.DictReader(io.StringIO(self.out))]

    @property
    def error(self):
        """The one line that a user's mistake gives."""
        assert self.status == 2
        (line,) = [line for line in self.err.splitlines() if not line.startswith("note: ")]
        assert line.startswith("error: ")
        return line


@pytest.fixture
def sepset(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    from sepset.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def quick_terms():
    """All the terms, but small ones, for tests of what must hold however good the terms are."""
    from sepset.models.learned.terms import boosted, forest, network, similarity

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "FEWEST_STEPS", 15)
        patch.setattr(network, "MOST_STEPS", 40)
        patch.setattr(boosted, "MOST_ROUNDS", boosted.FEWEST_ROUNDS)
        patch.setattr(forest, "TREES", 6)
        patch.setattr(forest, "IMPORTANCE_TREES", 2)
        patch.setattr(similarity, "LANDMARKS", 48)
        patch.setattr(similarity, "TRIAL_LANDMARKS", 16)
        yield


def pytest_configure(config):
    """Without bytecode, each process that the tests start would spend seconds compiling the libraries' source."""
    if hasattr(config, "cache") and os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = str(config.cache.mkdir("bytecode"))


def pytest_addoption(parser):
    parser.addoption("--browser-tests", action="store_true", help="also open the report in Chromium")
