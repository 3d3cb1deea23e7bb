"""Model files: they give back the model, and nothing that is damaged gets as far as a kernel."""

import datetime as dt
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import CASES, RELEASED, answers_of, new_rows, uncertain_table
from tables import TREES, mixed_table, small_table, visits

from sepset import ConformalClassifier, InputError, SplitConformalClassifier, load
from sepset.models.learned.terms import TERMS
from sepset.storage.format import MODEL, OF_PROBABILITIES, OF_TABLES, PARAMETERS, VERSION
from sepset.storage.writing import fields_of

pytestmark = pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
MODES = {
    "learned": ({"per_group": "shelf", "privileged": ["note"]}, lambda: mixed_table(0, 90)),
    "per class": (
        {"per_class": True, "randomize": True, "measure": "signed_predictability"},
        lambda: mixed_table(0, 90),
    ),
    "hard": (
        {"hard_model": TREES["chain"][0], "numeric": [3], "classes": range(5), "prior": 0},
        lambda: small_table(0, 90),
    ),
    "uncertain": ({"soft_model": "naive_bayes", "alternatives": ("id", "p"), "draws": 4}, uncertain_table),
    "subjects": ({"subject": "patient"}, lambda: visits(0, 20)),
    "conflicts": ({"measure": "conflicts", "random_state": np.random.RandomState(0)}, lambda: small_table(0, 90)),
}


@pytest.mark.parametrize("mode", MODES)
def test_a_loaded_model_predicts_bit_for_bit_and_its_stream_goes_on(tmp_path, mode):
    options, table = MODES[mode]
    X, y = table()
    model = ConformalClassifier(**options).fit(X[:60], y[:60])
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    for method in ("predict_proba", "predict"):
        np.testing.assert_array_equal(getattr(again, method)(X), getattr(model, method)(X), strict=True)
    np.testing.assert_array_equal(again.predict_p(X, random_state=1), model.predict_p(X, random_state=1))
    np.testing.assert_array_equal(again.design_rows_, model.design_rows_)
    again.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()
    np.testing.assert_array_equal(again.predict_online(X[60:], y[60:]), model.predict_online(X[60:], y[60:]))


@pytest.mark.parametrize(
    "labels", [[True, False], [1.0, 2.0], ["é", "\0"], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)], [2**62, -1]]
)
def test_labels_and_names_keep_their_types(tmp_path, labels):
    X = pd.DataFrame({("a", 1): [np.inf, 2.5] * 5, ("b", 2): ["\ud800", None] * 5}, dtype=object)
    ConformalClassifier(soft_model="naive_bayes").fit(X, labels * 5).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict(X[:2]).tolist()
    assert [(label, type(label)) for label in predicted] == [(label, type(label)) for label in labels]


@pytest.mark.parametrize("mode", ["learned", "hard", "uncertain"])
def test_files_of_version_1_still_open(mode):
    X, y = MODES[mode][1]()
    model = load(RELEASED / f"version1-{mode}.sepset")
    expected = json.loads((RELEASED / f"version1-{mode}.json").read_text())
    np.testing.assert_allclose(model.predict_proba(X[60:]), expected["proba"], atol=1e-4)
    np.testing.assert_allclose(model.predict_online(X[60:], y[60:]), expected["online"], atol=1e-12)


@pytest.mark.parametrize("mode", ["learned", "hard", "uncertain"])
def test_a_migrated_file_is_saved_whole_as_the_current_version(tmp_path, mode):
    (options, table), released = MODES[mode], RELEASED / f"version1-{mode}.sepset"
    X, y = table()
    load(released).save(tmp_path / "model")
    assert manifest_of(released)["version"] == 1
    assert manifest_of(tmp_path / "model")["version"] == VERSION
    before, after = load(released), load(tmp_path / "model")
    assert (
        after.get_params()
        == before.get_params()
        == ConformalClassifier(gaps="worst_case", repeats="keep", **options).get_params()
        | {name: list(value) for name, value in options.items() if isinstance(value, range)}
    )
    np.testing.assert_array_equal(after.design_rows_, ConformalClassifier(**options).fit(X[:60], y[:60]).design_rows_)
    np.testing.assert_array_equal(after.predict_proba(X), before.predict_proba(X))
    np.testing.assert_array_equal(after.predict_online(X[60:], y[60:]), before.predict_online(X[60:], y[60:]))


@pytest.mark.parametrize("mode", ["hard", "uncertain"])
def test_migrating_gives_what_fitting_again_does_but_for_what_was_not_kept(mode):
    """The learned model is left out, since its last bits depend on the processor."""
    options, table = MODES[mode]
    X, y = table()
    models = (
        ConformalClassifier(gaps="worst_case", repeats="keep", **options).fit(X[:60], y[:60]),
        load(RELEASED / f"version1-{mode}.sepset"),
    )
    fitted, migrated = (MODEL.write(fields_of(model.fitted_model())) for model in models)
    for fields in (fitted, migrated):
        del (
            fields["types"],
            fields["tables"]["merged_bins"],
            fields["draws"]["drawn_from"],
            fields["design"]["reference"],
        )
        for source in fields["sources"]:
            source["n_gaps"] = source["n_gaps"] > 0
    np.testing.assert_equal(migrated, fitted)


@pytest.mark.parametrize("name", CASES)
def test_files_of_version_2_still_open(name):
    expected = json.loads((RELEASED / f"version2-{name}.json").read_text())
    found = answers_of(load(RELEASED / f"version2-{name}.sepset"), *new_rows(name))
    for key, tolerance in {"proba": 1e-4, "p": 1e-11, "later p": 1e-11}.items():
        np.testing.assert_allclose(found[key], expected[key], atol=tolerance)


def test_the_kept_files_use_every_part_of_the_format():
    models = [manifest_of(path)["model"] for path in RELEASED.glob("version2-*.sepset")]
    assert [name for name in MODEL.forms if not any(model[name] for model in models)] == []
    scorers = [model["scorer"] for model in models if model["scorer"]]
    assert {term["kind"] for scorer in scorers for term in scorer["terms"]} == {kind.name for kind in TERMS}
    assert any(scorer["stand_in"] for scorer in scorers)
    assert any(model["stream"] and model["stream"]["memory"] for model in models)


def test_the_format_has_every_parameter_and_the_manual_every_field():
    assert sorted(ConformalClassifier().get_params()) == sorted(PARAMETERS + OF_TABLES)
    assert sorted(SplitConformalClassifier("precomputed").get_params()) == sorted(PARAMETERS + OF_PROBABILITIES)
    page = (Path(__file__).parents[1] / "docs" / "model-files.md").read_text(encoding="utf-8")
    for name, form in MODEL.forms.items():
        (line,) = [line for line in page.splitlines() if line.startswith(f"| `{name}` |")]
        fields = {} if name == "parameters" else getattr(getattr(form, "item", form), "forms", {})
        assert [field for field in fields if f"`{field}`" not in line] == []


def test_a_damaged_field_is_named(tmp_path):
    load(RELEASED / "version1-learned.sepset").save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    for change, cause in (
        (lambda model: model["ranking"].update(group=99), r"ranking\.group\.range"),
        (lambda model: model["label"]["classes"].pop(), r"factors\.smoothing\.size"),
        (lambda model: model["scorer"]["terms"][0].update(kind="oracle"), r"scorer\.terms\.kind"),
        (lambda model: model["draws"].update(surplus=1), r"draws\.fields"),
    ):
        (tmp_path / "model").write_bytes(
            rewritten(content, lambda manifest, _, change=change: change(manifest["model"]))
        )
        with pytest.raises(InputError, match=rf"damaged or cut short \({cause}\)"):
            load(tmp_path / "model")


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("sepset.json"))


def rewritten(content, change):
    """An archive with valid checksums, whose manifest and arrays `change` has had its way with."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(parts["sepset.json"])
    change(manifest, parts)
    parts["sepset.json"], out = json.dumps(manifest).encode(), io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name), part)
    return out.getvalue()


def test_truncated_foreign_and_newer_files(tmp_path):
    content, path = (RELEASED / "version1-hard.sepset").read_bytes(), tmp_path / "model"
    flipped = bytearray(content)
    flipped[len(content) // 2] ^= 1
    cases = [(content[:cut], "damaged or cut short") for cut in range(50, len(content) - 1, 397)]
    cases += [
        (flipped, "damaged"),
        (b"", "not a sepset model"),
        (pickle.dumps(ConformalClassifier()), "not a sepset model"),
    ]
    cases += [(rewritten(content, lambda manifest, _: manifest.update(version=99)), "version 99.*Upgrade sepset")]
    for damaged, message in cases:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            load(path)
