"""Figures and tables as people read them."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence

NOT_GIVEN = "not given"
"""Stands for a figure that the chip's description lacks, where a 0 would mislead."""


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def energy(picojoules: float) -> str:
    return _scaled(picojoules, ("pJ", "nJ", "uJ", "mJ", "J"))


def power(watts: float | None) -> str:
    return NOT_GIVEN if watts is None else _scaled(watts * 1e6, ("uW", "mW", "W", "kW"))


def area(square_mm: float | None) -> str:
    return NOT_GIVEN if square_mm is None else f"{figure(square_mm)} mm2"


def figure(value: float | None) -> str:
    """To four digits, or to the unit if it has more."""
    return NOT_GIVEN if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def percent(share: float | None) -> str:
    """With two digits of even a small share."""
    if share is None:
        return NOT_GIVEN
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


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


def table(rows: Sequence[Sequence[object]], left: Collection[int] = (0,)) -> str:
    """The columns in `left` are set to the left, and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligners = [str.ljust if column in left else str.rjust for column in range(len(widths))]
    lines = (zip(aligners, row, widths, strict=True) for row in cells)
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in line).rstrip() for line in lines
    )


def by(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def csv_text(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(heading)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in r] for r in rows)
    return text.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet would run text that begins like a formula, unless a quote comes first."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
