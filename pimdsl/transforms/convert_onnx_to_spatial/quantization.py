"""A model's own quantisers: arithmetic on ideal values, or a plan that `spatial-quantize` reads."""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.plans import Lowering, Operand, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.onnx.quantization import UINT8_STEPS
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import Function
from pimdsl.ir.shapes import require, shape_of
from pimdsl.transforms.convert_onnx_to_spatial.rounding import (
    below_zero,
    magnitude_bits,
    quotient,
    rounded,
)

_SIGN_SCALE = 2.0**-20
"""Rounding to so fine a step keeps the sign of all that is not noise around 0."""
_ALMOST_HALF = 0.5 - 2.0**-10
"""Rounding after this offset is a floor or a ceiling, and leaves a whole number as it is."""
_OFFSETS = {"FLOOR": -_ALMOST_HALF, "CEIL": _ALMOST_HALF}
_WITHOUT_NEGATIVES = {"DOWN": "FLOOR", "UP": "CEIL"}


def _wants_integers(op: onnx.OnnxOp) -> bool:
    return options_of(op).values == "integer"


def _usable_scales(scale: SSAValue) -> Floats:
    scales = constant_array(scale)
    usable = scales is not None and ((np.abs(scales) > 1e-30) & np.isfinite(scales)).all()
    require(usable, "the scale must be a finite constant, and not zero")
    assert scales is not None
    return scales


def _quantize_plan(
    build: PlanBuilder, x: SSAValue, scale: Operand, zero: Operand, limits: tuple[int, int]
) -> SSAValue:
    scale, zero = (build.with_rank(each, len(shape_of(x))) for each in (scale, zero))
    return build.plan(spat.QuantizePlanOp(x, scale, zero, *limits))


def _quantize(
    build: PlanBuilder, op: onnx.QuantizeLinearOp, x: SSAValue, scale: SSAValue, zero: SSAValue
) -> SSAValue:
    low, high = INTEGER_RANGES[op.output_dtype.data]
    if _wants_integers(op):
        return _quantize_plan(build, x, _usable_scales(scale), zero, (low, high))
    if constant_array(scale) is not None:
        _usable_scales(scale)
    steps = build.apply(Function.ROUND, quotient(build, x, scale, (high - low).bit_length()))
    return build.clip(build.add(steps, zero), low, high)


def _int_quant(
    build: PlanBuilder, op: onnx.IntQuantOp, x: SSAValue, scale: SSAValue, zero: SSAValue
) -> SSAValue:
    scales, zeros, mode = _usable_scales(scale), constant_array(zero), op.rounding_mode.data
    require(zeros is not None and np.isfinite(zeros).all(), "the zero point must be a constant")
    assert zeros is not None
    tests_sign = mode == "FLOOR" and op.limits == (-1, 0) and not zeros.any() and scales.min() > 0
    if tests_sign and _wants_integers(op):
        return _quantize_plan(build, x, _SIGN_SCALE, 0, op.limits)
    if tests_sign:
        return below_zero(build, x)
    if not _wants_integers(op):
        steps = quotient(build, x, scale, magnitude_bits(op.limits, zeros))
        return rounded(build, build.clip(build.add(steps, zero), *op.limits), mode)
    if mode in _WITHOUT_NEGATIVES:
        require(
            op.limits[0] >= 0,
            f"signed rounding_mode={mode!r} has no integer form; use ROUND, or --values ideal",
        )
        mode = _WITHOUT_NEGATIVES[mode]
    # The plan rounds to the nearest, and its zero point is whole. All else is an offset before it.
    offset = zeros - np.rint(zeros) + _OFFSETS.get(mode, 0)
    return _quantize_plan(build, build.add(x, offset * scales), scale, np.rint(zeros), op.limits)


def _dynamic_scale(build: PlanBuilder, _: onnx.DynamicScaleOp, width: SSAValue) -> SSAValue:
    """Its last bit decides how halves round, so the product is corrected by its exact remainder."""
    guess = build.mul(width, 1 / UINT8_STEPS)
    remainder = build.add(build.sub(width, build.mul(guess, UINT8_STEPS + 1)), guess)
    is_empty = build.add(below_zero(build, build.mul(width, -1)), 1)
    return build.add(guess, build.mul(remainder, 1 / UINT8_STEPS), is_empty)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.QuantizeLinearOp: _quantize,
    onnx.DequantizeLinearOp: lambda build, _, x, scale, zero: build.mul(build.sub(x, zero), scale),
    onnx.IntQuantOp: _int_quant,
    onnx.DynamicScaleOp: _dynamic_scale,
}
