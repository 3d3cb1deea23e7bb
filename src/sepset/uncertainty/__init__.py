"""Answers for rows that are not wholly known, from the answers for their completions."""
