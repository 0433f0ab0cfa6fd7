"""The work ops for elementwise functions: one for each `Function` that has an instruction."""

from typing import Any, ClassVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from pimdsl.dialects.pim import elementwise as pim
from pimdsl.dialects.spatial.work import SameShapeOp
from pimdsl.target.functions import Function


class UnaryOp(SameShapeOp):
    FUNCTION: ClassVar[Function]

    input = operand_def(SameShapeOp.T)

    def __init__(self, input: SSAValue):
        super().__init__([input])


class BinaryOp(SameShapeOp):
    FUNCTION: ClassVar[Function]

    lhs = operand_def(SameShapeOp.T)
    rhs = operand_def(SameShapeOp.T)

    def __init__(self, lhs: SSAValue, rhs: SSAValue, element: Attribute | None = None):
        super().__init__([lhs, rhs], element)


def _define(function: Function) -> type[SameShapeOp]:
    """Such as `VAddOp`, named `spat.vadd`, and `TanhOp`, named `spat.tanh`."""
    is_binary = function.arity == 2
    name, operands = (f"spat.v{function}", "%a, %b") if is_binary else (f"spat.{function}", "%a")
    types = [f"tensor<8x{function.example_element}>"]
    types += ["tensor<8xi8> to tensor<8xi16>"] * function.changes_width
    examples = (f"```mlir\n%r = {name} {operands} : {each}\n```" for each in types)
    members = {
        "__doc__": "\n\n".join([function.summary(), *examples]),
        "__module__": "pimdsl.dialects.spatial",
        "name": name,
        "FUNCTION": function,
        "INSTRUCTION": pim.FUNCTION_OPS[function],
        "__annotations__": {"FUNCTION": ClassVar, "INSTRUCTION": ClassVar},
    }
    class_name = f"{'V' * is_binary}{function.title().replace('_', '')}Op"
    op: Any = type(class_name, (BinaryOp if is_binary else UnaryOp,), members)
    return irdl_op_definition(op)


FUNCTION_OPS: dict[Function, type] = {each: _define(each) for each in pim.FUNCTION_OPS}
