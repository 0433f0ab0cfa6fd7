"""The indices of a core while it is being bufferized. Linear ones cost no op until one is needed."""

from xdsl.dialects import affine
from xdsl.ir import SSAValue

from pimdsl.dialects.executions import Index
from pimdsl.transforms.building.emitter import INDEX, Emitter
from pimdsl.transforms.building.linear import Linear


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
        if linear is not None:
            self.linears[op.result] = linear
        return linear is not None
