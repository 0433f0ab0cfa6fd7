"""Calls between the functions of a module."""

from xdsl.dialects import func


def is_called(function: func.FuncOp) -> bool:
    """Whether the module itself calls the function, whose type must then stay as it is."""
    name = function.sym_name.data
    return any(
        isinstance(op, func.CallOp) and op.callee.string_value() == name
        for op in function.get_toplevel_object().walk()
    )
