"""Taking a maximum before a requantisation, where that is quicker.

A requantisation with no negative multiplier keeps the order of its inputs, so it may as well follow
a max pool. After a 2x2 pool it has a quarter of the work. But the pool then receives and compares
whole sums, of three bytes rather than one.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.ir.elements import element_of, width_of
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.strategies import Geometry
from pimdsl.strategies.borders import tap_classes
from pimdsl.strategies.candidates import send_ns
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.followers import LONG_VECTOR, integer_ns

_TYPICAL_TILE = 4
"""Outputs in a lane, which is not chosen yet. Where windows overlap, so do the lanes' strips."""


def _commute(scaling: spatial.RequantizePlanOp, pool: spatial.PoolPlanOp) -> bool:
    constants = scaling.inputs[1:]
    keeps_order = not constants or np.asarray(constant_array(constants[0])).min() >= 0
    is_per_channel = all(shape_of(each)[2:] == (1, 1) for each in constants)
    # The pads must never win, since they would be requantised too.
    taps = (tap_classes(Geometry.of(pool), axis, 1)[0] for axis in (0, 1))
    ignores_pads = pool.pad_value is None and all(each.any(axis=-1).all() for each in taps)
    return bool(keeps_order) and is_per_channel and ignores_pads


def _pool_ns(pool: spatial.PoolPlanOp, costs: Costs) -> float:
    """For a long vector of its input: both ends of the transfer, and the comparisons."""
    (height, width), (down, across) = pool.window.kernel, pool.window.strides
    comparisons = (height - 1) / down + (width - 1) / (down * across)
    transfer_ns = 2 * send_ns(costs, LONG_VECTOR) + costs.local_write(LONG_VECTOR)
    halo = Geometry.of(pool).reach(_TYPICAL_TILE) / (_TYPICAL_TILE * across)
    return halo * (transfer_ns + comparisons * costs.vector(LONG_VECTOR, 2))


@dataclass
class PoolBeforeRequantizing(RewritePattern):
    """Swaps a requantisation with the max pool that is its only user, if that takes less time."""

    costs: Costs

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.PoolPlanOp, rewriter: PatternRewriter) -> None:
        scaling = op.input.owner
        if op.kind.data != spatial.Reduction.MAX or not op.input.has_one_use():
            return
        if not isinstance(scaling, spatial.RequantizePlanOp) or op.mapping or scaling.mapping:
            return
        if not _commute(scaling, op) or not self._pays(scaling, op):
            return
        sums, pooled = scaling.inputs[0], op.result.type
        assert isinstance(pooled, TensorType)
        pool = type(op).create(
            operands=[sums],
            result_types=[TensorType(element_of(sums), pooled.shape, pooled.encoding)],
            properties=op.properties,
            attributes=op.attributes,
        )
        later = type(scaling).create(
            operands=[pool.result, *scaling.inputs[1:]],
            result_types=[pooled],
            properties=scaling.properties,
            attributes=op.attributes,
        )
        pool.location = op.location
        rewriter.replace(op, [pool, later])
        rewriter.erase(scaling)

    def _pays(self, scaling: spatial.RequantizePlanOp, pool: spatial.PoolPlanOp) -> bool:
        wide, narrow = (self.costs.at(width_of(x)) for x in (scaling.inputs[0], scaling.result))
        spared = 1 - size_of(pool.result) / size_of(pool.input)
        saved_ns = spared * integer_ns(scaling, self.costs, LONG_VECTOR)
        return saved_ns > _pool_ns(pool, wide) - _pool_ns(pool, narrow)
