"""Folds constants, and merges ops into their neighbours, within the `onnx` dialect."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import entry_function
from pimdsl.transforms.onnx_simplify.affine import ExpandBatchNorm, FoldScaleAndShift
from pimdsl.transforms.onnx_simplify.constants import FoldConstants
from pimdsl.transforms.onnx_simplify.loops import DropUnusedCollector
from pimdsl.transforms.onnx_simplify.rearranging import (
    DropIdentity,
    FoldPadIntoConv,
    MergeReshapes,
    MergeTransposes,
)


@dataclass(frozen=True)
class OnnxSimplifyPass(ModulePass):
    """Folds constants, batch norms and other constant scales and shifts into the weights.

    A batch norm, or an Add, Sub, Mul or Div by a constant for each channel, becomes part of the
    convolution or matrix product before it. Any other batch norm becomes a Mul and an Add. Padding
    with zeros joins the convolution after it, chains of reshapes or transposes merge, and ops that
    change nothing go. So does a sequence that a loop collects, if nothing uses it.

    ```mlir
    func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %w = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
      %s = onnx.Constant #pim.values<[10.0, 100.0]> : tensor<2xf32>
      %y = onnx.MatMul %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
      %z = onnx.Mul %y, %s : (tensor<1x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
      func.return %z : tensor<1x2xf32>
    }
    ```
    """

    name = "onnx-simplify"

    @np.errstate(all="ignore")  # Constants may hold NaN or overflow, as values at run time may.
    @works_on("onnx")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        erase_dead_ops(function)
        patterns = [
            FoldConstants(),
            DropIdentity(),
            MergeReshapes(),
            MergeTransposes(),
            FoldPadIntoConv(),
            FoldScaleAndShift(),
            DropUnusedCollector(),
        ]
        apply_patterns(function, patterns)
        apply_patterns(function, [ExpandBatchNorm()], repeat=False)
        erase_dead_ops(function)
