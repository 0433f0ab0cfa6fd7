"""What a pass does with IR of a stage that it does not belong to."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.analysis.stages import Stage, stage_range
from pimdsl.dialects.pim.module import entry_function
from pimdsl.ir.diagnostics import IRError

_Apply = TypeVar("_Apply", bound=Callable[..., None])


def works_on(*stages: str) -> Callable[[_Apply], _Apply]:
    """For a pass's `apply`, with its stage, or its first and its last.

    IR from before those is refused, and IR that is past them stays as it is.
    """
    first, last = Stage(stages[0]), Stage(stages[-1])

    def guard(apply: _Apply) -> _Apply:
        @wraps(apply)
        def guarded(self: ModulePass, ctx: Context, op: ModuleOp) -> None:
            earliest, latest = stage_range(entry_function(op))
            if latest.stage.rank < first.rank:
                raise IRError(
                    latest.op,
                    f"must be lowered before {self.name}, which takes the {first} stage; "
                    f"run onnx-to-pim{{to={first}}} first",
                )
            if earliest.stage.rank <= last.rank:
                apply(self, ctx, op)

        return cast(_Apply, guarded)

    return guard
