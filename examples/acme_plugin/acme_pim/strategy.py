"""A strategy for 1x1 convolutions: a lane takes a row, and calls a crossbar for each pixel."""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.builders import Emitter, Linear
from pimdsl.dialects import spatial
from pimdsl.transforms.strategies import Candidates, Context, Geometry, Layer, Strategy


class Pixelwise(Strategy):
    name = "pixelwise"
    automatic = False

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        chip = context.chip
        if geometry.window != spatial.Window((1, 1)) or geometry.group != 1:
            return "it takes only 1x1 kernels, without strides, pads or groups"
        if geometry.channels > chip.crossbar_rows or geometry.outputs > chip.crossbar_columns:
            return "the weights must fit one crossbar"
        return None

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        """Any number of copies of the layer, which take turns at its rows."""
        costs, copies = context.costs, np.arange(1, min(geometry.rows, context.chip.cores) + 1)
        taken, given = geometry.width * geometry.channels, geometry.width * geometry.outputs
        pixel = costs.mvmul(1) + costs.vector(geometry.outputs, 2)
        row = context.receive(taken) + geometry.width * pixel + context.send(given)
        return Candidates.of(
            strategy=self.name,
            tile=geometry.width,
            row_replicas=copies,
            busy=row * np.ceil(geometry.rows / copies),
            step=row,
            crossbars=1,
            memory=2 * (taken + given),
            energy=geometry.rows * costs.flits(taken + given) * costs.flit_energy,
        )

    def lower(self, layer: Layer) -> SSAValue:
        assert layer.weight is not None
        batch, height, width, channels = layer.geometry.image
        outputs = layer.geometry.outputs
        bias = layer.graph.constant(np.zeros(outputs) if layer.bias is None else layer.bias)
        lane = layer.graph.batch(layer.groups().reshape(batch, height, 1, 1))
        row = lane.read(layer.input, lane.at, [1, 1, width, channels])
        offsets = lane.read(bias, [0], [outputs])
        matrix = lane.bank([layer.weight[:, :, 0, 0].T])(lane, 0)

        def pixel(emit: Emitter, x: Linear) -> SSAValue:
            product = emit(spatial.VmmOp(emit.slice(row, x * channels, channels), matrix))
            return emit(spatial.VAddOp(product, offsets))

        lane.write_tile(lane.assemble(width, outputs, pixel), [1, 1, width, outputs])
        return lane.finish()[0]


PIXELWISE = Pixelwise()
