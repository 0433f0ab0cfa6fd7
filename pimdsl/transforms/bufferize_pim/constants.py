"""The buffers that hold a function's constants."""

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import ValuesAttr, constant_array
from pimdsl.dialects.pim.cores import Space
from pimdsl.ir.shapes import Shape, shape_of


class Constants:
    """Makes each constant a buffer at the start of the function, once for each memory space."""

    def __init__(self, function: FuncOp):
        self._block = function.body.block
        self._buffers: dict[tuple[ValuesAttr, Shape, Space], SSAValue] = {}

    def buffer(self, constant: SSAValue, space: Space) -> SSAValue:
        values = constant.owner.value if isinstance(constant.owner, pim.ConstantOp) else None
        if not isinstance(values, ValuesAttr):
            values = ValuesAttr.from_array(np.asarray(constant_array(constant)))
        return self._holding(values, shape_of(constant), space)

    def scalar(self, value: float) -> SSAValue:
        return self._holding(ValuesAttr.from_array(value), (1,), Space.HOST)

    def _holding(self, values: ValuesAttr, shape: Shape, space: Space) -> SSAValue:
        if (key := (values, shape, space)) not in self._buffers:
            op = pim.ConstantOp(values, space.memref(shape))
            op.result.name_hint = "weights" if space == Space.CROSSBAR else "constant"
            Rewriter.insert_op(op, InsertPoint.at_start(self._block))
            self._buffers[key] = op.result
        return self._buffers[key]
