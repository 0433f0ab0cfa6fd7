"""The calibration samples, on their way through the real network and the integer one."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from math import prod

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import Interpreter
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.analysis.loops import steps_of
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Conv2DPlanOp, GatherPlanOp, GemmPlanOp, ReshapePlanOp
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.interpreters.integers import computed
from pimdsl.interpreters.plans import PlanFunctions
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import ints_of
from pimdsl.transforms.spatial_quantize.stepping import Stack, Stepper

_MOST_PATCH_ELEMENTS = 1 << 22
"""In one batch of a convolution: 32 MB as float64."""


class Samples:
    def __init__(self, count: int):
        self.count = count
        self._kept: dict[SSAValue, Stack] = {}
        self._stacks = ChainMap[SSAValue, Stack]({}, self._kept)
        """Those that have been computed since the last `keep`, and those that it kept."""
        self._kept_for: dict[SSAValue, Sequence[SSAValue]] = {}
        self._keepers = Counter[SSAValue]()
        self._interpreter = Interpreter(ModuleOp([]))
        self._interpreter.register_implementations(PlanFunctions())
        self._stepper = Stepper(count, self.__getitem__, self._run_together)

    def __setitem__(self, value: SSAValue, stack: Stack) -> None:
        self._stacks[value] = stack

    def __getitem__(self, value: SSAValue) -> Stack:
        """Runs the plans behind a value, back to those whose results are still held."""
        if (constant := constant_array(value)) is not None:
            return np.broadcast_to(constant, (self.count, *constant.shape))
        if value not in self._stacks:
            op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
            assert op is not None
            if isinstance(op, scf.ForOp):
                self._stacks |= self._stepper.run(op)
            elif isinstance(op, tensor.ExtractSliceOp):
                self._stacks[value] = self._stepper.parts(op)
            elif (steps := steps_of(op.parent)) > 1:
                operands = [self._for_steps(each, steps) for each in op.operands]
                self._stacks[value] = self._run_together(op, operands)
            else:
                self._stacks[value] = self._run(op, [self[each] for each in op.operands])
        return self._stacks[value]

    def _for_steps(self, value: SSAValue, steps: int) -> Stack:
        """What comes from outside a loop is the same in each of its steps."""
        stack, rows = self[value], self.count * steps
        if is_constant(value):
            return np.broadcast_to(stack[0], (rows, *stack.shape[1:]))
        return stack if len(stack) == rows else np.repeat(stack, rows // len(stack), axis=0)

    def _run_together(self, op: Operation, operands: list[Stack]) -> Stack:
        """A loop has thousands of small tensors, so its usual ops take all of them in one call."""
        shape = (len(operands[0]), *shape_of(op.results[0]))
        match op:
            case PointwisePlanOp():
                stacks = zip(op.inputs, operands, op.input_shapes(), strict=True)
                shaped = [
                    stack[0].reshape(own) if is_constant(value) else stack.reshape(-1, *own)
                    for value, stack, own in stacks
                ]
                return computed(op.kernel, shaped, op.result.type)
            case GemmPlanOp():
                vectors, constants = operands[0], (stack[0] for stack in operands[1:])
                rows = vectors.reshape(-1, vectors.shape[-1])
                return self._interpreter.run_op(op, (rows, *constants))[0].reshape(shape)
            case GatherPlanOp():
                return operands[0].take(ints_of(op.indices), 1 + op.axis.value.data)
            case ReshapePlanOp():
                return operands[0].reshape(shape)
            case _:
                return self._run(op, operands)

    def _run(self, op: Operation, operands: list[Stack]) -> Stack:
        if not isinstance(op, Conv2DPlanOp) or not all(map(is_constant, op.operands[1:])):
            samples = zip(*operands, strict=True)
            return np.stack([self._interpreter.run_op(op, sample)[0] for sample in samples])
        # Several samples make one batch, since preparing the weights can outlast the product.
        images, constants = operands[0], [stack[0] for stack in operands[1:]]
        parts = min(-(-images.size * prod(op.window.kernel) // _MOST_PATCH_ELEMENTS), len(images))
        batches = (part.reshape(-1, *images.shape[2:]) for part in np.array_split(images, parts))
        results = [self._interpreter.run_op(op, (batch, *constants))[0] for batch in batches]
        return np.concatenate(results).reshape(len(images), *shape_of(op.result))

    def afresh(self, values: Sequence[SSAValue]) -> list[Stack]:
        """For plans that may still change: nothing that is computed on the way is kept."""
        block = values[0].owner.parent
        assert isinstance(block, Block)
        self._stacks = self._stacks.new_child()
        plans = (op for op in block.ops if isinstance(op, PlanOp))
        for op in takewhile(lambda _: not all(each in self._stacks for each in values), plans):
            self[op.results[0]]  # In order, so that a deep network does not exhaust the stack.
        stacks = [self[each] for each in values]
        self._stacks = self._stacks.parents
        return stacks

    def keep(self, changes: Mapping[SSAValue, Sequence[SSAValue]]) -> None:
        """Takes the values that some tensors need from now on, and frees those that none needs.

        So memory follows the widest layer, and not the whole network.
        """
        former = [value for owner in changes for value in self._kept_for.pop(owner, ())]
        self._keepers.subtract(former)
        for owner, values in changes.items():
            self._kept_for[owner] = values
            self._keepers.update(values)
            for value in values:
                self[value]  # while its operands are still there
        recent = self._stacks.maps[0]
        self._kept |= recent
        for value in (*recent, *former):
            if not self._keepers[value]:
                self._kept.pop(value, None)
        recent.clear()
