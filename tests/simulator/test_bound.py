"""The lower bound: its sizes against plain loops, and no mapping below it."""

import json
from dataclasses import asdict
from itertools import product

import numpy as np
import pytest

import pimdsl
from pimdsl.simulator.bound import lower_bound
from pimdsl.strategies import conv_strategies
from pimdsl.target.product_sizes import ProductSize, recorded_products
from pimdsl.target.resolve import resolve_target
from tests.mapping.layers import (
    conv,
    lopsided_samples,
    one_op,
    random_conv,
    random_product,
    with_random_mapping,
)

SLICED = """
func.func @main(%x: tensor<4x8xf32>) -> tensor<1x2xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x2xf32>
  %y = spat.gemm_plan %x, %w : (tensor<4x8xf32>, tensor<8x2xf32>) -> tensor<4x2xf32>
  %z = spat.gather_plan %y axis 0 indices [1] : (tensor<4x2xf32>) -> tensor<1x2xf32>
  func.return %z : tensor<1x2xf32>
}
"""


def sizes_of(model, **options):
    return pimdsl.compile(model, **options).time().listing.products


def test_padding_and_zero_weights_are_no_work():
    weight = np.random.default_rng(0).integers(0, 2, (4, 2, 3, 3)).astype(np.float32)
    model = one_op("Conv", [1, 2, 5, 5], weight, pads=[1] * 4, strides=[2, 2])
    macs = sum(
        np.count_nonzero(weight[:, :, i, j])
        for y, x, i, j in product(range(3), repeat=4)
        if 0 <= 2 * y + i - 1 < 5 and 0 <= 2 * x + j - 1 < 5
    )
    assert sizes_of(model) == (ProductSize(macs, 36, 18, 16, 8, 8),)


def test_a_layer_of_which_only_a_part_is_used_is_left_out(tmp_path):
    (tmp_path / "sliced.mlir").write_text(SLICED)
    assert pimdsl.compile(tmp_path / "sliced.mlir").time().bound is None


def test_a_worked_example():
    """Two calls of 1,626 ns with 15 ns for each crossbar, and 128 additions by `vavg`, of 0.89."""
    size = ProductSize(256 * 128, 128, 256, 128, 8, 8)
    bound = lower_bound([size], resolve_target("rram144", fields={"core_cnt": 1}))
    assert bound.period_ns == pytest.approx(2 * (1626 + 15) + 128 * 0.89, rel=0.002)


def test_a_layer_that_fills_its_crossbars_comes_close():
    weight = np.ones((128, 1024), np.float32)
    timing = pimdsl.compile(one_op("MatMul", [8, 128], weight), cores=1).time()
    in_crossbars = timing.total.time_ns["matrix"]
    assert 0.9 * in_crossbars < timing.bound.period_ns <= in_crossbars


@pytest.mark.parametrize("seed", range(6))
def test_no_program_is_quicker(seed):
    rng = np.random.default_rng(seed)
    model = (random_conv, random_product)[seed % 2](rng)
    options = {
        "target": ["rram144", "isaac", "sram"][seed % 3],
        "chip_fields": {"rob_size": int(rng.choice([1, 8]))},
        "cores": 1,
    }
    if seed > 2:
        options |= {"values": "integer", "calibration": lopsided_samples(model)}
    timing = pimdsl.compile(model, **options).time()
    assert 0 < timing.bound.period_ns < timing.bound.latency_ns < timing.latency_ns
    assert timing.bound.period_ns < timing.period_ns


@pytest.mark.parametrize("name", ["streamed-wide", "input-stationary"])
def test_no_mapping_does_less_work(name):
    rng = np.random.default_rng(0)
    module = with_random_mapping(conv(32, 64, 8), conv_strategies()[name], rng)
    timing = pimdsl.compile(module).time()
    working_ns = timing.total.time_ns["matrix"] + timing.total.time_ns["vector"]
    assert timing.bound.period_ns * timing.chip.cores < working_ns


def test_time_shows_the_distance(pimdsl_cli, tmp_path):
    pimdsl.compile(conv(4, 4, 4)).save(tmp_path / "out")
    figures = json.loads(pimdsl_cli("time", tmp_path / "out", "--json").out)
    distance = figures["latency_ns"] / figures["bound"]["latency_ns"]
    assert f"this program takes {distance:.1f}x" in pimdsl_cli("time", tmp_path / "out").out


@pytest.mark.parametrize("change", [{"terms": 0}, {"macs": "many"}, {"sum_bits": 65}, {"x": 1}])
def test_a_record_that_makes_no_sense_is_left_out(change):
    size = ProductSize(6, 2, 3, 2, 8, 8)
    assert recorded_products({"products": [asdict(size) | change, asdict(size), 3]}) == (size,)
