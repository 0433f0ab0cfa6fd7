"""The instructions of a `spat.requantize_plan`, for the planner to price and the lowering to emit.

A sum of 22 bits, times multipliers of 8, shifted by 16 and clamped to 8 bits, takes four:

| Step | Instruction | Bits |
|---|---|---|
| multiply | `vvmul` | 22 to 32 |
| shift | `vmv`, which picks the upper two bytes of each element | 32 to 16 |
| clamp from below | `vrsl` | 16 to 16 |
| clamp from above | `vrsu` | 16 to 8 |

Time follows bytes, so each step is as narrow as the bounds allow, and an idle one is left out.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial.quantization import RequantizePlanOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import range_of, width_of
from pimdsl.target.integers import MOST_BITS, bits_for, bytes_for
from pimdsl.target.isa import REGISTER_BITS, Opcode


class Action(Enum):
    """What a step does, and the instruction at whose price it is counted."""

    CONVERT = "convert", Opcode.VRSU
    MULTIPLY = "multiply", Opcode.VVMUL
    ADD = "add", Opcode.VVADD
    DROP_BYTES = "drop bytes", Opcode.VMV
    SHIFT = "shift", Opcode.VVSRA
    CLAMP_LOW = "clamp from below", Opcode.VRSL
    CLAMP_HIGH = "clamp from above", Opcode.VRSU

    @property
    def opcode(self) -> Opcode:
        return self.value[1]


class Step(NamedTuple):
    action: Action
    bits: int
    result_bits: int


def requantization_steps(op: RequantizePlanOp) -> list[Step]:
    multiplier, addend = _constants(op)
    shift, (low, high) = op.shift.value.data, op.limits
    products = np.multiply.outer(np.array(range_of(op.inputs[0]), object), multiplier)
    sums = products + addend
    least, greatest = sums.min() >> shift, sums.max() >> shift
    sum_bits = max(bits_for(products), bits_for(sums), bits_for(addend))
    if sum_bits > MOST_BITS:
        raise IRError(op, f"its products need {sum_bits} bits; narrow its input or its multiplier")
    clamps = [Action.CLAMP_LOW] * (least < low) + [Action.CLAMP_HIGH] * (greatest > high)
    if clamps and bits_for([low, high]) > REGISTER_BITS:
        raise IRError(op, f"can clamp only at numbers of {REGISTER_BITS} bits")

    steps, bits, result_bits = list[Step](), width_of(op.inputs[0]), width_of(op.result)

    def step(action: Action, new_bits: int) -> None:
        nonlocal bits
        if action != Action.CONVERT or new_bits != bits:
            steps.append(Step(action, bits, new_bits))
        bits = new_bits

    kept_bits = bits_for([least, greatest]) if clamps else result_bits
    if picking := _bytes_to_pick(sum_bits, shift, kept_bits):
        sum_bits = sum_bits if bytes_for(sum_bits) == picking[0] else 8 * picking[0]
    elif shift:
        sum_bits = max(sum_bits, bits_for(shift))  # the counts are a vector of the same width
    elif not clamps:
        sum_bits = max(sum_bits, result_bits)
    if (multiplier != 1).any():
        step(Action.CONVERT, max(bits, bits_for(multiplier)))
        step(Action.MULTIPLY, sum_bits)
    elif addend.any() or shift:
        step(Action.CONVERT, sum_bits)
    if addend.any():
        step(Action.ADD, sum_bits)
    if picking:
        step(Action.DROP_BYTES, kept_bits if bytes_for(kept_bits) == picking[1] else 8 * picking[1])
    elif shift:
        step(Action.SHIFT, kept_bits)
    for clamp in clamps:
        # A bound that lies beyond all the values becomes the value, and needs room.
        step(clamp, result_bits if clamp == clamps[-1] else max(bits, bits_for(low)))
    step(Action.CONVERT, result_bits)
    return steps


def _constants(op: RequantizePlanOp) -> list[np.ndarray]:
    """The multiplier and the addend in one shape, as Python's integers, which cannot overflow."""
    given = [np.asarray(constant_array(value)) for value in op.inputs[1:]]
    both = [*given, *(np.array([1]), np.array([0]))[len(given) :]]
    return [each.ravel().astype(object) for each in np.broadcast_arrays(*both)]


def _bytes_to_pick(bits: int, shift: int, kept_bits: int) -> tuple[int, int] | None:
    """The bytes of an element before and after a shift that is just a gather, if it can be one.

    A gather's stride counts the elements that it picks, so the first must be a multiple of the
    second. It reads less than a true shift, and needs no vector of counts.
    """
    if not shift or shift % 8:
        return None
    choices = [
        (whole, kept)
        for kept in range(bytes_for(kept_bits), bytes_for(MOST_BITS))
        for whole in range(kept, bytes_for(MOST_BITS) + 1, kept)
        if whole >= max(bytes_for(bits), shift // 8 + kept)
    ]
    return min(choices, key=sum, default=None)
