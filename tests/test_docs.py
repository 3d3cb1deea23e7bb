"""The manual's commands run, and its links lead somewhere. Its Python examples run as doctests."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import blurred_table, crowd_votes, mixed_table, noisy_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NETWORK = """network n { }
variable class { type discrete [ 2 ] { a, b }; }
variable colour { type discrete [ 2 ] { a, b }; }
probability ( class ) { table 0.5, 0.5; }
probability ( colour | class ) { (a) 0.5, 0.5; (b) 0.5, 0.5; }
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = [line.removeprefix("uv run ") for block in blocks for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sepset ")]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run(sepset, quick_terms, page):
    for seed, name in enumerate(["train.csv", "new.csv", "later.csv"]):
        X, y = mixed_table(seed, 400)
        X = X.rename(columns={"shelf": "region"})
        X.assign(**{"class": y}).to_csv(name, index=False)
    X.join(3 * pd.get_dummies(y, prefix="votes")).to_csv("votes.csv", index=False)
    for seed, name in enumerate(["loans", "applications", "outcomes", "scored", "scored-new"]):
        X, y = noisy_table(seed, 300)
        cases = X.assign(case=X.index, outcome=np.where(y, "good", "bad"))
        risk = 1 / (1 + np.exp(X["a"]))
        (cases.assign(p_bad=risk, p_good=1 - risk) if "scored" in name else cases).to_csv(f"{name}.csv", index=False)
    X, y, _ = blurred_table(0, 150)
    X.assign(ticket=X.index, checked=pd.Series(y)[:50]).to_csv("tickets.csv", index=False)
    crowd_votes(0, y).set_axis(["ticket", "who", "topic"], axis=1).to_csv("answers.csv", index=False)
    Path("network.bif").write_text(NETWORK)
    for arguments in commands(page):
        run = sepset(*arguments)
        assert run.status == 0, (arguments, run.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
