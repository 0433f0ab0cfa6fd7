"""The indices of a core that is being bufferized. A linear one costs no op until it is needed."""

from xdsl.dialects import affine
from xdsl.ir import SSAValue

from pimdsl.building.emitter import INDEX, Emitter
from pimdsl.building.linear import Linear
from pimdsl.ir.executions import Index

_LARGEST_ABSORBED = 1 << 31
"""So that its product with a stride is still an index."""


class Indices:
    def __init__(self) -> None:
        self.values: dict[SSAValue, SSAValue] = {}
        """The counterpart of each value that is no tensor, and has been emitted."""
        self.linears: dict[SSAValue, Linear] = {}

    def linear(self, index: Index) -> Linear:
        if isinstance(index, int):
            return Linear(index)
        if (known := self.linears.get(index)) is None:
            known = self.linears[index] = Linear.of(self.values.get(index, index))
        return known

    def value(self, old: SSAValue, emit: Emitter) -> SSAValue:
        return emit.index(self.linear(old)) if old.type == INDEX else self.values.get(old, old)

    def absorbs(self, op: affine.ApplyOp) -> bool:
        """Takes note of the op's value instead of keeping the op, if that value is linear."""
        linear = Linear.of_affine(op, list(map(self.linear, op.operands)))
        if linear is None or _largest_number(linear) > _LARGEST_ABSORBED:
            return False
        self.linears[op.result] = linear
        return True


def _largest_number(linear: Linear) -> int:
    return max(map(abs, (linear.constant, *(factor for _, factor in linear.terms))))
