"""Finds the quotients whose last bit can change an output by a whole step."""

from xdsl.dialects import arith, math
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import SSAValue, Use

from pimdsl.dialects.upstream.catalog import LOOP_NESTS
from pimdsl.transforms.convert_linalg_to_spatial.views import VIEWS

_FARTHEST = 16
"""How many uses a quotient is followed through. From one linalg op to the next takes two."""


def is_floored(quotient: SSAValue) -> bool:
    """Whether a floor or a ceiling sees it, in the same body or in a later one."""
    values = {quotient}
    for _ in range(_FARTHEST):
        uses = [use for value in values for use in value.uses]
        if any(isinstance(use.operation, math.FloorOp | math.CeilOp) for use in uses):
            return True
        values = {value for use in uses for value in _handed_to(use)}
    return False


def _handed_to(use: Use) -> tuple[SSAValue, ...]:
    op, place = use.operation, slice(use.index, use.index + 1)
    if isinstance(op, YieldOp) and (nest := op.parent_op()) is not None:
        return nest.results[place]
    if op.name in LOOP_NESTS and op.regions and op.regions[0].block.args:
        arguments = op.regions[0].block.args
        is_elementwise = not arguments[-1].uses  # A reduction reads its output.
        return arguments[place] if is_elementwise else ()
    is_plain = op.dialect_name() == "arith" and not isinstance(op, arith.CmpfOp)
    return tuple(op.results) if is_plain or isinstance(op, math.AbsFOp) or op.name in VIEWS else ()
