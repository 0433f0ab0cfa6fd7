import copy
import math
import runpy

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, random_image, shared

X = np.array([-1.5, 0.25, 2.5, 4], np.float32)
MATRIX = np.arange(16).reshape(4, 4) - 12
SETUP = "sldi r0 0; sldi r1 1024; sldi r2 0; sldi r3 2048; sldi r4 64; sldi r5 2"
LOAD, STORE = f"{SETUP}; ld r0 r0 0 0 4", "st r2 r4 0 0 4"


def program(body, *other_cores, **options):
    """`body` finds x at r0, and leaves y at r4."""
    text = f"{LOAD}; lldi r4 0 0 4; {body}; {STORE}"
    return Program(image_of(text, *other_cores, matrices=[MATRIX], x=4, y=4, **options))


with np.errstate(all="ignore"):
    RESULTS = {
        "mvmul r4 r0 8 0 0": X @ MATRIX,
        "mvmul r4 r0 8 1 0": np.maximum(X @ MATRIX, 0),
        "mvmul r0 r0 8 0 0; lmv r4 r0 0 0 4": X @ MATRIX,
        "vvadd r4 r0 r0 4 1 3": [-1.25, 2.75, 6.5, 0],
        "vvsub r4 r0 r0 3 2 2": [0, 0, 4, 3.75],
        "vvmul r4 r0 r0 0 9 4": X * X,
        "vvmax r4 r0 r4 0 0 4": [0, 0.25, 2.5, 4],
        "vvdmul r4 r0 r0 0 0 4": [X @ X, 0, 0, 0],
        "vavg r4 r0 r5 1 2": [2.125, 0, 0, 0],
        "vmv r4 r0 r5 2": [-1.5, 2.5, 0, 0],
        "vmv r4 r0 r2 4": [-1.5] * 4,
        "sldi r6 1; vmv r6 r0 r2 3; lmv r4 r0 0 0 4": [-1.5] * 4,
        "vrsu r4 r0 r5 0 0 4": [-1.5, 0.25, 2, 2],
        "vrsl r4 r0 r5 0 0 4": [2, 2, 2.5, 4],
        "vrelu r4 r0 0 0 4": [0, 0.25, 2.5, 4],
        "vtanh r4 r0 0 0 4": np.tanh(X),
        "vsigm r4 r0 0 0 4": 1 / (1 + np.exp(-X)),
        "vsoftmax r4 r0 0 0 4": np.exp(X) / np.exp(X).sum(),
        "vexp r4 r0 0 0 4": np.exp(X),
        "vlog r4 r0 0 0 4": np.log(X),
        "vrecip r4 r0 0 0 4": 1 / X,
        "vsqrt r4 r0 0 0 4": np.sqrt(X),
        "verf r4 r0 0 0 4": [math.erf(x) for x in X],
        "vsin r4 r0 0 0 4": [math.sin(x) for x in X],
        "vround r4 r0 0 0 4": [-2, 0, 2, 4],
        "smuli r6 r5 3; ssub r6 r6 r5; smul r6 r6 r6; saddi r6 r6 -15; sadd r6 r6 r5; "
        "lmv r4 r6 0 0 1": [4, 0, 0, 0],
    }


@pytest.mark.parametrize("body", RESULTS)
def test_instruction(body):
    np.testing.assert_allclose(program(body).run({"x": X})["y"], RESULTS[body], rtol=1e-6)


def test_data_passes_between_cores_sample_after_sample():
    squares = program(
        "send r0 1 0 4; lldi r0 0 0 4; wait 7 1; ld r4 r2 0 0 4",
        f"{SETUP}; recv r0 0 8 4; vvmul r4 r0 r0 6 8 4; {STORE}; sync 0 7",
    )
    for scale in (1, 2):
        assert squares.run({"x": X * scale})["y"].tolist() == ((X * scale) ** 2).tolist()
    assert copy.deepcopy(squares).run({"x": [1, 2, 3, 4]})["y"].tolist() == [1, 4, 9, 16]


@pytest.mark.parametrize(
    ("body", "other", "message"),
    [
        (
            "lmv r4 r9 0 0 4",
            "",
            "core 0, instruction 9 .lmv r4, r9.*nothing has been written to r9",
        ),
        ("sadd r6 r9 r0", "", "nothing has been written to r9"),
        ("smuli r6 r3 2000000", "", "32-bit"),
        ("lldi r0 0 1048574 4", "", "4 elements at byte 1048574 do not fit.*local"),
        ("lldi r0 0 -1 4", "", "at byte -1 do not fit"),
        ("ld r0 r2 2 2046 4", "", "do not fit the 4096 bytes of global"),
        ("ld r0 r4 0 0 4", "", "global memory"),
        ("ld r0 r1 0 0 4", "", "even register"),
        ("lmv r0 r0 1 1 3", "", "overlap"),
        ("vmv r5 r0 r5 2", "", "overlap"),
        ("lmv r4 r0 0 0 0", "", "length is 0"),
        ("lldi r0 1 0 4", "", "only fill with zero"),
        ("vvsll r0 r0 r0 0 0 4", "", "no meaning"),
        ("sld r0 r1 0", "", "a global address needs an even register"),
        ("mvmul r4 r0 4 0 0", "", "weights have 8 bits"),
        ("setbw 16 16; vrelu r4 r0 0 0 4", "", "setbw"),
        ("vvadd r4 r0 r0 4 1 4", "", "'y' depends on memory that the program never wrote"),
        ("send r0 1 0 4", "sldi r0 0; recv r0 0 0 3", "meets a recv of 3 bytes"),
        ("send r0 1 0 4", "sldi r0 0; send r0 0 0 4", "deadlocks:\n  core 0 .*send.*\n  core 1"),
        ("wait 0 2", "sync 0 0", "deadlocks"),
        ("sync 1 5", "", "core 1 never waits"),
    ],
)
def test_faulty_program(body, other, message):
    with pytest.raises(PimError, match=message):
        program(body, other).run({"x": X})


def test_memory_past_the_limit_is_refused():
    chip = resolve_target(local_memory=2**31 - 1)
    with pytest.raises(PimError, match="limit"):
        program("lldi r0 0 2000000000 4", chip=chip).run({"x": X})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "'x', of shape .4,., is missing"),
        ({"x": X, "xx": X}, "no input 'xx'; did you mean 'x'"),
        ({"x": X[:, None]}, r"shape \(4,\), not \(4, 1\); a stack of N samples has shape \(N, 4\)"),
        ({"x": X * 1j}, "real numbers"),
        ({"x": [[1], [1, 2]]}, "not an array"),
        (X, "dict of arrays"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(PimError, match=message):
        program("").run(inputs)


def test_progress_reaches_its_total():
    reports = []
    program("").run({"x": X}, progress=lambda *report: reports.append(report))
    assert reports[-1] == (3, 3)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("seed", range(3))
def test_random_programs_agree_with_the_referee(tmp_path, seed, bits):
    referee = runpy.run_path(str(shared("tools/referee.py")))["Chip"]
    ours = Program(random_image(seed, resolve_target(cores=6, fields={"activation_bits": bits})))
    ours.save(tmp_path)
    expected = referee(tmp_path).run({})["y"]
    assert np.isfinite(expected).all() and expected.any()
    np.testing.assert_allclose(ours.run({})["y"], expected, rtol=1e-5, atol=1e-6)


def test_the_example_program_computes_its_model():
    onnxruntime = pytest.importorskip("onnxruntime")
    folder = shared("example-program")
    inputs = {"x": np.random.default_rng(0).normal(size=(1, 8, 4, 4)).astype(np.float32)}
    [expected] = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(Program.load(folder).run(inputs)["y"], expected, atol=1e-5)
