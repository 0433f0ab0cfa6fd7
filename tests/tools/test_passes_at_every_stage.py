"""Any pass on IR of any stage: it refuses, or changes nothing, or keeps the program right."""

import numpy as np
import pytest
from xdsl.transforms import get_all_passes

import pimdsl
from pimdsl.analysis.stages import Stage
from pimdsl.analysis.verification import verify_module
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.ir_files.writing import ir_text
from pimdsl.universe import UNIVERSE

NETWORK = """func.func @main(%x: tensor<2x6xf32>, %unused: tensor<2xf32>) -> tensor<2x3xf32> {
  %w = onnx.Constant #pim.values<[0.25]> : tensor<6x3xf32>
  %y = onnx.MatMul %x, %w : (tensor<2x6xf32>, tensor<6x3xf32>) -> tensor<2x3xf32>
  %z = onnx.Tanh %y : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %z : tensor<2x3xf32>
}"""
X = np.linspace(-1, 1, 12).reshape(2, 6)

CLEANUPS = {name: get_all_passes()[name] for name in ("dce", "cse", "canonicalize")}
FOR_ANY_STAGE = ("pim-load-weights", "pim-store-weights", "pim-set-target", "onnx-to-pim")
LEAVE_THE_PIPELINE = ("pim-outline-kernels", "convert-spatial-to-linalg")


@pytest.mark.parametrize("stage", Stage)
def test_every_pass(stage):
    original = pimdsl.lower(parse_ir(NETWORK), stage, cores=2, crossbar_size=4, crossbar_count=1)
    text = ir_text(original)
    for name, factory in {**CLEANUPS, **UNIVERSE.all_passes}.items():
        if name in FOR_ANY_STAGE:
            continue
        module = original.clone()
        try:
            factory()().apply(new_context(), module)
        except pimdsl.PimError as error:
            lacks_data = (name, stage) == ("spatial-quantize", Stage.PLANS)
            assert ("--calibration" if lacks_data else "stage") in str(error), name
            assert name not in CLEANUPS
            assert ir_text(module) == text, name
            continue
        verify_module(module)
        if name in LEAVE_THE_PIPELINE and stage.rank <= Stage.GRAPH.rank:
            continue
        if ir_text(module) != text:
            output = pimdsl.compile(module).run({"input0": X, "input1": [0, 0]})["output0"]
            np.testing.assert_allclose(
                output, np.tanh(X @ np.full((6, 3), 0.25)), 1e-5, err_msg=name
            )


def test_the_advice_to_lower_first_works(tmp_path, pimdsl_opt):
    (path := tmp_path / "net.mlir").write_text(NETWORK)
    for name in ("pim-merge-compute-nodes", "convert-spatial-to-pim", "pim-verify"):
        advice = pimdsl_opt(path, "-p", name).err.partition("; run ")[2].partition(" first")[0]
        assert pimdsl_opt(path, "-p", f"{advice},{name}").status == 0


DEAD_OP = """func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {{
  %r = {compute} (%x = %a : tensor<2xf32>, %y = %b : tensor<2xf32>) -> tensor<2xf32> {{
    %dead = spat.tanh %y : tensor<2xf32>
    %z = spat.relu %x : tensor<2xf32>
    spat.yield %z : tensor<2xf32>
  }}
  func.return %r : tensor<2xf32>
}}"""


@pytest.mark.parametrize("compute", ["spat.graph_compute", "spat.scheduled_compute cores [1]"])
@pytest.mark.parametrize("name", CLEANUPS)
def test_an_input_that_only_dead_code_used(compute, name):
    module = parse_ir(DEAD_OP.format(compute=compute))
    CLEANUPS[name]()().apply(new_context(), module)
    assert "spat.tanh" not in ir_text(module)
    outputs = pimdsl.compile(module).run({"input0": [-1, 2], "input1": [3, 4]})
    assert outputs["output0"].tolist() == [0, 2]
