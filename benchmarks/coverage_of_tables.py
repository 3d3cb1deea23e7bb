"""Run `sepset predict` on held-out rows of every table, and report the coverage that it reaches.

uv run python benchmarks/coverage_of_tables.py --data FOLDER
"""

import argparse
import csv
import io
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path


def hold_out(path, seed, folder):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    random.Random(seed).shuffle(rows)
    label, cut = 0 if path.stem == "titanic" else len(header) - 1, int(0.7 * len(rows))
    for name, part in (("train.csv", rows[:cut]), ("new.csv", rows[cut:])):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *part])
    command = [sys.executable, "-m", "sepset", "predict", "train.csv", "new.csv", "--label", header[label]]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    sets = [json.loads(answer["set"]) for answer in csv.DictReader(io.StringIO(output))]
    known = {row[label] for row in rows[:cut]}
    truths = [row[label].strip() if row[label] in known else None for row in rows[cut:]]
    hits = [truth in [k if k is None else str(k) for k in labels] for truth, labels in zip(truths, sets, strict=True)]
    return sum(hits) / len(hits), sum(map(len, sets)) / len(sets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=6)
    options = parser.parse_args()
    print("| table | coverage at 95% | labels per set |\n|---|--:|--:|")
    for path in sorted((options.data / "tables").glob("*.csv")):
        with tempfile.TemporaryDirectory() as folder:
            runs = [hold_out(path, seed, Path(folder)) for seed in range(options.seeds)]
        coverage, size = (sum(figures) / len(runs) for figures in zip(*runs, strict=True))
        print(f"| {path.stem} | {coverage:.1%} | {size:.2f} |", flush=True)


if __name__ == "__main__":
    main()
