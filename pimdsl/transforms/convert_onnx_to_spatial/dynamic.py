"""Takes out quantisers that find their scale at run time, so that calibration sets it instead.

In `(q - zero_point) @ weight * scale`, the scale and the zero point cancel but for rounding. So `q`
can be the real input, with a scale of 1 and a zero point of 0. Where they do not cancel, the
model's results depend on them, and it is refused.
"""

import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.analysis.loops import layer_ops
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects import onnx
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.errors import PimNote
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.onnx_simplify.constants import constant_for

_SELECTING = (
    *(onnx.ReshapeOp, onnx.FlattenOp, onnx.TransposeOp),
    *(onnx.SliceOp, onnx.GatherOp, onnx.MaxPoolSingleOutOp),
)


@dataclass(frozen=True)
class _Unit:
    """How a value depends on the run-time scales and zero points."""

    powers: Counter[SSAValue] = field(default_factory=Counter[SSAValue])
    """Of each scale that is a factor."""
    zero_point: SSAValue | None = None
    """The one that has been added, and not yet subtracted."""


_REAL = _Unit()


def _is_dynamic(op: Operation) -> bool:
    is_quantizer = isinstance(op, onnx.QuantizeLinearOp)
    return is_quantizer and isinstance(op.operands[1].owner, onnx.DynamicScaleOp)


def _product(first: _Unit, second: _Unit) -> _Unit | None:
    if first.zero_point is not None or second.zero_point is not None:
        return None
    powers = first.powers.copy()
    powers.update(second.powers)
    return _Unit(Counter({scale: power for scale, power in powers.items() if power}))


def _result_unit(op: Operation, units: list[_Unit]) -> _Unit | None:
    """None for an op after which the scales and zero points can no longer cancel."""
    if all(unit == _REAL for unit in units):
        return _Unit(Counter(op.results)) if isinstance(op, onnx.DynamicScaleOp) else _REAL
    match op, units:
        case onnx.QuantizeLinearOp(), [real, _, zero] if real == _REAL and _is_dynamic(op):
            steps = Counter({op.inputs[1]: -1})
            if is_constant(op.inputs[2]):  # This quantiser computes the zero point itself.
                return _Unit(steps, op.result)
            return zero if zero == _Unit(steps, op.inputs[2]) else None
        case onnx.SubOp(), [stored, zero] if stored == zero:
            return _Unit(stored.powers)
        case onnx.DequantizeLinearOp(), [stored, scale, zero] if stored == zero:
            return _product(_Unit(stored.powers), scale)
        case onnx.MulOp() | onnx.MatMulOp() | onnx.ConvOp(), [first, second]:
            return _product(first, second)
        case _:
            return units[0] if isinstance(op, _SELECTING) else None


def _require_cancelling(function: FuncOp) -> None:
    units: dict[SSAValue, _Unit] = {}
    for op in layer_ops(function.body.block):
        operands = [units.get(operand, _REAL) for operand in op.operands]
        if (unit := _result_unit(op, operands)) is None:
            culprit = next(each for each in op.operands if units.get(each, _REAL) != _REAL).owner
            assert isinstance(culprit, Operation)
            raise IRError(
                op if op.results else culprit,
                "DynamicQuantizeLinear cannot become static, since its results go into more than "
                "integer products and their rescaling; quantise the model statically, "
                "or use --values ideal",
            )
        units.update(dict.fromkeys(op.results, unit))


class _MakeStatic(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.DynamicScaleOp, rewriter: PatternRewriter) -> None:
        users = dict.fromkeys(use.operation for use in op.result.uses)
        quantizers = [each for each in users if isinstance(each, onnx.QuantizeLinearOp)]
        zero_points = [each for each in quantizers if is_constant(each.inputs[2])]
        for each in quantizers:
            if each in zero_points:
                zeros = constant_for(op, np.zeros(shape_of(each.result)), rewriter)
                rewriter.replace(each, [], [zeros])
            else:
                rewriter.replace(each, [], [each.inputs[0]])
        rewriter.replace(op, [], [constant_for(op, np.ones(shape_of(op.result)), rewriter)])


def make_static(function: FuncOp) -> None:
    if not any(isinstance(op, onnx.DynamicScaleOp) for op in function.walk()):
        return
    _require_cancelling(function)
    apply_patterns(function, [_MakeStatic()], repeat=False)
    erase_dead_ops(function)
    note = "DynamicQuantizeLinear becomes static: its scales are fixed when compiling"
    warnings.warn(note, PimNote, stacklevel=2)
