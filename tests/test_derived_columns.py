"""Dates, prose, short names and codes: what is derived from them, and that nothing else changes."""

import pickle
import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from tables import bookings, coverage, false_labels, reviews, visits

from sepset import ConformalClassifier, ShiftWarning, fit_file, load, read_table
from sepset.encoding.columns import Numbers, Texts
from sepset.encoding.derived import pieces
from sepset.encoding.derived.calendar import Calendar
from sepset.encoding.derived.pieces import Cutter, words_of
from sepset.models.learned import word_model
from sepset.models.learned.word_model import Corpus, learn_words

pytestmark = pytest.mark.usefixtures("quick_terms")

ALPHABET = list("abABéÉжЖ019 ,.!€-_'\n中文😀")


def notes(model):
    return {row["column"]: f"{row['use']}: {row['note']}" for row in pl.DataFrame(model.columns_).to_dicts()}


def cut(texts, cutter):
    found = []
    for _, batch in cutter.batches(Texts.of(texts)):
        found += [own.tolist() for own in np.split(batch.keys, batch.starts[1:-1])]
    return found


def plain_pieces(text, shortest, cuts_codes):
    found, previous = [], ""
    for word in words_of(text):
        if word.isalnum() and ord(word[0]) < pieces.FIRST_ALONE and (cuts_codes or not re.search(r"\d", word)):
            edged = f" {word} "
            runs = (
                edged[end - size : end] for end in range(len(edged) + 1) for size in range(shortest, 5) if size <= end
            )
            found += [("run", run) for run in runs]
        found, previous = [*found, ("word", word), ("pair", previous, word)], word
    return found


@pytest.mark.parametrize("cutter", [Cutter(2, True), Cutter(3, False), Cutter(4, True)])
def test_pieces_are_words_pairs_and_runs_with_a_key_for_each(cutter, monkeypatch):
    monkeypatch.setattr(pieces, "BYTES_AT_ONCE", 100)
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(ALPHABET, size)) for size in random.integers(25, size=400)]
    keys, expected = cut(texts, cutter), [plain_pieces(text, *cutter) for text in texts]
    assert list(map(len, keys)) == list(map(len, expected))
    pairs = {pair for own in zip(keys, expected, strict=True) for pair in zip(*own, strict=True)}
    assert len(pairs) == len({key for key, _ in pairs}) == len({piece for _, piece in pairs})


def test_the_keys_that_model_files_hold_do_not_change():
    assert cut(["Élan"], Cutter(4, False)) == [
        [0x9762775BD8F13FAE, 0xA67999EBA5057513, 0xD5A4D445DE73F630, 0x724A70482C915993, 0x3483039599E455ED]
    ]


def test_only_the_start_of_a_huge_text_is_read():
    whole, start = cut(["é" * 10**6, "é" * (pieces.MOST_BYTES // 2)], Cutter(4, False))
    assert whole == start


def test_a_texts_scores_are_a_ridge_regression_that_never_saw_its_wording(monkeypatch):
    monkeypatch.setattr(word_model, "TOLERANCE", 1e-6)
    X, y = reviews(0, 300)
    texts = Texts.of(X["review"].tolist())
    words = learn_words(texts, y, 3, cuts_codes=False, threads=1)
    corpus = Corpus.of(texts, word_model._tally(np.arange(300), y, 3), Cutter(words.shortest_run, False))
    has, folds = corpus.pieces.toarray(), corpus.wordings % len(words.weights)
    targets, expected = (np.eye(3)[y] - np.bincount(y) / 300) / np.sqrt((np.bincount(y) + 1) / 300), np.empty((300, 3))
    for fold, weights in enumerate(words.weights):
        vectors = has * weights[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        ridge = Ridge(word_model.RIDGE, fit_intercept=False).fit(vectors[folds != fold], targets[folds != fold])
        expected[folds == fold] = ridge.predict(vectors[folds == fold])
        assert not weights[~has[folds != fold].any(axis=0)].any()
    assert np.corrcoef(expected.ravel(), words.parts(texts).T.ravel())[0, 1] > 0.999


def test_the_calendar_agrees_with_pandas():
    seconds = np.random.default_rng(0).integers(-3 * 10**9, 5 * 10**9, 2000)
    times = pd.to_datetime(seconds, unit="s")
    hours = times.hour + times.minute / 60 + times.second / 3600
    expected = [hours, times.day_of_week, times.day - 1, 31 * (times.month - 1) + times.day - 1]
    np.testing.assert_allclose(Calendar().parts(Numbers(seconds)), expected)
    assert np.isnan(Calendar().parts(Numbers(np.array([np.nan, np.inf, -1e300])))).all()


@pytest.fixture(scope="module")
def reader(quick_terms):
    return ConformalClassifier(0.9).fit(*reviews(0, 1500))


def test_prose_is_read(reader):
    new, truth = reviews(1, 1500)
    assert notes(reader)["review"].startswith("words")
    assert coverage(reader, new, truth) > 0.86
    assert false_labels(reader, new, truth) < 0.25


def test_prose_gets_one_answer_however_it_arrives(reader, tmp_path):
    new = reviews(1, 80)[0]
    new.loc[3, "review"] = None
    reader.save(tmp_path / "model")
    shouted = new.assign(review=new["review"].str.upper() + "  ")
    expected = reader.predict_p(new)
    for model in (reader, load(tmp_path / "model"), pickle.loads(pickle.dumps(reader))):
        for rows in (shouted, pl.from_pandas(new), new.astype({"review": "category"}), new.to_dict("records")):
            np.testing.assert_array_equal(model.predict_p(rows), expected)
    np.testing.assert_array_equal([reader.predict_p(new[i : i + 1])[0] for i in range(10)], expected[:10])


def test_a_fit_does_not_depend_on_threads_or_on_the_source(reader, tmp_path):
    (X, y), (new, _) = reviews(0, 1500), reviews(1, 100)
    X.assign(y=y).to_parquet(tmp_path / "rows.parquet")
    for model in (
        ConformalClassifier(0.9, n_jobs=3).fit(X, y),
        ConformalClassifier(0.9).fit(pl.scan_parquet(tmp_path / "rows.parquet"), "y"),
    ):
        np.testing.assert_array_equal(model.predict_p(new), reader.predict_p(new))


@pytest.mark.parametrize("text", [None, "a", "[gelöscht]", "Доставка была быстрой"])
def test_prose_that_goes_missing_or_turns_foreign_is_covered(reader, text):
    new, truth = reviews(1, 1500)
    with pytest.warns(ShiftWarning, match="'review' has gaps or unfamiliar texts"):
        assert coverage(reader, new.assign(review=text), truth) > 0.86


def test_an_uncertain_text_is_covered_as_either_wording(reader):
    sure = {"review": "The parcel was awful, refund.", "price": 1}, {"review": "Superb and lovely item.", "price": 1}
    doubtful = {"review": {row["review"]: 0.5 for row in sure}, "price": 1}
    assert (reader.predict_set(doubtful) >= reader.predict_set(list(sure))).all()


@pytest.mark.parametrize("table", [reviews, bookings])
def test_swapping_the_new_row_with_each_ranked_row_gives_valid_p_values(table):
    X, y = table(0, 121)
    model, p_values = ConformalClassifier(0.8), []
    assert model.fit(X[:120], y[:120]).fitted_model().blueprint.encoder.derived
    for swapped in [120, *np.setdiff1d(np.arange(120), model.design_rows_)]:
        order = np.arange(121)
        order[[swapped, 120]] = 120, swapped
        model.fit(X.iloc[order[:120]], y[order[:120]])
        p_values.append(model.predict_p(X.iloc[[swapped]])[0, y[swapped]])
    assert (np.sort(p_values) >= np.arange(1, len(p_values) + 1) / len(p_values) - 1e-12).all()


IDS = {
    "counter": lambda n: f"C{n:06}",
    "phrase": lambda n: f"Order no. {n} of batch {n // 300}",
    "hexadecimal": lambda n: f"65a1{n * 7919:08x}",
    "counter in letters": lambda n: f"{n:04}".translate(str.maketrans("0123456789", "abcdefghij")),
    "letters": lambda n: "".join(np.random.default_rng(n).choice(list("abcdefghijklmnop"), 10)),
}


@pytest.mark.parametrize("kind", IDS)
def test_text_that_is_only_an_id_changes_nothing_in_a_table_sorted_by_label(kind):
    (X, y), (new, _) = reviews(0, 900), reviews(1, 50)
    X, y = X[["price"]].iloc[y.argsort()], np.sort(y)
    model = ConformalClassifier().fit(X.assign(id=list(map(IDS[kind], range(900)))), y)
    assert notes(model)["id"].startswith("left out")
    np.testing.assert_array_equal(model.predict_p(new.assign(id="x")), ConformalClassifier().fit(X, y).predict_p(new))


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
@pytest.mark.parametrize(
    "cell",
    [lambda n: "-" * (n + 1), lambda n: n if n % 3 else f"w{n % 7} \ud800 {n}", lambda n: f"{n % 3}\0x" * (n + 1)],
)
def test_odd_texts_get_an_answer(cell, tmp_path):
    X = {"text": list(map(cell, range(300))), "hint": [n % 2 for n in range(300)]}
    model = ConformalClassifier(repeats="keep").fit(X, np.arange(300) % 3)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_p(X), model.predict_p(X))


def test_only_the_columns_with_the_most_text_are_read(monkeypatch):
    monkeypatch.setattr("sepset.models.learned.sources.MOST_TEXTS", 1)
    X, y = reviews(0, 400)
    found = notes(ConformalClassifier().fit(X.assign(start=X["review"].str[:30]), y))
    assert found["review"].startswith("words")
    assert found["start"].startswith("left out")


def test_short_names_say_something_of_names_never_seen():
    def products(seed, n_rows):
        random = np.random.default_rng(seed)
        y = random.integers(3, size=n_rows)
        brands = ["".join(letters) for letters in random.choice(list("bdgklmnpr"), (n_rows, 3))]
        return pd.DataFrame({"name": np.char.add(brands, np.array(["ocillin", "azepam", "oprofen"])[y])}), y

    (X, y), (new, truth) = products(0, 1200), products(1, 1000)
    model, unseen = ConformalClassifier(0.9, repeats="keep").fit(X, y), ~new["name"].isin(X["name"])
    assert "also words" in notes(model)["name"]
    assert coverage(model, new[unseen], truth[unseen]) > 0.85
    assert false_labels(model, new[unseen], truth[unseen]) < 0.1


def test_postcodes_that_all_differ_are_read_by_their_districts():
    random = np.random.default_rng(0)
    district, letters = random.integers(60, size=2000), random.choice(list("ABDEFGHJLNPQRSTUWXYZ"), (2000, 2))
    codes = [f"LS{own} {random.integers(10)}{a}{b}" for own, (a, b) in zip(district, letters, strict=True)]
    X, y = pd.DataFrame({"postcode": codes}), random.integers(3, size=60)[district]
    model = ConformalClassifier(0.9, repeats="keep").fit(X[:1500], y[:1500])
    assert false_labels(model, X[1500:], y[1500:]) < 0.2


def test_more_classes_than_scores_share_them(monkeypatch):
    monkeypatch.setattr(word_model, "MOST_SCORES", 2)
    model = ConformalClassifier(0.9).fit(*reviews(0, 1000))
    assert Counter(model.fitted_model().blueprint.encoder.names)["review"] == 2
    assert false_labels(model, *reviews(1, 1000)) < 0.3


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
def test_new_subjects_are_covered_though_their_texts_name_them():
    def signed(seed, n_patients):
        X, y = visits(seed, n_patients)
        random = np.random.default_rng(seed)
        return X.assign(
            note=[f"seen by w{own} on round r{random.integers(10**6)} " + IDS["letters"](own) for own in X["patient"]]
        ), y

    model = ConformalClassifier(0.9).fit(*signed(0, 500))
    assert "words" in notes(model)["note"]
    assert coverage(model, *signed(1, 500)) > 0.84


@pytest.fixture(scope="module")
def booker(quick_terms):
    return ConformalClassifier(0.9).fit(*bookings(0, 2500))


@pytest.mark.parametrize("start", ["2021-01-01", "2023-01-01"])
def test_a_dates_cycles_are_read_and_carry_over_to_later_dates(booker, start):
    new, truth = bookings(1, 1500, start)
    assert "also time of day, weekday, day of the month, season" in notes(booker)["placed"]
    assert coverage(booker, new, truth) > 0.86
    assert false_labels(booker, new, truth) < 0.1


def test_a_cycle_that_the_dates_do_not_go_round_is_left_out():
    X, y = bookings(0, 300, n_days=40)
    assert "also weekday" in notes(ConformalClassifier().fit(X.assign(placed=X["placed"].dt.date), y))["placed"]
    assert notes(ConformalClassifier().fit(X, y))["placed"].endswith("also time of day, weekday")


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
@pytest.mark.parametrize("stray", [[], ["unknown"]])
def test_dates_from_a_file_are_dates_to_every_job(stray, tmp_path):
    (X, y), (new, _) = bookings(0, 600), bookings(1, 50)
    X["placed"] = [*stray, *X["placed"].dt.strftime("%d/%m/%Y %H:%M")[len(stray) :]]
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    expected = ConformalClassifier().fit(X, y).predict_p(new)
    for model in (
        fit_file(ConformalClassifier(), tmp_path / "rows.csv", "y"),
        ConformalClassifier().fit(*read_table(tmp_path / "rows.csv", "y", keep_dates=True)[:2]),
    ):
        np.testing.assert_array_equal(model.predict_p(new), expected)


@pytest.mark.filterwarnings("ignore::sepset.TableWarning")
def test_whole_numbers_that_are_codes_are_categories_too_and_measurements_are_not():
    random = np.random.default_rng(0)
    shop, age = random.integers(600, size=6000), random.integers(18, 90, 6000)
    y = (2 * random.normal(size=600)[shop] + (age - 50) / 20 + random.normal(size=6000) > 0).astype(int)
    X = pd.DataFrame({"shop": random.permutation(90_000)[shop], "age": age})
    model, binned = (ConformalClassifier(0.9, numeric=own).fit(X[:4500], y[:4500]) for own in ("auto", list(X)))
    assert ["also categories" in note for note in notes(model).values()] == [True, False]
    assert false_labels(model, X[4500:], y[4500:]) < 0.7 * false_labels(binned, X[4500:], y[4500:])


@pytest.mark.parametrize("options", [{"privileged": ["placed"]}, {"gaps": "worst_case"}])
def test_a_date_that_new_rows_lack_takes_the_worst_case(options):
    (X, y), (new, _) = bookings(0, 600), bookings(1, 20)
    model = ConformalClassifier(0.9, **options).fit(X, y)
    assert (model.predict_p(new.assign(placed=None)) >= model.predict_p(new)).all()
