"""Matrix products: on crossbars where one side is constant, and else on the vector unit."""

from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.layers import matrix_product
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.ir.shapes import shape_of


def _matmul(build: PlanBuilder, _: onnx.MatMulOp, x: SSAValue, y: SSAValue) -> SSAValue:
    if len(shape_of(y)) == 1:
        y = build.reshape(y, (*shape_of(y), 1))
    return matrix_product(build, build.with_rank(x, 2), y)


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
    product = build.mul(matrix_product(build, x, y), alpha)
    return product if bias is None else build.add(product, bias)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {onnx.MatMulOp: _matmul, onnx.GemmOp: _gemm}
