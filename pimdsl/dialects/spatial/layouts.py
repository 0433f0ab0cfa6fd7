"""Physical layouts: the order in which a tensor's axes lie in memory.

A plan's types keep their logical shapes, NCHW for images. The layout is the type's encoding, and a
type without one is dense.
"""

from collections.abc import Sequence
from enum import StrEnum, auto
from functools import lru_cache

from xdsl.dialects.builtin import NoneAttr, TensorType
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from pimdsl.ir.shapes import Shape, permuted, require, require_permutation, shape_of
from pimdsl.ir.syntax import parse_ints


class Layout(StrEnum):
    DENSE_NCHW = auto()
    NCHW_ROW_STRIP = auto()
    """A 1xCx1xW fragment for each row."""
    NHWC_ROW_STRIP = auto()
    """Channels last, so that a window's row is one contiguous range."""
    FRAGMENTED = auto()
    """In the fragments that a `spat.blueprint` lists, each of them dense."""


CHANNELS_LAST = (0, 2, 3, 1)

_STRIP_ORDERS = {Layout.NCHW_ROW_STRIP: (0, 2, 1, 3), Layout.NHWC_ROW_STRIP: CHANNELS_LAST}


@irdl_attr_definition
class LayoutAttr(Data[Layout | Shape]):
    """A named layout, or any order of axes, outermost first. It is a tensor type's encoding.

    The names are `dense_nchw`, `nchw_row_strip`, `nhwc_row_strip` and `fragmented`.

    ```mlir
    #spat.layout<nhwc_row_strip>
    #spat.layout<[0, 2, 1]>
    ```
    """

    name = "spat.layout"

    def verify(self) -> None:
        if isinstance(self.data, tuple):
            require_permutation(self.data, len(self.data))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Layout | Shape:
        with parser.in_angle_brackets():
            if (name := parser.parse_optional_identifier()) is None:
                return tuple(parse_ints(parser))
            if name not in list(Layout):
                parser.raise_error(f"unknown layout {name!r}; there are {', '.join(Layout)}")
            return Layout(name)

    def print_parameter(self, printer: Printer) -> None:
        layout = self.data
        printer.print_string(f"<{list(layout) if isinstance(layout, tuple) else layout}>")


def _tensor(value: SSAValue | Attribute) -> TensorType:
    tensor = getattr(value, "type", value)
    assert isinstance(tensor, TensorType)
    return tensor


def order_of(value: SSAValue | Attribute) -> Shape:
    """The logical axes as they lie in memory, outermost first."""
    encoding, dense = _tensor(value).encoding, tuple(range(len(shape_of(value))))
    if type(encoding) is not LayoutAttr:
        return dense
    layout = encoding.data
    return layout if isinstance(layout, tuple) else _STRIP_ORDERS.get(layout, dense)


def with_order(value: SSAValue | Attribute, order: Sequence[int]) -> TensorType:
    """The same logical type in another order, under the layout's name if it has one."""
    return _ordered_type(_tensor(value).element_type, shape_of(value), tuple(order))


@lru_cache(4096)
def _ordered_type(element: Attribute, shape: Shape, order: Shape) -> TensorType:
    names = {strip: layout for layout, strip in _STRIP_ORDERS.items()}
    encoding = NoneAttr() if order == tuple(sorted(order)) else LayoutAttr(names.get(order, order))
    return TensorType(element, shape, encoding)


def physical_shape(value: SSAValue | Attribute) -> Shape:
    return permuted(shape_of(value), order_of(value))


def lies_as(value: SSAValue | Attribute, order: Sequence[int]) -> bool:
    """Whether the elements are in this order. Where an axis of size 1 stands does not matter."""
    if (own := order_of(value)) == order:
        return True
    shape = shape_of(value)
    return [a for a in own if shape[a] != 1] == [a for a in order if shape[a] != 1]


def require_known_layout(value: SSAValue) -> None:
    encoding = _tensor(value).encoding
    require(isinstance(encoding, NoneAttr | LayoutAttr), f"{encoding} is not a known layout")
    rank = len(shape_of(value))
    require(len(order_of(value)) == rank, f"{encoding} does not suit a tensor of rank {rank}")
