"""Replacing calls by the bodies of their functions."""

from collections.abc import Callable
from functools import cache

from xdsl.dialects import func
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from pimdsl.analysis.calls import callee_of, reachable_functions
from pimdsl.dialects.pim.module import KERNEL
from pimdsl.ir.diagnostics import IRError
from pimdsl.transforms.convert_linalg_to_spatial.conversion import ops_between_computes

MOST_INLINED_OPS = 200_000
"""Functions that each call the next one twice would otherwise fill any memory."""


def inline_calls(
    function: func.FuncOp, is_wanted: Callable[[func.FuncOp], bool] = lambda _: True
) -> None:
    """Kernels, recursive functions and those with branches between blocks stay calls."""

    def is_inlined(callee: func.FuncOp) -> bool:
        is_simple = len(callee.body.blocks) == 1 and KERNEL not in callee.attributes
        return is_simple and callee not in reachable_functions(callee) and is_wanted(callee)

    inlined = set(filter(is_inlined, reachable_functions(function)))

    @cache
    def size(each: func.FuncOp) -> int:
        callees = map(callee_of, each.body.walk())
        return sum(size(callee) if callee in inlined else 1 for callee in callees)

    if inlined and size(function) > MOST_INLINED_OPS:
        cause = f"with its calls, it has over {MOST_INLINED_OPS:,} ops; compile it in parts"
        raise IRError(function, cause)
    while calls := [
        (op, callee.body.block)
        for op in ops_between_computes(function)
        if (callee := callee_of(op)) is not None and callee in inlined
    ]:
        for call, body in calls:
            values: dict[SSAValue, SSAValue] = dict(zip(body.args, call.operands, strict=True))
            *ops, ending = body.ops
            copies = [op.clone(values) for op in ops]
            Rewriter.replace_op(call, copies, [values[result] for result in ending.operands])
