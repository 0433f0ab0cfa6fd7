"""Files that an earlier pimdsl wrote still open. Add a folder for a new format; never edit one.

The weights are made up: those of examples/small_conv.mlir, the numbers 0 to 299, a few small
integers, and the matrix W below.
"""

from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.analysis.stages import Stage
from pimdsl.analysis.verification import verify_module
from pimdsl.ir_files.reading import parse_ir
from pimdsl.target.resolve import resolve_target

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


W = (np.arange(16).reshape(4, 4) % 5 - 2) / 4
IDS = np.array([3, -4])
X = np.random.default_rng(0).normal(size=(3, 16))
ROWS = np.arange(72).reshape(36, 2) % 7 - 3


def _states():
    """Of h = h W + x, from all ones."""
    states = [np.ones(4)]
    for row in X[:, :4]:
        states.append(states[-1] @ W + row)
    return np.array(states[1:])


SAMPLES = {
    "look_up": (
        {"ids": IDS, "n": np.array([-7, 5_000_000])},
        [np.sign(np.sin(W[IDS])), [-20, 15_000_001]],
    ),
    "analog": ({"ids": IDS}, [np.tanh(W[IDS] @ W)]),
    "phases": ({"x": X[:2, :4]}, [np.maximum(X[:2, :4] @ W, 0) @ W.T]),
    "spill": ({"x": X[:2]}, [np.tanh(X[:2]) * np.tanh(X[:2]).max()]),
    "loop": ({"x": X[:, :4]}, [_states()[-1], np.maximum(_states(), 0)]),
    "loaders": ({"input0": ROWS[None, None]}, [[[ROWS[:-1] @ [[1], [2]] + ROWS[1:] @ [[3], [4]]]]]),
    "resident": ({"input0": X[:2, :4]}, [X[:2, :4] @ W]),
    "written": ({"input0": W[:3, :3]}, [W[:3, :3] @ W[:3, :3].T + np.maximum(W[:3, :3], 0)]),
    # The pool pads with 20, and after the shift the integers are [5, 3] and [25, 25].
    "scales": ({"x": [[[[-9, 13]], [[100, 7]]]]}, [[[[[2, 1]], [[6.5, 6.5]]]]]),
    "last_index": ({"x": np.array([[1, 1, 0], [1, 0, 1]], bool)}, [[[1], [2]]]),
}
"""For each folder, inputs and their outputs. Only `analog` and `scales` have integer values.

`loaders/scheduled.mlir` also has tables of `i16`.
"""


@pytest.mark.parametrize(
    "path",
    sorted(path for name in SAMPLES for path in (FORMAT_2 / name).iterdir()),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_programs_and_ir_of_what_came_with_format_2(path):
    inputs, expected = SAMPLES[path.parent.name]
    program = pimdsl.Program.load(path) if path.is_dir() else pimdsl.compile(path)
    tolerance = 0.01 if program.image.values == "integer" else 1e-6
    for actual, wanted in zip(program.run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance)
    assert program.time().latency_ns > 0


@pytest.mark.parametrize(("name", "value"), [("ids", 4), ("n", 5_592_406)])
def test_ports_keep_their_range_and_their_limit(name, value):
    program = pimdsl.Program.load(FORMAT_2 / "look_up" / "program")
    with pytest.raises(pimdsl.PimError, match=f"input '{name}'"):
        program.run({"ids": IDS, "n": IDS, name: np.array([0, value])})


@pytest.mark.parametrize("file", ["analog.toml", "analog/program/chip.json"])
def test_chip_files_with_analog_settings_and_parts(file):
    chip = resolve_target(FORMAT_2 / file)
    assert (chip.rules, chip.instruction_memory) == ("physical", 65536)
    assert (chip.analog.encoding, chip.analog.programming_error) == ("offset", 0.002)
    assert (chip.parts.adc.area_um2, chip.parts.adc.energy_pj) == (900, 2)


def test_a_program_runs_on_the_analog_crossbars_of_its_chip():
    inputs, (expected,) = SAMPLES["analog"]
    program = pimdsl.Program.load(FORMAT_2 / "analog" / "program")
    assert not np.allclose(program.run(inputs, analog=True)["y1"], expected, atol=0.01)
    flawless = {"analog.programming_error": 0, "analog.read_noise": 0}
    outputs = program.run(inputs, analog=True, chip_fields=flawless)
    np.testing.assert_allclose(outputs["y1"], expected, atol=0.01)


def test_the_text_of_the_other_new_ops():
    for text in (FORMAT_2 / "ops.mlir").read_text().split("// -----"):
        verify_module(parse_ir(text))
