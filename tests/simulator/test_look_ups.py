"""`sld`, and the loads that it steers."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.target.costs import Costs
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, integer_image

SETUP = "sldi r0 0; sldi r1 0; sldi r2 0"
TABLE = np.arange(40).reshape(10, 4)


def program_of(values, body, chip=None, **port):
    """From two indices to a row of 4 bytes or elements. `{element}` and `{index}` are sizes."""
    is_integer = values == "integer"
    element, index = (1, 4) if is_integer else (2, 2)
    chip = chip or resolve_target("isaac")
    text = f"{SETUP}; {body}; st r0 r0 1 2048 {4 * element}"
    text = text.format(row=4 * element, second=1024 + index)
    options = {"chip": chip, "constants": TABLE.ravel(), "x": 2, "y": 4}
    image = integer_image(text, x_bits=32, **options) if is_integer else image_of(text, **options)
    return Program(replace(image, inputs=(replace(image.inputs[0], **port),)))


ROW = "sld r3 r0 1024; smuli r3 r3 {row}; ld r0 r2 0 0 {row}"
ROW_AT_SUM = (
    "sld r3 r0 1024; sld r4 r0 {second}; sadd r3 r3 r4; sldi r4 {row}; smul r3 r4 r3; "
    "saddi r3 r3 100; ld r0 r2 2 -100 {row}; sldi r3 0"
)
both_values = pytest.mark.parametrize("values", ["ideal", "integer"])


@both_values
@pytest.mark.parametrize("name", ["rram144", "isaac"])
def test_each_sample_has_its_own_row(values, name):
    chip = resolve_target(name, fields={"activation_bits": 16})
    indices = np.array([[3, 1], [0, 0], [9, -2], [4, 5]])
    for body, rows in ((ROW, indices[:, 0]), (ROW_AT_SUM, indices.sum(axis=1))):
        program = program_of(values, body, chip)
        assert (program.run({"x": indices})["y"] == TABLE[rows]).all()
        assert (program.run({"x": indices[2]})["y"] == TABLE[rows[2]]).all()


@both_values
def test_an_sld_reads_what_its_core_has_just_stored(values):
    size = 4 if values == "integer" else 2
    body = f"ld r0 r0 2 {{second}} {size}; st r0 r0 1 1024 {size}; {ROW}; ld r0 r2 0 0 {{row}}"
    assert (program_of(values, body).run({"x": [[1, 7], [2, 5]]})["y"] == TABLE[[7, 5]]).all()


@both_values
@pytest.mark.parametrize(
    ("body", "index", "message"),
    [
        (ROW, -1, "do not fit the 4096 bytes of global memory: an index .*, for sample 1"),
        (ROW, 2**30, "does not fit a 32-bit register, for sample 1"),
        (ROW, 20, "'y' of sample 1 depends on memory that the program never wrote"),
        ("sld r3 r0 512", 0, "it reads an undefined value, for sample 0"),
        ("sld r3 r0 1024; lldi r3 0 0 4", 0, "can only be the global address of an ld"),
        ("sld r3 r0 1024; st r2 r0 0 0 4", 0, "can only be the global address of an ld"),
    ],
)
def test_faults_name_the_sample(values, body, index, message):
    with pytest.raises(PimError, match=message):
        program_of(values, body).run({"x": [[0, 0], [index, 0]]})


def test_an_ideal_index_must_be_whole():
    with pytest.raises(PimError, match=r"1\.5 is no 32-bit integer"):
        program_of("ideal", ROW).run({"x": [1.5, 0]})


@both_values
def test_a_range_is_saved_and_held(values, tmp_path):
    program_of(values, ROW, range=(0, 9)).save(tmp_path)
    program = Program.load(tmp_path)
    with pytest.raises(PimError, match=r"'x' of sample 1 has 10 at \[0\], outside .* 0 to 9"):
        program.run({"x": [[9, 0], [10, 0]]})
    with pytest.raises(PimError, match="sample 1 of 'x' has the value -1, outside"):
        program.evaluate({"x": np.array([[9, 0], [-1, 0]]), "labels": np.array([0, 0])})


@pytest.mark.parametrize("rob_size", [1, 8])
@pytest.mark.parametrize("name", ["rram144", "isaac"])
def test_only_a_physical_sld_waits_for_global_memory(name, rob_size):
    chip = resolve_target(name, fields={"activation_bits": 16, "rob_size": rob_size})
    with warnings.catch_warnings(action="error"):  # the local addresses are known
        looked_up, known = (
            program_of("ideal", body, chip) for body in (ROW, ROW.replace("sld r3 r0", "sldi r3"))
        )
        extra = looked_up.time().latency_ns - known.time().latency_ns
    costs = Costs(known.image.chip)
    assert extra == pytest.approx(costs.index_load() - costs.cycle, rel=0.2)
    assert (extra > 0) == chip.is_physical
