"""Computes: the work of one core, or of equal lanes, before and after scheduling."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IndexType,
    IntegerAttr,
    TensorType,
    f32,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList, split_dynamic_index_list
from xdsl.ir import Attribute, BlockArgument, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, NoTerminator, Pure

from pimdsl.dialects.executions import Frame, Index
from pimdsl.dialects.syntax import (
    INT_LIST,
    int_list,
    ints_of,
    parse_ints,
    parse_types,
    print_ints,
    print_types,
)

TENSOR = TensorType.constr(f32)


class ComputeOp(IRDLOperation):
    """What all four computes have in common.

    The body's arguments are the lane (in a batch), the weights, the inputs and the shared outputs.
    `placement` has a number for each lane: a group before scheduling, and a core after it.
    """

    BATCH: ClassVar[bool]
    PLACEMENT: ClassVar[str]

    weights = var_operand_def(TENSOR)
    inputs = var_operand_def(TENSOR)
    shared_outs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    lanes = opt_prop_def(IntegerAttr.constr(i64))
    placement = opt_prop_def(INT_LIST)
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
    ):
        super().__init__(
            operands=[weights, inputs, shared_outs],
            result_types=[result_types or [value.type for value in shared_outs]],
            regions=[body],
            properties={
                "lanes": None if lanes is None else IntegerAttr(lanes, i64),
                "placement": None if placement is None else int_list(placement),
            },
        )

    @property
    def lane_count(self) -> int:
        return 1 if self.lanes is None else self.lanes.value.data

    @property
    def arguments(self) -> tuple[BlockArgument, ...]:
        """The block argument of each operand."""
        return self.body.blocks[0].args[self.BATCH :]

    @property
    def lane(self) -> BlockArgument | None:
        return self.body.blocks[0].args[0] if self.BATCH else None

    @property
    def weight_args(self) -> tuple[BlockArgument, ...]:
        return self.arguments[: len(self.weights)]

    @property
    def input_args(self) -> tuple[BlockArgument, ...]:
        return self.arguments[len(self.weights) :][: len(self.inputs)]

    @property
    def shared_args(self) -> tuple[BlockArgument, ...]:
        return self.arguments[len(self.weights) + len(self.inputs) :]

    @property
    def places(self) -> list[int] | None:
        return None if self.placement is None else ints_of(self.placement).tolist()

    def frame(self) -> Frame:
        """The executions of the body's first block."""
        return Frame.of_lanes(self.body.blocks[0], self.lane, self.lane_count)

    def verify_(self) -> None:
        # The rules need every op that may stand in a body, and some of those name this class.
        from pimdsl.dialects.spatial.compute_rules import verify_compute

        verify_compute(self)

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
        if self.places is not None:
            printer.print_string(f" {self.PLACEMENT} ")
            print_ints(printer, self.places)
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
            lanes = parser.parse_integer()
        placement = parse_ints(parser) if parser.parse_optional_keyword(cls.PLACEMENT) else None
        weights = parse_bindings(Parser.Delimiter.SQUARE)
        inputs = parse_bindings(Parser.Delimiter.PAREN)
        has_shared = parser.parse_optional_keyword("shared_outs")
        shared = parse_bindings(Parser.Delimiter.PAREN) if has_shared else []
        types = parse_types(parser) if parser.parse_optional_punctuation("->") else []
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(
            weights,
            inputs,
            parser.parse_region(arguments),
            shared_outs=shared,
            result_types=types,
            lanes=lanes,
            placement=placement,
        )
        op.attributes.update(attributes.data if attributes else {})
        return op


class GraphOp(ComputeOp):
    """A compute before scheduling. Lanes of one group share a core and its crossbars."""

    PLACEMENT: ClassVar = "groups"

    traits = traits_def(Pure())


class ScheduledOp(ComputeOp):
    """All that one or more cores do. It exchanges data with others, so it is never dead code."""

    PLACEMENT: ClassVar = "cores"


@irdl_op_definition
class GraphComputeOp(GraphOp):
    """Work for one core, with constant `[weights]` for its crossbars and `(inputs)`.

    Computes that name the same group share a core. One that names none has a group of its own.

    ```mlir
    %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
    %r = spat.graph_compute [%w = %m : tensor<8x4xf32>] (%v = %a : tensor<8xf32>) -> tensor<4xf32> {
      %y = spat.vmm %v, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
      spat.yield %y : tensor<4xf32>
    }
    ```
    """

    name = "spat.graph_compute"

    BATCH: ClassVar = False


@irdl_op_definition
class GraphComputeBatchOp(GraphOp):
    """Equal, independent lanes, which write disjoint boxes of the shared outputs.

    A lane fetches only the boxes that it takes from an input with `tensor.extract_slice` at the top
    level of the body. For any other use, it needs the whole input.

    ```mlir
    %e = tensor.empty() : tensor<4x8xf32>
    %r = spat.graph_compute_batch %lane = 0 to 4 groups [0, 0, 1, 1] (%x = %a : tensor<4x8xf32>)
        shared_outs(%out = %e : tensor<4x8xf32>) {
      %row = tensor.extract_slice %x[%lane, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
      %y = spat.relu %row : tensor<8xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %y into %out[%lane, 0] [1, 8] [1, 1]
            : tensor<8xf32> into tensor<4x8xf32>
      }
    }
    ```
    """

    name = "spat.graph_compute_batch"

    BATCH: ClassVar = True


@irdl_op_definition
class ScheduledComputeOp(ScheduledOp):
    """All that one core does. Its inputs are the function's arguments and constants.

    ```mlir
    %r = spat.scheduled_compute cores [3] (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.relu %x : tensor<8xf32>
      spat.yield %y : tensor<8xf32>
    }
    ```
    """

    name = "spat.scheduled_compute"

    BATCH: ClassVar = False


@irdl_op_definition
class ScheduledComputeBatchOp(ScheduledOp):
    """All that several cores do, a lane each.

    A `parallel_insert_slice` may stand anywhere in the body, so that a core can hand over each part
    of a result as soon as it has it.

    ```mlir
    %e = tensor.empty() : tensor<2x8xf32>
    %r = spat.scheduled_compute_batch %lane = 0 to 2 cores [4, 5] (%x = %a : tensor<2x8xf32>)
        shared_outs(%out = %e : tensor<2x8xf32>) {
      %row = tensor.extract_slice %x[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
      %y = spat.relu %row : tensor<8xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %y into %out[%lane, 0] [1, 8] [1, 1]
            : tensor<8xf32> into tensor<2x8xf32>
      }
    }
    ```
    """

    name = "spat.scheduled_compute_batch"

    BATCH: ClassVar = True


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a compute that is no batch, and gives its results.

    ```mlir
    %r = spat.graph_compute (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.tanh %x : tensor<8xf32>
      spat.yield %y : tensor<8xf32>
    }
    ```
    """

    name = "spat.yield"

    values = var_operand_def(TENSOR)

    traits = traits_def(IsTerminator(), HasParent(GraphComputeOp, ScheduledComputeOp), Pure())

    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def __init__(self, *values: SSAValue):
        super().__init__(operands=[values])


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends a batch, and holds the `parallel_insert_slice` ops that give its results.

    ```mlir
    spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1] {
      spat.in_parallel {
      }
    }
    ```
    """

    name = "spat.in_parallel"

    body = region_def()

    traits = lazy_traits_def(
        lambda: (
            IsTerminator(),
            NoTerminator(),
            HasParent(GraphComputeBatchOp, ScheduledComputeBatchOp),
        )
    )

    assembly_format = "$body attr-dict"

    def __init__(self, body: Region):
        super().__init__(regions=[body])


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """A lane's box of one shared output.

    ```mlir
    %e = tensor.empty() : tensor<16xf32>
    %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
        shared_outs(%out = %e : tensor<16xf32>) {
      %at = affine.apply affine_map<(d0) -> (d0 * 8)> (%lane)
      spat.in_parallel {
        spat.parallel_insert_slice %x into %out[%at] [8] [1] : tensor<8xf32> into tensor<16xf32>
      }
    }
    ```
    """

    name = "spat.parallel_insert_slice"

    source = operand_def(TENSOR)
    dest = operand_def(TENSOR)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(INT_LIST)
    static_sizes = prop_def(INT_LIST)
    static_strides = prop_def(INT_LIST)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$source `into` $dest `` custom<DynamicIndexList>($offsets, $static_offsets)"
        " custom<DynamicIndexList>($sizes, $static_sizes)"
        " custom<DynamicIndexList>($strides, $static_strides)"
        " attr-dict `:` type($source) `into` type($dest)"
    )

    custom_directives = (DynamicIndexList,)

    def __init__(
        self, source: SSAValue, dest: SSAValue, offsets: Sequence[Index], sizes: Sequence[Index]
    ):
        static_offsets, dynamic_offsets = split_dynamic_index_list(offsets, DYNAMIC_INDEX)
        static_sizes, dynamic_sizes = split_dynamic_index_list(sizes, DYNAMIC_INDEX)
        super().__init__(
            operands=[source, dest, dynamic_offsets, dynamic_sizes, []],
            properties={
                "static_offsets": int_list(static_offsets),
                "static_sizes": int_list(static_sizes),
                "static_strides": int_list([1] * len(sizes)),
            },
        )
