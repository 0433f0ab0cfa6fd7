"""Comparisons, choices and rounding."""

from xdsl.ir import SSAValue

from pimdsl.building import logic
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx


def _argmax(build: PlanBuilder, op: onnx.ArgMaxOp, x: SSAValue) -> SSAValue:
    return logic.argmax(build, x, op.front_axis(), bool(op.select_last_index.value.data))


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.RoundOp: lambda build, _, x: logic.nearest(build, x),
    onnx.FloorOp: lambda build, _, x: logic.floor(build, x),
    onnx.FloorDivOp: lambda build, _, x, y: logic.floor_division(build, x, y)[0],
    onnx.ModOp: lambda build, _, x, y: logic.floor_division(build, x, y)[1],
    onnx.EqualOp: lambda build, _, x, y: logic.equal(build, x, y),
    onnx.LessOp: lambda build, _, x, y: logic.less(build, x, y),
    onnx.WhereOp: lambda build, _, condition, x, y: logic.select(build, condition, x, y),
    onnx.ArgMaxOp: _argmax,
}
