"""What ranked rows that are independent can vouch for: thresholds for decisions, and bounds on probabilities."""
