"""A fitted model that follows a stream: its window of rows, its working level, and its memory of the last rows."""
