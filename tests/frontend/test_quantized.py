"""Quantised models, with ideal values and as the plans that `spatial-quantize` starts from."""

from decimal import Decimal

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.errors import PimError
from pimdsl.frontend import import_onnx, load_model
from pimdsl.frontend.readers.qonnx import DOMAINS
from pimdsl.interpreters import interpret
from tests.frontend.models import (
    as_imported,
    as_instructions,
    as_plans,
    assert_close,
    assert_matches,
    by_onnxruntime,
    model_of,
    node,
    one_op,
    plans_of,
    random_inputs,
)
from tests.frontend.quantized_models import (
    LAYER_KINDS,
    MICROSOFT,
    QONNX,
    Input,
    Layers,
    by_qonnx_reference,
    float_network,
    layer,
    notes_of,
    quantized_by_onnxruntime,
    typed_model,
)

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

BYTES = np.random.default_rng(0).integers(0, 256, (12, 12), np.uint8)
REALS = np.random.default_rng(1).standard_normal((3, 12), np.float32)


def as_integer_plans(model, inputs):
    return interpret(plans_of(model, "integer"), inputs)


def quantizers_of(model):
    return [op for op in plans_of(model, "integer").walk() if isinstance(op, spat.QuantizePlanOp)]


def test_for_integer_values_a_quantizer_is_one_plan():
    model = one_op("QuantizeLinear", [2, 3, 4], [0.01, 0.1, 1], np.array([1, -2, 3], np.int8))
    assert [op.limits for op in quantizers_of(model)] == [(-128, 127)]
    assert_matches(model, runs=[as_integer_plans], tolerance=0)


@pytest.mark.parametrize(("dtype", "per_channel"), [(np.uint8, True), (np.int8, False)])
@pytest.mark.parametrize("kind", LAYER_KINDS)
def test_a_layer_gives_the_integers_of_onnxruntime(kind, dtype, per_channel):
    model, inputs = getattr(Layers(0, dtype, per_channel), kind)()
    expected = by_onnxruntime(model, inputs)["y"]
    assert len(np.unique(expected)) > 3
    assert ports_of(entry_function(import_onnx(model)))[1][0].dtype == expected.dtype
    for run in (as_imported, as_plans, as_integer_plans):
        np.testing.assert_array_equal(run(model, inputs)["y"], expected)


@pytest.mark.parametrize(
    ("form", "dtype", "per_channel"), [("QOperator", "QInt8", True), ("dynamic", "QUInt8", False)]
)
def test_networks_that_onnxruntime_quantizes(tmp_path, form, dtype, per_channel):
    model = quantized_by_onnxruntime(tmp_path, form, dtype, per_channel)
    assert_matches(model, runs=(as_imported, as_plans), tolerance=1e-5)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        layer("Relu", Input(BYTES.view(np.int8))),
        layer("Clip", Input(BYTES), np.uint8(9), np.uint8(200)),
        layer("Pad", Input(BYTES), [1, 0, 0, 2], np.uint8(128)),
        layer("Resize", Input(BYTES), None, [1.0, 1.5]),
        layer("Cast", Input(BYTES), to=TensorProto.INT32),
        layer("Add", Input(BYTES.astype(np.int32)), np.int32(-1000)),
        layer("DequantizeLinear", Input(BYTES), Input(REALS[0]), Input(BYTES[0]), axis=0),
        layer("MatMulInteger", Input(BYTES), Input(BYTES), Input(BYTES[0, :1]), Input(BYTES[1])),
        layer(
            "DynamicQuantizeMatMul",
            Input(REALS),
            BYTES,
            REALS[0],
            BYTES[0],
            REALS[1],
            domain=MICROSOFT,
        ),
        layer(
            "MatMulIntegerToFloat",
            Input(BYTES),
            BYTES,
            0.1,
            REALS[0],
            BYTES[0, 0],
            domain=MICROSOFT,
        ),
        layer("QGemm", Input(BYTES), 0.1, BYTES[0, 0], BYTES, 0.2, BYTES[0, 1], domain=MICROSOFT),
    ],
    ids=lambda each: each.graph.node[0].op_type if hasattr(each, "graph") else "",
)
def test_other_ops_on_integers(model, inputs):
    assert_matches(model, inputs, tolerance=1e-6)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_weights_that_are_quantized_in_blocks(bits, has_zero_points):
    rng, (depth, width, blocks) = np.random.default_rng(bits), (40, 5, 3)
    packed = rng.integers(0, 256, (width, blocks, 2 * bits), np.uint8)
    zeros = rng.integers(0, 256, (width, -(-blocks * bits // 8)), np.uint8)
    x, scales = (rng.standard_normal(s, np.float32) for s in [(2, depth), (width, blocks)])
    operands = Input(x), packed, scales, zeros if has_zero_points else None
    sizes = {"K": depth, "N": width, "bits": bits, "block_size": 16}
    assert_matches(*layer("MatMulNBits", *operands, domain=MICROSOFT, **sizes))


def test_a_cut_after_one_of_onnxruntimes_ops_holds_integers(tmp_path):
    model = quantized_by_onnxruntime(tmp_path, "QOperator")
    inputs, cut = random_inputs(model), ["n_quantized"]
    middle = by_onnxruntime(load_model(model, outputs=cut), inputs)
    rest = import_onnx(model, inputs=cut, input_shapes={cut[0]: (1, 12)})
    assert_close(interpret(rest, middle), by_onnxruntime(model, inputs))


def test_what_onnxruntime_cannot_run_follows_the_definition():
    x, zero = BYTES[:3].astype(np.float32), BYTES[3, :3]
    model, inputs = layer("MatMulInteger", Input(BYTES[:3]), BYTES, zero)
    assert (as_plans(model, inputs)["y"] == (x - zero[:, None]) @ BYTES).all()
    operands = Input(BYTES), 0.5, np.uint8(7), 0.25, np.uint8(3)
    model, inputs = layer("QLinearReduceMean", *operands, domain=MICROSOFT, axes=[0], keepdims=0)
    expected = np.rint((BYTES - 7.0).mean(0) * 2).clip(-3, 252) + 3
    np.testing.assert_allclose(as_plans(model, inputs)["y"], expected, atol=1)


def test_interpolated_integers_are_rounded():
    model, inputs = layer("Resize", Input(BYTES), None, [1.0, 2.0], mode="linear")
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    assert (as_plans(model, inputs)["y"] == expected).all()


def dynamic_quantizer(size):
    return model_of([node("DynamicQuantizeLinear", ["x"], ["y", "scale", "zero"])], {"x": [size]})


def test_dynamic_quantizing_is_exact_at_halves_and_for_an_empty_range():
    model, rng = dynamic_quantizer(257), np.random.default_rng(0)
    plans, reference = plans_of(model), ReferenceEvaluator(model)
    for reach in [0, *rng.uniform(0.01, 50, 40)]:
        x = np.array([*np.linspace(-reach, reach, 256), 0], np.float32)
        actual = interpret(plans, {"x": x})
        for ours, theirs in zip(actual.values(), reference.run(None, {"x": x}), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_for_integer_values_dynamic_quantizers_pass_their_input_on(tmp_path):
    model = quantized_by_onnxruntime(tmp_path, "dynamic")
    assert any("becomes static" in each for each in notes_of(lambda: plans_of(model, "integer")))
    assert not quantizers_of(model)
    inputs = random_inputs(model)
    assert_close(as_integer_plans(model, inputs), by_onnxruntime(float_network(), inputs), 0.03)


def after_dynamic_quantizer(*nodes):
    first = node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"])
    return typed_model([first, *nodes], {"x": REALS}, {"w": BYTES, "one": np.int32(1)})


def to_float(name):
    return node("Cast", [name], ["f"], to=TensorProto.FLOAT)


def test_dynamic_scales_cancel_in_a_product_of_a_tensor_with_itself():
    model = after_dynamic_quantizer(
        node("Transpose", ["q"], ["t"]),
        node("MatMulInteger", ["q", "t", "z", "z"], ["p"]),
        to_float("p"),
        node("Mul", ["s", "s"], ["squared"]),
        node("Mul", ["f", "squared"], ["y"]),
    )
    assert_close(as_integer_plans(model, {"x": REALS}), {"y": REALS @ REALS.T})
    model = after_dynamic_quantizer(node("DequantizeLinear", ["q", "s", "z"], ["y"]))
    assert_close(as_integer_plans(model, {"x": REALS}), {"y": REALS})


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Identity", ["q"], ["y"])],
        [node("Identity", ["s"], ["y"])],
        [node("MatMulInteger", ["q", "w", "z"], ["y"])],
        [node("MatMulInteger", ["q", "w"], ["p"]), to_float("p"), node("Mul", ["f", "s"], ["y"])],
        [
            node("MatMulInteger", ["q", "w", "z"], ["p"]),
            node("Add", ["p", "one"], ["biased"]),
            to_float("biased"),
            node("Mul", ["f", "s"], ["y"]),
        ],
    ],
    ids=["integers", "scale", "not rescaled", "no zero point", "integer bias"],
)
def test_dynamic_scales_that_do_not_cancel_are_refused_for_integer_values(nodes):
    model = after_dynamic_quantizer(*nodes)
    assert_matches(model, {"x": REALS})
    with pytest.raises(PimError, match="DynamicQuantizeLinear cannot become static"):
        plans_of(model, "integer")


QUARTERS = np.arange(-44, 45, dtype=np.float32) / 4


def quant(x, scale=0.5, zero=0.0, bits=4.0, domain=QONNX, **attributes):
    attributes = {"signed": 1, "narrow": 0} | attributes
    return layer("Quant", x, scale, zero, bits, domain=domain, **attributes)


@pytest.mark.parametrize("zero", [0.0, 3.0])
@pytest.mark.parametrize(
    "mode", ["HALF_EVEN", "floor", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
)
def test_qonnx_rounding_modes(mode, zero):
    rounding = "ROUND_" + {"CEIL": "CEILING"}.get(mode, mode.upper())
    x = QUARTERS * np.float32(0.1)
    steps = (x / np.float32(0.1) + np.float32(zero)).clip(-8, 7)
    whole = np.array([Decimal(float(each)).quantize(1, rounding) for each in steps], np.float32)
    expected = {"y": (whole - np.float32(zero)) * np.float32(0.1)}
    for operand in (Input(x), x):
        model, inputs = quant(operand, 0.1, zero, rounding_mode=mode)
        for run in (as_imported, as_plans, by_qonnx_reference):
            assert_close(run(model, inputs), expected, tolerance=0)


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"])
def test_for_integer_values_qonnx_rounding_differs_only_at_halves(mode):
    x = QUARTERS[QUARTERS % 1 != 0.5] / 2 if "HALF" in mode or mode == "ROUND" else QUARTERS
    model, inputs = quant(Input(x), zero=3.0, signed=0, rounding_mode=mode)
    assert [op.limits for op in quantizers_of(model)] == [(0, 15)]
    assert_close(as_integer_plans(model, inputs), as_imported(model, inputs), tolerance=0)


@pytest.mark.parametrize(
    ("signed", "narrow", "bits", "limits"),
    [
        (1, 0, 3, (-4, 3)),
        (1, 1, 3, (-3, 3)),
        (0, 0, 3, (0, 7)),
        (0, 1, 3, (0, 6)),
        (0, 0, 1, (0, 1)),
    ],
)
@pytest.mark.parametrize("domain", DOMAINS)
def test_qonnx_ranges(domain, signed, narrow, bits, limits):
    model, inputs = quant(Input(QUARTERS), 1.0, 0.0, bits, domain, signed=signed, narrow=narrow)
    del model.opset_import[1:]  # as in many exported files
    for run in (as_plans, by_qonnx_reference):
        assert (run(model, inputs)["y"] == np.rint(QUARTERS).clip(*limits)).all()


def test_a_bipolar_quantizer_takes_zero_for_positive():
    x = np.array([-1e30, -1, -1e-4, -0.0, 0, 1e-4, 1e30], np.float32)
    expected = {"y": np.array([-1, -1, -1, 1, 1, 1, 1], np.float32) / 2}
    for model, inputs in (
        layer("BipolarQuant", Input(x), 0.5, domain=QONNX),
        quant(Input(x), bits=1),
    ):
        assert [op.limits for op in quantizers_of(model)] == [(-1, 0)]
        for run in (as_imported, as_instructions, as_integer_plans, by_qonnx_reference):
            assert_close(run(model, inputs), expected, tolerance=0)


def test_notes_on_ideal_values():
    def notes(depth, **options):
        x, weight = np.zeros((1, depth), np.uint8), np.full((depth, 2), 255, np.uint8)
        model, _ = layer("MatMulInteger", Input(x), weight)
        return notes_of(lambda: import_onnx(model, **options))

    (advice,) = notes(258)  # 258 x 255 x 255 is just below 2^24.
    assert "--values integer" in advice
    assert "beyond 2^24" in notes(259)[1] and "node 'only'" in notes(259)[1]
    assert notes(259, values="integer") == []


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (layer("MatMulInteger", Input(REALS), BYTES), "not float32"),
        (layer("MatMulInteger", Input(BYTES), BYTES, BYTES), "an axis that is summed"),
        (layer("ConvInteger", Input(BYTES[None]), Input(BYTES[None])), "input w must be constant"),
        (layer("QLinearSigmoid", Input(BYTES), 1.0, domain=MICROSOFT), "cannot take 2 inputs"),
        (layer("QLinearSigmoid", Input(BYTES), REALS, None, 1.0, domain=MICROSOFT), "one number"),
        (
            layer("QLinearConcat", 1.0, BYTES[0, 0], Input(BYTES), domain=MICROSOFT),
            "axis is missing",
        ),
        (quant(Input(REALS), rounding_mode="STOCHASTIC"), "STOCHASTIC"),
        (quant(Input(REALS), rounding_mode=1), "must be of type STRING"),
        (quant(Input(REALS), bits=2.5), "bitwidth must be one whole number"),
        (quant(Input(REALS), scale=0.0), "not zero"),
        (quant(Input(REALS), rounding_mode="DOWN"), "'DOWN' has no integer form"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refusals_name_their_cause(case, cause):
    with pytest.raises(PimError, match=cause):
        plans_of(case[0], "integer")
