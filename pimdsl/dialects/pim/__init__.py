"""The `pim` dialect: the programs of the cores, one op for each instruction."""

from typing import Any

from xdsl.ir import Dialect

from pimdsl.dialects.pim.arithmetic import (
    VAvgOp,
    VDropOp,
    VLutOp,
    VmmOp,
    VRslOp,
    VRsuOp,
    VSoftmaxOp,
    VVDMulOp,
)
from pimdsl.dialects.pim.bufferizable import Bufferizable, Usage
from pimdsl.dialects.pim.constants import (
    ConstantOp,
    ExternalAttr,
    IntegersAttr,
    LookupOp,
    ValuesAttr,
)
from pimdsl.dialects.pim.cores import CoreBatchOp, CoreOp, HaltOp, Space
from pimdsl.dialects.pim.elementwise import FUNCTION_OPS
from pimdsl.dialects.pim.embeddings import LoadRowOp
from pimdsl.dialects.pim.module import PortAttr
from pimdsl.dialects.pim.movement import (
    BroadcastOp,
    ConcatOp,
    FillOp,
    MemcpCoreToHostOp,
    MemcpHostToCoreOp,
    MemcpOp,
    ReceiveOp,
    SendOp,
    TransposeOp,
    VMvOp,
    ZeroOp,
)
from pimdsl.dialects.pim.rewriting import XDefOp, XMulOp, XWrOp
from pimdsl.dialects.pim.spilling import SpillAreaOp
from pimdsl.dialects.pim.target import TargetAttr

PIM = Dialect(
    "pim",
    [
        VmmOp,
        XDefOp,
        XWrOp,
        XMulOp,
        *FUNCTION_OPS.values(),
        VSoftmaxOp,
        VRsuOp,
        VRslOp,
        VVDMulOp,
        VAvgOp,
        VLutOp,
        VDropOp,
        ConstantOp,
        LookupOp,
        CoreOp,
        CoreBatchOp,
        HaltOp,
        MemcpOp,
        MemcpHostToCoreOp,
        MemcpCoreToHostOp,
        LoadRowOp,
        SpillAreaOp,
        VMvOp,
        ZeroOp,
        FillOp,
        BroadcastOp,
        TransposeOp,
        ConcatOp,
        SendOp,
        ReceiveOp,
    ],
    [ValuesAttr, IntegersAttr, ExternalAttr, PortAttr, TargetAttr],
)

__all__ = [
    "PIM",
    "BroadcastOp",
    "Bufferizable",
    "ConcatOp",
    "ConstantOp",
    "CoreBatchOp",
    "CoreOp",
    "ExternalAttr",
    "FillOp",
    "HaltOp",
    "IntegersAttr",
    "LoadRowOp",
    "LookupOp",
    "MemcpCoreToHostOp",
    "MemcpHostToCoreOp",
    "MemcpOp",
    "PortAttr",
    "ReceiveOp",
    "SendOp",
    "Space",
    "SpillAreaOp",
    "TargetAttr",
    "TransposeOp",
    "Usage",
    "VAvgOp",
    "VDropOp",
    "VLutOp",
    "VMvOp",
    "VRslOp",
    "VRsuOp",
    "VSoftmaxOp",
    "VVDMulOp",
    "ValuesAttr",
    "VmmOp",
    "XDefOp",
    "XMulOp",
    "XWrOp",
    "ZeroOp",
]


_GENERATED = {op.__name__: op for op in FUNCTION_OPS.values()}
__all__ += list(_GENERATED)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    """The ops of elementwise functions, such as `VVAddOp`, which are made from their table."""
    if name not in _GENERATED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _GENERATED[name]
