"""Quantised models, with ideal values and as the plans that `spatial-quantize` starts from."""

import numpy as np

from pimdsl.dialects import spatial as spat
from pimdsl.interpreters import interpret
from tests.frontend.models import assert_matches, one_op, plans_of


def as_integer_plans(model, inputs):
    return interpret(plans_of(model, "integer"), inputs)


def quantizers_of(model):
    return [op for op in plans_of(model, "integer").walk() if isinstance(op, spat.QuantizePlanOp)]


def test_for_integer_values_a_quantizer_is_one_plan():
    model = one_op("QuantizeLinear", [2, 3, 4], [0.01, 0.1, 1], np.array([1, -2, 3], np.int8))
    assert [op.limits for op in quantizers_of(model)] == [(-128, 127)]
    assert_matches(model, runs=[as_integer_plans], tolerance=0)
