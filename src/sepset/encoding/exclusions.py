"""Why a model does not read a column. These reasons appear in `columns_` and in model files."""

IS_ID = "nearly every value is different, as in an ID"
UNINFORMATIVE_TEXT = "nearly every value is different, and its words say nothing of the label"
SEQUENTIAL_ID = "a running number"
LESS_INFORMATIVE = "not among the most telling columns"
OUTSIDE_STRUCTURE = "in no cluster that holds the label"
