"""Helpers that make building rolled IR a matter of a few lines."""
