"""How much each of the user's columns moves the whole model's probabilities, found by giving it other rows' cells."""

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.frames import Name
from sepset.encoding.values import MISSING
from sepset.fitted.model import FittedModel
from sepset.models.scores import LogTables, probabilities
from sepset.runtime.arrays import Bools, Codes, Floats
from sepset.runtime.threads import spans

MOST_WORK, LEAST_WIDTH = 20_000_000, 200  # rows scored times their width, which is taken to be at least that
SHUFFLED_ROWS, ORDERS = (20, 1_000), (4, 400)  # fewest and most


class Influence:
    """All that is derived from a column moves with it. The other cells come from the ranked rows."""

    def __init__(self, model: FittedModel) -> None:
        blueprint, self._tables = model.blueprint, model.tables
        self._model, self._privileged = blueprint.soft_model, blueprint.privileged
        self._blanks, self._has_gaps = blueprint.rules.blanking_cap > 0, model.vocabulary.has_gaps
        self._logs = LogTables.of(self._model, self._tables, model.class_sizes, leave_one_out=False)
        self._ranked, self._random = model.ranked_rows().codes, np.random.default_rng(blueprint.rules.seed)
        numbers = {name: number for number, name in enumerate(dict.fromkeys(blueprint.encoder.names))}
        self._names, self._column_of = list(numbers), np.array([numbers[name] for name in blueprint.encoder.names])
        self._affordable = MOST_WORK // (len(numbers) * max(len(self._column_of), self._model.n_tables, LEAST_WIDTH))

    @staticmethod
    def applies_to(model: FittedModel) -> bool:
        """A model of the user's does not score a row by its codes, which are all that is kept."""
        blueprint = model.blueprint
        return not blueprint.soft_model.n_carried and bool(blueprint.encoder.sources) and model.ranked_rows().size > 0

    def overall(self) -> dict[Name, float]:
        """The share of the probability that moves, on average, when a column's cells are shuffled."""
        size = min(int(np.clip(self._affordable, *SHUFFLED_ROWS)), self._ranked.shape[1])
        rows = self._ranked[:, self._random.choice(self._ranked.shape[1], size, replace=False)]
        absent, others = np.zeros(len(rows), np.bool_), np.roll(rows, 1, axis=1)
        usual, moved = self._probabilities(rows, absent), {}
        for column, name in enumerate(self._names):
            shuffled = np.where((self._column_of == column)[:, None], others, rows)
            moved[name] = float(np.abs(self._probabilities(shuffled, absent) - usual).sum(axis=1).mean() / 2)
        return moved

    def on_row(self, row: Codes) -> dict[Name, Floats]:
        """Shapley values, by class. They add up to the row's probabilities, less the average of some ranked rows'.

        Each of those is turned into the (sources, 1) `row` a column at a time, in a random order.
        """
        # A gap that no training row had says nothing, so the other rows do without that column too.
        absent = (row[:, 0] == MISSING) & (self._privileged | (~self._has_gaps & self._blanks))
        n_columns, n_orders = len(self._names), int(np.clip(self._affordable, *ORDERS))
        others = np.resize(self._random.permutation(self._ranked.shape[1]), n_orders)
        turns = self._random.permuted(np.tile(np.arange(n_columns), (n_orders, 1)), axis=1)  # by order and column
        steps = np.empty((n_orders * (n_columns + 1), self._model.n_classes))
        for span in spans(len(steps), self._model.block_rows(len(row))):
            order, step = np.divmod(np.arange(span.start, span.stop), n_columns + 1)
            is_turned = step > turns[order][:, self._column_of].T
            steps[span] = self._probabilities(np.where(is_turned, row, self._ranked[:, others[order]]), absent)
        changes = np.diff(steps.reshape(n_orders, n_columns + 1, -1), axis=1)
        return dict(zip(self._names, np.take_along_axis(changes, turns[:, :, None], axis=1).mean(axis=0), strict=True))

    def _probabilities(self, codes: Codes, absent: Bools) -> Floats:
        rows = Examples.of_codes(np.ascontiguousarray(codes))
        offsets, silent = self._model.blanked(absent).offsets(rows), self._model.touched_factors(absent)
        return probabilities(self._logs.scores_without(self._tables.locate(rows.codes), offsets, silent))
