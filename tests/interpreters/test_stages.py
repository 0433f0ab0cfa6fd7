"""A small network means the same at every stage, also after xDSL's own clean-up passes."""

import numpy as np
import pytest
from xdsl.transforms import get_all_passes

from pimdsl.analysis.stages import Stage
from pimdsl.analysis.verification import verify_module
from pimdsl.dialects.pim.constants import ValuesAttr
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.pipeline import run_pipeline

RNG = np.random.default_rng(0)
INPUTS = {"input0": RNG.standard_normal((1, 4, 6, 6), "f4")}
IMAGE = "tensor<1x4x6x6xf32>"
NETWORK = f"""
func.func @main(%x: {IMAGE}) -> tensor<1x4x3x3xf32> {{
  %w = pim.constant {ValuesAttr.from_array(RNG.standard_normal(144))} : tensor<4x4x3x3xf32>
  %c = spat.conv2d_plan %x, %w pads [1, 1, 1, 1] : ({IMAGE}, tensor<4x4x3x3xf32>) -> {IMAGE}
  %r = spat.relu_plan %c : ({IMAGE}) -> {IMAGE}
  %s = spat.add_plan %r, %x : ({IMAGE}, {IMAGE}) -> {IMAGE}
  %p = spat.pool_plan max %s kernel [3, 3] pads [1, 1, 1, 1] strides [2, 2]
      : ({IMAGE}) -> tensor<1x4x3x3xf32>
  func.return %p : tensor<1x4x3x3xf32>
}}"""


@pytest.mark.parametrize("stage", Stage.PLANS.through(Stage.BUFFERIZED))
def test_stage_keeps_its_meaning(stage):
    module, context = parse_ir(NETWORK), new_context()
    expected = interpret(module, INPUTS)["output0"]
    assert np.isfinite(expected).all()

    def check():
        verify_module(module)
        np.testing.assert_allclose(interpret(module, INPUTS)["output0"], expected, atol=1e-4)

    run_pipeline(context, module, stage)
    check()
    for name in ("canonicalize", "cse", "dce"):
        get_all_passes()[name]()().apply(context, module)
        check()
    run_pipeline(context, module)
    check()
