"""Convolutions, matrix products and pools, by the strategy that their mapping names."""

from dataclasses import replace
from typing import ClassVar

from xdsl.ir import SSAValue

from pimdsl.building.graph import GraphEmitter
from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp, Mapping, PoolPlanOp
from pimdsl.dialects.spatial.layouts import CHANNELS_LAST, order_of
from pimdsl.errors import PimError
from pimdsl.ir.elements import element_of
from pimdsl.strategies import POOL, Context, Geometry, Layer, conv_strategies
from pimdsl.strategies.partitions import MOST_PACKED
from pimdsl.strategies.strategy import refusal_for
from pimdsl.target.costs import Costs
from pimdsl.transforms.lower_spatial_plans.lowering import (
    Lowering,
    constant_operand,
    mapping_of,
    physical,
)


def _require_work_for_all(mapping: Mapping, geometry: Geometry) -> None:
    """Refuses counts beyond what the layer can use, before memory is taken for them."""
    # A tile may reach past its row, so that it is a whole number of packs.
    tile = geometry.width + max(geometry.width, MOST_PACKED)
    limits = {
        "replicas": geometry.width,
        "row_replicas": geometry.rows,
        "tile": tile,
        "pack": geometry.reach(tile) + geometry.window.strides[1],
        "input_parts": geometry.channels,
        "patch_parts": geometry.window.kernel[0] * geometry.reach(mapping.pack) * geometry.channels,
        "output_parts": geometry.outputs,
        "loaders": mapping.groups,
    }
    for name, most in limits.items():
        if (count := getattr(mapping, name)) > most:
            raise PimError(
                f"the mapping's {name} is {count}, and this layer can use at most {most}"
            )


class LowerProduct(Lowering[Conv2DPlanOp | GemmPlanOp]):
    """Emits a convolution or a matrix product."""

    PLAN: ClassVar = (Conv2DPlanOp, GemmPlanOp)

    def lower(self, op: Conv2DPlanOp | GemmPlanOp, graph: GraphEmitter) -> SSAValue:
        geometry, mapping = Geometry.of(op), mapping_of(op, conv_strategies())
        strategy = conv_strategies()[mapping.strategy]
        _require_work_for_all(mapping, geometry)
        if refusal := refusal_for(strategy, op, Context(Costs(self.chip), Options())):
            raise PimError(f"{strategy.name} cannot apply: {refusal}")
        weight, order = constant_operand(op.weight, "weight"), CHANNELS_LAST
        if isinstance(op, GemmPlanOp):
            weight, order = weight.T[:, :, None, None], order_of(op.result)
        bias = None if op.bias is None else constant_operand(op.bias, "bias")
        image = graph.reshape(physical(graph, op.input, order), geometry.image)
        padding = op.padding if isinstance(op, Conv2DPlanOp) else 0
        layer = Layer(graph, self.chip, geometry, mapping, image, weight, bias, padding=padding)
        weights, sums = element_of(op.weight), element_of(op.result)
        return strategy.lower(replace(layer, weight_element=weights, sum_element=sums))


class LowerPool(Lowering[PoolPlanOp]):
    """Emits a pool on the vector unit."""

    PLAN: ClassVar = PoolPlanOp

    def lower(self, op: PoolPlanOp, graph: GraphEmitter) -> SSAValue:
        image = physical(graph, op.input, CHANNELS_LAST)
        geometry, mapping = Geometry.of(op), mapping_of(op, [POOL.name])
        _require_work_for_all(mapping, geometry)
        layer = Layer(graph, self.chip, geometry, mapping, image, reduction=op.kind.data)
        return POOL.lower(replace(layer, sum_element=element_of(op.result), padding=op.padding))
