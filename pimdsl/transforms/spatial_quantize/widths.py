"""Giving each integer plan the least width that its bounds allow.

The operands of an instruction share one width. Where they differ, the narrower is made wider: at no
cost if its producer can just write it so, and else by a conversion.
"""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from pimdsl.analysis.loops import layer_ops
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import chip_of, options_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp, WindowPlanOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import integer, width_of
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.target.integers import MOST_BITS, bits_for, integer_range
from pimdsl.transforms.spatial_quantize.arithmetic import Arithmetic
from pimdsl.transforms.spatial_quantize.bounds import Bounds

_MOST_GROWN_ENTRIES = 512
"""A longer table keeps its least width, since local memory matters more than one conversion."""


def assign_widths(function: FuncOp) -> None:
    bounds = Bounds()
    ops = layer_ops(function.body.block)
    plans = [op for op in ops if isinstance(op, PlanOp | tensor.ExtractSliceOp)]
    needs = [bounds(op.result).bits for op in plans]
    for op, bits in zip(plans, needs, strict=True):
        if bits > MOST_BITS:
            raise IRError(op, f"its integers need {bits} bits; lower --activation-bits")
        _assign(op, bits)


def _assign(op: PlanOp | tensor.ExtractSliceOp, bits: int) -> None:
    first = op.operands[0]
    if isinstance(op, tensor.ExtractSliceOp):
        _retype(op, width_of(first))
        return
    if isinstance(op, WindowPlanOp) and op.pad_value is not None:
        _widen(op, 0, bits_for(op.pad_value.value.data))
    if isinstance(op, spat.RequantizePlanOp):
        if op.limits == integer_range(MOST_BITS):
            _narrow_plain_shift(op)
        elif len(op.inputs) > 1 and _can_grow(first):
            # The lowering judges the product by the types, and leaves a bit for the addend.
            if 2 * (multiplier_bits := width_of(op.inputs[1])) < MOST_BITS:
                _widen(op, 0, multiplier_bits)
        elif _is_idle(op):
            Rewriter.replace_op(op, [], [first])
    elif isinstance(op, spat.MatMulPlanOp) and options_of(op).rewrite_crossbars:
        _narrow_matrix(op)
        _widen(op, 0, width_of(op.rhs))
        _retype(op, bits)
    elif isinstance(op, spat.MatMulPlanOp) or _is_function(op, Function.MUL):
        _agree(op, 0)
        _retype(op, bits)
    elif _is_sum(op):
        _retype(op, max(bits, width_of(op.operands[0])))
    elif isinstance(op, spat.EmbeddingPlanOp):
        _retype(op, width_of(op.table))
    elif not isinstance(op, spat.TablePlanOp):
        _retype(op, _agree(op, bits))


def _narrow_matrix(op: spat.MatMulPlanOp) -> None:
    """Its values fit the chip's weights, but its producer may have had to write them wider."""
    if width_of(op.rhs) > (bits := chip_of(op).weight_bits):
        narrow = spat.RequantizePlanOp([op.rhs], 0, *integer_range(bits), integer(bits))
        op.operands[1] = Arithmetic(op, Bounds()).plan(narrow)


def _narrow_plain_shift(op: spat.RequantizePlanOp) -> None:
    """It keeps all that its input's type can hold, so that it needs no clamp."""
    shift = op.shift.value.data
    bits = width_of(op.inputs[0]) - shift
    narrow = spat.RequantizePlanOp(op.inputs, shift, *integer_range(bits), integer(bits))
    Rewriter.replace_op(op, [], [Arithmetic(op, Bounds()).plan(narrow)])


def _is_idle(op: spat.RequantizePlanOp) -> bool:
    changes_values = len(op.inputs) > 1 or op.shift.value.data
    keeps_all = op.limits == integer_range(width_of(op.result))
    return not changes_values and keeps_all and op.inputs[0].type == op.result.type


def _is_function(op: object, *functions: Function) -> bool:
    return isinstance(op, PointwisePlanOp) and op.function in functions


def _is_sum(op: object) -> bool:
    if isinstance(op, spat.PoolPlanOp | spat.ReducePlanOp):
        return op.kind.data == Reduction.SUM
    return isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp)


def _agree(op: Operation, least_bits: int) -> int:
    """Gives all operands one width, and returns that."""
    bits = max(least_bits, *map(width_of, op.operands))
    for value in dict.fromkeys(op.operands):
        _widen(op, op.operands.index(value), bits)
    return bits


def _can_grow(value: SSAValue) -> bool:
    """Whether its producer can write it at any width, without another instruction."""
    op = value.owner
    is_own = isinstance(op, Operation) and len({use.operation for use in value.uses}) == 1
    is_small_table = isinstance(op, spat.TablePlanOp) and len(op.entries) <= _MOST_GROWN_ENTRIES
    has_own_width = is_small_table or isinstance(op, spat.MatMulPlanOp | spat.RequantizePlanOp)
    is_arithmetic = _is_function(op, Function.MUL, Function.ADD, Function.SUB)
    return is_own and (has_own_width or is_arithmetic or _is_sum(op))


def _widen(op: Operation, index: int, bits: int) -> None:
    value = op.operands[index]
    if width_of(value) >= bits:
        return
    build = Arithmetic(op, Bounds())
    if (constant := constant_array(value)) is not None:
        wider = build.constant(constant, integer(bits))
    elif _can_grow(value):
        assert isinstance(producer := value.owner, Operation)
        if _is_function(producer, Function.ADD, Function.SUB):
            _agree(producer, bits)
        _retype(producer, bits)
        return
    else:
        limits = integer_range(width_of(value))
        wider = build.plan(spat.RequantizePlanOp([value], 0, *limits, integer(bits)))
    op.operands = _replaced(op.operands, value, wider)


def _replaced(values: Sequence[SSAValue], old: SSAValue, new: SSAValue) -> list[SSAValue]:
    return [new if each is old else each for each in values]


def _retype(op: Operation, bits: int) -> None:
    (result,) = op.results
    Rewriter.replace_value_with_new_type(result, tensor_of(shape_of(result), integer(bits)))
    if isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp) and op.bias is not None:
        bias = np.asarray(constant_array(op.bias))
        op.operands[2] = Arithmetic(op, Bounds()).constant(bias, integer(bits))
