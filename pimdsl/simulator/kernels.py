"""What each instruction does to ideal values.

A kernel takes the first operand, the second (a vector, a matrix or a number) and the result.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.isa import Opcode

Vector = NDArray[np.float32]
Kernel = Callable[[Vector, Any, Vector], object]


def _storing(function: Callable[[Vector, Any], Any]) -> Kernel:
    def kernel(first: Vector, second: Any, result: Vector) -> None:
        result[...] = function(first, second)

    return kernel


def _copy(source: Vector, _: None, result: Vector) -> None:
    result[...] = source


def _softmax(x: Vector, _: None) -> Vector:
    powers = np.exp(x - x.max())
    return powers / powers.sum()


def _erf(x: Vector, _: None) -> Vector:
    return np.fromiter(map(math.erf, x.tolist()), np.float32, len(x))


def _maximum(first: Vector, second: Any, result: Vector) -> None:
    np.maximum(first, second, out=result)


def mvmul_with_relu(x: Vector, matrix: Vector, result: Vector) -> None:
    np.maximum(x @ matrix, 0, out=result)


KERNELS: dict[Opcode, Kernel] = {
    Opcode.MVMUL: np.dot,
    Opcode.VVADD: np.add,
    Opcode.VVSUB: np.subtract,
    Opcode.VVMUL: np.multiply,
    Opcode.VVMAX: _maximum,
    Opcode.VVDMUL: _storing(np.dot),
    Opcode.VRSL: _maximum,
    Opcode.VRSU: lambda x, bound, out: np.minimum(x, bound, out=out),
    # With a stride of 0, the operand is the one element that is repeated.
    Opcode.VAVG: _storing(lambda x, stride: x[:: stride or 1].mean()),
    Opcode.VMV: _storing(lambda x, stride: x[:: stride or 1]),
    Opcode.VRELU: lambda x, _, out: np.maximum(x, 0, out=out),
    Opcode.VTANH: lambda x, _, out: np.tanh(x, out),
    Opcode.VSIGM: lambda x, _, out: np.reciprocal(1 + np.exp(-x), out),
    Opcode.VSOFTMAX: _storing(_softmax),
    Opcode.VEXP: lambda x, _, out: np.exp(x, out),
    Opcode.VLOG: lambda x, _, out: np.log(x, out),
    Opcode.VRECIP: lambda x, _, out: np.reciprocal(x, out),
    Opcode.VSQRT: lambda x, _, out: np.sqrt(x, out),
    Opcode.VERF: _storing(_erf),
    Opcode.VROUND: lambda x, _, out: np.rint(x, out),
    Opcode.LLDI: lambda _, __, out: out.fill(0),
    Opcode.LMV: _copy,
    Opcode.LD: _copy,
    Opcode.ST: _copy,
    Opcode.SEND: _copy,  # straight into the receiver's memory
}
