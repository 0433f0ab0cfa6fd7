"""The integer forms of the network's inputs and outputs, which the host converts."""

from dataclasses import replace

import numpy as np
from xdsl.ir import Block, SSAValue

from pimdsl.dialects.pim.module import PortInfo
from pimdsl.ir.elements import integer
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.target.scaling import Scaling
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, is_whole
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer

_MOST_SCALES = 4096
"""That an output lists in the manifest. One with more is put on a single grid."""

_MOST_OUTPUT_BITS = 32

_FINE_INPUT_BITS = 24
"""Of an input that the model scales before it quantises it. As fine as a float32, so that only the
model's own rounding counts."""


def _integers_of(dtype: str) -> Grid:
    limits = np.iinfo(dtype)
    return Grid.signed(1.0, 0, int(limits.min), int(limits.max))


def _scaling(form: Quantized, port: PortInfo) -> Scaling:
    zero = np.rint(form.zero) if is_whole(form.zero) else form.zero
    # Plans give a scalar the shape [1].
    return Scaling.of(*(each if port.shape else each.item() for each in (form.scale, zero)))


def quantize_input(quantizer: Quantizer, value: SSAValue, port: PortInfo) -> PortInfo:
    """Adds an integer argument to the function, to stand in for a real one."""
    is_real = port.dtype == PortInfo.dtype
    if port.range is not None:
        grid = Grid.signed(1.0, 0, *port.range)
    elif port.dtype in ("int64", "uint64"):  # Any product would need more than 64 bits.
        port = replace(port, limit=port.limit or int(np.iinfo(np.int32).max))
        grid = _integers_of("int32")
    elif not is_real:
        grid = _integers_of(port.dtype)
    elif (stated := quantizer.flow.stated_grid_of(value)) is not None:
        grid = stated
    elif (limits := quantizer.flow.stated_range_of(value)) is not None:
        grid = Grid.covering(*limits, _FINE_INPUT_BITS)
    elif quantizer.flow.users[value]:
        grid = quantizer.grid_for(value, quantizer.chip.activation_bits, (-np.inf, np.inf), True)
    else:
        grid = Grid.covering(0, 0, quantizer.chip.activation_bits)
    assert isinstance(block := value.owner, Block)
    argument = block.insert_arg(tensor_of(shape_of(value), integer(grid.bits)), len(block.args))
    argument.name_hint = value.name_hint
    # An int32 may be anything, though it is seldom more than a few thousand.
    form = replace(
        Quantized.on(grid, argument), is_loose=not is_real and grid.bits > quantizer.wide_bits
    )
    quantizer.forms[value] = form
    if quantizer.samples is not None:
        quantizer.samples[argument] = grid.nearest(quantizer.samples[value])
    quantizer.records.input_names[value] = port.name
    if quantizer.flow.users[value]:
        quantizer.records.add_rounding(value, grid, form, quantizer.samples)
    return replace(port, scaling=_scaling(form, port))


def quantize_output(
    quantizer: Quantizer, value: SSAValue, port: PortInfo
) -> tuple[SSAValue, PortInfo]:
    """The host scales each channel anyway, so the sums of a last layer leave the chip unrounded."""
    form = quantizer.form(value)
    if port.dtype != PortInfo.dtype:
        form = quantizer.build.requantized(form, _integers_of(port.dtype), STATED.steps)
    elif (
        form.is_clamped
        or not form.scale.all()
        or max(form.scale.size, form.offset.size) > _MOST_SCALES
        or quantizer.build.bounds(form.stored).bits > _MOST_OUTPUT_BITS
    ):
        form = quantizer.wide(value)
    quantizer.records.add_output(value, form, quantizer.samples)
    return form.stored, replace(port, scaling=_scaling(form, port))
