"""The default soft model, learned from the design rows."""
