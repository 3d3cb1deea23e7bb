"""What each part of the default model is worth: false labels at 95%, and fitting time, with that part left out.

uv run --group benchmarks python benchmarks/terms.py --data FOLDER
"""

import argparse
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import set_sizes
import work_tables
from joblib import Parallel, delayed
from set_sizes import advantage, outcome
from timing import row, table

from sepset import ConformalClassifier
from sepset.models.learned.terms import TERMS

# By what is left out: the names in sepset.models.learned to replace.
PARTS = {
    "nothing": {},
    **{term.name: {"recipe.TERMS": [other for other in TERMS if other is not term]} for term in TERMS},
    "all the terms": {"recipe.TERMS": []},
    "the tables' share": {"recipe.TABLES_SHARE": (0, 0), "recipe.MORE_FOR_TABLES": ((0, 1), (0, 0))},
    "contrasts": {"contrasts.MOST_KEPT": 0},
    "the stand-in": {"stand_in.WORTHWHILE_HARM": np.inf},
    "all that is derived": {"sources.LEAST_CYCLES": np.inf, "sources.RARE_ROWS": 2, "sources.FEWEST_CODES": np.inf},
}
SEEDS = {"small": 5, "large": 2}


def splits(data, group, name):
    if group == "work":
        X, y = work_tables.load(data, name)
        return y.max() + 1, work_tables.splits(X, y)
    X, y = set_sizes.load(data, name)
    return y.max() + 1, ((*set_sizes.split(X, y, group, seed), seed) for seed in range(SEEDS[group]))


def measure(data, group, name, part):
    """The mean false labels and seconds."""
    (n_classes, each), results = splits(data, group, name), []
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for target, value in PARTS[part].items():
            stack.enter_context(patch(f"sepset.models.learned.{target}", value))
        for X, y, X_new, y_new, seed in each:
            start = time.process_time()
            model = ConformalClassifier(classes=range(n_classes), random_state=seed).fit(X, y)
            seconds = time.process_time() - start
            results.append((outcome(model.predict_set(X_new), y_new)["false_labels"], seconds))
    return np.mean(results, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    public = sorted({path.stem for path in (data / "tables").glob("*.csv")} - {"audiology", "titanic"})
    cases = [("work", name) for name in work_tables.table_names(data)]
    cases += [(group, name) for group in ("large", "small") for name in public]
    groups, whole = np.array([group for group, _ in cases]), None
    table("left out", "200 rows", "up to 5,000 rows", "work tables", "the most on one table", "fitting time")
    with Parallel(-1) as parallel:
        parallel(delayed(measure)(data, "work", "food-reviews", "nothing") for _ in range(4))  # loads the kernels
        for part in PARTS:
            false, seconds = np.array(parallel(delayed(measure)(data, *case, part) for case in cases)).T
            whole = whole or (false, seconds)
            ratios = [advantage(false[groups == own], whole[0][groups == own]) for own in ("small", "large", "work")]
            by_table = (false + 0.01) / (whole[0] + 0.01)
            most = f"{by_table.max():.2f}x ({cases[by_table.argmax()][1]})" if PARTS[part] else ""
            row(part, *(f"{ratio:.2f}x" for ratio in ratios), most, f"{seconds.sum() / whole[1].sum():.2f}x")


if __name__ == "__main__":
    main()
