"""Layout planning, combining and the inlining of control flow, on whole functions."""

import numpy as np
import pytest
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

import pimdsl
from pimdsl import PimError
from pimdsl.analysis.layout_rules import suits
from pimdsl.analysis.loops import can_stay_rolled
from pimdsl.building.control_flow import inline_control_flow
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.interpreters import interpret
from pimdsl.ir.shapes import tensor_of
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.convert_onnx_to_spatial import ConvertOnnxToSpatialPass
from pimdsl.transforms.spatial_combine_layouts import SpatialCombineLayoutsPass
from pimdsl.transforms.spatial_combine_layouts.graph import LayoutGraph
from pimdsl.transforms.spatial_layout_planning import SpatialLayoutPlanningPass
from tests.transforms.random_plans import RandomPlans


def run(pass_class, module):
    pass_class().apply(new_context(), module)
    module.verify()
    assert all(suits(op) for op in module.walk() if isinstance(op, PlanOp))
    return str(module)


def names(module):
    return [op.name for op in module.walk() if isinstance(op, PlanOp)]


def assert_same(actual, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_random_plans_suit_keep_their_values_and_get_no_dearer(seed):
    plans = RandomPlans(seed)
    module = plans.module(12)
    function, inputs = entry_function(module), plans.inputs(module)
    erase_dead_ops(function)
    expected, signature = interpret(module, inputs), function.function_type

    assert run(SpatialLayoutPlanningPass, module) == run(SpatialLayoutPlanningPass, module)
    assert function.function_type == signature
    assert_same(interpret(module, inputs), expected)

    cost = LayoutGraph(function).cost()
    assert run(SpatialCombineLayoutsPass, module) == run(SpatialCombineLayoutsPass, module)
    assert LayoutGraph(function).cost() <= cost
    assert_same(interpret(module, inputs), expected)

    inline_control_flow(function)
    module.verify()
    assert all(not op.regions or can_stay_rolled(op) for op in function.body.ops)
    assert all(suits(op) for op in function.body.ops if isinstance(op, PlanOp))
    assert_same(interpret(module, inputs), expected)


@pytest.mark.parametrize("seed", range(20))
def test_ops_that_work_in_any_layout_need_no_copy(seed):
    module = RandomPlans(seed, ("relu", "add", "broadcast", "pad", "materialize")).module(30)
    run(SpatialCombineLayoutsPass, module)
    assert "spat.materialize_layout" not in names(module)


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("seed", range(6))
def test_random_plans_give_their_values_on_the_chip(seed):
    plans = RandomPlans(seed)
    module = plans.module(4)
    inputs = plans.inputs(module)
    assert_same(pimdsl.compile(module).run(inputs), interpret(module, inputs))


def plans_of(model):
    module = pimdsl.lower(model, "onnx")
    ConvertOnnxToSpatialPass().apply(new_context(), module)
    return module


@pytest.mark.parametrize("name", ["mnist_cntk", "resnet8_mlperf", "resnet8_qdq_nhwc", "kws_dscnn"])
def test_exported_networks_need_no_copy(shared, name):
    module = plans_of(shared / "models" / f"{name}.onnx")
    run(SpatialCombineLayoutsPass, module)
    assert "spat.materialize_layout" not in names(module)


def small_network(channels_last):
    """With `channels_last`, its tensors are NHWC, and each layer stands between transposes."""
    plans = RandomPlans(0)
    plans.block = Block(arg_types=[tensor_of((1, 4, 3, 3))])

    def turn(x, permutation):
        return plans.emit(spat.TransposePlanOp(x, permutation)) if channels_last else x

    def layer(build, x):
        return turn(build(turn(x, (0, 3, 1, 2))), (0, 2, 3, 1))

    x = layer(plans.conv, turn(plans.block.args[0], (0, 2, 3, 1)))
    y = layer(plans.conv, plans.relu(plans.scaled(x)))
    pooled = turn(layer(plans.pool, plans.emit(spat.AddPlanOp(x, y))), (0, 3, 1, 2))
    result = plans.gemm(plans.emit(spat.ReshapePlanOp(pooled, (1, 36))))
    plans.block.add_op(func.ReturnOp(result))
    signature = (plans.block.arg_types, [result.type])
    return ModuleOp([func.FuncOp("main", signature, Region(plans.block))]), plans


def test_transposes_around_each_layer_vanish():
    (plain, _), (wrapped, plans) = small_network(False), small_network(True)
    inputs = plans.inputs(wrapped)
    expected = interpret(wrapped, inputs)
    for module in (plain, wrapped):
        run(SpatialCombineLayoutsPass, module)
    assert names(wrapped) == names(plain)
    assert "spat.materialize_layout" not in names(plain)
    assert_same(interpret(wrapped, inputs), expected)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("scf.for %i = %c0 to %n step %c1 {}", "needs constant bounds"),
        ("scf.for %i = %c0 to %c1 step %c0 {}", "a positive step"),
        ("scf.for %i = %c0 to %many step %c1 {}", "more than 20,000 ops"),
        ("scf.if %flag {}", "the condition must be constant"),
        ("scf.index_switch %c0 default { scf.yield }", "only scf.for and scf.if"),
    ],
)
def test_control_flow_that_cannot_be_inlined(body, cause):
    module = parse_ir(f"""func.func @main(%n: index, %flag: i1) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %many = arith.constant 1000000000000 : index
        {body}
        func.return
    }}""")
    with pytest.raises(PimError, match=cause):
        inline_control_flow(entry_function(module))


def test_a_branch_on_the_loop_counter_is_decided_in_each_iteration():
    module = parse_ir("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> (tensor<4xf32>) {
          %is_second = arith.cmpi eq, %i, %c1 : index
          %next = scf.if %is_second -> (tensor<4xf32>) {
            %a = spat.relu_plan %v : (tensor<4xf32>) -> tensor<4xf32>
            scf.yield %a : tensor<4xf32>
          } else {
            %b = spat.add_plan %v, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
            scf.yield %b : tensor<4xf32>
          }
          scf.yield %next : tensor<4xf32>
        }
        func.return %r : tensor<4xf32>
    }""")
    inline_control_flow(function := entry_function(module))
    remaining = [op.name for op in function.body.ops]
    assert remaining == ["spat.add_plan", "spat.relu_plan", "spat.add_plan", "func.return"]
