"""What a core's `xdef`s and `xwr`s do to its rewritable array groups.

A core has no branches, so all of that is known before the run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.chip import Chip
from pimdsl.target.isa import USES_A_GROUP, Code, Opcode, opcode_mask

_USES_A_GROUP = opcode_mask(USES_A_GROUP)


class GroupError(Exception):
    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position, self.problem = position, problem


class CrossbarUse(NamedTuple):
    """Of one core, in one round."""

    crossbars: int
    """The most that hold a matrix at once."""
    cell_writes: int
    """The most that any one cell takes."""


def shapes_in_force(code: Code, positions: NDArray[np.intp]) -> NDArray[np.int64]:
    """For each of these instructions: the rows and columns that `xdef` last gave its group."""

    def keys(places: NDArray[np.intp]) -> NDArray[np.int64]:
        return code["g2"][places].astype(np.int64) * len(code) + places

    definitions = np.flatnonzero(code["opcode"] == Opcode.XDEF)
    definitions = definitions[np.argsort(keys(definitions))]
    latest = definitions[np.searchsorted(keys(definitions), keys(positions), "right") - 1]
    return np.stack([code["r2"][latest], code["g3"][latest]]).astype(np.int64)


def crossbar_use(code: Code, fixed: Sequence[int], chip: Chip) -> CrossbarUse:
    """Plays a round through, and raises `GroupError` at an instruction that the chip cannot run.

    `fixed` has the crossbars of each array group, with 0 for a rewritable one.
    """
    positions = np.flatnonzero(_USES_A_GROUP[code["opcode"]])
    is_product = code["opcode"][positions] == Opcode.MVMUL
    is_rewritable = np.array(fixed, np.int64)[code["g2"][positions]] == 0
    for position in positions[~is_product & ~is_rewritable][:1].tolist():
        raise GroupError(position, "its group is not rewritable")
    positions = positions[is_rewritable]
    if not len(positions):
        return CrossbarUse(sum(fixed), 0)
    # Of a run of products on one group, only the first can fail.
    steps = code.take(positions)
    repeats = (steps["opcode"][1:] == Opcode.MVMUL) & (steps["opcode"][:-1] == Opcode.MVMUL)
    positions = np.delete(positions, 1 + np.flatnonzero(repeats & (np.diff(steps["g2"]) == 0)))
    groups = _Groups(sum(fixed), chip)
    fields = code.take(positions)[["opcode", "r2", "g2", "g3"]].tolist()
    for position, (opcode, r2, group, g3) in zip(positions.tolist(), fields, strict=True):
        if opcode == Opcode.XDEF:
            problem = groups.define(group, rows=r2, columns=g3)
        elif opcode == Opcode.XWR:
            problem = groups.write(group, first=r2, count=g3)
        else:
            problem = groups.use(group)
        if problem:
            raise GroupError(position, problem)
    return CrossbarUse(sum(fixed) + len(groups.row_writes), groups.most_writes())


class _Groups:
    """Each method gives what is wrong with its instruction, if anything.

    The instruction set leaves open which crossbars a group gets. Here it takes the first that are
    free, so nothing levels the wear.
    """

    def __init__(self, fixed_crossbars: int, chip: Chip) -> None:
        self._fixed, self._chip = fixed_crossbars, chip
        self._crossbars: dict[int, list[int]] = {}
        self._unwritten: dict[int, int] = {}
        """A bit for each row."""
        self._rows: dict[int, int] = {}
        self._free: list[int] = []
        self.row_writes: list[NDArray[np.int64]] = []
        """For each crossbar that a group has ever had."""

    def define(self, group: int, rows: int, columns: int) -> str | None:
        chip = self._chip
        if rows > chip.crossbar_rows:
            return f"a crossbar of {chip.name!r} has only {chip.crossbar_rows} rows"
        if rows and not columns:
            return "a group with rows needs columns"
        self._free = sorted(self._free + self._crossbars.pop(group, []))
        count = -(-columns // chip.crossbar_columns) if rows else 0
        needed = self._fixed + len(self.row_writes) - len(self._free) + count
        if needed > chip.crossbars_per_core:
            return (
                f"the core's groups then take {needed} crossbars, but a core of {chip.name!r} has "
                f"{chip.crossbars_per_core}"
            )
        while len(self._free) < count:
            self._free.append(len(self.row_writes))
            self.row_writes.append(np.zeros(chip.crossbar_rows, np.int64))
        self._crossbars[group], self._free = self._free[:count], self._free[count:]
        self._rows[group], self._unwritten[group] = rows, (1 << rows) - 1
        return None

    def write(self, group: int, first: int, count: int) -> str | None:
        if not count:
            return "it writes no rows"
        if first + count > (rows := self._rows.get(group, 0)):
            return f"its group has {rows} rows" if rows else _NO_SHAPE
        self._unwritten[group] &= ~((1 << count) - 1 << first)
        for crossbar in self._crossbars[group]:
            self.row_writes[crossbar][first : first + count] += 1
        return None

    def use(self, group: int) -> str | None:
        if not self._rows.get(group):
            return _NO_SHAPE
        if unwritten := self._unwritten[group]:
            return f"row {unwritten.bit_length() - 1} of its group is not written"
        return None

    def most_writes(self) -> int:
        return max((int(rows.max()) for rows in self.row_writes), default=0)


_NO_SHAPE = "no xdef has given its group a shape"
