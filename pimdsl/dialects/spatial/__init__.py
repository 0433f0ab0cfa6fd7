"""The `spat` dialect: a network as plans, as a graph of computes, and as a schedule."""

from typing import Any

from xdsl.ir import Dialect

from pimdsl.dialects.spatial.blueprint import (
    BlueprintOp,
    ConflictAttr,
    Coverage,
    CoverageAttr,
    Fragments,
    Mode,
    ModeAttr,
)
from pimdsl.dialects.spatial.collectives import (
    AllGatherOp,
    CoreIndexOp,
    NeighborsOp,
    ReduceScatterOp,
    ShareOp,
    UpdateHaloOp,
)
from pimdsl.dialects.spatial.communication import (
    ChannelReceiveOp,
    ChannelSendOp,
    DeferredCommunicationOp,
    DeferredSourceOp,
)
from pimdsl.dialects.spatial.computes import (
    GraphComputeBatchOp,
    GraphComputeOp,
    ScheduledComputeBatchOp,
    ScheduledComputeOp,
)
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS
from pimdsl.dialects.spatial.embeddings import EmbeddingPlanOp, LoadRowsOp
from pimdsl.dialects.spatial.integers import DropBytesOp, TableOp
from pimdsl.dialects.spatial.layouts import Layout, LayoutAttr
from pimdsl.dialects.spatial.mapping import Mapping, MappingAttr
from pimdsl.dialects.spatial.plans import (
    AddPlanOp,
    BiasAddPlanOp,
    Conv2DPlanOp,
    ElementwisePlanOp,
    FunctionAttr,
    GemmPlanOp,
    MatMulPlanOp,
    PoolPlanOp,
    ReducePlanOp,
    Reduction,
    ReductionAttr,
    ReluPlanOp,
    SoftmaxPlanOp,
)
from pimdsl.dialects.spatial.quantization import QuantizePlanOp, RequantizePlanOp, TablePlanOp
from pimdsl.dialects.spatial.rearranging import (
    ConcatPlanOp,
    GatherPlanOp,
    MaterializeLayoutOp,
    PadPlanOp,
    ReshapePlanOp,
    TransposePlanOp,
)
from pimdsl.dialects.spatial.rewriting import DefineGroupOp, GroupVmmOp, MatmulOp, WriteRowsOp
from pimdsl.dialects.spatial.work import (
    AtLeastOp,
    AtMostOp,
    BroadcastOp,
    ConcatOp,
    ExtractRowsOp,
    SoftmaxOp,
    TransposeOp,
    VAvgOp,
    VmmOp,
    VVDMulOp,
    WorkOp,
)
from pimdsl.dialects.spatial.yields import (
    BlockYieldOp,
    InParallelOp,
    ParallelInsertSliceOp,
    YieldOp,
)
from pimdsl.ir.windows import Window
from pimdsl.target.functions import Function

Spatial = Dialect(
    "spat",
    [
        BlueprintOp,
        DeferredSourceOp,
        DeferredCommunicationOp,
        ChannelSendOp,
        ChannelReceiveOp,
        GraphComputeOp,
        GraphComputeBatchOp,
        ScheduledComputeOp,
        ScheduledComputeBatchOp,
        YieldOp,
        BlockYieldOp,
        InParallelOp,
        ParallelInsertSliceOp,
        Conv2DPlanOp,
        PoolPlanOp,
        GemmPlanOp,
        MatMulPlanOp,
        ReluPlanOp,
        AddPlanOp,
        BiasAddPlanOp,
        ElementwisePlanOp,
        QuantizePlanOp,
        RequantizePlanOp,
        TablePlanOp,
        ReducePlanOp,
        SoftmaxPlanOp,
        MaterializeLayoutOp,
        TransposePlanOp,
        ReshapePlanOp,
        ConcatPlanOp,
        GatherPlanOp,
        EmbeddingPlanOp,
        PadPlanOp,
        VmmOp,
        MatmulOp,
        DefineGroupOp,
        WriteRowsOp,
        GroupVmmOp,
        *FUNCTION_OPS.values(),
        SoftmaxOp,
        AtMostOp,
        AtLeastOp,
        VVDMulOp,
        VAvgOp,
        TableOp,
        LoadRowsOp,
        DropBytesOp,
        BroadcastOp,
        TransposeOp,
        ConcatOp,
        ExtractRowsOp,
        AllGatherOp,
        ReduceScatterOp,
        UpdateHaloOp,
        CoreIndexOp,
        NeighborsOp,
        ShareOp,
    ],
    [ModeAttr, CoverageAttr, ConflictAttr, LayoutAttr, MappingAttr, ReductionAttr, FunctionAttr],
)

__all__ = [
    "AddPlanOp",
    "AllGatherOp",
    "AtLeastOp",
    "AtMostOp",
    "BiasAddPlanOp",
    "BlockYieldOp",
    "BlueprintOp",
    "BroadcastOp",
    "ChannelReceiveOp",
    "ChannelSendOp",
    "ConcatOp",
    "ConcatPlanOp",
    "ConflictAttr",
    "Conv2DPlanOp",
    "CoreIndexOp",
    "Coverage",
    "CoverageAttr",
    "DeferredCommunicationOp",
    "DeferredSourceOp",
    "DefineGroupOp",
    "DropBytesOp",
    "ElementwisePlanOp",
    "EmbeddingPlanOp",
    "ExtractRowsOp",
    "Fragments",
    "Function",
    "FunctionAttr",
    "GatherPlanOp",
    "GemmPlanOp",
    "GraphComputeBatchOp",
    "GraphComputeOp",
    "GroupVmmOp",
    "InParallelOp",
    "Layout",
    "LayoutAttr",
    "LoadRowsOp",
    "Mapping",
    "MappingAttr",
    "MatMulPlanOp",
    "MaterializeLayoutOp",
    "MatmulOp",
    "Mode",
    "ModeAttr",
    "NeighborsOp",
    "PadPlanOp",
    "ParallelInsertSliceOp",
    "PoolPlanOp",
    "QuantizePlanOp",
    "ReducePlanOp",
    "ReduceScatterOp",
    "Reduction",
    "ReductionAttr",
    "ReluPlanOp",
    "RequantizePlanOp",
    "ReshapePlanOp",
    "ScheduledComputeBatchOp",
    "ScheduledComputeOp",
    "ShareOp",
    "SoftmaxOp",
    "SoftmaxPlanOp",
    "Spatial",
    "TableOp",
    "TablePlanOp",
    "TransposeOp",
    "TransposePlanOp",
    "UpdateHaloOp",
    "VAvgOp",
    "VVDMulOp",
    "VmmOp",
    "Window",
    "WorkOp",
    "WriteRowsOp",
    "YieldOp",
]


_GENERATED = {op.__name__: op for op in FUNCTION_OPS.values()}
__all__ += list(_GENERATED)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    """The ops of elementwise functions, such as `VAddOp`, which are made from their table."""
    if name not in _GENERATED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _GENERATED[name]
