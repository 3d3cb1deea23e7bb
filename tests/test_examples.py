"""The scripts in examples/ run, and show what they say they do."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
#: What must hold of the percentages, and of the other decimal numbers, that each prints.
CLAIMS = {
    "crowd_votes": lambda rates, numbers: rates[-1] >= 92 and numbers[-1] < numbers[-2] / 2,
    "known_network": lambda rates, numbers: min(rates) >= 85 and numbers[1] < numbers[0],
    "own_model": lambda rates, _: rates[1] < rates[0] and rates[-1] >= 92,
    "patients": lambda rates, _: rates[1] < 85 <= rates[3],
    "stream": lambda rates, _: rates[2] < 70 and rates[5] >= 88,
    "triage": lambda rates, _: rates[-1] <= rates[-3] < rates[0] and rates[-2] > 0,
}


@pytest.mark.usefixtures("quick_terms")
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_an_example_shows_its_point(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    out = capsys.readouterr().out
    rates, numbers = (list(map(float, re.findall(pattern, out))) for pattern in (r"([\d.]+)%", r"(\d+\.\d+) "))
    assert CLAIMS[name](rates, numbers), out
