"""Physical rules: against figures worked by hand, against published chips, and against physics."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pimdsl
from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.timing import time_program
from pimdsl.target.costs import Costs
from pimdsl.target.datasheet import datasheet_of
from pimdsl.target.inventory import figures_of
from pimdsl.target.isa import Opcode
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, random_image

ISAAC = resolve_target("isaac")
SMALL_CONV = Path(__file__).parents[2] / "examples" / "small_conv.mlir"


def test_isaac_adds_up_to_its_published_figures(pimdsl_cli):
    sheet = json.loads(pimdsl_cli("chip", "isaac", "--json").out)
    for key, published in {"area_mm2": 85.4, "peak_power_w": 65.8, "peak_tops": 41.3}.items():
        assert sheet[key] == pytest.approx(published, rel=0.005)
    assert sheet["parts"]["adc"]["area_mm2"] == pytest.approx(168 * 12 * 0.0096)
    assert sheet["parts"]["adc"]["peak_power_w"] == pytest.approx(168 * 12 * 0.016, rel=1e-3)
    assert sheet["weights"] == 168 * 12 * 128 * 128


@pytest.mark.parametrize("groups", [12, 1])
def test_a_busy_program_nears_the_peak_of_isaac(groups, tmp_path, pimdsl_cli):
    """Each core's crossbars as 12 array groups that overlap, or as one wide group."""
    calls = [f"sldi r1 {4096 * (1 + g)}; mvmul r1 r0 16 0 {g}" for g in range(groups)]
    text = "; ".join(["sldi r0 0; lldi r0 0 0 256", *calls * 4])
    matrices = [np.ones((128, 128 * 12 // groups))] * groups
    pimdsl.Program(image_of(*[text] * 168, chip=ISAAC, matrices=matrices)).save(tmp_path)
    timed = json.loads(pimdsl_cli("time", tmp_path, "--json").out)
    assert 0.85 * 41.3 < timed["tops"] < 41.3
    assert timed["utilisation"] == pytest.approx(timed["tops"] / 41.29, rel=1e-3)
    assert 0.6 * 65.8 < timed["mean_power_w"] < 65.8


def test_the_sram_macro_has_its_measured_figures():
    chip = resolve_target("sram")
    assert datasheet_of(chip).crossbar_tops_per_w == pytest.approx(16.376, rel=0.15)
    outside = ("input_buffer", "shift_adder")
    bare = datasheet_of(chip.with_fields({f"parts.{name}.energy_pj": 0 for name in outside}))
    assert bare.crossbar_tops_per_w == pytest.approx(16.376, rel=0.005)
    area = sum(bare.parts[name].area_mm2 for name in ("cell", "dac", "adc"))
    assert bare.peak_tops / area == pytest.approx(3.596, rel=0.005)


@pytest.mark.parametrize(
    ("bits", "energy", "area"),
    [
        (4, 0.79, 361),
        (5, 0.99, 477),
        (6, 1.2, 627),
        (7, 1.42, 845),
        (9, 1.97, 1828),
        (10, 2.38, 3002),
    ],
)
def test_an_adc_scales_as_the_published_table(bits, energy, area):
    adc = figures_of(ISAAC.with_fields({"adc_resolution": bits, "adc.energy_pj": 1.667})).adc
    assert (adc.energy_pj, adc.area_um2) == pytest.approx((energy, area), rel=0.01)


def test_a_product_pays_for_the_rows_and_columns_in_use():
    costs, parts = Costs(ISAAC), ISAAC.parts
    # 16 passes of 100 ns, and then the last pass's conversions and one shift-add.
    assert costs.mvmul_stages(1, 4, 1) == (1, 1 + 1600 + 2 * 0.78125, 1)
    assert costs.mvmul_stages(3, 128, 300) == (8, 1 + 1600 + 129 * 0.78125, 19)
    small = costs.mvmul_energy(1, 4, 1)
    assert small.array == pytest.approx(16 * 8 * 4 * parts.cell.energy_pj)
    assert small.dac == pytest.approx(16 * 8 * 4 * (0.3516 + 0.109))
    assert small.adc == pytest.approx(16 * 8 * (0.000879 + 1.406 + 0.01758 + 0.02021))
    assert small.memory == pytest.approx(2 * 32 * (0.6294 + 0.1969))


def test_differential_encoding_doubles_the_arrays_but_not_the_adcs():
    offset = Costs(ISAAC).mvmul_energy(1)
    paired = Costs(ISAAC.with_fields({"encoding": "differential"})).mvmul_energy(1)
    assert paired[:3] == (2 * offset.array, 2 * offset.dac, offset.adc)


def test_a_pimsim_chip_keeps_its_figures_and_loses_its_oddities():
    fields = {"rules": "physical", "encoding": "offset", "cell_precision": 8}
    with pytest.warns(PimNote, match="no energy for these parts.*dac, vector, memory"):
        chip = resolve_target(fields=fields)
    assert Costs(chip).crossbar_energy == pytest.approx(Costs(resolve_target()).crossbar_energy)
    with_64, with_65 = (Costs(chip.with_fields({"adc_count": count})) for count in (64, 65))
    assert (with_65.crossbar_energy, with_65.mvmul(1)) == (
        with_64.crossbar_energy,
        with_64.mvmul(1),
    )
    assert Costs(chip).static_power(1) == pytest.approx(144 * (64 * 16 * 0.322 + 1) + 1)


def test_vector_work_and_transfers():
    costs = Costs(ISAAC.with_fields({"core_config.period": 2})).at(8, 32)
    assert costs.vector_stages(Opcode.VVMUL, 64) == (2 * 2, 4 * 2, 8)
    assert costs.vector_stages(Opcode.VVDMUL, 64).write == 1
    assert costs.journey(64, 10) == 10 + 15 * 2
    assert costs.phases(Opcode.LD, 64, 50).travel == 50 + (50 + 15 * 2)
    # Core 14 is a row down and a column along, so the route passes three routers.
    assert costs.network.energy(0, 14) == pytest.approx(3 * 4 * 0.4725)


def _timings(seed, name, field, values, fields):
    chip = resolve_target(name, cores=3, crossbar_size=(128, 128), fields=fields)
    image = replace(random_image(seed, chip, cores=3, steps=40), peak_local_bytes=(2048,) * 3)
    return [pimdsl.Program(image).time(chip_fields={field: value}) for value in sorted(values)]


def _ascending(figures):
    return all(low <= high * (1 + 1e-12) for low, high in pairwise(figures))


@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    name=st.sampled_from(["isaac", "sram"]),
    counts=st.lists(st.integers(1, 128), min_size=3, max_size=3),
    bits=st.lists(st.integers(1, 16), min_size=3, max_size=3),
    fields=st.fixed_dictionaries(
        {
            "rob_size": st.sampled_from([1, 8]),
            "pipeline_mode": st.booleans(),
            "xbar_latency": st.sampled_from([1, 100]),
            "dac_resolution": st.integers(1, 4),
            "encoding": st.sampled_from(["offset", "differential"]),
        }
    ),
)
def test_the_rules_follow_physics(seed, name, counts, bits, fields):
    for converters in ("adc_count", "dac_count"):
        timings = _timings(seed, name, converters, counts, fields)
        assert _ascending([each.latency_ns for each in reversed(timings)])
        assert _ascending([each.efficiency.area_mm2 for each in timings])
    timings = _timings(seed, name, "adc_resolution", bits, fields)
    assert _ascending([each.energy_pj for each in timings])
    assert _ascending([each.efficiency.area_mm2 for each in timings])
    timings = _timings(seed, name, "cell_precision", bits, fields)
    assert _ascending([each.efficiency.area_mm2 for each in reversed(timings)])


@pytest.fixture(scope="module")
def small_conv():
    return pimdsl.compile(SMALL_CONV, target="isaac", cores=4)


def test_a_programs_figures_agree_with_each_other(small_conv, tmp_path):
    small_conv.save(tmp_path)
    timing = time_program(tmp_path)
    figures = timing.efficiency
    assert figures == small_conv.time().efficiency
    assert all(figures.energy_by_part_pj.values())
    assert sum(figures.energy_by_part_pj.values()) == pytest.approx(timing.energy_pj)
    assert figures.tops / figures.mean_power_w == pytest.approx(figures.tops_per_w)
    (tmp_path / "manifest.json").unlink()
    with pytest.warns(PimNote, match="priced as if it filled its crossbars"):
        assert time_program(tmp_path).energy_pj > timing.energy_pj


def test_operations_are_the_networks_however_it_is_mapped(tmp_path):
    path = tmp_path / "conv.mlir"
    path.write_text("""
    func.func @main(%x: tensor<1x3x8x8xf32>) -> tensor<1x4x6x6xf32> {
      %w = pim.constant #pim.values<[0.5]> : tensor<4x3x3x3xf32>
      %y = spat.conv2d_plan %x, %w {layer = "conv"}
          : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x6x6xf32>
      func.return %y : tensor<1x4x6x6xf32>
    }""")
    for strategy in ("im2col", "input-stationary"):
        program = pimdsl.compile(path, target="sram", cores=2, conv_lowering=strategy)
        assert program.time().efficiency.operations == 2 * (4 * 6 * 6) * (3 * 3 * 3)


def test_a_chip_without_figures_says_so(pimdsl_cli, tmp_path):
    sheet = json.loads(pimdsl_cli("chip", "mesh64", "--json").out)
    assert sheet["area_mm2"] is sheet["peak_power_w"] is None and sheet["peak_tops"] > 0
    assert "not given" in pimdsl_cli("chip", "mesh64").out
    pimdsl.Program(random_image(0, resolve_target(cores=2), cores=2, steps=40)).save(tmp_path)
    timed = json.loads(pimdsl_cli("time", tmp_path, "--json").out)
    assert timed["area_mm2"] is timed["energy_by_part_pj"]["vector"] is None
    assert "not given for dac, vector, memory" in pimdsl_cli("time", tmp_path).out


def test_instruction_memory_is_a_hard_limit(small_conv, pimdsl_cli, tmp_path):
    size = max(core.code.nbytes for core in small_conv.image.cores)
    flags = ["--target=isaac", "--cores=4", f"--set=instruction_memory={size}", "-o", tmp_path]
    assert f"{size:,} of {size:,} bytes" in pimdsl_cli("compile", SMALL_CONV, *flags).out
    too_small = {"instruction_memory": size - 1}
    with pytest.raises(PimError, match=f"--set instruction_memory={size}"):
        pimdsl.compile(SMALL_CONV, target="isaac", cores=4, chip_fields=too_small)
    with pytest.raises(PimError, match="does not fit"):
        time_program(tmp_path, chip_fields=too_small)
