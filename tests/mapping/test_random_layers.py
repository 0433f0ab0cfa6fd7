"""Seeded random layers on random chips, against onnxruntime. PIMDSL_SEEDS asks for more of them."""

import os
from itertools import product

import numpy as np
import pytest

import pimdsl
from pimdsl.strategies import POOL, conv_strategies
from tests.mapping.layers import (
    assert_right,
    assert_same_bits,
    compile_right,
    lopsided_samples,
    random_chip,
    random_conv,
    random_pool,
    random_product,
    with_random_mapping,
)

SEEDS = range(int(os.environ.get("PIMDSL_SEEDS", 2)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layer", [random_conv, random_pool, random_product])
def test_the_planners_choice(layer, seed):
    rng = np.random.default_rng(seed)
    for _ in range(2):
        compile_right(layer(rng), **random_chip(rng))


@pytest.mark.parametrize(
    ("values", "seed"), [*product(["ideal"], SEEDS), *product(["integer"], SEEDS[1:])]
)
@pytest.mark.parametrize("name", [*conv_strategies(), POOL.name])
def test_any_mapping_of_a_strategy(name, values, seed):
    """Also those that the planner would never choose. Odd seeds have a tiny chip."""
    rng, module = np.random.default_rng([seed, len(name)]), None
    chip = {"crossbar_size": (16, 8), "crossbar_count": 6} if seed % 2 else {}
    while module is None:
        if name == POOL.name:
            model, strategy = random_pool(rng), POOL
        else:
            model = random_conv(rng, depthwise="depthwise" in name, thin="packed" in name)
            strategy = conv_strategies()[name]
        objective = str(rng.choice(["latency", "throughput"]))
        options = chip | {"objective": objective, "values": values}
        if values == "integer":
            options["calibration"] = lopsided_samples(model)
        module = with_random_mapping(model, strategy, rng, **options)
    program = pimdsl.compile(module, verify_each=True)
    if values == "integer":
        assert_same_bits(module, program, model)
    else:
        assert_right(model, program)
