"""A class for each linalg op, which stands in until xDSL has its own."""

from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerAttr, TensorType, i64
from xdsl.ir import Attribute, Data, Operation
from xdsl.irdl import IRDLOperation, irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from pimdsl.dialects.upstream import catalog
from pimdsl.dialects.upstream.bodies import element_types
from pimdsl.dialects.upstream.indexing import indexing_maps, loop_sizes, operand_shapes
from pimdsl.dialects.upstream.syntax import SEGMENTS, Parts, parse_parts, print_parts
from pimdsl.ir.shapes import require


class _KeywordAttr(Data[str]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class TypeFnAttr(_KeywordAttr):
    name = "linalg.type_fn"


@irdl_attr_definition
class ElementwiseKindAttr(_KeywordAttr):
    name = "linalg.elementwise_kind"


class StandInOp(Operation):
    """Any op of the catalog."""

    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        return assemble(cls.name, parse_parts(cls.name, parser), parser.ctx)

    def print(self, printer: Printer) -> None:
        print_parts(self, printer)

    def verify_(self) -> None:
        if self.name == catalog.SOFTMAX:
            verify_softmax(self)
        else:
            verify_body(self)
            loop_sizes(indexing_maps(self), operand_shapes(self))


def verify_softmax(op: Operation) -> None:
    shapes, axis = operand_shapes(op), op.get_attr_or_prop("dimension")
    require(len(shapes) == 2, "needs one input and one output")
    loop_sizes(indexing_maps(op), shapes)
    is_axis = isinstance(axis, IntegerAttr) and 0 <= axis.value.data < len(shapes[0])
    require(is_axis, f"its dimension must be one of the {len(shapes[0])} axes")


def verify_body(op: Operation) -> None:
    block, types = op.regions[0].block, element_types(op.operands)
    yielded = block.last_op.operand_types if block.last_op else ()
    first_output = len(types) - len(yielded)
    # Before MLIR 22, the body of a map has no argument for its output.
    arguments = (types, types[:first_output]) if op.name == catalog.MAP else (types,)
    require(
        list(block.arg_types) in arguments and list(yielded) == types[first_output:],
        "its body needs an argument for each operand and a value for each output",
    )
    outputs = [each for each in op.operand_types[first_output:] if isinstance(each, TensorType)]
    require(list(op.result_types) == outputs, "its results must have the types of its outputs")


STAND_INS: dict[str, type[StandInOp]] = {
    name: type("StandInOp", (StandInOp,), {"name": name})
    for name in sorted({*catalog.LOOP_NESTS, catalog.SOFTMAX})
}
ATTRIBUTES: dict[str, type[Attribute]] = {
    each.name: each for each in (TypeFnAttr, ElementwiseKindAttr)
}


def assemble(name: str, parts: Parts, context: Context) -> Operation:
    """The op in the context's own class for it, if there is one, and with MLIR's defaults."""
    op_type = context.get_optional_op(name)
    is_variadic_reduce = name == catalog.REDUCE and len(parts.operands) > 2  # xDSL's takes one
    if op_type and issubclass(op_type, IRDLOperation) and not is_variadic_reduce:
        declared = set(op_type.get_irdl_definition().properties)
    else:
        op_type, declared = STAND_INS[name], _property_names(name)
    given = dict(parts.attributes)
    if catalog.takes_strides(name):
        steps = TensorType(i64, [len(catalog.NAMED[name].slides)])
        ones = DenseIntOrFPElementsAttr.from_list(steps, [1])
        given = {"dilations": ones, "strides": ones} | given
    return op_type.create(
        operands=parts.operands,
        result_types=parts.result_types,
        properties={key: value for key, value in given.items() if key in declared},
        attributes={key: value for key, value in given.items() if key not in declared},
        regions=parts.regions,
    )


def _property_names(name: str) -> set[str]:
    own = {catalog.ELEMENTWISE: "kind", catalog.SOFTMAX: "dimension", catalog.REDUCE: "dimensions"}
    names = {SEGMENTS, own.get(name, "cast")}
    if name in catalog.TAKE_INDEXING_MAPS:
        names.add("indexing_maps")
    return names | {"strides", "dilations"} if catalog.takes_strides(name) else names
