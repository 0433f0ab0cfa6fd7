"""The bias of a strategy that skips the pads, where those hold a zero point rather than 0.

With the taps a, b, c along a row and pads that hold z, the outputs at either end lack a product:

    y0 = [a z] + b x0 + c x1        y1 = a x0 + b x1 + c x2        y2 = a x1 + b x2 + [c z]

Those are constants, so they join the bias. Rows whose taps fall on the same pads share one bias,
and so do tiles. Most layers have three classes of each: the first, the inner ones and the last.
"""

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from pimdsl.building.graph import Batch
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.layer import Geometry, Layer


def tap_classes(geometry: Geometry, axis: int, tile: int) -> tuple[NDArray[np.bool_], Ints]:
    """Along one axis: classes x positions of a tile x taps, true where a tap is on the image, and
    the class of each tile."""
    window, outputs = geometry.window, geometry.result[1 + axis]
    positions = np.arange(0, outputs, tile)[:, None, None] + np.arange(tile)[:, None]
    taps = np.arange(window.kernel[axis]) * window.dilations[axis] - window.pads[axis]
    pixels = positions * window.strides[axis] + taps
    on_image = (pixels >= 0) & (pixels < geometry.image[1 + axis])
    classes, class_of_tile = np.unique(on_image, axis=0, return_inverse=True)
    return classes, class_of_tile.ravel()


def border_bias_tile(layer: Layer, lane: Batch) -> SSAValue:
    """The bias of a lane's tile, with the products of the pads that its windows cover."""
    assert layer.weight is not None
    geometry, tile, parts = layer.geometry, layer.mapping.tile, layer.mapping.output_parts
    rows, class_of_row = tap_classes(geometry, 0, 1)
    tiles, class_of_tile = tap_classes(geometry, 1, tile)
    tap_sums = layer.weight.sum(axis=1, dtype=np.int64)
    # Row classes x tile classes x positions x outputs.
    on_image = np.einsum("rh,tpw,ohw->rtpo", rows[:, 0], tiles, tap_sums, optimize=True)
    biases = int(layer.padding) * (tap_sums.sum(axis=(1, 2)) - on_image)
    if layer.bias is not None:
        biases += layer.bias
    size = tile * layer.part_outputs
    by_part = layer.by_output_part(biases, 1).reshape(parts, len(rows), len(tiles), size)
    constant = layer.graph.constant(by_part, "bias", layer.sum_element)
    _, row, column, part, *_ = lane.at
    corner = [part, *lane.lookup(row, class_of_row), *lane.lookup(column, class_of_tile), 0]
    return lane.read(constant, corner, [1, 1, 1, size])
