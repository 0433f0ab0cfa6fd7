"""Removes changes of layout."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects.pim.module import entry_function
from pimdsl.transforms.spatial_combine_layouts.graph import LayoutGraph
from pimdsl.transforms.spatial_combine_layouts.producers import recompute_producers
from pimdsl.transforms.spatial_combine_layouts.search import improve
from pimdsl.transforms.spatial_combine_layouts.transposes import merge_transposes
from pimdsl.transforms.spatial_combine_layouts.writing import write_layouts
from pimdsl.transforms.spatial_layout_planning import plan_layouts


@dataclass(frozen=True)
class SpatialCombineLayoutsPass(ModulePass):
    """Removes changes of layout, or moves them to where they cost least.

    It cancels and merges them; moves them through every op that works in any layout, out of loops
    and out of both branches of an `scf.if`; recomputes cheap producers in the wanted layout; and
    folds them into constants, weights, and the order of the function's arguments and results. A
    change moves only when the total cost falls. Every plan op suits its layouts afterwards.

    ```mlir
    func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
      %0 = spat.materialize_layout %x : tensor<4x8xf32> to tensor<4x8xf32, #spat.layout<[1, 0]>>
      %1 = spat.relu_plan %0
          : (tensor<4x8xf32, #spat.layout<[1, 0]>>) -> tensor<4x8xf32, #spat.layout<[1, 0]>>
      %2 = spat.materialize_layout %1 : tensor<4x8xf32, #spat.layout<[1, 0]>> to tensor<4x8xf32>
      %3 = spat.add_plan %2, %x : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
      func.return %3 : tensor<4x8xf32>
    }
    ```
    """

    name = "spatial-combine-layouts"

    @works_on("onnx", "graph")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        erase_dead_ops(function)
        plan_layouts(function)
        changed = True
        while changed:
            graph = LayoutGraph(function)
            changed = improve(graph)
            write_layouts(graph)
            changed |= merge_transposes(function)
            changed |= recompute_producers(function)
            erase_dead_ops(function)
