"""The end of every window layer: adding up its parts and its bias, and writing its tiles.

Six input parts are added in a tree of two levels, each a batch, and the bias after that:

    (p0 + p1 + p2) + (p3 + p4 + p5) + bias
"""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.graph import Batch
from pimdsl.dialects import spatial
from pimdsl.ir.shapes import ceil_div, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.borders import border_bias_tile
from pimdsl.strategies.layer import Layer
from pimdsl.target.costs import Amount

FAN_IN = 4
"""The most partial results that one lane adds. More make a tree. Tuned."""
_ROUNDING = 1e-9
"""Keeps a logarithm or a root that is a whole number from being rounded up past it."""


def tree_levels(parts: Amount) -> Amount:
    return np.ceil(np.log(parts) / np.log(FAN_IN) - _ROUNDING)


def bias_tile(layer: Layer, lane: Batch, positions: int) -> SSAValue | None:
    """The bias of a lane's tile. Lanes are batch x row x tile x output part x summed part."""
    if layer.pads_in_bias and layer.padding:
        return border_bias_tile(layer, lane)
    if layer.bias is None:
        return None
    rows = layer.graph.constant(
        layer.by_output_part(layer.bias, positions), "bias", layer.sum_element
    )
    return lane.read(rows, [lane.at[3], 0], [1, shape_of(rows)[1]])


def zero_tile(layer: Layer, lane: Batch) -> SSAValue:
    return lane.filled(0, layer.mapping.tile * layer.part_outputs, element=layer.sum_element)


def finish_layer(
    layer: Layer, lane: Batch, value: SSAValue, groups: Ints, *, has_bias: bool = False
) -> SSAValue:
    """Ends the batch in which each lane has computed `value`, and gives the layer's result."""
    positions = size_of(value) // layer.part_outputs
    box = (1, positions // layer.mapping.tile, layer.mapping.tile, layer.part_outputs)
    shape = [count * size for count, size in zip(groups.shape, box, strict=False)]

    def corner(lane: Batch) -> list:
        return lane.corner((*box, 1))[:4]

    while (parts := groups.shape[-1]) > 1:
        lane.write(value, (parts, *shape), [lane.at[4], *corner(lane)], (1, *box))
        # The least fan-in that needs no more levels.
        fan_in = int(np.ceil(parts ** (1 / tree_levels(parts)) - _ROUNDING))
        groups = _adding_groups(groups, fan_in)
        partial = layer.graph.resized(lane.finish()[0], (groups.shape[-1] * fan_in, *shape))
        lane = layer.graph.batch(groups)
        value, *others = (
            lane.read(partial, [lane.at[4] * fan_in + member, *corner(lane)], (1, *box))
            for member in range(fan_in)
        )
        for other in others:
            value = lane(spatial.VAddOp(value, other))
    if not has_bias and (bias := bias_tile(layer, lane, positions)) is not None:
        value = lane(spatial.VAddOp(value, bias))
    lane.write(value, shape, corner(lane), box)
    return layer.graph.resized(lane.finish()[0], layer.geometry.result)


def _adding_groups(groups: Ints, fan_in: int) -> Ints:
    """The cores that made the parts take turns at adding them, so that they stay equally busy."""
    parts = groups.shape[-1]
    _, row, tile, _, node = np.indices((*groups.shape[:-1], ceil_div(parts, fan_in)))
    member = np.minimum(node * fan_in + (row + tile) % fan_in, parts - 1)
    return np.take_along_axis(groups, member, axis=-1)
