"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point.

Everything is named by its import path and loaded on first use, so that installing pimdsl does not
slow down a tool that never asks for it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe


def _lazy(path: str) -> Callable[[], Any]:
    module, name = path.split(":")
    return lambda: getattr(import_module(f"pimdsl.{module}"), name)


def _pass(name: str, class_name: str) -> tuple[str, Callable[[], Any]]:
    return name, _lazy(f"transforms.{name.replace('-', '_')}:{class_name}")


UNIVERSE = Universe(
    all_dialects={
        "onnx": _lazy("dialects.onnx:ONNX"),
        "spat": _lazy("dialects.spatial:Spatial"),
        "pim": _lazy("dialects.pim:PIM"),
    },
    all_frontends={"onnx": _lazy("frontend.xdsl_frontend:OnnxFrontend")},
    all_passes=dict(
        [
            _pass("onnx-simplify", "OnnxSimplifyPass"),
            _pass("convert-onnx-to-spatial", "ConvertOnnxToSpatialPass"),
            _pass("convert-linalg-to-spatial", "ConvertLinalgToSpatialPass"),
            _pass("convert-shard-to-spatial", "ConvertShardToSpatialPass"),
            _pass("convert-spatial-to-linalg", "ConvertSpatialToLinalgPass"),
            _pass("pim-outline-kernels", "PimOutlineKernelsPass"),
            _pass("spatial-quantize", "SpatialQuantizePass"),
            _pass("spatial-layout-planning", "SpatialLayoutPlanningPass"),
            _pass("spatial-combine-layouts", "SpatialCombineLayoutsPass"),
            _pass("spatial-plan-resources", "SpatialPlanResourcesPass"),
            _pass("lower-spatial-plans", "LowerSpatialPlansPass"),
            _pass("spatial-fuse-computes", "SpatialFuseComputesPass"),
            _pass("pim-merge-compute-nodes", "PimMergeComputeNodesPass"),
            _pass("spatial-realize-communication", "SpatialRealizeCommunicationPass"),
            _pass("lower-spatial-collectives", "LowerSpatialCollectivesPass"),
            _pass("lower-spatial-blueprints", "LowerSpatialBlueprintsPass"),
            _pass("convert-spatial-to-pim", "ConvertSpatialToPimPass"),
            _pass("bufferize-pim", "BufferizePimPass"),
            _pass("pim-fold-host-constants", "PimFoldHostConstantsPass"),
            _pass("pim-coalesce-memory", "PimCoalesceMemoryPass"),
            _pass("pim-verify", "PimVerifyPass"),
            _pass("pim-set-target", "PimSetTargetPass"),
            _pass("pim-load-weights", "PimLoadWeightsPass"),
            _pass("pim-store-weights", "PimStoreWeightsPass"),
            ("onnx-to-pim", _lazy("transforms.pipeline:OnnxToPimPass")),
        ]
    ),
    all_targets={"pim-asm": _lazy("tools.assembly_target:AssemblyTarget")},
)
