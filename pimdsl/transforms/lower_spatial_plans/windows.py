"""Convolutions, matrix products and pools, by the strategy that their mapping names."""

from typing import ClassVar

from xdsl.ir import SSAValue

from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp, PoolPlanOp
from pimdsl.dialects.spatial.layouts import CHANNELS_LAST, order_of
from pimdsl.errors import PimError
from pimdsl.target.costs import Costs
from pimdsl.transforms.building.graph import GraphEmitter
from pimdsl.transforms.lower_spatial_plans.lowering import (
    Lowering,
    constant_operand,
    mapping_of,
    physical,
)
from pimdsl.transforms.strategies import POOL, Context, Geometry, Layer, conv_strategy


class LowerProduct(Lowering[Conv2DPlanOp | GemmPlanOp]):
    """Emits a convolution or a matrix product."""

    PLAN: ClassVar = (Conv2DPlanOp, GemmPlanOp)

    def lower(self, op: Conv2DPlanOp | GemmPlanOp, graph: GraphEmitter) -> SSAValue:
        geometry, mapping = Geometry.of(op), mapping_of(op)
        strategy = conv_strategy(mapping.strategy)
        if refusal := strategy.refusal(geometry, Context(Costs(self.chip), Options())):
            raise PimError(f"{strategy.name} cannot apply: {refusal}")
        weight, order = constant_operand(op.weight, "weight"), CHANNELS_LAST
        if isinstance(op, GemmPlanOp):
            weight, order = weight.T[:, :, None, None], order_of(op.result)
        bias = None if op.bias is None else constant_operand(op.bias, "bias")
        image = graph.reshape(physical(graph, op.input, order), geometry.image)
        return strategy.lower(Layer(graph, self.chip, geometry, mapping, image, weight, bias))


class LowerPool(Lowering[PoolPlanOp]):
    """Emits a pool on the vector unit."""

    PLAN: ClassVar = PoolPlanOp

    def lower(self, op: PoolPlanOp, graph: GraphEmitter) -> SSAValue:
        image = physical(graph, op.input, CHANNELS_LAST)
        geometry, mapping = Geometry.of(op), mapping_of(op)
        return POOL.lower(Layer(graph, self.chip, geometry, mapping, image, reduction=op.kind.data))
