"""What a true hard model gains over the same structure as a soft model, and what a wrong one costs.

uv run --group benchmarks python benchmarks/hard_models.py --data FOLDER
"""

import argparse
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
from set_sizes import outcome
from timing import row, table

from sepset import ConformalClassifier, Structure
from sepset.models.networks import plain_bif

LABELS = {
    "asia.bif": "bronc",
    "child.bif": "Disease",
    "insurance.bif": "Accident",
    "alarm.bif": "VENTLUNG",
    "alarm.bifxml": "VENTLUNG",
    "alarm.net": "VENTLUNG",
    "hepar2.bif": "Cirrhosis",
    "pathfinder.bif": "Fault",
}
SIZES = {50: 40, 200: 20, 1000: 8, 5000: 4}  # training rows, and how many samples of them
NEW_ROWS = 200


def sampler(path):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(plain_bif(path.read_bytes()) if path.suffix == ".bif" else path.read_bytes())
        network = pyagrum.loadBN(str(copy))

    def sample(n_rows, random):
        columns = {}
        for node in network.topologicalOrder():
            chances = network.cpt(node)
            name, *parents = chances.names
            given = chances.toarray()[tuple(columns[parent] for parent in reversed(parents))]
            columns[name] = (random.random((n_rows, 1)) > given.cumsum(axis=-1)[..., :-1]).sum(axis=1)
        return pd.DataFrame(columns)

    return sample, lambda label: network.variable(label).domainSize()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("networks", nargs="*", default=LABELS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    table("network", "rows", "soft only", "true hard model", "wrong soft model", "wrong hard model")
    for path in (options.data / "networks" / name for name in options.networks):
        label, (sample, n_classes) = LABELS[path.name], sampler(path)
        structure = Structure.from_network(path, label)
        models = [
            {"soft_model": structure},
            {"hard_model": structure},
            {"soft_model": "naive_bayes"},
            {"hard_model": "naive_bayes"},
        ]
        for size, n_samples in SIZES.items() if path.suffix == ".bif" else [(1000, SIZES[1000])]:
            runs = []
            is_slow = n_classes(label) > 10
            for seed in range(2 if is_slow else n_samples):
                X = sample(
                    size + (NEW_ROWS // 2 if is_slow else NEW_ROWS * (1 + 4 * (size >= 1000))),
                    np.random.default_rng(seed),
                )
                y = X.pop(label).to_numpy()
                common = {"classes": range(n_classes(label)), "randomize": True, "random_state": seed}
                fitted = (ConformalClassifier(**model, **common).fit(X[:size], y[:size]) for model in models)
                runs.append(
                    [
                        list(outcome(model.predict_set(X[size:], random_state=seed), y[size:]).values())
                        for model in fitted
                    ]
                )
            row(
                re.sub(r"\.bif$", "", path.name),
                f"{size:,}",
                *(f"{covered:.1%}, {false:.3f}" for covered, false in np.mean(runs, axis=0)),
            )


if __name__ == "__main__":
    main()
