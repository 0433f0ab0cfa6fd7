"""`check`, the summary and the files of `compile`, for integer values."""

import re
import shlex
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import pimdsl
from pimdsl import codegen
from pimdsl.dialects import pim
from pimdsl.target.scaling import Scaling
from pimdsl.tools.commands.check import judge
from pimdsl.tools.partial_lowering import quantized_ir
from pimdsl.tools.reference import decibels
from pimdsl.tools.stored_outputs import StoredOutputs
from pimdsl.transforms.spatial_combine_layouts import SpatialCombineLayoutsPass
from tests.frontend.models import model_of, node, session_of

SAMPLES = np.random.default_rng(0).uniform(0, 100, (8, 2, 4, 4)).astype(np.float32)

ON_INTEGERS = """
func.func @main(%x: tensor<1x2xi8>) -> tensor<1x2xi16> {
  %w = pim.constant #pim.integers<[3, -7, 1, 2]> : tensor<2x2xi8>
  %y = spat.gemm_plan %x, %w : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xi16>
  func.return %y : tensor<1x2xi16>
}
"""


def network():
    random = np.random.default_rng(0)
    nodes = [
        node("Conv", ["x", "kernel"], ["features"], name="conv", pads=[1] * 4),
        node("Relu", ["features"], ["active"], name="relu"),
        node("Flatten", ["active"], ["flat"]),
        node("MatMul", ["flat", "matrix"], ["y"], name="dense"),
    ]
    shapes = {"kernel": (4, 2, 3, 3), "matrix": (64, 6)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    return model_of(nodes, {"x": [1, 2, 4, 4]}, weights)


@pytest.fixture
def run(pimdsl_cli, tmp_path, monkeypatch):
    """Runs a command in a folder with net.onnx and samples.npz. INTEGER stands for their flags."""
    monkeypatch.chdir(tmp_path)
    onnx.save(network(), "net.onnx")
    np.savez("samples.npz", x=SAMPLES)
    flags = "--values integer --calibration samples.npz --cores 2"
    return lambda line: pimdsl_cli(*shlex.split(line.replace("INTEGER", flags)))


@pytest.fixture
def chosen(monkeypatch):
    """The values that `check` runs the input `x` on."""
    values, choose = [], judge.choose_samples

    def watch(*arguments):
        samples = choose(*arguments)
        values[:] = [sample["x"] for sample in samples]
        return samples

    monkeypatch.setattr(judge, "choose_samples", watch)
    return values


def test_check_gives_equal_bits_and_the_decibels_of_the_worse_sample(run, tmp_path):
    outcome = run("check net.onnx INTEGER --weight-bits 6 -o kept")
    assert outcome.status == 0
    assert "integer, 8-bit activations and 6-bit weights" in outcome.out
    verdict = r"ok: bits equal to those of the quantised IR; signal (\S+) dB .* against onnxruntime"
    program, session, figures = pimdsl.Program.load("kept"), session_of(network()), []
    for sample in SAMPLES[:2, None]:
        [real], ours = session.run(None, {"x": sample}), program.run({"x": sample})["y"]
        figures.append(20 * np.log10(np.linalg.norm(real) / np.linalg.norm(ours - real)))
    assert float(re.search(verdict, outcome.out)[1]) == pytest.approx(min(figures), abs=0.06)

    assert run(f"check net.onnx INTEGER --weight-bits 6 --least-db {min(figures) - 1}").status == 0
    outcome = run(f"check net.onnx INTEGER --weight-bits 6 --least-db {min(figures) + 1} -o lost")
    assert outcome.status == 1 and "FAILED: bits equal" in outcome.out
    assert not (tmp_path / "lost").exists()


def with_one_weight_changed(image):
    last = image.matrices[-1].copy()
    last[..., 0] ^= 1
    return replace(image, matrices=(*image.matrices[:-1], last))


def with_another_scale(image):
    [port] = image.outputs
    scaling = Scaling.of(np.array(port.scaling.scale) * (1 + 1e-9), port.scaling.zero_point)
    return replace(image, outputs=(replace(port, scaling=scaling),))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(with_one_weight_changed, "integers of 'y', such as"), (with_another_scale, "another scale")],
)
def test_no_tolerance_excuses_unequal_bits(run, monkeypatch, spoil, message):
    generate = codegen.generate_program
    monkeypatch.setattr(codegen, "generate_program", lambda module: spoil(generate(module)))
    outcome = run("check net.onnx INTEGER --tolerance 10")
    assert outcome.status == 1 and "FAILED: bits differ" in outcome.out and message in outcome.out
    assert "--tolerance does not apply" in outcome.err


def test_low_bits_that_float32_would_hide_count():
    ours, right = (StoredOutputs({"y": np.array([2**30 + n])}, {"y": Scaling(0.1)}) for n in (0, 1))
    assert ours.real["y"].astype(np.float32) == right.real["y"].astype(np.float32)
    assert "1 of the 1 integers" in ours.difference_from(right)


def test_each_pass_is_held_to_the_tolerance_and_then_to_equal_bits(run, monkeypatch):
    lines = run("check net.onnx INTEGER --each-pass").out.partition("target  ")[0].splitlines()
    figures = dict(line.split(None, 1) for line in lines)
    assert list(figures)[:4] == [
        "input",
        "onnx-simplify",
        "convert-onnx-to-spatial",
        judge.QUANTIZE,
    ]
    *real, quantized = list(figures.values())[:4]
    assert max(map(float, real)) < 1e-5 and quantized.endswith(" dB")
    assert set(list(figures.values())[4:]) == {"equal bits"} and "pim-verify" in figures
    assert "the import changes" in run("check net.onnx INTEGER --each-pass --tolerance 0").err

    def change_a_weight(self, context, module):
        *_, op = (op for op in module.walk() if op.name == "spat.gemm_plan")
        weights = op.weight.owner
        weights.value = pim.ConstantOp(weights.array ^ 1, op.weight.type).value

    monkeypatch.setattr(SpatialCombineLayoutsPass, "apply", change_a_weight)
    outcome = run("check net.onnx INTEGER --each-pass --tolerance 10")
    assert outcome.status == 1
    assert "spatial-combine-layouts changes the result: bits differ" in outcome.err


def test_samples_come_from_the_input_flag_or_else_from_the_calibration(run, chosen):
    assert run("check net.onnx INTEGER").status == 0
    np.testing.assert_array_equal(chosen, SAMPLES[:2, None])
    np.save("x.npy", SAMPLES[5:6])
    assert run("check net.onnx INTEGER --input x.npy").status == 0
    np.testing.assert_array_equal(chosen, [SAMPLES[5:6]] * 2)


def test_random_samples_span_the_range_that_a_quantised_model_states(run, chosen):
    nodes = [
        node("QuantizeLinear", ["x", "step", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "step", "zero"], ["a"]),
        node("Relu", ["a"], ["y"]),
    ]
    onnx.save(model_of(nodes, {"x": [1, 256]}, {"step": 2.0, "zero": np.uint8(5)}), "net.onnx")
    outcome = run("check net.onnx --values integer --cores 2 --each-pass")
    assert outcome.status == 0 and "no error against onnxruntime" in outcome.out
    assert -10 <= np.min(chosen) < 0 and 490 < np.max(chosen) <= 500


@pytest.mark.parametrize("values", ["ideal", "integer"])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [(TensorProto.INT8, -128, 127), (TensorProto.UINT8, 0, 255), (TensorProto.INT32, -2048, 2047)],
)
def test_an_input_of_whole_numbers_gets_whole_numbers(run, chosen, values, dtype, low, high):
    nodes = [node("DequantizeLinear", ["x", "step"], ["y"])]
    onnx.save(model_of(nodes, {"x": [1, 256]}, {"step": 0.5}, dtype=dtype), "net.onnx")
    assert "ok: " in run(f"check net.onnx --values {values} --cores 2").out
    assert low <= np.min(chosen) < low + 30 and high - 30 < np.max(chosen) <= high
    np.save("x.npy", np.full((1, 256), 0.5))
    assert "takes whole numbers" in run(f"check net.onnx --values {values} --input x.npy").err


def test_ir_is_checked_on_either_side_of_quantisation(run, tmp_path):
    run("compile net.onnx --emit onnx -o real.mlir")
    assert "dB above the error against the interpreted input" in run("check real.mlir INTEGER").out
    for stage in ("plans", "bufferized"):
        run(f"compile net.onnx INTEGER --emit {stage} -o {stage}.mlir")
    (tmp_path / "hand.mlir").write_text(ON_INTEGERS)
    for line in ("plans.mlir --calibration samples.npz", "bufferized.mlir", "hand.mlir --cores 2"):
        outcome = run(f"check {line} --each-pass")
        assert outcome.out.endswith("ok: bits equal to those of the interpreted input\n"), line
    assert "needs real numbers" in run("check plans.mlir --least-db 20").err
    assert "is for --values integer" in run("check net.onnx --least-db 20").err


def test_decibels_at_their_ends():
    assert decibels(np.array([1.1, 5]), np.array([1, np.inf])) == pytest.approx(20)
    assert decibels(np.zeros(2), np.zeros(2)) == np.inf
    assert decibels(np.ones(2), np.zeros(2)) == decibels(np.ones(2), np.ones(3)) == -np.inf


def test_the_advised_cut_leaves_no_part_of_a_table(run):
    nodes = [
        node("MatMul", ["x", "w"], ["sums"], name="dense"),
        node("Tanh", ["sums"], ["bent"], name="tanh"),
        node("Mul", ["bent", "sums"], ["y"], name="gate"),
    ]
    onnx.save(model_of(nodes, {"x": [1, 2, 4, 4]}, {"w": np.eye(4, dtype="f")}), "net.onnx")
    advice = run("compile net.onnx INTEGER -o net").out
    assert "extension instructions (vlut) in 'tanh', 'gate'." in advice
    cut = re.search("use (--outputs .*)", advice)[1]
    outcome = run(f"compile net.onnx INTEGER -o net {cut}")
    assert outcome.status == 0 and "extension" not in outcome.out


@pytest.mark.parametrize(
    ("line", "calibration"),
    [
        ("compile net.onnx -o net", "net/data.npz"),
        ("check net.onnx -o net", "net/data.npz"),
        ("compile net.onnx --emit plans -o x.mlir", "x.weights.npz"),
        ("compile net.onnx --emit plans -o x.mlir", "x.mlir"),
        ("compile net.onnx --dump-ir net -o other", "net/00-input.mlir"),
        ("sweep net.onnx -o x.csv", "x.svg"),
    ],
)
def test_no_output_replaces_the_calibration(run, tmp_path, line, calibration):
    (tmp_path / "net").mkdir()
    shutil.copy("samples.npz", calibration)
    outcome = run(f"{line} --values integer --calibration {calibration}")
    assert outcome.status == 1 and "would destroy the calibration file" in outcome.err
    assert (tmp_path / calibration).read_bytes() == (tmp_path / "samples.npz").read_bytes()


def test_nor_does_an_output_of_pimdsl_opt(run, pimdsl_opt):
    shutil.copy("samples.npz", "x.weights.npz")
    passes = 'onnx-to-pim{values=integer calibration="x.weights.npz" to=plans}'
    assert "would destroy" in pimdsl_opt("net.onnx", "-p", passes, "-o", "x.mlir").err


@pytest.mark.slow
def test_the_ir_after_every_pass_compiles_onward_to_the_same_bytes(run, tmp_path, contents):
    assert run("compile net.onnx INTEGER --dump-ir ir -o direct").status == 0
    dumps = sorted((tmp_path / "ir").glob("*.mlir"))
    assert any(path.name.endswith("spatial-quantize.mlir") for path in dumps)
    for path in dumps:
        outcome = run(f"compile {path} --calibration samples.npz -o onward")
        assert outcome.status == 0, f"{path.name}: {outcome.err}"
        assert contents(tmp_path / "onward") == contents(tmp_path / "direct"), path.name


def test_the_quantised_ir_is_that_of_the_pass_and_no_later():
    module = quantized_ir(network(), calibration={"x": SAMPLES})
    [conv] = [op for op in module.walk() if op.name == "spat.conv2d_plan"]
    assert str(conv.weight.type.element_type) == "i8" and conv.mapping is None
