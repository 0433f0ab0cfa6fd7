"""The integer forms of pointwise plans that need no table."""

from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.errors import PimError
from pimdsl.ir.shapes import shape_of
from pimdsl.target.integers import integer_range
from pimdsl.target.isa import REGISTER_BITS
from pimdsl.transforms.spatial_quantize import curves, logic, masks
from pimdsl.transforms.spatial_quantize.dataflow import OVER_MANY_DECADES, stated_grid
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, Reals, compressed
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer
from pimdsl.transforms.spatial_quantize.wholeness import gives_whole_numbers

_BEYOND_BITS = 40
"""In a maximum or a minimum, what is far beyond the other side becomes an integer this wide."""


def own_quantizer(quantizer: Quantizer, op: spat.QuantizePlanOp) -> Quantized:
    """Its result is the integers themselves, as the model counts them."""
    grid, value = stated_grid(op), op.inputs[0]
    x = quantizer.form(value) if grid.is_uniform else quantizer.unclamped(value)
    stored = quantizer.rounded(value, x, grid).stored
    return Quantized.of(stored, 1, op.limits[0] - grid.low)


def function(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized:
    first = op.inputs[0]
    if quantizer.flow.is_curve(op.result):
        return curves.curve(quantizer, op)
    masks.note_large_scores(quantizer, op)
    if (exact := logic.exact_form(quantizer, op)) is not None:
        return exact
    if op.function in OVER_MANY_DECADES:
        return curves.power_or_logarithm(quantizer, op)
    if op.function == Function.RELU:
        return quantizer.form(first).clamped(floor=0)
    if op.function == Function.ROUND:
        whole_numbers = Grid(1.0, 0, *integer_range(REGISTER_BITS))
        x = quantizer.form(first)
        rounded = quantizer.build.requantized(x, whole_numbers, STATED.steps)
        return replace(rounded, is_loose=x.is_loose)
    if not any(map(is_constant, op.inputs)):
        return _of_two_tensors(quantizer, op)
    place = int(is_constant(first))
    constant = np.reshape(
        np.asarray(constant_array(op.inputs[1 - place])), op.input_shapes()[1 - place]
    )
    if np.isnan(constant).any():
        raise PimError("its constant holds NaN, for which there is no integer")
    return _with_constant(quantizer, op, op.inputs[place], compressed(constant, constant.ndim))


def _with_constant(
    quantizer: Quantizer, op: PointwisePlanOp, value: SSAValue, constant: Reals
) -> Quantized:
    """Mostly no instruction at all: the constant changes what the stored integers stand for."""
    is_one_number = constant.size == 1 and np.isfinite(constant).all()
    if op.function in (Function.MAX, Function.MIN) and constant.size > 1:
        return _extreme_with_constant(quantizer, op, value, constant)
    keeps_clamp = is_one_number and not (op.function == Function.MUL and constant.item() == 0)
    x = quantizer.form(value) if keeps_clamp else quantizer.unclamped(value)
    x = quantizer.build.broadcast(x, op.result)
    match op.function:
        case Function.ADD:
            return x.affine(addend=constant)
        case Function.SUB:
            return x.affine(addend=-constant) if value is op.inputs[0] else x.affine(-1, constant)
        case Function.MUL if np.isfinite(constant).all():
            return x.affine(constant)
        case Function.MAX:
            return x.clamped(floor=constant.item())
        case Function.MIN:
            return x.clamped(ceiling=constant.item())
        case _:
            raise PimError("its constant is infinite, for which there is no integer")


def _extreme_with_constant(
    quantizer: Quantizer, op: PointwisePlanOp, value: SSAValue, constant: Reals
) -> Quantized:
    assert op.function is not None
    if gives_whole_numbers(op, quantizer.whole):
        x = quantizer.exact(value)
    else:
        x = quantizer.build.refined(quantizer.wide(value), quantizer.wide_bits)
    steps, offset = _gap(quantizer, op, x, constant, x.stored)
    # On the side where the constant never wins, its value does not matter, so it need not be wide.
    least, greatest = quantizer.build.bounds(x.stored).ends
    steps = op.kernel(steps, least if op.function == Function.MAX else greatest)
    stored = quantizer.build.binary(op.function, x.stored, steps)
    extreme = Quantized.of(stored, x.scale, offset, is_loose=x.is_loose)
    return quantizer.build.broadcast(extreme, op.result)


def _gap(
    quantizer: Quantizer, op: PointwisePlanOp, x: Quantized, other_offset: Reals, *sides: SSAValue
) -> tuple[Reals, Reals]:
    """For a maximum or a minimum: the other side's offset in steps of x, and the result's offset.

    A gap wider than both sides decides the winner alone, so it is cut short. Where the other side
    is that winner, the result's offset gives back what was cut.
    """
    bits = max(_BEYOND_BITS, *(quantizer.build.bounds(each).bits + 2 for each in sides))
    whole = np.rint((other_offset - x.offset) / x.scale)
    steps = np.clip(whole, *integer_range(bits))
    is_cut_winner = (op.kernel(whole, steps) != steps) & np.isfinite(other_offset)
    return steps, np.where(is_cut_winner, other_offset - steps * x.scale, x.offset)


def _of_two_tensors(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized:
    assert op.function is not None
    if list(map(shape_of, op.inputs)) != op.input_shapes():
        raise PimError("a bias that is no constant must have the input's rank; use spat.add_plan")
    build = quantizer.build
    if op.function == Function.MUL:
        factors = {value: build.centred(quantizer.wide(value)) for value in op.inputs}
        x, y = (factors[value] for value in op.inputs)
        stored = build.binary(Function.MUL, x.stored, y.stored)
        return Quantized.of(stored, x.scale * y.scale, is_loose=x.is_loose or y.is_loose)
    is_sum = op.function in (Function.ADD, Function.SUB)
    terms = masks.addends(quantizer, op) if is_sum else list(map(quantizer.unclamped, op.inputs))
    x, y = build.on_one_scale(terms, quantizer.tolerance.ratio)
    is_loose = x.is_loose or y.is_loose
    if is_sum:
        stored = build.binary(op.function, x.stored, y.stored)
        total = Quantized.of(stored, x.scale, op.kernel(x.offset, y.offset), is_loose=is_loose)
        return masks.absorbed(quantizer, op, total)
    # To be compared, they need one offset too, and a scale that is fine enough to round it to.
    x, y = build.on_one_scale([build.refined(x, quantizer.wide_bits), y], quantizer.tolerance.ratio)
    steps, offset = _gap(quantizer, op, x, y.offset, x.stored, y.stored)
    stored = build.binary(op.function, x.stored, build.binary(Function.ADD, y.stored, steps))
    return Quantized.of(stored, x.scale, offset, is_loose=is_loose)
