"""Folding `x * scale + shift`, with constants for each channel, into the op that makes `x`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.division import is_power_of_two
from pimdsl.building.plans import constant_operands, insert_for
from pimdsl.dialects import onnx
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.weights import LARGEST_FOLDED_FACTOR
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.onnx_simplify.constants import constant_for, replace
from pimdsl.transforms.onnx_simplify.last_bits import STEPS_AT_WHOLE_NUMBERS, reaches

_BatchNorm = onnx.BatchNormalizationInferenceModeOp
_Layer = onnx.ConvOp | onnx.ConvTransposeOp | onnx.GemmOp | onnx.MatMulOp | _BatchNorm


@dataclass(frozen=True)
class Affine:
    """`input * scale + shift`."""

    input: SSAValue
    scale: ArrayLike = 1
    shift: ArrayLike = 0


def batch_norm_as_affine(op: _BatchNorm) -> Affine | None:
    if (parameters := constant_operands(op, 1)) is None:
        return None
    scale, bias, mean, variance = np.array(parameters, np.float64).reshape(4, *op.channel_shape())
    scale = scale / np.sqrt(variance + op.epsilon.value.data)
    return Affine(op.inputs[0], scale, bias - mean * scale)


def _as_affine(op: onnx.OnnxOp) -> Affine | None:
    if isinstance(op, _BatchNorm):
        return batch_norm_as_affine(op)
    if not isinstance(op, onnx.AddOp | onnx.SubOp | onnx.MulOp | onnx.DivOp):
        return None
    lhs, rhs = op.inputs
    swapped = constant_array(rhs) is None
    x, constant = (rhs, constant_array(lhs)) if swapped else (lhs, constant_array(rhs))
    if constant is None or x.type != op.result.type:
        return None
    match op:
        case onnx.AddOp():
            return Affine(x, shift=constant)
        case onnx.SubOp():
            return Affine(x, -1, constant) if swapped else Affine(x, shift=-constant)
        case onnx.MulOp():
            return Affine(x, constant)
        case _:
            return None if swapped or not constant.all() else Affine(x, 1 / constant.astype(float))


def _per_channel(values: ArrayLike, shape: Sequence[int], axis: int) -> Floats | None:
    """A value for each index of `axis`, if the values vary along no other."""
    array = np.array(values, ndmin=len(shape))
    if array.size != array.shape[axis] or not (np.abs(array) < LARGEST_FOLDED_FACTOR).all():
        return None
    return np.broadcast_to(array.ravel(), shape[axis]).astype(np.float32)


def _scaled_weight(layer: _Layer, weight: Floats, scale: Floats) -> Floats:
    """Scales what the weight contributes to each output channel."""
    if isinstance(layer, onnx.ConvTransposeOp):
        group = layer.group.value.data
        grouped = weight.reshape(group, len(weight) // group, weight.shape[1], -1)
        return (grouped * scale.reshape(group, 1, -1, 1)).reshape(weight.shape)
    by_rows = isinstance(layer, onnx.GemmOp) and layer.transB.value.data
    if by_rows or isinstance(layer, onnx.ConvOp):
        return weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    return weight * scale


def _spoils_whole_sums(op: onnx.OnnxOp, weight: Floats, scale: Floats) -> bool:
    """Whole weights give exact sums, and a seventh of them does not. A floor shows that."""
    if is_power_of_two(scale[scale % 1 != 0]) or not reaches(op, STEPS_AT_WHOLE_NUMBERS):
        return False
    return not (weight % 1).any()


class FoldScaleAndShift(RewritePattern):
    """A constant scale and shift for each channel joins the weight and bias of the op before."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.OnnxOp, rewriter: PatternRewriter) -> None:
        affine = _as_affine(op)
        if affine is None or not affine.input.has_one_use():
            return
        layer, shape = affine.input.owner, shape_of(affine.input)
        if not isinstance(layer, _Layer) or (parameters := constant_operands(layer, 1)) is None:
            return
        is_matmul = isinstance(layer, onnx.MatMulOp)
        if is_matmul and parameters[0].ndim != 2:
            return
        axis = -1 if is_matmul else 1
        scale, shift = (_per_channel(each, shape, axis) for each in (affine.scale, affine.shift))
        if scale is None or shift is None or (is_matmul and shift.any() and len(shape) != 2):
            return
        if _spoils_whole_sums(op, parameters[0], scale):
            return
        replace(op, self._merged(layer, parameters, scale, shift, rewriter), rewriter)

    @staticmethod
    def _merged(
        layer: _Layer,
        parameters: list[Floats],
        scale: Floats,
        shift: Floats,
        rewriter: PatternRewriter,
    ) -> SSAValue:
        operands, settings = list(layer.inputs), dict(layer.properties)
        if (scale != 1).any():
            operands[1] = constant_for(layer, _scaled_weight(layer, parameters[0], scale), rewriter)
        if len(parameters) > 1:
            beta = layer.beta.value.data if isinstance(layer, onnx.GemmOp) else 1
            bias = parameters[1] * beta if beta else np.zeros_like(parameters[1])
            operands[2] = constant_for(layer, bias * scale + shift, rewriter)
        elif shift.any():
            operands.append(constant_for(layer, shift, rewriter))
        settings.pop("beta", None)
        needs_gemm = isinstance(layer, onnx.MatMulOp) and len(operands) > 2
        op_type = onnx.GemmOp if needs_gemm else type(layer)
        return insert_for(layer, op_type(*operands, **settings), rewriter)


class ExpandBatchNorm(RewritePattern):
    """A batch norm is a Mul and an Add."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _BatchNorm, rewriter: PatternRewriter) -> None:
        if (affine := batch_norm_as_affine(op)) is not None:
            scale, shift = (constant_for(op, c, rewriter) for c in (affine.scale, affine.shift))
            scaled = insert_for(op, onnx.MulOp(affine.input, scale), rewriter)
            replace(op, insert_for(op, onnx.AddOp(scaled, shift), rewriter), rewriter)
