"""Passes, one to a module or package, and the pipeline that they form."""
