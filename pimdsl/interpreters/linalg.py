"""The `linalg` dialect on tensors. A body runs on all elements of the result at once."""

from collections.abc import Collection
from typing import Any

import numpy as np
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg import ops as linalg
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation, Region

from pimdsl.analysis.linalg_loops import loop_nest_of
from pimdsl.dialects.upstream.catalog import LOOP_NESTS, SOFTMAX
from pimdsl.dialects.upstream.ops import STAND_INS
from pimdsl.interpreters.control import Ending
from pimdsl.interpreters.engine import impl_each
from pimdsl.ir.diagnostics import IRError
from pimdsl.target.functions import softmax


def _classes_of(names: Collection[str]) -> list[type[Operation]]:
    """Ours, and those that this version of xDSL has. `linalg.copy` runs with the memrefs."""
    known = [*Linalg.operations, *STAND_INS.values()]
    return [each for each in known if each.name in names and each is not linalg.CopyOp]


@register_impls
class LinalgFunctions(InterpreterFunctions):
    """The named ops and `linalg.generic`. Their bodies need `ScalarFunctions`."""

    def __init__(self) -> None:
        self._counters: list[Any] = []

    @impl_each(*_classes_of(LOOP_NESTS))
    def run_nest(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        if not op.results:
            raise IRError(op, "the interpreter runs linalg on tensors, not on memrefs")
        nest = loop_nest_of(op, [np.shape(each) for each in args])
        body = nest.body.parent or Region(nest.body)
        first = len(args) - len(op.results)
        arrays = [*map(np.asarray, args[:first]), *map(np.array, args[first:])]
        # The loops along the axes of every result run at once, and the others step by step.
        at_once = [
            all(loop in (nest.plain_loops(k) or ()) for k in range(first, len(args)))
            for loop in range(len(nest.sizes))
        ]
        shape = np.where(at_once, nest.sizes, 1).tolist()
        grid = np.indices(shape, sparse=True)
        for step in np.ndindex(*np.where(at_once, 1, nest.sizes)):
            self._counters = [sum(pair) for pair in zip(grid, step, strict=True)]
            places = [tuple(i.eval(self._counters, []) for i in each) for each in nest.indices]
            elements = tuple(array[place] for array, place in zip(arrays, places, strict=True))
            results = interpreter.run_ssacfg_region(body, elements[: len(nest.body.args)])
            for array, place, result in zip(arrays[first:], places[first:], results, strict=True):
                array[place] = result if any(map(np.ndim, place)) else np.reshape(result, ())
        return tuple(arrays[first:])

    @impl_each(*_classes_of([SOFTMAX]))
    def run_softmax(self, _: Interpreter, op: Any, args: PythonValues) -> PythonValues:
        return (softmax(args[0], op.get_attr_or_prop("dimension").value.data),)

    @impl(linalg.IndexOp)
    def run_index(self, _: Interpreter, op: linalg.IndexOp, args: PythonValues) -> PythonValues:
        return (self._counters[op.dim.value.data],)

    @impl_terminator(linalg.YieldOp)
    def run_yield(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(args), ()
