"""A pattern for each kind of op, which carries out what the analysis has decided for it."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from xdsl.dialects import scf, tensor
from xdsl.ir import Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pimdsl.building.emitter import RESHAPES, for_op
from pimdsl.building.rewriting import TypedPattern, set_operand
from pimdsl.dialects import pim
from pimdsl.dialects.pim.bufferizable import Bufferizable
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import permuted
from pimdsl.transforms.bufferize_pim.assignment import Decision
from pimdsl.transforms.bufferize_pim.emitter import BufferEmitter, CoreEmitters
from pimdsl.transforms.bufferize_pim.memrefs import as_memref, as_vector
from pimdsl.transforms.bufferize_pim.views import View


@dataclass
class BufferizeOp(TypedPattern):
    """Emits an op's buffers, its copies and its work, in front of the op, which is erased later.

    The ops of a core must come in program order, as they share the indices that are in scope.
    """

    OP: ClassVar[Any]

    decisions: dict[Operation, Decision]
    emitters: CoreEmitters

    @abstractmethod
    def lower(self, op: Any, emit: BufferEmitter, decision: Decision) -> None: ...

    @classmethod
    def matches(cls, op_type: type[Operation]) -> bool:
        return issubclass(op_type, cls.OP)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not self.matches(type(op)) or (decision := self.decisions.get(op)) is None:
            return
        previous, emit = op.prev_op, self.emitters.before(op, rewriter)
        emit.prepare(decision)
        self.lower(op, emit, decision)
        _pass_on_origin(op, previous)


def _pass_on_origin(old: Operation, previous: Operation | None) -> None:
    """Gives the ops that `old` became its location and, if they do work, its layer."""
    new = old.prev_op
    while new is not previous and new is not None:
        new.location = old.location
        if not new.results:
            new.attributes.update(old.attributes)
        new = new.prev_op


class BufferizeView(BufferizeOp):
    """An op that only names a buffer or a part of it leaves nothing: its users know the place."""

    OP = (tensor.ExtractSliceOp, tensor.EmptyOp, tensor.CastOp, tensor.DimOp, *RESHAPES)

    def lower(self, op: Operation, emit: BufferEmitter, decision: Decision) -> None:
        pass


class BufferizeCopy(BufferizeOp):
    OP = (tensor.InsertSliceOp, CopyOp, pim.VMvOp)

    def lower(self, op: Operation, emit: BufferEmitter, decision: Decision) -> None:
        emit.copy(decision.operands[0], decision.operands[1])


class BufferizeTranspose(BufferizeOp):
    OP = pim.TransposeOp

    def lower(self, op: pim.TransposeOp, emit: BufferEmitter, decision: Decision) -> None:
        source, dest = decision.operands.values()
        _gather(op, emit, source, permuted(source.strides, op.permutation.get_values()), dest)


class BufferizeBroadcast(BufferizeOp):
    OP = pim.BroadcastOp

    def lower(self, op: pim.BroadcastOp, emit: BufferEmitter, decision: Decision) -> None:
        source, dest = decision.operands.values()
        axes = zip(source.sizes, source.strides, strict=True)
        _gather(
            op, emit, source, tuple(0 if size.static == 1 else step for size, step in axes), dest
        )


def _gather(
    op: Operation, emit: BufferEmitter, source: View, strides: tuple[int, ...], dest: View
) -> None:
    """Copies `source`, read with a stride for each axis of `dest`."""
    axes = zip(dest.sizes, strides, strict=True)
    if any(step and size not in source.sizes for size, step in axes):
        raise IRError(op, "a dynamic axis must have the same size operand on both sides")
    emit.copy(replace(source, sizes=dest.sizes, strides=strides), dest)


class BufferizeConcat(BufferizeOp):
    OP = pim.ConcatOp

    def lower(self, op: pim.ConcatOp, emit: BufferEmitter, decision: Decision) -> None:
        (*parts, dest), axis = decision.operands.values(), op.axis.value.data
        if any(size.terms for view in (*parts, dest) for size in view.sizes):
            raise IRError(op, "needs static shapes")
        for part in parts:
            emit.copy(part, replace(dest, sizes=part.sizes))
            dest = replace(dest, offset=dest.offset + part.sizes[axis] * dest.strides[axis])


class BufferizeInstruction(BufferizeOp):
    """Any other `Bufferizable` op stays what it is, with memrefs for its tensors."""

    @classmethod
    def matches(cls, op_type: type[Operation]) -> bool:
        becomes_copies = (CopyOp, pim.VMvOp, pim.TransposeOp, pim.BroadcastOp, pim.ConcatOp)
        return issubclass(op_type, Bufferizable) and not issubclass(op_type, becomes_copies)

    def lower(self, op: Any, emit: BufferEmitter, decision: Decision) -> None:
        memrefs, vectors = dict[int, SSAValue](), list[tuple[View, SSAValue]]()
        for index, view in decision.operands.items():
            if not op.usage(index).contiguous:
                memrefs[index] = as_memref(emit, view)
                continue
            # Operands in one place must be one value, for the op to be seen to work in place.
            known = (vector for other, vector in vectors if other.is_same(view))
            memrefs[index] = next(known, None) or as_vector(emit, view)
            vectors.append((view, memrefs[index]))
        operands = [memrefs.get(i) or emit.operand(each) for i, each in enumerate(op.operands)]
        emit.insert(type(op).create(operands=operands, properties=dict(op.properties)))


def _take_regions(op: Operation, rewriter: PatternRewriter) -> list[Region]:
    regions = list(map(rewriter.move_region_contents_to_new_regions, op.regions))
    rewriter.notify_op_modified(op)
    return regions


class BufferizeLoop(BufferizeOp):
    """A loop carries nothing, as its body finds each tensor in its home."""

    OP = scf.ForOp

    def lower(self, op: scf.ForOp, emit: BufferEmitter, decision: Decision) -> None:
        limits = [emit.operand(each) for each in tuple(op.operands)[:3]]
        emit.insert(for_op(limits, [], *_take_regions(op, emit.rewriter)))


class BufferizeBranches(BufferizeOp):
    OP = (scf.IfOp, scf.IndexSwitchOp)

    def lower(self, op: Operation, emit: BufferEmitter, decision: Decision) -> None:
        choice = emit.operand(op.operands[0])
        regions = _take_regions(op, emit.rewriter)
        emit.insert(type(op).create(operands=[choice], properties=op.properties, regions=regions))


class BufferizeYield(BufferizeOp):
    OP = scf.YieldOp

    def lower(self, op: scf.YieldOp, emit: BufferEmitter, decision: Decision) -> None:
        op.operands = ()
        emit.rewriter.notify_op_modified(op)


@dataclass
class ComposeIndices(RewritePattern):
    """An op on indices or memrefs stays, but takes each linear index from one `affine.apply`."""

    ops: set[Operation]
    emitters: CoreEmitters

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op in self.ops:
            self.ops.remove(op)
            emit = self.emitters.before(op, rewriter)
            for index, value in enumerate(op.operands):
                if (composed := emit.operand(value)) is not value:
                    set_operand(op, index, composed, rewriter)


PATTERNS = (
    BufferizeView,
    BufferizeCopy,
    BufferizeYield,
    BufferizeInstruction,
    BufferizeLoop,
    BufferizeBranches,
    BufferizeBroadcast,
    BufferizeTranspose,
    BufferizeConcat,
)
