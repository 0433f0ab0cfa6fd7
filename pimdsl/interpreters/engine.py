"""xDSL's interpreter with a quicker inner loop, and errors that name one op."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.interpreter import Interpreter, OpImplResult, PythonValues, Successor, impl
from xdsl.ir import Block, Operation, Region, SSAValue

from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.interpreters.integers import computed
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.interfaces import HasKernel
from pimdsl.ir.shapes import shape_of

_Step = tuple[Operation, Any, Callable[..., OpImplResult], list[int], list[int]]
"""An op, the functions that implement it, its function, and the ids of its operands and results."""


@dataclass
class NumpyInterpreter(Interpreter):
    """Looks up each op's implementation once, and opens no scope for a nested region.

    Tensors and memrefs are numpy arrays, and scalars are numbers. The IR may not change meanwhile.
    """

    _values: dict[int, Any] = field(default_factory=dict[int, Any])
    _outer: tuple[dict[int, Any], ...] = ()
    _steps: dict[Block, list[_Step]] = field(default_factory=dict[Block, list[_Step]])

    def get_values(self, values: Iterable[SSAValue]) -> PythonValues:
        return tuple(self._values[id(value)] for value in values)

    def set_values(self, pairs: Iterable[tuple[SSAValue, Any]]) -> None:
        self._values.update((id(value), held) for value, held in pairs)

    def push_scope(self, name: str | None = None) -> None:
        self._outer, self._values = (*self._outer, self._values), dict(self._values)

    def pop_scope(self) -> None:
        self._outer, self._values = self._outer[:-1], self._outer[-1]

    def _step(self, op: Operation) -> _Step:
        fallback = _by_kernel if isinstance(op, HasKernel) else _unknown
        functions, run = self._impls._impl_dict.get(type(op), (None, fallback))
        return op, functions, run, list(map(id, op.operands)), list(map(id, op.results))

    def _run_op(self, op: Operation, inputs: PythonValues) -> OpImplResult:
        _, functions, run, _, _ = self._step(op)
        return run(functions, self, op, inputs)

    def run_ssacfg_region(
        self, region: Region, args: PythonValues, name: str = "unknown"
    ) -> PythonValues:
        block = region.first_block
        while block is not None:
            ending = self._run_block(block, args)
            if not isinstance(ending, Successor):
                return () if ending is None else ending.values
            block, args = ending
        return ()

    def _run_block(self, block: Block, args: PythonValues) -> Any:
        if (steps := self._steps.get(block)) is None:
            steps = self._steps[block] = [self._step(op) for op in block.ops]
        values, ending = self._values, None
        values.update(zip(map(id, block.args), args, strict=True))
        for op, functions, run, operands, results in steps:
            try:
                inputs = tuple([values[operand] for operand in operands])
            except KeyError:
                raise IRError(op, "uses a value before it is defined") from None
            try:
                outputs, ending = run(functions, self, op, inputs)
            except (ValueError, IndexError, ZeroDivisionError) as error:
                raise IRError(op, str(error)) from error
            if len(results) == 1:
                values[results[0]] = outputs[0]
            elif results:
                values.update(zip(results, outputs, strict=True))
        return ending


def run_kernel(op: HasKernel, args: PythonValues) -> PythonValues:
    """Runs an op that says what it computes."""
    if not isinstance(op, DestinationOp):
        result = np.asarray(computed(op.kernel, args, op.results[0].type))
        return (result if result.ndim else result.reshape(shape_of(op.results[0])),)
    given = args[len(op.inputs)]
    dest = np.empty_like(given) if op.results else given  # a tensor's old value must stay
    dest[...] = computed(op.kernel, args[: len(op.inputs)], op.dest.type)
    return (dest,) * len(op.results)


def _by_kernel(functions: None, interpreter: Any, op: HasKernel, args: Any) -> OpImplResult:
    """For a plug-in's op, which none of our functions lists."""
    return OpImplResult(run_kernel(op, args), None)


def _unknown(functions: None, interpreter: Any, op: Operation, args: Any) -> OpImplResult:
    raise IRError(op, "the interpreter does not know this op")


class _Implementations:
    def __init__(self, op_types: Iterable[type[Operation]], function: Callable[..., PythonValues]):
        self.op_types, self.function = op_types, function

    def __set_name__(self, owner: type, name: str) -> None:
        for number, op_type in enumerate(self.op_types):
            setattr(owner, f"{name}_{number}", impl(op_type)(self.function))


def impl_each(*op_types: type[Operation]) -> Callable[[Callable[..., PythonValues]], object]:
    """xDSL's `@impl`, for one method that serves several ops."""
    return lambda function: _Implementations(op_types, function)
