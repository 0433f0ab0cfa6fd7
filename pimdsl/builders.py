"""Building the `graph` stage from Python: batches of lanes that work on boxes of tensors."""

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch, GraphEmitter, Groups
from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.module import PortInfo, set_ports
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import shape_of, tensor_of

__all__ = ["Batch", "Emitter", "FunctionBuilder", "GraphBuilder", "Linear"]


class GraphBuilder(GraphEmitter):
    """Adds constants, views and batches before an op in a function, as part of its layer."""

    def __init__(self, before: Operation, rewriter: PatternRewriter | None = None):
        if before.parent is None:
            raise PimError(f"cannot build before a {before.name} that is in no block")
        super().__init__(before, Groups(before.parent), layer_of(before), rewriter)

    def lanes(self, *grid: int) -> Batch:
        """Begins a batch whose lanes form a grid. Each lane may get a core of its own."""
        return self.batch(self.groups.fresh(prod(grid)).reshape(grid))


class FunctionBuilder(GraphBuilder):
    """Builds a module from nothing. `inputs` has the entry function's arguments by name."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]):
        self._function = FuncOp("main", ([tensor_of(shape) for shape in inputs.values()], []))
        self._module, self._return = ModuleOp([self._function]), ReturnOp()
        self._function.body.block.add_op(self._return)
        self.inputs: Mapping[str, SSAValue] = dict(zip(inputs, self._function.args, strict=True))
        super().__init__(self._return)

    def finish(self, outputs: Mapping[str, SSAValue]) -> ModuleOp:
        """The module, for `pimdsl.compile`."""
        self._return.operands = list(outputs.values())
        self._function.update_function_type()
        set_ports(self._function, _ports(self.inputs), _ports(outputs))
        return self._module


def _ports(values: Mapping[str, SSAValue]) -> list[PortInfo]:
    return [PortInfo.dense(name, shape_of(value)) for name, value in values.items()]
