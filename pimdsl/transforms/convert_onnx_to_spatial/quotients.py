"""Which divisions and means are worth more than a product with the reciprocal."""

from xdsl.ir import Block, SSAValue

from pimdsl.building.division import is_power_of_two
from pimdsl.building.logic import is_integer_port
from pimdsl.building.plans import Operand
from pimdsl.dialects import onnx
from pimdsl.transforms.onnx_simplify.last_bits import STEPS_AT_WHOLE_NUMBERS, reaches

_STEPS_ELSEWHERE = (onnx.RoundOp, onnx.LessOp)
"""A quotient of whole numbers often lands on a half or a threshold, and one of others hardly."""

_DEEPEST = 8
"""How many plans back whole numbers are followed."""


def needs_last_bit(op: onnx.OnnxOp, dividend: SSAValue, divisor: Operand) -> bool:
    if is_power_of_two(divisor):
        return False
    if reaches(op, STEPS_AT_WHOLE_NUMBERS):
        return True
    return reaches(op, _STEPS_ELSEWHERE) and _is_whole(dividend, _DEEPEST)


def _is_whole(value: SSAValue, depth: int) -> bool:
    # Its package is slow to import, and most models with ideal values do without.
    from pimdsl.transforms.spatial_quantize.wholeness import gives_whole_numbers, is_whole_constant

    if isinstance(op := value.owner, Block):
        return is_integer_port(value, op)
    whole = {each for each in set(op.operands) if depth and _is_whole(each, depth - 1)}
    return is_whole_constant(value) or gives_whole_numbers(op, whole)
