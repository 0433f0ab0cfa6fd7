"""A small chip, as changes to a built-in one."""

from pimdsl.target.resolve import resolve_target

ACME16 = resolve_target("mesh64", cores=16, crossbar_size=(64, 64), crossbar_count=8)
