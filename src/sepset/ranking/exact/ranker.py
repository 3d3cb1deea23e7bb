"""Full conformal prediction under exchangeability: a new row is counted, and then ranked among the ranked rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from sepset.ranking.counted import Counted
from sepset.ranking.exact.bounding import Workspace, exact_p_values
from sepset.ranking.exact.cuts import Cuts
from sepset.ranking.exact.sets import exact_sets
from sepset.ranking.exact.sorted_rows import SortedRows
from sepset.ranking.exact.upper_bound import highest_standing
from sepset.ranking.odds import TIE
from sepset.ranking.ranker import NewRows, Ranker
from sepset.runtime.arrays import Bools, Floats


class ExactRanker(Ranker):
    def __init__(self, counted: Counted) -> None:
        ranked = counted.ranked(counted.within_cap)
        super().__init__(counted, ranked, counted.is_lonely)
        self.sorted_rows = SortedRows.of(self.logs, ranked, self.strata.size, self.rules.for_kernels)
        self._cuts: Cuts | None = None  # for the last error rate asked for
        self._idle: list[Workspace] = []

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        """One that no other thread is using. Making one takes longer than ranking a single row."""
        try:
            work = self._idle.pop()
        except IndexError:
            work = Workspace.blank(self.logs, self.sorted_rows)
        yield work
        self._idle.append(work)

    def p_values(self, new: NewRows) -> Floats:
        with self._workspace() as work:
            return exact_p_values(self.logs, self.sorted_rows, work, new)

    def sets(self, new: NewRows, error: float) -> Bools:
        cuts = self._cuts
        if cuts is None or cuts.error != error:
            cuts = self._cuts = Cuts.unknown(error, self.strata.n_groups + 1, self.rules.soft_model.n_classes)
        with self._workspace() as work:
            return exact_sets(self.logs, self.sorted_rows, work, new, cuts)

    def upper_bound(self, new: NewRows, free: Bools) -> Floats:
        model = self.rules.soft_model
        if not self.rules.measure.is_log_odds or model.n_classes == 1 or model.scorer_reads(free):
            return super().upper_bound(new, free)
        standing = highest_standing(model, self.logs, new, free) + 2 * TIE  # either row may be rounded
        _, not_above = self.sorted_rows.order.ranks(standing, new.strata)
        return (not_above + 1) / (self._sizes[new.strata] + 1)
