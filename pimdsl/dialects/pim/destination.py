"""Destination passing: the form that every `pim` op that writes data has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, MemRefType, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    operand_def,
    opt_result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect

from pimdsl.dialects.pim.bufferizable import VECTOR, Bufferizable, Usage
from pimdsl.ir.elements import MEMREF, TENSOR, require_same_elements
from pimdsl.ir.shapes import require
from pimdsl.ir.syntax import parse_settings, segment_sizes
from pimdsl.target.isa import Opcode

DATA = TENSOR | MEMREF

_SEGMENTS = "operandSegmentSizes"
_ELEMENTWISE = replace(VECTOR, elementwise=True)
_OVERWRITTEN = Usage(reads=False, writes=True, alias=0, contiguous=True)
_UPDATED = replace(_OVERWRITTEN, reads=True)


class _PureOnTensors(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        assert isinstance(op, DestinationOp)
        on_tensors = not any(isinstance(each.type, MemRefType) for each in op.operands)
        return set() if on_tensors and not op.COMMUNICATES else None


class DestinationOp(IRDLOperation, Bufferizable):
    """Reads `inputs` and writes `dest`: in place if that is a memref, else giving a new tensor.

    The syntax is `inputs into dest [indices] {attributes} : types`, with one type if all agree.
    """

    OPCODE: ClassVar[Opcode | None] = None
    """Its instruction; None for an op that bufferization turns into others."""
    INPUTS: ClassVar[int | None] = 1
    """How many inputs the op takes; None for any number."""
    INDICES: ClassVar[tuple[int, ...]] = (0,)
    """How many indices it may take."""
    ELEMENTWISE: ClassVar[bool] = False
    """Whether an input may be the very range that is written."""
    COMMUNICATES: ClassVar[bool] = False
    """Whether its index names something outside the core's memory: a core, or an array group."""
    INPUT: ClassVar[Usage] = VECTOR
    """What bufferization must know of each input."""

    inputs = var_operand_def(DATA)
    dest = operand_def(DATA)
    indices = var_operand_def(IndexType)
    result = opt_result_def(TensorType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    traits = traits_def(_PureOnTensors())

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        dest: SSAValue,
        indices: Sequence[SSAValue] = (),
        properties: Mapping[str, Attribute] | None = None,
    ):
        Operation.__init__(  # half the cost of IRDL's general constructor
            self,
            operands=[*inputs, dest, *indices],
            result_types=[dest.type] if type(dest.type) is TensorType else [],
            properties={**(properties or {}), **segment_sizes(len(inputs), 1, len(indices))},
        )

    @property
    def settings(self) -> dict[str, Attribute]:
        """The properties that a copy of this op with other operands needs."""
        return {key: value for key, value in self.properties.items() if key != _SEGMENTS}

    @property
    def immediate(self) -> int | None:
        """The number that its instruction takes beside the addresses, such as a bound."""
        return None

    def verify_shapes(self) -> None:
        """The op's own rules."""

    def verify_elements(self) -> None:
        require_same_elements("its inputs and its destination", *self.inputs, self.dest)

    def verify_(self) -> None:
        count = len(self.inputs)
        require(self.INPUTS in (None, count), f"takes {self.INPUTS} inputs, not {count}")
        allowed = " or ".join(map(str, self.INDICES))
        require(len(self.indices) in self.INDICES, f"takes {allowed} indices")
        expected = (self.dest.type,) if isinstance(self.dest.type, TensorType) else ()
        require(
            tuple(self.result_types) == expected,
            "gives its destination's type if that is a tensor, and else nothing",
        )
        self.verify_shapes()
        self.verify_elements()

    def usage(self, operand: int) -> Usage:
        inputs = len(self.inputs) if self.INPUTS is None else self.INPUTS
        if operand < inputs:
            return _ELEMENTWISE if self.ELEMENTWISE else self.INPUT
        has_indices = len(self.operands) > inputs + 1
        writes_a_range = has_indices and not self.COMMUNICATES
        return _UPDATED if writes_a_range else _OVERWRITTEN

    def print(self, printer: Printer) -> None:
        printer.print_string(" " * bool(self.inputs))
        printer.print_list(self.inputs, printer.print_operand)
        printer.print_string(" into ")
        printer.print_operand(self.dest)
        if self.indices:
            printer.print_string(" ")
            with printer.in_square_brackets():
                printer.print_list(self.indices, printer.print_operand)
        printer.print_op_attributes(self.settings | self.attributes)
        printer.print_string(" : ")
        types = [*self.inputs.types, self.dest.type]
        printer.print_list(types[:1] if len(set(types)) == 1 else types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        inputs = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        parser.parse_keyword("into")
        names = [*(inputs or ()), parser.parse_unresolved_operand()]
        indices = parser.parse_optional_comma_separated_list(
            Parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType())
        )
        properties, attributes = parse_settings(parser, cls)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        *values, dest = parser.resolve_operands(
            names, types * len(names) if len(types) == 1 else types, position
        )
        op = cls(values, dest, indices or (), properties)
        op.attributes.update(attributes)
        return op
