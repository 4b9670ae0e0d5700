"""Targets, running a recipe, checking what it made, and explaining why it failed."""
