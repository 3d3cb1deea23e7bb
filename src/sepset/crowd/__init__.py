"""From the votes of workers, and the cells of the rows that they judged, to each true label's probability."""
