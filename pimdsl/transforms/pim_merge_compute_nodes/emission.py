"""The schedule as IR: a `scheduled_compute_batch` for each class of cores.

Eight cores that hold replicas of one layer become one op with eight lanes. Its body loops over the
lane's range of a table of steps, carries the pools, and switches on the kind of each step.
"""

from collections import ChainMap
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.moves import longest_chunks
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.building.emitter import INDEX, Emitter
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim, spatial
from pimdsl.ir.boxes import ranks_within
from pimdsl.ir.diagnostics import CASE_LAYERS, LAYER
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import shape_of, size_of, tensor_of
from pimdsl.ir.syntax import Ints, int_list
from pimdsl.transforms.pim_merge_compute_nodes.cases import opens_case, switches
from pimdsl.transforms.pim_merge_compute_nodes.kinds import Action, Kinds, PoolValues
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule


@dataclass
class _Class:
    """Cores that share a program. Each pool is as large as any of them needs it."""

    cores: list[int] = field(default_factory=list)
    pools: dict[int, int] = field(default_factory=dict)
    """The elements of each stream's pool."""
    spilled: frozenset[int] = frozenset()
    """The streams whose pools lie in global memory."""


class _Case(NamedTuple):
    number: int
    layer: str
    block: Block
    changed: PoolValues


class _Output(NamedTuple):
    """A result of a class of cores: equal fragments, end to end, for one of the function's."""

    result: int
    fragments: Ints
    value: SSAValue


def _classes(schedule: Schedule, room: Ints) -> list[_Class]:
    """A core joins the first class with its computes whose pools, grown to suit it, still fit."""
    buffers = schedule.buffers
    pools: list[dict[int, int]] = [{} for _ in schedule.sequences]
    sizes = schedule.slots * buffers.pools.slot_size
    for core, stream, size in zip(
        buffers.pools.core.tolist(), buffers.pools.stream.tolist(), sizes.tolist(), strict=True
    ):
        pools[core][stream] = size
    found: dict[tuple[frozenset[int], frozenset[int]], list[_Class]] = {}
    for core, own in enumerate(pools):
        written = frozenset(s for s in own if buffers.graph.streams[s].is_output)
        is_spilled_here = buffers.pools.is_spilled & (buffers.pools.core == core)
        spilled = frozenset(buffers.pools.stream[is_spilled_here].tolist())
        alike = found.setdefault((written, spilled), [])
        for candidate in [*alike, _Class(spilled=spilled)] if own else []:
            merged = _covering(own, candidate.pools)
            taken = _local_bytes(merged, spilled, buffers.graph)
            if not candidate.cores or taken <= room[[core, *candidate.cores]].min():
                alike += [] if candidate.cores else [candidate]
                candidate.cores.append(core)
                candidate.pools = merged
                break
    return _joined([each for alike in found.values() for each in alike], buffers.graph, room)


def _joined(classes: list[_Class], graph: TaskGraph, room: Ints) -> list[_Class]:
    """Joins classes that have computes in common, so that those are emitted less often.

    Each core of a class has all its pools. So these may only grow to what the largest class needs
    anyway, which leaves the chip's peak memory about as it is.
    """
    most = max((_local_bytes(each.pools, each.spilled, graph) for each in classes), default=0)
    joined: list[_Class] = []
    for new in classes:
        written = {stream for stream in new.pools if graph.streams[stream].is_output}
        related = (x for x in joined if x.spilled == new.spilled and written & x.pools.keys())
        for old in sorted(related, key=lambda x: len(written & x.pools.keys()), reverse=True):
            pools, cores = _covering(old.pools, new.pools), sorted(old.cores + new.cores)
            if _local_bytes(pools, new.spilled, graph) <= min(most, room[cores].min()):
                old.cores, old.pools = cores, pools
                break
        else:
            joined.append(new)
    return joined


def _covering(first: dict[int, int], second: dict[int, int]) -> dict[int, int]:
    return {stream: max(first.get(stream, 0), second.get(stream, 0)) for stream in first | second}


def _local_bytes(pools: dict[int, int], spilled: frozenset[int], graph: TaskGraph) -> int:
    local = [(stream, size * (stream not in spilled)) for stream, size in pools.items()]
    return int(graph.pool_bytes(*np.transpose(local)).sum())


class _ClassEmitter:
    def __init__(self, sorter: Kinds, members: _Class):
        self._sorter, self._members = sorter, members
        sequences = [sorter.steps_of(core) for core in members.cores]
        lanes = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
        self._steps = np.concatenate(sequences)
        self._kinds, self._kind = sorter.kinds(self._steps, np.take(members.cores, lanes))
        self._opens_case = opens_case(sorter, self._kinds, self._kind, lanes)
        self._counts = np.bincount(lanes[self._opens_case], minlength=len(sequences))
        self._stores = {
            kind: sorter.fragments_of(self._steps[self._kind == number])
            for number, kind in enumerate(self._kinds)
            if kind.action == Action.STORE
        }
        self._outer: dict[object, SSAValue] = {}
        self._local = sorted(members.pools.keys() - members.spilled)
        self._areas: PoolValues = {}

    def emit(self, top: Emitter) -> list[_Output]:
        graph, kinds = self._sorter.graph, self._kinds
        resident = (kind for kind in kinds if kind.action == Action.TASK and not kind.is_rewritten)
        computes = [graph.computes[kind.source].op for kind in resident]
        weights = list(dict.fromkeys(weight for op in computes for weight in op.weights))
        fetched = (
            graph.provenance.outside[kind.source] for kind in kinds if kind.action == Action.FETCH
        )
        banks = (self._sorter.bank(kind).constant for kind in kinds if kind.action == Action.WRITE)
        inputs = list(dict.fromkeys(x for x in (*fetched, *banks) if isinstance(x, SSAValue)))
        streams = {kind: graph.streams[kind.source] for kind in self._stores}
        shared = [
            top.empty(len(self._stores[kind]) * stream.size, element=stream.element)
            for kind, stream in streams.items()
        ]
        block = Block(arg_types=[INDEX, *(x.type for x in (*weights, *inputs, *shared))])
        names = ["lane", *["bank"] * len(weights), *["host"] * len(inputs), *["out"] * len(shared)]
        for argument, name in zip(block.args, names, strict=True):
            argument.name_hint = name
        bound = block.args[1 + len(weights) :]
        self._outer = dict(zip([*inputs, *self._stores], bound, strict=True))
        self._outer |= {("bank", weight): block.args[1 + i] for i, weight in enumerate(weights)}

        emit = Emitter(InsertPoint.at_end(block))
        for stream in sorted(self._members.spilled):
            area = pim.SpillAreaOp([self._members.pools[stream]], graph.streams[stream].element)
            if layer := self._sorter.stream_layer(stream):
                area.attributes[LAYER] = StringAttr(layer)
            self._areas[stream] = emit(area, "spilled")
        pools = [
            emit.empty(self._members.pools[stream], element=graph.streams[stream].element)
            for stream in self._local
        ]
        for pool in pools:
            pool.name_hint = "pool"
        ends = np.cumsum(self._counts)
        first, end = emit.lookup(block.args[0], ends - self._counts, ends)
        emit.loop_carrying((first, end), pools, self._step)
        emit.insert(spatial.InParallelOp(Region(Block())))
        cores = self._members.cores
        batch = top.insert(
            spatial.ScheduledComputeBatchOp(
                weights,
                inputs,
                Region(block),
                shared_outs=shared,
                lanes=len(cores),
                placement=cores,
            )
        )
        stores = zip(self._stores.items(), batch.results, strict=True)
        return [_Output(kind.target, fragments, value) for (kind, fragments), value in stores]

    def _step(self, emit: Emitter, step: Linear, *carried: SSAValue) -> list[SSAValue]:
        by_kind = np.argsort(self._kind, kind="stable")
        rows, counts = np.empty_like(by_kind), np.bincount(self._kind)
        rows[by_kind] = ranks_within(counts)
        kind, row = emit.lookup(step, self._kind[self._opens_case], rows[self._opens_case])
        pools = dict(zip(self._local, carried, strict=True))
        steps = np.split(self._steps[by_kind], np.cumsum(counts)[:-1])

        def case(numbers: list[int]) -> _Case:
            inner, changed = emit.inside(block := Block()), PoolValues()
            for number in numbers:
                each, reachable = self._kinds[number], ChainMap(changed, pools, self._areas)
                changed |= self._sorter.emit(
                    inner, each, steps[number], row, reachable, self._outer
                )
            return _Case(numbers[0], self._sorter.layer(self._kinds[numbers[0]]), block, changed)

        for cases in switches(self._kind, self._opens_case):
            pools |= _switch(emit, kind, list(map(case, cases)), pools)
        return list(pools.values())


def _switch(emit: Emitter, kind: Linear, cases: list[_Case], pools: PoolValues) -> PoolValues:
    """Runs the case of that number, if there is one. Gives the pools that any of them changes."""
    streams = sorted({stream for case in cases for stream in case.changed})
    before = {stream: pools[stream] for stream in streams}
    for case in cases:
        case.block.add_op(scf.YieldOp.create(operands=list((before | case.changed).values())))
    switch = scf.IndexSwitchOp(
        emit.index(kind),
        int_list([case.number for case in cases]),
        Region(Block([scf.YieldOp(*before.values())])),
        [Region(case.block) for case in cases],
        [pool.type for pool in before.values()],
        {CASE_LAYERS: ArrayAttr(StringAttr(case.layer) for case in cases)},
    )
    return dict(zip(streams, emit.insert(switch).results, strict=True))


def _assemble(top: Emitter, graph: TaskGraph, whole: SSAValue, outputs: list[_Output]) -> SSAValue:
    """A blueprint that says where in a result each range of the cores' fragments belongs."""
    if not outputs:
        return top.empty(*shape_of(whole), element=element_of(whole))
    operand, start = np.zeros((2, graph.provenance.fragment_count), np.int64)
    for number, (_, fragments, value) in enumerate(outputs):
        operand[fragments] = number
        start[fragments] = np.arange(len(fragments)) * (size_of(value) // len(fragments))
    pieces = graph.provenance.of(whole).pieces()
    chunks = longest_chunks(
        pieces._replace(source=operand[pieces.source], origin=start[pieces.source] + pieces.origin)
    )
    boxes = spatial.Fragments(
        chunks.source, chunks.origin, chunks.to[:, None], chunks.length[:, None]
    )
    flat = tensor_of([size_of(whole)], element_of(whole))
    blueprint = spatial.BlueprintOp([each.value for each in outputs], flat, boxes)
    return top.reshape(top(blueprint), shape_of(whole))


def emit_schedule(schedule: Schedule, room: Ints, before: Operation) -> list[SSAValue]:
    """Emits all cores' programs, whose pools may take `room` bytes, and gives the results."""
    top, sorter = Emitter(InsertPoint.before(before)), Kinds(schedule)
    classes = (_ClassEmitter(sorter, members) for members in _classes(schedule, room))
    outputs = [output for each in classes for output in each.emit(top)]
    return [
        _assemble(top, sorter.graph, value, [each for each in outputs if each.result == number])
        for number, value in enumerate(sorter.graph.returned)
    ]
