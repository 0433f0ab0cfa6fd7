"""How large IR and its work may be. `docs/limits.md` lists the limits for users.

Each keeps compiling within some gigabytes, and is checked before the arrays that it bounds exist.
"""

from collections.abc import Callable, Sequence
from math import prod

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from pimdsl.errors import PimError
from pimdsl.ir.shapes import ceil_div, require

MOST_ELEMENTS = 1 << 28
"""Of one tensor: a gibibyte of float32."""

MOST_AXES = 16

MOST_TASKS = 1 << 22
"""Lanes of all computes together. The scheduler keeps a kilobyte or more for each."""

MOST_STEPS = 1 << 15
"""Of a rolled loop between layers, with the loops around it. Each takes milliseconds to trace."""

MOST_RUNS = 1 << 25
"""Ranges of consecutive elements in one tensor's boxes. Tracing one takes over 100 bytes."""

MOST_INSTRUCTIONS = 100_000_000
"""Of a program, at about 75 bytes each in codegen. It also bounds the executions of one block."""

MOST_OPERATIONS = 40_000_000
"""Executions of ops on data. Each takes about three instructions, with those for addresses."""

WAY_OUT = "use smaller tensors, or compile the network in parts"


def require_within_limits(what: str, shape: Sequence[int]) -> None:
    """The rule for the tensors of a network, however it is given."""
    require(len(shape) <= MOST_AXES, f"{what} has {len(shape)} axes; the limit is {MOST_AXES}")
    require(min(shape, default=0) >= 0, f"{what} has a negative size: {list(shape)}")
    require(
        prod(max(size, 1) for size in shape) <= MOST_ELEMENTS,
        f"{what} has shape {list(shape)}; the limit is {MOST_ELEMENTS:,} elements, so {WAY_OUT}",
    )


def excess(count: int, what: str, limit: int) -> str:
    return f"needs {count:,} {what}, and the limit is {limit:,}; {WAY_OUT}"


def require_few_tasks(count: int) -> None:
    if count > MOST_TASKS:
        raise PimError(excess(count, "tasks", MOST_TASKS))


def require_few_runs(count: int) -> None:
    if count > MOST_RUNS:
        raise PimError(f"moving a tensor {excess(count, 'separate ranges', MOST_RUNS)}")


def least_operations(op: Operation, counts: Callable[[Operation], bool]) -> int:
    """How often one execution of `op` runs the ops that count, at the least.

    It reads only constant loop bounds, so it costs nothing however long the loops are. An iteration
    counts as one operation even if it holds none, as its indices are worked out all the same.
    """
    if not op.regions:
        return counts(op)
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp):
        return 0
    blocks = (block for region in op.regions for block in region.blocks)
    inside = sum(least_operations(inner, counts) for block in blocks for inner in block.ops)
    return _constant_trips(op) * max(inside, 1) if isinstance(op, scf.ForOp) else inside


def _constant_trips(loop: scf.ForOp) -> int:
    first, end, step = map(_constant, (loop.lb, loop.ub, loop.step))
    if first is None or end is None or step is None or step <= 0:
        return 0
    return max(ceil_div(end - first, step), 0)


def _constant(index: SSAValue) -> int | None:
    op = index.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None
