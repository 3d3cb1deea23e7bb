"""The terms: every `Term` that a module of this folder defines."""

from sepset.models.learned.term import Term
from sepset.runtime.discovery import implementations

#: The slowest to fit first, so that threads finish together.
TERMS: list[type[Term]] = sorted(implementations(__name__, Term), key=lambda kind: -kind.cost)
