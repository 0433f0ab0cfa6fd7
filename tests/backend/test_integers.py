"""Hand-written IR on i8, i24 and i32 means the same after each pass of the back end."""

import numpy as np
import pytest
from xdsl.dialects import memref

from pimdsl.analysis.liveness import address_of, peak_words
from pimdsl.analysis.verification import verify_module
from pimdsl.dialects import pim
from pimdsl.interpreters import interpret
from pimdsl.universe import UNIVERSE
from tests.backend.harness import CONTEXT, named, parsed
from tests.inspecting import ops_of

BACK_END = [
    "spatial-realize-communication",
    "lower-spatial-blueprints",
    "convert-spatial-to-pim",
    "bufferize-pim",
    "pim-fold-host-constants",
    "pim-coalesce-memory",
    "pim-verify",
]
X = np.array([-128, -77, -1, 0, 1, 5, 100, 127])
W = np.arange(-16, 16).reshape(8, 4) * 7
I8, I24, I32 = (f"tensor<8xi{bits}>" for bits in (8, 24, 32))


def lowered(text, expected, passes=BACK_END, inputs=(X,)):
    """The module after the passes. Before and after each, it verifies and gives `expected`."""
    module = parsed(text)
    for name in [None, *passes]:
        if name:
            UNIVERSE.all_passes[name]()().apply(CONTEXT, module)
        verify_module(module)
        (output,) = interpret(module, named(inputs)).values()
        assert output.ravel().tolist() == np.ravel(expected).tolist(), f"after {name}"
    return module


def compute(body, result, op="scheduled_compute cores [0]"):
    """The body takes %v, of eight i8, to %r."""
    return f"""func.func @main(%x: {I8}) -> {result} {{
      %w = pim.constant #pim.integers<{W.ravel().tolist()}> : tensor<8x4xi8>
      %y = spat.{op} (%v = %x : {I8}) -> {result} {{
        {body}
        spat.yield %r : {result}
      }}
      func.return %y : {result}
    }}"""


PRODUCT = f"spat.vmm %v, %w : ({I8}, tensor<8x4xi8>) -> tensor<4xi24>"
SQUARES = f"%s = spat.vmul %v, %v : {I8} to {I24}\n"
WORK = {
    "product": (f"%r = {PRODUCT}", "tensor<4xi24>", X @ W),
    "relu": (
        f"%p = {PRODUCT}\n%r = spat.relu %p : tensor<4xi24>",
        "tensor<4xi24>",
        np.maximum(X @ W, 0),
    ),
    "widening": (f"{SQUARES}%r = spat.vmul %s, %s : {I24} to {I32}", I32, X**4),
    "narrowing": (f"{SQUARES}%r = spat.at_most %s, 99 : {I24} to {I8}", I8, np.minimum(X**2, 99)),
    "dot": (f"%r = spat.vvdmul %v, %v : ({I8}, {I8}) -> tensor<1xi32>", "tensor<1xi32>", X @ X),
    "transpose": (
        f"""{SQUARES}%m = tensor.expand_shape %s [[0, 1]] output_shape [2, 4]
            : {I24} into tensor<2x4xi24>
        %r = spat.transpose %m [1, 0] : tensor<2x4xi24> to tensor<4x2xi24>""",
        "tensor<4x2xi24>",
        (X**2).reshape(2, 4).T,
    ),
    "blueprint": (
        f"""{SQUARES}%r = spat.blueprint fragment_assembly %s disjoint partial
            operand [0, 0] source [6, 0] offsets [0, 5] sizes [2, 2] : {I24} -> {I24}""",
        I24,
        [100**2, 127**2, 0, 0, 0, 128**2, 77**2, 0],
    ),
    "pad": (
        f"""{SQUARES}%n = arith.constant -300 : i24
        %r = tensor.pad %s low[1] high[2] {{
        ^bb0(%i: index):
          tensor.yield %n : i24
        }} : {I24} to tensor<11xi24>""",
        "tensor<11xi24>",
        np.pad(X**2, (1, 2), constant_values=-300),
    ),
}


@pytest.mark.parametrize("name", WORK)
def test_each_pass_keeps_the_integers(name):
    body, result, expected = WORK[name]
    lowered(compute(body, result), expected)


@pytest.mark.parametrize("name", WORK)
def test_fusion_and_the_way_to_linalg_keep_the_integers(name):
    body, result, expected = WORK[name]
    passes = ["spatial-fuse-computes", "convert-spatial-to-linalg"]
    lowered(compute(body, result, "graph_compute"), expected, passes)


def test_an_op_works_in_place_only_at_one_width():
    body = f"{SQUARES}%t = spat.vadd %s, %s : {I24}\n%r = spat.vmul %t, %t : {I24} to {I32}"
    module = lowered(compute(body, I32), 4 * X**4)
    assert [op.dest in op.inputs for op in ops_of(module, pim.VVMulOp)] == [False, False]
    assert [op.dest in op.inputs for op in ops_of(module, pim.VVAddOp)] == [True]
    # The i24 meets both others, and the i32 takes the place of the i8.
    buffers = {str(op.memref.type.element_type): op for op in ops_of(module, memref.AllocOp)}
    assert abs(address_of(buffers["i24"]) - address_of(buffers["i32"])) in (24, 32)
    assert peak_words(*ops_of(module, pim.CoreOp)) == 8 * 3 + 8 * 4


@pytest.mark.parametrize(
    ("number", "bits", "byte"),
    [
        (-128, 8, 0x80),
        (-3, 4, 0xFD),
        (-1, 24, 0xFF),
        (0x05050505, 32, 5),
        (5, 24, None),
        (-256, 32, None),
        (2**62 + 1, 64, None),
    ],
)
def test_a_fill_of_equal_bytes_is_one_instruction(number, bits, byte):
    result = f"tensor<8xi{bits}>"
    text = f"""func.func @main() -> {result} {{
      %n = arith.constant {number} : i{bits}
      %y = tensor.splat %n : {result}
      func.return %y : {result}
    }}"""
    module = lowered(text, [number] * 8, BACK_END[1:], inputs=())
    assert [op.immediate for op in ops_of(module, pim.FillOp)] == ([] if byte is None else [byte])
    assert bool(ops_of(module, pim.MemcpHostToCoreOp)) == (byte is None)


def test_fragments_cross_cores_and_meet_on_the_host():
    text = f"""func.func @main(%x: {I8}) -> tensor<20xi24> {{
      %id = arith.constant 3 : index
      %a = spat.scheduled_compute cores [0] (%v = %x : {I8}) -> {I24} {{
        {SQUARES}spat.deferred_source %s as %id : {I24}
        spat.yield %s : {I24}
      }}
      %b = spat.scheduled_compute cores [1] -> {I24} {{
        %s = spat.deferred_communication %id : {I24}
        %r = spat.vadd %s, %s : {I24}
        spat.yield %r : {I24}
      }}
      %y = spat.blueprint fragment_assembly %a, %b disjoint partial
          operand [0, 1] source [0, 0] offsets [12, 0] sizes [8, 8]
          : {I24}, {I24} -> tensor<20xi24>
      func.return %y : tensor<20xi24>
    }}"""
    lowered(text, [*2 * X**2, 0, 0, 0, 0, *X**2])


@pytest.mark.parametrize(("wide", "folds"), [("i24", True), ("i9", False)])
def test_constants_fold_unless_they_overflow(wide, folds):
    """Only the first square reaches the result, so the overflow of the second is no fault."""
    body = f"""%c = pim.constant #pim.integers<[-9, 100]> : tensor<2xi8>
    %s = spat.vmul %c, %c : tensor<2xi8> to tensor<2x{wide}>
    %first = tensor.extract_slice %s[0] [1] [1] : tensor<2x{wide}> to tensor<1x{wide}>
    %own = tensor.extract_slice %v[5] [1] [1] : {I8} to tensor<1xi8>
    %five = spat.at_most %own, 127 : tensor<1xi8> to tensor<1x{wide}>
    %r = spat.vadd %five, %first : tensor<1x{wide}>"""
    module = lowered(compute(body, f"tensor<1x{wide}>"), [86])
    assert bool(ops_of(module, pim.VVMulOp)) != folds


@pytest.mark.parametrize("reduction", ["max", "min"])
def test_collectives_reach_both_ends_of_the_range(reduction):
    text = f"""shard.grid @grid(shape = 2)
    func.func @main(%x: {I8}) -> {I8} {{
      %e = tensor.empty() : {I8}
      %y = spat.scheduled_compute_batch %i = 0 to 2 cores [0, 1] (%v = %x : {I8})
          shared_outs(%out = %e : {I8}) {{
        %at = affine.apply affine_map<(i) -> (i * 4)> (%i)
        %own = tensor.extract_slice %v[%at] [4] [1] : {I8} to tensor<4xi8>
        %r = shard.all_reduce %own on @grid grid_axes = [0] reduction = {reduction}
            : tensor<4xi8> -> tensor<4xi8>
        spat.in_parallel {{
          spat.parallel_insert_slice %r into %out[%at] [4] [1] : tensor<4xi8> into {I8}
        }}
      }}
      func.return %y : {I8}
    }}"""
    expected = np.tile(getattr(np, reduction)(X.reshape(2, 4), axis=0), 2)
    lowered(text, expected, ["lower-spatial-collectives", *BACK_END[1:]])
