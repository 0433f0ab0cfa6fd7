"""Estimates follow the width of each kind of element, and the chip."""

from dataclasses import replace

import numpy as np
import pytest
from xdsl.ir import Block

from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import Window
from pimdsl.ir.shapes import tensor_of
from pimdsl.strategies import POOL, Candidates, Context, Geometry, conv_strategy
from pimdsl.target.costs import Costs
from pimdsl.target.resolve import resolve_target
from pimdsl.transforms.spatial_combine_layouts.costs import copy_cost

CONTEXT = Context(Costs(resolve_target()), Options())
DENSE = Geometry((1, 6, 6, 64), 64, Window((3, 3)))
PER_CHANNEL = replace(DENSE, group=64)


@pytest.mark.parametrize("width", ["input_bits", "sum_bits", "result_bits"])
@pytest.mark.parametrize(
    ("strategy", "geometry"),
    [
        (conv_strategy("streamed-patch"), DENSE),
        (conv_strategy("input-stationary"), DENSE),
        (conv_strategy("depthwise"), PER_CHANNEL),
        (POOL, PER_CHANNEL),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_wider_elements_take_more_time_and_memory(strategy, geometry, width):
    narrow = strategy.candidates(geometry, CONTEXT)
    wide = strategy.candidates(geometry, replace(CONTEXT, **{width: 32}))
    assert (wide["memory_bytes"] > narrow["memory_bytes"]).all()
    assert wide["busy"].mean() > narrow["busy"].mean()


def test_four_times_every_width_is_four_times_the_memory():
    strategy = conv_strategy("input-stationary")
    wide = replace(CONTEXT, input_bits=32, sum_bits=32, result_bits=32)
    narrow_bytes = strategy.candidates(DENSE, CONTEXT)["memory_bytes"]
    np.testing.assert_array_equal(
        strategy.candidates(DENSE, wide)["memory_bytes"], 4 * narrow_bytes
    )


def test_a_plug_in_counts_memory_in_activations():
    assert Candidates.of(busy=1, memory=100).in_bytes(2)["memory_bytes"].tolist() == [200]


def test_a_change_of_layout_costs_what_the_chip_takes_to_move_it():
    (value,) = Block(arg_types=[tensor_of([1024])]).args
    assert copy_cost(value, CONTEXT.costs) == 3268
    assert copy_cost(value, Costs(resolve_target(fields={"bus_width": 1}))) > 2 * 1024 * 10
