"""What the rewritable array groups hold while a program runs."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pimdsl.simulator.calls import Calls, Objects, objects
from pimdsl.simulator.machine import DEFINED, Array, Causes
from pimdsl.target.isa import USES_A_GROUP, Opcode, opcode_mask

_USES_A_GROUP = opcode_mask(USES_A_GROUP)


class RewrittenGroup:
    """Each sample of a block has a matrix of its own, unless all have written the same."""

    def __init__(self, core: int, group: int) -> None:
        self.place, self.written_by = (core, group), 0
        self.define(0, 0, np.float32)

    def define(self, rows: int, columns: int, dtype: type) -> None:
        self.matrices: Array = np.zeros((1, rows, columns), dtype)
        """By sample, row and column."""
        self._row_causes: dict[int, Causes] = {}
        self.derived: dict[Hashable, Any] = {}
        """What a machine has worked out from the matrices. A write clears it."""

    def write(self, first: int, values: Array, causes: Causes | None = None) -> None:
        """`values` has the rows end to end, and may have an axis for the samples."""
        columns = self.matrices.shape[2]
        block = np.moveaxis(values.reshape(len(values) // columns, columns, -1), -1, 0)
        if (block == block[0]).all():
            block = block[:1]
        if len(block) > len(self.matrices):
            self.matrices = self.matrices.repeat(len(block), axis=0)
        rows = range(first, first + block.shape[1])
        self.matrices[:, rows.start : rows.stop] = block
        self._row_causes = {row: x for row, x in self._row_causes.items() if row not in rows}
        if causes is not None:
            by_row = causes.reshape(len(rows), columns, *causes.shape[1:]).max(axis=1)
            self._row_causes |= {
                row: own[None]
                for row, own in zip(rows, by_row, strict=True)
                if (own != DEFINED).any()
            }
        self.derived = {}

    @property
    def causes(self) -> Causes | None:
        """As a single row: why each sample's matrix is undefined, if any part of it is."""
        return np.maximum.reduce(list(self._row_causes.values())) if self._row_causes else None


def rewritten_groups(calls: Calls) -> tuple[Array, Objects]:
    """Which calls use a rewritable group, and a new state for the group of each of those."""
    image, uses_group = calls.image, _USES_A_GROUP[calls.code["opcode"]]
    states = objects(
        RewrittenGroup(index, group) if matrix is None else None
        for index, core in enumerate(image.cores)
        for group, matrix in enumerate(core.groups)
    )
    firsts = np.cumsum([0] + [len(core.groups) for core in image.cores])
    numbers = firsts[calls.cores[uses_group]] + calls.code["g2"][uses_group]
    is_rewritable = np.array([state is not None for state in states], bool)[numbers]
    uses_group[uses_group] = is_rewritable
    return uses_group, states[numbers[is_rewritable]]


def most_rewritten_weights(calls: Calls) -> int:
    """The most weights that the rewritable groups of all cores hold at once."""
    is_definition = calls.code["opcode"] == Opcode.XDEF
    definitions = calls.code[is_definition][["g2", "r2", "g3"]].tolist()
    held, total, most = dict[tuple[int, int], int](), 0, 0
    for core, (group, rows, columns) in zip(
        calls.cores[is_definition].tolist(), definitions, strict=True
    ):
        total += rows * columns - held.get((core, group), 0)
        held[core, group], most = rows * columns, max(most, total)
    return most
