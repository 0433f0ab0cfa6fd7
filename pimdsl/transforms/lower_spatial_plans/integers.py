"""Requantisation and tables: pointwise plans that only integers have."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.analysis.requantization import Action, Step, requantization_steps
from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.widths import converted
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS
from pimdsl.errors import PimError
from pimdsl.ir.elements import element_of, integer
from pimdsl.ir.shapes import shape_of
from pimdsl.target.functions import Function
from pimdsl.transforms.lower_spatial_plans.pointwise import LowerTiles, Work


class LowerRequantize(LowerTiles[spatial.RequantizePlanOp]):
    """Emits the steps of a requantisation on each tile."""

    PLAN: ClassVar = spatial.RequantizePlanOp

    def work(
        self, op: spatial.RequantizePlanOp, graph: GraphEmitter, operands: list[SSAValue]
    ) -> tuple[list[SSAValue], Work]:
        values, *given = operands
        actions: list[Action] = [Action.MULTIPLY, Action.ADD]
        known = dict(zip(actions, map(constant_array, given), strict=False))
        known[Action.SHIFT] = np.full([1] * len(shape_of(values)), op.shift.value.data)
        steps = requantization_steps(op)
        # An instruction's operands have one width, so each constant takes that of its step.
        constants = {
            step.action: graph.constant(np.asarray(known[step.action]), element=integer(step.bits))
            for step in steps
            if step.action in known
        }

        def requantize(lane: Batch, tile: SSAValue, *constant_tiles: SSAValue) -> SSAValue:
            second_operands = dict(zip(constants, constant_tiles, strict=True))
            for step in steps:
                tile = _emit(op, step, lane, tile, second_operands.get(step.action))
            return tile

        return [values, *constants.values()], requantize


def _emit(
    op: spatial.RequantizePlanOp, step: Step, lane: Batch, tile: SSAValue, second: SSAValue | None
) -> SSAValue:
    element, (low, high) = integer(step.result_bits), op.limits
    match step.action:
        case Action.CONVERT:
            return converted(lane, tile, element)
        case Action.MULTIPLY:
            return lane(spatial.VMulOp(tile, second, element))
        case Action.ADD:
            return lane(spatial.VAddOp(tile, second))
        case Action.DROP_BYTES:
            return lane(spatial.DropBytesOp(tile, op.shift.value.data // 8, element))
        case Action.SHIFT:
            return lane(FUNCTION_OPS[Function.SHIFT_RIGHT](tile, second, element))
        case Action.CLAMP_LOW:
            return lane(spatial.AtLeastOp(tile, low, element))
        case Action.CLAMP_HIGH:
            return lane(spatial.AtMostOp(tile, high, element))


class LowerTable(LowerTiles[spatial.TablePlanOp]):
    """Every lane reads the whole table, which reaches each core once."""

    PLAN: ClassVar = spatial.TablePlanOp

    def work(
        self, op: spatial.TablePlanOp, graph: GraphEmitter, operands: list[SSAValue]
    ) -> tuple[list[SSAValue], Work]:
        table = graph.constant(op.entries, "table", element_of(op.result))

        def look_up(lane: Batch, tile: SSAValue) -> SSAValue:
            return lane(spatial.TableOp(tile, lane.read(table, [0], shape_of(table))))

        return operands, look_up


class RefuseQuantize(LowerTiles[spatial.QuantizePlanOp]):
    """Only integers can carry out a model's own quantiser as one step."""

    PLAN: ClassVar = spatial.QuantizePlanOp

    def work(
        self, op: spatial.QuantizePlanOp, graph: GraphEmitter, operands: list[SSAValue]
    ) -> tuple[list[SSAValue], Work]:
        raise PimError("it is for integer values; use --values integer, or run spatial-quantize")
