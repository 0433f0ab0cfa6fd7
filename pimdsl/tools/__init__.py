"""The commands `pimdsl` and `pimdsl-opt`."""
