"""Values of any element type that are known before the program runs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    DenseResourceAttr,
    IndexType,
    IntegerType,
    ModuleOp,
    TensorType,
    f16,
    f32,
    f64,
)
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects.pim.constants import ConstantBase, is_constant
from pimdsl.interpreters import LinalgFunctions, ScalarFunctions, TensorFunctions
from pimdsl.interpreters.engine import NumpyInterpreter
from pimdsl.interpreters.kernels import dtype_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import is_static, require, shape_of

Array = NDArray[Any]


def captures(ops: Iterable[Operation]) -> list[SSAValue]:
    """The values that these ops use but do not define, in order."""
    inner = dict.fromkeys(each for op in ops for each in op.walk())
    used = dict.fromkeys(value for op in inner for value in op.operands)
    return [
        value
        for value in used
        if (value.owner.parent_op() if isinstance(value.owner, Block) else value.owner) not in inner
    ]


def without_repeats(array: Array) -> Array:
    """A view with a size of 1 along each axis that numpy has broadcast."""
    return array[*(slice(None if step else 1) for step in array.strides), ...]


def literal(value: SSAValue) -> Array | None:
    """The elements of a constant op. Those of a `tensor.empty` may be anything, and are zeros."""
    op = value.owner
    if isinstance(op, ConstantBase):
        return op.array
    if not _fits_numpy(value):
        return None
    if isinstance(op, tensor.EmptyOp):
        return np.broadcast_to(np.zeros((), dtype_of(value.type)), shape_of(value))
    if not is_constant(value):
        return None
    assert isinstance(op, arith.ConstantOp)
    if isinstance(op.value, DenseResourceAttr):
        raise IRError(
            op,
            f"the resource {op.value.resource_handle.data!r} is not in the file; write the file "
            "without eliding its constants, and read it with pimdsl or pimdsl-opt",
        )
    return evaluate(op, {})[0]


def _fits_numpy(value: SSAValue) -> bool:
    element = element_of(value)
    if isinstance(value.type, TensorType) and not is_static(value):
        return False
    if element != value.type and not isinstance(value.type, TensorType):
        return False
    if isinstance(element, IntegerType):
        return element.bitwidth <= 64
    return element in (f16, f32, f64, IndexType())


def evaluate(op: Operation, known: Mapping[SSAValue, Array]) -> list[Array]:
    """Runs an op on the values that it captures. For a scalar, a whole array may be given."""
    for inner in op.walk():
        for value in (*inner.operands, *inner.results):
            require(_fits_numpy(value), f"its constants compute in {value.type}")
    interpreter = NumpyInterpreter(ModuleOp([]))
    for functions in (ScalarFunctions, TensorFunctions, LinalgFunctions):
        interpreter.register_implementations(functions())
    interpreter.set_values(known.items())
    try:
        with np.errstate(all="ignore"):
            results = interpreter.run_op(op, interpreter.get_values(op.operands))
    except (IRError, ValueError, IndexError) as error:
        name = error.op.name if isinstance(error, IRError) else op.name
        require(False, f"{name} cannot be computed on its constants")
        raise
    pairs = zip(op.results, results, strict=True)
    return [np.asarray(array, dtype_of(value.type)) for value, array in pairs]
