"""Figures and tables as people read them."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence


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
