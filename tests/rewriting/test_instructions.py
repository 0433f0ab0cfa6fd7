"""`xdef` and `xwr` in hand-written programs: values, time, energy, wear and files."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest

from pimdsl import PimError, PimNote, Program
from pimdsl.target.encoding import disassemble
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, integer_image

START = "sldi r0 0; sldi r1 0; sldi r2 0; sldi r3 1024; sldi r4 0; sldi r5 2048; sldi r6 100"
# x holds a 3x2 matrix and then a vector. The rows are written in two steps.
PRODUCT = f"""{START}; ld r0 r2 0 0 9; xdef 0 3 2; sldi r7 2; xwr r7 0 1 2; xwr r0 0 0 1
    sldi r7 6; mvmul r6 r7 8 {{relu}} 0; xdef 0 0 0; st r4 r6 0 0 {{size}}"""


def rewriting(image, groups=(None,)):
    return Program(replace(image, cores=tuple(replace(c, groups=groups) for c in image.cores)))


def product(integer=False, relu=0):
    if integer:
        text = "setbw 8 24;" + PRODUCT.format(relu=relu, size=6)
        return rewriting(integer_image(text, x=9, y=2, y_bits=24))
    return rewriting(image_of(PRODUCT.format(relu=relu, size=2), x=9, y=2))


@pytest.mark.parametrize("relu", [0, 1])
@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("same_matrix", [False, True])
def test_each_sample_multiplies_by_its_own_matrix(integer, relu, same_matrix):
    x = np.random.default_rng(0).integers(-128, 128, (5, 9))
    if same_matrix:
        x[:, :6] = x[0, :6]
    expected = np.einsum("sr,src->sc", x[:, 6:], x[:, :6].reshape(5, 3, 2))
    expected = expected.clip(min=0) if relu else expected
    program = product(integer, relu)
    assert np.array_equal(program.run({"x": x})["y"], expected)
    assert np.array_equal(program.run({"x": x[3]})["y"], expected[3])


@pytest.mark.parametrize("build", [image_of, integer_image])
def test_a_matrix_of_unwritten_memory_reaches_no_output(build):
    text = f"{START}; lldi r0 0 0 2; xdef 0 2 2; xwr r0 0 0 2; mvmul r6 r0 8 0 0; st r4 r6 0 0 2"
    with pytest.raises(PimError, match="never wrote"):
        rewriting(build(text, y=2)).run({})


def timed(text, groups=(None, None), target="rram144", **fields):
    chip = resolve_target(target, cores=2, fields=fields)
    return rewriting(image_of(f"{START}; {text}", chip=chip), groups).time()


@pytest.mark.parametrize("target", ["rram144", "isaac"])
def test_time_and_energy_are_as_the_format_says(target):
    fields = {"xbar_write_latency": 50, "xbar_write_energy": 3, "rob_size": 1}
    fields |= {"local_memory_config.data_width": 64, "local_memory_config.read_latency_cycle": 20}
    once, twice, written = (
        timed(f"{text}; lldi r0 0 0 8", target=target, **fields)
        for text in ("xdef 0 10 200", "xdef 1 0 0; xdef 0 10 200", "xdef 0 10 200; xwr r0 0 0 10")
    )
    assert twice.latency_ns - once.latency_ns == 1
    reads = -(-2000 * once.chip.element_bytes // 64)
    assert written.latency_ns - once.latency_ns == 2 + 20 * reads + 10 * 50
    assert written.efficiency.energy_by_part_pj["write"] == 3 * 2000
    assert sum(filter(None, written.efficiency.energy_by_part_pj.values())) == pytest.approx(
        written.energy_pj
    )


@pytest.mark.parametrize("count", [2, 3, 12])
def test_with_overlap_groups_are_defined_one_after_another(count):
    defined = "; ".join(f"xdef {turn % 2} 1 1" for turn in range(count))
    text = f"{defined}; xwr r0 0 0 1; xwr r0 1 0 1"
    first_two = timed("xdef 0 1 1; xdef 1 1 1; xwr r0 0 0 1; xwr r0 1 0 1", rob_size=8)
    assert timed(text, rob_size=8).latency_ns == first_two.latency_ns + count - 2
    assert first_two.latency_ns < timed(text, rob_size=1).latency_ns


def test_with_overlap_a_crossbar_is_not_written_while_it_works():
    first, second = "xdef 0 100 1; xwr r0 0 0 100", "xdef 1 100 1; xwr r0 1 0 100"
    one_write = 100 * 85.7
    assert timed(f"{first}; {second}", rob_size=8).latency_ns < 1.1 * one_write
    assert timed(f"{first}; xdef 0 0 0; {second}", rob_size=8).latency_ns > 2 * one_write
    product_ns = timed(f"{first}; mvmul r5 r0 8 0 0", rob_size=8).latency_ns
    assert product_ns > one_write + 1000
    # The copy overwrites what the xwr reads.
    assert timed(f"{first}; lldi r0 0 0 6400", rob_size=8).latency_ns > one_write + 3000


def test_wear_is_that_of_the_most_written_row():
    reused = "xdef 0 4 200; xwr r0 0 0 4; xdef 0 0 0; xdef 1 2 1; xwr r0 1 1 1; xwr r0 1 1 1"
    assert (timed(reused).cell_writes, timed(reused).crossbars) == (3, (2,))
    apart = reused.replace("xdef 0 0 0;", "")
    assert (timed(apart).cell_writes, timed(apart).crossbars) == (2, (3,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("xdef 0 129 1", "only 128 rows"),
        ("xdef 0 1 0", "needs columns"),
        ("xdef 0 1 4096; xdef 1 1 4097", "take 65 crossbars"),
        ("xwr r0 0 0 1", "no xdef has given"),
        ("xdef 0 2 2; xwr r0 0 1 2", "has 2 rows"),
        ("xdef 0 2 2; xwr r0 0 0 1; mvmul r5 r0 8 0 0", "row 1 of its group is not written"),
        ("xdef 0 1 1; xwr r0 0 0 1; xdef 0 1 1; mvmul r5 r0 8 0 0", "row 0 of its group"),
        ("xdef 0 1 1; xwr r0 0 0 1; xdef 0 0 0; mvmul r5 r0 8 0 0", "no xdef has given"),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(PimError, match=message):
        timed(text)


def test_fixed_groups_and_wide_integers_cannot_be_written():
    with pytest.raises(PimError, match="not rewritable"):
        Program(image_of("xdef 0 1 1", matrices=[[[1]]])).time()
    with pytest.raises(PimError, match="wider than the chip's weights"):
        rewriting(integer_image(f"{START}; setbw 9 9; xdef 0 1 1; xwr r0 0 0 1")).run({})


def test_free_writes_get_a_note():
    with pytest.warns(PimNote, match="no xbar_write_energy, so writing its crossbars takes no en"):
        timed("xdef 0 1 1", xbar_write_energy=0)
    with warnings.catch_warnings(action="error"):
        for target in ("rram144", "mesh64", "isaac", "sram"):
            timed("xdef 0 1 1", target=target)


def test_files_keep_the_groups_and_state_the_costs_only_where_needed(tmp_path):
    def matrix_config(name):
        document = json.loads((tmp_path / name / "chip.json").read_text())
        return document["chip_config"]["core_config"]["matrix_config"]

    product().save(tmp_path / "rewriting")
    Program(image_of(START)).save(tmp_path / "plain")
    assert matrix_config("rewriting")["xbar_write_latency"] == 85.7
    assert "xbar_write_latency" not in matrix_config("plain")
    assert Program.load(tmp_path / "plain").image.chip == product().image.chip
    loaded = Program.load(tmp_path / "rewriting")
    assert loaded.run({"x": np.arange(9)})["y"].tolist() == [46, 67]
    text = disassemble(loaded.image, 0)
    assert "group 0: rewritable" in text and "xwr r7, group=0, first_row=1, rows=2" in text


def test_the_shared_example_runs_and_is_timed(shared):
    import onnxruntime

    folder = shared / "example-rewriting-program"
    inputs = {"token": np.array([7]), "k": np.random.default_rng(0).random((6, 5), np.float32)}
    (expected,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
    program = Program.load(folder)
    np.testing.assert_allclose(program.run(inputs)["y"], expected, rtol=1e-5)
    with pytest.warns(PimNote, match="takes no time or energy"):
        assert program.time().latency_ns > 0
