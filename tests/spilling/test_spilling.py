"""Networks that local memory cannot hold give the right values, with no race between samples."""

import numpy as np
import pytest

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.reports.spills import layer_spills
from pimdsl.target.isa import Opcode
from pimdsl.transforms.pim_merge_compute_nodes.resources import MemoryBudget
from tests.backend.harness import parsed
from tests.frontend.models import assert_close, by_onnxruntime, random_inputs
from tests.mapping.layers import assert_right
from tests.quantize.harness import extreme_samples, quantized, random_samples, stacked
from tests.spilling import networks

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

EXCITED = networks.squeeze_and_excite(12, 8)
"""Its feature map has 1,152 elements."""


def spill_accesses(program):
    """For each core: the rows of its trace that reach past the ports, and their instructions."""
    image = program.image
    end = max(image.cells_of(port).stop for port in image.outputs) * image.cell_bytes
    for core, trace in zip(image.cores, program.time().traces, strict=True):
        code = core.code[trace.work.positions]
        rows = np.flatnonzero(np.isin(code["opcode"], [Opcode.LD, Opcode.ST]) & (code["g2"] >= end))
        yield trace, rows, code[rows]


def assert_no_race(program):
    """Each spilled byte has one core, and that ends each access before it begins the next."""
    owner = np.full(program.image.global_memory_bytes, -1)
    for core, (trace, rows, code) in enumerate(spill_accesses(program)):
        work = trace.work
        least_time = work.before + work.travel + work.remote + work.after
        assert (np.diff(trace.ends[rows]) >= least_time[rows[1:]]).all()
        for start, size in zip(code["g2"], code["g3"], strict=True):
            assert np.isin(owner[start : start + size], [-1, core]).all()
            owner[start : start + size] = core
    assert (owner >= 0).any()


def test_a_long_skip_is_right_in_the_printed_ir_too():
    model = networks.u_net(6, 4, 1)
    inputs = random_inputs(model)

    def observe(name, module):
        if name == "pim-merge-compute-nodes":
            assert "pim.spill_area" in (text := str(module))
            assert_close(interpret(parsed(text), inputs), by_onnxruntime(model, inputs))

    program = pimdsl.compile(model, cores=1, local_memory=320, observers=[observe])
    assert_no_race(assert_right(model, program))


@pytest.mark.parametrize("target", ["mesh64", "isaac"])
def test_cores_that_share_a_program_and_overlap_instructions_do_not_race(target):
    chip = {"target": target, "cores": 3, "local_memory": 320, "chip_fields": {"rob_size": 8}}
    assert_no_race(assert_right(EXCITED, pimdsl.compile(EXCITED, **chip, activation_bits=8)))


def test_only_the_feature_map_is_spilled_and_the_figures_are_the_instructions():
    program = pimdsl.compile(EXCITED, cores=1, local_memory=1024)
    assert layer_spills(program.image.metadata) == [("features", 1152, 1152, 1152)]
    ((_, _, code),) = spill_accesses(program)
    assert [code["g3"][code["opcode"] == op].sum() for op in (Opcode.ST, Opcode.LD)] == [1152] * 2
    assert "spills" not in pimdsl.compile(EXCITED, cores=1, local_memory=4096).image.metadata


def test_the_summary_and_the_reports_give_the_bytes(pimdsl_cli, tmp_path):
    (model := tmp_path / "net.onnx").write_bytes(EXCITED.SerializeToString())
    flags = ["--cores=1", "--local-memory=1024", "--reports=memory", "-o", tmp_path / "out"]
    line = "1,152 bytes of global memory; a sample stores 1,152 and loads 1,152"
    assert line in pimdsl_cli("compile", model, *flags).out
    assert line in (tmp_path / "out/reports/memory.txt").read_text()
    pimdsl_cli("report", tmp_path / "out", "-o", tmp_path / "page.html")
    assert "keep 1,152 bytes in global memory" in (tmp_path / "page.html").read_text()


def test_the_check_catches_a_core_that_spills_too_little(monkeypatch):
    monkeypatch.setattr(MemoryBudget, "spill", lambda *_: None)
    with pytest.raises(pimdsl.PimError, match="should have spilled"):
        pimdsl.compile(EXCITED, cores=1, local_memory=1024)


PADDED = {"pads": [1, 0, 1, 2], "strides": [2, 3]}
LONG = {
    "softmax": (networks.softmax(1, 300, 2, axis=1), ["ideal"]),
    "product": (networks.product(2, 300, 2), ["ideal", "integer"]),
    "max pool": (networks.pool("MaxPool", 1, (1, 306), (2, 300), **PADDED), ["integer"]),
    "mean pool": (networks.pool("AveragePool", 1, (1, 306), (2, 300), **PADDED), ["ideal"]),
    "dilated": (
        networks.wide_conv(2, 2, (1, 606), (1, 3), dilations=[1, 300], **PADDED),
        ["integer"],
    ),
    "table": (networks.on_each_element("Tanh", 1), ["integer"]),
}


@pytest.mark.parametrize(("name", "values"), [(n, v) for n in LONG for v in LONG[n][1]])
def test_what_is_longer_than_local_memory_is_cut(name, values):
    model, chip = LONG[name][0], {"cores": 2, "local_memory": 256}
    if values == "ideal":
        assert_right(model, pimdsl.compile(model, **chip))
        return
    samples = random_samples(model, 2)
    plans, tried = quantized(model, samples), [*samples, *extreme_samples(model, 3)]
    program = pimdsl.compile(model, values=values, calibration=stacked(samples), **chip)
    expected = stacked([interpret(plans, each) for each in tried])
    np.testing.assert_equal(program.run(stacked(tried)), expected)


@pytest.mark.parametrize(
    "model", [LONG["product"][0], networks.wide_conv(1, 2, (1, 101), (1, 100))]
)
def test_cutting_does_not_change_the_lower_bound(model):
    cut, whole = (pimdsl.compile(model, cores=2, local_memory=n).time() for n in (128, 65536))
    assert cut.bound is not None and cut.bound == whole.bound
