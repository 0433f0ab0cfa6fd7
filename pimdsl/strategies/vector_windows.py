"""Layers whose channels do not mix, on the vector unit: pools and depthwise convolutions.

With a stride of 1, a tap is the whole strip, shifted. So one instruction serves many positions:

    y0 y1 y2 = max(x0 x1 x2, x1 x2 x3)

Under a larger stride the pixels of a tap lie apart, and each position takes its own instructions.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import Attribute, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch
from pimdsl.building.linear import Linear
from pimdsl.building.widths import converted
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial import Reduction
from pimdsl.errors import PimError
from pimdsl.ir.elements import bits_per_element, element_of
from pimdsl.ir.shapes import shape_of
from pimdsl.strategies.candidates import Candidates, Context
from pimdsl.strategies.estimates import LaneCost, estimate_layer
from pimdsl.strategies.input_stationary import InputStationary
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.partitions import Partitions
from pimdsl.strategies.strategy import Strategy
from pimdsl.strategies.sums import bias_tile, finish_layer, zero_tile


def _partitions(geometry: Geometry, context: Context, packs: list[int]) -> Partitions:
    parts = Partitions.of(geometry, context, packs)
    return parts.where(parts.input_parts == 1)


def _read_rows(layer: Layer, element: Attribute) -> tuple[Batch, list[SSAValue]]:
    """Begins the layer's batch, with a strip of `element`s for each tap of the kernel's height."""
    window, mapping = layer.geometry.window, layer.mapping
    if mapping.parts != mapping.output_parts:
        raise PimError("channels that do not mix can only be cut into output_parts")
    source = layer.padded_input()
    lane = layer.graph.batch(layer.groups())
    image, row, tile, part, _ = lane.at
    left = tile * (mapping.tile * window.strides[1])
    (channel,) = lane.lookup(part, layer.first_inputs)
    sizes = (1, 1, layer.geometry.reach(mapping.tile), layer.part_inputs)
    tops = (row * window.strides[0] + tap * window.dilations[0] for tap in range(window.kernel[0]))
    strips = (lane.read(source, [image, top, left, channel], sizes) for top in tops)
    return lane, [converted(lane, strip, element) for strip in strips]


@dataclass(frozen=True)
class Pool(Strategy):
    """Combines whole rows first, and then the pixels of each window."""

    takes_integers = True

    name: str = "pool"

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        parts, costs, window = _partitions(geometry, context, [1]), context.sums, geometry.window
        strip = geometry.reach(parts.tile) * parts.inputs
        down_ns = (window.kernel[0] - 1) * costs.vector(strip, 2)
        vectors = 1 if window.strides[1] == 1 else parts.tile
        # A kernel that is one pixel wide combines nothing, but still moves its pixels once.
        passes = max(window.kernel[1] - 1, 1)
        across_ns = vectors * (costs.vector(parts.tile * parts.inputs // vectors, 2) * passes)
        lane = LaneCost(down_ns + across_ns, scratch_bytes=strip * costs.element_bytes)
        return estimate_layer(parts, context, lane, strategy=self.name)

    def lower(self, layer: Layer) -> SSAValue:
        window, tile, channels = layer.geometry.window, layer.mapping.tile, layer.part_inputs
        combine = spatial.VMaxOp if layer.reduction == Reduction.MAX else spatial.VAddOp
        lane, (row, *others) = _read_rows(layer, layer.sum_element)
        for other in others:
            row = lane(combine(row, other))
        vectors = 1 if window.strides[1] == 1 else tile
        size = tile * channels // vectors

        def across(emit: Emitter, vector: Linear) -> SSAValue:
            def pixel(emit: Emitter, tap: Linear | int) -> SSAValue:
                start = vector * window.strides[1] + tap * window.dilations[1]
                return emit.slice(row, start * channels, size)

            if window.kernel[1] == 1:
                return pixel(emit, 0)
            pair = emit(combine(pixel(emit, 0), pixel(emit, 1)))
            return emit.loop(
                (2, window.kernel[1]), pair, lambda e, t, x: e(combine(x, pixel(e, t)))
            )

        value = lane.assemble(vectors, size, across)
        if layer.reduction == Reduction.MEAN:
            scale = layer.graph.constant(np.full(tile * channels, 1 / layer.geometry.taps))
            value = lane(spatial.VMulOp(value, lane.read(scale, [0], shape_of(scale))))
        return finish_layer(layer, lane, value, layer.groups())


@dataclass(frozen=True)
class Depthwise(Strategy):
    """A product and a sum for each tap, or several channels sharing a crossbar."""

    takes_integers = True

    name: str = "depthwise"

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        inputs = geometry.channels // geometry.group
        return None if inputs == 1 else f"each group has {inputs} input channels, not one"

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        found = []
        if geometry.outputs == geometry.channels:
            found.append(self._on_vector_unit(geometry, context))
        # Under `auto`, input-stationary offers the mappings on crossbars under its own name.
        if context.options.conv_lowering == self.name or not found:
            found.append(DEPTHWISE_ON_CROSSBARS.candidates(geometry, context))
        return Candidates.joined(found)

    def _on_vector_unit(self, geometry: Geometry, context: Context) -> Candidates:
        inputs, sums, taps = context.inputs, context.sums, geometry.taps
        packs = [1, 2, 4, 8, 16] if geometry.window.strides[1] == 1 else [1]
        parts = _partitions(geometry, context, packs)
        size = parts.pack * parts.outputs
        tap_ns = context.products.vector(size, 2) + sums.vector(size, 2)
        bias_ns = sums.copy(parts.tile_outputs)
        # A group loads the weights once for all its lanes, repeated for each position of a pack.
        weights_ns = inputs.load(taps * size) * parts.replicas / geometry.rows
        lane = LaneCost(
            compute_ns=taps * parts.tile // parts.pack * tap_ns + bias_ns + weights_ns,
            scratch_bytes=taps * size * inputs.element_bytes + size * sums.element_bytes,
        )
        return estimate_layer(parts, context, lane, strategy=self.name)

    def lower(self, layer: Layer) -> SSAValue:
        geometry, mapping, window = layer.geometry, layer.mapping, layer.geometry.window
        if geometry.channels != geometry.outputs:
            raise PimError("the vector unit needs one output channel for each input channel")
        if mapping.tile % mapping.pack or (mapping.pack > 1 and window.strides[1] > 1):
            raise PimError("the mapping's pack must divide its tile, and be 1 under a stride")
        assert layer.weight is not None
        # Both operands of a vector instruction have one width.
        factors = element_of(layer.input), layer.weight_element
        element = max(factors, key=lambda each: bits_per_element(each, layer.chip))
        lane, strips = _read_rows(layer, element)
        channels, width = layer.part_outputs, window.kernel[1]
        size = mapping.pack * channels
        all_taps = layer.by_output_part(layer.weight.reshape(geometry.outputs, -1).T, mapping.pack)
        constant = layer.graph.constant(all_taps, "taps", element)
        weights = lane.read(constant, [lane.at[3], 0], [1, all_taps.shape[1]])

        def add_taps(emit: Emitter, index: Linear, total: SSAValue) -> SSAValue:
            vector, tap = emit.coordinates(index, (mapping.tile // mapping.pack, width))
            start = vector * (mapping.pack * window.strides[1]) + tap * window.dilations[1]
            part = emit.slice(total, vector * size, size)
            for row, strip in enumerate(strips):
                weight = emit.slice(weights, (tap + row * width) * size, size)
                pixels = emit.slice(strip, start * channels, size)
                product = emit(spatial.VMulOp(pixels, weight, layer.sum_element))
                part = emit(spatial.VAddOp(part, product))
            return emit.put(total, vector * size, part)

        total = bias_tile(layer, lane, mapping.tile) or zero_tile(layer, lane)
        total = lane.loop(mapping.tile // mapping.pack * width, total, add_taps)
        return finish_layer(layer, lane, total, layer.groups(), has_bias=True)


DEPTHWISE_ON_CROSSBARS = InputStationary("depthwise-crossbars", automatic=False)
