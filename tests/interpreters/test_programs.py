"""Whole functions: ports, pools, cores that wait for each other, and local memory."""

import re
import threading

import numpy as np
import pytest
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from pimdsl.analysis.verification import verify_module
from pimdsl.building.phases import merge_phases
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.errors import PimError
from pimdsl.interpreters import interpret
from pimdsl.interpreters.ownership import must_copy
from pimdsl.ir_files.reading import new_context
from tests.dialects.examples import parse

X = np.array([1, -2, 3, -4], "f4")
V, HOST, LOCAL = "tensor<4xf32>", 'memref<4xf32, "host">', 'memref<4xf32, "local">'
INDICES = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(5))


def on_tensors(body):
    return parse(f"func.func @main(%a: {V}) -> {V} {{\n{INDICES}\n{body}\nreturn %r : {V}\n}}")


def on_buffers(body):
    return parse(f"""
    func.func @main(%a: {HOST}, %r: {HOST})
        attributes {{pim.outputs = [#pim.port<"output0", [4]>]}} {{
      {INDICES}
      {body}
      return
    }}""")


def run(module):
    verify_module(module)
    return interpret(module, {"input0": X})["output0"]


def pool_loop(extra=""):
    """Reverses %a, an element at a time."""
    return f"""
    %empty = tensor.empty() : {V}
    %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%pool = %empty) -> ({V}) {{
      %next = scf.index_switch %c0 -> {V}
      case 0 {{
        %at = arith.subi %c3, %i : index
        %one = tensor.extract_slice %a[%i] [1] [1] : {V} to tensor<1xf32>
        %new = tensor.insert_slice %one into %pool[%at] [1] [1] : tensor<1xf32> into {V}
        {extra}
        scf.yield %new : {V}
      }}
      default {{
        scf.yield %pool : {V}
      }}
      scf.yield %next : {V}
    }}"""


def ring(send, receive, there, back):
    """Core 0 has core 1 square its input, and adds the input to that."""
    return f"""
    %r = spat.scheduled_compute cores [0] (%x = %a : {V}) -> {V} {{
      spat.{send} {there[0]} : {V}
      spat.block_yield %x : {V} to ^second
    ^second(%kept: {V}):
      %y = spat.{receive} {back[1]} : {V}
      %sum = spat.vadd %kept, %y : {V}
      spat.block_yield %sum : {V}
    }}
    %later = pim.constant #pim.values<[1.0]> : {V}
    spat.scheduled_compute_batch %lane = 0 to 1 cores [1] (%ones = %later : {V}) {{
      %z = spat.{receive} {there[1]} : {V}
      %same = spat.vmul %z, %ones : {V}
      %x = spat.vmul %z, %same : {V}
      spat.{send} {back[0]} : {V}
      spat.block_yield
    }}"""


def two_buffers(second_address):
    return f"""
    pim.core 0 {{
      %p = memref.alloc() {{address = 0}} : {LOCAL}
      %q = memref.alloc() {{address = {second_address}}} : {LOCAL}
      pim.memcp_hd %a into %p : {HOST}, {LOCAL}
      pim.vrelu %p into %q : {LOCAL}
      pim.vvadd %p, %q into %p : {LOCAL}
      pim.send %p to %c1 : {LOCAL}
      pim.halt
    }}
    pim.core 1 {{
      %p = memref.alloc() {{address = 0}} : {LOCAL}
      pim.receive into %p [%c0] : {LOCAL}
      pim.memcp_dh %p into %r : {LOCAL}, {HOST}
      pim.halt
    }}"""


DEFERRED = ring("deferred_source %x as", "deferred_communication", ["%c3"] * 2, ["%c4"] * 2)
CHANNELS = ring("channel_send %x to", "channel_receive from", ["%c1", "%c0"], ["%c0", "%c1"])
GRAPH = f"""
    %e = tensor.empty() : {V}
    %r = spat.graph_compute_batch %lane = 0 to 4 (%x = %a : {V}) shared_outs(%out = %e : {V}) {{
      %at = affine.apply affine_map<(d0) -> ((d0 + 1) mod 4)> (%lane)
      %one = tensor.extract_slice %x[%at] [1] [1] : {V} to tensor<1xf32>
      spat.in_parallel {{
        spat.parallel_insert_slice %one into %out[%lane] [1] [1] : tensor<1xf32> into {V}
      }}
    }}"""
ON_TENSORS = f"""
    pim.core_batch %lane on [3, 5] {{
      %from = arith.muli %lane, %c2 : index
      %to = arith.subi %c2, %from : index
      %e = tensor.empty() : tensor<2xf32>
      %half = pim.memcp_hd %a into %e [%from, %c0, %c2] : {HOST}, tensor<2xf32>
      %twice = pim.vvadd %half, %half into %e : tensor<2xf32>
      %thrice = pim.vvadd %twice, %half into %e : tensor<2xf32>
      pim.memcp_dh %thrice into %r [%c0, %to, %c2] : tensor<2xf32>, {HOST}
      pim.halt
    }}"""
PROGRAMS = {
    "pool": (on_tensors, pool_loop(), X[::-1]),
    "graph": (on_tensors, GRAPH, np.roll(X, -1)),
    "scheduled": (on_tensors, DEFERRED, X + X * X),
    "channels": (on_tensors, CHANNELS, X + X * X),
    "pim": (on_buffers, ON_TENSORS, 3 * np.roll(X, 2)),
    "bufferized": (on_buffers, two_buffers(4), X + X.clip(0)),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(
    "cleanup", [CanonicalizePass, CommonSubexpressionElimination, DeadCodeElimination]
)
def test_programs_before_and_after_upstream_passes(name, cleanup):
    wrap, body, expected = PROGRAMS[name]
    module = wrap(body)
    np.testing.assert_array_equal(run(module), expected)
    cleanup().apply(new_context(), module)
    np.testing.assert_array_equal(run(module), expected)


def test_merging_phases_keeps_the_meaning():
    module = on_tensors(CHANNELS)
    merge_phases(entry_function(module))
    for op in [op for op in module.walk() if isinstance(op, ComputeOp)]:
        assert op.body.block.last_op.name in ("spat.yield", "spat.in_parallel")
    np.testing.assert_array_equal(run(module), X + X * X)


@pytest.mark.parametrize(
    ("extra", "copies"),
    [("", False), (f"%old = tensor.extract_slice %pool[0] [4] [1] : {V} to {V}", True)],
)
def test_a_pool_is_copied_only_while_its_old_value_is_needed(extra, copies):
    insert = next(op for op in on_tensors(pool_loop(extra)).walk() if "insert" in op.name)
    assert must_copy(insert, 1) == copies


def test_tensors_are_values():
    module = on_tensors(f"""
    %head = tensor.extract_slice %a[0] [1] [1] : {V} to tensor<1xf32>
    %first = tensor.insert_slice %head into %a[1] [1] [1] : tensor<1xf32> into {V}
    %alias = tensor.expand_shape %first [[0, 1]] output_shape [2, 2] : {V} into tensor<2x2xf32>
    %second = tensor.insert_slice %head into %first[2] [1] [1] : tensor<1xf32> into {V}
    %slice = tensor.extract_slice %second[0] [4] [1] : {V} to {V}
    %third = tensor.insert_slice %head into %second[3] [1] [1] : tensor<1xf32> into {V}
    %flat = tensor.collapse_shape %alias [[0, 1]] : tensor<2x2xf32> into {V}
    %r = arith.addf %flat, %slice : {V}""")
    np.testing.assert_array_equal(run(module), [2, 2, 4, -8])


def test_memory_starts_as_nan():
    assert np.isnan(run(on_tensors(f"%r = tensor.empty() : {V}"))).all()
    unloaded = re.sub("pim.memcp_hd.*", "", two_buffers(4))
    assert np.isnan(run(on_buffers(unloaded))).all()


def test_buffers_at_one_address_overwrite_each_other():
    np.testing.assert_array_equal(run(on_buffers(two_buffers(0))), 2 * X.clip(0))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"pim.send %p to %peer : {LOCAL}", "deadlock: core 0 waits to send to core 1, core 1"),
        (f"pim.receive into %p [%peer] : {LOCAL}", "deadlock: core 0 waits for core 1, core 1"),
        (f"pim.memcp %p into %p [%c0, %c1, %c2] : {LOCAL}", "source and its destination overlap"),
        (f"pim.memcp_hd %a into %p [%c3, %c0, %c2] : {HOST}, {LOCAL}", "3 to 4 are outside"),
        ('"test.op"() : () -> ()', "test.op: the interpreter does not know this op"),
    ],
)
def test_faults_are_errors_that_leave_no_thread(statement, message):
    module = on_buffers(f"""
    pim.core_batch %lane on [0, 1] {{
      %peer = arith.subi %c1, %lane : index
      %p = memref.alloc() : {LOCAL}
      {statement}
      pim.halt
    }}""")
    threads = threading.active_count()
    with pytest.raises(PimError, match=message):
        interpret(module, {"input0": X})
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("tensor", "body", "physical"),
    [
        ("tensor<3x2xf32>", "%r = tensor.extract_slice %a[0, 0] [1, 2] [1, 1] : T to R", True),
        ("tensor<2x3xf32>", "%r = spat.gather_plan %a axis 1 indices [0] : (T) -> R", False),
    ],
)
def test_a_ports_order_applies_once_types_are_physical(tensor, body, physical):
    result = "tensor<1x2xf32>" if physical else "tensor<2x1xf32>"
    module = parse(f"""
    func.func @main(%a: {tensor}) -> {result} attributes {{
        pim.inputs = [#pim.port<"x", [2, 3], order [1, 0]>],
        pim.outputs = [#pim.port<"y", [2, 1], order [1, 0]>]}} {{
      {body.replace("T", tensor).replace("R", result)}
      return %r : {result}
    }}""")
    assert interpret(module, {"x": [[1, 2, 3], [4, 5, 6]]})["y"].tolist() == [[1], [4]]


def test_wrong_inputs_are_named():
    module = on_tensors(GRAPH)
    with pytest.raises(PimError, match=r"the inputs are \['input0'\], but \['x'\] were given"):
        interpret(module, {"x": X})
    with pytest.raises(PimError, match=r"input 'input0' has shape \[2, 2\], not \[4\]"):
        interpret(module, {"input0": X.reshape(2, 2)})
