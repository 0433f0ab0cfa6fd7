"""What each instruction does to ideal values.

A kernel takes the first operand, the second (a vector, a matrix or a number) and the result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.functions import VECTOR_KERNELS
from pimdsl.target.isa import INTEGER_ONLY, OPERANDS, Opcode

Vector = NDArray[np.float32]
Kernel = Callable[[Vector, Any, Vector], object]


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


def mvmul_with_relu(x: Vector, matrix: Vector, result: Vector) -> None:
    np.maximum(x @ matrix, 0, out=result)


KERNELS: dict[Opcode, Kernel] = {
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
    Opcode.LMV: _copy,
    Opcode.LD: _copy,
    Opcode.ST: _copy,
    Opcode.SEND: _copy,  # straight into the receiver's memory
}
