"""Whole tasks, one per command of the command line."""
