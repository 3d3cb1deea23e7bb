"""Copies of rows. A ranked row whose copy the model has learned looks better than a new row will."""
