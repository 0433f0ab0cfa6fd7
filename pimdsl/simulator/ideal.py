"""Running on ideal values: a cell of memory is a float32.

A kernel takes the first operand, the second (a vector, a matrix or a number) and the result.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.calls import Calls, Objects, for_each_row, objects
from pimdsl.simulator.look_ups import LookUps
from pimdsl.simulator.machine import DEFINED, UNWRITTEN, Array, Causes, Machine, cells_by_sample
from pimdsl.simulator.rewritten import RewrittenGroup, rewritten_groups
from pimdsl.target.functions import VECTOR_KERNELS, softmax
from pimdsl.target.image import Port
from pimdsl.target.isa import INTEGER_ONLY, OPERANDS, Opcode, opcode_mask, opcodes

Vector = NDArray[np.float32]
Kernel = Callable[[Vector, Any, Vector], object]

_TAKES_NUMBER = opcode_mask(opcodes("vavg vmv vrsu vrsl"))

# Unwritten memory holds a NaN with this payload, which arithmetic passes on.
_UNWRITTEN_BITS = np.uint32(0x7FEDCBA9)
_UNWRITTEN = _UNWRITTEN_BITS.view(np.float32)


class IdealMachine(Machine):
    BYTES_PER_CELL = 4

    def __init__(self, calls: Calls, samples: int) -> None:
        super().__init__(calls, samples)
        self._memory = np.empty((calls.cells, *self.sample_axis), np.float32)
        self.reset()
        code = calls.code
        first, second, result = objects(self._memory[each] for each in calls.ranges)[calls.operands]
        with_number = _TAKES_NUMBER[code["opcode"]]
        second[with_number] = calls.numbers[with_number].astype(object)
        rewritten, groups = rewritten_groups(calls)
        mvmuls = (code["opcode"] == Opcode.MVMUL) & ~rewritten
        second[mvmuls] = self._matrices(calls.cores[mvmuls], code["g2"][mvmuls])
        table = _BLOCK_KERNELS if self.sample_axis else _KERNELS
        kernels = objects(map(table.get, range(max(Opcode) + 1)))[code["opcode"]]
        kernels[mvmuls & (code["g1"] != 0)] = _with_relu(table[Opcode.MVMUL])
        for call, kernel in LookUps(calls, self).kernels().items():
            kernels[call] = kernel
        second[rewritten] = groups
        fields = (code[name][rewritten] for name in ("opcode", "r2", "g1", "g3"))
        kernels[rewritten] = for_each_row(partial(_on_rewritten, table[Opcode.MVMUL]), *fields)
        self._calls = [column.tolist() for column in (kernels, first, second, result)]

    def reset(self) -> None:
        constants = self.image.constants.ravel()
        self._memory[: len(constants)].T[...] = constants
        self._memory[len(constants) :] = _UNWRITTEN

    def erase(self, port: Port) -> None:
        self._memory[self.image.cells_of(port)] = _UNWRITTEN

    def write(self, port: Port, stored: Array) -> None:
        self._memory[self.image.cells_of(port)] = stored

    def read(self, port: Port) -> tuple[Array, Causes | None]:
        stored = self._memory[self.image.cells_of(port)]
        unwritten = (stored.view(np.uint32) & 0x7FFFFFFF) == _UNWRITTEN_BITS
        return stored, np.where(unwritten, UNWRITTEN, DEFINED) if unwritten.any() else None

    def execute(self, calls: slice) -> None:
        for kernel, first, second, result in zip(*(c[calls] for c in self._calls), strict=True):
            kernel(first, second, result)

    def copy_by_sample(self, starts: Array, result: slice) -> None:
        self._memory[result] = cells_by_sample(self._memory, starts, result.stop - result.start)

    def index_in(self, cells: slice) -> tuple[Array, Array]:
        return self._memory[cells], ~np.isnan(self._memory[cells])

    def _matrices(self, cores: Array, groups: Array) -> Objects:
        image = self.image
        matrices = [np.ascontiguousarray(matrix, np.float32) for matrix in image.matrices]
        held = (index for core in image.cores for index in core.groups)
        of_groups = objects(None if index is None else matrices[index] for index in held)
        return of_groups[
            np.cumsum([0] + [len(core.groups) for core in image.cores])[cores] + groups
        ]


def _storing(function: Callable[..., Any], operands: int) -> Kernel:
    """A function of the vector unit as a kernel. numpy's own need no temporary array."""
    if isinstance(function, np.ufunc):
        if operands == 1:
            return lambda first, _, result: function(first, out=result)
        return lambda first, second, result: function(first, second, out=result)

    def kernel(first: Vector, second: Any, result: Vector) -> None:
        result[...] = function(first) if operands == 1 else function(first, second)

    return kernel


def _copy(source: Vector, _: None, result: Vector) -> None:
    result[...] = source


def _with_relu(mvmul: Kernel) -> Kernel:
    def kernel(x: Vector, matrix: Vector, result: Vector) -> None:
        mvmul(x, matrix, result)
        np.maximum(result, 0, out=result)

    return kernel


def _on_rewritten(mvmul: Kernel, opcode: int, r2: int, relu: int, g3: int) -> Kernel:
    """Its second operand is a `RewrittenGroup`."""
    if opcode == Opcode.XDEF:
        return lambda _, group, __: group.define(r2, g3, np.float32)
    if opcode == Opcode.XWR:
        return lambda values, group, _: group.write(r2, values)
    product = _with_relu(mvmul) if relu else mvmul

    def kernel(x: Vector, group: RewrittenGroup, result: Vector) -> None:
        product(x, group.matrices if len(group.matrices) > 1 else group.matrices[0], result)

    return kernel


def _by_sample(block: Vector) -> Vector:
    return np.ascontiguousarray(block.T)


_KERNELS: dict[int, Kernel] = {
    **{
        opcode: _storing(function, operands=2 if "rs2" in OPERANDS[opcode] else 1)
        for opcode, function in VECTOR_KERNELS.items()
        if opcode not in INTEGER_ONLY
    },
    # With a stride of 0, the operand is the one element that is repeated.
    Opcode.VAVG: _storing(lambda x, stride: x[:: stride or 1].mean(), operands=2),
    Opcode.VMV: _storing(lambda x, stride: x[:: stride or 1], operands=2),
    Opcode.MVMUL: np.dot,
    Opcode.LLDI: lambda _, __, out: out.fill(0),
    **dict.fromkeys(opcodes("lmv ld st send"), _copy),
}

# A sum of floats depends on its order. So these sum each sample as the kernels above do, which
# gives a sample the same bits in any block. One product of two matrices would not.
_BLOCK_KERNELS: dict[int, Kernel] = _KERNELS | {
    Opcode.MVMUL: _storing(lambda x, matrix: (_by_sample(x)[:, None] @ matrix)[:, 0].T, operands=2),
    Opcode.VVDMUL: _storing(lambda x, y: np.vecdot(_by_sample(x), _by_sample(y)), operands=2),
    Opcode.VAVG: _storing(lambda x, stride: _by_sample(x[:: stride or 1]).mean(1), operands=2),
    Opcode.VSOFTMAX: _storing(lambda x: softmax(_by_sample(x)).T, operands=1),
}
