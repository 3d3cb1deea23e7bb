"""Workers' votes as labels that `fit` takes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
from narwhals import dependencies as libraries

from sepset import parameters
from sepset.crowd.cells import model_scores
from sepset.crowd.layouts import VoteColumns
from sepset.crowd.poll import Poll
from sepset.crowd.study import Study
from sepset.crowd.truth_check import TruthCheck
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes
from sepset.errors import GuaranteeWarning, InputError, quoted, warn
from sepset.fitted.answer_frame import default_backend
from sepset.jobs.given_model import GivenModel


@dataclass(frozen=True)
class VoteDetails:
    """`print` it for a summary."""

    labels: Any  # the frame for `fit`
    workers: Any  # a frame: `worker`, `votes`, `reliability`, and `by_chance` for the same labels given blindly
    contradicted: Any  # a frame: `item`, `voted`, `cells_say`, and the voted label's probability by each and by both
    truth_check: TruthCheck | None
    summary: list[str]

    def __str__(self) -> str:
        return "\n".join(self.summary)


def labels_from_votes(
    votes: Any,
    X: Any = None,
    *,
    item: Hashable = None,
    worker: Hashable = None,
    label: Hashable = None,
    raters: Sequence[Hashable] | None = None,
    truth: Any = None,
    model: Any = None,
    ignore_case: bool = False,
    details: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Any:
    """The probability of each true label, given who voted what and the row's own cells, as a frame for `fit`.

    It has a row for each row of X, and a column for each label. Without X, it has a row for each item, in order of
    appearance. Sets that are fitted on it hold the truth at the stated rate if these probabilities are right.

    Parameters
    ----------
    votes
        A table with a row per vote, or with a column per rater and gaps where a rater gave no label.
    X
        The items' cells, with which sets become far smaller. Every row needs a vote or a true label.
    item
        The column of `votes` that names the item, which is also a column or the index of X; or a pair of names, if X
        has another. Without it, the raters' columns pair with X's rows by position.
    worker, label
        For a row per vote: the columns that say who voted, and for what.
    raters
        For a column per rater: those columns, if `votes` has others than the item's.
    truth
        True labels for some items: a column of X or of `votes`, a dict or Series by item, or one for each row with
        gaps. They judge the workers, and check the probabilities. Pick the items at random.
    model
        For later rows: a fitted model that has not had them. It reads their cells, which a small batch cannot teach.
    ignore_case
        Merge labels that differ only in case.
    details
        Return a `VoteDetails`, which has the frame as `labels`, the `workers`, and the `contradicted` items.
    n_jobs, random_state
        Threads, on which no result depends, and the seed.

    Examples
    --------
    >>> votes = {
    ...     "photo": ["a", "a", "a", "b", "b", "b"],
    ...     "worker": [1, 2, 3, 1, 2, 3],
    ...     "animal": ["cat", "cat", "cat", "dog", "dog", "cat"],
    ... }
    >>> labels_from_votes(votes, item="photo", worker="worker", label="animal").idxmax(axis=1).to_dict()
    {'a': 'cat', 'b': 'dog'}
    """
    seed, threads = parameters.seed_from(random_state), parameters.thread_count(n_jobs)
    if item is None and libraries.is_pandas_dataframe(votes) and label is None:
        item = votes.index.name  # as `pivot` leaves it
    item, table_item = item if isinstance(item, tuple | list) and len(item) == 2 else (item, item)
    columns = VoteColumns(item, table_item, worker, label, [raters] if isinstance(raters, str) else raters)
    if libraries.is_pandas_dataframe(votes):
        levels = [name for name in votes.index.names if name is not None and name in (item, worker)]
        votes = votes.reset_index([name for name in levels if name not in votes.columns])
    table = None if X is None else Frame(X)
    given = None if model is None else GivenModel(model, "labels_from_votes")
    if given is not None and table is None:
        raise InputError("`model` reads the items' cells, so it needs X.")
    known = None if given is None else given.fitted.classes
    poll = Poll.of(Frame(votes), table, columns, truth, parameters.flag("ignore_case", ignore_case), known)
    if len(unvoted := poll.unvoted):
        name = "" if item is None else f", item {quoted(poll.item_names.take(unvoted[:1]).objects()[0])}"
        raise InputError(
            f"{len(unvoted):,} row(s) have no vote and no true label; the first is row {unvoted[0]}{name}. Drop them."
        )
    scores = None if given is None else model_scores(given.fitted, given.steps.transform(X), poll.classes)
    study = Study.of(poll, table, scores, seed, threads)
    if study.truth_check is not None and study.truth_check.is_too_sure:
        warn(study.summary()[-1], GuaranteeWarning)

    like = votes if X is None else X
    backend = _backend(like, poll.classes)
    labels = _label_frame(study, backend, like, item if X is None else None)
    if not parameters.flag("details", details):
        return labels
    workers, contradicted = (_frame(own, backend) for own in (study.workers, study.contradicted))
    return VoteDetails(labels, workers, contradicted, study.truth_check, study.summary())


def _backend(like: Any, classes: Classes) -> Any:
    """That of the caller's frame. But only pandas can name a column by a label that is no text."""
    is_text = all(isinstance(label, str) for label in classes.values)
    return nw.from_native(like).implementation if is_text and libraries.is_into_dataframe(like) else default_backend()


def _label_frame(study: Study, backend: Any, like: Any, item: Hashable) -> Any:
    """With the rows of `like`, or else with one for each item: as the index, or as a first column."""
    labels, names = study.poll.classes.values.tolist(), study.poll.item_names
    if not backend.is_pandas_like():
        first = {} if item is None else {str(item): names.as_objects()}
        return _frame(first | dict(zip(map(str, labels), study.probabilities.T, strict=True)), backend)
    pandas = backend.to_native_namespace()
    if item is not None:
        index = pandas.Index(names.as_objects(), name=item)
    else:
        index = like.index if libraries.is_pandas_dataframe(like) else None
    return pandas.DataFrame(study.probabilities, index, labels)


def _frame(columns: dict[str, Any], backend: Any) -> Any:
    return nw.from_dict(columns, backend=backend).to_native()
