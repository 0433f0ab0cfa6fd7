"""The instructions for elementwise functions: an op for each `Function` that has one."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.pim.arithmetic import ElementwiseOp
from pimdsl.target.functions import Function


def _define(function: Function) -> type[ElementwiseOp]:
    """Such as `VVAddOp`, named `pim.vvadd`, and `VTanhOp`, named `pim.vtanh`."""
    assert function.opcode is not None
    mnemonic, arity = function.opcode.name.lower(), function.arity
    operands = ", ".join(["%a", "%b"][:arity])
    example = f"%r = pim.{mnemonic} {operands} into %d : tensor<8x{function.example_element}>"
    members = {
        "__doc__": f"{function.summary()}\n\n```mlir\n{example}\n```",
        "__module__": "pimdsl.dialects.pim",
        "name": f"pim.{mnemonic}",
        "OPCODE": function.opcode,
        "INPUTS": arity,
        "__annotations__": {"OPCODE": ClassVar, "INPUTS": ClassVar},
    }
    class_name = f"{'V' * arity}{mnemonic[arity:].title()}Op"
    return irdl_op_definition(type(class_name, (ElementwiseOp,), members))


FUNCTION_OPS = {each: _define(each) for each in Function if each.opcode is not None}
