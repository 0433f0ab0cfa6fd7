"""How bufferization sees each op. Ours speak for themselves; upstream's get external models."""

from xdsl.dialects import memref, scf, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.accesses import require_ranges_inside, stride_of
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.dialects.pim.bufferizable import Bufferizable, Usage
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.dialects.slice_rules import require_slice
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import box_of
from pimdsl.ir.shapes import is_static, kept_axes, shape_of
from pimdsl.transforms.bufferize_pim.assignment import BufferAssignment
from pimdsl.transforms.bufferize_pim.views import View, slice_key

_VIEWED, _COPIED = Usage(alias=0), Usage(copied=True)
_UPDATED = Usage(writes=True, alias=0)


class Model:
    """An op that says itself what it does with its operands, and that touches all of each."""

    def usage(self, op: Operation, operand: int) -> Usage:
        assert isinstance(op, Bufferizable)
        return op.usage(operand)

    def part(self, op: Operation, operand: int, view: View, notes: BufferAssignment) -> View | None:
        """What the op touches of an operand in `view`; None if it needs that to be contiguous."""
        return view


class _Copy(Model):
    def part(self, op: Operation, operand: int, view: View, notes: BufferAssignment) -> View | None:
        source, dest, *indices = op.operands
        if not indices:
            notes.require_length(op, source, dest)
            is_alike = shape_of(op.operands[operand]) == shape_of(dest)
            return view if is_alike else view.reshaped(notes.view(dest, op).sizes)
        origin, to, length = map(notes.linear, indices)
        if operand == 1:
            return view.range(to, length)
        # Only the bounds of whole buffers will be left for `pim-verify` to check.
        frame = notes.frame(op)
        require_ranges_inside(op, frame, frame.sizes(source), frame.sizes(dest))
        return view.range(origin, length, stride_of(op)) if view.is_contiguous else None


class _ExtractSlice(Model):
    def usage(self, op: Operation, operand: int) -> Usage:
        return _VIEWED

    def part(self, op: Operation, operand: int, view: View, notes: BufferAssignment) -> View:
        return _box(op, op.operands[0], view, op.results[0], notes)


class _InsertSlice(Model):
    def usage(self, op: Operation, operand: int) -> Usage:
        return _UPDATED if operand == 1 else _COPIED

    def part(self, op: Operation, operand: int, view: View, notes: BufferAssignment) -> View:
        source, dest = op.operands[0], op.operands[1]
        if operand == 0:
            return view
        target = _box(op, dest, view, source, notes)
        if notes.view(source, op).sizes != target.sizes:
            require_slice(op, notes.frame(op), source, dest)
        return target


class _Reshape(Model):
    def usage(self, op: Operation, operand: int) -> Usage:
        return _VIEWED

    def part(self, op: Operation, operand: int, view: View, notes: BufferAssignment) -> View | None:
        if is_static(result := op.results[0]):
            notes.require_length(op, op.operands[0], result)
            return view.reshaped(list(map(Linear, shape_of(result))))
        if not isinstance(op, tensor.CastOp):
            raise IRError(op, "can only give a static shape")
        return view


class _Loop(Model):
    """A loop updates what it carries."""

    def usage(self, op: Operation, operand: int) -> Usage:
        result = operand - (len(op.operands) - len(op.results))
        return Usage(writes=True, alias=result, contiguous=True)


_OWN, _COPY, _RESHAPE = Model(), _Copy(), _Reshape()
_EXTERNAL: dict[type[Operation], Model] = {
    tensor.EmptyOp: _OWN,  # it has no tensor operand to be asked about
    tensor.ExtractSliceOp: _ExtractSlice(),
    tensor.InsertSliceOp: _InsertSlice(),
    tensor.CollapseShapeOp: _RESHAPE,
    tensor.ExpandShapeOp: _RESHAPE,
    tensor.CastOp: _RESHAPE,
    scf.ForOp: _Loop(),
}


def model_of(op: Operation) -> Model | None:
    if isinstance(op, Bufferizable):
        return _COPY if isinstance(op, CopyOp | pim.VMvOp) else _OWN
    return _EXTERNAL.get(type(op))


def _box(
    op: Operation, whole: SSAValue, view: View, part: SSAValue, notes: BufferAssignment
) -> View:
    """Where the box of `op` lies, if `whole` lies in `view`."""
    box = box_of(op)
    path = (*view.path, slice_key(box, whole))
    if box.strides == [1] and shape_of(part):  # the usual case: a range of a vector
        (offset,), (size,), (stride,) = box.offsets, box.sizes, view.strides
        start = view.offset + notes.linear(offset) * stride
        return View(view.buffer, start, (notes.linear(size),), view.strides, path)
    offsets, sizes, steps = (list(map(notes.linear, indices)) for indices in box)
    if any(step.terms for step in steps):
        raise IRError(op, "needs static strides")
    kept = kept_axes([size if isinstance(size, int) else 0 for size in box.sizes], shape_of(part))
    if any(sizes[axis].terms for axis in kept[1:]):
        raise IRError(op, "only the first axis of a tensor may have a dynamic size")
    return View(
        view.buffer,
        sum(map(Linear.__mul__, offsets, view.strides), view.offset),
        tuple(sizes[axis] for axis in kept),
        tuple(view.strides[axis] * steps[axis].constant for axis in kept),
        path,
    )


def memref_view(op: Operation, notes: BufferAssignment) -> View | None:
    """Where a memref that the IR already had lies, for ops that mix it with tensors."""
    result = op.results[0]
    if isinstance(op, memref.AllocOp | pim.ConstantOp | pim.SpillAreaOp):
        return View.whole(result) if is_static(result) else None
    source = notes.view(op.operands[0], op)
    if isinstance(op, memref.SubviewOp):
        return _box(op, op.source, source, result, notes)
    if isinstance(op, memref.ReinterpretCastOp):
        (offset,), sizes, steps = (list(map(notes.linear, each)) for each in box_of(op))
        if any(each.terms for each in (*sizes[1:], *steps)):
            return None
        return View(source.buffer, offset, tuple(sizes), tuple(step.constant for step in steps))
    if isinstance(op, memref.CastOp):
        return source
    return source.reshaped(View.whole(result).sizes) if is_static(result) else None
