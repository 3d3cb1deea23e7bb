"""Learning what a column's words say: ridge regression on the pieces of its different texts, weighed by rarity."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from sepset.encoding.columns import Column, Texts
from sepset.encoding.derived.pieces import IS_RUN, MOST_BYTES, Cutter, as_texts, words_of
from sepset.encoding.derived.words import RARITY, Words
from sepset.runtime.arrays import Array, Codes, Floats, Ints
from sepset.runtime.hashing import KeyIndex, distinct
from sepset.runtime.threads import in_threads

FEWEST_TEXTS = 20
SHORT_TEXT, SHORTEST_RUNS = 30, (3, 4)  # bytes on average; letters in a run, for such texts and for longer ones
MOST_SCORES = 48  # more classes than this share them
MOST_BYTES_READ, MOST_WORK, SMALL_WORK = 8_000_000, 200_000_000, 5_000_000  # work is bytes of text times scores
FOLDS, FOLDS_IF_SMALL = 5, 10
MOST_PIECES, MOST_WEIGHTS, MOST_SHARES = 2**17, 2**24, 2**24  # the last are texts times classes
RUN_WEIGHT, RIDGE = 0.6, 2.0  # runs are several times as many as words
STEPS, TOLERANCE = 20, 0.02  # of conjugate gradients
RARITY_UNIT, LARGEST_BYTE = 0.1, 127
SIGNIFICANT = 3.5  # standard deviations
ODDEST = 0.003  # the share of the texts that do not count toward what is familiar
LEAST_KNOWN = np.array([0.85, 0.25])  # times the known share of the least familiar text, and of the median one
LEAST_SIZE = 0.5  # times that of the smallest text
TELLING_TEXTS, TELLING_WORDS, FEWEST_USES = 2_000, 5, 10


class Corpus(NamedTuple):
    """The different wordings of a column, with the share of each class among their rows."""

    texts: Texts
    wordings: Codes
    keys: Codes  # of the pieces
    pieces: Any  # sparse (texts, pieces): 1 where the text has it
    shares: Floats  # (texts, classes)

    @classmethod
    def of(cls, texts: Texts, counts: Any, cutter: Cutter) -> Corpus:
        """`counts` are of the rows, as a sparse (texts, classes)."""
        index, parts = KeyIndex(), []
        for _, batch in cutter.batches(texts):
            parts.append((index.add(batch.keys), np.diff(batch.starts), batch.wordings))
        numbers, sizes, wordings = map(np.concatenate, zip(*parts, strict=True))
        pieces = sparse.csr_array(
            (np.ones(len(numbers), np.bool_), numbers, np.append(0, sizes.cumsum())), (len(texts), index.size)
        )
        first, same = distinct(wordings)
        counts = _tally(same, np.arange(len(same)), len(same)) @ counts
        has_words = wordings[first] != 0
        first, counts = first[has_words], counts[has_words].toarray()
        pieces = pieces[first]
        pieces.sum_duplicates()
        shares = counts / counts.sum(axis=1)[:, None]
        return cls(as_texts(texts.take(first)), wordings[first], index.keys, pieces.astype(np.float32), shares)

    def with_commonest(self, most: int) -> tuple[Corpus, int]:
        """Of the pieces, and the number of texts that the rarest of those is in."""
        n_texts = np.bincount(self.pieces.indices, minlength=len(self.keys))
        fewest = 1 if len(n_texts) <= most else int(np.sort(n_texts)[-most - 1]) + 1
        kept = np.flatnonzero(n_texts >= fewest)
        return self._replace(keys=self.keys[kept], pieces=self.pieces[:, kept]), fewest


def learn_words(column: Column, labels: Ints, n_classes: int, cuts_codes: bool, threads: int) -> Words | None:
    """None unless the words tell something of the labels of texts that were not learned from. Rows are shuffled."""
    first, same = distinct(column.codes())
    texts, n_scores = as_texts(column.take(first)), 1 if n_classes == 2 else min(n_classes, MOST_SCORES)
    lengths = np.clip(texts.ends - texts.starts, 0, MOST_BYTES)
    n_read = int(lengths.cumsum().searchsorted(min(MOST_BYTES_READ, MOST_WORK // n_scores), "right"))
    n_read = min(n_read, MOST_SHARES // n_classes)
    cutter = Cutter(SHORTEST_RUNS[bool(lengths.sum() > SHORT_TEXT * np.count_nonzero(lengths))], cuts_codes)
    corpus = Corpus.of(as_texts(texts.take(slice(0, n_read))), _tally(same, labels, n_classes)[:n_read], cutter)
    if len(corpus.wordings) < FEWEST_TEXTS:
        return None
    n_folds = FOLDS_IF_SMALL if lengths[:n_read].sum() * n_scores <= SMALL_WORK else FOLDS
    corpus, fewest = corpus.with_commonest(min(MOST_PIECES, MOST_WEIGHTS // (n_folds * (1 + n_scores))))
    targets, directions = _targets(corpus, n_scores)
    folds = corpus.wordings % n_folds
    fits = in_threads(lambda fold: _fit(corpus, targets, folds != fold, fewest), range(n_folds), threads)
    weights = np.array(list(fits))
    of_scores = weights[:, :, RARITY + 1 :]
    of_scores *= LARGEST_BYTE / max(np.abs(of_scores).max(initial=0), 1e-30)
    words = Words(*cutter, corpus.keys, weights.round().astype(np.int8), 0.0, 0.0, directions, [])

    found = words.read(corpus.texts)
    agreement = ((found.scores.T - found.scores.mean(axis=1)) * targets).sum(axis=1)
    if agreement.sum() <= SIGNIFICANT * np.linalg.norm(agreement):
        return None
    return replace(
        words,
        least_known=float(max(LEAST_KNOWN * np.quantile(found.known, [ODDEST, 0.5]))),
        least_size=LEAST_SIZE * float(np.quantile(found.sizes, ODDEST)),
        telling=_telling(words, corpus),
    )


def _tally(rows: Ints, columns: Ints, n_columns: int) -> Any:
    """How often each pair occurs, as a sparse matrix."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (rows.max() + 1, n_columns))


def _targets(corpus: Corpus, n_scores: int) -> tuple[Array, Floats]:
    """As (texts, scores), and as (classes, scores) what a score says of the logarithm of each class's chance."""
    n_classes, overall = corpus.shares.shape[1], corpus.shares.mean(axis=0)
    spreads = np.sqrt(overall + 1 / len(corpus.shares))  # so that rare classes are heard
    targets = ((corpus.shares - overall) / spreads).astype(np.float32)
    if n_scores == n_classes:
        return targets, np.eye(n_classes)
    if n_scores == 1:
        return targets[:, 1:], np.array([[-1.0], [1.0]])
    # The classes' main differences, by the pieces that their texts have.
    by_piece = _unit_rows(corpus.pieces, _rarities(corpus.pieces, corpus.keys, 1)).T @ targets
    directions = np.linalg.eigh(by_piece.T @ by_piece)[1][:, -n_scores:]
    return targets @ directions, directions.astype(np.float64)


def _rarities(pieces: Any, keys: Codes, fewest: int) -> Array:
    """In whole units, and 0 for a piece that is in fewer texts than the `fewest`."""
    n_texts = np.bincount(pieces.indices, minlength=len(keys))
    rarities = (1 + np.log((pieces.shape[0] + 1) / (n_texts + 1))) * np.where(keys >= IS_RUN, RUN_WEIGHT, 1)
    return (np.minimum(rarities / RARITY_UNIT, LARGEST_BYTE).round() * (n_texts >= fewest)).astype(np.float32)


def _unit_rows(pieces: Any, rarities: Array) -> Any:
    lengths = np.sqrt(np.maximum(pieces @ rarities**2, 1)).repeat(np.diff(pieces.indptr))
    return sparse.csr_array((rarities[pieces.indices] / lengths, pieces.indices, pieces.indptr), pieces.shape)


def _fit(corpus: Corpus, targets: Array, is_learned: Array, fewest: int) -> Array:
    """(pieces, 1 + scores), from the marked texts. All the scores are solved for as one system."""
    pieces, targets = corpus.pieces[is_learned], targets[is_learned]
    rarities = _rarities(pieces, corpus.keys, fewest)
    X = _unit_rows(pieces, rarities)

    def times_kernel(duals: Array) -> Array:
        return (X @ (X.T @ duals.reshape(targets.shape))).ravel() + np.float32(RIDGE) * duals

    system = LinearOperator((targets.size, targets.size), times_kernel, dtype=np.float32)
    duals, _ = cg(system, targets.ravel(), rtol=TOLERANCE, maxiter=STEPS)
    return np.column_stack([rarities, rarities[:, None] * (X.T @ duals.reshape(targets.shape))])


def _telling(words: Words, corpus: Corpus) -> list[list[str]]:
    """By class. A word that few texts have is never among them."""
    uses = Counter[str]()
    for text in corpus.texts.take(slice(0, TELLING_TEXTS)).objects():
        uses.update(dict.fromkeys(words_of(text), 1))
    common = [word for word, count in uses.items() if count >= FEWEST_USES and word.isprintable()]
    strengths = words.leanings(common) * np.log([uses[word] for word in common])
    return [[common[i] for i in np.argsort(-own, kind="stable")[:TELLING_WORDS] if own[i] > 0] for own in strengths]
