"""From the `graph` stage back to upstream dialects."""

from dataclasses import dataclass

from xdsl.builder import Builder, ImplicitBuilder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import LAYER, IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import inverse, permuted, shape_of, tensor_of
from pimdsl.transforms.convert_spatial_to_linalg import structure, work
from pimdsl.transforms.convert_spatial_to_linalg.upstream import reshaped, transposed

_WRONG_STAGE = "only the graph stage converts to linalg; use --emit graph"


@dataclass(frozen=True)
class ConvertSpatialToLinalgPass(ModulePass):
    """Turns the `graph` stage into linalg, tensor, scf, arith and math, for other back ends.

    A compute is inlined, and a batch becomes a loop over its lanes. The function gets back the
    logical shapes of its ports, and loses every attribute of ours. An `affine.apply` stays.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<4xf32> {
      %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
      %r = spat.graph_compute [%w = %m : tensor<8x4xf32>] (%v = %x : tensor<8xf32>)
          -> tensor<4xf32> {
        %y = spat.vmm %v, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
        spat.yield %y : tensor<4xf32>
      }
      func.return %r : tensor<4xf32>
    }
    ```
    """

    name = "convert-spatial-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        for each in function.walk():  # first, so that IR of another stage stays as it is
            if isinstance(each, PlanOp | ScheduledOp | CoreBase) or each.dialect_name() == "onnx":
                raise IRError(each, _WRONG_STAGE)
        apply_patterns(function, [*structure.PATTERNS, *work.PATTERNS], repeat=False)
        for each in function.walk():
            if each.dialect_name() in ("onnx", "spat", "pim"):
                raise IRError(each, _WRONG_STAGE)
        _restore_ports(function)
        erase_dead_ops(function)
        for each in (op, *function.walk()):
            for name in list(each.attributes):
                if name == LAYER or name.startswith(("pim.", "spat.")):
                    del each.attributes[name]


def _restore_ports(function: FuncOp) -> None:
    inputs, outputs = ports_of(function)
    for port, argument in zip(inputs, function.args, strict=True):
        uses = list(argument.uses)
        logical = Rewriter.replace_value_with_new_type(
            argument, tensor_of(port.shape, element_of(argument))
        )
        with ImplicitBuilder(Builder(InsertPoint.at_start(function.body.block))):
            physical = reshaped(transposed(logical, port.order), shape_of(argument))
        for use in uses:
            use.operation.operands[use.index] = physical
    ending = function.get_return_op()
    assert ending is not None
    with ImplicitBuilder(Builder(InsertPoint.before(ending))):
        ending.operands = [
            transposed(reshaped(value, permuted(port.shape, port.order)), inverse(port.order))
            for port, value in zip(outputs, ending.operands, strict=True)
        ]
    function.update_function_type()
