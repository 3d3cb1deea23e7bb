"""Full conformal prediction on count tables."""

from collections.abc import Hashable, Iterable
from typing import Any

from sepset.encoding.votes import VOTE_SMOOTHING
from sepset.estimators.base import TableEstimator
from sepset.estimators.table_plan import TablePlan
from sepset.fitted.answer_frame import default_backend
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.chunks.sources import streamed_chunks
from sepset.fitted.column_report import ColumnReport
from sepset.fitted.plan import Plan
from sepset.models.structure import Structure
from sepset.parameters import Rates


class ConformalClassifier(TableEstimator):
    """Gives each new row a set of labels that holds the true one at the rate asked for.

    X may be a pandas, polars or pyarrow frame, an array, a dict or a list of records, with text, numbers, dates
    and gaps as they are. A polars LazyFrame or a Dask DataFrame is fitted in chunks, and `y` may then be the name of
    one of its columns.

    Parameters
    ----------
    confidence_level
        The rate at which sets hold the true label, or a rate for each class, such as {"bad": 0.99, "good": 0.9}.
    soft_model
        What scores rows: "auto" (learned from the design rows), "naive_bayes", "exchangeable" or a `Structure`.
        It decides how small the sets are, and has no bearing on their coverage.
    hard_model
        What the guarantee rests on: "exchangeable", "naive_bayes" or a `Structure`. The last two must be true of
        the data, and `soft_model="auto"` then means the hard model itself.
    measure
        "probability" gives the smallest sets, and "signed_predictability" the most sets of a single label.
        "adaptive" gives hard rows larger sets, and so evens the rate out between easy rows and hard ones.
        "conflicts" counts identical rows with another label, and ignores `soft_model`.
    prior
        Added to every count. The learned model smooths by the class shares instead.
    leave_one_out
        Whether a row is left out of the counts that score it.
    randomize
        Break ties at random, which makes the error rate exact rather than an upper bound.
    allow_empty
        If False, every set holds the prediction.
    per_class
        Hold the rate within each class.
    per_group
        A column within each of whose values to hold the rate.
    subject
        The column that ties rows together, such as a patient's number. It is no feature, and new rows need not have
        it. The rate then holds for a row of a new subject.
    repeats
        "once" counts identical rows once where chance cannot explain them, in `fit` and across updates.
        "keep" counts every row.
    classes
        Every possible label, where some may be absent from `y`.
    numeric
        The columns that are quantities. With "auto", the learned model decides from the design rows, and
        other models take every column as categories.
    decimal, dates
        For text that spells numbers or dates in a way that its cells do not settle, such as 1,234 or 01/02/2024: the
        decimal mark, "." or ",", and "day-first", "month-first" or "year-first".
    ignore_case
        Merge values that differ only in case, such as Yes and yes.
    gaps
        For a new row's gap, unseen value or far-out number in a column where those were rare. "blank" also ranks the
        row with that column blanked in the ranked rows, and takes the larger p-value. "worst_case" takes a gap's
        largest p-value over the values that it could hide, which holds whatever its cause, and gives larger sets.
    privileged
        Columns that training rows have and new rows may lack.
    alternatives
        An id column and a probability column. Rows that share an id are versions of one example, and each of
        them gets that example's answer.
    draws, allowance, merge
        Uncertain input is completed `draws` times, and the largest `allowance` of the p-values are set aside. The
        next is "scaled" up to make good for them, or has the allowance "added". With "auto", labels
        alone are drawn once, which is exact and gives the smallest sets, and cells 50 times.
    vote_smoothing
        How many votes, spread evenly over the labels, are added to each row of vote counts.
    voter_accuracy
        How often a vote is right, if voters err independently and at random. Counts then become probabilities by
        Bayes's rule. Sets are far smaller, and the guarantee rests on that belief.
    n_jobs
        Threads to use: None for one, and -1 for every core. Results never depend on it.
    random_state
        Seeds the choice of design and ranked rows, and the draws.

    Attributes
    ----------
    classes_
        The labels, sorted.
    columns_
        A frame with a row for each training column: its `type`, its `use`, and a `note`, such as why it was left out.
    design_rows_
        The positions in `fit`'s input of the rows from which bins and structure were learned.

    Examples
    --------
    >>> from sepset.datasets import make_led
    >>> X, y = make_led(2000, noise=0.02, random_state=0)
    >>> model = ConformalClassifier(confidence_level=0.9).fit(X, y)
    >>> seven = [[1, 0, 1, 0, 0, 1, 0]]
    >>> model.classes_[model.predict_set(seven)[0]].tolist()
    [7]
    """

    def __init__(
        self,
        confidence_level: Rates = 0.95,
        *,
        soft_model: str | Structure = "auto",
        hard_model: str | Structure = "exchangeable",
        measure: str = "probability",
        prior: float = 1.0,
        leave_one_out: bool = True,
        randomize: bool = False,
        allow_empty: bool = True,
        per_class: bool = False,
        per_group: Hashable | None = None,
        subject: Hashable | None = None,
        repeats: str = "once",
        classes: Iterable[Any] | None = None,
        numeric: str | Iterable[Hashable] = "auto",
        decimal: str | None = None,
        dates: str | None = None,
        ignore_case: bool = False,
        gaps: str = "blank",
        privileged: Iterable[Hashable] = (),
        alternatives: tuple[Hashable, Hashable] | None = None,
        draws: int | str = "auto",
        allowance: float = 0.2,
        merge: str = "scaled",
        vote_smoothing: float = VOTE_SMOOTHING,
        voter_accuracy: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.confidence_level = confidence_level
        self.soft_model = soft_model
        self.hard_model = hard_model
        self.measure = measure
        self.prior = prior
        self.leave_one_out = leave_one_out
        self.randomize = randomize
        self.allow_empty = allow_empty
        self.per_class = per_class
        self.per_group = per_group
        self.subject = subject
        self.repeats = repeats
        self.classes = classes
        self.numeric = numeric
        self.decimal = decimal
        self.dates = dates
        self.ignore_case = ignore_case
        self.gaps = gaps
        self.privileged = privileged
        self.alternatives = alternatives
        self.draws = draws
        self.allowance = allowance
        self.merge = merge
        self.vote_smoothing = vote_smoothing
        self.voter_accuracy = voter_accuracy
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def columns_(self) -> Any:
        reports, backend = self.fitted_model().columns, default_backend()
        fields = dict(zip(ColumnReport._fields, map(list, zip(*reports, strict=True)), strict=True))
        if not backend.is_pandas_like():  # whose columns have one type each
            fields["column"] = list(map(str, fields["column"]))
        return backend.to_native_namespace().DataFrame(fields)

    def _chunks(self, X: Any, y: Any) -> Chunks:
        return streamed_chunks(X, y) or super()._chunks(X, y)

    def _plan(self, chunks: Chunks) -> Plan:
        return TablePlan.of(self.get_params(deep=False), chunks.names)
