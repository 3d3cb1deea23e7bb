"""A bound on the largest p-value over all completions of a row, in time linear in the number of tables.

A candidate's standing is its log-odds plus the most that counting it can lower a ranked row's. No ranked row
above the standing can end up below the candidate. Against each rival class the standing is a sum over tables,
so each table that holds a missing cell may take its most favourable cell on its own.
"""

import numpy as np
import scipy

from sepset.models.scores import COUNTED, IMPOSSIBLE, LogTables
from sepset.models.soft_model import SoftModel
from sepset.ranking.ranker import NewRows
from sepset.runtime.arrays import Bools, Floats, Ints


def highest_standing(model: SoftModel, logs: LogTables, new: NewRows, free: Bools) -> Floats:
    """(rows, classes). The scorer must not read the `free` sources."""
    touched, n_classes = model.touched_tables(free), model.n_classes
    low = high = new.offsets
    for table in np.flatnonzero(~touched):
        own, rival = _own_and_rival(logs, new.cells[:, table])
        low, high = low + rival, high + own
    leads = np.zeros((n_classes, n_classes))
    for table in np.flatnonzero(touched):
        own, rival = _own_and_rival(logs, np.flatnonzero(logs.table_of == table))
        leads += [(own[:, k, None] - rival).max(axis=0) for k in range(n_classes)]
    standing = [
        high[:, k] - scipy.special.logsumexp(np.delete(low - leads[k], k, axis=1), axis=1) for k in range(n_classes)
    ]
    return np.nan_to_num(np.column_stack(standing), nan=np.inf) + 2 * _widest_smoothing(model, logs)


def _own_and_rival(logs: LogTables, cells: Ints) -> tuple[Floats, Floats]:
    """What cells add to the standing of the candidate's class, and to a rival's score. NaN where a count of 0 bites."""
    planes = logs.planes[:, cells]
    planes[planes < IMPOSSIBLE] = np.nan
    others_fall, same_falls = planes[COUNTED + 1] - planes[COUNTED], planes[logs.own] - planes[logs.own + 1]
    drop = np.where((cells == logs.table_of[cells])[:, None], 0, np.maximum(np.maximum(others_fall, same_falls), 0))
    return planes[logs.own + 1] + drop, planes[COUNTED]


def _widest_smoothing(model: SoftModel, logs: LogTables) -> float:
    """The most that new values in every separator's `a` can move a conformity."""
    factors, has_columns = model.factors, np.diff(model.layout.starts) > 0
    separators = np.flatnonzero((factors.per_value_of >= 0) & (factors.smoothing[:, 0] > 0))
    prior = factors.smoothing[separators, 0]
    n_values = np.maximum(logs.n_values[factors.per_value_of[separators]], 1)
    fewest = np.where(has_columns[factors.tables[separators]], 0, np.maximum(logs.class_sizes.min() - 1, 0))
    return float(np.log1p(prior / (fewest + prior * n_values)).sum())
