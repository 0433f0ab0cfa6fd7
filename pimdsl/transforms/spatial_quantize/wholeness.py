"""Which plans give whole numbers. Those are counts, indices and booleans, and are never rounded."""

from collections.abc import Container

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.analysis.loops import carried_by, yield_of
from pimdsl.building.logic import function_of
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import PortInfo, ports_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.ir.elements import is_data

MOST_WHOLE_BITS = 52
"""Scales, offsets and ranges are float64, which holds no more exactly."""

PICKING = (
    spat.ReshapePlanOp,
    spat.TransposePlanOp,
    spat.MaterializeLayoutOp,
    spat.GatherPlanOp,
    spat.ConcatPlanOp,
    spat.PadPlanOp,
    tensor.ExtractSliceOp,
)

ALWAYS_WHOLE = (Function.SIGN, Function.ROUND)
LINEAR_IN_PIECES = (
    *(Function.ADD, Function.SUB, Function.MUL),
    *(Function.MAX, Function.MIN, Function.RELU),
)


def is_whole_constant(value: SSAValue) -> bool:
    return (known := constant_array(value)) is not None and bool((known == np.rint(known)).all())


def gives_whole_numbers(op: Operation, whole: Container[SSAValue]) -> bool:
    """`whole` has the run-time tensors before it that do."""
    if function_of(op) in ALWAYS_WHOLE or isinstance(op, spat.QuantizePlanOp):
        return True
    if isinstance(op, spat.EmbeddingPlanOp):
        return op.table in whole or is_whole_constant(op.table)
    if isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp):
        return all(x in whole or is_whole_constant(x) for x in filter(is_data, op.operands))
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
    _add_whole(function.body.block, whole)
    return whole


def _add_whole(block: Block, whole: set[SSAValue]) -> None:
    for op in block.ops:
        if isinstance(op, scf.ForOp):
            whole |= whole_in_loop(op, whole)
        elif gives_whole_numbers(op, whole):
            whole.add(op.results[0])


def whole_in_loop(loop: scf.ForOp, before: set[SSAValue]) -> set[SSAValue]:
    """A carried tensor is whole if it starts so, and a step that finds it so leaves it so."""
    carried, ending = carried_by(loop), yield_of(loop).operands
    places = [n for n, x in enumerate(loop.iter_args) if x in before or is_whole_constant(x)]
    while True:
        whole = before | {carried[place] for place in places}
        _add_whole(loop.body.block, whole)
        kept = [n for n in places if ending[n] in whole or is_whole_constant(ending[n])]
        if kept == places:
            return whole | {loop.results[place] for place in places}
        places = kept
