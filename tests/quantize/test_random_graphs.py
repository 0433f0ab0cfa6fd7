"""Only the widths decide an integer program's results. PIMDSL_SEEDS asks for more graphs."""

import os

import numpy as np
import pytest

import pimdsl
from pimdsl.interpreters import interpret
from tests.frontend.random_models import random_chip, random_model
from tests.quantize.harness import extreme_samples, quantized, random_samples, stacked

WIDTHS = [(8, 8), (4, 4), (8, 8), (12, 6), (16, 16), (2, 3), (8, 8), (6, 9)]


def random_way(seed):
    """A chip, an objective, a placer, and a strategy that can take any convolution."""
    rng = np.random.default_rng(seed)
    return random_chip(seed) | {
        "cores": "auto",
        "placer": str(rng.choice(["min-contention", "peft"])),
        "conv_lowering": str(rng.choice(["auto", "im2col", "streamed-patch"])),
    }


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PIMDSL_SEEDS", 10))))
def test_a_graph_gives_the_same_bits_on_any_chip_and_overflows_nothing(seed):
    model = random_model(seed)
    widths = dict(zip(["activation_bits", "weight_bits"], WIDTHS[seed % len(WIDTHS)], strict=True))
    samples = random_samples(model, 4)
    tried = [*samples[:2], *extreme_samples(model, 4)]
    plans = quantized(model, samples, **widths)
    expected = stacked([interpret(plans, each) for each in tried])
    for way in (random_way(2 * seed), random_way(2 * seed + 1)):
        options = {"values": "integer", "calibration": stacked(samples), **widths, **way}
        actual = pimdsl.compile(model, **options).run(stacked(tried))
        np.testing.assert_equal(actual, expected, str(way))
