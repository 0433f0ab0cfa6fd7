"""What the vector unit computes: the one table for the dialects, interpreters and simulator.

A member of `Function` with an instruction becomes an op of `spat` and one of `pim` by itself.
"""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.integers import MOST_BITS
from pimdsl.target.isa import (
    BINARY_VECTOR,
    EXTENSIONS,
    IDEAL_ONLY,
    INTEGER_ONLY,
    WRITES_OUTPUT_WIDTH,
    Opcode,
)

Array = NDArray[Any]
Kernel = Callable[..., Any]


def relu(values: Array) -> Array:
    return np.maximum(values, 0)


def _sigmoid(values: Array) -> Array:
    return 1 / (1 + np.exp(-values))


def _erf(values: Array) -> Array:
    array = np.asarray(values)
    results = np.fromiter(map(math.erf, array.ravel().tolist()), array.dtype, array.size)
    return results.reshape(array.shape)


def shifted_right(values: Any, counts: Any) -> Any:
    """Rounds down. The interpreter's integers may be floats, where NaN stands for undefined."""
    if np.asarray(values).dtype.kind != "f":
        return values >> counts
    return np.where((counts >= 0) & (counts < MOST_BITS), np.floor(values / 2.0**counts), np.nan)


def look_up(values: Array, table: Array) -> Array:
    """The table's first entry is for the least input. NaN stays NaN."""
    places = np.clip(np.nan_to_num(values) + len(table) // 2, 0, len(table) - 1).astype(np.intp)
    return table[places] + 0 * values


def softmax(values: Array, axis: int = -1) -> Array:
    powers = np.exp(values - values.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def vector_times_matrix(vector: Array, matrix: Array, with_relu: bool) -> Array:
    return relu(vector @ matrix) if with_relu else vector @ matrix


class Function(StrEnum):
    """An elementwise function. A row has its name, and then the four fields below."""

    opcode: Opcode | None
    """Its instruction. Without one, the lowering builds it from others."""
    kernel: Kernel
    scalar_op: str | None
    """The op of MLIR that does the same to a float, if one does."""
    meaning: str

    ADD = "add", Opcode.VVADD, np.add, "arith.addf", "sum"
    SUB = "sub", Opcode.VVSUB, np.subtract, "arith.subf", "difference"
    MUL = "mul", Opcode.VVMUL, np.multiply, "arith.mulf", "product"
    MAX = "max", Opcode.VVMAX, np.maximum, "arith.maximumf", "maximum"
    MIN = "min", None, np.minimum, "arith.minimumf", "minimum"
    SHIFT_RIGHT = "shift_right", Opcode.VVSRA, shifted_right, None, "arithmetic right shift"
    RELU = "relu", Opcode.VRELU, relu, None, "positive part"
    SIGMOID = "sigmoid", Opcode.VSIGM, _sigmoid, None, "logistic function"
    TANH = "tanh", Opcode.VTANH, np.tanh, "math.tanh", "hyperbolic tangent"
    EXP = "exp", Opcode.VEXP, np.exp, "math.exp", "exponential"
    LOG = "log", Opcode.VLOG, np.log, "math.log", "natural logarithm"
    RECIP = "recip", Opcode.VRECIP, np.reciprocal, None, "reciprocal"
    SQRT = "sqrt", Opcode.VSQRT, np.sqrt, "math.sqrt", "square root"
    ERF = "erf", Opcode.VERF, _erf, "math.erf", "error function"
    SIN = "sin", Opcode.VSIN, np.sin, "math.sin", "sine"
    ROUND = "round", Opcode.VROUND, np.rint, "math.roundeven", "nearest integer (halves to even)"
    SIGN = "sign", Opcode.VSIGN, np.sign, None, "sign (-1, 0 or 1)"

    def __new__(cls, name: str, *fields: Any) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.opcode, member.kernel, member.scalar_op, member.meaning = fields
        return member

    @property
    def arity(self) -> int:
        return 2 if self.opcode is None or self.opcode in BINARY_VECTOR else 1

    @property
    def takes_integers(self) -> bool:
        return self.opcode not in IDEAL_ONLY

    @property
    def changes_width(self) -> bool:
        """Whether an integer result may have another width than the operands."""
        return self.takes_integers and self.opcode in WRITES_OUTPUT_WIDTH

    @property
    def example_element(self) -> str:
        return "i16" if self.opcode in INTEGER_ONLY else "f32"

    def summary(self) -> str:
        """For the reference pages."""
        operands = "two tensors, element by element" if self.arity == 2 else "each element"
        remarks = [
            "The result of integers may have another width." * self.changes_width,
            "It takes only f32." * (not self.takes_integers),
            "It takes only integers." * (self.opcode in INTEGER_ONLY),
            "Its instruction is an extension." * (self.opcode in EXTENSIONS),
        ]
        return " ".join([f"The {self.meaning} of {operands}.", *filter(None, remarks)])


VECTOR_KERNELS: dict[Opcode, Kernel] = {
    **{each.opcode: each.kernel for each in Function if each.opcode is not None},
    Opcode.VSOFTMAX: softmax,
    Opcode.VVDMUL: np.vdot,
    Opcode.VAVG: np.mean,
    Opcode.VRSU: np.minimum,
    Opcode.VRSL: np.maximum,
    Opcode.VLUT: look_up,
}
"""For each instruction: a function of its operands and, for a clamp, its bound."""
