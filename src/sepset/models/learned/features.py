"""What count tables may be made of: categories as they are, and quantities at several resolutions."""

from typing import NamedTuple

import numpy as np

from sepset.encoding.bins import MAX_LEVELS, are_whole, quantile_edges
from sepset.models.learned.design import Design
from sepset.models.soft_model import EVERY_BIN, Feature
from sepset.runtime.arrays import Array, Codes, Ints
from sepset.runtime.hashing import distinct

COARSE_BINS = (3, 8)
FINER_BINS, ROWS_FOR_FINER_BINS = 20, 20_000
ROWS_PER_CODE = 40  # whole numbers that repeat so often may be codes for categories, and are offered one by one too


class Features(NamedTuple):
    features: list[Feature]
    coarse: Array

    @classmethod
    def of(cls, design: Design) -> Features:
        features = [Feature(source) for source in design.encoder.categorical.tolist()]
        coarse: list[Array] = []
        resolutions = (*COARSE_BINS, FINER_BINS) if len(design.labels) >= ROWS_FOR_FINER_BINS else COARSE_BINS
        for source in design.encoder.binned.tolist():
            bins, values = design.codes[source], design.quantities[source]
            for n_bins in resolutions:
                edges = quantile_edges(bins[bins > 0].astype(np.float64), n_bins)
                features.append(Feature(source, len(coarse)))
                coarse.append(np.searchsorted(np.concatenate([[0.5], edges]), np.arange(MAX_LEVELS)))
            if max(COARSE_BINS) < bins.max(initial=0) <= len(bins) / ROWS_PER_CODE and are_whole(values):
                features.append(Feature(source, len(coarse)))
                coarse.append(EVERY_BIN)
        return cls(features, np.array(coarse, np.uint8).reshape(len(coarse), MAX_LEVELS))

    @property
    def sources(self) -> Ints:
        return np.array([feature.source for feature in self.features], np.int64)

    def levels(self, codes: Codes) -> Ints:
        """(features, rows): each feature's values, numbered from 0."""
        levels = np.empty((len(self.features), codes.shape[1]), np.int32)
        for own, (source, coarse) in zip(levels, self.features, strict=True):
            own[:] = distinct(codes[source])[1] if coarse < 0 else self.coarse[coarse][codes[source].view(np.int64)]
        return levels
