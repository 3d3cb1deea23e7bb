"""The conformity measures: every `Measure` that a module of this folder defines."""

from sepset.ranking.measure import Measure
from sepset.runtime.compiled import switch
from sepset.runtime.discovery import implementations

MEASURES: dict[str, Measure] = {kind.name: kind() for kind in implementations(__name__, Measure)}

# Kernels take the measure's position in MEASURES, and then the arguments of its method.
conformity = switch([measure.conformity for measure in MEASURES.values()])
margin = switch([measure.margin for measure in MEASURES.values()])
