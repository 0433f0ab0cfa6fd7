"""A head that belongs on the host is named so, and the advised `--outputs` compiles the rest."""

import re
import shlex

import onnx
import pytest
from onnx.parser import parse_model

from pimdsl import Program

BODY = """
<ir_version: 10, opset_import: ["": 17, "ai.onnx.ml": 1]>
g (float[1, 4] x) => (y) <int64[1] k = {2}, int64[3] box = {1, 1, 4}, int64[3] one = {1, 1, 1}> {
    logits = Neg (x)
    scores = Sigmoid (logits)
    %s
}"""

HEADS = {
    "ZipMap": ("y = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1, 2, 3]> (scores)", ["scores"]),
    "Binarizer": ("y = ai.onnx.ml.Binarizer (scores)", ["scores"]),
    "TopK": (
        "best, at = TopK (scores, k) y = GatherElements <axis = 1> (logits, at)",
        ["scores", "logits"],
    ),
    "Multinomial": ("y = Multinomial (logits)", ["logits"]),
    "NonZero": ("at = NonZero (scores) y = Transpose (at)", ["scores"]),
    "NonMaxSuppression": (
        """boxes = Reshape (logits, box) peak = ReduceMax (scores) best = Reshape (peak, one)
        y = NonMaxSuppression (boxes, best, k)""",
        ["boxes", "best"],
    ),
}


@pytest.mark.parametrize("op_type", HEADS)
def test_the_advice_leaves_the_head_to_the_host(pimdsl_cli, tmp_path, op_type):
    head, outputs = HEADS[op_type]
    onnx.save(parse_model(BODY % head), tmp_path / "net.onnx")
    command = ["check", tmp_path / "net.onnx", "--cores", "1", "-o", tmp_path / "out"]
    message = pimdsl_cli(*command).err
    assert re.search(f"{op_type}: it .*, so it belongs on the host", message)
    assert "--constant" not in message
    [flags] = re.findall("what comes before, use (--outputs .*)", message)
    assert "against onnxruntime" in pimdsl_cli(*command, *shlex.split(flags)).out
    assert [port.name for port in Program.load(tmp_path / "out").image.outputs] == outputs
