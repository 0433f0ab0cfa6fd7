"""The reference order keeps no group far behind the others, as that would fill its memory."""

import numpy as np
import pytest

import pimdsl
from pimdsl.analysis.task_graph import TaskGraph, is_relay
from pimdsl.dialects.pim.module import entry_function
from pimdsl.transforms.pim_merge_compute_nodes.order import reference_order
from tests.mapping.test_integer_prices import SAME, network
from tests.quantize.harness import random_samples, stacked


@pytest.fixture(scope="module")
def graph():
    model = network(f"a = Conv{SAME}(x, w) b = Relu(a) y = Conv{SAME}(b, v)", size=12)
    options = {"values": "integer", "calibration": stacked(random_samples(model, 4))}
    module = pimdsl.lower(model, "graph", cores=16, conv_lowering="streamed-wide", **options)
    return TaskGraph(entry_function(module))


def test_relays_run_before_any_second_lane(graph):
    order = reference_order(graph)
    relays = np.array([is_relay(each.op) for each in graph.computes])[graph.task_compute[order]]
    lanes = graph.task_lane[order]
    assert lanes[relays].max() > 0
    assert not lanes[: np.flatnonzero(relays).max()][~relays[: np.flatnonzero(relays).max()]].any()


def test_lanes_can_go_in_turn(graph):
    order = reference_order(graph, lanes_in_turn=True)
    assert sorted(order) == sorted(reference_order(graph))
    for compute in range(len(graph.computes)):
        assert (np.diff(order[graph.task_compute[order] == compute]) > 0).all()
