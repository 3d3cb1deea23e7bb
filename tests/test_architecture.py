"""What docs/architecture.md says of the code's shape."""

import ast
import inspect
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import sepset

PACKAGE = Path(sepset.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"
USE = """
import numpy as np
from sepset import ConformalClassifier, explain, load
from sepset.models.learned import recipe
from sepset.models.learned.terms import TERMS

recipe.TERMS = [kind for kind in TERMS if kind.name == "centroid"]  # or it might be dropped in favour of the others
random = np.random.default_rng(0)
y = random.integers(3, size=3000)
X = random.normal(size=(3000, 3)) + 2 * np.eye(3)[y]
model = ConformalClassifier(0.9, measure="lead").fit(X[:2000], y[:2000])
model.save("model")
sets = load("model").predict_set(X[2000:])
assert (sets == model.predict_set(X[2000:])).all()
assert sets[np.arange(1000), y[2000:]].mean() > 0.86 and sets.sum(axis=1).mean() < 1.3
assert "from the classes' means" in str(explain(load("model")))
"""


def test_a_measure_and_a_term_are_each_added_in_one_file(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "sepset", ignore=shutil.ignore_patterns("*.tmp*"))  # with its compiled kernels
    files = re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert len(files) == 2
    for path, source in files:
        (tmp_path / "sepset" / path).write_text(source)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_no_two_public_classes_share_a_name():
    nodes = (node for path in PACKAGE.rglob("*.py") for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


def test_public_signatures_can_be_read_though_some_types_are_imported_only_for_checking():
    public = [getattr(sepset, name) for name in sepset.__all__]
    methods = [method for own in public if inspect.isclass(own) for _, method in inspect.getmembers(own)]
    functions = [own for own in public + methods if inspect.isfunction(own)]
    assert len({str(inspect.signature(function)) for function in functions}) > 20


def test_the_files_that_the_pages_name_exist():
    root = PAGE.parents[1]
    paths = [
        path.as_posix()
        for folder in ("src", "tests", "benchmarks", "examples")
        for path in (root / folder).rglob("*.py")
    ]
    for page in PAGE.parent.glob("*.md"):
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text(encoding="utf-8")):
            assert any(path.endswith("/" + name) for path in paths), (page.name, name)
