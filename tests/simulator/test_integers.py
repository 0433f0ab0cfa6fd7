"""Each instruction on integers, and each way for an integer program to go wrong."""

from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.target.resolve import resolve_target
from pimdsl.target.scaling import Scaling
from tests.assembler import image_of, integer_image

X = [-100, -3, 2, 127]
MATRIX = np.arange(16).reshape(4, 4) - 8
SETUP = "sldi r0 0; sldi r1 1024; sldi r2 0; sldi r3 2048; sldi r4 64; sldi r5 2; sldi r6 256"


def image(body, bits=8, y_bits=None, matrix=MATRIX, **options):
    """`body` finds four elements of x at r0 and leaves four of y at r4. r6 points to free space."""
    y_bits = y_bits or bits
    x_bytes, y_bytes = (4 * -(-each // 8) for each in (bits, y_bits))
    text = (
        f"{SETUP}; ld r0 r0 0 0 {x_bytes}; lldi r4 0 0 {y_bytes}; setbw {bits} {y_bits}; {body}; "
        f"st r2 r4 0 0 {y_bytes}"
    )
    return integer_image(text, matrices=[matrix], x=4, y=4, x_bits=bits, y_bits=y_bits, **options)


def run(body, x=X, *widths, **options):
    return Program(image(body, *widths, **options)).run({"x": x})["y"].tolist()


@pytest.mark.parametrize(
    ("body", "bits", "y_bits", "expected"),
    [
        ("mvmul r4 r0 4 0 0", 8, 12, (X @ MATRIX).tolist()),
        ("mvmul r4 r0 8 1 0", 9, 24, np.maximum(X @ MATRIX, 0).tolist()),
        ("vvadd r4 r0 r0 4 1 3", 20, 20, [-103, -1, 129, 0]),
        ("setbw 40 8; vvsub r4 r0 r0 3 2 2", 40, 40, [0, 0, 102, 130]),
        ("vvmul r4 r0 r0 7 1 3", 8, 48, [0, 9, 4, 16129]),
        ("vvmax r4 r0 r4 0 0 4", 64, 64, [0, 0, 2, 127]),
        ("vvdmul r4 r0 r0 7 1 3", 8, 15, [16142, 0, 0, 0]),
        ("lldi r6 9 0 4; vvsll r4 r0 r6 0 0 4", 8, 17, [-51200, -1536, 1024, 65024]),
        ("lldi r6 2 0 4; vvsra r4 r0 r6 0 0 4", 8, 6, [-25, -1, 0, 31]),
        ("lldi r6 63 0 4; vvsra r4 r0 r6 0 0 4", 8, 8, [-1, -1, 0, 0]),
        ("vrelu r4 r0 0 0 4", 24, 24, [0, 0, 2, 127]),
        ("vrsu r4 r0 r5 0 0 4", 56, 8, [-100, -3, 2, 2]),
        ("sldi r7 -70000; vrsu r4 r0 r7 0 0 4", 8, 18, [-70000] * 4),
        ("vrsl r4 r0 r5 0 0 4", 8, 8, [2, 2, 2, 127]),
        ("vmv r4 r0 r5 2", 24, 24, [-100, 2, 0, 0]),
        ("vmv r4 r0 r2 4", 24, 24, [-100] * 4),
        ("setbw 8 8; sldi r7 1; vmv r4 r7 r5 4", 16, 8, [-1, -1, 0, 0]),
        ("lldi r4 254 1 2; lldi r4 -3 3 1", 8, 8, [0, -2, -2, -3]),
        ("sldi r7 333; lmv r7 r0 0 0 16; vrelu r4 r7 0 0 4", 32, 32, [0, 0, 2, 127]),
        ("lldi r6 1 0 256; lldi r6 2 256 256; vlut r4 r0 r6 7 1 3", 8, 16, [0, 257, 514, 514]),
    ],
)
def test_instruction(body, bits, y_bits, expected):
    assert run(body, X, bits, y_bits) == expected
    assert run(body, [X, X], bits, y_bits) == [expected] * 2


@pytest.mark.parametrize("bits", [8, 12, 13, 26, 27, 28, 30])
def test_a_product_is_exact_past_the_mantissa_of_each_float(bits):
    greatest, chip = 2 ** (bits - 1) - 1, resolve_target(fields={"weight_bits": 32})
    x, matrix = [greatest] * 3 + [1], np.full((4, 4), greatest) - [0, 1, 2, 3]
    expected = [sum(x) * weight for weight in matrix[0].tolist()]
    assert run("mvmul r4 r0 32 0 0", x, bits, 64, matrix=matrix, chip=chip) == expected


def test_the_widest_results_fit_or_overflow_by_one():
    assert run("vvmul r4 r0 r0 4 1 1", [-(2**32), 2**31, 0, 0], 64)[0] == -(2**63)
    with pytest.raises(PimError, match="overflows 64 bits"):
        run("vvmul r4 r0 r0 4 1 1", [2**32, 2**31, 0, 0], 64)


def test_an_overflow_names_its_instruction_its_layer_and_the_first_sample():
    body = "vvadd r6 r0 r0 0 0 4; vrelu r6 r6 0 0 4; lmv r0 r6 0 0 4; mvmul r4 r0 8 0 0"
    with pytest.raises(PimError) as refusal:
        run(body, [[1, 2, 3, 4], [-64, 0, 0, 63], [0, 0, 64, 0], X], 8, 16)
    assert str(refusal.value) == (
        "core 0, instruction 11 (vvadd r6, r0, r0, offset_select=0, offset_value=0, len=4) of "
        "layer 'second': its result overflows 8 bits, and output 'y' of sample 2 depends on that"
    )


@pytest.mark.parametrize(
    "body",
    [
        "vvadd r6 r0 r0 0 0 4; lmv r4 r6 3 1 2",
        "vvadd r4 r0 r0 0 0 4; lldi r4 0 0 1; lldi r4 0 3 1",
        "vvadd r6 r0 r0 7 1 9; lmv r4 r6 3 1 2",
    ],
)
def test_what_is_undefined_does_no_harm_unless_it_reaches_an_output(body):
    assert run(body) == [0, -6, 4, 0]


def test_only_the_entries_of_a_table_that_are_looked_up_must_be_written():
    program = Program(image("lldi r6 5 128 128; vlut r4 r0 r6 0 0 4"))
    assert program.run({"x": [0, 1, 2, 127]})["y"].tolist() == [5] * 4
    with pytest.raises(PimError, match="sample 1 depends on memory that the program never wrote"):
        program.run({"x": [[0, 1, 2, 127], [0, -1, 2, 3]]})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("mvmul r4 r0 8 0 0", "mvmul.*overflows 8 bits, and output 'y' depends"),
        ("vvsub r4 r0 r0 4 3 1", "vvsub.*overflows 8 bits"),
        ("setbw 8 7; vrsl r4 r0 r5 0 0 4", "vrsl.*overflows 7 bits"),
        ("setbw 7 8; vrsu r4 r0 r5 0 0 4", "vrsu.*reads a value that does not fit the width"),
        ("lldi r6 64 0 4; vvsra r4 r0 r6 0 0 4", "vvsra.*count outside 0 to 63"),
        ("lldi r6 255 0 4; vvsll r4 r0 r6 0 0 4", "vvsll.*count outside 0 to 63"),
        ("lldi r4 0 0 4; vvmul r4 r4 r6 0 0 4", "'y' depends on memory that the program never"),
        ("setbw 8 16; vvmul r5 r0 r0 0 0 4", "widens its elements, so it may not write over"),
        ("setbw 8 16; vvmul r4 r0 r4 0 0 2", "widens"),
        ("setbw 8 24; mvmul r0 r0 8 0 0", "widens"),
        ("setbw 8 9; vrsu r0 r0 r5 0 0 4", "widens"),
        ("sldi r7 1; vmv r7 r0 r6 2", "overlap"),
        ("lmv r0 r0 1 1 3", "overlap"),
        ("mvmul r4 r0 3 0 0", "its matrix needs 4 bits"),
        ("mvmul r4 r0 9 0 0", "the chip's weights have only 8 bits"),
        ("setbw 1 8; vrelu r4 r0 0 0 4", "between 2 and 64 bits"),
        ("setbw 8 65; vrelu r4 r0 0 0 4", "obiw must be from 1 to 64"),
        ("setbw 17 8; vlut r4 r0 r6 0 0 1", "at most 16 input bits"),
        ("sldi r6 1048400; vlut r4 r0 r6 0 0 1", "256 bytes at byte 1048400 do not fit"),
        ("setbw 64 64; sldi r7 2000000000; vmv r4 r0 r7 2000000000", "do not fit"),
        ("vavg r4 r0 r5 0 2", "no meaning with integer values"),
        ("vtanh r4 r0 0 0 4", "no meaning with integer values"),
        ("vexp r4 r0 0 0 4", "no meaning with integer values"),
        ("sld r7 r6 0", "nothing has been written to r7"),
    ],
)
def test_faulty_program(body, message):
    with pytest.raises(PimError, match=message):
        run(body)


def test_an_output_must_fit_its_port():
    with pytest.raises(PimError, match="'y' holds a value that does not fit its 4 bits"):
        run("lmv r4 r0 0 0 4", X, 8, 4)


def with_ports(program_image, x, y):
    [old_x], [old_y] = program_image.inputs, program_image.outputs
    ports = {"inputs": (replace(old_x, **x),), "outputs": (replace(old_y, **y),)}
    return Program(replace(program_image, **ports))


def test_the_host_quantizes_and_orders_axes():
    real = {"shape": (2, 2), "dtype": "float32"}
    program = with_ports(
        image("lmv r4 r0 0 0 4"),
        real | {"order": (1, 0), "scaling": Scaling((0.5, 2), 3)},
        real | {"order": (0, 1), "scaling": Scaling(0.25, ((0,), (1,)))},
    )
    x = [[1.25, 7], [-np.inf, 1000]]  # halves go to even: stored as [[5, 7], [-128, 127]]
    y = program.run({"x": [x] * 3})["y"]
    assert (y.dtype, y.tolist()) == (np.float32, [[[1.25, -32], [1.5, 31.5]]] * 3)
    with pytest.raises(PimError, match=r"'x' has nan at \[1, 0\], which no integer stands for"):
        program.run({"x": [[0, 0], [np.nan, 0]]})


def test_an_integer_that_the_host_would_round_is_refused():
    with pytest.raises(PimError, match="float64 would round"):
        run("lmv r4 r0 0 0 32", [2**53 + 1, 0, 0, 0], 64)


IDEAL_DOUBLING = image_of(
    f"{SETUP}; ld r0 r0 0 0 2; vvadd r4 r0 r0 0 0 2; st r2 r4 0 0 2", x=2, y=2
)


def test_ideal_ports_have_the_types_of_the_model():
    program = with_ports(IDEAL_DOUBLING, {"dtype": "uint8"}, {"dtype": "int32"})
    for x in (np.array([0, 255], np.uint8), [0.0, 255.0]):
        y = program.run({"x": x})["y"]
        assert (y.dtype, y.tolist()) == (np.int32, [0, 510])


@pytest.mark.parametrize(
    ("x_type", "y_type", "x", "message"),
    [
        ("uint8", "int32", [0, -1], r"'x' has -1 at \[1\], which its type, uint8, cannot hold"),
        ("int8", "int32", [128, 0], "int8, cannot hold"),
        ("int8", "int32", [0.5, 0], "int8, cannot hold"),
        ("int32", "int32", [np.nan, 0], "int32, cannot hold"),
        ("int32", "int32", [2**24 + 1, 0], "16777217.*float32 would round"),
        ("int32", "int32", np.int32([2**31 - 1, 0]), "float32 would round"),
        ("int8", "int8", [0, 64], "'y' is int8, which cannot hold the 128.0"),
        ("float32", "int32", [0.25, 0], "'y' is int32, which cannot hold the 0.5"),
    ],
)
def test_a_value_that_a_port_cannot_carry(x_type, y_type, x, message):
    with pytest.raises(PimError, match=message):
        with_ports(IDEAL_DOUBLING, {"dtype": x_type}, {"dtype": y_type}).run({"x": x})


def test_a_table_has_no_meaning_with_ideal_values():
    with pytest.raises(PimError, match="vlut.*no meaning with ideal values"):
        Program(image_of("sldi r0 0; vlut r0 r0 r0 0 0 1")).run({})


def test_a_look_up_is_timed_as_an_instruction_with_two_operands():
    look_up, product = (
        Program(image(f"{name} r4 r0 r6 0 0 300", 8, 24)).time() for name in ("vlut", "vvmul")
    )
    assert (look_up.latency_ns, look_up.energy_pj) == (product.latency_ns, product.energy_pj)


def test_a_product_of_many_columns_and_samples():
    random = np.random.default_rng(0)
    x, matrix = random.integers(-128, 128, (150, 128)), random.integers(-128, 128, (128, 70))
    text = f"{SETUP}; ld r0 r0 0 0 128; setbw 8 24; mvmul r6 r0 8 0 0; st r2 r6 0 0 210"
    program = Program(integer_image(text, matrices=[matrix], x=128, y=70, y_bits=24))
    assert np.array_equal(program.run({"x": x})["y"], x @ matrix)
