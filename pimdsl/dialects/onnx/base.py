"""What all `onnx` ops share: float32 operands, one result, and a shape that follows from them."""

from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    f32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure

from pimdsl.dialects.pim.constants import ConstantBase
from pimdsl.ir.elements import is_integer
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape, is_static, require, require_shape, shape_of, tensor_of
from pimdsl.ir.syntax import int_list
from pimdsl.target.functions import Function

TENSOR = TensorType.constr(f32)
FLOAT_LIST = DenseArrayBase.constr(f32)

Setting = Attribute | int | float | str | Sequence[int] | None


def int_prop(default: int | None = None) -> IntegerAttr:
    value = None if default is None else IntegerAttr(default, i64)
    return prop_def(IntegerAttr.constr(i64), default_value=value)


def float_prop(default: float) -> FloatAttr:
    return prop_def(FloatAttr.constr(f32), default_value=FloatAttr(default, f32))


def string_prop(default: str) -> StringAttr:
    return prop_def(StringAttr, default_value=StringAttr(default))


def _attribute(value: Setting) -> Attribute | None:
    match value:
        case Attribute() | None:
            return value
        case str():
            return StringAttr(value)
        case int():
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr(value, f32)
        case _:
            require(all(-(1 << 63) <= each < 1 << 63 for each in value), "a size is too large")
            return int_list(value)


class OnnxOp(IRDLOperation):
    """Built from its operands and plain Python attributes: `SoftmaxOp(x, axis=1)`."""

    ARITY: ClassVar[tuple[int, int | None]] = (1, 1)
    """The least and the most operands."""
    FUNCTION: ClassVar[Function | None] = None
    """The elementwise function that it is, if any. Interpreting and lowering follow from that."""

    inputs = var_operand_def(TENSOR)
    result = result_def(TENSOR)

    irdl_options = (ParsePropInAttrDict(),)

    traits = traits_def(Pure())

    assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    def __init__(self, *inputs: SSAValue, **settings: Any):
        given = {name: own for name, x in settings.items() if (own := _attribute(x)) is not None}
        Operation.__init__(self, operands=inputs, properties=given, result_types=[tensor_of(())])
        Rewriter.replace_value_with_new_type(self.result, tensor_of(self._checked_shape()))

    @property
    def shapes(self) -> list[Shape]:
        return [shape_of(value) for value in self.inputs]

    def infer_shape(self) -> Shape:
        """The result's shape. Raises `VerifyException` if operands and attributes disagree."""
        return self.shapes[0]

    def _checked_shape(self) -> Shape:
        (least, most), count = self.ARITY, len(self.inputs)
        require(count >= least, f"takes at least {least} operands, not {count}")
        require(most is None or count <= most, f"takes at most {most} operands, not {count}")
        require(all(map(is_static, self.inputs)), "needs static shapes")
        shape = self.infer_shape()
        require_within_limits("the result", shape)
        return shape

    def verify_(self) -> None:
        require_shape("the result", self.result, self._checked_shape())


@irdl_op_definition
class ConstantOp(ConstantBase):
    """A constant tensor.

    ```mlir
    %r = onnx.Constant #pim.values<[0.5, -1.0]> : tensor<2xf32>
    ```
    """

    name = "onnx.Constant"

    def verify_(self) -> None:
        require(not is_integer(self.result), "holds only f32")
        super().verify_()


def axis_in(axis: IntegerAttr | int, rank: int) -> int:
    """The axis counted from the front."""
    number = axis if isinstance(axis, int) else axis.value.data
    require(-rank <= number < rank, f"a tensor of rank {rank} has no axis {number}")
    return number % rank


def axes_in(axes: Sequence[int], rank: int) -> Shape:
    found = tuple(axis_in(axis, rank) for axis in axes)
    require(len(set(found)) == len(found), f"the axes {list(axes)} name one axis twice")
    return found


def require_choice(name: str, value: StringAttr, choices: Sequence[str]) -> None:
    require(value.data in choices, f"{name} must be one of {', '.join(choices)}")
