"""The ops of the `tensor` dialect. Most only name another view of the same buffer."""

from dataclasses import dataclass, replace

from xdsl.dialects import memref, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.provenance import is_zero, pad_value
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.dialects.slice_rules import require_slice
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import box_of, sizes_of
from pimdsl.ir.shapes import is_static, kept_axes, shape_of
from pimdsl.transforms.bufferize_pim.conflicts import slice_key
from pimdsl.transforms.bufferize_pim.indices import Indices
from pimdsl.transforms.bufferize_pim.memory import Memory
from pimdsl.transforms.bufferize_pim.views import View


@dataclass
class Slices:
    memory: Memory
    indices: Indices

    def _fresh(self, value: SSAValue, op: Operation) -> View:
        return self.memory.fresh(value, op, list(map(self.indices.linear, sizes_of(value))))

    def empty(self, op: Operation) -> None:
        if (value := op.results[0]).uses:
            self.memory.bind(value, self._fresh(value, op))

    def dim(self, op: tensor.DimOp) -> None:
        sizes, axis = self.memory.view(op.source, op).sizes, self.indices.linear(op.index).static
        if axis is None or not 0 <= axis < len(sizes):
            raise IRError(op, f"needs a constant axis below {len(sizes)}")
        self.indices.linears[op.result] = sizes[axis]

    def _box(self, op: Operation, whole: SSAValue, view: View, part: SSAValue) -> View:
        """Where the box of `op` lies, if `whole` lies in `view`."""
        box = box_of(op)
        offsets, sizes, steps = (list(map(self.indices.linear, indices)) for indices in box)
        if any(step.terms for step in steps):
            raise IRError(op, "needs static strides")
        kept = kept_axes(
            [size if isinstance(size, int) else 0 for size in box.sizes], shape_of(part)
        )
        if any(sizes[axis].terms for axis in kept[1:]):
            raise IRError(op, "only the first axis of a tensor may have a dynamic size")
        return View(
            view.buffer,
            sum(map(Linear.__mul__, offsets, view.strides), view.offset),
            tuple(sizes[axis] for axis in kept),
            tuple(view.strides[axis] * steps[axis].constant for axis in kept),
            (*view.path, slice_key(op, whole)),
        )

    def extract(self, op: Operation) -> None:
        whole, part = op.operands[0], op.results[0]
        self.memory.bind(part, self._box(op, whole, self.memory.view(whole, op), part))

    def insert(self, op: Operation) -> None:
        memory, part, dest = self.memory, op.operands[0], op.operands[1]
        source, whole = memory.view(part, op), memory.view(dest, op)
        target = self._box(op, dest, whole, part)
        if source.sizes != target.sizes:
            require_slice(op, memory.frame(op), part, dest)
        if not source.is_same(target):
            if source.may_overlap(target):
                source = memory.duplicate(part, op)
            if not memory.may_write(op, target):
                whole = memory.duplicate(dest, op)
                target = self._box(op, dest, whole, part)
            memory.copy(source, target)
        memory.bind(op.results[0], whole)

    def reshape(self, op: Operation) -> None:
        memory, source, result = self.memory, op.operands[0], op.results[0]
        if not is_static(result):
            raise IRError(op, "can only give a static shape")
        sizes = list(map(Linear, shape_of(result)))
        view = memory.view(source, op).reshaped(sizes)
        view = view or memory.duplicate(source, op).reshaped(sizes)
        assert view is not None
        memory.bind(result, view)
        memory.require_length(op, source, result)

    def cast(self, op: Operation) -> None:
        if is_static(op.results[0]):
            self.reshape(op)
        else:
            self.memory.bind(op.results[0], self.memory.view(op.operands[0], op))

    def pad(self, op: tensor.PadOp) -> None:
        memory, value = self.memory, pad_value(op)
        source, whole = memory.view(op.source, op), self._fresh(op.result, op)
        if is_zero(value):
            memory.emit.insert(pim.ZeroOp([], whole.buffer))
        else:
            element = memory.allocate(1)
            memory.copy(View.whole(memory.constants.scalar(value)), View.whole(element))
            memory.copy(replace(whole, buffer=element, strides=(0,) * len(whole.sizes)), whole)
        lows = op.static_low.get_values()
        corner = sum(low * stride for low, stride in zip(lows, whole.strides, strict=True))
        memory.copy(source, replace(whole, offset=Linear(corner), sizes=source.sizes))
        memory.bind(op.result, whole)

    def follow_memref(self, op: Operation) -> None:
        """Notes where a memref that the IR already had lies, for ops that mix it with tensors."""
        views, result = self.memory.views, op.results[0]
        if isinstance(op, memref.AllocOp | pim.ConstantOp):
            if is_static(result):
                views[result] = View.whole(self.indices.values[result])
            return
        source = self.memory.view(op.operands[0], op)
        if isinstance(op, memref.SubviewOp):
            views[result] = self._box(op, op.source, source, result)
        elif isinstance(op, memref.ReinterpretCastOp):
            (offset,), sizes, steps = (list(map(self.indices.linear, each)) for each in box_of(op))
            if not any(each.terms for each in (*sizes[1:], *steps)):
                strides = tuple(step.constant for step in steps)
                views[result] = View(source.buffer, offset, tuple(sizes), strides)
        elif isinstance(op, memref.CastOp):
            views[result] = source
        elif is_static(result) and (view := source.reshaped(View.whole(result).sizes)):
            views[result] = view
