"""The stages of the pipeline: which ops each may hold, and so which one a module is at."""

from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import (
    IndexType,
    IntegerType,
    MemRefType,
    ModuleOp,
    TensorType,
    UnregisteredOp,
)
from xdsl.ir import Operation

from pimdsl.analysis.calls import reachable_functions
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.dialects.spatial.computes import ComputeOp, GraphOp, ScheduledOp
from pimdsl.dialects.spatial.grids import GridUser
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.dialects.spatial.rewriting import GroupOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError, place_of
from pimdsl.ir.elements import is_data, is_element
from pimdsl.ir.shapes import is_static
from pimdsl.ir.walking import ops_inside


class Stage(StrEnum):
    ONNX = "onnx"
    PLANS = "plans"
    GRAPH = "graph"
    SCHEDULED = "scheduled"
    CHANNELS = "channels"
    PIM = "pim"
    BUFFERIZED = "bufferized"

    @staticmethod
    def named(name: str) -> "Stage":
        if name not in list(Stage):
            raise PimError(f"there is no stage {name!r}; the stages are {', '.join(Stage)}")
        return Stage(name)

    @cached_property
    def rank(self) -> int:
        return list(Stage).index(self)

    def through(self, last: "Stage") -> tuple["Stage", ...]:
        return tuple(Stage)[self.rank : last.rank + 1]


OUR_DIALECTS = ("onnx", "spat", "pim")
_TELLING = tuple(f"{dialect}." for dialect in (*OUR_DIALECTS, "linalg"))

_TO_THE_HOST = "move it out of the entry function, or leave it to the host with pim-outline-kernels"

_ANY = tuple(Stage)
_UNPLANNED = Stage.ONNX.through(Stage.PLANS)
_ON_TENSORS = Stage.ONNX.through(Stage.PIM)
_ON_CORES = Stage.PIM.through(Stage.BUFFERIZED)

_REACH_THE_HOST = (pim.MemcpCoreToHostOp, pim.MemcpHostToCoreOp, pim.SpillAreaOp)
"""A scheduled compute stores results and spills with these."""

# Hand-written IR may run ahead, with computes among its plans. So most ranges start at `onnx`.
_BY_CLASS = (
    (pim.ConstantOp | pim.LookupOp | func.ReturnOp | tensor.ExtractOp | arith.ConstantOp, _ANY),
    (PlanOp, _UNPLANNED),
    (GraphOp, Stage.ONNX.through(Stage.GRAPH)),
    (WorkOp, Stage.ONNX.through(Stage.CHANNELS)),
    (DestinationOp, _ON_CORES),
    (ScheduledOp | GridUser | GroupOp, Stage.SCHEDULED.through(Stage.CHANNELS)),
    (spatial.DeferredSourceOp | spatial.DeferredCommunicationOp, (Stage.SCHEDULED,)),
    (spatial.ChannelSendOp | spatial.ChannelReceiveOp, (Stage.CHANNELS,)),
)
_BY_DIALECT = {
    "onnx": (Stage.ONNX,),
    "spat": Stage.ONNX.through(Stage.CHANNELS),
    "pim": _ON_CORES,
    "memref": _ON_CORES,
    "bufferization": (Stage.PIM,),
    "tensor": _ON_TENSORS,
    "affine": _ANY,
    "arith": _ANY,
    "scf": _ANY,
}


def _stages_holding(op: Operation) -> tuple[Stage, ...]:
    return _stages_anywhere(type(op)) or _stages_in_place(op)


@cache
def _stages_anywhere(op_type: type[Operation]) -> tuple[Stage, ...]:
    """Empty for a type of op whose stages depend on its operands or on where it stands."""
    stages = _stages_of_type(op_type)
    computes = op_type.dialect_name() == "arith" and op_type is not arith.ConstantOp
    depends = computes or stages is _ON_CORES or issubclass(op_type, (WorkOp, *_REACH_THE_HOST))
    return () if depends else stages


def _stages_in_place(op: Operation) -> tuple[Stage, ...]:
    if _is_work(type(op)):
        return _stages_of_type(type(op)) if _is_in_compute(op) else _UNPLANNED
    if type(op) in _REACH_THE_HOST and _is_in_compute(op):
        return Stage.SCHEDULED.through(Stage.CHANNELS)
    if op.name.startswith("arith.") and op.operands and not _gives_indices(op):
        return ()
    if op.name in ("linalg.copy", "linalg.yield") and _is_buffer_copy(op):
        return _ON_CORES
    stages = _stages_of_type(type(op))
    on_tensors = stages is _ON_CORES and any(map(is_data, op.operands))
    return (Stage.PIM,) if on_tensors else stages


@cache
def _stages_of_type(op_type: type[Operation]) -> tuple[Stage, ...]:
    for kind, stages in _BY_CLASS:
        if issubclass(op_type, kind):
            return stages
    return _BY_DIALECT.get(op_type.dialect_name(), ())


def _is_buffer_copy(op: Operation) -> bool:
    """Whether it is a `linalg.copy` on memrefs, or the body of one."""
    copy = op if op.regions else op.parent_op()
    return copy is not None and copy.name == "linalg.copy" and not copy.results


def _gives_indices(op: Operation) -> bool:
    return all(isinstance(each, IndexType | IntegerType) for each in op.result_types)


def _is_in_compute(op: Operation | None) -> bool:
    while op is not None and not _is_compute(type(op)):
        op = op.parent_op()
    return op is not None


@cache
def _is_work(op_type: type[Operation]) -> bool:
    return issubclass(op_type, WorkOp)


@cache
def _is_compute(op_type: type[Operation]) -> bool:
    return issubclass(op_type, ComputeOp)


def holds_linalg(function: func.FuncOp) -> bool:
    """Whether it runs linalg ops on tensors, which stand in for those of the `onnx` stage."""
    ops = (op for each in (function, *reachable_functions(function)) for op in ops_inside(each))
    return any(op.name.startswith("linalg.") and op.results for op in ops)


class Bound(NamedTuple):
    stage: Stage
    op: Operation
    """The first op that sets it."""


def stage_range(function: func.FuncOp) -> tuple[Bound, Bound]:
    """The earliest and the latest stage that pimdsl's own ops allow. It refuses ops that clash."""
    earliest, latest = Bound(Stage.ONNX, function), Bound(Stage.BUFFERIZED, function)
    firsts: dict[tuple[Stage, ...], Operation] = {}
    for op in ops_inside(function):
        if op.name.startswith(_TELLING) and (stages := _telling_stages(op)):
            firsts.setdefault(stages, op)
    for stages, op in firsts.items():
        if stages[0].rank > earliest.stage.rank:
            earliest = Bound(stages[0], op)
        if stages[-1].rank < latest.stage.rank:
            latest = Bound(stages[-1], op)
    if earliest.stage.rank > latest.stage.rank:
        raise _left_behind(latest, earliest)
    return earliest, latest


def _telling_stages(op: Operation) -> tuple[Stage, ...]:
    """Host code has upstream ops of every kind, and a function on a grid has loose collectives."""
    if op.name.startswith("linalg."):
        return (Stage.ONNX,) if op.results else ()
    return () if _uses_grid(type(op)) and not _is_in_compute(op) else _stages_holding(op)


@cache
def _uses_grid(op_type: type[Operation]) -> bool:
    return issubclass(op_type, GridUser)


def _left_behind(behind: Bound, ahead: Bound) -> IRError:
    """No pass lowers a part of a function that is scheduled already."""
    is_loose = isinstance(behind.op, WorkOp) and not _is_in_compute(behind.op)
    fault = "stands outside any compute" if is_loose else f"belongs to the {behind.stage} stage"
    return IRError(
        behind.op,
        f"{fault}, but the function has reached the {ahead.stage} stage ({place_of(ahead.op)}); "
        "give this work to a core in that stage's ops, or write all of it at an earlier stage",
    )


def stage_of(module: ModuleOp) -> Stage:
    """The stage of the entry function: that of the op which is the first to be lowered."""
    function = entry_function(module)
    if holds_linalg(function):
        return Stage.ONNX
    ranges = {stages for op in ops_inside(function) if (stages := _stages_holding(op))}
    earliest = max((stages[0] for stages in ranges), key=_ANY.index, default=Stage.ONNX)
    latest = min((stages[-1] for stages in ranges), key=_ANY.index, default=Stage.BUFFERIZED)
    if latest.rank <= Stage.GRAPH.rank:
        return latest
    if earliest is Stage.SCHEDULED or earliest is Stage.CHANNELS:
        return min(earliest, latest, key=_ANY.index)
    if earliest is Stage.PIM or any(
        isinstance(t, MemRefType) for t in function.function_type.inputs
    ):
        return latest
    # Nothing but views and constants: the first stage takes any shape, and views belong to `graph`.
    return Stage.ONNX if latest is Stage.BUFFERIZED else Stage.GRAPH


def require_ports(function: func.FuncOp) -> None:
    """Holds the arguments and results to what a program can take and give."""
    for each in (*function.function_type.inputs, *function.function_type.outputs):
        holds_data = isinstance(each, TensorType | MemRefType) and is_element(each.element_type)
        if not (holds_data and is_static(each)):
            raise IRError(function, f"a port is a static tensor of f32 or of i2 to i64, not {each}")
    for ports in ports_of(function):
        if len({port.name for port in ports}) < len(ports):
            raise IRError(function, "two of its inputs, or two of its outputs, have one name")


def require_stage(function: func.FuncOp, stage: Stage) -> None:
    """Names the first op that may not be in the function at this stage."""
    for op in ops_inside(function):
        stages = _stages_holding(op)
        if not stages:
            name = op.op_name.data if isinstance(op, UnregisteredOp) else op.name
            raise IRError(op, f"pimdsl cannot compile {name}; {_TO_THE_HOST}")
        if stage not in stages:
            home = f"up to {stages[-1]}" if stage.rank > stages[-1].rank else f"from {stages[0]} on"
            raise IRError(op, f"may not be in the {stage} stage, only {home}")
