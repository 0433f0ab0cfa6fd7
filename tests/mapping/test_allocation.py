"""The objectives, the forecast, and the trials of `--effort`."""

from itertools import product
from unittest.mock import patch

import numpy as np
import pytest

import pimdsl
from pimdsl.dialects.pim.module import Options, entry_function
from pimdsl.errors import PimError
from pimdsl.transforms import spatial_plan_resources as planner
from pimdsl.transforms.pim_merge_compute_nodes import schedule_function, tries
from pimdsl.transforms.spatial_plan_resources import rounds, search
from pimdsl.transforms.spatial_plan_resources.allocation import allocate
from pimdsl.transforms.spatial_plan_resources.forecast import Forecaster
from pimdsl.transforms.spatial_plan_resources.stages import least_period_ns
from pimdsl.transforms.spatial_plan_resources.table import picked
from pimdsl.transforms.spatial_plan_resources.trials import allocate_on_trial
from tests.mapping.test_scheduling import chain
from tests.mapping.test_worked_example import EXAMPLE, table_for


def test_each_objective_is_best_at_its_own_figure():
    objectives = {"latency": "latency_ns", "throughput": "period_ns", "energy": "energy_pj"}
    timings = {
        each: pimdsl.compile(EXAMPLE, objective=each, cores=12).time() for each in objectives
    }
    for objective, figure in objectives.items():
        least = min(getattr(timing, figure) for timing in timings.values())
        assert getattr(timings[objective], figure) <= 1.03 * least
    assert timings["energy"].energy_pj < 0.9 * timings["latency"].energy_pj


def test_groups_that_share_the_only_core_take_turns():
    table = table_for(1)
    figures = Forecaster(table).figures(table.leanest)
    assert figures.latency_ns >= picked(table.groups * table.busy_ns, table.leanest).sum()


@pytest.mark.parametrize("objective", ["latency", "throughput", "energy"])
def test_the_search_comes_close_to_the_best_forecast(objective):
    table = table_for(3, objective=objective)
    forecaster = Forecaster(table)
    few_groups = [np.flatnonzero(found.groups <= 3) for found in table.candidates]
    least = min(forecaster.aim(np.array(picks), objective) for picks in product(*few_groups))
    assert forecaster.aim(allocate(table, objective), objective) <= 1.03 * least


def test_a_search_that_gains_outlasts_its_budget(monkeypatch):
    def reached():
        forecaster = Forecaster(table := table_for(16))
        picks = search.Search(forecaster, "latency").improved(table.leanest)
        return forecaster.aim(picks, "latency")

    monkeypatch.setattr(search, "_BUDGET", 1)
    with_earnings = reached()
    monkeypatch.setattr(search, "_EARNED", 0)
    assert with_earnings < 0.8 * reached()


def test_trials_overrule_the_forecast_and_skip_what_the_scheduler_refuses():
    class Played:
        def __init__(self, time_ns):
            self.latency = self.longest_span = time_ns
            self.ends = [time_ns]

    tried = []

    def trial(picks):
        tried.append(picks.tolist())
        if len(tried) == 2:
            raise PimError("it does not fit")
        return Played(1 if len(tried) == 5 else 1000)

    assert allocate_on_trial(table_for(6, effort=3), trial).tolist() == tried[4]
    assert len(tried) == len(set(map(tuple, tried))) <= 9


def test_effort_is_repeatable_and_no_worse():
    plain, first, second = (pimdsl.compile(EXAMPLE, cores=7, effort=each) for each in (0, 2, 2))
    assert first.time().latency_ns <= 1.01 * plain.time().latency_ns
    for one, other in zip(first.image.cores, second.image.cores, strict=True):
        assert np.array_equal(one.code, other.code)


@pytest.mark.parametrize("effort", [-1, 1.5, 10**6])
def test_effort_is_a_small_whole_number(effort):
    with pytest.raises(PimError, match="effort must be a whole number"):
        pimdsl.compile(EXAMPLE, effort=effort)


def test_late_starts_shorten_the_longest_span(monkeypatch):
    def span():
        function = entry_function(pimdsl.lower(EXAMPLE, "graph", objective="throughput", cores=9))
        return schedule_function(function, Options("throughput"))[0].longest_span

    late = span()
    monkeypatch.setattr(tries, "_MOST_LATE_STARTS", 0)
    assert late < span()


def test_energy_leaves_cores_unused_that_would_only_draw_power():
    small, large = (pimdsl.compile(EXAMPLE, objective="energy", cores=n) for n in (12, 100))
    assert len(small.image.cores) == len(large.image.cores) < 12
    assert small.time().energy_pj == pytest.approx(large.time().energy_pj, rel=0.01)


def test_stages_share_cores_in_whole_fractions():
    """Two groups of 40 fit a period of 96 with the cost of sharing, and three do not."""
    busy_ns, no_space = np.array([40.0]), np.zeros(1)
    alone, paired, three = (least_period_ns(busy_ns, np.array([n]), no_space, 2) for n in (2, 3, 6))
    assert 40 <= alone < 2 * 40 < paired < 3 * 40 < three
    assert least_period_ns(busy_ns, np.array([4]), np.array([0.6]), 2) == np.inf


def test_only_networks_of_some_depth_and_little_size_get_trials_for_free(monkeypatch):
    def trials(layers, **options):
        with patch.object(planner, "schedule_on_trial", wraps=planner.schedule_on_trial) as trial:
            pimdsl.lower(chain(layers, size=6), "plans", cores=6, **options)
        return trial.call_count

    assert trials(3) == 0 < trials(4)
    monkeypatch.setattr(rounds, "_FREE_STRIPS", 100)
    assert trials(4) == 0 < trials(4, effort=1)
