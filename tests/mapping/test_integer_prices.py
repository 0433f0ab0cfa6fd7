"""What makes integer programs quick happens where it should, and changes no bit."""

import numpy as np
import onnx
import pytest
from xdsl.rewriter import Rewriter

import pimdsl
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.module import entry_function
from pimdsl.ir.elements import width_of
from pimdsl.target.isa import Opcode
from pimdsl.transforms.spatial_plan_resources.network import actors_of
from tests.frontend.models import one_op
from tests.inspecting import ops_of
from tests.mapping.layers import assert_same_bits, lopsided_samples
from tests.quantize.harness import quantized, random_samples, stacked


def network(body, channels=8, size=8):
    """`body` makes y from x, with the 3x3 weights w and v."""
    rng, shape = np.random.default_rng(0), (channels, channels, 3, 3)
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[1,{channels},{size},{size}] x) => (float[?,?,?,?] y) {{ {body} }}""")
    constants = {name: rng.standard_normal(shape, "f4") for name in "wv"}
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, constants.values(), constants))
    return model


def compiled(model, **options):
    """The plans and the program, which must give the bits of the plans as they were quantised."""
    samples = random_samples(model, 4)
    plans = pimdsl.lower(model, "plans", values="integer", calibration=stacked(samples), **options)
    program = pimdsl.compile(plans)
    assert_same_bits(quantized(model, samples), program, model)
    return plans, program


def instructions(program, opcode):
    code = np.concatenate([core.code for core in program.image.cores])
    return code[code["opcode"] == opcode]


SAME = "<pads = [1, 1, 1, 1]>"


@pytest.mark.parametrize(
    ("signs", "pool", "is_first"),
    [
        ([1], "kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1]", True),
        ([1], "kernel_shape = [3, 3], pads = [1, 1, 1, 1]", False),  # saves nothing
        ([1, -1], "kernel_shape = [2, 2], strides = [2, 2]", False),  # would be wrong
    ],
)
def test_a_max_pool_goes_before_its_requantisation_if_that_pays(signs, pool, is_first):
    model = network(f"a = Conv{SAME}(x, w) b = Relu(a) c = MaxPool<{pool}>(b) y = Conv(c, v)")
    plans = quantized(model, random_samples(model, 4), core_cnt=3)
    old = ops_of(plans, spatial.RequantizePlanOp)[0].inputs[1].owner
    signed = old.array * np.resize(signs, old.array.shape)
    Rewriter.replace_op(old, pim.ConstantOp(signed, old.result.type))
    planned = pimdsl.lower(plans, "plans")
    (op,) = ops_of(planned, spatial.PoolPlanOp)
    assert (width_of(op.input) > 8) == is_first
    assert_same_bits(plans, pimdsl.compile(planned), model)


def test_a_skip_travels_as_bytes_and_every_follower_fuses():
    body = f"a = Conv{SAME}(x, w) b = Relu(a) c = Conv{SAME}(b, v) d = Add(c, b) y = Relu(d)"
    # Two tiles reach past an image of this width.
    plans, _ = compiled(network(body, size=7), cores=4, conv_lowering="streamed-patch")
    assert "follow-user" in str(plans)
    graph = pimdsl.lower(plans, "graph")
    batches = ops_of(graph, spatial.GraphComputeBatchOp)
    first, second = (op for op in batches if op.weights)
    assert [width_of(result) for result in first.results] == [8]
    assert len(ops_of(second, spatial.VMulOp)) > len(ops_of(first, spatial.VMulOp))
    assert not any(ops_of(op, spatial.VMulOp) for op in batches if not op.weights)


def test_relays_load_less_and_save_time(monkeypatch):
    model = network(f"a = Conv{SAME}(x, w) y = Relu(a)", size=12)
    plans, program = compiled(model, cores=8, conv_lowering="streamed-wide")
    graph = pimdsl.lower(plans, "graph")
    assert pimdsl.lower(graph, "graph").is_structurally_equivalent(graph)
    monkeypatch.setattr("pimdsl.transforms.spatial_fuse_computes.relays._LEAST_GAIN", np.inf)
    direct = pimdsl.compile(plans)
    loaded = [instructions(each, Opcode.LD)["g3"].sum() for each in (program, direct)]
    assert loaded[0] < 0.8 * loaded[1]
    assert program.time().latency_ns < direct.time().latency_ns


@pytest.mark.parametrize("strategy", ["input-stationary", "streamed-patch"])
def test_the_estimate_of_an_integer_layer_is_near_its_time(strategy):
    model = network(f"a = Conv{SAME}(x, w) y = Relu(a)", channels=64)
    options = {"values": "integer", "calibration": lopsided_samples(model)}
    plans = pimdsl.lower(model, "plans", cores=1, conv_lowering=strategy, **options)
    (op,) = ops_of(plans, spatial.Conv2DPlanOp)
    estimate_us = float(op.why.data.split("about ")[1].split()[0])
    assert estimate_us * 1e3 == pytest.approx(pimdsl.compile(plans).time().latency_ns, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "shape", "dots", "most_vectors"),
    [
        ("ReduceMean", [4, 100], 4, 0),
        ("ReduceMean", [200, 3], 0, 2),
        ("ReduceMax", [200, 5], 0, 3),
        ("ReduceMax", [2, 64], 0, 12),
    ],
)
def test_rows_are_reduced_by_few_instructions(kind, shape, dots, most_vectors):
    _, program = compiled(one_op(kind, shape, np.int64([1])), cores=1)
    assert len(instructions(program, Opcode.VVDMUL)) == dots
    combining = Opcode.VVMAX if kind == "ReduceMax" else Opcode.VVADD
    assert len(instructions(program, combining)) <= most_vectors


def test_a_run_time_product_of_integers_uses_many_cores():
    model = network("y = MatMul(x, x)", channels=1, size=24)
    _, program = compiled(model, cores=8)
    assert sum(Opcode.VVDMUL in core.code["opcode"] for core in program.image.cores) > 2


def test_a_chain_with_many_tables_goes_on_in_another_group():
    model = network(f"a = Conv{SAME}(x, w) b = Tanh(a) c = Add(b, x) y = Tanh(c)", size=3)
    plans = quantized(model, random_samples(model, 4), core_cnt=2)
    block = entry_function(plans).body.block
    (whole,) = [actor for actor in actors_of(block) if actor.table_bytes]
    _, second = ops_of(plans, spatial.TablePlanOp)
    assert whole.table_bytes == 256 * 2 + 256 * 3  # entries of 16 bits, and of 24
    assert second in [actor.op for actor in actors_of(block, whole.table_bytes - 1)]
    roomy, tight = (str(compiled(model, cores=2, local_memory=x)[0]) for x in (2**20, 2500))
    assert tight.count('"spread"') > roomy.count('"spread"')
