"""Filling a tensor with one value, by `pim` ops."""

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import SSAValue

from pimdsl.analysis.provenance import is_zero
from pimdsl.building.emitter import Emitter
from pimdsl.dialects import pim
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.ir.elements import element_of
from pimdsl.ir.executions import sizes_of
from pimdsl.ir.shapes import shape_of, tensor_of


def empty_like(emit: Emitter, value: SSAValue) -> SSAValue:
    """Of the very same type, even where a dynamic size is a constant."""
    dynamic = [size for size in sizes_of(value) if not isinstance(size, int)]
    return emit(tensor.EmptyOp.create(operands=dynamic, result_types=[value.type]))


def fill_like(emit: Emitter, number: float, like: SSAValue) -> DestinationOp:
    """The op that gives the filled tensor, which is left to insert.

    One instruction can repeat a byte. Any other number is loaded from the host, and then spread.
    """
    if is_zero(number):
        return pim.ZeroOp([], empty_like(emit, like))
    if pim.FillOp.can_write(number, like):
        return pim.FillOp([], empty_like(emit, like), (), {"value": IntegerAttr(int(number), i64)})
    ones = [1] * len(shape_of(like))
    constant = emit(pim.ConstantOp(np.full(ones, number), tensor_of(ones, element_of(like))))
    loaded = emit(pim.MemcpHostToCoreOp([constant], empty_like(emit, constant)))
    return pim.BroadcastOp([loaded], empty_like(emit, like))
