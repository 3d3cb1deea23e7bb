"""Which ranker a model needs."""

from sepset.ranking.counted import Counted
from sepset.ranking.exact.ranker import ExactRanker
from sepset.ranking.frozen import FrozenRanker
from sepset.ranking.hard.ranker import HardRanker
from sepset.ranking.ranker import Ranker
from sepset.ranking.rules import Rules


def ranks_exactly(rules: Rules) -> bool:
    return rules.hard_model is None and not rules.needs_frozen_view and rules.soft_model.n_tables > 0


def ranker_for(counted: Counted) -> Ranker:
    rules = counted.rules
    if rules.hard_model is not None:
        return HardRanker(counted, rules.hard_model)
    return ExactRanker(counted) if ranks_exactly(rules) else FrozenRanker(counted)
