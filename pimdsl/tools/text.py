"""Figures and tables as people read them."""

from collections.abc import Sequence


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def energy(picojoules: float) -> str:
    return _scaled(picojoules, ("pJ", "nJ", "uJ", "mJ", "J"))


def _scaled(value: float, units: Sequence[str]) -> str:
    while value >= 1000 and len(units) > 1:
        value, units = value / 1000, units[1:]
    return f"{value:.4g} {units[0]}"


def printable(name: str) -> str:
    """A name from a user's file, which must not move the cursor or break the line."""
    return name if name.isprintable() else repr(name)


def listed(rows: Sequence[tuple[str, str]]) -> str:
    """Labels and their values, one to a line."""
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {value}" for label, value in rows)


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
