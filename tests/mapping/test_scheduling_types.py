"""The scheduler on tensors of several integer types."""

import numpy as np
import pytest
from xdsl.parser import Parser

import pimdsl
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.analysis.verification import verify_module
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import Options, entry_function, set_chip
from pimdsl.interpreters import interpret
from pimdsl.ir.elements import element_of
from pimdsl.ir_files.reading import new_context
from pimdsl.target.costs import Costs
from pimdsl.target.resolve import resolve_target
from pimdsl.transforms import pim_merge_compute_nodes as scheduler
from pimdsl.transforms.pim_merge_compute_nodes import placers

# Squares of i8 as i24, padded; clamped sums of neighbouring rows as i32; and results of each
# type. One has parts from two classes of cores, and one has fills that no float tells apart.
MIXED = """
func.func @main(%x: tensor<4x5xi8>) -> (tensor<8x7xi32>, tensor<4x5xi24>, tensor<24xi64>, tensor<4x5xi8>) {
  %e24 = tensor.empty() : tensor<4x5xi24>
  %a = spat.graph_compute_batch %i = 0 to 4 groups [0, 1, 0, 1] (%in = %x : tensor<4x5xi8>) shared_outs(%out = %e24 : tensor<4x5xi24>) {
    %row = tensor.extract_slice %in[%i, 0] [1, 5] [1, 1] : tensor<4x5xi8> to tensor<5xi8>
    %r = spat.vmul %row, %row : tensor<5xi8> to tensor<5xi24>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%i, 0] [1, 5] [1, 1] : tensor<5xi24> into tensor<4x5xi24>
    }
  }
  %edge = arith.constant -4000000 : i24
  %padded = tensor.pad %a low[1, 1] high[0, 1] {
  ^bb0(%p: index, %q: index):
    tensor.yield %edge : i24
  } : tensor<4x5xi24> to tensor<5x7xi24>
  %e32 = tensor.empty() : tensor<4x7xi32>
  %b = spat.graph_compute_batch %i = 0 to 4 groups [2, 2, 3, 3] (%in = %padded : tensor<5x7xi24>) shared_outs(%out = %e32 : tensor<4x7xi32>) {
    %j = affine.apply affine_map<(d0) -> (d0 + 1)>(%i)
    %upper = tensor.extract_slice %in[%i, 0] [1, 7] [1, 1] : tensor<5x7xi24> to tensor<7xi24>
    %lower = tensor.extract_slice %in[%j, 0] [1, 7] [1, 1] : tensor<5x7xi24> to tensor<7xi24>
    %sum = spat.vadd %upper, %lower : tensor<7xi24>
    %r = spat.at_most %sum, 20000 : tensor<7xi24> to tensor<7xi32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%i, 0] [1, 7] [1, 1] : tensor<7xi32> into tensor<4x7xi32>
    }
  }
  %c = spat.graph_compute (%in = %b : tensor<4x7xi32>) -> tensor<4x7xi32> {
    %r = spat.relu %in : tensor<4x7xi32>
    spat.yield %r : tensor<4x7xi32>
  }
  %both = tensor.concat dim(0) %b, %c : (tensor<4x7xi32>, tensor<4x7xi32>) -> tensor<8x7xi32>
  %even = pim.constant #pim.integers<[9007199254740992]> : tensor<12xi64>
  %odd = pim.constant #pim.integers<[9007199254740993]> : tensor<12xi64>
  %fills = tensor.concat dim(0) %even, %odd : (tensor<12xi64>, tensor<12xi64>) -> tensor<24xi64>
  func.return %both, %a, %fills, %x : tensor<8x7xi32>, tensor<4x5xi24>, tensor<24xi64>, tensor<4x5xi8>
}
"""  # noqa: E501

PAIR = """
func.func @main(%x: tensor<101xT>) -> tensor<101xT> {
  %a = spat.graph_compute (%in = %x : tensor<101xT>) -> tensor<101xT> {
    %r = spat.relu %in : tensor<101xT>
    spat.yield %r : tensor<101xT>
  }
  %b = spat.graph_compute (%in = %a : tensor<101xT>) -> tensor<101xT> {
    %r = spat.relu %in : tensor<101xT>
    spat.yield %r : tensor<101xT>
  }
  func.return %b : tensor<101xT>
}
"""


def parsed(text, **chip):
    module = Parser(new_context(), text).parse_module()
    set_chip(module, resolve_target(**chip))
    verify_module(module)
    return module


def scheduled(module, **options):
    scheduler.PimMergeComputeNodesPass(**options).apply(new_context(), module)
    verify_module(module)
    return module


@pytest.mark.parametrize(
    ("chip", "placer"),
    [
        ({"cores": 8}, "min-contention"),
        ({"cores": 1}, "min-contention"),
        ({"cores": 3, "fields": {"activation_bits": 16}}, "peft"),
    ],
)
def test_mixed_types_keep_their_values(chip, placer):
    x = np.random.default_rng(0).integers(-128, 128, (4, 5))
    padded = np.pad(x * x, [(1, 0), (1, 1)], constant_values=-4_000_000)
    sums = np.minimum(padded[:-1] + padded[1:], 20_000)
    expected = [[*sums, *np.maximum(sums, 0)], x * x, np.repeat([2**53, 2**53 + 1], 12), x]
    for module in (parsed(MIXED, **chip), scheduled(parsed(MIXED, **chip), placer=placer)):
        outputs = interpret(module, {"input0": x}).values()
        for output, values in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(output, values)


def test_a_pad_of_another_type_is_refused():
    with pytest.raises(pimdsl.PimError, match="must pad with its own element type, not f32"):
        scheduled(
            parsed(MIXED.replace("-4000000 : i24", "0.5 : f32").replace("e : i24", "e : f32"))
        )


def test_both_ends_of_an_exchange_have_one_type():
    ops = list(scheduled(parsed(MIXED, cores=8)).walk())
    sent = {element_of(op.operands[0]) for op in ops if isinstance(op, spatial.DeferredSourceOp)}
    received = {
        element_of(op.results[0]) for op in ops if isinstance(op, spatial.DeferredCommunicationOp)
    }
    assert set(map(str, sent)) == set(map(str, received)) == {"i24", "i32"}


@pytest.mark.parametrize(
    ("element", "activation_bits", "message_bytes", "needed_bytes"),
    [
        # A strip, a fragment, and one element for fills; each takes a whole number of activations.
        ("f32", 8, 101, 101 + 101 + 1),
        ("i8", 8, 101, 101 + 101 + 1),
        ("i20", 8, 303, 303 + 303 + 3),
        ("f32", 16, 202, 202 + 202 + 2),
        ("i24", 16, 303, 304 + 304 + 4),
    ],
)
def test_memory_and_moves_count_bytes(
    element, activation_bits, message_bytes, needed_bytes, monkeypatch
):
    text, fields = PAIR.replace("xT", f"x{element}"), {"activation_bits": activation_bits}
    graph = TaskGraph(entry_function(parsed(text, local_memory=needed_bytes, fields=fields)))
    problems = []
    monkeypatch.setitem(placers.BUILT_IN, "spy", lambda problem: problems.append(problem) or [0, 1])
    memory, costs = scheduler.MemoryBudget(graph), Costs(graph.chip)
    schedule = scheduler.schedule_of(graph, memory, costs, Options(placer="spy"))

    [problem], by_byte = problems, costs.at(8)
    assert problem.needs[:, 1].tolist() == [problem.capacity[1]] * 2 == [needed_bytes] * 2
    assert problem.groups.flits[0] == {1: 2 + by_byte.flits(message_bytes)}
    message = by_byte.receive(message_bytes, graph.chip.network.latency(0, 1))
    moves = by_byte.load(message_bytes) + message + by_byte.store(message_bytes)
    tasks = 2 * (by_byte.at(8 * message_bytes // 101).vector(101, 1) + costs.cycle / 2)
    assert schedule.latency == pytest.approx(moves + tasks)
    with pytest.raises(pimdsl.PimError, match=f"needs {needed_bytes} bytes of local memory"):
        scheduled(parsed(text, local_memory=needed_bytes - 2, fields=fields))
