"""Time and peak memory as files grow. Each run is a process of its own. It needs 12 GB of disk.

uv run --group benchmarks python benchmarks/scale.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from synthetic import make_table
from timing import row, spelled, table

MILLIONS = (2, 20)
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
COMMAND = "from sepset.cli.main import main; assert main({!r}.split()) == 0"
JOBS = {
    "`sepset fit`, CSV": COMMAND.format("fit t.csv --label y -o model"),
    "`sepset fit`, Parquet": COMMAND.format("fit t.parquet --label y -o model"),
    "`fit` on a LazyFrame": (
        "import polars, sepset; sepset.ConformalClassifier(n_jobs=-1).fit(polars.scan_parquet('t.parquet'), 'y')"
    ),
    "`sepset predict`, Parquet in and out": COMMAND.format("predict model t.parquet -o out.parquet"),
    "`sepset update`, CSV": COMMAND.format("update model t.csv --repeats keep"),
}
IN_MEMORY = (
    "import pandas, sepset; X = pandas.read_pickle('frame'); "
    "y = X.pop('y'); print(X.memory_usage(deep=True).sum() // 1024);"
    "sepset.ConformalClassifier().fit(X, y).predict_set(X)"
)


def measure(code, folder):
    start = time.perf_counter()
    out = subprocess.run(
        [sys.executable, "-c", f"{code}\n{PEAK}"], cwd=folder, check=True, capture_output=True, text=True
    ).stdout
    sizes = filter(str.isdecimal, out.splitlines())  # `sepset fit` prints a table too
    return time.perf_counter() - start, *(int(kilobytes) // 1024 for kilobytes in sizes)


def prose(labels):
    """About 100 characters a row, from 20,000 made-up words of which some go with the label."""
    random = np.random.default_rng(0)
    words = pl.Series(
        ["".join(random.choice(list("abcdefghiklmnoprstu"), size)) for size in random.integers(2, 9, 20_000)]
    )
    numbers = [*random.zipf(1.2, (14, len(labels))), *(5 * random.integers(100, 300, (2, len(labels))) + labels)]
    return pl.select(pl.concat_str([words.gather(own % len(words)) for own in numbers], separator=" ")).to_series()


def main():
    X, y = make_table(2_000_000)
    copy = pl.from_pandas(X.assign(y=y)).with_columns(review=prose(y.factorize()[0]))
    with tempfile.TemporaryDirectory() as folder:
        X[:1_000_000].assign(y=y).to_pickle(Path(folder, "frame"))
        _, frame, peak = measure(IN_MEMORY, folder)
        print(f"Fit and sets on a pandas frame of 1,000,000 rows and {frame} MB peak at {peak} MB.")
        results = []
        for millions in MILLIONS:
            rows = pl.concat([copy.lazy()] * (millions // 2)).with_row_index()
            # Half of it is one value in each copy of the rows, so that it is no ID and no row is a repeat.
            number = pl.when(pl.col("index") % 2 == 0).then("index").otherwise(pl.col("index") // len(y))
            comment = pl.format("said {}", number)
            rows = rows.with_columns(id=pl.format("row-{}", "index"), comment=comment).drop("index")
            rows.sink_csv(Path(folder, "t.csv"))
            rows.sink_parquet(Path(folder, "t.parquet"))
            results.append([])
            for name, code in JOBS.items():
                results[-1].append(measure(code, folder))
                print(f"{millions} million rows, {name}: {results[-1][-1]}", file=sys.stderr, flush=True)
    table(
        f"{os.cpu_count()} cores", *(f"{millions},000,000 rows" for millions in MILLIONS), "time grows", "memory grows"
    )
    for name, small, large in zip(JOBS, *results, strict=True):
        row(
            name,
            *(f"{spelled(time)}, {peak} MB" for time, peak in (small, large)),
            *(f"{b / a:.2f}x" for a, b in zip(small, large, strict=True)),
        )


if __name__ == "__main__":
    main()
