"""The figures and the timeline in docs/mapping.md are what the planner gives."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.dialects.pim.module import Options, chip_of, entry_function
from pimdsl.dialects.spatial import MappingAttr
from pimdsl.transforms.spatial_plan_resources.allocation import allocate
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.forecast import Forecaster
from pimdsl.transforms.spatial_plan_resources.network import actors_of
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked
from pimdsl.transforms.spatial_plan_resources.throughput import allocate_stages

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "two_convs.mlir"
PAGE = (ROOT / "docs" / "mapping.md").read_text()
PROSE = " ".join(PAGE.split())
LAYERS = ["conv1", "conv2"]


def table_for(cores, **options):
    module = pimdsl.lower(EXAMPLE, "plans")
    actors = actors_of(entry_function(module).body.block)
    for actor in actors:
        actor.op.mapping = None
    return CandidateTable(actors, chip_of(module).with_cores(cores), Options(**options))


@pytest.fixture(scope="module")
def table():
    return table_for(4)


def quickest(found, groups):
    found = found.where(found.groups == groups)
    return found.where(found["busy"].argmin())


def test_the_estimates(table):
    for layer, found in zip(LAYERS, table.candidates, strict=True):
        for groups in (1, 2, 3):
            best = quickest(found, groups)
            assert (
                f"| `{layer}` | {groups} | `{best['strategy']}` | {best['busy'] / 1e3:.1f} | "
                f"{best['step'] / 1e3:.1f} | {best['crossbars']} | {best['energy'] / 1e6:.1f} |"
            ) in PAGE
    first, second = table.candidates
    for groups in (1, 2, 3):
        busiest = max(quickest(first, groups)["busy"], quickest(second, 4 - groups)["busy"])
        assert f"{busiest / 1e3:.1f} µs with {groups} + {4 - groups}" in PROSE


def proposal(table):
    return allocate_stages(Demand(table, space_margin=1), sharing_cost=4)


@pytest.mark.parametrize("choose", [proposal, partial(allocate, objective="latency")])
def test_the_mappings(table, choose):
    for layer, found, pick in zip(LAYERS, table.candidates, choose(table), strict=True):
        assert f"{layer}  {MappingAttr(found.mapping(pick))}\n" in PAGE


def test_the_forecasts(table):
    for picks in (proposal(table), allocate(table, "latency")):
        latency_ns = Forecaster(table).figures(picks).latency_ns
        assert f"a forecast of {latency_ns / 1e3:.1f} µs" in PROSE


def test_the_timeline(table):
    picks, rows = proposal(table), [actor.rows for actor in table.actors]
    steps, intervals = picked(table.step_ns, picks), picked(table.busy_ns, picks) / rows
    model = PipelineModel(table.actors)
    run = model.run(steps, intervals)
    for actor, layer in enumerate(LAYERS):
        starts = run.starts[actor] + np.arange(rows[actor]) * intervals[actor]
        assert starts[-1] + steps[actor] == run.ends[actor]
        line = ""
        for row, start in enumerate(starts):
            line = line.ljust(round(start / 1e3), "-" if row else " ") + str(row)
        assert f"{layer}  {line.ljust(round(run.ends[actor] / 1e3), '-')}\n" in PAGE
    assert model.critical_path(run).sum(axis=0).tolist() == [2, 4]
    assert f"{run.ends.max() / 1e3:.1f} µs by this model" in PROSE


def test_the_finished_program():
    assert f"program takes {pimdsl.compile(EXAMPLE).time().latency_ns / 1e3:.1f} µs" in PROSE
