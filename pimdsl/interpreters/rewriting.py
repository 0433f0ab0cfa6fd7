"""What the rewritable array groups hold, for the ops on them in `spat` and in `pim`."""

from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from xdsl.ir import Attribute, Operation

from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.interpreters.cores import Core, current_core
from pimdsl.interpreters.integers import computed
from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import shape_of
from pimdsl.target.functions import vector_times_matrix


class _Group:
    def __init__(self, rows: int, columns: int) -> None:
        self.shape = rows, columns
        self.matrix: Array | None = None
        self.is_written = np.zeros(rows, bool)


class RewritableGroups:
    """Those of all cores. Each method takes the values of an op's operands."""

    def __init__(self) -> None:
        self._groups = WeakKeyDictionary[Core, dict[int, _Group]]()

    def _group(self, op: Operation, number: int) -> _Group:
        group = self._groups.get(current_core(op), {}).get(number)
        if group is None or not group.shape[0]:
            raise IRError(op, f"group {number} is not defined")
        return group

    def product(
        self, op: spat.GroupVmmOp | pim.XMulOp, vector: Array, number: int, result: Attribute
    ) -> Array:
        group = self._group(op, number)
        if not group.is_written.all():
            raise IRError(op, f"row {group.is_written.argmin()} of group {number} is not written")
        if (shape := (vector.size, shape_of(result)[-1])) != group.shape:
            raise IRError(op, f"needs a matrix of {shape}, and group {number} has {group.shape}")
        kernel = partial(vector_times_matrix, with_relu=op.relu is not None)
        return np.asarray(computed(kernel, [vector, group.matrix], result))

    def define(self, op: Operation, number: int, rows: int, columns: int) -> None:
        self._groups.setdefault(current_core(op), {})[number] = _Group(rows, columns)

    def write(self, op: Operation, data: Array, number: int, first: int, count: int) -> None:
        group = self._group(op, number)
        rows, columns = group.shape
        if not 0 <= first < first + count <= rows or data.size != count * columns:
            raise IRError(
                op, f"{data.size} elements are not {count} rows from {first} of {rows}x{columns}"
            )
        if group.matrix is None:
            group.matrix = np.zeros(group.shape, data.dtype)
        group.matrix[first : first + count] = data.reshape(count, columns)
        group.is_written[first : first + count] = True
