"""The operands, the block arguments and the syntax that all four computes have."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    opt_prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, OpTrait

from pimdsl.ir.elements import TENSOR
from pimdsl.ir.executions import Frame
from pimdsl.ir.syntax import (
    INT_LIST,
    int_attr,
    int_list,
    ints_of,
    parse_int,
    parse_ints,
    parse_types,
    print_ints,
    print_types,
    segment_counts,
    segment_sizes,
)


class ComputeOp(IRDLOperation):
    """What all four computes have in common.

    The body's arguments are the lane (in a batch), the weights, the inputs and the shared outputs.
    `placement` has a number for each lane: a group before scheduling, and a core after it.
    `phases` has one too: when the lane's weights are written to crossbars, or 0 for resident ones.
    """

    BATCH: ClassVar[bool]
    SCHEDULED: ClassVar[bool]
    PLACEMENT: ClassVar[str]

    weights = var_operand_def(TENSOR)
    inputs = var_operand_def(TENSOR)
    shared_outs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    lanes = opt_prop_def(IntegerAttr.constr(i64))
    placement = opt_prop_def(INT_LIST)
    phases = opt_prop_def(INT_LIST)
    body = region_def()

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        weights: Sequence[SSAValue],
        inputs: Sequence[SSAValue],
        body: Region,
        *,
        shared_outs: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        lanes: int | None = None,
        placement: Sequence[int] | None = None,
        phases: Sequence[int] | None = None,
    ):
        Operation.__init__(
            self,
            operands=[*weights, *inputs, *shared_outs],
            result_types=result_types or [value.type for value in shared_outs],
            regions=[body],
        )
        if lanes is not None:
            self.lanes = int_attr(lanes)
        if placement is not None:
            self.placement = int_list(placement)
        if phases is not None:
            self.phases = int_list(phases)
        self.properties |= segment_sizes(len(weights), len(inputs), len(shared_outs))

    @property
    def lane_count(self) -> int:
        return 1 if self.lanes is None else self.lanes.value.data

    @property
    def _entry(self) -> Block:
        block = self.regions[0].first_block
        assert block is not None
        return block

    @property
    def arguments(self) -> tuple[BlockArgument, ...]:
        """The block argument of each operand."""
        return self._entry.args[self.BATCH :]

    @property
    def lane(self) -> BlockArgument | None:
        return self._entry.args[0] if self.BATCH else None

    @property
    def weight_args(self) -> tuple[BlockArgument, ...]:
        weights, _, _ = segment_counts(self)
        return self.arguments[:weights]

    @property
    def input_args(self) -> tuple[BlockArgument, ...]:
        weights, inputs, _ = segment_counts(self)
        return self.arguments[weights : weights + inputs]

    @property
    def shared_args(self) -> tuple[BlockArgument, ...]:
        weights, inputs, _ = segment_counts(self)
        return self.arguments[weights + inputs :]

    @property
    def places(self) -> list[int] | None:
        return None if self.placement is None else ints_of(self.placement).tolist()

    @property
    def lane_phases(self) -> list[int] | None:
        return None if self.phases is None else ints_of(self.phases).tolist()

    def frame(self) -> Frame:
        """The executions of the body's first block."""
        return Frame.of_lanes(self._entry, self.lane, self.lane_count)

    def frames(self) -> list[Frame]:
        """The executions of each phase."""
        return [Frame.of_lanes(block, self.lane, self.lane_count) for block in self.body.blocks]

    @classmethod
    def has_trait(cls, trait: type[OpTrait] | OpTrait, **options: bool) -> bool:
        # Keeps `cse` from making the body capture a value from outside. The trait itself would
        # also forbid captured constants, and make the printer reuse their names.
        return trait is IsolatedFromAbove or super().has_trait(trait, **options)

    def print(self, printer: Printer) -> None:
        def print_binding(binding: tuple[BlockArgument, SSAValue]) -> None:
            printer.print_operand(binding[0])
            printer.print_string(" = ")
            printer.print_operand(binding[1])
            printer.print_string(" : ")
            printer.print_attribute(binding[1].type)

        if self.lane is not None:
            printer.print_string(" ")
            printer.print_operand(self.lane)
            printer.print_string(f" = 0 to {self.lane_count}")
        for keyword, numbers in ((self.PLACEMENT, self.places), ("phases", self.lane_phases)):
            if numbers is not None:
                printer.print_string(f" {keyword} ")
                print_ints(printer, numbers)
        for opening, arguments, values, closing in (
            (" [", self.weight_args, self.weights, "]"),
            (" (", self.input_args, self.inputs, ")"),
            (" shared_outs(", self.shared_args, self.shared_outs, ")"),
        ):
            if values:
                printer.print_string(opening)
                printer.print_list(zip(arguments, values, strict=True), print_binding)
                printer.print_string(closing)
        if self.outputs and not self.BATCH:
            printer.print_string(" -> ")
            print_types(printer, self.result_types)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments: list[Parser.Argument] = []

        def parse_binding() -> SSAValue:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            name = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            value = parser.resolve_operand(name, parser.parse_type())
            arguments.append(argument.resolve(value.type))
            return value

        def parse_bindings(delimiter: Parser.Delimiter) -> list[SSAValue]:
            return parser.parse_optional_comma_separated_list(delimiter, parse_binding) or []

        lanes = None
        if cls.BATCH:
            arguments.append(parser.parse_argument(expect_type=False).resolve(IndexType()))
            for token in ("=", "0", "to"):
                parser.parse_characters(token)
            lanes = parse_int(parser)
        placement = parse_ints(parser) if parser.parse_optional_keyword(cls.PLACEMENT) else None
        phases = parse_ints(parser) if parser.parse_optional_keyword("phases") else None
        weights = parse_bindings(Parser.Delimiter.SQUARE)
        inputs = parse_bindings(Parser.Delimiter.PAREN)
        has_shared = parser.parse_optional_keyword("shared_outs")
        shared = parse_bindings(Parser.Delimiter.PAREN) if has_shared else []
        has_results = not cls.BATCH and parser.parse_optional_punctuation("->")
        types = _parse_result_types(parser) if has_results else []
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(
            weights,
            inputs,
            parser.parse_region(arguments),
            shared_outs=shared,
            result_types=types,
            lanes=lanes,
            placement=placement,
            phases=phases,
        )
        op.attributes.update(attributes.data if attributes else {})
        return op


def _parse_result_types(parser: Parser) -> list[Attribute]:
    """With or without the parentheses that `func.func` and `scf.for` have."""
    listed = parser.parse_optional_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_type)
    return parse_types(parser) if listed is None else [*listed]


def compute_around(op: Operation) -> ComputeOp | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, ComputeOp):
        parent = parent.parent_op()
    return parent
