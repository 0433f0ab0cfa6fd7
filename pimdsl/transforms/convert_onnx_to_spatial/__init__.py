"""Decomposes `onnx` ops into the small core of plan ops."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects import onnx, pim
from pimdsl.dialects.pim.module import entry_function, options_of, ports_of, set_ports
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import require, shape_of, size_of, tensor_of
from pimdsl.transforms.convert_onnx_to_spatial import (
    elementwise,
    logic,
    matrices,
    quantization,
    rearranging,
    reductions,
    windows,
)
from pimdsl.transforms.convert_onnx_to_spatial.dynamic import make_static
from pimdsl.transforms.onnx_simplify.affine import ExpandBatchNorm
from pimdsl.transforms.onnx_simplify.constants import FoldConstants, replace

LONGEST_AXIS = 1 << 24
"""A gather lists an index for each element of an axis."""

_LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = (
    elementwise.LOWERINGS
    | logic.LOWERINGS
    | matrices.LOWERINGS
    | quantization.LOWERINGS
    | rearranging.LOWERINGS
    | reductions.LOWERINGS
    | windows.LOWERINGS
)


class LowerConstant(RewritePattern):
    """The new constant shares the bytes of the old one."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.ConstantOp, rewriter: PatternRewriter) -> None:
        result_type = tensor_of(shape_of(op.result) or (1,))
        constant = pim.ConstantOp.create(properties=dict(op.properties), result_types=[result_type])
        rewriter.replace(op, constant)
        op.properties.clear()  # Else its bytes outlive the new constant.


class LowerOp(RewritePattern):
    """An op becomes the plans that its lowering builds."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.OnnxOp, rewriter: PatternRewriter) -> None:
        if type(op) not in _LOWERINGS:
            return
        build, shape = PlanBuilder(op, rewriter), shape_of(op.result) or (1,)
        try:
            require(all(map(size_of, (*op.inputs, op.result))), "empty tensors are not supported")
            require(max(shape) <= LONGEST_AXIS, f"an axis is past the limit of {LONGEST_AXIS:,}")
            result = build.reshape(_LOWERINGS[type(op)](build, op, *op.inputs), shape)
        except VerifyException as error:
            raise IRError(op, str(error)) from None
        replace(op, result, rewriter)


def _widen_scalar_arguments(function: FuncOp) -> None:
    for argument in function.args:
        if argument.type == tensor_of(()):
            Rewriter.replace_value_with_new_type(argument, tensor_of((1,)))


@dataclass(frozen=True)
class ConvertOnnxToSpatialPass(ModulePass):
    """Decomposes every `onnx` op into plan ops with dense layouts.

    Windows of any rank become 2-D ones, ops that move elements become gathers, pads, transposes
    and reshapes, and the rest becomes elementwise plans and reductions. Functions that need an
    extension instruction are used only where the base set cannot do the job. Scalars get the shape
    [1], in the function's signature too; its ports keep their true shapes.

    For integer values, each of the model's own quantisers becomes one `spat.quantize_plan`, and
    those that find their scale at run time are taken out.

    ```mlir
    func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
      %y = onnx.HardSwish %x : (tensor<2x4xf32>) -> tensor<2x4xf32>
      func.return %y : tensor<2x4xf32>
    }
    ```
    """

    name = "convert-onnx-to-spatial"

    @np.errstate(all="ignore")  # Constants may hold NaN or overflow, as values at run time may.
    @works_on("onnx")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        dialects = {each.dialect_name() for each in function.walk()} - {"func"}
        if dialects and onnx.ONNX.name not in dialects:
            return
        ports, signature = ports_of(function), function.function_type
        erase_dead_ops(function)
        if options_of(op).values == "integer":
            make_static(function)
        apply_patterns(function, [FoldConstants(), ExpandBatchNorm()], repeat=False)
        _widen_scalar_arguments(function)
        apply_patterns(function, [LowerConstant(), LowerOp()], repeat=False)
        erase_dead_ops(function)
        function.update_function_type()
        if function.function_type != signature:
            set_ports(function, *ports)
