"""The `pim` dialect, on tensors and on memrefs."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation

from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import table_of
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.interpreters.control import Ending
from pimdsl.interpreters.cores import Core, current_core, forked, look_ahead, peers_of, run_cores
from pimdsl.interpreters.embeddings import picked_rows
from pimdsl.interpreters.engine import impl_each, run_kernel
from pimdsl.interpreters.kernels import dtype_of, uninitialized
from pimdsl.interpreters.ownership import must_copy
from pimdsl.interpreters.rewriting import RewritableGroups
from pimdsl.interpreters.slices import first_cell
from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.interfaces import HasKernel
from pimdsl.ir.shapes import is_static, shape_of, size_of


@register_impls
class PimFunctions(InterpreterFunctions):
    """Every op of the `pim` dialect."""

    def __init__(self) -> None:
        self._must_copy, self._constant = cache(must_copy), cache(_constant)
        self._groups = RewritableGroups()
        self._rows = cache(lambda op: table_of(op.table).tolist())

    def _destination(self, op: Operation, args: PythonValues, index: int) -> Array:
        return args[index].copy() if self._must_copy(op, index) else args[index]

    def _store(self, op: Operation, args: PythonValues, values: Any) -> PythonValues:
        """Fills the destination of an op without indices."""
        dest = self._destination(op, args, len(args) - 1)
        dest[...] = values
        return (dest,) * len(op.results)

    @impl(pim.ConstantOp)
    def run_constant(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (self._constant(op),)

    @impl(pim.SpillAreaOp)
    def run_area(self, _: Interpreter, op: pim.SpillAreaOp, args: PythonValues) -> PythonValues:
        return (uninitialized(shape_of(op.result), dtype_of(op.result.type)),)

    @impl(pim.LookupOp)
    def run_lookup(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        rows = self._rows(op)
        if not 0 <= args[0] < len(rows):
            raise IRError(op, f"reads [{args[0]}], which is outside its table")
        return tuple(rows[args[0]])

    @impl_each(pim.CoreOp, pim.CoreBatchOp)
    def run_core(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        peers = peers_of(op, CoreBase)
        if op is peers[0]:
            ahead = look_ahead(interpreter, peers)
            run_cores([core for peer in peers for core in _cores(ahead, peer)])
        return ()

    @impl_terminator(pim.HaltOp)
    def run_halt(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(()), ()

    @impl_each(*(op for op in pim.PIM.operations if issubclass(op, HasKernel)))
    def run_instruction(self, _: Interpreter, op: HasKernel, args: PythonValues) -> PythonValues:
        return run_kernel(op, args)

    @impl(pim.XDefOp)
    def run_define(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        self._groups.define(op, *args)
        return ()

    @impl(pim.XWrOp)
    def run_write(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        self._groups.write(op, *args)
        return ()

    @impl(pim.XMulOp)
    def run_product(self, _: Interpreter, op: pim.XMulOp, args: PythonValues) -> PythonValues:
        return self._store(op, args[:2], self._groups.product(op, args[0], args[2], op.dest.type))

    @impl(pim.ZeroOp)
    def run_zero(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return self._store(op, args, 0)

    @impl(pim.FillOp)
    def run_fill(self, _: Interpreter, op: pim.FillOp, args: PythonValues) -> PythonValues:
        return self._store(op, args, op.value.value.data)

    @impl(pim.BroadcastOp)
    def run_broadcast(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return self._store(op, args, args[0])

    @impl(pim.TransposeOp)
    def run_transpose(
        self, _: Interpreter, op: pim.TransposeOp, args: PythonValues
    ) -> PythonValues:
        return self._store(op, args, args[0].transpose(op.permutation.get_values()))

    @impl(pim.ConcatOp)
    def run_concat(self, _: Interpreter, op: pim.ConcatOp, args: PythonValues) -> PythonValues:
        return self._store(op, args, np.concatenate(args[:-1], op.axis.value.data))

    @impl_each(pim.MemcpOp, pim.MemcpHostToCoreOp, pim.MemcpCoreToHostOp, pim.VMvOp)
    def run_copy(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        source, dest = args[0], self._destination(op, args, 1)
        if len(args) == 2 and source.size != dest.size:
            raise IRError(op, f"copies {source.size} elements into {dest.size}")
        start, at, size = args[2:] or (0, 0, source.size)
        stride = op.stride.value.data if isinstance(op, pim.VMvOp) else 1
        if size:
            read = _range(op, source, start, size, stride)
            written = _range(op, dest, at, size, 1)
            part = source.reshape(-1)[read]
            if not dest.flags.c_contiguous:
                dest.flat[written] = part
            elif np.shares_memory(part, target := dest.reshape(-1)[written]):
                raise IRError(op, "its source and its destination overlap")
            else:
                target[...] = part
        return (dest,) * len(op.results)

    @impl(pim.LoadRowOp)
    def run_load_row(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        indices, table, dest, position = args
        index = indices.reshape(-1)[_range(op, indices, position, 1, 1)]
        row = picked_rows(op, table.reshape(-1, dest.size), index)
        return self._store(op, args[:-1], row.reshape(dest.shape))

    @impl(pim.SendOp)
    def run_send(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        current_core(op).send(op, *args)
        return ()

    @impl(pim.ReceiveOp)
    def run_receive(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return self._store(op, args[:1], current_core(op).receive(op, args[0].shape, args[1]))


def _range(op: Operation, array: Array, start: int, count: int, stride: int) -> slice:
    end = start + (count - 1) * stride + 1
    if start < 0 or count < 0 or end > array.size:
        raise IRError(op, f"elements {start} to {end - 1} are outside a buffer of {array.size}")
    return slice(start, end, stride or 1)


def _constant(op: pim.ConstantOp) -> Array:
    # A single value that fills a buffer must still have an address for each element.
    array = op.array.astype(dtype_of(op.result.type), copy=isinstance(op.result.type, MemRefType))
    array.flags.writeable = False
    return array


def _cores(interpreter: Interpreter, op: CoreBase) -> Iterator[Core]:
    ends: dict[type[np.generic], int] = {}
    for buffer in op.walk():
        if isinstance(buffer, memref.AllocOp) and is_static(buffer.memref):
            dtype, start = dtype_of(buffer.memref.type), first_cell(buffer) or 0
            ends[dtype] = max(ends.get(dtype, 0), start + size_of(buffer.memref))
    for lane, number in enumerate(op.core_ids):
        arguments = () if op.lane is None else (lane,)
        core = Core(number, partial(forked(interpreter).run_ssacfg_region, op.body, arguments))
        core.memory = {dtype: uninitialized([end], dtype) for dtype, end in ends.items()}
        yield core
