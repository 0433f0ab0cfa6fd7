"""Which plans give whole numbers. Those are counts, indices and booleans, and are never rounded."""

from collections.abc import Container

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import PortInfo, ports_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PointwisePlanOp

MOST_WHOLE_BITS = 52
"""Scales, offsets and ranges are float64, which holds no more exactly."""

PICKING = (
    spat.ReshapePlanOp,
    spat.TransposePlanOp,
    spat.MaterializeLayoutOp,
    spat.GatherPlanOp,
    spat.ConcatPlanOp,
    spat.PadPlanOp,
)

ALWAYS_WHOLE = (Function.SIGN, Function.ROUND)
LINEAR_IN_PIECES = (
    *(Function.ADD, Function.SUB, Function.MUL),
    *(Function.MAX, Function.MIN, Function.RELU),
)


def function_of(op: object) -> Function | None:
    return op.function if isinstance(op, PointwisePlanOp) else None


def is_whole_constant(value: SSAValue) -> bool:
    return (known := constant_array(value)) is not None and bool((known == np.rint(known)).all())


def gives_whole_numbers(op: Operation, whole: Container[SSAValue]) -> bool:
    """`whole` has the run-time tensors before it that do."""
    if function_of(op) in ALWAYS_WHOLE or isinstance(op, spat.QuantizePlanOp):
        return True
    if isinstance(op, spat.EmbeddingPlanOp):
        return op.table in whole or is_whole_constant(op.table)
    if isinstance(op, spat.PadPlanOp) and not float(op.value.value.data).is_integer():
        return False
    keeps = function_of(op) in LINEAR_IN_PIECES or isinstance(op, (*PICKING, spat.MatMulPlanOp))
    keeps |= isinstance(op, spat.ReducePlanOp) and op.kind.data != Reduction.MEAN
    keeps |= isinstance(op, spat.PoolPlanOp) and op.kind.data == Reduction.MAX
    if not keeps or not any(each in whole for each in op.operands):
        return False
    return all(each in whole or is_whole_constant(each) for each in op.operands)


def whole_values(function: FuncOp) -> set[SSAValue]:
    inputs = zip(function.args, ports_of(function)[0], strict=True)
    whole: set[SSAValue] = {value for value, port in inputs if port.dtype != PortInfo.dtype}
    for op in function.body.ops:
        if gives_whole_numbers(op, whole):
            whole.add(op.results[0])
    return whole
