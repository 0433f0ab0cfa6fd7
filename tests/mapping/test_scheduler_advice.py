"""Each flag that an error of the scheduler advises is followed, and must then work."""

import re

import numpy as np
import pytest

import pimdsl
from pimdsl.builders import FunctionBuilder
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import set_chip
from pimdsl.target.resolve import resolve_target
from pimdsl.transforms.pim_merge_compute_nodes import placers

MATRICES = np.arange(4 * 32 * 8).reshape(4, 32, 8) % 7


def products(groups):
    """Four lanes, each with a crossbar of its own. A group takes 41 bytes."""
    function = FunctionBuilder({"x": (32,)})
    lane = function.batch(np.array(groups))
    matrix = lane.bank(MATRICES)(lane, lane.at[0])
    lane.write_tile(lane(spatial.VmmOp(lane.read(function.inputs["x"], [0], [32]), matrix)), [8])
    return function.finish({"y": lane.finish()[0]})


def assert_multiplies(program):
    assert program.run({"x": np.ones(32)})["y"].tolist() == MATRICES.sum(axis=1).ravel().tolist()


def advice(model, **options):
    with pytest.raises(pimdsl.PimError) as refusal:
        pimdsl.compile(model, **options)
    return [flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", str(refusal.value))]


@pytest.mark.parametrize("placer", placers.BUILT_IN)
@pytest.mark.parametrize(
    ("groups", "cores", "crossbars", "memory", "advised"),
    [
        ([0, 0, 1, 1], 2, 1, 999, ["crossbar_count"]),
        ([0, 1, 2, 3], 2, 4, 40, ["local_memory"]),
        ([0, 1, 2, 3], 2, 1, 999, ["cores", "crossbar_count", "rewrite_crossbars"]),
        ([0, 1, 2, 3], 2, 1, 60, ["cores", "crossbar_count", "rewrite_crossbars"]),
    ],
)
def test_exactly_the_flags_that_help_are_advised(groups, cores, crossbars, memory, advised, placer):
    chip = {"cores": cores, "crossbar_count": crossbars, "local_memory": memory}
    assert advice(products(groups), placer=placer, **chip) == advised
    changes = {flag: 4 * value for flag, value in chip.items()} | {"rewrite_crossbars": True}
    for flag, value in changes.items():
        raised = chip | {flag: value, "placer": placer}
        if flag in advised:
            assert_multiplies(pimdsl.compile(products(groups), **raised))
        else:
            assert advice(products(groups), **raised)


def test_the_default_placer_is_advised_only_where_it_finds_room(monkeypatch):
    monkeypatch.setitem(placers.BUILT_IN, "crowding", lambda _: [0, 0, 0, 0])
    model, options = products([0, 1, 2, 3]), {"placer": "crowding", "crossbar_count": 2}
    assert advice(model, cores=1, **options) == []
    with pytest.raises(pimdsl.PimError, match="or use --placer min-contention$"):
        pimdsl.compile(model, cores=2, **options)
    assert_multiplies(pimdsl.compile(model, cores=2, **options | {"placer": "min-contention"}))


def test_ir_that_takes_no_flags_is_told_where_to_change_its_chip():
    model = products([0, 1, 2, 3])
    set_chip(model, resolve_target(cores=2, crossbar_count=1))
    with pytest.raises(pimdsl.PimError, match=r"(?s)Raise --cores.*change that in its pim\.target"):
        pimdsl.compile(model)
    set_chip(model, resolve_target(cores=4, crossbar_count=1))
    assert_multiplies(pimdsl.compile(model))
