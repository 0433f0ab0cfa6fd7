"""The integer form of an embedding: exact indices, and a table that is rounded when compiling."""

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.errors import PimError
from pimdsl.ir.shapes import shape_of
from pimdsl.target.isa import REGISTER_BITS
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer
from pimdsl.transforms.spatial_quantize.weights import quantize_weights


def embedding(quantizer: Quantizer, op: spat.EmbeddingPlanOp) -> Quantized:
    if (constant := constant_array(op.table)) is None:
        table = quantizer.for_users(op.result, op.table)
    else:
        table = _constant_table(quantizer, constant)
    indices = _whole_indices(quantizer, op.indices, shape_of(op.table)[0])
    rows = table.with_stored(quantizer.build.plan(spat.EmbeddingPlanOp(indices, table.stored)))
    if constant is not None and (grid := quantizer.own_grid(rows, quantizer.wide_bits)):
        quantizer.records.add_rounding(op.result, grid, rows, quantizer.samples)
    return rows


def holds_indices(quantizer: Quantizer, value: SSAValue) -> bool:
    """Whether an input of floats is whole numbers that become indices, as Keras exports tokens."""
    if value not in quantizer.flow.before_index:
        return False
    stack = np.zeros(1) if quantizer.samples is None else quantizer.samples[value]
    return bool((stack == np.rint(stack)).all())


def _whole_indices(quantizer: Quantizer, indices: SSAValue, rows: int) -> SSAValue:
    """The clamp leaves one step beyond each end, so that an index outside the table stays so."""
    grid = Grid(1.0, 0, -rows - 1, rows)
    return quantizer.build.requantized(quantizer.form(indices), grid, STATED.steps).stored


def _constant_table(quantizer: Quantizer, table: NDArray[np.float32]) -> Quantized:
    """No crossbar holds it, so it is as wide as the vector unit's tensors, unless it has a grid."""
    if not np.isfinite(table).all():
        raise PimError("its table holds NaN or infinity, for which there is no integer")
    # Whole numbers are those of a quantised model, or further indices.
    steps, scale = table, 1.0
    if (table != np.rint(table)).any() or np.abs(table).max() >= 2.0**REGISTER_BITS:
        as_one_channel = quantize_weights(table.reshape(1, -1), quantizer.wide_bits)
        steps, scale = as_one_channel.total.reshape(table.shape), as_one_channel.scale.item()
    grid = Grid.signed(scale, 0, min(int(steps.min()), 0), max(int(steps.max()), 0))
    stored = steps.astype(np.int64) + int(grid.zero)
    return Quantized.on(grid, quantizer.build.constant(stored))
