"""The `tensor` and `memref` dialects, and `linalg.copy`. A memref is a numpy view."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.dialects import linalg, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects.pim.cores import ADDRESS
from pimdsl.dialects.pim.module import chip_of
from pimdsl.interpreters.control import Ending
from pimdsl.interpreters.cores import current_core
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.kernels import dtype_of, uninitialized
from pimdsl.interpreters.ownership import must_copy
from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_integer
from pimdsl.ir.executions import Box
from pimdsl.ir.shapes import shape_of


def filled(static: Sequence[int], dynamic: Sequence[int]) -> list[int]:
    """`static`, with the next of `dynamic` for each entry that is left open."""
    rest = iter(dynamic)
    return [next(rest) if entry == DYNAMIC_INDEX else entry for entry in static]


class BoxReader:
    """Reads the box of one op, given the values of its index operands."""

    def __init__(self, op: Operation):
        self.op = op
        lists = [getattr(op, f"static_{name}").get_values() for name in Box._fields]
        self._static = [entry for each in lists for entry in each]
        self._sizes = slice(len(lists[0]), len(lists[0]) + len(lists[1]))
        self._dropped = _dropped_axes(lists[1], shape_of(op.results[0])) if op.results else ()

    def numbers(self, indices: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
        flat, sizes = filled(self._static, indices), self._sizes
        return flat[: sizes.start], flat[sizes], flat[sizes.stop :]

    def view(self, whole: Array, indices: Sequence[int]) -> Array:
        offsets, sizes, strides = self.numbers(indices)
        cuts: list[slice] = []
        for offset, size, stride, limit in zip(offsets, sizes, strides, whole.shape, strict=True):
            if offset < 0 or size < 0 or (size and offset + (size - 1) * stride >= limit):
                box = f"the box of sizes {sizes} at {offsets}"
                raise IRError(self.op, f"{box} is out of the bounds {list(whole.shape)}")
            cuts.append(slice(offset, offset + size * stride, stride))
        return whole[*cuts, ...]

    def read(self, whole: Array, indices: Sequence[int]) -> Array:
        """The view, without the axes of size 1 that the op's result leaves out."""
        view = self.view(whole, indices)
        return view.squeeze(self._dropped) if self._dropped else view

    def write(self, part: Array, whole: Array, indices: Sequence[int]) -> None:
        view = self.view(whole, indices)
        view[...] = part.reshape(view.shape)


def _dropped_axes(sizes: Sequence[int], kept: Sequence[int]) -> tuple[int, ...]:
    dropped: list[int] = []
    for axis, size in enumerate(sizes):
        rest = kept[axis - len(dropped) :]
        if size == 1 and len(sizes) - axis > len(rest) and tuple(rest[:1]) != (1,):
            dropped.append(axis)
    return tuple(dropped)


def _reshaped(source: Array, result: SSAValue) -> Array:
    return source.reshape([max(size, -1) for size in shape_of(result)])


@register_impls
class TensorFunctions(InterpreterFunctions):
    """Slices, reshapes and padding of tensors."""

    def __init__(self) -> None:
        self._box, self._must_copy = cache(BoxReader), cache(must_copy)

    @impl(tensor.EmptyOp)
    def run_empty(self, _: Interpreter, op: tensor.EmptyOp, args: PythonValues) -> PythonValues:
        return (uninitialized(filled(shape_of(op.tensor), args), dtype_of(op.tensor.type)),)

    @impl(tensor.SplatOp)
    def run_splat(self, _: Interpreter, op: tensor.SplatOp, args: PythonValues) -> PythonValues:
        return (np.full(filled(shape_of(op.result), args[1:]), args[0], dtype_of(op.result.type)),)

    @impl(tensor.ExtractSliceOp)
    def run_extract_slice(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        view = self._box(op).read(args[0], args[1:])
        return (view.copy() if view.flags.writeable else view,)

    @impl(tensor.InsertSliceOp)
    def run_insert_slice(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        whole = args[1].copy() if self._must_copy(op, 1) else args[1]
        self._box(op).write(args[0], whole, args[2:])
        return (whole,)

    @impl(tensor.ExtractOp)
    def run_extract(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0].flat[np.ravel_multi_index(args[1:], args[0].shape) if args[1:] else 0],)

    @impl_each(tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.CastOp)
    def run_reshape(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0] if isinstance(op, tensor.CastOp) else _reshaped(args[0], op.results[0]),)

    @impl(tensor.ReshapeOp)
    def run_reshape_to(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0].reshape(args[1]),)

    @impl(tensor.FromElementsOp)
    def run_from_elements(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (_reshaped(np.array(args, dtype_of(op.results[0].type)), op.results[0]),)

    @impl(tensor.DimOp)
    def run_dim(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0].shape[args[1]],)

    @impl(tensor.ConcatOp)
    def run_concat(self, _: Interpreter, op: tensor.ConcatOp, args: PythonValues) -> PythonValues:
        return (np.concatenate(args, op.dim.value.data),)

    @impl(tensor.PadOp)
    def run_pad(
        self, interpreter: Interpreter, op: tensor.PadOp, args: PythonValues
    ) -> PythonValues:
        if any(position.uses for position in op.region.block.args):
            raise IRError(op, "the padding must be the same everywhere")
        source, rank = args[0], args[0].ndim
        (fill,) = interpreter.run_ssacfg_region(op.region, (0,) * rank)
        pads = filled((*op.static_low.get_values(), *op.static_high.get_values()), args[1:])
        return (np.pad(source, np.reshape(pads, (2, rank)).T, constant_values=fill),)

    @impl_terminator(tensor.YieldOp)
    def run_yield(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(args), ()


def first_cell(buffer: memref.AllocOp) -> int | None:
    """Where a buffer starts in its core's memory, if it has an address.

    Memory has a float for each word, and an integer for each byte, since those may be that small.
    """
    if not isinstance(address := buffer.attributes.get(ADDRESS), IntegerAttr):
        return None
    return address.value.data * (chip_of(buffer).element_bytes if is_integer(buffer.memref) else 1)


_MEMREF_VIEWS = (
    memref.SubviewOp,
    memref.ReinterpretCastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.CastOp,
)


@register_impls
class MemRefFunctions(InterpreterFunctions):
    """Buffers and views of them. Those with an `address` share their core's local memory."""

    def __init__(self) -> None:
        self._box, self._first_cell = cache(BoxReader), cache(first_cell)

    @impl(memref.AllocOp)
    def run_alloc(self, _: Interpreter, op: memref.AllocOp, args: PythonValues) -> PythonValues:
        shape, dtype = filled(shape_of(op.memref), args), dtype_of(op.memref.type)
        if (start := self._first_cell(op)) is None:
            return (uninitialized(shape, dtype),)
        memory = current_core(op).memory.get(dtype)
        end = start + np.prod(shape, dtype=int)
        if memory is None or start < 0 or end > len(memory):
            raise IRError(op, "lies outside its core's local memory")
        return (memory[start:end].reshape(shape),)

    @impl(memref.DeallocOp)
    def run_dealloc(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return ()

    @impl(memref.SubviewOp)
    def run_subview(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (self._box(op).read(args[0], args[1:]),)

    @impl(memref.ReinterpretCastOp)
    def run_reinterpret(
        self, interpreter: Interpreter, op: memref.ReinterpretCastOp, args: PythonValues
    ) -> PythonValues:
        # The offset counts from the start of the buffer, whichever view of it the source is.
        buffer = op.source
        while isinstance(buffer.owner, _MEMREF_VIEWS):
            buffer = buffer.owner.operands[0]
        flat = interpreter.get_values([buffer])[0].reshape(-1)
        (offset,), sizes, strides = self._box(op).numbers(args[1:])
        last = offset + sum((size - 1) * step for size, step in zip(sizes, strides, strict=True))
        if min(offset, *sizes, *strides) < 0 or (last >= flat.size and all(sizes)):
            raise IRError(op, f"reaches element {last} of a buffer of {flat.size}")
        return (as_strided(flat[offset:], sizes, [step * flat.strides[0] for step in strides]),)

    @impl_each(memref.CollapseShapeOp, memref.ExpandShapeOp)
    def run_reshape(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        view = _reshaped(args[0], op.results[0])
        if view.size and not np.may_share_memory(view, args[0]):
            raise IRError(op, "joins axes that are not contiguous")
        return (view,)

    @impl(memref.CastOp)
    def run_cast(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return args

    @impl_each(memref.CopyOp, linalg.ops.CopyOp)
    def run_copy(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        source, dest = args
        if source.shape != dest.shape:
            raise IRError(op, f"copies {list(source.shape)} into {list(dest.shape)}")
        if op.results and source.dtype != dest.dtype:
            return interpreter.run_ssacfg_region(op.regions[0], args)  # which casts
        if op.results:
            return (source,)
        dest[...] = source
        return ()
