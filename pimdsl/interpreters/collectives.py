"""Collectives and queries on a grid: those of `spat`, and the ones of `shard` that compile."""

from functools import partial, reduce

import numpy as np
from xdsl.dialects import shard
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.func import FuncOp
from xdsl.dialects.shard import ReductionKind
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, register_impls
from xdsl.ir import Operation

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial.collectives import QueryOp
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.dialects.spatial.grids import GridGroups, GridUser, RootedOp
from pimdsl.interpreters.cores import Core, current_core, forked, run_cores
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.kernels import dtype_of
from pimdsl.interpreters.windows import Array
from pimdsl.ir.shapes import Shape, shape_of

_COMBINES = {
    ReductionKind.SUM: np.add,
    ReductionKind.PRODUCT: np.multiply,
    ReductionKind.MIN: np.minimum,
    ReductionKind.MAX: np.maximum,
}


def run_on_grid(
    interpreter: Interpreter, function: FuncOp, grid: Shape, arguments: PythonValues
) -> PythonValues:
    """Calls a function on every point. Arguments and results have the grid's axes in front."""
    results = [np.zeros((*grid, *shape_of(t)), dtype_of(t)) for t in function.function_type.outputs]

    def run(interpreter: Interpreter, at: Shape) -> None:
        own = interpreter.call_op(function, tuple(each[*at, ...] for each in arguments))
        for result, part in zip(results, own, strict=True):
            result[at] = part

    points = enumerate(np.ndindex(grid))
    run_cores([Core(point, partial(run, forked(interpreter), at)) for point, at in points])
    return tuple(results)


def _point(op: Operation) -> int:
    number, compute = current_core(op).number, compute_around(op)
    return number if compute is None else (compute.places or []).index(number)


def _inputs_of_group(op: GridUser, groups: GridGroups, point: int, data: Array) -> list[Array]:
    core, members = current_core(op), groups.members[groups.group[point]].tolist()
    for member in members:
        core.hand_over(op, data, f"{op.name} from point {point} to {member}")
    return [
        core.collect(op, data.shape, f"{op.name} from point {member} to {point}")
        for member in members
    ]


def _root(op: RootedOp, groups: GridGroups, dynamic: PythonValues) -> int:
    given = iter(dynamic)
    at = [next(given) if each == DYNAMIC_INDEX else each for each in op.root.get_values()]
    return int(np.ravel_multi_index(at, groups.shape)) if at else 0


def _with_halos(op: spat.UpdateHaloOp, inputs: list[Array], rank: int) -> Array:
    axis, (low, high) = op.halo_axis.value.data, op.halo_sizes.get_values()
    parts = [np.moveaxis(each, axis, 0) for each in inputs]
    result, end = parts[rank].copy(), len(parts[rank]) - high
    if op.rotate or rank > 0:
        result[:low] = parts[rank - 1][end - low : end]
    if op.rotate or rank + 1 < len(parts):
        result[end:] = parts[(rank + 1) % len(parts)][low : low + high]
    return np.moveaxis(result, 0, axis)


def _result(op: GridUser, inputs: list[Array], rank: int, root: int) -> Array | None:
    """What one rank gets, or None where `shard` leaves that undefined."""
    match op:
        case shard.ReduceOp() | shard.GatherOp() if rank != root:
            return None
        case shard.ReduceOp() | shard.AllReduceOp():
            return reduce(_COMBINES[op.reduction.data], inputs)
        case shard.BroadcastOp():
            return inputs[root]
        case shard.GatherOp() | spat.AllGatherOp():
            return np.concatenate(inputs, op.gather_axis.value.data)
        case shard.ScatterOp():
            return np.split(inputs[root], len(inputs), op.scatter_axis.value.data)[rank]
        case spat.ReduceScatterOp():
            total = reduce(_COMBINES[op.reduction.data], inputs)
            return np.split(total, len(inputs), op.scatter_axis.value.data)[rank]
        case shard.ShiftOp():
            source = rank - op.offset.value.data
            is_defined = "rotate" in op.properties or 0 <= source < len(inputs)
            return inputs[source % len(inputs)] if is_defined else None
        case _:
            assert isinstance(op, spat.UpdateHaloOp)
            return _with_halos(op, inputs, rank)


@register_impls
class CollectiveFunctions(InterpreterFunctions):
    """Each member of a group sees the inputs of all, and computes its own result from them."""

    @impl_each(spat.CoreIndexOp, spat.NeighborsOp, spat.ShareOp)
    def run_query(self, _: Interpreter, op: QueryOp, args: PythonValues) -> PythonValues:
        return tuple(int(answer[_point(op)]) for answer in op.answers())

    @impl_each(
        *(shard.AllReduceOp, shard.ReduceOp, shard.BroadcastOp),
        *(shard.GatherOp, shard.ScatterOp, shard.ShiftOp),
        *(spat.AllGatherOp, spat.ReduceScatterOp, spat.UpdateHaloOp),
    )
    def run_collective(self, _: Interpreter, op: GridUser, args: PythonValues) -> PythonValues:
        groups, point = GridGroups.of(op), _point(op)
        root = _root(op, groups, args[1:]) if isinstance(op, RootedOp) else 0
        inputs = _inputs_of_group(op, groups, point, args[0])
        result = _result(op, inputs, int(groups.rank[point]), root)
        return (
            np.zeros(shape_of(op.results[0]), dtype_of(op.results[0].type))
            if result is None
            else result,
        )
