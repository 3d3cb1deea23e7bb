"""P-values under a hypergraphical hard model: equations 2 and 3 of the hypergraphical paper."""
