"""Rewriting one core from tensors to buffers, op by op, through its loops and branches."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, Region

from pimdsl.analysis.accesses import VIEWS
from pimdsl.building.emitter import INDEX
from pimdsl.dialects import pim
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.ir.shapes import is_static
from pimdsl.transforms.bufferize_pim.conflicts import is_undefined
from pimdsl.transforms.bufferize_pim.indices import Indices
from pimdsl.transforms.bufferize_pim.instructions import Instructions
from pimdsl.transforms.bufferize_pim.memory import Memory
from pimdsl.transforms.bufferize_pim.slices import Slices
from pimdsl.transforms.bufferize_pim.views import View

_BUFFERS = VIEWS | {memref.AllocOp, pim.ConstantOp}
_Converters = dict[type[Operation], Callable[[Any], None]]


class Conversion:
    def __init__(self, memory: Memory):
        self._memory, self._indices = memory, Indices()
        self._slices = slices = Slices(memory, self._indices)
        self._instructions = instructions = Instructions(memory, self._indices)
        self._always: _Converters = {
            scf.ForOp: self._loop,
            scf.IfOp: self._branches,
            scf.IndexSwitchOp: self._branches,
            affine.ApplyOp: self._affine,
            arith.ConstantOp: self._constant,
            pim.ConstantOp: self._constant,
        }
        self._on_tensors: _Converters = {
            tensor.EmptyOp: slices.empty,
            tensor.DimOp: slices.dim,
            tensor.ExtractSliceOp: slices.extract,
            tensor.InsertSliceOp: slices.insert,
            tensor.CollapseShapeOp: slices.reshape,
            tensor.ExpandShapeOp: slices.reshape,
            tensor.CastOp: slices.cast,
            tensor.PadOp: slices.pad,
            pim.SendOp: instructions.send,
            pim.MemcpOp: instructions.copy,
            pim.MemcpHostToCoreOp: instructions.copy,
            pim.MemcpCoreToHostOp: instructions.copy,
            pim.VMvOp: instructions.copy,
            pim.TransposeOp: instructions.transpose,
            pim.BroadcastOp: instructions.broadcast,
            pim.ConcatOp: instructions.concat,
        }

    def convert_block(self, old: Block, new: Block) -> Operation:
        """Converts all but the terminator, and gives that."""
        for before, after in zip(old.args, new.args, strict=False):
            self._indices.values[before], after.name_hint = after, before.name_hint
        *ops, end = old.ops
        for op in ops:
            previous = new.last_op
            self._converter(op)(op)
            _pass_on_origin(op, new.last_op, previous)
        return end

    def _converter(self, op: Operation) -> Callable[[Any], None]:
        if converter := self._always.get(type(op)):
            return converter
        if any(map(is_data, op.results)) or any(map(is_data, op.operands)):
            if converter := self._on_tensors.get(type(op)):
                return converter
            if isinstance(op, DestinationOp):
                return self._instructions.compute
        elif not op.regions:
            return self._keep
        if op.dialect_name() == "spat" or isinstance(op, tensor.SplatOp | tensor.ConcatOp):
            raise IRError(op, "cannot be bufferized; run convert-spatial-to-pim first")
        raise IRError(op, "is nothing that a core can do")

    def _affine(self, op: affine.ApplyOp) -> None:
        if not self._indices.absorbs(op):
            self._keep(op)

    def _constant(self, op: Operation) -> None:
        """Indices and tensors are made where they are used."""
        if op.results[0].type != INDEX and not is_data(op.results[0]):
            self._keep(op)

    def _keep(self, op: Operation) -> None:
        emit = self._memory.emit
        new = op.clone({old: self._indices.value(old, emit) for old in op.operands})
        self._indices.values.update(zip(op.results, emit.insert(new).results, strict=True))
        if type(op) in _BUFFERS and isinstance(op.results[0].type, MemRefType):
            self._slices.follow_memref(op)

    def _loop(self, op: scf.ForOp) -> None:
        memory, old = self._memory, op.body.block
        if not all(map(is_data, op.iter_args)):
            raise IRError(op, "can carry only float32 tensors; derive indices from its counter")
        homes: list[View] = []
        for value in op.iter_args:
            start = memory.view(value, op)
            in_place = start.is_contiguous and memory.may_write(op, start, homes)
            homes.append(start if in_place else memory.duplicate(value, op))
        first, limit, step = (self._indices.value(each, memory.emit) for each in op.operands[:3])
        new = Block(arg_types=old.arg_types[:1])
        with memory.inside(new):
            for argument, home in zip(old.args[1:], homes, strict=True):
                memory.bind(argument, home)
            end = self.convert_block(old, new)
            for value, argument in zip(end.operands, old.args[1:], strict=True):
                memory.require_length(end, value, argument)
            self._hand_over(end, homes)
        memory.emit.insert(scf.ForOp(first, limit, step, [], new))
        for result, home in zip(op.results, homes, strict=True):
            memory.bind(result, home)

    def _hand_over(self, end: Operation, homes: Sequence[View]) -> None:
        """Ends a block: copies each value to its home, by a detour if it lies in another's."""
        memory = self._memory
        moves = [
            (value, view, home)
            for value, home in zip(end.operands, homes, strict=True)
            if not (view := memory.view(value, end)).is_same(home) and not is_undefined(value)
        ]
        sources = [
            memory.duplicate(value, end) if any(view.may_overlap(m[2]) for m in moves) else view
            for value, view, _ in moves
        ]
        for source, (_, _, home) in zip(sources, moves, strict=True):
            memory.copy(source, home)
        memory.emit.insert(scf.YieldOp.create())

    def _branches(self, op: scf.IfOp | scf.IndexSwitchOp) -> None:
        memory = self._memory
        if not all(is_data(result) and is_static(result) for result in op.results):
            raise IRError(op, "can give only static float32 tensors; use arith.select for indices")
        choice = self._indices.value(op.operands[0], memory.emit)
        regions = [Region([Block() for _ in region.blocks]) for region in op.regions]
        ends: dict[Operation, Block] = {}
        for old_region, new_region in zip(op.regions, regions, strict=True):
            for old, new in zip(old_region.blocks, new_region.blocks, strict=True):
                with memory.inside(new):
                    ends[self.convert_block(old, new)] = new
        homes = self._homes(op, list(ends))
        for end, new in ends.items():
            with memory.inside(new):
                self._hand_over(end, homes)
        for result, home in zip(op.results, homes, strict=True):
            memory.bind(result, home)
        new_op = type(op).create(operands=[choice], properties=op.properties, regions=regions)
        memory.emit.insert(new_op)

    def _homes(self, op: Operation, ends: Sequence[Operation]) -> list[View]:
        """A place for each result: if possible, one where most branches have left it already."""
        memory = self._memory
        yielded = [[memory.view(end.operands[r.index], end) for end in ends] for r in op.results]
        homes = {
            index: views[0]
            for index, views in enumerate(yielded)
            if len(views) > 1 and views.count(views[0]) == len(views)
        }

        def suits(home: View, views: Sequence[View]) -> bool:
            writers = (end for end, view in zip(ends, views, strict=True) if not view.is_same(home))
            return (
                home.is_contiguous
                and memory.is_in_scope(home)
                and not any(map(home.may_overlap, homes.values()))
                and all(memory.may_write(end, home) for end in writers)
            )

        for result, views in zip(op.results, yielded, strict=True):
            if result.index not in homes:
                usual = (view for view, _ in Counter(views).most_common() if suits(view, views))
                homes[result.index] = next(usual, None) or memory.fresh(result, op, views[0].sizes)
        return [homes[result.index] for result in op.results]


def _pass_on_origin(old: Operation, new: Operation | None, previous: Operation | None) -> None:
    """Gives the ops that `old` became its location and, if they do work, its layer."""
    while new is not previous and new is not None:
        new.location = old.location
        if not new.results:
            new.attributes.update(old.attributes)
        new = new.prev_op
