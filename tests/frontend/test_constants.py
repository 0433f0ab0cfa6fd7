"""`--constant`, on every command that takes a model."""

import csv
import json
import re
import shlex

import numpy as np
import onnx
import pytest
from onnx.parser import parse_model

import pimdsl
from pimdsl.constants import parse_constant
from pimdsl.frontend import import_onnx, load_model
from pimdsl.interpreters import interpret
from tests.frontend.models import by_onnxruntime

CHOICE = """
<ir_version: 10, opset_import: ["": 17]>
g (float[1, n] x, int32 rate, float[1, n] gain) => (float[1, n] y) <int32 fast = {16000}> {
    is_fast = Equal (rate, fast)
    z = If (is_fast) <then_branch = t () => (t) { t = Relu (x) },
                      else_branch = e () => (e) { e = Neg (x) }>
    y = Mul (z, gain)
}"""
SHAPE = ["--input-shape", "x=1x3"]
X = {"x": np.array([[1, -2, 3]], np.float32)}


@pytest.fixture
def path(tmp_path):
    onnx.save(parse_model(CHOICE), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


@pytest.mark.parametrize(
    ("text", "value"),
    [("a=1", 1), ("a=-.5", -0.5), ("a=True", True), ("a=1,2", [1, 2]), ("a=[[1],[2]]", [[1], [2]])],
)
def test_forms(text, value):
    assert parse_constant(text) == ("a", value)


@pytest.mark.parametrize(
    ("rate", "gain", "y"), [(16000, 2, [2, 0, 6]), (8000.0, [1, 2, 3], [-1, 4, -9])]
)
def test_a_value_is_broadcast_and_chooses_the_branch(path, rate, gain, y):
    options = {"input_shapes": {"x": (1, 3)}, "constants": {"rate": rate, "gain": gain}}
    assert interpret(import_onnx(path, **options), X)["y"].tolist() == [y]
    assert by_onnxruntime(load_model(path, **options), X)["y"].tolist() == [y]


@pytest.mark.parametrize(
    ("constant", "message"),
    [
        ("rat=1", "no input 'rat'; the nearest are 'rate'"),
        ("z=1", "no input 'z'"),
        ("rate=0.5", "holds int32, which 0.5 is not"),
        ("rate=4294967296", "holds int32, which 4294967296 is not"),
        ("gain=1e39", "holds float32, which 1e+39 is not"),
        ("rate=1,2", "has the shape [], not [2]"),
        ("gain=1,2", "has the shape [1, 3], not [2]"),
        ("gain=[[1],[]]", "is no array of real numbers"),
        ("rate=fast", "a constant has the form"),
        ("rate=none.npy", "cannot read none.npy"),
    ],
)
def test_bad_values(pimdsl_cli, path, constant, message):
    outcome = pimdsl_cli("check", path, *SHAPE, "--constant", constant)
    assert outcome.status and message in outcome.err


def test_the_advice_works_and_the_reference_gets_the_value(pimdsl_cli, path, tmp_path):
    np.save(tmp_path / "a=b.npy", 16000)
    [flags] = re.findall("use (--constant .*)", pimdsl_cli("check", path, *SHAPE).err)
    flags = shlex.split(flags.replace("VALUE", str(tmp_path / "a=b.npy")))
    outcome = pimdsl_cli("check", path, *SHAPE, "--cores", "1", *flags)
    assert flags[1].startswith("rate=") and len(flags) == 2
    assert outcome.status == 0 and "against onnxruntime" in outcome.out


def test_evaluate_and_sweep(pimdsl_cli, path, tmp_path):
    constants = {"rate": 16000, "gain": 2}
    pimdsl.compile(path, cores=1, input_shapes={"x": (1, 3)}, constants=constants).save(
        tmp_path / "net"
    )
    np.savez(tmp_path / "data.npz", x=X["x"])
    data = ["--data", tmp_path / "data.npz", "--reference", path]
    flags = ["--constant", "rate=16000", "--constant", "gain=2"]
    assert "--constant rate=VALUE" in pimdsl_cli("evaluate", tmp_path / "net", *data).err
    figures = json.loads(pimdsl_cli("evaluate", tmp_path / "net", *data, *flags, "--json").out)
    assert figures["agreement"] == 1
    table = tmp_path / "sweep.csv"
    pimdsl_cli("sweep", path, *SHAPE, "--cores", "1", "--jobs", "1", *data, *flags, "-o", table)
    [row] = csv.DictReader(table.read_text().splitlines())
    assert float(row["agreement"]) == 1
