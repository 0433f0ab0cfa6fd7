"""Blueprints: a tensor described as fragments."""

from collections.abc import Sequence
from enum import auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.printer import Printer
from xdsl.traits import HasCanonicalizationPatternsTrait, Pure
from xdsl.utils.str_enum import StrEnum

from pimdsl.ir.boxes import box_runs, first_outside, first_overlap
from pimdsl.ir.elements import TENSOR, require_same_elements
from pimdsl.ir.shapes import is_static, require, require_addressable, shape_of, size_of
from pimdsl.ir.syntax import (
    INT_LIST,
    Ints,
    int_list,
    ints_of,
    parse_ints,
    parse_text,
    parse_types,
    print_ints,
    print_types,
)


class Mode(StrEnum):
    VIEW = auto()
    FRAGMENT_ASSEMBLY = auto()


class Coverage(StrEnum):
    COMPLETE = auto()
    PARTIAL = auto()


class Conflict(StrEnum):
    DISJOINT = auto()


@irdl_attr_definition
class ModeAttr(EnumAttribute[Mode], SpacedOpaqueSyntaxAttribute):
    """Whether a blueprint builds its result, or describes its operand.

    ```mlir
    #spat<mode view>
    ```
    """

    name = "spat.mode"


@irdl_attr_definition
class CoverageAttr(EnumAttribute[Coverage], SpacedOpaqueSyntaxAttribute):
    """Whether a blueprint's fragments fill its result.

    ```mlir
    #spat<coverage partial>
    ```
    """

    name = "spat.coverage"


@irdl_attr_definition
class ConflictAttr(EnumAttribute[Conflict], SpacedOpaqueSyntaxAttribute):
    """How a blueprint's fragments may meet: they may not.

    ```mlir
    #spat<conflict disjoint>
    ```
    """

    name = "spat.conflict"


class Fragments(NamedTuple):
    """An element, or a row with a column for each axis, for each fragment."""

    operand: Ints
    source: Ints
    """The operand's element, in row-major order, at which the source box starts."""
    offsets: Ints
    sizes: Ints


_PER_AXIS = ("offsets", "sizes", "strides")


class _Canonicalizes(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return (FoldIdentityAssembly(),)


@irdl_op_definition
class BlueprintOp(IRDLOperation):
    """Builds a tensor from boxes of its operands or, as a `view`, says in which boxes one exists.

    Fragment i takes the box that starts at element `source[i]` of operand `operand[i]`, and puts it
    at `offsets`; `offsets`, `sizes` and `strides` have a list for each axis. `partial` coverage
    leaves zeros. A view has one operand, whose value it keeps, and may name its index `map`.

    ```mlir
    %r = spat.blueprint fragment_assembly %a, %b disjoint complete
        operand [0, 1] source [0, 2] offsets [0, 0] [0, 3] sizes [2, 2] [3, 5]
        : tensor<2x3xf32>, tensor<2x7xf32> -> tensor<2x8xf32>
    ```
    """

    name = "spat.blueprint"

    inputs = var_operand_def(TENSOR)
    result = result_def(TENSOR)
    mode = prop_def(ModeAttr)
    conflict = prop_def(ConflictAttr)
    coverage = prop_def(CoverageAttr)
    index_map = opt_prop_def(StringAttr | BytesAttr)
    operand = prop_def(INT_LIST)
    source = prop_def(INT_LIST)
    offsets = prop_def(INT_LIST)
    sizes = prop_def(INT_LIST)
    strides = opt_prop_def(INT_LIST)

    traits = traits_def(Pure(), _Canonicalizes())

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        result_type: Attribute,
        fragments: Fragments,
        coverage: Coverage = Coverage.COMPLETE,
        mode: Mode = Mode.FRAGMENT_ASSEMBLY,
    ):
        lists = {name: int_list(np.transpose(ints)) for name, ints in fragments._asdict().items()}
        super().__init__(
            operands=[inputs],
            result_types=[result_type],
            properties={
                "mode": ModeAttr(mode),
                "conflict": ConflictAttr(Conflict.DISJOINT),
                "coverage": CoverageAttr(coverage),
                **lists,
            },
        )

    def _by_axis(self, values: ArrayLike) -> Ints:
        return np.reshape(values, (len(shape_of(self.result)), len(self.operand)))

    @property
    def fragments(self) -> Fragments:
        boxes = (self._by_axis(ints_of(each)).T for each in (self.offsets, self.sizes))
        return Fragments(ints_of(self.operand), ints_of(self.source), *boxes)

    def source_offsets(self) -> Ints:
        """The corner of each fragment's source box in its operand."""
        fragments = self.fragments
        shapes = np.array([shape_of(value) for value in self.inputs], np.int64)[fragments.operand]
        corners, rest = np.empty_like(fragments.offsets), fragments.source
        for axis in range(shapes.shape[1] - 1, 0, -1):
            rest, corners[:, axis] = np.divmod(rest, shapes[:, axis])
        corners[:, 0] = rest
        return corners

    def keeps_its_operand(self) -> bool:
        """Whether each element of a single operand stays in its place."""
        fragments = self.fragments
        return (
            [shape_of(value) for value in self.inputs] == [shape_of(self.result)]
            and fragments.sizes.prod(axis=1).sum() == size_of(self.result)
            and np.array_equal(self.source_offsets(), fragments.offsets)
        )

    def verify_(self) -> None:
        self._verify_lists()
        require_same_elements("its operands and its result", *self.inputs, self.result)
        shape, fragments = shape_of(self.result), self.fragments
        bad = first_outside(shape, fragments.offsets, fragments.sizes)
        require(bad is None, f"fragment {bad} lies outside the result")
        corners = self.source_offsets()
        shapes = np.array([shape_of(value) for value in self.inputs])[fragments.operand]
        bad = first_outside(shapes, corners, fragments.sizes)
        require(bad is None, f"fragment {bad} lies outside its operand")
        clash = first_overlap(box_runs(shape, fragments.offsets, fragments.sizes))
        require(clash is None, f"fragments {clash} overlap, but must be disjoint")
        covered, size = int(fragments.sizes.prod(axis=1).sum()), size_of(self.result)
        if self.coverage.data == Coverage.COMPLETE:
            require(covered == size, f"covers {covered} of {size} elements, so is not complete")
        if self.mode.data == Mode.VIEW:
            require(
                self.keeps_its_operand(),
                "a view has one operand of its own shape, and leaves every element in its place",
            )

    def _verify_lists(self) -> None:
        rank, count = len(shape_of(self.result)), len(self.operand)
        require(rank and count, "needs at least one axis and one fragment")
        for value in {*self.operand_types, self.result.type}:
            require(is_static(value) and size_of(value), "needs static shapes that are not empty")
            require_addressable(value)
            require(len(shape_of(value)) == rank, "its operands must have the result's rank")
        require(len(self.source) == count, f"needs a source for each of its {count} fragments")
        for name in _PER_AXIS:
            values = getattr(self, name)
            complete = values is None or len(values) == rank * count
            require(complete, f"needs {name} for {rank} axes of {count} fragments")
        require(self.strides is None or (ints_of(self.strides) == 1).all(), "strides must be 1")
        require((ints_of(self.sizes) > 0).all(), "sizes must be positive")
        used = np.unique(ints_of(self.operand)).tolist()
        require(used[0] >= 0 and used[-1] < len(self.inputs), "names an operand that it lacks")
        require(len(used) == len(self.inputs), "every operand must contribute a fragment")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.mode.data} ")
        printer.print_list(self.inputs, printer.print_operand)
        printer.print_string(f" {self.conflict.data} {self.coverage.data}")
        if self.index_map is not None:
            printer.print_string(" map ")
            printer.print_attribute(self.index_map)
        for name in ("operand", "source", *_PER_AXIS):
            if (stored := getattr(self, name)) is not None:
                printer.print_string(f" {name}")
                values = ints_of(stored)
                for row in self._by_axis(values) if name in _PER_AXIS else [values]:
                    printer.print_string(" ")
                    print_ints(printer, row)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        print_types(printer, self.operand_types)
        printer.print_string(" -> ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        properties: dict[str, Attribute] = {"mode": ModeAttr(parser.parse_str_enum(Mode))}
        names = parser.parse_comma_separated_list(
            Parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        properties["conflict"] = ConflictAttr(parser.parse_str_enum(Conflict))
        properties["coverage"] = CoverageAttr(parser.parse_str_enum(Coverage))
        if parser.parse_optional_keyword("map"):
            properties["index_map"] = StringAttr(parse_text(parser))
        while name := parser.parse_optional_keyword_in(("operand", "source", *_PER_AXIS)):
            rows = [parse_ints(parser)]
            while name in _PER_AXIS and parser.lexer.input.at(parser.pos) == "[":
                rows.append(parse_ints(parser))
            if name in properties or len(set(map(len, rows))) > 1:
                parser.raise_error(f"expected {name} once, with equally long lists")
            properties[name] = int_list(rows)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        inputs = parser.resolve_operands(names, parse_types(parser), position)
        parser.parse_punctuation("->")
        return cls.create(
            operands=inputs,
            result_types=[parser.parse_type()],
            properties=properties,
            attributes=attributes,
        )


class FoldIdentityAssembly(RewritePattern):
    """An assembly that moves nothing is its operand. A view stays, for what it says."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BlueprintOp, rewriter: PatternRewriter) -> None:
        same_type = op.inputs[0].type == op.result.type
        if op.mode.data == Mode.FRAGMENT_ASSEMBLY and same_type and op.keeps_its_operand():
            rewriter.replace(op, [], op.inputs)
