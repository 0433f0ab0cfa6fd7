"""Constant tensors and integer tables. All stages after `onnx` use these same two ops."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    i16,
    i32,
)
from xdsl.ir import Attribute, Data, Operation, ParametrizedAttribute, SSAValue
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
from pimdsl.ir.elements import MEMREF, TENSOR, element_of, is_element, is_integer, require_fits
from pimdsl.ir.executions import Frame, GivesIndices
from pimdsl.ir.shapes import is_static, require, shape_of, size_of, tensor_of
from pimdsl.ir.syntax import Ints, float_text, parse_float, parse_int
from pimdsl.target.integers import narrowest

Floats = NDArray[np.float32]
Values = NDArray[Any]
"""The elements of a constant: float32, or the smallest of numpy's integers that holds them."""

_Stored = TypeVar("_Stored")

_MOST_DECIMALS = 64


class Elements(Data[_Stored]):
    """A constant's values in row-major order; a single one fills the whole tensor."""

    @property
    def flat(self) -> Values:
        raise NotImplementedError

    def shaped(self, shape: Sequence[int]) -> Values:
        flat = self.flat
        return flat.reshape(shape) if flat.size == prod(shape) else np.broadcast_to(flat[0], shape)


def _stored(array: Values) -> bytes:
    """The bytes of all elements, or of one if all have the same bits."""
    bits = array.view(f"<u{array.itemsize}")
    if array.size > 1 and bits.flat[0] == bits.flat[-1] and (bits == bits.flat[0]).all():
        array = array.flat[:1]
    return array.tobytes()


def _from_hex(parser: AttrParser, text: str, dtype: str) -> Values:
    try:
        return np.frombuffer(bytes.fromhex(text.removeprefix("0x")), dtype)
    except ValueError:
        parser.raise_error(f"expected {2 * np.dtype(dtype).itemsize} hex digits for each value")


@irdl_attr_definition
class ValuesAttr(Elements[bytes]):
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
        return ValuesAttr(_stored(np.asarray(values, "<f4")))

    @property
    def flat(self) -> Floats:
        return np.frombuffer(self.data, "<f4")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> bytes:
        with parser.in_angle_brackets():
            if (text := parser.parse_optional_str_literal()) is None:
                numbers = parser.parse_comma_separated_list(
                    Parser.Delimiter.SQUARE, lambda: parse_float(parser)
                )
                return np.array(numbers, "<f4").tobytes()
            return _from_hex(parser, text, "<f4").tobytes()

    def print_parameter(self, printer: Printer) -> None:
        flat = self.flat
        if flat.size <= _MOST_DECIMALS and np.isfinite(flat).all():
            printer.print_string(f"<[{', '.join(map(float_text, flat))}]>")
        else:
            printer.print_string(f'<"0x{self.data.hex().upper()}">')


@irdl_attr_definition
class IntegersAttr(Elements[tuple[int, bytes]]):
    """Integer values in row-major order; a single one fills the whole tensor.

    They print as decimals when few, and else as the bytes that each takes, and little-endian hex.

    ```mlir
    #pim.integers<[-128, 0, 127]>
    #pim.integers<2, "0x0001FFFF">
    ```
    """

    name = "pim.integers"

    @staticmethod
    def from_array(values: ArrayLike) -> "IntegersAttr":
        array = narrowest(values)
        assert np.asarray(values).dtype.kind in "iu" or np.array_equal(array, values)
        return IntegersAttr((array.itemsize, _stored(array)))

    @property
    def flat(self) -> Values:
        size, data = self.data
        return np.frombuffer(data, f"<i{size}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, bytes]:
        with parser.in_angle_brackets():
            if (size := parser.parse_optional_integer()) is None:
                listed = parser.parse_comma_separated_list(
                    Parser.Delimiter.SQUARE, lambda: parse_int(parser)
                )
                array = narrowest(np.array(listed, np.int64))
            elif size in (1, 2, 4, 8):
                parser.parse_punctuation(",")
                array = narrowest(_from_hex(parser, parser.parse_str_literal(), f"<i{size}"))
            else:
                parser.raise_error("each value takes 1, 2, 4 or 8 bytes")
            return array.itemsize, array.tobytes()

    def print_parameter(self, printer: Printer) -> None:
        size, data = self.data
        is_short = self.flat.size <= _MOST_DECIMALS
        text = self.flat.tolist() if is_short else f'{size}, "0x{data.hex().upper()}"'
        printer.print_string(f"<{text}>")


def elements_attr(values: ArrayLike, element: Attribute) -> ValuesAttr | IntegersAttr:
    return (IntegersAttr if is_integer(element) else ValuesAttr).from_array(values)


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

    value = prop_def(ValuesAttr | IntegersAttr | ExternalAttr)
    result = result_def(TENSOR | MEMREF)

    traits = traits_def(Pure())

    assembly_format = "$value attr-dict `:` type($result)"

    def __init__(self, values: ArrayLike | Elements[Any], result_type: Attribute | None = None):
        if not isinstance(values, Elements):
            result_type = result_type or tensor_of(np.shape(values))
            values = elements_attr(values, element_of(result_type))
        super().__init__(properties={"value": values}, result_types=[result_type])

    @property
    def array(self) -> Values:
        if isinstance(self.value, ExternalAttr):
            raise IRError(
                self,
                f"its values are still in {self.value.file.data!r}; "
                "read the IR with pimdsl-opt, or run pim-load-weights first",
            )
        return self.value.shaped(shape_of(self.result))

    def verify_(self) -> None:
        require(is_static(self.result), "a constant needs a static shape")
        if isinstance(self.value, ExternalAttr):
            return
        flat, size = self.value.flat, size_of(self.result)
        require(flat.size in (1, size), f"has {flat.size} values for {size} elements")
        kind = IntegersAttr if is_integer(self.result) else ValuesAttr
        element = element_of(self.result)
        require(isinstance(self.value, kind), f"elements of type {element} need #{kind.name}")
        if kind is IntegersAttr:
            for extreme in (flat.min(initial=0), flat.max(initial=0)):
                require_fits("one of its values", int(extreme), self.result)


@irdl_op_definition
class ConstantOp(ConstantBase):
    """A constant tensor or, after bufferization, a constant in host memory or in crossbars.

    ```mlir
    %bias = pim.constant #pim.values<[0.5, -1.0]> : tensor<2xf32>
    %taps = pim.constant #pim.integers<[3, -7]> : tensor<2xi8>
    ```
    """

    name = "pim.constant"


def constant_array(value: SSAValue) -> Values | None:
    """The values of a constant of f32 or integers, whether it is ours or an `arith.constant`."""
    owner = value.owner
    if isinstance(owner, ConstantBase):
        return owner.array
    if not isinstance(owner, arith.ConstantOp):
        return None
    if isinstance(owner.value, FloatAttr):
        return np.array(owner.value.value.data, np.float32)
    if not is_element(element_of(value)):
        return None
    if isinstance(owner.value, IntegerAttr):
        return np.array(owner.value.value.data, np.int64)
    if not isinstance(owner.value, DenseIntOrFPElementsAttr):
        return None
    if is_integer(value):
        return IntegersAttr.from_array(owner.value.get_values()).shaped(shape_of(value))
    return ValuesAttr(owner.value.data.data).shaped(shape_of(value))


def splat_value(value: SSAValue) -> float | None:
    """The one value of a constant that is stored as a single value."""
    constant = constant_array(value)
    if constant is None or not constant.size or (constant.size > 1 and any(constant.strides)):
        return None
    return constant.flat[0].item()


def is_constant(value: SSAValue) -> bool:
    return _is_constant_type(type(value.owner))


@cache
def _is_constant_type(op_type: type) -> bool:
    return issubclass(op_type, ConstantBase | arith.ConstantOp)


_INDEX = IndexType()
_SHORT_TABLE = 100
"""Entries. xDSL prints longer ones in hexadecimal, where an `i16` takes half the text."""


def _holds(attribute: DenseIntOrFPElementsAttr[Any], element: Attribute) -> bool:
    return attribute.get_element_type() == element


def table_attr(rows: ArrayLike) -> DenseIntOrFPElementsAttr[Any]:
    """Long tables are most of a program's text, so they take `i16` where that holds them."""
    table = np.asarray(rows)
    largest = np.abs(table).max(initial=0)
    assert largest < 1 << 31
    element = i16 if table.size > _SHORT_TABLE and largest < 1 << 15 else i32
    table_type: Any = tensor_of(table.shape, element)
    data = table.astype(f"<i{element.size}").tobytes()
    return DenseIntOrFPElementsAttr(table_type, BytesAttr(data))


def table_of(attribute: DenseIntOrFPElementsAttr[Any]) -> NDArray[np.int32]:
    stored = "<i2" if attribute.get_element_type() == i16 else "<i4"
    table = np.frombuffer(attribute.data.data, stored).astype(np.int32, copy=False)
    return table.reshape(attribute.get_shape())


def require_table(attribute: DenseIntOrFPElementsAttr[Any], columns: int) -> None:
    shape = attribute.get_shape()
    holds_indices = _holds(attribute, i32) or _holds(attribute, i16)
    require(
        holds_indices and shape[1:] == (columns,) and len(attribute) == prod(shape),
        f"the table must be a tensor<Nx{columns}xi32>, or of i16",
    )


@irdl_op_definition
class LookupOp(IRDLOperation, GivesIndices):
    """One row of a constant table, as an index for each column.

    Tables hold what is irregular in a schedule, so that its ops need not be repeated. Their
    elements are `i32` or `i16`.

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
        Operation.__init__(  # half the cost of IRDL's general constructor
            self,
            operands=[row],
            properties={"table": table_attr(table)},
            result_types=[_INDEX] * np.shape(table)[1],
        )

    def indices_in(self, frame: Frame, result: int) -> Ints:
        return frame.element(self, table_of(self.table)[:, result], self.operands)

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
