"""A window layer on integers is lowered to lanes of those types, with exactly the same result."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, IntegerType, ModuleOp, i8, i32, i64

from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.module import Options, set_options
from pimdsl.errors import PimError
from pimdsl.interpreters import interpret
from pimdsl.ir.shapes import tensor_of
from pimdsl.strategies import Candidates, Strategy, conv_strategies
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass
from pimdsl.transforms.spatial_layout_planning import SpatialLayoutPlanningPass
from pimdsl.transforms.spatial_plan_resources import SpatialPlanResourcesPass

IMAGE = (1, 4, 3, 6)
WINDOW = spatial.Window((2, 3), pads=(1, 1, 0, 1))


def assert_lowers_exactly(build, strategy="auto"):
    function = func.FuncOp("main", ([tensor_of(IMAGE, i8)], []))
    ops = build(function.args[0])
    function.body.block.add_ops([*ops, func.ReturnOp(ops[-1])])
    function.update_function_type()
    module = ModuleOp([function])
    set_options(module, Options(conv_lowering=strategy))
    inputs = {"input0": np.random.default_rng(0).integers(-128, 128, IMAGE)}
    expected = interpret(module, inputs)["output0"]
    for each in (SpatialLayoutPlanningPass, SpatialPlanResourcesPass, LowerSpatialPlansPass):
        each().apply(Context(), module)
        module.verify()
    assert "f32" not in str(module)
    np.testing.assert_array_equal(interpret(module, inputs)["output0"], expected)


def padded_with(value, op):
    op.pad_value = IntegerAttr(value, i64)
    return op


def constant(shape, most, element):
    values = np.random.default_rng(1).integers(-most, most, shape)
    return pim.ConstantOp(values, tensor_of(shape, element))


@pytest.mark.parametrize("strategy", conv_strategies())
def test_a_convolution_with_wide_sums(strategy):
    group = 4 if "depthwise" in strategy else 1
    weight, bias = constant((4, 4 // group, 2, 3), 8, IntegerType(4)), constant((4,), 10**6, i32)
    operands = weight.result, bias.result, WINDOW, group, i32
    assert_lowers_exactly(
        lambda x: [weight, bias, padded_with(-77, spatial.Conv2DPlanOp(x, *operands))], strategy
    )


def test_a_strategy_that_knows_no_integers_is_skipped_or_refused(monkeypatch):
    class Naive(Strategy):
        name = "naive"

        def candidates(self, geometry, context):
            return Candidates.of(strategy="naive", busy=1, step=1, crossbars=1, memory=1, energy=1)

        def lower(self, layer):
            raise AssertionError("it was given an integer layer")

    def build(x):
        weight = constant((4, 4, 2, 3), 8, i8)
        return [weight, spatial.Conv2DPlanOp(x, weight.result, None, WINDOW, 1, i32)]

    with_naive = {**conv_strategies(), "naive": Naive()}
    monkeypatch.setattr("pimdsl.strategies.conv_strategies", lambda: with_naive)
    assert_lowers_exactly(build)
    with pytest.raises(PimError, match="naive cannot apply: it has no integer form"):
        assert_lowers_exactly(build, "naive")


@pytest.mark.parametrize(
    ("kind", "element"), [(spatial.Reduction.MAX, i8), (spatial.Reduction.SUM, i32)]
)
def test_a_pool(kind, element):
    assert_lowers_exactly(lambda x: [padded_with(77, spatial.PoolPlanOp(kind, x, WINDOW, element))])
