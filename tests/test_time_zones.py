"""Timestamps are read as local time in the training rows' zone."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sepset import (
    ConformalClassifier,
    SepsetWarning,
    StreamingConformalClassifier,
    fit_file,
    load,
    predict_file,
    read_table,
)
from sepset.encoding.frames import Frame
from sepset.files import delimited
from sepset.fitted.chunks import sources

OPTIONS = {"soft_model": "naive_bayes", "numeric": []}
# One hour after a transition to daylight saving time, and in winter, summer and before the transition.
LOCAL_TIMES = pd.Series(
    pd.to_datetime(["2023-03-12 04:00", "2023-01-05 09:30", "2023-07-05 09:30", "2023-03-12 01:00"])
)
TIMES = LOCAL_TIMES.dt.tz_localize("America/New_York")
LABELS = [0, 1, 2, 3]


def make_containers(times):
    table = pd.DataFrame({"at": times})
    objects = [time.to_pydatetime() for time in times]
    return [
        table,
        table.astype("category"),
        table.astype(str),
        pl.from_pandas(table),
        pa.table(table),
        [{"at": time} for time in objects],
        {"at": [time.isoformat() if index % 2 else time for index, time in enumerate(objects)]},
    ]


def check_predictions(model):
    for times in (TIMES, LOCAL_TIMES, TIMES.dt.tz_convert("UTC"), TIMES.dt.tz_convert("Asia/Tokyo")):
        for rows in make_containers(times):
            assert model.predict(rows).tolist() == LABELS
        assert [model.predict({"at": str(time)})[0] for time in times] == LABELS
    assert model.predict({"at": [int(time.timestamp()) for time in TIMES]}).tolist() == LABELS


@pytest.mark.parametrize("container_index", range(7))
def test_later_timestamps_are_converted_to_the_training_zone(tmp_path, container_index):
    rows = make_containers(pd.concat([TIMES] * 10, ignore_index=True))[container_index]
    ConformalClassifier(**OPTIONS).fit(rows, LABELS * 10).save(tmp_path / "model")
    check_predictions(load(tmp_path / "model"))


def test_files_and_chunks_keep_the_zone(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 400)
    monkeypatch.setattr(sources, "FEWEST_IN_CHUNK", 16)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 1)
    table = pd.concat([pd.DataFrame({"at": TIMES, "y": LABELS})] * 10, ignore_index=True)
    table.to_csv(tmp_path / "zoned.csv", index=False)
    table.to_parquet(tmp_path / "zoned.parquet")
    pd.DataFrame({"at": LOCAL_TIMES}).to_csv(tmp_path / "local.csv", index=False)
    pd.DataFrame({"at": LOCAL_TIMES}).to_excel(tmp_path / "local.xlsx", index=False)
    X, y, _ = read_table(tmp_path / "zoned.csv", "y", keep_dates=True)
    assert X["at"].to_list() == table["at"].tolist()
    models = [fit_file(ConformalClassifier(**OPTIONS), tmp_path / name, "y") for name in ("zoned.csv", "zoned.parquet")]
    models += [ConformalClassifier(**OPTIONS).fit(rows, y) for rows in (X, X.lazy())]
    for model in models:
        check_predictions(model)
        for name in ("local.csv", "local.xlsx", "zoned.csv"):
            assert pl.concat(predict_file(model, tmp_path / name))["prediction"].to_list()[:4] == LABELS
            assert model.predict(read_table(tmp_path / name, like=model, keep_dates=False).X).tolist()[:4] == LABELS


def test_zoned_timestamps_after_naive_training_keep_their_wall_clock_time():
    model = ConformalClassifier(**OPTIONS).fit({"at": pd.concat([LOCAL_TIMES] * 10)}, LABELS * 10)
    for rows in make_containers(TIMES):
        with pytest.warns(SepsetWarning, match="column 'at' have a time zone, and the training timestamps had none"):
            assert model.predict(rows).tolist() == LABELS


def test_offsets_of_several_zones_are_each_read_as_local_time():
    texts = ["2023-01-05T09:00+09:00", "2023-01-05T00:00Z", "2023-01-04T19:00-05:00"]  # one instant
    model = ConformalClassifier(**OPTIONS).fit({"at": texts * 10}, [0, 1, 2] * 10)
    for cells in (list(map(dt.datetime.fromisoformat, texts)), [text[:16] for text in texts]):
        assert model.predict({"at": cells}).tolist() == [0, 1, 2]


def test_stream_window_keeps_local_time_through_save_and_load(tmp_path):
    stream = StreamingConformalClassifier(soft_model="naive_bayes", repeats="keep").fit({"at": TIMES}, LABELS)
    later_rows = [*make_containers(LOCAL_TIMES), *make_containers(TIMES.dt.tz_convert("Asia/Tokyo"))]
    for rows in later_rows:
        stream.partial_fit(rows, LABELS)
    stream.save(tmp_path / "model")
    progress = load(tmp_path / "model").fitted_model().progress
    window = progress.window.latest(100).frame(progress.schema).column("at").quantities()
    np.testing.assert_array_equal(window, np.tile(Frame({"at": LOCAL_TIMES}).raw("at").quantities(), 15))
