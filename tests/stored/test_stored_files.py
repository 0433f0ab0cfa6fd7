"""Files that an earlier pimdsl wrote still open. Add a folder for a new format; never edit one.

The weights are made up: those of examples/small_conv.mlir, the numbers 0 to 299, and six small
integers.
"""

from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.analysis.stages import Stage

FORMAT_1 = Path(__file__).parent / "format1"
FORMAT_2 = Path(__file__).parent / "format2"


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


def assert_is_the_integer_layer(program):
    """The kernels [1, -2, 3] and [1, 5, 0] on bytes, a ReLU, a scale of 16 and a zero point."""
    image = np.array([[[[200, 31], [7, 255]]]], np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image[0, 0], [(0, 0), (1, 1)]), 3, 1)
    sums = np.moveaxis(windows @ np.array([[1, -2, 3], [1, 5, 0]]).T, -1, 0)
    output = program.run({"x": image})["y"]
    assert output.dtype == np.int8
    assert output[0].tolist() == ((np.maximum(sums, 0) + 8) // 16 - 20).tolist()


def test_an_integer_program_directory():
    assert_is_the_integer_layer(pimdsl.Program.load(FORMAT_2 / "program"))


@pytest.mark.parametrize("stage", ["plans", "bufferized"])
def test_ir_on_integers(stage):
    program = pimdsl.compile(FORMAT_2 / f"{stage}.mlir", target=FORMAT_2 / "chip.toml")
    assert program.image.chip.cores == 2
    assert_is_the_integer_layer(program)
