"""The pass from plans to batches of lanes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, NoneAttr, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from pimdsl.analysis.loops import carried_by, layer_ops, yield_of
from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.graph import GraphEmitter, Groups
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import PortInfo, chip_of, entry_function, ports_of, set_ports
from pimdsl.dialects.spatial import BlueprintOp, Mode
from pimdsl.dialects.spatial.layouts import order_of, physical_shape
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import tensor_of
from pimdsl.transforms.lower_spatial_plans.embeddings import LowerEmbedding
from pimdsl.transforms.lower_spatial_plans.integers import (
    LowerRequantize,
    LowerTable,
    RefuseQuantize,
)
from pimdsl.transforms.lower_spatial_plans.lowering import as_logical, physical
from pimdsl.transforms.lower_spatial_plans.pointwise import LowerPointwise, LowerSoftmax
from pimdsl.transforms.lower_spatial_plans.products import LowerMatMul
from pimdsl.transforms.lower_spatial_plans.rearranging import (
    LowerConcat,
    LowerGather,
    LowerLayoutChange,
    LowerPad,
    LowerRenaming,
)
from pimdsl.transforms.lower_spatial_plans.records import record_layers
from pimdsl.transforms.lower_spatial_plans.reductions import LowerReduce
from pimdsl.transforms.lower_spatial_plans.windows import LowerPool, LowerProduct

_LOWERINGS = (
    LowerProduct,
    LowerPool,
    LowerPointwise,
    LowerRequantize,
    LowerTable,
    RefuseQuantize,
    LowerSoftmax,
    LowerReduce,
    LowerMatMul,
    LowerEmbedding,
    LowerRenaming,
    LowerConcat,
    LowerGather,
    LowerPad,
    LowerLayoutChange,
)


def _has_layout(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and not isinstance(value.type.encoding, NoneAttr)


@dataclass
class LowerView(RewritePattern):
    """Drops a blueprint that only says in which fragments a value exists."""

    groups: Groups

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BlueprintOp, rewriter: PatternRewriter) -> None:
        if op.mode.data == Mode.VIEW:
            graph = GraphEmitter(op, self.groups, None, rewriter)
            value = physical(graph, op.inputs[0], order_of(op.result))
            rewriter.replace(op, [], [as_logical(graph, value, op.result.type)])


def _ordered(port: PortInfo, value: SSAValue) -> PortInfo:
    return replace(port, order=order_of(value)) if _has_layout(value) else port


def _lower_signature(function: FuncOp, groups: Groups) -> None:
    """Gives arguments and results their physical shapes, and the ports their order."""
    block, (inputs, outputs) = function.body.block, ports_of(function)
    first, last = block.first_op, block.last_op
    assert first is not None and last is not None
    set_ports(
        function,
        list(map(_ordered, inputs, block.args)),
        list(map(_ordered, outputs, last.operands)),
    )
    _lower_types(block.args, first, groups)


def _lower_types(values: Sequence[SSAValue], before: Operation, groups: Groups) -> None:
    """Gives values their physical shapes. Their users see the types that they saw."""
    for value in filter(_has_layout, values):
        logical = value.type
        lowered = Rewriter.replace_value_with_new_type(
            value, tensor_of(physical_shape(logical), element_of(logical))
        )
        stand_in = as_logical(GraphEmitter(before, groups, None), lowered, logical)
        lowered.replace_uses_with_if(
            stand_in, lambda use, cast=stand_in.owner: use.operation is not cast
        )


def _lower_carried(loop: scf.ForOp, groups: Groups) -> None:
    first, following = loop.body.block.first_op, loop.next_op
    assert first is not None and following is not None
    _lower_types(carried_by(loop), first, groups)
    _lower_types(loop.results, following, groups)


def _lower_operands(op: Operation, groups: Groups) -> None:
    """For an op that hands tensors on: a loop, its yield, or the return."""
    graph = GraphEmitter(op, groups, None)
    op.operands = [physical(graph, x) if _has_layout(x) else x for x in op.operands]


@dataclass(frozen=True)
class LowerSpatialPlansPass(ModulePass):
    """Cuts each plan into batches of lanes, as its mapping says.

    Types become physical shapes, and the ports record the order of their axes. Plans that only
    rearrange become views. A chain of elementwise plans on the same lanes becomes one batch. The
    last tile of an axis may reach past the tensor, so that all lanes of a batch are equal; a slice
    then crops the result. The function's attribute `pim.layers` keeps each named layer's strategy
    and replicas, for reports.

    ```mlir
    func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
      %y = spat.relu_plan %x {mapping = #spat.mapping<"spread", replicas = 2, tile = 8>}
          : (tensor<4x8xf32>) -> tensor<4x8xf32>
      func.return %y : tensor<4x8xf32>
    }
    ```
    """

    name = "lower-spatial-plans"

    @works_on("onnx", "graph")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        groups = Groups(function.body.block)
        record_layers(function)
        _lower_signature(function, groups)
        ops = list(layer_ops(function.body.block))
        loops = [each for each in ops if isinstance(each, scf.ForOp)]
        for loop in loops:
            _lower_carried(loop, groups)
        patterns = [lowering(chip, groups) for lowering in _LOWERINGS]
        apply_patterns(function, [*patterns, LowerView(groups)], repeat=False)
        for each in (*loops, *map(yield_of, loops), ops[-1]):
            _lower_operands(each, groups)
        function.update_function_type()
        erase_dead_ops(function)
