"""Lists of weighted options, and reproducible draws from them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sepset.errors import InputError
from sepset.runtime.arrays import Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import chain, to_uniform

ROUNDING_SLACK = 0.02  # in a sum of probabilities, as of 0.33 three times; long lists get more


class Options(NamedTuple):
    """Site i has the entries `starts[i]` to `starts[i + 1]`, whose probabilities add up to 1."""

    starts: Ints
    probabilities: Floats

    @classmethod
    def checked(
        cls, sites: Ints, weights: Floats, order: Codes, n_sites: int, fault: Callable[[int, str], InputError]
    ) -> tuple[Options, Ints]:
        """From entries in any order. Also gives those that are kept, sorted by site and then by `order`.

        `fault` makes the error for a site, from what is wrong with it.
        """
        if len(bad := np.flatnonzero(~(weights >= 0) | np.isinf(weights))):
            raise fault(int(sites[bad[0]]), f"has a probability of {weights[bad[0]]:g}. Each must be from 0 to 1.")
        totals, sizes = np.bincount(sites, weights, n_sites), np.bincount(sites, weights > 0, n_sites)
        if len(bad := np.flatnonzero(np.abs(totals - 1) > np.clip(0.005 * sizes, ROUNDING_SLACK, 0.1) + 1e-9)):
            raise fault(int(bad[0]), f"has probabilities that add up to {totals[bad[0]]:g}, not to 1.")
        kept = np.flatnonzero(weights > 0)
        if len(kept) > n_sites or (np.diff(sites[kept]) < 0).any():
            kept = kept[np.lexsort((order[kept], sites[kept]))]
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        return cls(starts, weights[kept] / totals[sites[kept]]), kept

    @classmethod
    def single(cls, n_sites: int) -> Options:
        return cls(np.arange(n_sites + 1), np.ones(n_sites))

    @classmethod
    def joined(cls, parts: Sequence[Options]) -> Options:
        sizes = np.concatenate([[0], *(part.sizes for part in parts)])
        return cls(sizes.cumsum(), np.concatenate([np.zeros(0), *(part.probabilities for part in parts)]))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def site_of_entry(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def take(self, sites: Ints | slice) -> tuple[Options, Ints]:
        """The options of some sites, and which entries those are."""
        firsts, sizes = self.starts[:-1][sites], self.starts[1:][sites] - self.starts[:-1][sites]
        starts = np.concatenate([[0], sizes.cumsum()])
        entries = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
        return Options(starts, self.probabilities[entries]), entries

    def pick(self, keys: Codes, draw: int) -> Ints:
        """One entry per site, at random, as a function of the site's key and the number of the draw."""
        entries = np.empty(len(keys), np.int64)
        _pick(self, keys, draw, entries)
        return entries


@kernel
def _pick(options: Options, keys: Codes, draw: int, entries: Ints) -> None:
    check_shapes(len(keys) == len(entries) == len(options.starts) - 1)
    check_shapes(options.starts[-1] == len(options.probabilities))
    for site in range(len(keys)):
        left, entry = to_uniform(chain(keys[site], draw)), options.starts[site]
        for passed in range(options.starts[site], options.starts[site + 1] - 1):
            left -= options.probabilities[np.uint64(passed)]
            entry += left > 0
        entries[site] = entry
