"""From scores to p-values: where a new row stands among the ranked rows."""
