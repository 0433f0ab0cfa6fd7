"""From linalg on tensors to plan ops."""

import warnings
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from pimdsl.analysis.calls import is_called
from pimdsl.analysis.stage_guard import works_on
from pimdsl.analysis.stages import holds_linalg
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import entry_function, ports_of, set_ports
from pimdsl.errors import PimNote
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.transforms.convert_linalg_to_spatial.conversion import Conversion
from pimdsl.transforms.convert_linalg_to_spatial.inlining import inline_calls
from pimdsl.transforms.convert_linalg_to_spatial.layers import PATTERNS
from pimdsl.transforms.convert_linalg_to_spatial.static_shapes import propagate_shapes
from pimdsl.transforms.convert_linalg_to_spatial.views import VIEWS

_ONE_ELEMENT = tensor_of([1])


@dataclass(frozen=True)
class ConvertLinalgToSpatialPass(ModulePass):
    """Turns linalg ops on static float32 tensors, and the `tensor` ops between them, into plans.

    It first inlines calls, carries static shapes forward and checks constant asserts. Products,
    convolutions, pools and reductions are found by their indexing maps and bodies, so an op may be
    named or a `generic`. What depends only on constants is computed, so constant operands become
    weights, and constant scales and shifts join the layer before them. Any other linalg op stays,
    with a note that says why.

    ```mlir
    func.func @main(%x: tensor<1x8xf32>) -> tensor<1x4xf32> {
      %w = arith.constant dense<0.5> : tensor<8x4xf32>
      %b = arith.constant dense<[[1.0, 2.0, 3.0, 4.0]]> : tensor<1x4xf32>
      %y = linalg.matmul ins(%x, %w : tensor<1x8xf32>, tensor<8x4xf32>)
          outs(%b : tensor<1x4xf32>) -> tensor<1x4xf32>
      func.return %y : tensor<1x4xf32>
    }
    ```
    """

    name = "convert-linalg-to-spatial"

    @works_on("onnx")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        if has_linalg := holds_linalg(function):
            inline_calls(function)
            propagate_shapes(function)
        conversion = Conversion(function)
        for refused, reason in conversion.refusals.items():
            is_view = refused.name in VIEWS and refused.parent_op() is function
            if refused.dialect_name() == "linalg" or (has_linalg and is_view):
                warnings.warn(f"{place_of(refused)} is not converted: {reason}", PimNote, 1)
        conversion.commit()
        erase_dead_ops(function)
        if conversion.drafts:
            apply_patterns(function, PATTERNS, repeat=False)
            erase_dead_ops(function)
        if not is_called(function):
            _give_ports_an_axis(function)


def _give_ports_an_axis(function: func.FuncOp) -> None:
    """Plans have no rank 0, so such arguments and results get one axis. Their ports keep none."""
    ending = function.get_return_op()
    if ending is None:
        return
    arguments = {argument: splats for argument in function.args if (splats := _splats(argument))}
    results = {
        index: value.owner.src
        for index, value in enumerate(ending.operands)
        if isinstance(value.owner, tensor.CollapseShapeOp) and not shape_of(value)
    }
    if not arguments and not results:
        return
    set_ports(function, *ports_of(function))
    for index, source in results.items():
        ending.operands[index] = source
    for argument, splats in arguments.items():
        wide = Rewriter.replace_value_with_new_type(argument, _ONE_ELEMENT)
        for splat in splats:
            Rewriter.replace_op(splat, [], [wide])
    function.update_function_type()
    erase_dead_ops(function)


def _splats(argument: SSAValue) -> list[Operation]:
    """The ops that give an argument of rank 0 one axis, if nothing else uses it."""
    readers = [use.operation for use in argument.uses]
    if not all(isinstance(op, tensor.ExtractOp) and not op.indices for op in readers):
        return []
    users = [use.operation for op in readers for use in op.results[0].uses]
    only = all(isinstance(op, tensor.SplatOp) and op.result.type == _ONE_ELEMENT for op in users)
    return users if only else []
