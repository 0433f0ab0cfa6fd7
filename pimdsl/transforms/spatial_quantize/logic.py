"""The exact integer forms of comparisons, of choices, and of arithmetic on whole numbers."""

from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, is_whole
from pimdsl.transforms.spatial_quantize.layers import reduced_form
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer
from pimdsl.transforms.spatial_quantize.wholeness import MOST_WHOLE_BITS

SIGNS = Grid(1.0, 0, -1, 1)


def exact_form(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized | None:
    """None for a plan to which the rules for real numbers apply."""
    if op.function == Function.SIGN:
        return _sign(quantizer, quantizer.form(op.inputs[0]))
    if len(op.inputs) != 2 or any(map(is_constant, op.inputs)):
        return None
    if all(each in quantizer.whole for each in op.inputs):
        return _of_whole_numbers(quantizer, op)
    if quantizer.flow.is_comparison(op):
        return _difference(quantizer, *op.inputs)
    for value, condition in (op.inputs, op.inputs[::-1]):
        if op.function == Function.MUL and _is_boolean(quantizer, condition):
            return _gated(quantizer, value, condition)
    return None


def _sign(quantizer: Quantizer, x: Quantized) -> Quantized:
    """`2 * stored - floor(zero) - ceil(zero)` is whole, and has the sign of `stored - zero`."""
    least, greatest = quantizer.build.bounds(x.stored).ends
    zero = np.clip(np.nan_to_num(x.zero), least - 1, greatest + 1)
    # A threshold that is a point of the grid, as 0.3 is of steps of 0.1, is one only to a float32.
    slack = np.where(x.scale == np.rint(x.scale), 0, np.abs(zero) * np.finfo(np.float32).eps / 2)
    zero = np.where(np.abs(zero - np.rint(zero)) <= slack + 1e-9, np.rint(zero), zero)
    parts, direction = 1 if (zero == np.rint(zero)).all() else 2, np.sign(x.scale)
    middle = (np.floor(zero) + np.ceil(zero)) / 2
    offset = np.where(direction, -parts * direction * middle, np.sign(x.offset))
    steps = Quantized.of(x.stored, parts * direction, offset)
    signs = quantizer.build.requantized(steps, SIGNS, STATED.steps)
    return signs.clamped(*np.sign([x.floor, x.ceiling]).tolist()) if x.is_clamped else signs


def _of_whole_numbers(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized | None:
    assert op.function is not None
    is_sum = op.function in (Function.ADD, Function.SUB)
    bits = [quantizer.whole_grid(each).bits for each in op.inputs]
    if op.function == Function.MUL and sum(bits) > MOST_WHOLE_BITS:
        return None

    def in_ones(value: SSAValue) -> Quantized:
        form = quantizer.form(value)
        needs_nothing = is_sum and (form.scale == 1).all() and not form.is_clamped
        return form if needs_nothing else quantizer.exact(value)

    x, y = map(in_ones, op.inputs)
    stored = quantizer.build.binary(op.function, x.stored, y.stored)
    offset = op.kernel(x.offset, y.offset) if is_sum else 0
    return Quantized.of(stored, 1, offset, is_loose=x.is_loose or y.is_loose)


def _difference(quantizer: Quantizer, *pair: SSAValue) -> Quantized:
    """For a comparison. A tensor is taken just as its maximum took it, so that one element ties."""

    def form(value: SSAValue, other: SSAValue) -> Quantized:
        op = other.owner
        if (
            isinstance(op, spat.ReducePlanOp)
            and op.kind.data == Reduction.MAX
            and op.input is value
        ):
            return reduced_form(quantizer, op)
        return quantizer.unclamped(value)

    x, y = quantizer.build.on_one_scale([form(*pair), form(*pair[::-1])], STATED.ratio)
    stored = quantizer.build.binary(Function.SUB, x.stored, y.stored)
    return Quantized.of(stored, x.scale, x.offset - y.offset, is_loose=x.is_loose or y.is_loose)


def _is_boolean(quantizer: Quantizer, value: SSAValue) -> bool:
    if value not in quantizer.whole:
        return False
    grid = quantizer.whole_grid(value)
    return grid.low >= 0 and grid.high <= 1


def _gated(quantizer: Quantizer, value: SSAValue, condition: SSAValue) -> Quantized | None:
    """A product with 0 or 1 is no wider than the tensor, which so needs no rounding before it."""
    build, x = quantizer.build, quantizer.unclamped(value)
    if not x.scale.all():
        return None
    if not is_whole(x.zero):
        x = build.refined(x, quantizer.wide_bits)
    x = build.centred(x)
    return replace(
        x, stored=build.binary(Function.MUL, x.stored, quantizer.exact(condition).stored)
    )
