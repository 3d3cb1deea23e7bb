"""Sizes past which input is refused, before any long work starts."""

from sepset.errors import InputError

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 100_000  # in files
MAX_DRAWS = 100_000
MAX_ROWS = 2_000_000_000  # counts are 32-bit
MAX_VOTE_CELLS = 100_000_000  # voted items, or labels that each worker used, times classes
MAX_COUNTS = 250_000_000  # cells times classes; each takes 32 bytes


def check_limit(size: int, limit: int, what: str, way_out: str) -> None:
    if size > limit:
        raise InputError(f"There are {size:,} {what}, and the limit is {limit:,}. {way_out}")
