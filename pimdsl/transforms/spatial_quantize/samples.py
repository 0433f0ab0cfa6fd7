"""The calibration samples, on their way through the real network and the integer one."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import Interpreter
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Conv2DPlanOp
from pimdsl.interpreters.plans import PlanFunctions
from pimdsl.ir.shapes import shape_of

Stack = NDArray[Any]
"""A tensor's value for each sample, along one more leading axis."""

_MOST_PATCH_ELEMENTS = 1 << 22
"""In one batch of a convolution: 32 MB as float64."""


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
            assert isinstance(op := value.owner, Operation)
            self._stacks[value] = self._run(op, [self[each] for each in op.operands])
        return self._stacks[value]

    def _run(self, op: Operation, operands: list[Stack]) -> Stack:
        if not isinstance(op, Conv2DPlanOp) or not all(map(is_constant, op.operands[1:])):
            samples = zip(*operands, strict=True)
            return np.stack([self._interpreter.run_op(op, sample)[0] for sample in samples])
        # Several samples make one batch, since preparing the weights can outlast the product.
        images, constants = operands[0], [stack[0] for stack in operands[1:]]
        parts = min(-(-images.size * prod(op.window.kernel) // _MOST_PATCH_ELEMENTS), self.count)
        batches = (part.reshape(-1, *images.shape[2:]) for part in np.array_split(images, parts))
        results = [self._interpreter.run_op(op, (batch, *constants))[0] for batch in batches]
        return np.concatenate(results).reshape(self.count, *shape_of(op.result))

    def afresh(self, values: Sequence[SSAValue]) -> list[Stack]:
        """For plans that may still change: nothing that is computed on the way is kept."""
        held, block = dict(self._stacks), values[0].owner.parent
        assert isinstance(block, Block)
        for op in takewhile(lambda _: not all(each in self._stacks for each in values), block.ops):
            self[op.results[0]]  # In order, so that a deep network does not exhaust the stack.
        stacks = [self[each] for each in values]
        self._stacks = held
        return stacks

    def keep_only(self, values: Collection[SSAValue]) -> None:
        """Frees all others. So memory follows the widest layer, and not the whole network."""
        self._stacks = {value: self[value] for value in values}
