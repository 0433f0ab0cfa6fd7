"""Constant tensors and integer tables. All stages after `onnx` use these same two ops."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    MemRefType,
    StringAttr,
    TensorType,
    f32,
    i32,
)
from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame, GivesIndices
from pimdsl.ir.shapes import is_static, require, shape_of, size_of, tensor_of
from pimdsl.ir.syntax import Ints, float_text, parse_float

Floats = NDArray[np.float32]

_MOST_DECIMALS = 64


@irdl_attr_definition
class ValuesAttr(Data[bytes]):
    """Float32 values in row-major order; a single one fills the whole tensor.

    They print as decimals when few and finite, and else as little-endian hex. Unlike `dense<...>`,
    either form reads back bit for bit.

    ```mlir
    #pim.values<[0.5, -0.0]>
    #pim.values<"0x000080FF">
    ```
    """

    name = "pim.values"

    @staticmethod
    def from_array(values: ArrayLike) -> "ValuesAttr":
        array = np.asarray(values, "<f4")
        bits = array.view("<u4")
        if array.size > 1 and bits.flat[0] == bits.flat[-1] and (bits == bits.flat[0]).all():
            array = array.flat[:1]
        return ValuesAttr(array.tobytes())

    @property
    def flat(self) -> Floats:
        return np.frombuffer(self.data, "<f4")

    def shaped(self, shape: Sequence[int]) -> Floats:
        flat = self.flat
        return flat.reshape(shape) if flat.size == prod(shape) else np.broadcast_to(flat[0], shape)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> bytes:
        with parser.in_angle_brackets():
            if (text := parser.parse_optional_str_literal()) is None:
                numbers = parser.parse_comma_separated_list(
                    Parser.Delimiter.SQUARE, lambda: parse_float(parser)
                )
                return np.array(numbers, "<f4").tobytes()
            try:
                return np.frombuffer(bytes.fromhex(text.removeprefix("0x")), "<f4").tobytes()
            except ValueError:
                parser.raise_error("expected 8 hex digits for each value")

    def print_parameter(self, printer: Printer) -> None:
        flat = self.flat
        if flat.size <= _MOST_DECIMALS and np.isfinite(flat).all():
            printer.print_string(f"<[{', '.join(map(float_text, flat))}]>")
        else:
            printer.print_string(f'<"0x{self.data.hex().upper()}">')


@irdl_attr_definition
class ExternalAttr(ParametrizedAttribute):
    """Stands in text for values that lie in a file beside the IR: its name, a key and a hash.

    ```mlir
    #pim.external<"net.weights.npz", "c0", "9f86d081">
    ```
    """

    name = "pim.external"

    file: StringAttr
    key: StringAttr
    sha256: StringAttr


class ConstantBase(IRDLOperation):
    """What `pim.constant` and `onnx.Constant` have in common."""

    value = prop_def(ValuesAttr | ExternalAttr)
    result = result_def(TensorType.constr(f32) | MemRefType.constr(f32))

    traits = traits_def(Pure())

    assembly_format = "$value attr-dict `:` type($result)"

    def __init__(self, values: ArrayLike | ValuesAttr, result_type: Attribute | None = None):
        if not isinstance(values, ValuesAttr):
            result_type = result_type or tensor_of(np.shape(values))
            values = ValuesAttr.from_array(values)
        super().__init__(properties={"value": values}, result_types=[result_type])

    @property
    def array(self) -> Floats:
        if isinstance(self.value, ExternalAttr):
            raise IRError(
                self,
                f"its values are still in {self.value.file.data!r}; "
                "read the IR with pimdsl-opt, or run pim-load-weights first",
            )
        return self.value.shaped(shape_of(self.result))

    def verify_(self) -> None:
        require(is_static(self.result), "a constant needs a static shape")
        if isinstance(self.value, ValuesAttr):
            count, size = self.value.flat.size, size_of(self.result)
            require(count in (1, size), f"has {count} values for {size} elements")


@irdl_op_definition
class ConstantOp(ConstantBase):
    """A constant tensor or, after bufferization, a constant in host memory or in crossbars.

    ```mlir
    %bias = pim.constant #pim.values<[0.5, -1.0]> : tensor<2xf32>
    ```
    """

    name = "pim.constant"


def constant_array(value: SSAValue) -> Floats | None:
    """The values of a float32 constant, whether it is ours or an `arith.constant`."""
    owner = value.owner
    if isinstance(owner, ConstantBase):
        return owner.array
    if isinstance(owner, arith.ConstantOp):
        if isinstance(owner.value, FloatAttr):
            return np.array(owner.value.value.data, np.float32)
        if isinstance(owner.value, DenseIntOrFPElementsAttr) and _holds(owner.value, f32):
            return ValuesAttr(owner.value.data.data).shaped(shape_of(value))
    return None


def splat_value(value: SSAValue) -> float | None:
    """The one value of a constant that is stored as a single value."""
    constant = constant_array(value)
    if constant is None or not constant.size or (constant.size > 1 and any(constant.strides)):
        return None
    return float(constant.flat[0])


def is_constant(value: SSAValue) -> bool:
    return isinstance(value.owner, ConstantBase | arith.ConstantOp)


def _holds(attribute: DenseIntOrFPElementsAttr[Any], element: Attribute) -> bool:
    return attribute.get_element_type() == element


def table_attr(rows: ArrayLike) -> DenseIntOrFPElementsAttr[Any]:
    table = np.asarray(rows)
    assert not table.size or np.abs(table).max() < 1 << 31
    return DenseIntOrFPElementsAttr(
        TensorType(i32, table.shape), BytesAttr(table.astype("<i4").tobytes())
    )


def table_of(attribute: DenseIntOrFPElementsAttr[Any]) -> NDArray[np.int32]:
    return np.frombuffer(attribute.data.data, "<i4").reshape(attribute.get_shape())


def require_table(attribute: DenseIntOrFPElementsAttr[Any], columns: int) -> None:
    shape = attribute.get_shape()
    require(
        _holds(attribute, i32) and shape[1:] == (columns,) and len(attribute) == prod(shape),
        f"the table must be a tensor<Nx{columns}xi32>",
    )


@irdl_op_definition
class LookupOp(IRDLOperation, GivesIndices):
    """One row of a constant table, as an index for each column.

    Tables hold what is irregular in a schedule, so that its ops need not be repeated.

    ```mlir
    %row = arith.constant 1 : index
    %offset, %size = pim.lookup %row in dense<[[0, 64], [64, 32]]> : tensor<2x2xi32>
    ```
    """

    name = "pim.lookup"

    row = operand_def(IndexType)
    table = prop_def(DenseIntOrFPElementsAttr)
    columns = var_result_def(IndexType)

    traits = traits_def(Pure())

    def __init__(self, row: SSAValue, table: ArrayLike):
        super().__init__(
            operands=[row],
            properties={"table": table_attr(table)},
            result_types=[[IndexType()] * np.shape(table)[1]],
        )

    def indices_in(self, frame: Frame, result: int) -> Ints:
        return frame.element(self, table_of(self.table)[:, result], [self.row])

    def verify_(self) -> None:
        require_table(self.table, len(self.columns))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.row)
        printer.print_string(" in ")
        printer.print_attribute(self.table)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        row = parser.parse_operand(IndexType())
        parser.parse_keyword("in")
        table = parser.parse_attribute()
        if not isinstance(table, DenseIntOrFPElementsAttr) or len(table.get_shape()) != 2:
            parser.raise_error("expected a dense table with rows and columns")
        return cls.build(
            operands=[row],
            properties={"table": table},
            attributes=parser.parse_optional_attr_dict(),
            result_types=[[IndexType()] * table.get_shape()[1]],
        )
