"""When a stream's model is fitted afresh, and whether with a memory of the last rows."""

from typing import NamedTuple

from sepset.streams.level import Level

GROWTH = 0.125  # new rows, as a share of those that the model was fitted on
YOUNG_GROWTH, FEWEST_BETWEEN = 0.3, 250  # while that share of the window is under so many rows, it is the wait
AFTER_ALARM = 300  # rows, which may be enough to learn what has changed
FIRST_TRIAL, LONGER, LONGEST_TRIAL = 50, 8, 2_000  # rows that must come promptly; more after each disappointment


class Refits(NamedTuple):
    """A label is *prompt* if it comes alone, and before anything that changes the row's set."""

    n_left: int = 0  # rows, until the next fit
    n_prompt: int = 0  # the latest rows, up to the `trial`
    trial: int = FIRST_TRIAL

    @property
    def is_due(self) -> bool:
        return self.n_left <= 0

    @property
    def may_remember(self) -> bool:
        return self.n_prompt >= self.trial

    def after(self, n_rows: int, is_prompt: bool, level: Level, remembers: bool) -> Refits:
        """`level` has heard of these rows."""
        n_left = self.n_left - n_rows
        if level.n_since_alarm < n_rows:
            n_left = min(n_left, AFTER_ALARM - level.n_since_alarm)
        if not is_prompt:  # a model that leans on the last row must stop at once
            return Refits(0, 0, min(LONGER * self.trial, LONGEST_TRIAL)) if remembers else Refits(n_left, 0, self.trial)
        has_passed = self.n_prompt + 1 == self.trial and level.is_ordered
        return Refits(0 if has_passed else n_left, min(self.n_prompt + 1, self.trial), self.trial)

    def restarted(self, n_fitted: int, n_in_window: int) -> Refits:
        wait = max(GROWTH * n_fitted, min(YOUNG_GROWTH * n_in_window, FEWEST_BETWEEN), 1)
        return self._replace(n_left=int(wait))
