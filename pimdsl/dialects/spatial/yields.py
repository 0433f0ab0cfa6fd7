"""The ops that end the body of a compute, and give its results."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType
from xdsl.dialects.utils import DynamicIndexList, split_dynamic_index_list
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_successor_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsTerminator, NoTerminator, Pure

from pimdsl.dialects.slice_rules import require_box_lists
from pimdsl.dialects.spatial.compute_base import ComputeOp, compute_around
from pimdsl.ir.elements import TENSOR, require_same_elements
from pimdsl.ir.executions import Index
from pimdsl.ir.shapes import require, shape_of
from pimdsl.ir.syntax import INT_LIST, int_list, segment_sizes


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

    traits = traits_def(IsTerminator(), Pure())

    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def __init__(self, *values: SSAValue):
        super().__init__(operands=[values])

    def verify_(self) -> None:
        _require_parent(self, "a compute that is no batch", lambda parent: not parent.BATCH)


@irdl_op_definition
class BlockYieldOp(IRDLOperation):
    """Ends a phase of a scheduled compute, and hands values to the next one.

    In the last phase it names no successor, and gives the results as `spat.yield` would.

    ```mlir
    %r = spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.relu %x : tensor<8xf32>
      spat.block_yield %y : tensor<8xf32> to ^second
    ^second(%z: tensor<8xf32>):
      %t = spat.tanh %z : tensor<8xf32>
      spat.block_yield %t : tensor<8xf32>
    }
    ```
    """

    name = "spat.block_yield"

    values = var_operand_def(TENSOR)
    successor = opt_successor_def()

    traits = traits_def(IsTerminator())

    assembly_format = "attr-dict ($values^ `:` type($values))? (`to` $successor^)?"

    def __init__(self, *values: SSAValue, successor: Block | None = None):
        super().__init__(operands=[values], successors=[successor])

    def verify_(self) -> None:
        _require_parent(self, "a scheduled compute", lambda parent: parent.SCHEDULED)
        following = self.parent and self.parent.next_block
        require(self.successor is following, "must name the next phase, and only the last has none")
        if following is not None:
            require(
                tuple(self.operand_types) == following.arg_types,
                "its values must match the next phase's arguments",
            )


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

    traits = traits_def(IsTerminator(), NoTerminator())

    assembly_format = "$body attr-dict"

    def __init__(self, body: Region):
        Operation.__init__(self, regions=[body])

    def verify_(self) -> None:
        _require_parent(self, "a batch", lambda parent: parent.BATCH)
        blocks = list(self.body.blocks)
        require(len(blocks) <= 1 and not any(b.args for b in blocks), "holds one plain block")
        for op in self.body.walk():
            require(
                isinstance(op, ParallelInsertSliceOp),
                f"holds only spat.parallel_insert_slice, not {op.name}",
            )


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
        Operation.__init__(
            self,
            operands=[source, dest, *dynamic_offsets, *dynamic_sizes],
            properties={
                "static_offsets": int_list(static_offsets),
                "static_sizes": int_list(static_sizes),
                "static_strides": int_list([1] * len(sizes)),
                **segment_sizes(1, 1, len(dynamic_offsets), len(dynamic_sizes), 0),
            },
        )

    def verify_(self) -> None:
        require_same_elements("its source and its destination", self.source, self.dest)
        require_box_lists(self, len(shape_of(self.dest)))
        require(set(self.static_strides.get_values()) <= {1}, "strides must be 1")
        compute = compute_around(self)
        require(
            compute is not None
            and compute.BATCH
            and (compute.SCHEDULED or isinstance(self.parent_op(), InParallelOp)),
            "must stand in spat.in_parallel, or anywhere in a scheduled batch",
        )


def _require_parent(op: Operation, what: str, suits: Callable[[ComputeOp], bool]) -> None:
    parent = op.parent_op()
    require(isinstance(parent, ComputeOp) and suits(parent), f"can only end {what}")
