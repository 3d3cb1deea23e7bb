"""Quotation marks in delimited files never lose or merge rows."""

import csv
import gzip
import io
import os

import numpy as np
import pytest

from sepset import InputError, Reading, TableFile
from sepset.files import arriving, delimited

LITERAL_TEXTS = {
    "opening and inner marks": {5: '"Best phone ever', 40: 'a 5" screen', 60: '"Best" phone'},
    "a pair that is valid CSV": {5: '"Best phone ever', 90: 'it measures 5"'},
    "a pair on adjacent lines": {70: '"Best phone ever', 71: 'it measures 5"'},
    "ditto marks": {70: '"', 71: '"'},
    "a pair that encloses doubled marks": {5: '"Best', 20: 'rated ""', 30: '5"'},
    "two opening marks": {2: '"Good', 110: '"Bad'},
}


def read_rows(path):
    return [list(row) for _, batch in TableFile(path).batches() for row in batch.rows()]


def make_rows(texts, text_index):
    rows = [["id", "label"]] + [[str(index), ["ham", "spam"][index % 2]] for index in range(120)]
    for index, row in enumerate(rows):
        row.insert(text_index, texts.get(index, "fine") if index else "text")
    return rows


@pytest.mark.parametrize("block_size", [300, 2**23])
@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("case", LITERAL_TEXTS)
def test_literal_marks_are_kept(tmp_path, monkeypatch, case, delimiter, block_size):
    monkeypatch.setattr(delimited, "BLOCK", block_size)
    for text_index in range(3):
        rows = make_rows(LITERAL_TEXTS[case], text_index)
        path = tmp_path / "rows.txt.gz"
        path.write_bytes(gzip.compress("".join(delimiter.join(row) + "\n" for row in rows).encode()))
        assert read_rows(path) == rows[1:]


@pytest.mark.parametrize("block_size", [300, 2**23])
@pytest.mark.parametrize("delimiter", "\t,")
def test_quoted_fields_round_trip(tmp_path, monkeypatch, delimiter, block_size):
    monkeypatch.setattr(delimited, "BLOCK", block_size)
    random = np.random.default_rng(0)
    pieces = ["word", "word ", "\n", '"', delimiter]
    for trial in range(12):
        texts = {index: f"a{''.join(random.choice(pieces, 5))}z" for index in random.integers(1, 120, 6)}
        texts[100] = f"12 Main St\nSpringfield{delimiter} IL{delimiter} USA"  # each line has the header's width
        rows, text = make_rows(texts if trial > 2 else {100: texts[100]}, trial % 3), io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        (tmp_path / "rows.txt").write_text(text.getvalue())
        assert read_rows(tmp_path / "rows.txt") == rows[1:]


def test_unclosed_mark_in_tsv_is_literal(tmp_path):
    (tmp_path / "rows.tsv").write_text('text\ty\n"Best\t1\n' + "fine\t0\n" * 30_000)
    assert read_rows(tmp_path / "rows.tsv") == [['"Best', "1"]] + [["fine", "0"]] * 30_000


def test_stray_mark_among_quoted_fields_does_not_merge_rows(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text('a,b,y\n1,"Best,0\n2,fine,1\n3,"good, cheap",0\n')
    assert read_rows(path) == [["1", '"Best', "0"], ["2", "fine", "1"], ["3", "good, cheap", "0"]]
    path.write_text('a,b,y\n1,fine,0\n"x, y","Best,0\n2,fine,1\n3,"good",0\n')
    with pytest.raises(InputError, match=r"Line 3 cannot be read \(a quote is not closed until line 5\)"):
        read_rows(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("text", ['"Best phone', 'a 5" screen'])
def test_literal_mark_does_not_stall_a_pipe(tmp_path, text):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:  # stays open, so the reader sees no end of file
        pipe.write(f"text\ty\n{text}\t1\n".encode() + b"fine\t0\n" * 20)
        tables = arriving.arriving_tables(str(tmp_path / "pipe"), Reading())
        assert next(next(tables).batches())[1].height == 21
