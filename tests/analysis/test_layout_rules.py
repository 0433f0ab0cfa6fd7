from itertools import permutations, product
from math import prod

import numpy as np
import pytest
from xdsl.rewriter import Rewriter
from xdsl.utils.test_value import create_ssa_value

from pimdsl.analysis.layout_rules import suits
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import ConstantOp
from pimdsl.dialects.spatial.layouts import CHANNELS_LAST, with_order
from pimdsl.ir.shapes import tensor_of

DENSE = (0, 1, 2, 3)


def value(shape, order):
    return create_ssa_value(with_order(tensor_of(shape), order))


def suits_in(op, order):
    Rewriter.replace_value_with_new_type(op.result, with_order(op.result, order))
    return suits(op)


def orders(shape):
    return list(permutations(range(len(shape))))


def memory(array, order):
    return array.transpose(order).ravel().tolist()


@pytest.mark.parametrize(
    ("before", "after"),
    list(product([(24,), (4, 6), (6, 4), (2, 1, 12), (2, 3, 4), (2, 2, 3, 2)], repeat=2)),
)
def test_a_reshape_suits_exactly_when_no_element_moves(before, after):
    numbers = np.arange(prod(before)).reshape(before)
    for first, second in product(orders(before), orders(after)):
        stays = memory(numbers, first) == memory(numbers.reshape(after), second)
        assert suits_in(spat.ReshapePlanOp(value(before, first), after), second) == stays


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 1, 2)])
def test_a_transpose_suits_exactly_when_no_element_moves(shape):
    numbers = np.arange(prod(shape)).reshape(shape)
    for first, permutation, second in product(orders(shape), repeat=3):
        stays = memory(numbers, first) == memory(numbers.transpose(permutation), second)
        assert suits_in(spat.TransposePlanOp(value(shape, first), permutation), second) == stays


def constant(*shape):
    return ConstantOp(np.ones(shape)).result


@pytest.mark.parametrize(
    ("build", "suitable"),
    [
        (
            lambda x: spat.Conv2DPlanOp(x, constant(3, 3, 2, 2), None, spat.Window((2, 2))),
            lambda order: order == CHANNELS_LAST,
        ),
        (
            lambda x: spat.PoolPlanOp(spat.Reduction.MAX, x, spat.Window((2, 2))),
            lambda order: order == CHANNELS_LAST,
        ),
        (lambda x: spat.GemmPlanOp(x, constant(5, 1)), lambda order: order[-1] == 3),
        (lambda x: spat.SoftmaxPlanOp(x, 1), lambda order: order[-1] == 1),
        (lambda x: spat.MatMulPlanOp(x, x), lambda order: order == DENSE),
        (lambda x: spat.AddPlanOp(x, constant(2, 3, 4, 5)), lambda order: True),
        (lambda x: spat.AddPlanOp(x, value((1, 3, 1, 1), DENSE)), lambda order: True),
        (lambda x: spat.AddPlanOp(x, value((2, 3, 4, 5), DENSE)), lambda order: order == DENSE),
        (lambda x: spat.ReducePlanOp(spat.Reduction.SUM, x, [2, 3]), lambda order: True),
    ],
)
def test_the_orders_in_which_each_op_works(build, suitable):
    for order in permutations(DENSE):
        assert suits_in(build(value((2, 3, 4, 5), order)), order) == suitable(order)
