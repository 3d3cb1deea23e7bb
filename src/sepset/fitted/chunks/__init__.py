"""Training rows as chunks. A table in memory is one chunk."""
