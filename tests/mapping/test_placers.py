"""PEFT against its definition, and both built-in placers on whole networks."""

import numpy as np
import pytest

import pimdsl
from pimdsl.target.costs import Costs
from pimdsl.target.resolve import resolve_target
from pimdsl.transforms.pim_merge_compute_nodes import peft, placers
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph
from pimdsl.transforms.pim_merge_compute_nodes.peft import Dag, Edge
from pimdsl.transforms.pim_merge_compute_nodes.placement import UNPLACED, PlacementProblem, Room
from tests.mapping.layers import assert_right
from tests.mapping.test_scheduling import chain
from tests.stored.test_stored_files import FORMAT_1, assert_is_the_small_convolution


def random_dag(seed):
    """Whole numbers keep sums exact, so ties are real ones. Every other graph has overlaps."""
    rng = np.random.default_rng(seed)
    tasks, processors = rng.integers(1, 9), rng.integers(1, 5)
    times, names = rng.integers(1, 30, (tasks, processors)), rng.permutation(tasks).tolist()
    edges = [
        Edge(a, b, int(rng.integers(12)), int(rng.integers(times[b].min() + 1)) * (seed % 2))
        for i, a in enumerate(names)
        for b in names[i + 1 :]
        if rng.random() < 0.35
    ]
    links = rng.integers(1, 4, (processors, processors)).astype(float)
    return Dag(times.astype(float), edges, links.__getitem__, 2.0)


def brute_oct(dag, task, here):
    """The paper's recursion, through every path and every choice of processors on it."""
    rests = [
        min(
            brute_oct(dag, successor, there)
            + dag.times[successor][there]
            + (0 if there == here else data * dag.mean_link_time - overlap)
            for there in range(dag.times.shape[1])
        )
        for source, successor, data, overlap in dag.edges
        if source == task
    ]
    return max(rests, default=0)


def brute_table(dag):
    tasks, processors = dag.times.shape
    return [[brute_oct(dag, task, here) for here in range(processors)] for task in range(tasks)]


def brute_schedule(dag):
    """Tries every whole start time on every processor. Gives (processor, start, finish) by task."""
    table, placed = brute_table(dag), {}
    while left := [task for task in range(len(table)) if task not in placed]:
        ready = [t for t in left if all(e.source in placed for e in dag.edges if e.target == t)]
        task, choices = max(ready, key=lambda task: sum(table[task])), []
        for here, time in enumerate(dag.times[task]):
            start = 0
            for source, _, data, overlap in (edge for edge in dag.edges if edge.target == task):
                there, _, finish = placed[source]
                delay = 0 if there == here else data * dag.link_times(there)[here] - overlap
                start = max(start, finish + delay)
            while any(p == here and start < b and a < start + time for p, a, b in placed.values()):
                start += 1
            choices.append((start + time + table[task][here], here, start, start + time))
        placed[task] = min(choices)[1:]
    return [placed[task] for task in sorted(placed)]


@pytest.mark.parametrize("seed", range(60))
def test_peft_is_the_algorithm_of_the_paper(seed):
    dag = random_dag(seed)
    table, expected = peft.optimistic_cost_table(dag), brute_table(dag)
    assert table.tolist() == expected
    assert peft.rank_oct(table).tolist() == [sum(row) / len(row) for row in expected]
    processors, finishes = peft.schedule(dag)
    assert list(zip(processors, finishes, strict=True)) == [
        (processor, finish) for processor, _, finish in brute_schedule(dag)
    ]


def test_peft_looks_past_the_earliest_finish():
    dag = Dag(np.array([[10.0, 12], [50, 20]]), [Edge(0, 1, 15)], lambda _: np.ones(2), 1)
    assert peft.optimistic_cost_table(dag).tolist() == [[35, 20], [0, 0]]
    assert [each.tolist() for each in peft.schedule(dag)] == [[1, 1], [12, 32]]


def test_peft_inserts_a_task_into_idle_time():
    """Task 1 waits on processor 1 until 10 + 5. Task 2 is placed after it, and runs before it."""
    times = np.array([[10.0, 99], [99, 10], [99, 4]])
    dag = Dag(times, [Edge(0, 1, 5)], lambda _: np.ones(2), 1)
    assert [each.tolist() for each in peft.schedule(dag)] == [[0, 1, 1], [10, 25, 4]]


def independent_groups(crossbars, cores, objective="latency", **fields):
    """Groups that all run from 0 to 100 ns, on cores with 10 crossbars."""
    count, chip = len(crossbars), resolve_target(cores=cores)
    time, zeros = np.full(count, 100.0), np.zeros(count, int)
    groups = GroupGraph(time, zeros, time, [{}] * count, zeros, time, np.ones((count, 1)), time)
    needs = np.column_stack([crossbars, np.ones(count, int)])
    return PlacementProblem(groups, needs, (10, 100), Costs(chip), objective, **fields)


@pytest.mark.parametrize("objective", ["latency", "throughput"])
@pytest.mark.parametrize("name", placers.BUILT_IN)
def test_small_groups_are_not_left_in_the_way_of_large_ones(name, objective):
    problem = independent_groups([2, 2, 2, 2, 2, 10, 10], 3, objective)
    unpinned = np.full(7, UNPLACED)
    assert peft.schedule(peft.dag_of(problem, unpinned), Room(problem, unpinned)) is None
    assert np.bincount(placers.place(name, problem), problem.needs[:, 0]).tolist() == [10] * 3


@pytest.mark.parametrize("name", placers.BUILT_IN)
def test_a_placement_that_fits_only_by_estimate_is_passed_over(name):
    first = placers.place(name, independent_groups([1] * 4, 2))
    problem = independent_groups([1] * 4, 2, memory_suffices=lambda cores: any(cores != first))
    assert any(placers.place(name, problem) != first)


@pytest.mark.parametrize(
    "chip",
    [
        {"cores": 6, "target": "mesh64"},
        {"cores": 3, "objective": "throughput"},
        {"cores": 6, "crossbar_size": 16, "crossbar_count": 4, "local_memory": 2048},
    ],
)
def test_peft_compiles_a_network(chip):
    model = chain(3, size=6, skip=True)
    assert_right(model, pimdsl.compile(model, placer="peft", **chip))


@pytest.mark.parametrize("stage", ["plans", "graph", "scheduled", "bufferized"])
def test_stored_ir_that_names_no_placer_takes_peft(stage):
    program = pimdsl.compile(FORMAT_1 / f"{stage}.mlir", placer="peft")
    assert_is_the_small_convolution(program)


def test_the_placer_can_change_only_until_it_has_run(monkeypatch):
    monkeypatch.setitem(placers.BUILT_IN, "none", lambda _: [])
    with pytest.raises(pimdsl.PimError, match="placer 'none' must return"):
        pimdsl.compile(FORMAT_1 / "graph.mlir", placer="none")
    with pytest.raises(pimdsl.PimError, match="placer cannot change"):
        pimdsl.compile(FORMAT_1 / "scheduled.mlir", placer="none")


def test_peft_overlaps_layers():
    one, three = (
        pimdsl.compile(chain(n, size=16), cores=n, placer="peft").time().latency_ns for n in (1, 3)
    )
    assert three < 2 * one
