"""The `tensor` ops that stand between linalg ops."""

from math import prod

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import Operation

from pimdsl.ir.executions import box_of
from pimdsl.ir.shapes import Shape, shape_of, size_of
from pimdsl.transforms.convert_linalg_to_spatial.builder import Value, expect, extent
from pimdsl.transforms.convert_linalg_to_spatial.operands import Builder


def convert_reshape(builder: Builder, op: Operation) -> list[Value]:
    source, result = builder.whole(op.operands[0]), op.results[0]
    expect(prod(extent(source)) == size_of(result), "it changes the number of elements")
    return [builder.reshape(source, shape_of(result))]


def convert_splat(builder: Builder, op: tensor.SplatOp) -> list[Value]:
    return [builder.reshape(builder.read(op.input), [1] * len(shape_of(op.result)))]


def convert_concat(builder: Builder, op: tensor.ConcatOp) -> list[Value]:
    return [builder.concat([builder.whole(value) for value in op.inputs], op.dim.value.data)]


def convert_slice(builder: Builder, op: tensor.ExtractSliceOp) -> list[Value]:
    value = builder.whole(op.source)
    for axis, box in enumerate(zip(*box_of(op), strict=True)):
        numbers = [index for index in box if isinstance(index, int)]
        expect(len(numbers) == len(box), "its box must be static")
        offset, size, stride = numbers
        indices = [offset + step * stride for step in range(size)]
        expect(all(0 <= index < extent(value)[axis] for index in indices), "it is out of bounds")
        value = builder.take(value, axis, indices)
    expect(prod(extent(value)) == size_of(op.result), "its box does not match its result")
    return [builder.reshape(value, shape_of(op.result))]


def convert_pad(builder: Builder, op: tensor.PadOp) -> list[Value]:
    return [builder.pad(builder.whole(op.source), *padding_of(builder, op))]


def padding_of(builder: Builder, op: tensor.PadOp) -> tuple[Shape, Shape, float]:
    """The low pads, the high pads and the value."""
    low, high = op.static_low.get_values(), op.static_high.get_values()
    expect(low and min(low + high) >= 0, "its pads must be static, and not negative")
    ending = op.region.block.last_op
    assert ending is not None
    fill = builder.read(ending.operands[0])
    assert isinstance(fill, np.ndarray)
    return low, high, fill.item()
