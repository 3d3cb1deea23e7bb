"""Soft models and their count tables: from codes to cells to scores."""
