"""Mutated model files, JSON cells and networks must give a result or an InputError.

`test_fuzzing.py` runs this in a process of its own. For a longer run, with kernels checking their indices:

    NUMBA_BOUNDSCHECK=1 uv run python tests/fuzzing.py 20000
"""

import contextlib
import json
import random
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from released import RELEASED, new_rows, table_from_work
from test_model_files import rewritten
from test_structures import BIF

from sepset import (
    ConformalClassifier,
    InputError,
    Structure,
    explain,
    fit_file,
    load,
    predict_file,
)
from sepset.ranking.hard import enumeration

ODD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    255,
    10**6,
    2**31,
    2**70,
    -0.5,
    1e308,
    "",
    "a",
    [],
    [0],
    [[]],
    {},
    {"tuple": [1]},
    {"float": "nan"},
]
PIECES = [
    "{",
    "}",
    '"',
    "'",
    ":",
    ",",
    "0.5",
    "1",
    "-1",
    "1e999",
    "NaN",
    "null",
    "None",
    "true",
    '"a"',
    '"b"',
    "[",
    "]",
    "(",
    " ",
    "\\",
    "9" * 400,
]


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 4)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def mutate(chance, manifest, parts):
    node, key = chance.choice(list(places(manifest["model"])))
    arrays = [node for node, key in places(manifest["model"]) if key == "array" and 0 not in node["shape"]]
    spec = chance.choice(arrays)
    name = f"arrays/{spec['array']}"
    array = np.frombuffer(parts[name], spec["type"]).reshape(spec["shape"]).copy()
    match chance.randrange(6):
        case 0:
            node[key] = chance.choice(ODD)
        case 1:
            del node[key]
        case 2:
            array = np.delete(array, 0, axis=chance.randrange(array.ndim))
        case _:
            place = chance.randrange(array.size)
            value = chance.choice(
                [0, 1, -1, 3, 255, 2**15, 2**31 - 1, array.flat[place].item() + 1, array.max().item() + 1]
            )
            array.flat[place] = np.array(value % 2**63 if array.dtype.kind == "u" else value).astype(array.dtype)
    parts[name] = array.tobytes()
    if "shape" in spec and node is not spec and node is not spec["shape"]:
        spec["shape"] = list(array.shape)


def damaged(chance, folder, file_name, part=None):
    """The model in a released file, after a mutation of it or of one part."""

    def change(manifest, parts):
        mutate(chance, manifest if part is None else {"model": {part: manifest["model"][part]}}, parts)

    (folder / "model").write_bytes(rewritten((RELEASED / f"{file_name}.sepset").read_bytes(), change))
    return load(folder / "model")


def model_file(chance, folder):
    name, enumeration.MOST_CONFIGURATIONS = chance.choice(["learned", "hard", "uncertain"]), chance.choice([0, 20_000])
    model, (X, y) = damaged(chance, folder, f"version{chance.choice([1, 2])}-{name}"), new_rows(name)
    model.predict_frame(X)
    explain(model)
    model.predict_online(X[:4], y[:4])


def file_with_subjects(chance, folder):
    model, (X, y) = (
        damaged(chance, folder, chance.choice(["version2-subjects", "version2-newcomers"])),
        new_rows("subjects"),
    )
    new = X[:6].assign(patient=[0, 1, 2, 900, 901, 902], height=[None, 1e9] * 3)
    model.predict_frame(new)
    model.predict_typicality(new)
    model.decide(new, 0.3)
    model.partial_fit(X[:6], y[:6])


def file_with_derived_columns(chance, folder):
    model, (X, _) = damaged(chance, folder, "version2-work"), table_from_work()
    model.predict_frame(X[: chance.choice([2, 40])])
    explain(model, X[:1]) if chance.random() < 0.2 else model.columns_


def file_of_probabilities(chance, folder):
    model, (X, y) = damaged(chance, folder, "version2-probabilities"), new_rows("probabilities")
    model.predict_frame(X[:6])
    model.decide(X[:6], 0.3)
    model.partial_fit(X[:6], y[:6]).predict_proba_interval(X[:6])


def file_of_a_stream(chance, folder):
    model = damaged(chance, folder, "version2-stream", "stream" if chance.random() < 0.7 else None)
    X, y = new_rows("stream")
    model.predict_frame(X[:1])
    model.replay(X[:4], y[:4])


def json_cell(chance, folder):
    pieces = list(json.dumps({"a": 0.5, "b": 0.5}))
    for _ in range(chance.randrange(1, 4)):
        place = chance.randrange(len(pieces))
        pieces[place : place + chance.randrange(5)] = chance.choice(PIECES) * chance.choice([1, 1, 1, 200])
    cell = '"' + "".join(pieces).replace('"', '""') + '"'
    (folder / "t.csv").write_text("x,y\n" + "a,1\nb,2\n" * 3 + chance.choice([f"{cell},1\n", f"a,{cell}\n"]))
    list(
        predict_file(
            fit_file(ConformalClassifier(soft_model="naive_bayes", draws=2), folder / "t.csv", "y"), folder / "t.csv"
        )
    )


def network(chance, folder):
    words = BIF.split(" ")
    for _ in range(chance.randrange(1, 3)):
        words[chance.randrange(len(words))] = chance.choice([*words, *PIECES, "", "99999999999"])
    (folder / "n.bif").write_text(" ".join(words))
    str(Structure.from_network(folder / "n.bif", "illness"))


def clusters(chance, _):
    def anything(depth):
        return (
            chance.choice([*ODD, "y", "y"])
            if chance.random() < 0.3 * depth
            else [anything(depth + 1) for _ in range(chance.randrange(4))]
        )

    str(chance.choice([Structure, Structure.from_edges])(anything(0.3), chance.choice(["y", 0, []])))


TARGETS = [
    model_file,
    model_file,
    file_with_subjects,
    file_with_derived_columns,
    file_of_probabilities,
    file_of_a_stream,
    json_cell,
    network,
    clusters,
]

if __name__ == "__main__":
    with contextlib.suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
    warnings.simplefilter("ignore")
    outcomes = {"result": 0, "error": 0}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(sys.argv[1])):
            if hasattr(signal, "alarm"):
                signal.alarm(120)  # enough for a first run to compile
            try:
                TARGETS[seed % len(TARGETS)](random.Random(seed), Path(folder))
                outcomes["result"] += 1
            except InputError:
                outcomes["error"] += 1
            except Exception as error:
                raise AssertionError(f"seed {seed}") from error
    print(json.dumps(outcomes))
