"""Holding a whole function to the limits, from its types and loop bounds alone."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from pimdsl.analysis.loops import layer_ops, steps_of
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.dialects.spatial.rearranging import GatherPlanOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir import limits
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import is_static, require_addressable, shape_of
from pimdsl.ir.syntax import ints_of


def require_small_tensors(function: FuncOp) -> None:
    """Tiles and padding may reach past a network's tensors, so views get the chip's wider limit."""
    signature = function.function_type
    for op in function.walk():
        types = (*signature.inputs, *signature.outputs) if op is function else op.result_types
        is_tiled = op.dialect_name() in ("tensor", "memref") or isinstance(op, ComputeOp)
        try:
            for each in _static(types):
                if is_tiled:
                    require_addressable(each)
                else:
                    what = "an input or output" if op is function else "the result"
                    limits.require_within_limits(what, shape_of(each))
        except VerifyException as error:
            raise IRError(op, str(error)) from None
        if isinstance(op, GatherPlanOp) and (count := len(ints_of(op.indices))) > limits.MOST_RUNS:
            raise IRError(op, limits.excess(count, "indices", limits.MOST_RUNS))


def _static(types: Sequence[Attribute]) -> Iterator[Attribute]:
    return (each for each in types if isinstance(each, TensorType | MemRefType) and is_static(each))


def require_little_work(function: FuncOp) -> None:
    """The error points at the compute or core that has most of it."""
    tasks: dict[Operation, int] = {}
    for op in layer_ops(function.body.block):
        if isinstance(op, ComputeOp | CoreBase):
            lanes = op.lane_count if isinstance(op, ComputeOp) else len(op.core_ids)
            tasks[op] = lanes * steps_of(op.parent)
    operations = {op: count * limits.least_operations(op, _is_work) for op, count in tasks.items()}
    for amounts, what, limit in (
        (tasks, "tasks", limits.MOST_TASKS),
        (operations, "operations or more", limits.MOST_OPERATIONS),
    ):
        if (total := sum(amounts.values())) > limit:
            largest = max(amounts, key=amounts.__getitem__)
            raise IRError(largest, f"the network {limits.excess(total, what, limit)}")


def _is_work(op: Operation) -> bool:
    return isinstance(op, WorkOp | DestinationOp)
