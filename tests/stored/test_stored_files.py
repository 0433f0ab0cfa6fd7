"""Files that an earlier pimdsl wrote still open. Add a folder for a new format; never edit one.

The weights are made up: those of examples/small_conv.mlir, and the numbers 0 to 299.
"""

from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.analysis.stages import Stage

FORMAT_1 = Path(__file__).parent / "format1"


def assert_is_the_small_convolution(program):
    """examples/small_conv.mlir: all weights 0.25, a ReLU, and a 2x2 pool."""
    image = np.random.default_rng(0).normal(size=(1, 2, 5, 3))
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, 2), axis=(2, 3))
    pooled = np.maximum(windows.sum(axis=(1, 4, 5)) / 4, 0).reshape(2, 4).max(axis=1)
    (output,) = program.run({"input0": image}).values()
    assert pooled.any()
    np.testing.assert_allclose(output[0, :, :, 0], [pooled] * 3, atol=1e-6)


def test_a_program_directory():
    program = pimdsl.Program.load(FORMAT_1 / "program")
    assert_is_the_small_convolution(program)
    assert program.time().latency_ns == 8481


@pytest.mark.parametrize("stage", Stage)
def test_the_ir_of_each_stage(stage):
    assert_is_the_small_convolution(pimdsl.compile(FORMAT_1 / f"{stage}.mlir"))


def test_ir_with_its_weights_beside_it():
    outputs = pimdsl.compile(FORMAT_1 / "weighted.mlir").run({"x": np.ones((1, 20))})
    assert outputs["y"].tolist() == [np.arange(300).reshape(20, 15).sum(axis=0).tolist()]


def test_a_chip_file():
    program = pimdsl.compile(FORMAT_1 / "onnx.mlir", target=FORMAT_1 / "program" / "chip.json")
    assert program.image.chip.cores == 2
    assert_is_the_small_convolution(program)
