"""The fitted model: what it keeps of its rows, how it is made, and what it can be asked."""
