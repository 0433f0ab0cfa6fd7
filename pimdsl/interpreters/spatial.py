"""The `spat` dialect: plans, computes, the work inside them, and their communication."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from xdsl.interpreter import (
    Interpreter,
    PythonValues,
    ReturnedValues,
    Successor,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial.computes import ComputeOp, ScheduledOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.interpreters.control import Ending
from pimdsl.interpreters.cores import Core, current_core, forked, look_ahead, peers_of, run_cores
from pimdsl.interpreters.embeddings import picked_rows
from pimdsl.interpreters.engine import impl_each, run_kernel
from pimdsl.interpreters.kernels import dtype_of
from pimdsl.interpreters.plans import PlanFunctions
from pimdsl.interpreters.rewriting import RewritableGroups
from pimdsl.interpreters.slices import BoxReader, filled
from pimdsl.interpreters.windows import Array
from pimdsl.ir.shapes import shape_of

_WORK = [op for op in spat.Spatial.operations if issubclass(op, WorkOp)]


class _Run:
    """One run of a compute, whose lanes may come in any order."""

    def __init__(self, op: ComputeOp, operands: PythonValues):
        private = len(operands) - len(op.shared_outs)
        self.op, self.results = op, tuple(array.copy() for array in operands[private:])
        self._arguments = (*map(_read_only, operands[:private]), *self.results)

    def run_lane(self, interpreter: Interpreter, lane: int) -> None:
        if self.op.BATCH:
            interpreter.run_ssacfg_region(self.op.body, (lane, *self._arguments))
        else:
            self.results = interpreter.run_ssacfg_region(self.op.body, self._arguments)

    def cores(self, interpreter: Interpreter) -> Iterator[Core]:
        for lane, number in enumerate(self.op.places or ()):
            yield Core(number, partial(self.run_lane, forked(interpreter), lane))


def _read_only(array: Array) -> Array:
    """Slices of such an array need no copy."""
    view = array.view()
    view.flags.writeable = False
    return view


@register_impls
class SpatialFunctions(PlanFunctions):
    """Every op of the `spat` dialect."""

    def __init__(self) -> None:
        self._box, self._groups = cache(BoxReader), RewritableGroups()
        self._finished: dict[Operation, _Run] = {}

    @impl_each(spat.GraphComputeOp, spat.GraphComputeBatchOp)
    def run_graph(
        self, interpreter: Interpreter, op: ComputeOp, args: PythonValues
    ) -> PythonValues:
        run = _Run(op, args)
        for lane in range(op.lane_count):
            run.run_lane(interpreter, lane)
        return run.results

    @impl_each(spat.ScheduledComputeOp, spat.ScheduledComputeBatchOp)
    def run_scheduled(
        self, interpreter: Interpreter, op: ComputeOp, args: PythonValues
    ) -> PythonValues:
        peers = peers_of(op, ScheduledOp)
        if op is peers[0]:
            ahead = look_ahead(interpreter, peers)
            runs = [_Run(peer, ahead.get_values(peer.operands)) for peer in peers]
            run_cores([core for run in runs for core in run.cores(ahead)])
            self._finished.update((run.op, run) for run in runs)
        return self._finished.pop(op).results

    @impl_terminator(spat.YieldOp)
    def run_yield(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(args), ()

    @impl_terminator(spat.BlockYieldOp)
    def run_block_yield(self, _: Interpreter, op: spat.BlockYieldOp, args: PythonValues) -> Ending:
        return ReturnedValues(args) if op.successor is None else Successor(op.successor, args), ()

    @impl_terminator(spat.InParallelOp)
    def run_in_parallel(
        self, interpreter: Interpreter, op: Operation, args: PythonValues
    ) -> Ending:
        return ReturnedValues(interpreter.run_ssacfg_region(op.regions[0], ())), ()

    @impl(spat.ParallelInsertSliceOp)
    def run_insert(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        self._box(op).write(args[0], args[1], args[2:])
        return ()

    @impl(spat.BlueprintOp)
    def run_blueprint(
        self, _: Interpreter, op: spat.BlueprintOp, args: PythonValues
    ) -> PythonValues:
        result, fragments = np.zeros(shape_of(op.result), dtype_of(op.result.type)), op.fragments
        columns = fragments.operand, op.source_offsets(), fragments.offsets, fragments.sizes
        for operand, source, dest, sizes in zip(*columns, strict=True):
            part = args[operand][*map(slice, source, source + sizes)]
            result[*map(slice, dest, dest + sizes)] = part
        return (result,)

    @impl(spat.DeferredSourceOp)
    def run_source(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        current_core(op).hand_over(op, *args)
        return ()

    @impl(spat.DeferredCommunicationOp)
    def run_deferred(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (current_core(op).collect(op, filled(shape_of(op.results[0]), args[1:]), args[0]),)

    @impl(spat.ChannelSendOp)
    def run_send(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        current_core(op).send(op, *args)
        return ()

    @impl(spat.ChannelReceiveOp)
    def run_receive(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (current_core(op).receive(op, filled(shape_of(op.results[0]), args[1:]), args[0]),)

    @impl_each(*(op for op in _WORK if op not in (spat.ExtractRowsOp, spat.LoadRowsOp)))
    def run_work(self, _: Interpreter, op: WorkOp, args: PythonValues) -> PythonValues:
        return run_kernel(op, args)

    @impl(spat.DefineGroupOp)
    def run_define(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        self._groups.define(op, *args)
        return ()

    @impl(spat.WriteRowsOp)
    def run_write(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        self._groups.write(op, *args)
        return ()

    @impl(spat.GroupVmmOp)
    def run_product(self, _: Interpreter, op: spat.GroupVmmOp, args: PythonValues) -> PythonValues:
        return (self._groups.product(op, args[0], args[1], op.result.type),)

    @impl(spat.LoadRowsOp)
    def run_load_rows(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (picked_rows(op, args[1], args[0]),)

    @impl(spat.ExtractRowsOp)
    def run_extract_rows(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return tuple(args[0][:, None])
