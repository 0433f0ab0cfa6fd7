"""Plans: whole layers on whole tensors, before they are cut into lanes.

In the examples, `%x`, `%y`, `%w` and `%b` are values of the types shown.
"""

from collections.abc import Sequence
from enum import auto
from typing import Any, ClassVar

from xdsl.dialects.builtin import BytesAttr, IntegerAttr, StringAttr, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.str_enum import StrEnum

from pimdsl.dialects.pim.module import chip_of, options_of
from pimdsl.dialects.spatial.clauses import Clauses, ClauseSyntaxOp
from pimdsl.dialects.spatial.layouts import require_known_layout
from pimdsl.dialects.spatial.mapping import MappingAttr
from pimdsl.dialects.vector_rules import require_axis, require_vector_elements, require_weights_fit
from pimdsl.ir.elements import (
    TENSOR,
    element_of,
    is_integer,
    range_of,
    require_fits,
    require_same_elements,
    require_same_kind,
    width_of,
)
from pimdsl.ir.shapes import (
    Shape,
    broadcast,
    is_static,
    require,
    require_shape,
    shape_of,
    size_of,
    tensor_of,
)
from pimdsl.ir.syntax import INT_LIST, int_list
from pimdsl.ir.windows import Window
from pimdsl.target.functions import Function
from pimdsl.target.isa import Opcode


class PlanOp(ClauseSyntaxOp):
    """Any op of the `plans` stage. Its meaning does not depend on the layouts in its types."""

    result = result_def(TENSOR)
    mapping = opt_prop_def(MappingAttr)
    why = opt_prop_def(StringAttr | BytesAttr)
    """The planner's reason for the mapping."""

    traits = traits_def(Pure())

    def verify_shapes(self) -> None:
        raise NotImplementedError

    def verify_elements(self) -> None:
        require_same_elements("its operands and its result", *self.operands, self.result)

    def verify_(self) -> None:
        for value in (*self.operands, self.result):
            require(is_static(value) and size_of(value), "needs static shapes that are not empty")
            require_known_layout(value)
        self.verify_shapes()
        self.verify_elements()


def require_product_elements(op: PlanOp) -> None:
    """The input, the weight and the sums each have a width of their own. A bias is a sum."""
    _, weight, *bias = op.operands
    require_same_kind("its operands and its result", *op.operands, op.result)
    require_same_elements("its bias and its result", *bias, op.result)
    require_weights_fit(chip_of(op), weight)


def require_reduction_elements(op: PlanOp, kind: "Reduction") -> None:
    """A sum of integers may be wider than its terms, and their mean is no integer."""
    require_agreement = require_same_kind if kind == Reduction.SUM else require_same_elements
    require_agreement("its input and its result", *op.operands, op.result)
    if kind == Reduction.MEAN:
        require(not is_integer(op.result), "a mean takes only f32; use a sum")


class WindowPlanOp(PlanOp):
    CLAUSES: ClassVar[Clauses] = Window(kernel=()).properties()

    pads = prop_def(INT_LIST)
    strides = prop_def(INT_LIST)
    dilations = prop_def(INT_LIST)
    pad_value = opt_prop_def(IntegerAttr.constr(i64))

    @property
    def padding(self) -> float:
        """What the pads hold: `pad_value`, such as a zero point, or else what changes nothing."""
        if self.pad_value is not None:
            return self.pad_value.value.data
        is_maximum = isinstance(self, PoolPlanOp) and self.kind.data == Reduction.MAX
        return range_of(self.operands[0])[0] if is_maximum else 0

    def kernel_shape(self) -> Shape:
        raise NotImplementedError

    @property
    def window(self) -> Window:
        lists = (self.pads, self.strides, self.dilations)
        return Window(self.kernel_shape(), *(each.get_values() for each in lists))

    def verify_window(self, channels: int) -> None:
        window, shape = self.window, shape_of(self.operands[0])
        if self.pad_value is not None:
            require(is_integer(self.operands[0]), "only integers take a pad_value")
            require_fits("its pad_value", self.pad_value.value.data, self.operands[0])
        require(len(window.pads) == 4 and min(window.pads) >= 0, "needs 4 pads, none negative")
        for name in ("kernel", "strides", "dilations"):
            values = getattr(window, name)
            require(len(values) == 2 and min(values) > 0, f"{name} must be 2 positive numbers")
        require_shape("the result", self.result, (shape[0], channels, *window.output(shape[2:])))


@irdl_op_definition
class Conv2DPlanOp(WindowPlanOp):
    """A 2-D convolution of an NCHW input with a constant weight, plus an optional bias.

    `pads` (top, left, bottom, right) default to 0; `strides`, `dilations` and `group` to 1.
    With integers, the input, the weight and the result each have a width of their own, and the bias
    has the result's. The attribute `pad_value` then fills the pads in place of 0.

    ```mlir
    %r = spat.conv2d_plan %x, %w, %b pads [1, 1, 1, 1]
        : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>) -> tensor<1x4x8x8xf32>
    ```
    """

    name = "spat.conv2d_plan"

    input = operand_def(TENSOR)
    weight = operand_def(TENSOR)
    bias = opt_operand_def(TENSOR)
    group = prop_def(IntegerAttr.constr(i64))

    CLAUSES: ClassVar = {**WindowPlanOp.CLAUSES, "group": IntegerAttr(1, i64)}

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        bias: SSAValue | None,
        window: Window,
        group: int = 1,
        element: Attribute | None = None,
    ):
        batch, _, *image = shape_of(input)
        super().__init__(
            operands=[input, weight, bias],
            properties=window.properties() | {"group": IntegerAttr(group, i64)},
            result_types=[
                tensor_of(
                    (batch, shape_of(weight)[0], *window.output(image)),
                    element or element_of(input),
                )
            ],
        )

    def verify_elements(self) -> None:
        require_product_elements(self)

    def kernel_shape(self) -> Shape:
        return shape_of(self.weight)[2:]

    def verify_shapes(self) -> None:
        image, weight, group = shape_of(self.input), shape_of(self.weight), self.group.value.data
        require(len(image) == len(weight) == 4, "the input and the weight must have rank 4")
        require(
            group > 0 and image[1] == weight[1] * group and weight[0] % group == 0,
            f"{image[1]} input channels and a weight of {list(weight)} do not make {group} groups",
        )
        if self.bias is not None:
            require_shape("the bias", self.bias, weight[:1])
        self.verify_window(weight[0])


class Reduction(StrEnum):
    SUM = auto()
    MEAN = auto()
    MAX = auto()


@irdl_attr_definition
class ReductionAttr(EnumAttribute[Reduction], SpacedOpaqueSyntaxAttribute):
    """How elements are combined.

    ```mlir
    #spat<reduction mean>
    ```
    """

    name = "spat.reduction"


@irdl_op_definition
class PoolPlanOp(WindowPlanOp):
    """The sum, mean or maximum of each window. Padding is zero, or the least value for `max`.

    With integers, a sum may be wider than its input, and `pad_value` may name another padding.

    ```mlir
    %r = spat.pool_plan max %x kernel [2, 2] strides [2, 2]
        : (tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32>
    ```
    """

    name = "spat.pool_plan"

    input = operand_def(TENSOR)
    kind = prop_def(ReductionAttr)
    kernel = prop_def(INT_LIST)

    KIND: ClassVar = ReductionAttr
    CLAUSES: ClassVar = {"kernel": None, **WindowPlanOp.CLAUSES}

    def __init__(
        self, kind: Reduction, input: SSAValue, window: Window, element: Attribute | None = None
    ):
        batch, channels, *image = shape_of(input)
        own = {"kind": ReductionAttr(kind), "kernel": int_list(window.kernel)}
        super().__init__(
            operands=[input],
            properties=own | window.properties(),
            result_types=[
                tensor_of((batch, channels, *window.output(image)), element or element_of(input))
            ],
        )

    def verify_elements(self) -> None:
        require_reduction_elements(self, self.kind.data)

    def kernel_shape(self) -> Shape:
        return self.kernel.get_values()

    def verify_shapes(self) -> None:
        require(len(shape_of(self.input)) == 4, "the input must have rank 4")
        self.verify_window(shape_of(self.input)[1])


@irdl_op_definition
class GemmPlanOp(PlanOp):
    """Each vector along the last axis times a constant KxN matrix, plus an optional bias.

    ```mlir
    %r = spat.gemm_plan %x, %w, %b
        : (tensor<2x8xf32>, tensor<8x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    ```
    """

    name = "spat.gemm_plan"

    input = operand_def(TENSOR)
    weight = operand_def(TENSOR)
    bias = opt_operand_def(TENSOR)

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        bias: SSAValue | None = None,
        element: Attribute | None = None,
    ):
        shape = (*shape_of(input)[:-1], shape_of(weight)[1])
        result_type = tensor_of(shape, element or element_of(input))
        super().__init__(operands=[input, weight, bias], result_types=[result_type])

    def verify_elements(self) -> None:
        require_product_elements(self)

    def verify_shapes(self) -> None:
        require(len(shape_of(self.weight)) == 2, "the weight must be a matrix")
        depth, width = shape_of(self.weight)
        leading = shape_of(self.input)[:-1]
        require_shape("the input", self.input, (*leading, depth))
        require_shape("the result", self.result, (*leading, width))
        if self.bias is not None:
            require_shape("the bias", self.bias, (width,))


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    require(len({len(shape) for shape in shapes}) == 1, "the operands must have the same rank")
    return broadcast(*shapes)


@irdl_op_definition
class MatMulPlanOp(PlanOp):
    """The dot product of each row of `lhs` with each row of `rhs`, both known only at run time.

    Leading axes are batches, and broadcast where their size is 1. Where crossbars may be rewritten,
    the integers of `rhs` may be narrower than those of `lhs`, so that they fit the chip's weights.

    ```mlir
    %r = spat.matmul_plan %x, %y : (tensor<2x3x8xf32>, tensor<2x5x8xf32>) -> tensor<2x3x5xf32>
    ```
    """

    name = "spat.matmul_plan"

    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)

    def __init__(self, lhs: SSAValue, rhs: SSAValue, element: Attribute | None = None):
        result_type = tensor_of(self._shape(lhs, rhs), element or element_of(lhs))
        super().__init__(operands=[lhs, rhs], result_types=[result_type])

    def verify_elements(self) -> None:
        operands = self.operands
        if self.lhs.type != self.rhs.type and options_of(self).rewrite_crossbars:
            require_same_kind("its inputs", *operands)
            if is_integer(self.rhs) and width_of(self.rhs) < width_of(self.lhs):
                operands = operands[:1]
        require_vector_elements(Opcode.VVDMUL, operands, self.result)

    @staticmethod
    def _shape(lhs: SSAValue, rhs: SSAValue) -> Shape:
        left, right = shape_of(lhs), shape_of(rhs)
        require(min(len(left), len(right)) >= 2, "the operands must have at least rank 2")
        require(left[-1] == right[-1], "the rows of both operands must be equally long")
        return (*_broadcast([left[:-2], right[:-2]]), left[-2], right[-2])

    def verify_shapes(self) -> None:
        require_shape("the result", self.result, self._shape(self.lhs, self.rhs))


@irdl_attr_definition
class FunctionAttr(EnumAttribute[Function], SpacedOpaqueSyntaxAttribute):  # pyright: ignore[reportInvalidTypeArguments]
    """The function of a `spat.elementwise_plan`.

    ```mlir
    #spat<function tanh>
    ```
    """

    name = "spat.function"


class PointwisePlanOp(PlanOp):
    """Works element by element, in whichever layout its inputs have."""

    FUNCTION: ClassVar[Function | None] = None

    inputs = var_operand_def(TENSOR)

    @property
    def function(self) -> Function | None:
        """The elementwise function that it is, if it is one of those."""
        return self.FUNCTION

    def input_counts(self) -> Sequence[int]:
        assert self.function is not None
        return [self.function.arity]

    def kernel(self, *operands: Any) -> Any:
        assert self.function is not None
        return self.function.kernel(*operands)

    def input_shapes(self) -> list[Shape]:
        """The shape of each input, with the result's rank."""
        return [shape_of(value) for value in self.inputs]

    def verify_shapes(self) -> None:
        count, allowed = len(self.inputs), self.input_counts()
        require(count in allowed, f"takes {' or '.join(map(str, allowed))} inputs, not {count}")
        require_shape("the result", self.result, _broadcast(self.input_shapes()))

    def verify_elements(self) -> None:
        assert self.function is not None
        require_vector_elements(self.function.opcode, self.inputs, self.result)


@irdl_op_definition
class ReluPlanOp(PointwisePlanOp):
    """Each element, or zero if it is negative.

    ```mlir
    %r = spat.relu_plan %x : (tensor<1x3x8x8xf32>) -> tensor<1x3x8x8xf32>
    ```
    """

    name = "spat.relu_plan"

    FUNCTION: ClassVar = Function.RELU

    def __init__(self, input: SSAValue):
        Operation.__init__(self, operands=[input], result_types=[input.type])


@irdl_op_definition
class AddPlanOp(PointwisePlanOp):
    """The sum of two tensors of one rank; axes of size 1 broadcast.

    ```mlir
    %r = spat.add_plan %x, %y : (tensor<2x8xf32>, tensor<2x1xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "spat.add_plan"

    FUNCTION: ClassVar = Function.ADD

    def __init__(self, lhs: SSAValue, rhs: SSAValue):
        shape = _broadcast([shape_of(lhs), shape_of(rhs)])
        result_type = tensor_of(shape, element_of(lhs))
        Operation.__init__(self, operands=[lhs, rhs], result_types=[result_type])


@irdl_op_definition
class BiasAddPlanOp(PointwisePlanOp):
    """Adds a scalar, or a value for each channel (axis 1) as C, 1xC or 1xCx1x1.

    ```mlir
    %r = spat.bias_add_plan %x, %b : (tensor<1x3x8x8xf32>, tensor<3xf32>) -> tensor<1x3x8x8xf32>
    ```
    """

    name = "spat.bias_add_plan"

    FUNCTION: ClassVar = Function.ADD

    def __init__(self, input: SSAValue, bias: SSAValue):
        super().__init__(operands=[[input, bias]], result_types=[input.type])

    def input_shapes(self) -> list[Shape]:
        shape, bias = shape_of(self.inputs[0]), self.inputs[1]
        require(len(shape) >= 2, "the input needs a channel axis")
        require(
            size_of(bias) == 1
            or shape_of(bias) in ((shape[1],), (1, shape[1]), (1, shape[1], 1, 1)),
            f"the bias must be a scalar, C, 1xC or 1xCx1x1, with C = {shape[1]}",
        )
        return [shape, (1, size_of(bias), *[1] * (len(shape) - 2))]


@irdl_op_definition
class ElementwisePlanOp(PointwisePlanOp):
    """Any function of one or two tensors of one rank; axes of size 1 broadcast.

    The functions are `min`, and those of the [work ops](#spatvadd) without their `v`. They take the
    same element types as those.

    ```mlir
    %r = spat.elementwise_plan mul %x, %y : (tensor<2x8xf32>, tensor<1x1xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "spat.elementwise_plan"

    kind = prop_def(FunctionAttr)

    KIND: ClassVar = FunctionAttr

    def __init__(self, function: Function, *inputs: SSAValue, element: Attribute | None = None):
        shape = _broadcast([shape_of(value) for value in inputs])
        Operation.__init__(
            self,
            operands=inputs,
            properties={"kind": FunctionAttr(function)},
            result_types=[tensor_of(shape, element or element_of(inputs[0]))],
        )

    @property
    def function(self) -> Function:
        return self.kind.data


@irdl_op_definition
class ReducePlanOp(PlanOp):
    """The sum, mean or maximum over some axes, which keep a size of 1.

    ```mlir
    %r = spat.reduce_plan mean %x axes [2, 3] : (tensor<1x3x8x8xf32>) -> tensor<1x3x1x1xf32>
    ```
    """

    name = "spat.reduce_plan"

    input = operand_def(TENSOR)
    kind = prop_def(ReductionAttr)
    axes = prop_def(INT_LIST)

    KIND: ClassVar = ReductionAttr
    CLAUSES: ClassVar = {"axes": None}

    def __init__(
        self,
        kind: Reduction,
        input: SSAValue,
        axes: Sequence[int],
        element: Attribute | None = None,
    ):
        super().__init__(
            operands=[input],
            properties={"kind": ReductionAttr(kind), "axes": int_list(axes)},
            result_types=[tensor_of(self._shape(input, axes), element or element_of(input))],
        )

    def verify_elements(self) -> None:
        require_reduction_elements(self, self.kind.data)

    @staticmethod
    def _shape(input: SSAValue, axes: Sequence[int]) -> Shape:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape_of(input)))

    def verify_shapes(self) -> None:
        axes = self.axes.get_values()
        for axis in axes:
            require_axis(axis, self.input)
        require(len(set(axes)) == len(axes), "names an axis twice")
        require_shape("the result", self.result, self._shape(self.input, axes))


@irdl_op_definition
class SoftmaxPlanOp(PlanOp):
    """The softmax along one axis. It needs an extension instruction.

    ```mlir
    %r = spat.softmax_plan %x axis 1 : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "spat.softmax_plan"

    input = operand_def(TENSOR)
    axis = prop_def(IntegerAttr.constr(i64))

    CLAUSES: ClassVar = {"axis": None}

    def __init__(self, input: SSAValue, axis: int):
        super().__init__(
            operands=[input], properties={"axis": IntegerAttr(axis, i64)}, result_types=[input.type]
        )

    def verify_shapes(self) -> None:
        require_axis(self.axis.value.data, self.input)
        require_shape("the result", self.result, shape_of(self.input))

    def verify_elements(self) -> None:
        require_vector_elements(Opcode.VSOFTMAX, self.operands, self.result)
