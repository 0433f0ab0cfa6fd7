"""The integer form of a rolled loop. Each carried tensor has one grid for all its steps.

What a step hands on is rounded to that grid and clamped. So the next step's bounds follow from the
grid's width alone, and hold for any input and any number of steps.
"""

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import Rewriter

from pimdsl.analysis.loops import (
    can_stay_rolled,
    captured_by,
    carried_by,
    collecting_op,
    layer_ops,
    yield_of,
)
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.elements import element_of, integer, is_data
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.target.integers import integer_range
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized
from pimdsl.transforms.spatial_quantize.mask_constants import LEAST_MASK
from pimdsl.transforms.spatial_quantize.quantizer import HEADROOM, NeedsSamplesError, Quantizer
from pimdsl.transforms.spatial_quantize.ranges import least_error_range, reach_of
from pimdsl.transforms.spatial_quantize.samples import Samples
from pimdsl.transforms.spatial_quantize.stepping import Stack
from pimdsl.transforms.spatial_quantize.wholeness import gives_whole_numbers, whole_in_loop

_COUNT_BITS = 26
"""Of a carried tensor of whole numbers: all that ideal values hold exactly, which is up to 2^24."""

_MOST_START_RATIO = 256
"""Of a state's start to its later values. A greater one would leave those under 8 of 16 bits."""


def stays_rolled(loop: scf.ForOp, has_samples: bool) -> bool:
    """Only samples tell a state's range over all steps. Unrolled, each step has its bounds."""
    ops = list(layer_ops(loop.body.block))
    has_sequences = any(isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp) for op in ops)
    return can_stay_rolled(loop) and (has_samples or has_sequences)


def is_part_of_loop(op: Operation) -> bool:
    """Whether it is one of the ops, besides plans and constants, that loops are made of."""
    if isinstance(op, tensor.InsertSliceOp):
        loop = op.parent_op()
        return isinstance(loop, scf.ForOp) and op in map(collecting_op, carried_by(loop))
    if isinstance(op, scf.ForOp | scf.YieldOp):
        return True
    is_on_indices = not any(map(is_data, (*op.operands, *op.results)))
    is_in_loop = isinstance(op.parent_op(), scf.ForOp)
    return (is_on_indices and bool(op.results)) or (
        is_in_loop and isinstance(op, tensor.ExtractSliceOp)
    )


class LoopQuantizer:
    """Builds an integer loop before each real one, as the pass walks through that."""

    def __init__(self, quantizer: Quantizer):
        self._quantizer = quantizer
        self._indices: dict[SSAValue, SSAValue] = {}
        """Each real loop's counter and what follows from it, in the integer loop."""
        self._grids: dict[SSAValue, Grid] = {}
        """Of each carried tensor, by the real loop's argument."""

    def add(self, op: Operation) -> None:
        match op:
            case scf.ForOp():
                self._enter(op)
            case scf.YieldOp():
                self._leave(op)
            case tensor.ExtractSliceOp():
                self._take_part(op)
            case tensor.InsertSliceOp():
                pass  # The yield sees to it.
            case _ if isinstance(op.parent_op(), scf.ForOp):
                self._quantizer.build.insert(op.clone(self._indices))

    def _enter(self, loop: scf.ForOp) -> None:
        quantizer, samples, carried = self._quantizer, self._quantizer.samples, carried_by(loop)
        if samples is None:
            raise NeedsSamplesError
        whole = whole_in_loop(loop, quantizer.whole)
        quantizer.whole |= whole.intersection((*carried, *loop.results))
        for argument in carried:
            self._grids[argument] = self._carried_grid(loop, argument, samples)
        grids = [self._grids[each] for each in carried]
        initial = list(map(self._on_grid, loop.iter_args, grids))
        body = Block([scf.YieldOp()], arg_types=[loop.lb.type, *(each.type for each in initial)])
        bounds = [self._indices.get(each, each) for each in (loop.lb, loop.ub, loop.step)]
        quantizer.build.open_loop(scf.ForOp(bounds[0], bounds[1], bounds[2], initial, body))
        self._indices[loop.body.block.args[0]] = body.args[0]
        for real, stored, grid in zip(carried, body.args[1:], grids, strict=True):
            if not collecting_op(real):
                # The body is calibrated as if each step began from the exact state, rounded.
                quantizer.set_form(real, Quantized.on(grid, stored))
                samples[stored] = grid.nearest(samples[real])
                quantizer.records.input_names[real] = layer_of(loop) or loop.name

    def _carried_grid(self, loop: scf.ForOp, argument: BlockArgument, samples: Samples) -> Grid:
        quantizer, place = self._quantizer, argument.index - 1
        initial, result = loop.iter_args[place], loop.results[place]
        if argument in quantizer.whole:
            bits = max(_COUNT_BITS, quantizer.whole_grid(initial).bits)
            return Grid(1.0, 0, *integer_range(bits))
        if put := collecting_op(argument):
            grid = self._grid_for(samples[result], quantizer.bits_for_users(result))
            return self._offer(put.source, grid)
        seen = samples[argument].reshape(len(samples[result]), -1, *shape_of(argument))
        later = np.append(seen[:, 1:], samples[result])
        seen = (
            later
            if self._starts_far(argument, initial, later)
            else np.append(seen, samples[result])
        )
        # A state that is added to needs more bits, or its small changes would be lost.
        is_narrow = quantizer.flow.only_feeds_crossbars(argument)
        bits = quantizer.bits_for_users(argument) if is_narrow else quantizer.wide_bits
        self._offer(yield_of(loop).operands[place], grid := self._grid_for(seen, bits))
        return grid

    def _starts_far(self, state: SSAValue, initial: SSAValue, later: Stack) -> bool:
        """A running maximum starts far below all else; the grid's end serves as well for that."""
        if (known := constant_array(initial)) is None or (size := np.abs(known).max()) < LEAST_MASK:
            return False
        return self._quantizer.flow.is_compared(state) or size > _MOST_START_RATIO * reach_of(later)

    def _offer(self, value: SSAValue, grid: Grid) -> Grid:
        """To the layer that makes `value`. Gives the first offer of that width, which it takes."""
        while isinstance(value.owner, spat.ReshapePlanOp):
            value = value.owner.input
        return self._quantizer.carried_grids.setdefault((value, grid.bits), grid)

    def _grid_for(self, samples: Stack, bits: int) -> Grid:
        if bits < self._quantizer.wide_bits:
            return Grid.covering(*least_error_range(samples, bits, (-np.inf, np.inf)), bits)
        low, high = integer_range(bits)
        return Grid(HEADROOM * reach_of(samples) / high or 1.0, 0, low, high)

    def _on_grid(self, value: SSAValue, grid: Grid) -> SSAValue:
        quantizer = self._quantizer
        if (constant := constant_array(value)) is not None:
            return quantizer.build.constant(grid.nearest(constant), integer(grid.bits))
        return quantizer.rounded(value, quantizer.form(value), grid).stored

    def _take_part(self, op: tensor.ExtractSliceOp) -> None:
        """All steps take their parts from one grid."""
        quantizer = self._quantizer
        constant = constant_array(op.source)
        if constant is not None and not np.isfinite(constant).all():
            raise PimError("its constant holds NaN or infinity, for which there is no integer")
        if gives_whole_numbers(op, quantizer.whole):
            quantizer.whole.add(op.result)
        if constant is not None and op.result in quantizer.whole:
            sequence = quantizer.exact(op.source)
        else:
            sequence = quantizer.for_users(op.result, op.source)
        part = op.clone(self._indices | {op.source: sequence.stored})
        part_type = tensor_of(shape_of(op.result), element_of(sequence.stored))
        stored = Rewriter.replace_value_with_new_type(quantizer.build.plan(part), part_type)
        form = Quantized.of(stored, sequence.scale.item(), sequence.offset.item())
        quantizer.set_form(op.result, form)

    def _leave(self, ending: scf.YieldOp) -> None:
        quantizer, real_loop, loop = (
            self._quantizer,
            ending.parent_op(),
            self._quantizer.build.loops[-1],
        )
        assert isinstance(real_loop, scf.ForOp)
        handed_on: list[SSAValue] = []
        pairs = zip(carried_by(real_loop), carried_by(loop), ending.operands, strict=True)
        for real, stored, value in pairs:
            if put := collecting_op(real):
                part = self._on_grid(put.source, self._grids[real])
                new = quantizer.build.plan(
                    put.clone(self._indices | {put.source: part, real: stored})
                )
                handed_on.append(Rewriter.replace_value_with_new_type(new, stored.type))
            else:
                handed_on.append(self._on_grid(value, self._grids[real]))
        quantizer.build.close_loop(handed_on)
        results = zip(carried_by(real_loop), real_loop.results, loop.results, strict=True)
        for argument, real, stored in results:
            quantizer.set_form(real, form := Quantized.on(self._grids[argument], stored))
            if quantizer.flow.users[real]:  # These figures count the errors that add up over steps.
                quantizer.records.add_rounding(real, self._grids[argument], form, quantizer.samples)


def tensors_made_by(op: Operation) -> list[SSAValue]:
    """Those that have samples, which a collector has only once it is complete."""
    if isinstance(op, scf.ForOp):
        return [*op.results, *(each for each in carried_by(op) if not collecting_op(each))]
    return [] if isinstance(op, tensor.InsertSliceOp) else list(filter(is_data, op.results))


def tensors_read_at(op: Operation) -> list[SSAValue]:
    """Besides its operands. A yield rounds the collected parts, and then the whole loop is run."""
    if not isinstance(op, scf.YieldOp) or not isinstance(loop := op.parent_op(), scf.ForOp):
        return []
    puts = filter(None, map(collecting_op, carried_by(loop)))
    return [*captured_by(loop), *(put.source for put in puts)]
