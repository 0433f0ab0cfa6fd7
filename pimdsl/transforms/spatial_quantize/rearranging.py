"""The integer forms of plans that only move elements."""

import numpy as np
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.errors import PimError
from pimdsl.ir.elements import integer
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import ints_of
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, Reals
from pimdsl.transforms.spatial_quantize.quantizer import Quantizer
from pimdsl.transforms.spatial_quantize.ranges import extremes, reach_of
from pimdsl.transforms.spatial_quantize.wholeness import gives_whole_numbers

View = spat.ReshapePlanOp | spat.TransposePlanOp | spat.GatherPlanOp | spat.MaterializeLayoutOp


def view(quantizer: Quantizer, op: View) -> Quantized:
    """Narrow integers are cheaper to move, but a bias or a ReLU should come before rounding."""
    users, x = quantizer.flow.users[op.result], quantizer.form(op.input)
    goes_on = all(isinstance(user, PointwisePlanOp | View | ReturnOp) for user in users)
    stays_wide = is_dwarfed(quantizer, op) if isinstance(op, spat.GatherPlanOp) else goes_on
    if quantizer.can_choose_grid(op.input) and not stays_wide:
        x = quantizer.for_users(op.result, op.input)
    scale, offset = (_moved(op, each) for each in (x.scale, x.offset))
    limits = {"floor": x.floor, "ceiling": x.ceiling, "is_loose": x.is_loose}
    return Quantized.of(_same_view(quantizer, op, x.stored), scale, offset, **limits)


def is_dwarfed(quantizer: Quantizer, op: Operation) -> bool:
    """Whether it takes a part that would lose half its bits if the whole tensor were rounded."""
    if not isinstance(op, spat.GatherPlanOp):
        return False
    samples, bits = quantizer.samples, quantizer.bits_for_users(op.result)
    if samples is None or op.input in quantizer.whole or op.input in quantizer.masked:
        return False
    has_grid = quantizer.own_grid(quantizer.form(op.input), bits) is not None
    if has_grid or quantizer.flow.stated_grid_of(op.input):
        return False
    return 0 < reach_of(samples[op.result]) * 2 ** (max(bits, 8) / 2) < reach_of(samples[op.input])


def _same_view(quantizer: Quantizer, op: View, stored: SSAValue) -> SSAValue:
    match op:
        case spat.ReshapePlanOp():
            return quantizer.build.plan(spat.ReshapePlanOp(stored, shape_of(op.result)))
        case spat.TransposePlanOp():
            return quantizer.build.plan(spat.TransposePlanOp(stored, op.permutation.get_values()))
        case spat.GatherPlanOp():
            indices = ints_of(op.indices).tolist()
            return quantizer.build.plan(spat.GatherPlanOp(stored, op.axis.value.data, indices))
        case _:
            return stored  # layouts are planned afterwards


def _moved(op: View, numbers: Reals) -> Reals:
    """Scales or offsets follow their elements."""
    if numbers.size == 1:
        return numbers.reshape(())
    if isinstance(op, spat.TransposePlanOp):
        return numbers.transpose(op.permutation.get_values())
    whole = np.broadcast_to(numbers, shape_of(op.input))
    if isinstance(op, spat.GatherPlanOp):
        return whole.take(ints_of(op.indices), op.axis.value.data)
    return whole.reshape(shape_of(op.result))


def concatenation(quantizer: Quantizer, op: spat.ConcatPlanOp) -> Quantized:
    grid, parts = _on_one_grid(quantizer, op)
    joined = quantizer.build.plan(spat.ConcatPlanOp(parts, op.axis.value.data))
    return _noted(quantizer, op, grid, joined)


def padding(quantizer: Quantizer, op: spat.PadPlanOp) -> Quantized:
    fill = op.value.value.data
    grid, (stored,) = _on_one_grid(quantizer, op, fill)
    pads = op.low.get_values(), op.high.get_values()
    padded = quantizer.build.plan(spat.PadPlanOp(stored, *pads, grid.nearest(fill).item()))
    return _noted(quantizer, op, grid, padded)


def _noted(quantizer: Quantizer, op: PlanOp, grid: Grid, stored: SSAValue) -> Quantized:
    form = Quantized.on(grid, stored)
    quantizer.records.add_rounding(op.result, grid, form, quantizer.samples)
    return form


def _on_one_grid(quantizer: Quantizer, op: PlanOp, fill: float = 0) -> tuple[Grid, list[SSAValue]]:
    """Each operand is rounded once, where it is made, straight to the grid of the result."""
    build, bits = quantizer.build, quantizer.bits_for_users(op.result)
    forms = {x: quantizer.form(x) for x in op.operands if constant_array(x) is None}
    constants = {x: array for x in op.operands if (array := constant_array(x)) is not None}
    if np.isnan(fill) or any(np.isnan(each).any() for each in constants.values()):
        raise PimError("its constant holds NaN, for which there is no integer")
    is_loose = any(form.is_unbounded for form in forms.values())
    if is_loose and quantizer.samples is None and bits == quantizer.wide_bits:
        bits += 8  # as in `Quantizer.wide`; a pad's value, an f32, still holds all of those
    grid, *others = [quantizer.own_grid(form, bits) for form in forms.values()]
    is_shared = grid is not None and all(each and each.is_same(grid) for each in others)
    if grid is None or not is_shared or constants or (np.isfinite(fill) and fill != 0):
        ranges = [*map(build.real_range, forms.values()), *map(extremes, constants.values())]
        limits = extremes(np.array([*np.ravel(ranges), fill]))
        if not gives_whole_numbers(op, quantizer.whole):
            grid = quantizer.grid_for(op.result, min(bits, 24), limits, is_loose)
        else:
            low, high = min(round(limits[0]), 0), max(round(limits[1]), 0)
            if (grid := Grid.signed(1.0, 0, low, high)).bits > quantizer.wide_bits:
                return Grid(1.0, 0, low, high), [quantizer.exact(x).stored for x in op.operands]
    stored = {x: quantizer.rescaled(form, grid).stored for x, form in forms.items()}
    stored |= {x: build.constant(grid.nearest(a), integer(grid.bits)) for x, a in constants.items()}
    return grid, [stored[x] for x in op.operands]
