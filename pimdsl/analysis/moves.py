"""Turning many small copies into a few loop nests."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.ir.syntax import Ints


class Pieces(NamedTuple):
    """Ranges that go from one of several sources to one of several targets."""

    target: Ints
    to: Ints
    source: Ints
    origin: Ints
    length: Ints

    def where(self, rows: Ints | NDArray[np.bool_]) -> "Pieces":
        return Pieces(*(column[rows] for column in self))


class Moves(NamedTuple):
    """Each row is a family of `runs` runs, each of `chunks` contiguous chunks of `length`."""

    target: Ints
    to: Ints
    source: Ints
    origin: Ints
    length: Ints
    chunks: Ints
    chunk_to_step: Ints
    chunk_origin_step: Ints
    runs: Ints
    run_to_step: Ints
    run_origin_step: Ints

    def where(self, rows: Ints | NDArray[np.bool_]) -> "Moves":
        return Moves(*(column[rows] for column in self))


def _starts(links: Ints) -> Ints:
    """Where each chain starts, given whether each row is linked to the next."""
    return np.flatnonzero(np.concatenate([[True], ~links]))


def _alike(columns: list[Ints]) -> Ints:
    return np.logical_and.reduce([column[1:] == column[:-1] for column in columns])


def longest_chunks(pieces: Pieces) -> Pieces:
    """Sorts the pieces by target, source and position, and joins those that touch on both sides."""
    if not len(pieces.to):
        return pieces
    pieces = pieces.where(np.lexsort((pieces.to, pieces.source, pieces.target)))
    links = _alike([pieces.target, pieces.source, pieces.to - pieces.origin])
    starts = _starts(links & (np.diff(pieces.to) == pieces.length[:-1]))
    return pieces.where(starts)._replace(length=np.add.reduceat(pieces.length, starts))


def _progressions(keys: list[Ints], to: Ints, origin: Ints) -> tuple[Ints, list[Ints]]:
    """Greedily joins rows with equal keys and constant steps: their starts, counts and steps."""
    links, steps = _alike(keys), [np.diff(to), np.diff(origin)]
    changed = np.zeros(len(links), bool)
    changed[1:] = links[1:] & links[:-1] & ~_alike(steps)
    # The link after a broken one begins a new progression, so any step will do there.
    position = np.arange(len(links))
    streak = position - np.maximum.accumulate(np.where(changed, -1, position))
    starts = _starts(links & (streak % 2 == 0))
    counts = np.diff(starts, append=len(to))
    return starts, [counts, *(np.append(step, 0)[starts] * (counts > 1) for step in steps)]


def moves_of(pieces: Pieces) -> Moves:
    """Cuts pieces into the longest chunks, joins those into runs, and the runs into families."""
    return families_of(longest_chunks(pieces))


def families_of(chunks: Pieces) -> Moves:
    columns = list(chunks)
    if not len(columns[0]):
        return Moves(*[columns[0]] * len(Moves._fields))
    for _ in range(2):
        target, to, source, origin, *shape = columns
        starts, loop = _progressions([target, source, *shape], to, origin)
        columns = [*(column[starts] for column in columns), *loop]
    return Moves(*columns)
