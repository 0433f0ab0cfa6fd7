"""The range of an input whose elements index a table, so that the host can refuse any other.

An input gets one only if it holds for all its elements that are used. Any other index is held to
its table on the chip, where an error cannot name the input.
"""

from dataclasses import replace

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.pim.embeddings import MOST_ROWS
from pimdsl.dialects.pim.module import ports_of, set_ports
from pimdsl.frontend.source import Array, is_float
from pimdsl.interpreters.onnx import evaluate
from pimdsl.ir.shapes import shape_of, size_of

_MOVING = (
    *(onnx.ReshapeOp, onnx.FlattenOp, onnx.TransposeOp, onnx.ConcatOp),
    *(onnx.SliceOp, onnx.GatherOp, onnx.ExpandOp, onnx.TileOp),
)
_ELSEWHERE = -1
"""In place of an element's number, where it is not of the input that is followed."""


def set_index_ranges(function: FuncOp) -> None:
    if not any(isinstance(op, onnx.EmbeddingOp) for op in function.body.ops):
        return
    inputs, outputs = ports_of(function)
    for index, (port, argument) in enumerate(zip(inputs, function.args, strict=True)):
        if is_float(port.dtype) or size_of(argument) > MOST_ROWS:
            continue
        rows = np.unique(_fewest_rows(function, argument))
        if len(rows) == 1 and np.isfinite(rows[0]):
            held, count = np.iinfo(port.dtype), int(rows[0])
            limits = max(-count, int(held.min)), min(count - 1, int(held.max))
            inputs[index] = replace(port, range=limits)
    set_ports(function, inputs, outputs)


def _fewest_rows(function: FuncOp, argument: SSAValue) -> Array:
    """For each element of an input that is used, the rows of the shortest table that it indexes."""
    rows = np.full(size_of(argument), np.inf)
    is_used = np.zeros(len(rows), bool)
    numbers = {argument: np.arange(len(rows), dtype=np.float32).reshape(shape_of(argument))}
    for op in function.body.ops:
        if isinstance(op, _MOVING) and any(each in numbers for each in op.inputs):
            operands = [numbers.get(x, np.broadcast_to(_ELSEWHERE, shape_of(x))) for x in op.inputs]
            numbers[op.result] = evaluate(op, operands)
            continue
        read = (operand for inner in op.walk() for operand in inner.operands)  # in a loop too
        for operand in filter(numbers.__contains__, read):
            elements = numbers[operand][numbers[operand] != _ELSEWHERE].astype(np.intp)
            is_used[elements] = True
            if isinstance(op, onnx.EmbeddingOp) and operand is op.inputs[1]:
                np.minimum.at(rows, elements, op.rows)
    return rows[is_used]
