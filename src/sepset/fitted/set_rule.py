"""From p-values to sets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sepset import parameters
from sepset.encoding.labels import Classes
from sepset.ranking.odds import best_labels
from sepset.runtime.arrays import Bools, Floats
from sepset.uncertainty.questions import PValues, Question, ScoredSets, Sets


class SetRule(NamedTuple):
    error: float | Floats  # what a p-value must exceed: for every class, or for each
    allow_empty: bool  # if not, every set holds the prediction

    @classmethod
    def of(cls, given: Mapping[str, Any], classes: Classes) -> SetRule:
        error = parameters.error_rates(given["confidence_level"], classes)
        return cls(error, parameters.flag("allow_empty", given["allow_empty"]))

    @property
    def question(self) -> Question:
        """The least that must be asked."""
        if not isinstance(self.error, float):
            return PValues()
        return Sets(self.error) if self.allow_empty else ScoredSets(self.error)

    def members(self, p_values: Floats, scores: Floats) -> Bools:
        members = p_values > self.error
        if not self.allow_empty:
            members[np.arange(len(members)), best_labels(scores)] = True
        return members
