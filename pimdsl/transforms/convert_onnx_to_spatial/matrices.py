"""Matrix products: on crossbars where one side is constant, and else on the vector unit."""

from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.base import broadcast
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.ir.shapes import inverse, permuted, shape_of
from pimdsl.transforms.convert_onnx_to_spatial.builder import Lowering, PlanBuilder, weight_of


def _by_each_matrix(build: PlanBuilder, x: SSAValue, weight: SSAValue) -> SSAValue:
    """A batch of constant matrices is the groups of a 1x1 convolution."""
    rank = max(len(shape_of(x)), len(shape_of(weight)))
    x, matrices = build.with_rank(x, rank), np.array(weight_of(weight), ndmin=rank, copy=None)
    batch = broadcast(shape_of(x)[:-2], matrices.shape[:-2])
    rows, (depth, width) = shape_of(x)[-2], matrices.shape[-2:]
    own = [axis for axis in range(rank - 2) if matrices.shape[axis] > 1]
    shared = [axis for axis in range(rank - 2) if axis not in own]
    groups, order = prod(permuted(batch, own)), (*own, rank - 1, *shared, rank - 2)
    full, result = (*batch, rows, depth), (*batch, rows, width)
    image_shape = (1, groups * depth, prod(batch) // groups, rows)
    image = build.shuffle(build.expand(x, full), full, order, image_shape)
    kernels = build.reshape(matrices.swapaxes(-1, -2), (groups * width, depth, 1, 1))
    product = build.plan(spat.Conv2DPlanOp(image, kernels, None, spat.Window((1, 1)), groups))
    return build.shuffle(product, permuted(result, order), inverse(order), result)


def _product(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Both sides have at least rank 2."""
    if is_constant(y) and prod(shape_of(y)[:-2]) == 1:
        return build.plan(spat.GemmPlanOp(x, build.reshape(y, shape_of(y)[-2:])))
    if is_constant(y):
        return _by_each_matrix(build, x, y)
    if is_constant(x):
        swap = build.swap_last_axes
        return swap(_product(build, swap(y), swap(x)))
    rank = max(len(shape_of(x)), len(shape_of(y)))
    columns = build.swap_last_axes(build.with_rank(y, rank))
    return build.plan(spat.MatMulPlanOp(build.with_rank(x, rank), columns))


def _matmul(build: PlanBuilder, _: onnx.MatMulOp, x: SSAValue, y: SSAValue) -> SSAValue:
    if len(shape_of(y)) == 1:
        y = build.reshape(y, (*shape_of(y), 1))
    return _product(build, build.with_rank(x, 2), y)


def _gemm(
    build: PlanBuilder, op: onnx.GemmOp, x: SSAValue, y: SSAValue, bias: SSAValue | None = None
) -> SSAValue:
    alpha, beta = op.alpha.value.data, op.beta.value.data
    x = build.swap_last_axes(x) if op.transA.value.data else x
    y = build.swap_last_axes(y) if op.transB.value.data else y
    bias = None if bias is None or beta == 0 else build.mul(bias, beta)
    if is_constant(y):
        y, alpha = build.mul(y, alpha), 1
        offsets = None if bias is None else constant_array(bias)
        if offsets is not None and prod(offsets.shape[:-1]) == 1:
            row = build.value(np.broadcast_to(offsets.ravel(), shape_of(y)[1]))
            return build.plan(spat.GemmPlanOp(x, y, row))
    product = build.mul(_product(build, x, y), alpha)
    return product if bias is None else build.add(product, bias)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {onnx.MatMulOp: _matmul, onnx.GemmOp: _gemm}
