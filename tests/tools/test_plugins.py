"""The example package, installed beside pimdsl, and what happens when a plug-in is broken."""

import os
import re
import subprocess
import sys
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.builders import FunctionBuilder
from pimdsl.dialects import spatial
from pimdsl.plugins import load_plugin
from tests.analog.programs import matmul_integer

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def with_acme(pytestconfig, tmp_path_factory):
    """Runs one of the tools where the package is installed."""
    site, package = tmp_path_factory.mktemp("site"), pytestconfig.rootpath / "examples/acme_plugin"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, package]
    subprocess.run(install, check=True)

    def run(tool, *arguments):
        command = [Path(sys.executable).with_name(tool), *arguments]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(site)})

    return run


def test_its_onnx_op_strategy_placer_and_chip(with_acme, tmp_path):
    x, w, b = (RNG.standard_normal(shape, "f4") for shape in [(2, 3, 5, 4), (6, 3, 1, 1), 6])
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17, "acme" : 1]>
        net (float[2,3,5,4] x) => (float[2,6,5,4] y) {
          c = Conv(x, w, b)
          y = acme.SquaredRelu(c)
        }""")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (w, b), "wb"))
    onnx.save(model, tmp_path / "net.onnx")
    flags = ["--target", "acme16", "--conv-lowering", "pixelwise", "--placer", "least-busy"]
    with_acme("pimdsl", "compile", tmp_path / "net.onnx", *flags, "-o", tmp_path / "net")

    program = pimdsl.Program.load(tmp_path / "net")
    convolved = np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]) + b[:, None, None]
    np.testing.assert_allclose(program.run({"x": x})["y"], convolved.clip(0) ** 2, atol=1e-4)
    assert (program.image.chip.name, program.image.chip.cores) == ("acme16", 16)
    assert "pixelwise" in (tmp_path / "net/manifest.json").read_text()


def test_its_device(with_acme, tmp_path):
    matmul_integer(np.full((4, 500), 3), cores=1).save(tmp_path / "net")
    np.save(tmp_path / "x.npy", np.full((1, 4), 127, np.int8))
    settings = "device=acme-rram", "adc_range=ideal", "programming_error=0.1", "age=9"
    flags = ["--analog", *(f"--set=analog.{each}" for each in settings), "-o", tmp_path / "y.npz"]
    with_acme("pimdsl", "run", tmp_path / "net", "--input", tmp_path / "x.npy", *flags)
    weights = (np.load(tmp_path / "y.npz")["y"] + 128 * 4 * 3) / (255 * 4)
    assert weights.mean() == pytest.approx(3 * 0.98 * np.exp(0.1**2 / 2), rel=0.01)
    assert weights.std() == pytest.approx(3 * 0.1 / np.sqrt(4), rel=0.1)


def test_its_dialect_in_stock_xdsl_opt(with_acme, tmp_path):
    (tmp_path / "in.mlir").write_text("""
        func.func @main(%x: tensor<3x8xf32>) -> tensor<3xf32> {
          %y = acme.row_energy %x : tensor<3x8xf32> -> tensor<3xf32>
          func.return %y : tensor<3xf32>
        }""")
    passes = "lower-acme,onnx-to-pim{placer=least-busy}"
    with_acme("xdsl-opt", tmp_path / "in.mlir", "-p", passes, "-o", tmp_path / "out.mlir")
    x = RNG.standard_normal((3, 8), "f4")
    energies = pimdsl.compile(tmp_path / "out.mlir").run({"input0": x})["output0"]
    np.testing.assert_allclose(energies, (x * x).sum(axis=1), rtol=1e-5)


def test_the_example_of_the_builders(pytestconfig):
    page = (pytestconfig.rootpath / "docs/extending.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"## Builders\n.*?```python\n(.*?)```", page, re.DOTALL)
    exec(code, names := {})
    x = RNG.standard_normal((4, 8), "f4")
    expected = np.tanh(x @ np.hstack(names["weights"]))
    np.testing.assert_allclose(names["program"].run({"x": x})["y"], expected, atol=1e-5)


@pytest.fixture
def offer(monkeypatch):
    """Makes it seem that packages offer these objects under the name `theirs`."""

    def install(group, *values):
        entries = EntryPoints(EntryPoint("theirs", value, group) for value in values)
        monkeypatch.setattr("pimdsl.plugins.entry_points", entries.select)

    return install


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["absent_package:X"], "fails to load: No module named 'absent_package'; repair or"),
        (["math:absent"], r"'theirs' in group \(math:absent\) fails to load"),
        (["math:pi"], "must name a str, not a float"),
        (["os:name", "os:sep"], "has the same name as os:sep"),
    ],
)
def test_a_broken_plugin_is_named(values, message, offer):
    offer("group", *values)
    with pytest.raises(pimdsl.PimError, match=message):
        load_plugin("group", "theirs", str)


def three_products():
    function = FunctionBuilder({"x": (2,)})
    lane = function.lanes(3)
    matrix = lane.bank(np.arange(12).reshape(3, 2, 2))(lane, lane.at[0])
    lane.write_tile(lane(spatial.VmmOp(lane.read(function.inputs["x"], [0], [2]), matrix)), [2])
    return function.finish({"y": lane.finish()[0]})


@pytest.fixture
def compile_with(offer, monkeypatch):
    def run(placer):
        monkeypatch.setattr(sys.modules[__name__], "PLACER", placer, raising=False)
        offer("pimdsl.placers", f"{__name__}:PLACER")
        return pimdsl.compile(three_products(), placer="theirs", cores=8, crossbar_count=2)

    return run


def test_a_placer_decides_the_cores(compile_with):
    program = compile_with(lambda problem: [6, 3, 6])
    assert program.run({"x": [1, 1]})["y"].tolist() == [2, 4, 10, 12, 18, 20]
    working = [number for number, core in enumerate(program.image.cores) if len(core.code)]
    assert working == [3, 6]


@pytest.mark.parametrize(
    ("placer", "message"),
    [
        (lambda _: [0, 1], "must return a whole number for each of the 3 groups"),
        (lambda _: [0.0, 1.0, 2.0], "must return a whole number"),
        (lambda _: None, "must return a whole number"),
        (lambda _: [0, 1, 8], "uses core 8, but the chip has 8 cores"),
        (lambda _: [0, -1, 2], "uses core -1"),
        (lambda _: [5, 5, 5], "puts 3 crossbars on core 5, which has 2"),
        (lambda _: 1 / 0, "placer 'theirs' fails: division by zero"),
        ("text", "must name a Callable, not a str"),
    ],
)
def test_a_bad_placement_is_refused(placer, message, compile_with):
    with pytest.raises(pimdsl.PimError, match=message):
        compile_with(placer)


def test_an_unknown_placer_lists_the_known(offer):
    offer("pimdsl.placers", "os:name")
    with pytest.raises(pimdsl.PimError, match="placer 'best'; use min-contention, peft, theirs"):
        pimdsl.compile(three_products(), placer="best")
