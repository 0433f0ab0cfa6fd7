"""What planning and scheduling make of whole networks, and of chips that are too small."""

from unittest.mock import Mock, patch

import numpy as np
import pytest

import pimdsl
from docs import generate_scheduling
from pimdsl.analysis.packing import evened_out, first_fit
from pimdsl.analysis.task_graph import is_relay
from pimdsl.dialects.spatial import GraphComputeBatchOp
from pimdsl.errors import PimError
from pimdsl.target.isa import Opcode
from pimdsl.transforms import pim_merge_compute_nodes as scheduler
from pimdsl.transforms.pim_merge_compute_nodes import list_scheduler
from pimdsl.transforms.pim_merge_compute_nodes.placement import PlacementProblem
from pimdsl.transforms.pim_merge_compute_nodes.staggering import staggered
from tests.frontend.models import model_of, node, one_op
from tests.inspecting import ops_of
from tests.mapping.layers import compile_right, conv


def chain(layers, channels=8, size=12, skip=False):
    """3x3 convolutions with ReLU; `skip` adds the first one's result to the last one's."""
    rng, nodes, constants = np.random.default_rng(0), [], {}
    for i in range(layers):
        constants[f"w{i}"] = rng.standard_normal((channels, channels, 3, 3), np.float32) / 8
        nodes.append(node("Conv", [f"x{i}", f"w{i}"], [f"c{i}"], name=f"conv{i}", pads=[1] * 4))
        nodes.append(node("Relu", [f"c{i}"], [f"x{i + 1}"]))
    nodes += [node("Add", ["x1", f"x{layers}"], ["y"])] * skip
    return model_of(nodes, {"x0": [1, channels, size, size]}, constants)


def test_layers_overlap():
    one, four = (compile_right(chain(n, size=24), cores=n).time().latency_ns for n in (1, 4))
    assert four < 2 * one


def test_more_cores_give_a_lower_latency():
    model = chain(2, channels=32, size=16)
    times = [pimdsl.compile(model, cores=cores).time().latency_ns for cores in (1, 4, 16)]
    assert times[0] > 2 * times[1] > 4 * times[2]


def test_looping_programs_overlap_their_rounds():
    timing = compile_right(chain(8, size=6), cores=8, objective="throughput").time()
    assert timing.period_ns < timing.latency_ns / 2


def test_memory_grows_with_the_width_of_an_image_and_not_with_its_height():
    """The skip connection has to hold rows until the long branch catches up."""
    program = compile_right(chain(4, size=48, skip=True), cores=4, local_memory=8192)
    assert max(program.image.peak_local_bytes) <= 8192 < 48 * 48 * 8


def test_the_number_of_ops_does_not_grow_with_the_image():
    def ops(size):
        module = pimdsl.lower(chain(2, size=size), "bufferized", cores=2)
        return sum(1 for _ in module.walk())

    assert ops(96) < 1.5 * ops(24)


def test_padding_that_a_slot_still_holds_is_not_filled_again():
    program = compile_right(conv(8, 8, 40), cores=1, conv_lowering="streamed-patch")
    assert (program.image.cores[0].code["opcode"] == Opcode.LLDI).sum() < 20


def test_rows_that_a_stride_skips_are_not_computed():
    weight = np.ones((8, 8, 1, 1), np.float32)
    nodes = [node("Tanh", ["x"], ["t"]), node("Conv", ["t", "w"], ["y"], strides=[4, 1])]
    program = compile_right(model_of(nodes, {"x": [1, 8, 16, 16]}, {"w": weight}), cores=1)
    code = program.image.cores[0].code
    assert code["g3"][code["opcode"] == Opcode.VTANH].sum() == 4 * 16 * 8


def test_too_few_crossbars_name_the_need_the_chip_and_the_way_out():
    with pytest.raises(PimError) as refusal:
        pimdsl.compile(conv(64, 64, 4), cores=2, crossbar_size=32, crossbar_count=4)
    message = str(refusal.value)
    assert "needs 36 crossbars of 32x32" in message
    assert "the chip has 2, each with 4 crossbars" in message
    assert "--cores auto" in message


def test_auto_grows_the_chip_only_when_it_must():
    small = {"crossbar_size": 8, "crossbar_count": 1, "cores": "auto"}
    assert compile_right(conv(8, 8, 2), **small).image.chip.cores == 144
    assert compile_right(conv(40, 40, 2), **small).image.chip.cores >= 45 * 5


def test_too_little_memory_is_refused():
    with pytest.raises(PimError, match=r"does not fit.*bytes of local memory.*--local-memory"):
        pimdsl.compile(conv(2, 2, 2, kernel=1), cores=1, local_memory=2)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda schedule: schedule.sequences[0].reverse(), "steps overlap"),
        (lambda schedule: schedule.sequences[0].clear(), "not placed once"),
        (lambda schedule: schedule.slot.fill(0), "slot is taken while in use"),
        (lambda schedule: schedule.slots.fill(10**6), "outgrown its memory"),
    ],
)
def test_the_check_catches_a_wrong_schedule(damage, fault, monkeypatch):
    def damaged(self, run=list_scheduler.ListScheduler.run):
        damage(schedule := run(self))
        return schedule

    monkeypatch.setattr(list_scheduler.ListScheduler, "run", damaged)
    with pytest.raises(PimError, match=fault):
        pimdsl.compile(chain(2), cores=2)


def test_the_manual_shows_what_the_scheduler_does():
    written = generate_scheduling.PAGE.read_text(encoding="utf-8")
    assert written == generate_scheduling.page(), "run make reference, and read the text again"


def test_first_fit_keeps_within_both_capacities():
    needs = np.random.default_rng(0).integers(0, [9, 60], (200, 2))
    cores = first_fit(needs, (8, 100))
    loads = np.transpose([np.bincount(cores, column) for column in needs.T])
    assert (loads <= (8, 100)).all()
    assert len(loads) <= 1.15 * (needs.sum(axis=0) / (8, 100)).max()


@pytest.mark.parametrize("seed", range(20))
def test_evening_out_keeps_within_the_capacities_and_never_adds_to_the_busiest_core(seed):
    random, capacity = np.random.default_rng(seed), (10, 100)
    needs, work = random.integers(0, (8, 60), (15, 2)), random.uniform(1, 9, 15)
    packed = first_fit(needs, capacity)
    cores = evened_out(packed, work, needs, capacity, packed.max() + 1)
    for column, most in zip(needs.T, capacity, strict=True):
        assert np.bincount(cores, column).max() <= most
    assert np.bincount(cores, work).max() <= np.bincount(packed, work).max()


def test_full_cores_are_evened_out_by_a_swap():
    work, needs = np.array([9.0, 8, 1, 2]), np.full((4, 1), 5)
    assert np.bincount(evened_out(np.array([0, 0, 1, 1]), work, needs, [10], 2), work).max() == 10


def early_and_late_groups(needs, capacity, core_count):
    """Even groups are busy in the first of two windows, and odd ones in the second."""
    count = len(needs)
    load = np.resize(np.eye(2), (count, 2))
    groups = Mock(window_load=load, first_compute=np.arange(count) % 2)
    return PlacementProblem(groups, needs, capacity, Mock(chip=Mock(cores=core_count)), "latency")


def test_groups_that_work_at_once_are_parted():
    problem = early_and_late_groups(np.full((4, 2), 5), (10, 10), 2)
    cores = staggered(problem, [np.array([0, 1, 0, 1])])
    assert sorted(cores[::2]) == sorted(cores[1::2]) == [0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_staggering_stays_within_the_cores(seed):
    needs, capacity = np.random.default_rng(seed).integers(0, (8, 60), (15, 2)), (10, 100)
    packed = first_fit(needs, capacity)
    cores = staggered(early_and_late_groups(needs, capacity, packed.max() + 1), [packed])
    for column, most in zip(needs.T, capacity, strict=True):
        assert np.bincount(cores, column).max() <= most
    before, after = (
        sum((np.bincount(each[parity::2]) ** 4).sum() for parity in (0, 1))
        for each in (packed, cores)
    )
    assert after <= before


@pytest.mark.parametrize(("width", "size", "cores", "relays"), [(128, 8, 16, 1), (8, 64, 4, 0)])
def test_an_ideal_bias_is_relayed_if_its_loads_outlast_several_tasks(width, size, cores, relays):
    weight, bias = np.ones((width, width, 3, 3), "f4"), np.arange(width, dtype="f4")
    model = one_op("Conv", [1, width, size, size], weight, bias)
    graph = pimdsl.lower(model, "graph", cores=cores)
    assert sum(map(is_relay, ops_of(graph, GraphComputeBatchOp))) == relays


def test_a_relay_does_not_make_its_group_seem_to_start_at_once():
    model = chain(3, channels=64, size=8)
    samples = {"x0": np.random.default_rng(0).standard_normal((2, 64, 8, 8))}
    graph = pimdsl.lower(model, "graph", values="integer", calibration=samples, cores=24)
    with patch.object(scheduler, "place", wraps=scheduler.place) as place:
        pimdsl.lower(graph, "scheduled")
    groups = place.call_args.args[1].groups
    assert sum(map(is_relay, ops_of(graph, GraphComputeBatchOp))) > 1
    assert groups.start[groups.end > 0.9 * groups.end.max()].min() > 0
