"""The analysis of one core: a decision for each op, through loops and branches. No IR changes."""

from collections import Counter
from collections.abc import Sequence

from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation

from pimdsl.analysis.accesses import VIEWS
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.ir.shapes import is_static
from pimdsl.ir.walking import ops_of
from pimdsl.transforms.bufferize_pim.assignment import (
    BufferAssignment,
    Copy,
    FunctionBuffers,
)
from pimdsl.transforms.bufferize_pim.conflicts import is_undefined
from pimdsl.transforms.bufferize_pim.models import memref_view, model_of
from pimdsl.transforms.bufferize_pim.operands import OperandPlacer
from pimdsl.transforms.bufferize_pim.views import View

_BUFFERS = VIEWS | {memref.AllocOp, pim.ConstantOp, pim.SpillAreaOp}
_LARGEST_FACTOR = 1 << 31
"""Of a linear index, so that its product with a stride is still an index."""


def analyze(core: CoreBase, function: FunctionBuffers) -> BufferAssignment:
    notes = BufferAssignment(core, function)
    _analyze_block(core.body.block, notes)
    return notes


def works_on_tensors(op: Operation) -> bool:
    return any(map(is_data, op.results)) or any(map(is_data, op.operands))


def _analyze_block(block: Block, notes: BufferAssignment) -> Operation:
    """Decides on all but the terminator, and gives that."""
    *ops, end = ops_of(block)
    for op in ops:
        if _needs_no_op(op, notes):
            notes.replaced.append(op)
        elif not op.regions and not works_on_tensors(op):
            _keep(op, notes)
        else:
            notes.replaced.append(op)
            _analyze_op(op, notes)
    return end


def _keep(op: Operation, notes: BufferAssignment) -> None:
    notes.kept.add(op)
    is_buffer = type(op) in _BUFFERS and isinstance(op.results[0].type, MemRefType)
    if is_buffer and (view := memref_view(op, notes)):
        notes.views[op.results[0]] = view


def _analyze_op(op: Operation, notes: BufferAssignment) -> None:
    if type(op) is scf.ForOp:
        _analyze_loop(op, notes)
    elif type(op) is scf.IfOp or type(op) is scf.IndexSwitchOp:
        _analyze_branches(op, notes)
    else:
        _bind_results(op, _place_operands(op, notes), notes)


def _needs_no_op(op: Operation, notes: BufferAssignment) -> bool:
    """Constants and linear indices are made where they are used. This takes note of the indices."""
    if type(op) is tensor.DimOp and is_data(op.source):
        sizes, axis = notes.view(op.source, op).sizes, notes.linear(op.index).static
        if axis is None or not 0 <= axis < len(sizes):
            raise IRError(op, f"needs a constant axis below {len(sizes)}")
        notes.linears[op.result] = sizes[axis]
        return True
    if type(op) is affine.ApplyOp:
        linear = Linear.of_affine(op, list(map(notes.linear, op.operands)))
        if linear is None or _largest_number(linear) > _LARGEST_FACTOR:
            return False
        notes.linears[op.result] = linear
        return True
    if type(op) is tensor.EmptyOp:
        return not op.results[0].uses
    is_constant = type(op) in (arith.ConstantOp, pim.ConstantOp)
    return is_constant and not isinstance(op.results[0].type, MemRefType)


def _largest_number(linear: Linear) -> int:
    return max(map(abs, (linear.constant, *(factor for _, factor in linear.terms))))


def _place_operands(op: Operation, notes: BufferAssignment) -> list[View]:
    if (model := model_of(op)) is not None:
        return OperandPlacer(op, model, notes).place()
    if op.dialect_name() == "spat" or isinstance(op, tensor.SplatOp | tensor.ConcatOp):
        raise IRError(op, "cannot be bufferized; run convert-spatial-to-pim first")
    raise IRError(op, "is nothing that a core can do")


def _bind_results(op: Operation, views: list[View], notes: BufferAssignment) -> None:
    notes.decisions[op].results = views
    for result, view in zip(op.results, views, strict=True):
        notes.bind(result, view)


def _analyze_loop(op: scf.ForOp, notes: BufferAssignment) -> None:
    """Each carried tensor has one home, in which every iteration finds it and leaves it."""
    if not all(map(is_data, op.iter_args)):
        raise IRError(op, "can carry only tensors; derive indices from its counter")
    homes, carried = _place_operands(op, notes), op.body.block.args[1:]
    notes.carried += carried
    with notes.nested_block():
        for argument, home in zip(carried, homes, strict=True):
            notes.bind(argument, home)
        end = _analyze_block(op.body.block, notes)
        for value, argument in zip(end.operands, carried, strict=True):
            notes.require_length(end, value, argument)
        _hand_over(end, homes, notes)
    _bind_results(op, homes, notes)


def _analyze_branches(op: scf.IfOp | scf.IndexSwitchOp, notes: BufferAssignment) -> None:
    if not all(is_data(result) and is_static(result) for result in op.results):
        raise IRError(op, "can give only static tensors; use arith.select for indices")
    ends: list[Operation] = []
    for block in (block for region in op.regions for block in region.blocks):
        with notes.nested_block():
            ends.append(_analyze_block(block, notes))
    homes = _homes(op, ends, notes)
    for end in ends:
        _hand_over(end, homes, notes)
    _bind_results(op, homes, notes)


def _homes(op: Operation, ends: Sequence[Operation], notes: BufferAssignment) -> list[View]:
    """A place for each result: if possible, one where most branches have left it already."""
    by_branch = ([notes.view(value, end) for value in end.operands] for end in ends)
    yielded = list(zip(*by_branch, strict=True))
    homes = {
        index: views[0]
        for index, views in enumerate(yielded)
        if len(views) > 1 and views.count(views[0]) == len(views)
    }

    def suits(home: View, views: Sequence[View]) -> bool:
        writers = (end for end, view in zip(ends, views, strict=True) if not view.is_same(home))
        return (
            home.is_contiguous
            and notes.is_in_scope(home)
            and not any(map(home.may_overlap, homes.values()))
            and all(notes.may_write(end, home) for end in writers)
        )

    for result, views in zip(op.results, yielded, strict=True):
        if result.index not in homes:
            usual = (view for view, _ in Counter(views).most_common() if suits(view, views))
            homes[result.index] = next(usual, None) or notes.fresh(result, op, views[0].sizes)
    return [homes[result.index] for result in op.results]


def _hand_over(end: Operation, homes: Sequence[View], notes: BufferAssignment) -> None:
    """Ends a block: copies each value to its home, by a detour if it lies in another's."""
    moves = [
        (value, view, home)
        for value, home in zip(end.operands, homes, strict=True)
        if not (view := notes.view(value, end)).is_same(home) and not is_undefined(value)
    ]
    overwritten = [home for _, _, home in moves]
    sources = [
        notes.duplicate(value, end) if any(map(view.may_overlap, overwritten)) else view
        for value, view, _ in moves
    ]
    notes.decisions[end].before += map(Copy, sources, overwritten)
