"""Reading and writing a pool within one step, wherever the pool lies."""

from xdsl.ir import Block, Operation, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Expression
from pimdsl.dialects import pim
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.executions import sizes_of
from pimdsl.transforms.pim_merge_compute_nodes.working_sets import VIEWS


def take(emit: Emitter, pool: SSAValue, offset: Expression, length: Expression) -> SSAValue:
    """A range of a pool in local memory, or a copy of one in a spill area."""
    if is_data(pool):
        return emit.slice(pool, offset, length)
    staged = emit.empty(length, element=element_of(pool))
    return emit(pim.MemcpHostToCoreOp([pool], staged, [*map(emit.index, (offset, 0, length))]))


def spill(emit: Emitter, area: SSAValue, offset: Expression, part: SSAValue) -> None:
    (length,) = sizes_of(part)
    emit.insert(pim.MemcpCoreToHostOp([part], area, [*map(emit.index, (0, offset, length))]))


def load_late(case: Block) -> None:
    """Moves each load of a task down to the first op that works on what it gives."""
    for load in [op for op in case.ops if isinstance(op, pim.MemcpHostToCoreOp)]:
        _sink(load, case)


def _sink(op: Operation, block: Block) -> None:
    for use in list(op.results[0].uses):
        if isinstance(use.operation, VIEWS) and use.operation.parent is block:
            _sink(use.operation, block)
    users = {block.find_ancestor_op_in_block(use.operation) for use in op.results[0].uses}
    if (first := next(filter(users.__contains__, block.ops), None)) is not None:
        op.detach()
        block.insert_op_before(op, first)
