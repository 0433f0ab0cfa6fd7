"""The `linalg` dialect on tensors. A body runs on all elements of the result at once."""

from typing import Any

import numpy as np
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
from xdsl.ir import Operation

from pimdsl.analysis.linalg_loops import loop_nest_of
from pimdsl.interpreters.control import Ending
from pimdsl.interpreters.engine import impl_each

_LOOP_NESTS = (
    linalg.GenericOp, linalg.FillOp, linalg.BroadcastOp, linalg.TransposeOp, linalg.ReduceOp,
    linalg.AddOp, linalg.SubOp, linalg.MulOp, linalg.MaxOp, linalg.MinOp, linalg.SelectOp,
    linalg.ExpOp, linalg.LogOp, linalg.SqrtOp, linalg.MatmulOp, linalg.PoolingNchwMaxOp,
    linalg.Conv2DNchwFchwOp, linalg.Conv2DNgchwFgchwOp, linalg.Conv2DNgchwGfchwOp,
    linalg.Conv2DNhwc_FhwcOp, linalg.Conv2DNhwc_HwcfOp, linalg.Conv2DNhwgcGfhwcOp,
)  # fmt: skip


@register_impls
class LinalgFunctions(InterpreterFunctions):
    """The named ops and `linalg.generic`. Their bodies need `ScalarFunctions`."""

    def __init__(self) -> None:
        self._counters: list[Any] = []

    @impl_each(*_LOOP_NESTS)
    def run_nest(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        nest = loop_nest_of(op, [np.shape(each) for each in args])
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
            results = _run_body(interpreter, op, elements)
            for array, place, result in zip(arrays[first:], places[first:], results, strict=True):
                array[place] = result if any(map(np.ndim, place)) else np.reshape(result, ())
        return tuple(arrays[first:])

    @impl(linalg.IndexOp)
    def run_index(self, _: Interpreter, op: linalg.IndexOp, args: PythonValues) -> PythonValues:
        return (self._counters[op.dim.value.data],)

    @impl_terminator(linalg.YieldOp)
    def run_yield(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(args), ()


def _run_body(interpreter: Interpreter, op: Operation, elements: PythonValues) -> PythonValues:
    if isinstance(op, linalg.PoolingNchwMaxOp):
        # The body that xDSL gives it compares with the window, whose values mean nothing.
        return (np.maximum(elements[0], elements[2]),)
    return interpreter.run_ssacfg_region(op.regions[0], elements)
