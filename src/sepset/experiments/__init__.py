"""The experiments of the two papers, run on the estimators themselves."""
