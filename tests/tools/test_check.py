"""What `check` compares with and says, and the keys that `run` writes."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.parser import parse_model

from pimdsl import Program, compile, reference
from pimdsl.frontend import scopes
from tests.frontend.models import model_of, node, one_op

WITH_A_DEFAULT = """
<ir_version: 10, opset_import: ["": 17, "l": 1]>
g (float[1, 8] x) => (float[1, 8] y) { a = Neg (x) b = l.F (a) y = Neg (b) }
<domain: "l", opset_import: ["": 17]>
F <a: float = 0.5> (i) => (o) { o = LeakyRelu <alpha: float = @a> (i) }
"""


@pytest.fixture
def check(pimdsl_cli, tmp_path):
    def call(model, *flags, **saving):
        onnx.save(model, tmp_path / "net.onnx", **saving)
        return pimdsl_cli("check", tmp_path / "net.onnx", "--cores", "2", *flags)

    return call


def verdict(outcome):
    found = re.search(r"^(ok|inconclusive|FAILED): .* against (\S+)", outcome.out, re.MULTILINE)
    assert found, outcome.err
    return outcome.status, *found.groups()


OK = (0, "ok", "onnxruntime")


@pytest.mark.parametrize("flags", ["", "--inputs a --outputs b", "--input-shape x=2x5"])
def test_a_mistake_of_the_importer_fails(check, monkeypatch, flags):
    model = parse_model(WITH_A_DEFAULT)
    assert verdict(check(model, *flags.split())) == OK
    monkeypatch.setattr(scopes._Scope, "attributes_of", lambda scope, node: {})
    assert verdict(check(model, *flags.split())) == (1, "FAILED", "onnxruntime")


@pytest.mark.parametrize("flags", ["", "--outputs b", "--inputs a"])
@pytest.mark.parametrize("source", [reference.RUNTIME, reference.EVALUATOR])
def test_external_data(check, monkeypatch, flags, source):
    model = parse_model("""
        <ir_version: 10, opset_import: ["": 17, "l": 1]>
        g (float[4] x) => (float[4] y) { a = Mul (x, w) b = l.F (a) y = Add (b, w) }
        <domain: "l", opset_import: ["": 17]>
        F (i) => (o) { c = Constant <value = float {0}> () o = Mul (i, c) }""")
    weights = onnx.numpy_helper.from_array(np.arange(1, 5, dtype=np.float32), "w")
    model.graph.initializer.append(weights)
    model.functions[0].node[0].attribute[0].t.CopyFrom(weights)
    if source == reference.EVALUATOR:
        monkeypatch.setattr(reference, "find_spec", lambda name: None)
    saving = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    assert verdict(check(model, *flags.split(), **saving)) == (0, "ok", source)


@pytest.mark.parametrize("op_type", ["Relu", "Softmax"])
def test_a_function_in_an_older_opset(check, op_type):
    model = parse_model(f"""
        <ir_version: 10, opset_import: ["": 17, "l": 1]>
        g (float[2, 3, 4] x) => (float[2, 3, 4] y) {{ a = Neg (x) b = l.F (a) y = Neg (b) }}
        <domain: "l", opset_import: ["": 11]>
        F (i) => (o) {{ o = {op_type} (i) }}""")
    outcome = check(model)
    assert verdict(outcome) == OK
    assert ("onnx converts function 'F'" in outcome.err) == (op_type == "Softmax")


def test_a_cut_through_one_of_a_nodes_outputs_and_at_a_constant(check):
    nodes = [
        node("Unknown", ["x"], ["unneeded"]),
        node("Split", ["x"], ["a", "b"], num_outputs=2),
        node("Sum", ["a", "b", "w"], ["y"]),
    ]
    model = model_of(nodes, {"x": [4]}, {"w": [1.0, 2.0]})
    assert verdict(check(model, "--inputs", "b,w", "--input-shape", "b=2")) == OK


def test_an_integer_input_that_nothing_reads(check):
    model = one_op("Neg", [4])
    model.graph.input.append(onnx.helper.make_tensor_value_info("n", TensorProto.INT64, ["n", 2]))
    assert verdict(check(model)) == OK


def test_quantised_layers_are_not_fused(check):
    """onnxruntime's int8 kernel adds pairs of products in 16 bits on some processors."""
    nodes = [
        node("QuantizeLinear", ["x", "step", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "step", "zero"], ["a"]),
        node("DequantizeLinear", ["w", "step"], ["b"]),
        node("MatMul", ["a", "b"], ["y"]),
    ]
    constants = {"step": 1 / 128, "zero": np.uint8(128), "w": np.full((32, 4), 127, np.int8)}
    assert verdict(check(model_of(nodes, {"x": [1, 32]}, constants))) == OK


def test_the_evaluator_stands_in_where_onnxruntime_refuses(check):
    model = one_op("Neg", [4])
    model.ir_version = 1000
    outcome = check(model)
    assert verdict(outcome) == (0, "ok", "onnx.reference")
    assert "note: onnxruntime cannot run this model" in outcome.err


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_the_tolerance_that_is_advised_for_narrow_floats(check, dtype):
    model = model_of([node("Mul", ["x", "x"], ["y"])], {"x": [32]}, dtype=dtype)
    advice = re.search("use (--tolerance .*)", check(model).out)[1]
    assert verdict(check(model, *advice.split()))[:2] == (0, "ok")


def test_small_outputs(check, monkeypatch):
    outcome = check(one_op("Mul", [8], 1e-4))
    assert verdict(outcome) == OK and "below the error's floor" in outcome.err

    run = Program.run
    monkeypatch.setattr(Program, "run", lambda *a, **k: {"y": run(*a, **k)["y"] * 1.005})
    outcome = check(one_op("Mul", [8], 1e-4))
    assert verdict(outcome) == (0, "inconclusive", "onnxruntime")
    assert "relative to its own size, its error is 5.0e-03" in outcome.out
    assert verdict(check(one_op("Mul", [8], 1.0)))[:2] == (1, "FAILED")


@pytest.mark.parametrize("factor", [0.0, np.nan])
def test_outputs_with_nothing_to_compare(check, factor):
    assert verdict(check(one_op("Mul", [8], factor)))[:2] == (0, "inconclusive")


def test_integers_with_nothing_to_compare(check, tmp_path):
    for name, value in {"typical": 1.0, "negative": -1.0, "nan": np.nan}.items():
        np.save(tmp_path / name, np.full((1, 2), value))
    flags = ["--values", "integer", "--calibration", tmp_path / "typical.npy", "--input"]
    outcome = check(one_op("Sqrt", [1, 2]), *flags, tmp_path / "negative.npy")
    assert verdict(outcome)[:2] == (0, "inconclusive") and "NaN or infinity in 'y'" in outcome.err
    assert "'x' holds NaN" in check(one_op("Sqrt", [1, 2]), *flags, tmp_path / "nan.npy").err


def test_run_tells_of_an_input_that_it_clamps(pimdsl_cli, tmp_path):
    program = compile(one_op("Neg", [2]), cores=2, values="integer", calibration=np.eye(2))
    program.save(tmp_path / "p")
    flags = ["--input", tmp_path / "x.npy", "-o", tmp_path / "y.npz"]
    for greatest in (1, 255):
        np.save(tmp_path / "x.npy", [0, greatest])
        notes = pimdsl_cli("run", tmp_path / "p", *flags).err
        assert ("50% of the values of 'x' are clamped" in notes) == (greatest > 1)


def test_run_gives_each_output_a_key_of_its_own(pimdsl_cli, tmp_path):
    kept = ["a", "file", "allow_pickle", "/a/b", "../c", "d/", "e\\f", "g\nh", "é", "a\\x00b"]
    changed = {"a\0b": "a\\x00b_", "a\0c": "a\\x00c", "a.npy": "a.npy_", "n" * 70_000: "n" * 16_000}
    names = [*changed, *kept]
    nodes = [node("Add", ["x\0", f"c{n}"], [name]) for n, name in enumerate(names)]
    constants = {f"c{n}": float(n) for n in range(len(names))}
    compile(model_of(nodes, {"x\0": [1]}, constants, outputs=names), cores=2).save(tmp_path / "p")
    np.save(tmp_path / "x.npy", np.zeros(1))
    given = json.dumps("x\0") + f"={tmp_path / 'x.npy'}"
    outcome = pimdsl_cli("run", tmp_path / "p", "--input", given, "-o", tmp_path / "out.npz")
    assert outcome.status == 0 and outcome.err.count("note: ") == len(changed)
    written = {key: values.item() for key, values in np.load(tmp_path / "out.npz").items()}
    assert written == {changed.get(name, name): n for n, name in enumerate(names)}
