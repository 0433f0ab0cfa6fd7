"""Rewriting one core from tensors to buffers, op by op."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from xdsl.dialects import affine, arith, scf, tensor
from xdsl.dialects.builtin import MemRefType, TensorType, f32
from xdsl.ir import Block, Operation, Region, SSAValue

from pimdsl.analysis.provenance import pad_value
from pimdsl.dialects import pim
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.executions import Index, box_of, sizes_of
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.cores import Space
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.dialects.shapes import is_static, kept_axes, permuted, shape_of
from pimdsl.transforms.bufferize_pim.conflicts import overwrites_destination, slice_key
from pimdsl.transforms.bufferize_pim.copies import as_memref
from pimdsl.transforms.bufferize_pim.memory import Memory
from pimdsl.transforms.bufferize_pim.views import View
from pimdsl.transforms.building.emitter import INDEX, RESHAPES
from pimdsl.transforms.building.linear import Linear

Constants = Callable[[object, Space], SSAValue]
"""Gives the buffer that holds a constant in some memory space."""


def is_data(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and value.type.element_type == f32


class Conversion:
    def __init__(self, memory: Memory, constants: Constants, known: dict[SSAValue, SSAValue]):
        self._memory, self._constants, self._known = memory, constants, known
        self._indices: dict[SSAValue, Linear] = {}

    def convert_ops(self, block: Block) -> Sequence[SSAValue]:
        """Converts all but the terminator, and gives that one's operands."""
        *ops, last = block.ops
        for op in ops:
            for operand in op.operands:
                self._bind_outer(operand)
            start = self._memory.emit.point.block.last_op
            self._convert(op)
            self._pass_on_origin(op, start)
        for operand in last.operands:
            self._bind_outer(operand)
        return last.operands

    def _pass_on_origin(self, op: Operation, previous: Operation | None) -> None:
        new = self._memory.emit.point.block.last_op
        if new is not previous and new is not None and not new.results:
            new.location = op.location
            new.attributes.update(op.attributes)

    def _bind_outer(self, value: SSAValue) -> None:
        views = self._memory.views
        if value in views:
            return
        if is_data(value) and constant_array(value) is not None:
            views[value] = View.whole(self._constants(value, Space.HOST))
        elif isinstance(value.type, MemRefType) and value not in self._known:
            views[value] = View.whole(value)

    def _index(self, index: Index) -> Linear:
        if isinstance(index, int):
            return Linear(index)
        return self._indices.get(index) or Linear.of(self._known.get(index, index))

    def _value(self, value: SSAValue) -> SSAValue:
        if value.type == INDEX:
            return self._memory.emit.index(self._index(value))
        return self._known.get(value, value)

    def _convert(self, op: Operation) -> None:
        memory = self._memory
        match op:
            case arith.ConstantOp() | pim.ConstantOp() if op.result.type == INDEX or is_data(
                op.result
            ):
                pass
            case affine.ApplyOp() if linear := Linear.of_affine(
                op, list(map(self._index, op.mapOperands))
            ):
                self._indices[op.result] = linear
            case scf.ForOp():
                self._loop(op)
            case scf.IfOp() | scf.IndexSwitchOp():
                self._branches(op)
            case _ if not any(map(is_data, (*op.operands, *op.results))):
                self._keep(op)
            case tensor.EmptyOp():
                sizes = list(map(self._index, sizes_of(op.tensor)))
                elements = memory.most_elements(op.tensor, op)
                memory.bind(op.tensor, memory.allocate(elements, sizes, op.tensor.name_hint))
            case tensor.ExtractSliceOp():
                memory.bind(
                    op.result, self._slice(op, op.source, memory.views[op.source], op.result)
                )
            case tensor.InsertSliceOp():
                self._insert(op)
            case _ if isinstance(op, (*RESHAPES, tensor.CastOp)) and is_static(op.results[0]):
                source = memory.views[op.operands[0]]
                source = source if source.is_contiguous else memory.duplicate(op.operands[0], op)
                memory.bind(op.results[0], source.reshaped(shape_of(op.results[0])))
            case tensor.PadOp():
                self._pad(op)
            case pim.SendOp():
                data = as_memref(memory.emit, memory.local(op.data, op))
                memory.emit.insert(pim.SendOp(data, self._value(op.peer)))
            case CopyOp() | pim.VMvOp() | pim.TransposeOp() | pim.BroadcastOp() | pim.ConcatOp():
                self._rearrange(op)
            case DestinationOp():
                self._instruction(op)
            case _:
                raise IRError(op, "cannot be bufferized; run convert-spatial-to-pim first")

    def _keep(self, op: Operation) -> None:
        mapper = {operand: self._value(operand) for operand in op.operands}
        self._known.update(
            zip(op.results, self._memory.emit.insert(op.clone(mapper)).results, strict=True)
        )
        for old in op.results:
            if isinstance(old.type, MemRefType) and is_static(old) and old.type.get_offset() == 0:
                self._memory.views[old] = View.whole(self._known[old])

    def _slice(self, op: Operation, whole: SSAValue, view: View, part: SSAValue) -> View:
        offsets, sizes, steps = ([self._index(x) for x in indices] for indices in box_of(op))
        if any(step.static is None for step in steps):
            raise IRError(op, "needs static strides")
        offset = sum(
            (at * stride for at, stride in zip(offsets, view.strides, strict=True)), view.offset
        )
        axes = [
            (size, stride * step.constant)
            for size, stride, step in zip(sizes, view.strides, steps, strict=True)
        ]
        axes = [
            axes[axis] for axis in kept_axes([size.static or 0 for size in sizes], shape_of(part))
        ]
        if any(size.static is None for size, _ in axes[1:]):
            raise IRError(op, "only the first axis of a tensor may have a dynamic size")
        path = (*view.path, slice_key(op, whole))
        return View(view.buffer, offset, tuple(a[0] for a in axes), tuple(a[1] for a in axes), path)

    def _insert(self, op: tensor.InsertSliceOp) -> None:
        memory = self._memory
        source, whole = memory.views[op.source], memory.views[op.dest]
        target = self._slice(op, op.dest, whole, op.source)
        if not source.is_same(target):
            if source.may_overlap(target):
                source = memory.duplicate(op.source, op)
            if not memory.may_write(op, target):
                whole = memory.duplicate(op.dest, op)
                target = self._slice(op, op.dest, whole, op.source)
            memory.copy(source, target)
        memory.bind(op.result, whole)

    def _pad(self, op: tensor.PadOp) -> None:
        memory, value = self._memory, pad_value(op)
        whole = memory.allocate(
            memory.most_elements(op.result, op), list(map(Linear, shape_of(op.result)))
        )
        if repr(value) == "0.0":
            memory.emit.insert(pim.ZeroOp([], whole.buffer))
        else:
            element = memory.allocate(1, [Linear(1)])
            memory.copy(View.whole(self._constants(np.float32(value), Space.HOST)), element)
            memory.copy(
                replace(whole, buffer=element.buffer, strides=(0,) * len(whole.sizes)), whole
            )
        source = memory.views[op.source]
        corner = Linear(int(np.dot(op.static_low.get_values(), whole.strides)))
        memory.copy(source, replace(whole, offset=corner, sizes=source.sizes))
        memory.bind(op.result, whole)

    def _destination(self, op: DestinationOp, inputs: Sequence[View]) -> View:
        """Where the op writes: its destination if it may, and else a dead input or a new buffer."""
        memory = self._memory
        if op.dest not in memory.views:
            raise IRError(op, "an op on tensors can write only to a tensor or a whole memref")
        if op.result is None:
            return memory.views[op.dest]
        options = [memory.views[op.dest]]
        if op.ELEMENTWISE:
            options = [*inputs, *options] if isinstance(op.dest.owner, tensor.EmptyOp) else options
        for view in options:
            reading = [each for each in inputs if not (op.ELEMENTWISE and each.is_same(view))]
            if view.is_contiguous and memory.may_write(op, view, reading):
                break
        else:
            view = (memory.fresh if overwrites_destination(op) else memory.duplicate)(op.dest, op)
        memory.bind(op.result, view)
        return view

    def _instruction(self, op: DestinationOp) -> None:
        memory = self._memory
        vectors = op.inputs[:1] if isinstance(op, pim.VmmOp) else op.inputs
        views = [memory.local(value, op) for value in vectors]
        dest = self._destination(op, views)
        inputs = [as_memref(memory.emit, view) for view in views]
        if isinstance(op, pim.VmmOp):
            matrix = memory.views[op.inputs[1]]
            if constant_array(matrix.buffer) is None:
                raise IRError(op, "its matrix must be a constant, or a slice of one")
            matrix = replace(matrix, buffer=self._constants(matrix.buffer, Space.CROSSBAR))
            inputs.append(as_memref(memory.emit, matrix, flat=False))
        same = [value for value, view in zip(inputs, views, strict=False) if view.is_same(dest)]
        target = same[0] if same else as_memref(memory.emit, dest)
        memory.emit.insert(
            type(op)(inputs, target, list(map(self._value, op.indices)), op.settings)
        )

    def _rearrange(self, op: DestinationOp) -> None:
        memory = self._memory
        to_host = op.result is None
        is_plain = isinstance(op, CopyOp | pim.ConcatOp) and not to_host
        sources = [
            memory.views[x] if is_plain else memory.local(x, op, contiguous=False)
            for x in op.inputs
        ]
        if op.indices or (isinstance(op, CopyOp) and shape_of(op.inputs[0]) != shape_of(op.dest)):
            sources = [
                sources[0] if sources[0].is_contiguous else memory.duplicate(op.inputs[0], op)
            ]
        dest, source = self._destination(op, sources), sources[0]
        if op.indices:
            origin, to, length = map(self._index, op.indices)
            stride = op.stride.value.data if isinstance(op, pim.VMvOp) else 1
            source = View(source.buffer, source.offset + origin, (length,), (stride,))
            dest = View(dest.buffer, dest.offset + to, (length,), (1,))
        elif isinstance(op, pim.TransposeOp):
            strides = permuted(source.strides, op.permutation.get_values())
            source = replace(source, sizes=dest.sizes, strides=strides)
        elif isinstance(op, pim.BroadcastOp):
            strides = (
                stride * (size.static != 1)
                for size, stride in zip(source.sizes, source.strides, strict=True)
            )
            source = replace(source, sizes=dest.sizes, strides=tuple(strides))
        elif isinstance(op, pim.ConcatOp):
            axis = op.axis.value.data
            for part in sources:
                memory.copy(part, replace(dest, sizes=part.sizes))
                dest = replace(dest, offset=dest.offset + part.sizes[axis] * dest.strides[axis])
            return
        elif source.is_contiguous:
            source = source.reshaped(dest.sizes)
        memory.copy(source, dest)

    def _loop(self, op: scf.ForOp) -> None:
        memory, old = self._memory, op.body.block
        if not all(map(is_data, op.iter_args)):
            raise IRError(op, "can carry only float32 tensors; derive indices from its counter")
        starts = [memory.views[value] for value in op.iter_args]
        homes: list[View] = []
        for value, start in zip(op.iter_args, starts, strict=True):
            in_place = start.is_contiguous and memory.may_write(op, start, homes)
            homes.append(start if in_place else memory.duplicate(value, op))
        bounds = [self._value(each) for each in (op.lb, op.ub, op.step)]
        block = Block(arg_types=[old.args[0].type])
        self._known[old.args[0]] = block.args[0]
        with memory.inside(block):
            for argument, home in zip(old.args[1:], homes, strict=True):
                memory.bind(argument, home)
            self._hand_over(self.convert_ops(old), homes, old)
            memory.emit.insert(scf.YieldOp())
        memory.emit.insert(scf.ForOp(*bounds, [], block))
        for result, home in zip(op.results, homes, strict=True):
            memory.bind(result, home)

    def _hand_over(self, values: Sequence[SSAValue], homes: Sequence[View], block: Block) -> None:
        """Copies each value to its home, by way of a spare buffer if it lies in another's."""
        memory, moves = self._memory, []
        assert block.last_op is not None
        for value, home in zip(values, homes, strict=True):
            if not (view := memory.views[value]).is_same(home):
                in_the_way = any(view.may_overlap(other) for other in homes)
                moves.append((memory.duplicate(value, block.last_op) if in_the_way else view, home))
        for view, home in moves:
            memory.copy(view, home)

    def _branches(self, op: scf.IfOp | scf.IndexSwitchOp) -> None:
        memory = self._memory
        if not all(is_data(result) and is_static(result) for result in op.results):
            raise IRError(
                op, "can give only static float32 tensors; choose indices with arith.select"
            )
        choice, regions, yielded = self._value(op.operands[0]), list[Region](), list[list[View]]()
        for region in op.regions:
            regions.append(Region([Block() for _ in region.blocks]))
            for old, new in zip(region.blocks, regions[-1].blocks, strict=True):
                with memory.inside(new):
                    yielded.append([memory.views[value] for value in self.convert_ops(old)])
        blocks = [block for region in regions for block in region.blocks]
        for result, views in zip(op.results, zip(*yielded, strict=True), strict=True):
            home = views[0]
            if len(views) == 1 or not all(view == home for view in views):
                home = memory.allocate(memory.most_elements(result, op), home.sizes)
                for block, view in zip(blocks, views, strict=True):
                    with memory.inside(block):
                        memory.copy(view, home)
            memory.bind(result, home)
        for block in blocks:
            block.add_op(scf.YieldOp())
        memory.emit.insert(
            type(op).create(operands=[choice], properties=dict(op.properties), regions=regions)
        )
