"""Quantities as text spells them. These modules import polars, so they are imported only when text needs them."""
