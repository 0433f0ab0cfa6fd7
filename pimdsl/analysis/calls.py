"""Calls between the functions of a module."""

from xdsl.dialects import func
from xdsl.ir import Operation
from xdsl.traits import SymbolTable


def is_called(function: func.FuncOp) -> bool:
    """Whether the module itself calls the function, whose type must then stay as it is."""
    name = function.sym_name.data
    return any(
        isinstance(op, func.CallOp) and op.callee.string_value() == name
        for op in function.get_toplevel_object().walk()
    )


def callee_of(op: Operation) -> func.FuncOp | None:
    callee = SymbolTable.lookup_symbol(op, op.callee) if isinstance(op, func.CallOp) else None
    return callee if isinstance(callee, func.FuncOp) else None


def reachable_functions(function: func.FuncOp) -> list[func.FuncOp]:
    """Those that it calls, directly or not. It is among them only if it is recursive."""
    found: dict[func.FuncOp, None] = {}
    pending = [function]
    while pending:
        for op in pending.pop().body.walk():
            if (callee := callee_of(op)) is not None and callee not in found:
                found[callee] = None
                pending.append(callee)
    return list(found)
