"""That each core's rewritable array groups fit, and are written before they are used."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation

from pimdsl.analysis.program_order import program_order
from pimdsl.dialects import pim
from pimdsl.dialects.pim.rewriting import BORROWED_GROUP, GROUP_LIMIT, GroupOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import ceil_div
from pimdsl.target.chip import Chip


def check_groups(root: Frame, core_ids: Sequence[int], fixed: Sequence[int], chip: Chip) -> None:
    """`fixed` has the crossbars that each lane's constant matrices take."""
    cores = [_Core(chip, taken) for taken in fixed]
    for op, lane, group, *numbers in _executions(root):
        if not BORROWED_GROUP <= group < GROUP_LIMIT:
            raise IRError(op, f"a group's number is from {BORROWED_GROUP} to 2^30, not {group}")
        core = cores[lane]
        step = {pim.XDefOp: core.define, pim.XWrOp: core.write}.get(type(op), core.multiply)
        if fault := step(group, *numbers):
            raise IRError(op, f"on core {core_ids[lane]}, {fault}")


def _executions(root: Frame) -> Iterator[tuple[Operation, int, int, int, int, int]]:
    """In program order: the op, its lane, its group, and three numbers that its step takes."""
    _, placed = program_order(root, lambda op: isinstance(op, GroupOp))
    tables = [np.zeros((0, 7), np.int64)]
    for number, (op, frame, positions) in enumerate(placed):
        assert isinstance(op, GroupOp)
        if isinstance(op, pim.XDefOp):
            own = frame(op.rows), frame(op.columns), frame(0)
        elif isinstance(op, pim.XWrOp):
            own = frame(op.first), frame(op.count), frame.sizes(op.data)
        else:
            own = frame.sizes(op.inputs[0]), frame.sizes(op.dest), frame(0)
        tables.append(
            np.column_stack([positions, frame(number), frame.lanes, frame(op.group), *own])
        )
    table = np.concatenate(tables)
    for number, lane, group, a, b, c in table[np.argsort(table[:, 0]), 1:].tolist():
        yield placed[number].op, lane, group, a, b, c


class _Core:
    """Each step gives what is wrong with it, if anything."""

    def __init__(self, chip: Chip, fixed_crossbars: int) -> None:
        self._chip, self._crossbars = chip, fixed_crossbars
        self._shapes: dict[int, tuple[int, int]] = {}
        self._unwritten: dict[int, set[int]] = {}

    def define(self, group: int, rows: int, columns: int, _: int) -> str | None:
        chip = self._chip
        if not 0 <= rows <= chip.crossbar_rows or not min(rows, 1) <= columns < GROUP_LIMIT:
            return f"a {rows}x{columns} matrix fits no array group"
        _, freed = self._shapes.pop(group, (0, 0))
        self._crossbars -= ceil_div(freed, chip.crossbar_columns)
        if rows:
            self._shapes[group], self._unwritten[group] = (rows, columns), set(range(rows))
            self._crossbars += ceil_div(columns, chip.crossbar_columns)
        if self._crossbars > chip.crossbars_per_core:
            return (
                f"the groups then take {self._crossbars} crossbars, and a core has "
                f"{chip.crossbars_per_core}. Free one first, or raise --crossbar-count"
            )
        return None

    def write(self, group: int, first: int, count: int, elements: int) -> str | None:
        if group not in self._shapes:
            return f"group {group} is not defined"
        rows, columns = self._shapes[group]
        if not 0 <= first < first + count <= rows:
            return f"group {group} has {rows} rows, so not {count} from row {first} on"
        if elements != count * columns:
            return f"{count} rows of group {group} take {count * columns} elements, not {elements}"
        self._unwritten[group].difference_update(range(first, first + count))
        return None

    def multiply(self, group: int, rows: int, columns: int, _: int) -> str | None:
        if group not in self._shapes:
            return f"group {group} is not defined"
        if (shape := self._shapes[group]) != (rows, columns):
            return f"group {group} is {shape[0]}x{shape[1]}, not {rows}x{columns}"
        if self._unwritten[group]:
            return f"row {min(self._unwritten[group])} of group {group} is not written"
        return None
