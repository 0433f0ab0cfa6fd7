"""The matrices that tasks multiply by, numbered so that steps can write them to crossbars.

A layer's weights are a *bank*: a constant stack of equal matrices, each of them one array group.
With banks of 3 and 2 matrices, those of the second have the numbers 3 and 4.
"""

from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, Operation, SSAValue

from pimdsl.analysis.task_graph import Compute, TaskGraph
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.elements import bits_per_element, bytes_per_element
from pimdsl.ir.executions import Index, box_of
from pimdsl.ir.shapes import ceil_div, shape_of
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs

_LONGEST_LOAD = 4096
"""Bytes. The overheads of a load are negligible by then."""
_LOADS_IN_MEMORY = 32
"""Rows pass through local memory on their way to crossbars, and may take one such part of it."""


class Bank(NamedTuple):
    constant: SSAValue
    first: int
    """The number of its first matrix."""
    layer: str
    rows: int
    columns: int

    def crossbars(self, chip: Chip) -> int:
        """Of one matrix."""
        return ceil_div(self.columns, chip.crossbar_columns)

    def row_bytes(self, chip: Chip) -> int:
        return self.columns * bytes_per_element(self.constant, chip)

    def rows_in_load(self, chip: Chip) -> int:
        room = min(_LONGEST_LOAD, chip.local_memory_bytes // _LOADS_IN_MEMORY)
        return int(np.clip(room // self.row_bytes(chip), 1, self.rows))

    def write_ns(self, costs: Costs) -> tuple[float, float]:
        """For one matrix: how long its core is busy, and how long global memory is."""
        rows = self.rows_in_load(costs.chip)
        costs = costs.at(bits_per_element(self.constant, costs.chip))
        each_ns = costs.load(rows * self.columns) + costs.write_rows(rows, self.columns)
        loads = self.rows / rows
        return float(loads * each_ns), float(loads * costs.global_read(rows * self.columns))


def stack_and_index(matrix: SSAValue) -> tuple[SSAValue, Index]:
    """The stack of which `matrix` is a whole entry, and which. Any other is a stack of its own."""
    if isinstance(op := matrix.owner, tensor.ExtractSliceOp):
        (index, *_), sizes, _ = box_of(op)
        if sizes == [1, *shape_of(matrix)] and shape_of(op.source)[1:] == shape_of(matrix):
            return op.source, index
    return matrix, 0


class Banks:
    def __init__(self, graph: TaskGraph):
        self.of_constant: dict[SSAValue, Bank] = {}
        self.matrix_count = 0
        self.is_writable = np.zeros(graph.task_count, bool)
        """Whether each task has matrices, and takes them all from banks."""
        uses = [np.zeros((2, 0), np.int64)]
        for compute in graph.computes:
            uses += self._add(compute)
        task, matrix = np.concatenate(uses, axis=1)
        width = max(self.matrix_count, 1)
        self.task, self.matrix = np.divmod(np.unique(task * width + matrix), width)
        """A row for each matrix of each of those tasks."""
        self.banks = list(self.of_constant.values())
        counts = np.diff([*(bank.first for bank in self.banks), self.matrix_count])
        self.bank_of = np.repeat(np.arange(len(counts)), counts)
        """For each matrix."""

    def _add(self, compute: Compute) -> list[np.ndarray]:
        products = [
            (frame, *stack_and_index(op.matrix))
            for op, frame in compute.frame.walk()
            if isinstance(op, spatial.VmmOp)
        ]
        if not all(_is_bank(stack) for _, stack, _ in products):
            return []
        uses = []
        for frame, stack, index in products:
            constant = weight_tiles(frame, stack).constant
            if constant not in self.of_constant:
                *count, rows, columns = shape_of(constant)
                bank = Bank(constant, self.matrix_count, compute.layer, rows, columns)
                self.of_constant[constant] = bank
                self.matrix_count += prod(count)
            tasks = compute.first_task + frame.lanes
            self.is_writable[tasks] = True
            uses.append(np.stack([tasks, self.of_constant[constant].first + frame(index)]))
        return uses


def _is_bank(stack: SSAValue) -> bool:
    """Whether it is an operand of its compute, or a constant that cores can be given as one."""
    if isinstance(stack.owner, Operation):
        return is_constant(stack) and compute_around(stack.owner) is None
    return isinstance(stack, BlockArgument)
