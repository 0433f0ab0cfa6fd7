"""Finding the ops of a block that fill its buffers from constants alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects import memref
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.analysis.access_rules import checked_accesses
from pimdsl.analysis.accesses import Accesses, is_copy, is_instruction
from pimdsl.analysis.liveness import users_of
from pimdsl.dialects import pim
from pimdsl.dialects.pim.arithmetic import VectorOp
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame

_MOST_EXECUTIONS = 1 << 18
"""Of one step. Each is evaluated on its own, so more would take many seconds."""


class Step(NamedTuple):
    """An op of the block, be it one instruction or a loop nest, whose indices are all constant."""

    op: Operation
    instructions: dict[Operation, Accesses]


class Outcome(NamedTuple):
    """The range of a buffer that has been written, and the last step to do so."""

    start: int
    end: int
    writer: Operation


@dataclass(eq=False)
class Preparation:
    """Steps that share buffers, and so are folded together or not at all."""

    steps: list[Step]
    buffers: set[SSAValue]
    frame: Frame

    def outcomes(self) -> dict[SSAValue, Outcome]:
        """What the steps leave in those buffers that other ops use."""
        own = {op for step in self.steps for op in step.instructions}
        used = {buffer for buffer in self.buffers if not own.issuperset(users_of(buffer))}
        outcomes: dict[SSAValue, Outcome] = {}
        for step in self.steps:
            for _, written in step.instructions.values():
                if written and written.buffer in used and written.length.any():
                    buffer, starts, lengths = written
                    ends = np.stack([starts, starts + lengths])[:, lengths > 0].ravel().tolist()
                    ends += outcomes[buffer][:2] if buffer in outcomes else ()
                    outcomes[buffer] = Outcome(min(ends), max(ends), step.op)
        return outcomes


def preparations_in(block: Block) -> list[Preparation]:
    frame, order = Frame.of_lanes(block, None, 1), {op: i for i, op in enumerate(block.ops)}
    untouched = {op.memref for op in order if type(op) is memref.AllocOp}
    touched_by: dict[Operation, set[SSAValue]] = {}
    for buffer in untouched:
        for user in users_of(buffer):
            touched_by.setdefault(_ancestor_in(block, user), set()).add(buffer)
    found: dict[Preparation, None] = {}
    holder: dict[SSAValue, Preparation] = {}
    prepared: set[SSAValue] = set()  # the buffers that only steps have touched so far
    for op in sorted(touched_by, key=order.__getitem__):
        buffers = touched_by[op]
        filled = buffers - untouched
        step = _step(op, frame, buffers, filled) if filled <= prepared else None
        untouched -= buffers
        if step is None:
            prepared -= buffers
            continue
        earlier = {holder[buffer] for buffer in buffers if buffer in holder}
        steps = sorted((s for each in earlier for s in each.steps), key=lambda s: order[s.op])
        shared = buffers.union(*(each.buffers for each in earlier))
        joined = Preparation([*steps, step], shared, frame)
        for each in earlier:
            del found[each]
        found[joined] = None
        holder |= dict.fromkeys(shared, joined)
        prepared |= buffers
    return list(found)


def _ancestor_in(block: Block, op: Operation) -> Operation:
    while op.parent is not block and (parent := op.parent_op()) is not None:
        op = parent
    return op


def _step(
    op: Operation, frame: Frame, buffers: set[SSAValue], filled: set[SSAValue]
) -> Step | None:
    """The op as a step, if it writes only `buffers` or its own, from `filled` and constants."""
    if op.results or not all(map(_can_evaluate, filter(is_instruction, op.walk()))):
        return None
    try:
        inner = [pair for child in frame.children(op) for pair in child.walk()] or [(op, frame)]
        executed = [(each, own) for each, own in inner if is_instruction(each)]
        instructions = {each: checked_accesses(each, own) for each, own in executed}
    except IRError:  # an index depends on the lane, or there is a fault for pim-verify to report
        return None
    if not 0 < sum(own.count for _, own in executed) <= _MOST_EXECUTIONS:
        return None
    own_buffers = buffers | {each.memref for each, _ in inner if type(each) is memref.AllocOp}
    filled = set(filled)
    for reads, written in instructions.values():
        known = all(each.buffer in filled or is_constant(each.buffer) for each in reads)
        if not (known and written and written.buffer in own_buffers):
            return None
        filled.add(written.buffer)
    return Step(op, instructions)


def _can_evaluate(op: Operation) -> bool:
    return isinstance(op, VectorOp | pim.VMvOp | pim.ZeroOp | pim.FillOp) or is_copy(op)
