"""Labels that are more likely a placeholder for "no label" than a class."""

import re
from collections.abc import Sequence
from typing import Any

from sepset.errors import listed, warn

UNAMBIGUOUS_MARKERS = frozenset({"\\N", "#N/A", "NaN", "<NA>"})
AMBIGUOUS_MARKERS = frozenset({"NA", "N/A", "n/a", "NULL", "null", "nan"})
MISSING_MARKERS = UNAMBIGUOUS_MARKERS | AMBIGUOUS_MARKERS
MIN_UNLABELED_SHARE = 1 / 2
MIN_UNLABELED_SHARE_OF_THREE = 2 / 3  # where the labels are -1, 0 and 1, which is also a common scale
_REGION_NAMES = frozenset({"EU", "EMEA", "APAC", "LATAM", "APJ", "ASIA", "EUR", "EUW", "ROW"})
_COUNTRY_CODE = re.compile(r"[A-Z]{2}")


def are_region_codes(labels: Sequence[Any]) -> bool:
    """Return whether NA among `labels` could be North America or Namibia."""
    texts = [label for label in map(str, labels) if label not in MISSING_MARKERS]
    return not _REGION_NAMES.isdisjoint(texts) or (bool(texts) and all(map(_COUNTRY_CODE.fullmatch, texts)))


def warn_of_placeholder_labels(classes: Sequence[Any], class_sizes: Sequence[int]) -> None:
    sizes = {str(label).removesuffix(".0"): size for label, size in zip(classes, class_sizes, strict=True) if size}
    markers = sorted(MISSING_MARKERS.intersection(sizes) - ({"NA"} if are_region_codes(list(sizes)) else set()))
    if markers:
        warn(
            f"The label {listed(markers)} is treated as a class. "
            "If it marks rows with no label, remove those rows, or in a file leave their label cells empty."
        )
    unlabeled_count, other_labels = sizes.get("-1", 0), sizes.keys() - {"-1"}
    min_share = MIN_UNLABELED_SHARE_OF_THREE if other_labels == {"0", "1"} else MIN_UNLABELED_SHARE
    is_signed_scale = len(other_labels) < 2 or any(label.startswith("-") for label in other_labels)
    if not is_signed_scale and unlabeled_count > min_share * sum(class_sizes):
        warn(
            f"The label -1 is treated as a class, and {unlabeled_count / sum(class_sizes):.0%} of the rows have it. "
            "scikit-learn uses -1 to mark unlabeled rows. If these rows are unlabeled, remove them before fitting."
        )
