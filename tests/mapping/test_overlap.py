"""On a chip that overlaps instructions, programs are faster and their values the same."""

import os
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.dialects.spatial import MappingAttr
from pimdsl.strategies import conv_strategies
from tests.frontend.models import random_inputs
from tests.mapping.layers import (
    assert_right,
    compile_right,
    conv,
    lopsided_samples,
    random_chip,
    random_conv,
    random_pool,
    random_product,
    with_random_mapping,
)

SEEDS = range(int(os.environ.get("PIMDSL_SEEDS", 1)))
TWO_LAYERS = Path(__file__).parents[2] / "examples" / "two_convs.mlir"
OVERLAP = {"chip_fields": {"rob_size": 8}}


def layer_of(module):
    return next(op for op in module.walk() if op.name == "spat.conv2d_plan")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("values", ["ideal", "integer"])
@pytest.mark.parametrize(
    "name", ["streamed-wide", "im2col", "input-stationary", "input-stationary-shared"]
)
def test_interleaving_changes_no_bit(name, values, seed):
    rng, module = np.random.default_rng([seed, len(name), len(values)]), None
    while module is None:
        model = random_conv(rng)
        options = OVERLAP | {"crossbar_size": (8, 32), "values": values}
        if values == "integer":
            options["calibration"] = lopsided_samples(model)
        strategy = conv_strategies()[name]
        module = with_random_mapping(model, strategy, rng, interleaved=True, **options)
    interleaved = pimdsl.compile(module, verify_each=True)
    layer = layer_of(module)
    layer.mapping = MappingAttr(replace(layer.mapping.data, interleave=1))
    inputs = random_inputs(model, seed)
    np.testing.assert_equal(interleaved.run(inputs), pimdsl.compile(module).run(inputs))
    if values == "ideal":
        assert_right(model, interleaved)


@pytest.mark.parametrize("name", ["streamed-patch", "input-stationary"])
def test_a_core_keeps_several_array_groups_busy(name, shared, tmp_path):
    model, options = conv(32, 16, 8), {"target": "mesh64", "cores": 1, "conv_lowering": name}
    in_order = pimdsl.compile(model, **options)
    overlapping = compile_right(model, **options, **OVERLAP)
    assert overlapping.time().latency_ns < in_order.time().latency_ns / 1.8
    [core] = overlapping.image.cores
    assert len(core.groups) > len(set(core.groups)), "copies of a matrix share their data"
    overlapping.save(tmp_path / "program")
    onnx.save(model, tmp_path / "model.onnx")
    referee = runpy.run_path(str(shared / "tools" / "referee.py"))["check"]
    assert referee(tmp_path / "program", tmp_path / "model.onnx")[0] <= 1e-4


def test_copies_take_only_the_crossbars_that_there_are():
    program = compile_right(conv(32, 16, 8), cores=1, crossbar_count=2, **OVERLAP)
    assert sum(program.image.group_crossbars(0)) <= 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layer", [random_conv, random_pool, random_product])
def test_random_layers_on_random_chips(layer, seed):
    rng = np.random.default_rng([seed, 14])
    fields = {"rob_size": int(rng.choice([2, 3, 8, 100]))}
    compile_right(layer(rng), **random_chip(rng), chip_fields=fields)
