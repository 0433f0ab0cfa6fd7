"""The pass that puts all work into computes, and joins those that run on the same lanes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.control_flow import hoist_invariants, inline_control_flow
from pimdsl.building.graph import Groups
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import chip_of, entry_function
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_fuse_computes.fusion import fuse_computes
from pimdsl.transforms.spatial_fuse_computes.relays import RelayConstants
from pimdsl.transforms.spatial_fuse_computes.relu import FoldReluIntoVmm
from pimdsl.transforms.spatial_fuse_computes.reshapes import CancelReshapes
from pimdsl.transforms.spatial_fuse_computes.splats import PullInSplat
from pimdsl.transforms.spatial_fuse_computes.wrapping import CaptureMatrixInputs, WrapLooseOp


@dataclass(frozen=True)
class SpatialFuseComputesPass(ModulePass):
    """Wraps loose ops in computes, merges computes, and pulls cheap constants inside.

    Branches outside computes are inlined first, and loops whose steps differ are unrolled. From a
    loop that stays, all that is the same in every step moves out.

    Two computes merge if they have the same lanes and groups, each lane of the second reads exactly
    what the same lane of the first wrote, no cycle results, and a core's crossbars suffice. A ReLU
    that is then the only user of a product becomes a flag of its `vmm`. Where many groups need
    the same constants and loading is slow, a few of them load those and pass them on.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<4xf32> {
      %w = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
      %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
      %z = spat.tanh %y : tensor<4xf32>
      func.return %z : tensor<4xf32>
    }
    ```
    """

    name = "spatial-fuse-computes"

    @works_on("onnx", "graph")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        inline_control_flow(function)
        apply_patterns(function, [WrapLooseOp(), CaptureMatrixInputs()], repeat=False)
        erase_dead_ops(function)
        fuse_computes(function)
        apply_patterns(function, [splats := PullInSplat()], repeat=False)
        if splats.has_matched:  # one whose inputs were all splats has looked like a relay so far
            fuse_computes(function)
        relay = RelayConstants(Costs(chip_of(op)), Groups(function.body.block))
        for pattern in (relay, FoldReluIntoVmm(), CancelReshapes()):
            apply_patterns(function, [pattern], repeat=False)
        hoist_invariants(function)
        erase_dead_ops(function)
