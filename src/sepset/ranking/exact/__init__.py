"""Exact ranks under exchangeability, with the new row counted. docs/bounding.md derives the method."""
