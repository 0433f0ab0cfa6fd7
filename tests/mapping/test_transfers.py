"""The planner's prices for messages and loads, against the instructions of real programs."""

from dataclasses import replace

import numpy as np
import pytest

import pimdsl
from pimdsl.dialects.pim.module import Options, chip_of, entry_function
from pimdsl.dialects.spatial import Conv2DPlanOp, Mapping, MappingAttr
from pimdsl.errors import PimError
from pimdsl.target.isa import Opcode
from pimdsl.transforms.spatial_plan_resources.network import actors_of
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked
from pimdsl.transforms.spatial_plan_resources.transfers import Transfers
from tests.inspecting import ops_of
from tests.mapping.layers import assert_right, conv
from tests.mapping.test_scheduling import chain


def compiled_with(model, *mappings, **options):
    plans = pimdsl.lower(model, "plans", **options)
    for op, mapping in zip(ops_of(plans, Conv2DPlanOp), mappings, strict=True):
        op.mapping = MappingAttr(mapping)
    return pimdsl.compile(plans)


def count(program, opcode):
    return sum((core.code["opcode"] == opcode).sum() for core in program.image.cores)


@pytest.mark.parametrize("seed", range(4))
def test_busy_times_hold_for_any_pair_of_mappings(seed):
    model, random = chain(2, channels=32), np.random.default_rng(seed)
    plans = pimdsl.lower(model, "plans", conv_lowering="streamed-patch")
    actors = actors_of(entry_function(plans).body.block)
    for actor in actors:
        actor.op.mapping = None
    table = CandidateTable(actors, chip_of(plans), Options(conv_lowering="streamed-patch"))
    picks = np.array([random.choice(np.flatnonzero(x.groups <= 12)) for x in table.candidates])
    mappings = [found.mapping(pick) for found, pick in zip(table.candidates, picks, strict=True)]
    busy_ns = picked(table.busy_ns, picks) + Transfers(table).extra_ns(picks)
    real_ns = compiled_with(model, *mappings).time().total.busy_ns
    assert busy_ns @ picked(table.groups, picks) == pytest.approx(real_ns, rel=0.15)


@pytest.mark.parametrize(
    ("change", "loads"),
    [({}, 34), ({"row_block": 2}, 22), ({"row_block": 4}, 16), ({"loaders": 3}, 12)],
)
def test_blocks_and_loaders_load_shared_rows_less_often(change, loads):
    """12 rows under a kernel that is 3 high, less the two rows of padding."""
    model = conv(4, 4, 12)
    del model.graph.node[0].input[2:]
    program = compiled_with(model, Mapping("streamed-patch", tile=12, row_replicas=3, **change))
    assert count(program, Opcode.LD) == loads
    assert_right(model, program)


def test_loaders_serve_any_strategy_and_are_among_its_groups():
    model = conv(8, 8, 6)
    mapping = Mapping("input-stationary", replicas=2, tile=3, input_parts=2, loaders=4)
    assert_right(model, compiled_with(model, mapping))
    with pytest.raises(PimError, match="loaders is 5, and this layer can use at most 4"):
        compiled_with(model, replace(mapping, loaders=5))
