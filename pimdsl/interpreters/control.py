"""The `func` and `scf` dialects."""

from functools import cache

from xdsl.dialects import func, scf
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    TerminatorValue,
    impl,
    impl_callable,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation, Region

from pimdsl.interpreters.ownership import must_copy
from pimdsl.ir.diagnostics import IRError

Ending = tuple[TerminatorValue, PythonValues]


@register_impls
class ControlFunctions(InterpreterFunctions):
    """Functions, loops and branches."""

    def __init__(self) -> None:
        self._shared, self._cases = cache(_shared_operands), cache(_cases)

    def _owned(self, op: Operation, args: PythonValues) -> PythonValues:
        shared = self._shared(op)
        if not shared:
            return args
        return tuple(arg.copy() if index in shared else arg for index, arg in enumerate(args))

    @impl_callable(func.FuncOp)
    def call(self, interpreter: Interpreter, op: func.FuncOp, args: PythonValues) -> PythonValues:
        if op.is_declaration:
            raise IRError(op, "has no body to run")
        interpreter.push_scope()
        results = interpreter.run_ssacfg_region(op.body, args)
        interpreter.pop_scope()
        return results

    @impl(func.CallOp)
    def run_call(
        self, interpreter: Interpreter, op: func.CallOp, args: PythonValues
    ) -> PythonValues:
        return interpreter.call_op(op.callee, args)

    @impl_terminator(func.ReturnOp)
    def run_return(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(args), ()

    @impl_terminator(scf.YieldOp)
    def run_yield(self, _: Interpreter, op: Operation, args: PythonValues) -> Ending:
        return ReturnedValues(self._owned(op, args)), ()

    @impl(scf.ForOp)
    def run_for(self, interpreter: Interpreter, op: scf.ForOp, args: PythonValues) -> PythonValues:
        if args[2] <= 0:
            raise IRError(op, "needs a positive step")
        carried, body = self._owned(op, args)[3:], op.body
        for counter in range(*args[:3]):
            carried = interpreter.run_ssacfg_region(body, (counter, *carried))
        return carried

    @impl(scf.IfOp)
    def run_if(self, interpreter: Interpreter, op: scf.IfOp, args: PythonValues) -> PythonValues:
        return interpreter.run_ssacfg_region(op.regions[0 if args[0] else 1], ())

    @impl(scf.IndexSwitchOp)
    def run_switch(
        self, interpreter: Interpreter, op: scf.IndexSwitchOp, args: PythonValues
    ) -> PythonValues:
        return interpreter.run_ssacfg_region(self._cases(op).get(args[0], op.regions[0]), ())


def _shared_operands(op: Operation) -> set[int]:
    return {index for index in range(len(op.operands)) if must_copy(op, index)}


def _cases(op: scf.IndexSwitchOp) -> dict[int, Region]:
    return dict(zip(op.cases.get_values(), op.case_regions, strict=True))
