"""Quantities that are worked out from a column: the parts of a date, and what the words of a text say."""
