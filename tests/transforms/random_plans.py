"""Seeded random functions of plan ops, in random layouts."""

from math import prod

import numpy as np
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp, i1
from xdsl.ir import Block, Region
from xdsl.rewriter import Rewriter

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import ConstantOp
from pimdsl.dialects.pim.module import ports_of
from pimdsl.dialects.spatial.layouts import order_of, with_order
from pimdsl.ir.shapes import shape_of, size_of, tensor_of

KINDS = (
    "conv", "pool", "gemm", "flatten", "unflatten", "matmul", "softmax", "relu", "add", "broadcast",
    "reduce", "concat", "gather", "pad", "transpose", "reshape", "materialize",
)  # fmt: skip
LARGEST = 1000


class RandomPlans:
    def __init__(self, seed, kinds=(*KINDS, "loop", "branch")):
        self.rng, self.kinds = np.random.default_rng(seed), kinds
        shape = (self.pick([1, 2]), self.pick([1, 4, 18]), self.pick([2, 3]), self.pick([1, 4]))
        self.block = Block(arg_types=[with_order(tensor_of(shape), self.order(4)) for _ in "xy"])
        self.values = list(self.block.args)

    def module(self, count):
        self.grow(count)
        results = [value for value in self.values[2:] if not value.uses] or self.values[-1:]
        self.block.add_op(func.ReturnOp(*results))
        signature = (self.block.arg_types, [value.type for value in results])
        return ModuleOp([func.FuncOp("main", signature, Region(self.block))])

    def inputs(self, module):
        ports, _ = ports_of(module.ops.first)
        return {port.name: self.rng.normal(size=port.shape).astype(np.float32) for port in ports}

    def grow(self, count):
        for _ in range(count):
            recent = [value for value in self.values if size_of(value) <= LARGEST][-3:]
            if (value := getattr(self, self.pick(self.kinds))(self.pick(recent))) is not None:
                self.values.append(value)

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def order(self, rank):
        return tuple(self.rng.permutation(rank).tolist())

    def axis(self, x):
        return self.pick(range(len(shape_of(x))))

    def like(self, x):
        return self.pick([value for value in self.values if shape_of(value) == shape_of(x)])

    def emit(self, op):
        self.block.add_op(op)
        if self.rng.random() < 0.7:
            return op.result
        new_type = with_order(op.result, self.order(len(shape_of(op.result))))
        return Rewriter.replace_value_with_new_type(op.result, new_type)

    def constant(self, *shape):
        return self.emit(ConstantOp(self.rng.normal(size=shape) / np.sqrt(prod(shape))))

    def conv(self, x):
        if len(shape_of(x)) != 4:
            return None
        weight = self.constant(shape_of(x)[1], shape_of(x)[1], 1, 1)
        return self.emit(spat.Conv2DPlanOp(x, weight, None, spat.Window((1, 1))))

    def pool(self, x):
        if len(shape_of(x)) != 4:
            return None
        return self.emit(spat.PoolPlanOp(spat.Reduction.MAX, x, spat.Window((2, 2), (1, 1, 0, 0))))

    def gemm(self, x, width=6):
        weight = self.constant(shape_of(x)[-1], width)
        return self.emit(spat.GemmPlanOp(x, weight, self.constant(width)))

    def scaled(self, x):
        scale = self.constant(*(self.pick([1, size]) for size in shape_of(x)))
        return self.emit(spat.ElementwisePlanOp(spat.Function.MUL, scale, x))

    def flatten(self, x):
        flat = self.emit(spat.ReshapePlanOp(x, self.flat(x)))
        return self.gemm(self.pick([flat, self.scaled(flat)]))

    def flat(self, x):
        axis = self.axis(x)
        return (*shape_of(x)[:axis], prod(shape_of(x)[axis:]))

    def unflatten(self, x):
        rows = self.scaled(self.gemm(self.emit(spat.ReshapePlanOp(x, self.matrix(x))), 12))
        return self.conv(self.emit(spat.ReshapePlanOp(rows, (shape_of(rows)[0], 3, 2, 2))))

    def matrix(self, x):
        return (shape_of(x)[0], prod(shape_of(x)[1:]))

    def matmul(self, x):
        if len(shape_of(x)) < 2:
            return None
        return self.emit(spat.MatMulPlanOp(self.softmax(x), self.like(x)))

    def softmax(self, x):
        return self.emit(spat.SoftmaxPlanOp(x, self.axis(x)))

    def relu(self, x):
        return self.emit(spat.ReluPlanOp(x))

    def add(self, x):
        return self.emit(spat.AddPlanOp(x, self.like(x)))

    def broadcast(self, x):
        return self.emit(spat.ElementwisePlanOp(spat.Function.SUB, self.reduce(x), self.scaled(x)))

    def reduce(self, x):
        return self.emit(spat.ReducePlanOp(spat.Reduction.MEAN, x, [self.axis(x)]))

    def concat(self, x):
        return self.emit(spat.ConcatPlanOp([x, self.like(x)], self.axis(x)))

    def gather(self, x):
        axis = self.axis(x)
        indices = self.rng.integers(shape_of(x)[axis], size=self.pick([1, 3, 8]))
        return self.emit(spat.GatherPlanOp(x, axis, indices))

    def pad(self, x):
        low, high = self.rng.integers(2, size=(2, len(shape_of(x)))).tolist()
        return self.emit(spat.PadPlanOp(x, low, high, 0.5))

    def transpose(self, x):
        return self.emit(spat.TransposePlanOp(x, self.order(len(shape_of(x)))))

    def reshape(self, x):
        shape, axis = list(self.pick([shape_of(x), self.flat(x)])), self.axis(x)
        if len(shape) < 5 and axis < len(shape):
            factor = self.pick([n for n in (1, 2, 3) if shape[axis] % n == 0])
            shape[axis : axis + 1] = factor, shape[axis] // factor
        return self.emit(spat.ReshapePlanOp(x, shape))

    def materialize(self, x):
        return self.emit(spat.MaterializeLayoutOp(x, self.order(len(shape_of(x)))))

    def scalar(self, value, kind):
        self.block.add_op(op := arith.ConstantOp(IntegerAttr(value, kind)))
        return op.result

    def body(self, block, x):
        """Fills `block` with ops that make a value of the type of `x`."""
        outer = self.block, self.values, self.kinds
        self.block, self.values = block, [*self.values, x]
        self.kinds = ("conv", "relu", "add", "softmax", "materialize")
        for _ in range(3):
            self.values.append(getattr(self, self.pick(self.kinds))(self.values[-1]) or x)
        back = spat.MaterializeLayoutOp(self.values[-1], order_of(x))
        block.add_ops([back, scf.YieldOp(back.result)])
        self.block, self.values, self.kinds = outer
        return Region(block)

    def loop(self, x):
        bounds = [self.scalar(n, IndexType()) for n in (0, self.pick([0, 1, 3]), 1)]
        block = Block(arg_types=[IndexType(), x.type])
        self.block.add_op(op := scf.ForOp(*bounds, [x], self.body(block, block.args[1])))
        return op.results[0]

    def branch(self, x):
        condition = self.scalar(self.pick([0, 1]), i1)
        op = scf.IfOp(condition, [x.type], self.body(Block(), x), self.body(Block(), x))
        self.block.add_op(op)
        return op.results[0]
