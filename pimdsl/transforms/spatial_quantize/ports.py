"""The integer forms of the network's inputs and outputs, which the host converts."""

import warnings
from dataclasses import replace

import numpy as np
from xdsl.ir import Block, SSAValue

from pimdsl.building.logic import function_of
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.embeddings import MOST_ROWS
from pimdsl.dialects.pim.module import PortInfo
from pimdsl.dialects.spatial import Function
from pimdsl.errors import PimNote
from pimdsl.ir.elements import integer
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.target.integers import bytes_for
from pimdsl.target.scaling import Scaling
from pimdsl.transforms.spatial_quantize.embeddings import holds_indices
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, is_whole
from pimdsl.transforms.spatial_quantize.quantizer import STATED, NeedsSamplesError, Quantizer
from pimdsl.transforms.spatial_quantize.rearranging import View
from pimdsl.transforms.spatial_quantize.wholeness import is_whole_constant

_MOST_SCALES = 4096
"""That an output lists in the manifest. One with more is put on a single grid."""

_MOST_OUTPUT_BITS = 32

_LEAST_OUTPUT_DB = 10
"""Below this, an output's error is a third of its size or more."""

_FINE_INPUT_BITS = 24
"""Of an input that the model scales before it quantises it. As fine as a float32, so that only the
model's own rounding counts."""


_NARROWED = {"int64": "int32", "uint64": "uint32"}
"""An input has no more than 32 bits, and the host refuses a value beyond them."""

QUANTIZED_DTYPES = ("int8", "uint8", "int32")
"""An output of such a type is taken for that of a quantised model."""


_AFFINE = (Function.ADD, Function.SUB, Function.MUL)
_WITH_OWN_RANGE = (spat.QuantizePlanOp, spat.EmbeddingPlanOp)


def _note(text: str) -> None:
    warnings.warn(text, PimNote, stacklevel=2)


def _integers_of(dtype: str) -> Grid:
    limits = np.iinfo(dtype)
    return Grid.signed(1.0, 0, int(limits.min), int(limits.max))


def _is_open(port: PortInfo) -> bool:
    """Whether its type is far wider than its values are likely to be."""
    return port.range is None and np.dtype(port.dtype).itemsize > 2


def _with_range(quantizer: Quantizer, value: SSAValue, port: PortInfo) -> PortInfo:
    """A wide input whose samples are all 0 or 1 is a mask, and the host holds it to that."""
    samples = quantizer.samples
    if not _is_open(port) or samples is None or not np.isin(samples[value], (0, 1)).all():
        return port
    _note(f"the samples of {port.name!r} hold only 0 and 1, so the program takes nothing else")
    return replace(port, range=(0, 1))


def _is_rounded_later(quantizer: Quantizer, argument: SSAValue, whole: set[SSAValue]) -> bool:
    """Whether its whole numbers become real ones that need a grid, which the model does not state.

    With no samples that grid would span all that the type holds, and small values would become 0.
    """
    flow, waiting, seen = quantizer.flow, [argument], {argument}
    while waiting:
        for op in flow.users[waiting.pop()]:
            if not op.results or (result := op.results[0]) in seen:
                continue
            seen.add(result)
            has_own_range = function_of(op) == Function.SIGN or isinstance(op, _WITH_OWN_RANGE)
            has_own_range |= flow.is_curve(result) or flow.stated_range_of(result) is not None
            if has_own_range or flow.stated_grid_of(result) or result in quantizer.masked:
                continue
            is_affine = function_of(op) in _AFFINE and any(map(is_constant, op.operands))
            if not (result in whole or is_affine or isinstance(op, View) or flow.is_comparison(op)):
                return True
            waiting.append(result)
    return False


def _admitted(port: PortInfo) -> tuple[int, int]:
    """The least and the greatest value of an input of whole numbers."""
    if port.dtype == "bool":
        return 0, 1
    held = np.iinfo(_NARROWED.get(port.dtype, port.dtype))
    low, high = port.range or (int(held.min), int(held.max))
    return (max(low, -port.limit), min(high, port.limit)) if port.limit else (low, high)


def _scaling(form: Quantized, port: PortInfo) -> Scaling:
    zero = np.rint(form.zero) if is_whole(form.zero) else form.zero
    # Plans give a scalar the shape [1].
    return Scaling.of(*(each if port.shape else each.item() for each in (form.scale, zero)))


def quantize_input(
    quantizer: Quantizer, value: SSAValue, port: PortInfo, whole: set[SSAValue]
) -> PortInfo:
    """Adds an integer argument to the function, to stand in for a real one.

    `whole` has all the function's tensors of whole numbers.
    """
    is_real = port.dtype == PortInfo.dtype
    if not is_real:
        port = _with_range(quantizer, value, port)
        is_unknown = port.range is None and quantizer.samples is None
        is_wide = np.dtype(port.dtype).itemsize > 1
        if is_unknown and is_wide and _is_rounded_later(quantizer, value, whole):
            if _is_open(port):
                raise NeedsSamplesError
            cause = f"input {port.name!r} is rounded as if it took all that {port.dtype} holds"
            _note(f"{cause}; if its values are smaller, give --calibration")
        low, high = _admitted(port)
        # A zero point costs an instruction, and is worth that only if it saves a byte.
        plain, shifted = Grid(1.0, 0, low, high), Grid.signed(1.0, 0, low, high)
        grid = shifted if bytes_for(shifted.bits) < bytes_for(plain.bits) else plain
        quantizer.whole.add(value)
    elif holds_indices(quantizer, value):
        grid = Grid(1.0, 0, -MOST_ROWS - 1, MOST_ROWS)
        quantizer.whole.add(value)
        if quantizer.samples is None:
            cause = f"input {port.name!r} leads to an index, so it is rounded to whole numbers"
            _note(f"{cause}; if it holds others, give --calibration")
    elif (stated := quantizer.flow.stated_grid_of(value)) is not None:
        grid = stated
    elif (limits := quantizer.flow.stated_range_of(value)) is not None:
        grid = Grid.covering(*limits, _FINE_INPUT_BITS)
    elif quantizer.flow.users[value]:
        grid = quantizer.grid_for(value, quantizer.chip.activation_bits, (-np.inf, np.inf), True)
        if quantizer.samples is not None and not quantizer.samples[value].any():
            cause = f"the samples of {port.name!r} are all 0, which tells no range"
            _note(f"{cause}; give typical ones, or fix the input with --constant")
    else:
        grid = Grid.covering(0, 0, quantizer.chip.activation_bits)
    assert isinstance(block := value.owner, Block)
    argument = block.insert_arg(tensor_of(shape_of(value), integer(grid.bits)), len(block.args))
    argument.name_hint = value.name_hint
    # An int32 may be anything, though it is seldom more than a few thousand.
    form = replace(
        Quantized.on(grid, argument), is_loose=not is_real and grid.bits > quantizer.wide_bits
    )
    if not is_real and _admitted(port) == (0, 1):
        form = form.clamped(0, 1)  # The narrowest type has four values.
    quantizer.set_form(value, form)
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
    form, is_exact = quantizer.form(value), value in quantizer.whole or is_whole_constant(value)
    if port.dtype not in (PortInfo.dtype, *QUANTIZED_DTYPES) and not is_exact:
        cause = f"output {port.name!r} comes from products that are rounded to the chip's widths"
        _note(f"{cause}, so its integers may be off")
    # Without samples or a model's own scales, nothing tells a range to round a wide output to.
    keeps_width = is_exact or (quantizer.samples is None and not quantizer.is_stated)
    if port.dtype in QUANTIZED_DTYPES and not is_constant(value):
        form = quantizer.build.requantized(form, _integers_of(port.dtype), STATED.steps)
    elif port.dtype != PortInfo.dtype or (value in quantizer.whole and form.is_clamped):
        form = quantizer.exact(value)
    elif (
        form.is_clamped
        or not form.scale.all()
        or max(form.scale.size, form.offset.size) > _MOST_SCALES
        or (quantizer.build.bounds(form.stored).bits > _MOST_OUTPUT_BITS and not keeps_width)
    ):
        form = quantizer.wide(value)
    if quantizer.samples is not None:
        decibels = quantizer.records.add_output(value, form, quantizer.samples)
        if decibels < _LEAST_OUTPUT_DB and port.dtype == PortInfo.dtype:
            cause = f"output {port.name!r} is only {decibels:.1f} dB above its error on the samples"
            _note(f"{cause}; `pimdsl compile --reports quantization` shows which layer loses most")
    return form.stored, replace(port, scaling=_scaling(form, port))
