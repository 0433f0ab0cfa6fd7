"""The calibration samples, on their way through the real network and the integer one."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import Interpreter
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects.pim.constants import constant_array
from pimdsl.interpreters.plans import PlanFunctions

Stack = NDArray[Any]
"""A tensor's value for each sample, along one more leading axis."""


class Samples:
    def __init__(self, count: int):
        self.count = count
        self._stacks: dict[SSAValue, Stack] = {}
        self._interpreter = Interpreter(ModuleOp([]))
        self._interpreter.register_implementations(PlanFunctions())

    def __setitem__(self, value: SSAValue, stack: Stack) -> None:
        self._stacks[value] = stack

    def __getitem__(self, value: SSAValue) -> Stack:
        """Runs the plans behind a value, back to those whose results are still held."""
        if (constant := constant_array(value)) is not None:
            return np.broadcast_to(constant, (self.count, *constant.shape))
        if value not in self._stacks:
            op = value.owner
            assert isinstance(op, Operation)
            operands = zip(*(self[each] for each in op.operands), strict=True)
            results = [self._interpreter.run_op(op, sample)[0] for sample in operands]
            self._stacks[value] = np.stack(results)
        return self._stacks[value]

    def keep_only(self, values: Collection[SSAValue]) -> None:
        """Frees all others. So memory follows the widest layer, and not the whole network."""
        self._stacks = {value: self[value] for value in values}
