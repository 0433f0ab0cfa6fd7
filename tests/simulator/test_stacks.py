"""A stack of samples gives what they would give one after another."""

from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.simulator import values
from pimdsl.target.image import Port
from pimdsl.target.resolve import resolve_target
from pimdsl.tools.cli import main
from tests.assembler import image_of, integer_image, random_image
from tests.simulator.test_values import RESULTS, program

SETUP = "sldi r0 0; sldi r1 1024; sldi r2 0; sldi r3 2048; sldi r4 64; sldi r6 0; sldi r7 0"
DOUBLING = f"{SETUP}; ld r0 r0 0 0 2; vvadd r4 r0 r0 0 0 2; st r2 r4 0 0 2"
both_values = pytest.mark.parametrize("make", [image_of, integer_image])


def assert_same_bits_in_any_block(monkeypatch, subject, x):
    expected = np.stack([subject.run({"x": sample})["y"] for sample in x])
    for block in (1, 3, len(x)):
        monkeypatch.setattr(values, "BLOCK_SAMPLES", block)
        np.testing.assert_array_equal(subject.run({"x": x})["y"], expected, strict=True)


@pytest.mark.parametrize("body", RESULTS)
def test_ideal_instruction(monkeypatch, body):
    x = np.random.default_rng(0).normal(size=(7, 4))
    assert_same_bits_in_any_block(monkeypatch, program(body), x)


@pytest.mark.parametrize("length", [1, 9, 128])
def test_long_sums_of_floats_keep_their_order(monkeypatch, length):
    random = np.random.default_rng(length)
    body = (
        f"vsoftmax r4 r0 0 0 {length}; mvmul r0 r0 8 0 0; vavg r4 r0 r5 0 {length}; "
        f"saddi r6 r4 128; vvdmul r6 r0 r0 0 0 {length}; lmv r6 r0 1 1 {length}"
    )
    text = f"{SETUP}; sldi r4 512; sldi r5 1; ld r0 r0 0 0 128; lldi r4 0 0 300; {body}"
    matrix = random.normal(size=(128, length))
    subject = Program(image_of(f"{text}; st r2 r4 0 0 300", matrices=[matrix], x=128, y=300))
    assert_same_bits_in_any_block(monkeypatch, subject, random.normal(size=(7, 128)))


def test_random_ideal_program(monkeypatch):
    image = random_image(0, resolve_target(cores=6))
    subject = Program(replace(image, inputs=(Port("x", (16, 64), 0, (1, 0)),)))
    x = np.random.default_rng(0).normal(size=(5, 16, 64))
    assert_same_bits_in_any_block(monkeypatch, subject, x)


@both_values
def test_blocks_are_as_large_as_memory_allows(monkeypatch, make):
    subject, reports = Program(make(DOUBLING, x=2, y=2)), []
    monkeypatch.setattr(values, "BLOCK_BYTES", 30_000)  # for 13 samples in bytes, or 3 in floats
    x = np.arange(-20, 20).reshape(20, 2)
    y = subject.run({"x": x}, progress=lambda *report: reports.append(report))["y"]
    assert y.tolist() == (2 * x).tolist()
    blocks = 2 if make is integer_image else 7
    assert reports == [(3 * (block + 1), 3 * blocks) for block in range(blocks)]


@both_values
@pytest.mark.parametrize("count", [0, 1])
def test_the_shortest_stacks(make, count):
    y = Program(make(DOUBLING, x=2, y=2)).run({"x": np.ones((count, 2))})["y"]
    assert (y.shape, y.tolist()) == ((count, 2), [[2, 2]] * count)


def test_an_overflow_counts_samples_from_the_start_of_the_stack(monkeypatch):
    monkeypatch.setattr(values, "BLOCK_SAMPLES", 4)
    with pytest.raises(PimError, match="of sample 9 depends"):
        Program(integer_image(DOUBLING, x=2, y=2)).run({"x": np.arange(45, 67).reshape(11, 2)})


@both_values
def test_a_program_that_keeps_state_sees_its_samples_in_turn(make):
    text = (
        f"{SETUP}; ld r0 r0 0 0 1; ld r4 r6 0 0 1; vvadd r4 r4 r0 0 0 1; "
        "st r6 r4 0 0 1; st r2 r4 0 0 1"
    )
    total = Program(make(text, constants=[10], x=1, y=1))
    assert total.run({"x": [1]})["y"].tolist() == [11]
    assert total.run({"x": [[2], [3], [4]]})["y"].tolist() == [[13], [16], [20]]
    assert total.run({"x": [5]})["y"].tolist() == [25]


@both_values
def test_a_stack_never_takes_an_output_from_what_another_sample_left(make):
    delay = Program(make(f"{SETUP}; st r2 r4 0 0 1; ld r4 r0 0 0 1", x=1, y=1))
    for _ in range(2):
        with pytest.raises(PimError, match="sample 0 depends on memory that the program never"):
            delay.run({"x": [[1], [2], [3]]})


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2,), "'x' is a stack of 3, but 'z' is one sample"), ((4, 2), "'z' is a stack of 4")],
)
def test_all_inputs_are_stacked_alike(shape, message):
    image = image_of(DOUBLING, x=2, y=2)
    image = replace(image, inputs=(*image.inputs, Port("z", (2,), 0, (0,))))
    with pytest.raises(PimError, match=message):
        Program(image).run({"x": np.ones((3, 2)), "z": np.ones(shape)})


@both_values
def test_the_command_takes_a_stack(tmp_path, monkeypatch, make):
    monkeypatch.chdir(tmp_path)
    Program(make(DOUBLING, x=2, y=2)).save("net")
    np.save("x.npy", [[1, 2], [3, 4], [5, 6]])
    assert not main(["run", "net", "--input", "x.npy", "-o", "y.npz"])
    assert np.load("y.npz")["y"].tolist() == [[2, 4], [6, 8], [10, 12]]
