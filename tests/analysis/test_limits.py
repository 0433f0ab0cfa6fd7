"""Past a limit, the refusal comes before anything large is allocated."""

import tracemalloc

import onnx
import pytest

import pimdsl
from pimdsl.ir import limits
from pimdsl.ir_files.reading import parse_ir


def network(shape, body):
    header = '<ir_version: 9, opset_import: ["": 17]>'
    return onnx.parser.parse_model(f"{header} g (float{shape} x) => (float[] y) {{ {body} }}")


def function(given, returned, body):
    return parse_ir(
        f"func.func @main(%x: {given}) -> {returned} {{ {body}\n return %y : {returned} }}"
    )


T, HUGE, IMAGE = "tensor<8xf32>", "tensor<1000000x1000000xf32>", "tensor<16384x16384xf32>"


def in_compute(work):
    return function(T, T, f"""
      %y = spat.graph_compute (%v = %x : {T}) -> {T} {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %n = arith.constant 9000 : index
        {work}
        spat.yield %r : {T}
      }}""")  # fmt: skip


def nested_loops(bound):
    return in_compute(f"""
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %v) -> ({T}) {{
        %square = arith.muli %i, %i : index
        %s = scf.for %j = %c0 to {bound} step %c1 iter_args(%b = %a) -> ({T}) {{
          %t = spat.relu %b : {T}
          scf.yield %t : {T}
        }}
        scf.yield %s : {T}
      }}""")


CASES = {
    "port": (
        lambda: function(HUGE, HUGE, f"%y = spat.relu_plan %x : ({HUGE}) -> {HUGE}"),
        "limit is 268,435,456 elements",
    ),
    "splat": (
        lambda: function(T, T, f"""
            %c = pim.constant #pim.values<[1.0]> : tensor<1000000000xf32>
            %y = tensor.extract_slice %c[0] [8] [1] : tensor<1000000000xf32> to {T}"""),
        "pim.constant: .* limit is 268,435,456 elements",
    ),
    "broadcast": (
        lambda: function("tensor<99999x1xf32>", "tensor<1x1xf32>", """
            %c = pim.constant #pim.values<[1.0]> : tensor<1x99999xf32>
            %s = spat.add_plan %x, %c
                : (tensor<99999x1xf32>, tensor<1x99999xf32>) -> tensor<99999x99999xf32>
            %y = tensor.extract_slice %s[0, 0] [1, 1] [1, 1]
                : tensor<99999x99999xf32> to tensor<1x1xf32>"""),
        "add_plan: .* limit is 268,435,456 elements",
    ),
    "empty in a compute": (
        lambda: in_compute(f"""
            %e = tensor.empty() : tensor<9000000000xf32>
            %r = tensor.extract_slice %e[0] [8] [1] : tensor<9000000000xf32> to {T}"""),
        "tensor.empty: .* more than a chip can address",
    ),
    "tiny tiles": (
        lambda: function(IMAGE, IMAGE, f"""%y = spat.relu_plan %x
            {{mapping = #spat.mapping<"spread">}} : ({IMAGE}) -> {IMAGE}"""),
        "268,435,456 tasks, and the limit is 4,194,304",
    ),
    "constant loops": (lambda: nested_loops("%n"), "81,000,000 operations or more"),
    "computed loops": (lambda: nested_loops("%square"), "runs more than 100,000,000 times"),
    "strided view": (
        lambda: function("tensor<268435456xf32>", "tensor<134217728xf32>", """
            %y = tensor.extract_slice %x[0] [134217728] [2]
                : tensor<268435456xf32> to tensor<134217728xf32>"""),
        "134,217,728 separate ranges",
    ),
    "matmul": (lambda: network([4096, 4096], "y = MatMul (x, x)"), "tasks, and the limit is"),
    "pool": (
        lambda: network([1, 1, 16000, 16000], """
            y = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (x)"""),
        "operations or more, and the limit is 40,000,000",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_limit_is_named(name):
    build, message = CASES[name]
    tracemalloc.start()
    try:
        with pytest.raises(pimdsl.PimError, match=message):
            pimdsl.compile(build())
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_a_gather_may_have_as_many_indices_as_a_move_has_ranges(monkeypatch):
    monkeypatch.setattr(limits, "MOST_RUNS", 7)
    body = f"%y = spat.gather_plan %x axis 0 indices [(0, 2) x 4] : ({T}) -> {T}"
    with pytest.raises(pimdsl.PimError, match="gather_plan: needs 8 indices, and the limit is 7"):
        pimdsl.compile(function(T, T, body))
