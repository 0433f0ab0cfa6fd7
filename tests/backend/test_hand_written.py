"""IR that no pass of ours would write, but that a person might."""

import math

import numpy as np
import pytest
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

import pimdsl
from pimdsl.ir.shapes import tensor_of
from tests.backend.harness import assert_outputs, check, named, parsed, sample

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

T, X = "tensor<8xf32>", np.abs(sample(8)) + 0.5
HOST, LOCAL = 'memref<8xf32, "host">', 'memref<8xf32, "local">'
NUMBERS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 8))


def function(body, results=(T,), returned="%y"):
    types = ", ".join(results)
    return f"func.func @main(%x: {T}) -> ({types}) {{\n{body}\nfunc.return {returned} : {types}\n}}"


def compute(body, result=T, op="graph_compute"):
    """The body takes %v to %r."""
    head = f"%y = spat.{op} (%v = %x : {T}) -> {result}"
    return function(f"{head} {{\n{NUMBERS}{body}\nspat.yield %r : {result}\n}}", [result])


def core(body, argument=T, outside=""):
    return f"""func.func @main(%x: {argument}, %y: {HOST})
        attributes {{pim.outputs = [#pim.port<"y", [8]>]}} {{
      {NUMBERS}{outside}
      pim.core 2 {{\n{body}\npim.halt\n}}
      func.return
    }}"""


ONE = "tensor<1xf32>"
WORK = {
    f"vmul %v, %v : {T}": X * X,
    f"sigmoid %v : {T}": 1 / (1 + np.exp(-X)),
    f"exp %v : {T}": np.exp(X),
    f"log %v : {T}": np.log(X),
    f"recip %v : {T}": 1 / X,
    f"sqrt %v : {T}": np.sqrt(X),
    f"erf %v : {T}": np.array(list(map(math.erf, X))),
    f"round %v : {T}": np.rint(X),
    f"softmax %v : {T}": np.exp(X) / np.exp(X).sum(),
    f"at_most %v, 1 : {T}": np.minimum(X, 1),
    f"at_most %v, 0 : {T}": X * 0,
    f"at_least %v, 1 : {T}": np.maximum(X, 1),
    f"at_most %v, -2147483648 : {T}": np.full(8, -(2.0**31)),
    f"vvdmul %v, %v : ({T}, {T}) -> {ONE}": np.array([X @ X]),
}


@pytest.mark.parametrize("op", WORK)
def test_ops_that_random_programs_leave_out(op):
    check(compute(f"%r = spat.{op}", T if len(WORK[op]) == 8 else ONE), [X], [WORK[op]])


MATRIX = f"%m = tensor.expand_shape %v [[0, 1]] output_shape [2, 4] : {T} into tensor<2x4xf32>"
BODIES = {
    "rows": (
        f"""{MATRIX}
        %a, %b = spat.extract_rows %m : tensor<2x4xf32> -> tensor<1x4xf32> x 2
        %j = tensor.concat dim(1) %b, %a : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x8xf32>
        %r = tensor.collapse_shape %j [[0, 1]] : tensor<1x8xf32> into {T}""",
        np.roll(X, 4),
    ),
    "softmax of rows": (
        f"""{MATRIX}
        %s = spat.softmax %m : tensor<2x4xf32>
        %r = tensor.collapse_shape %s [[0, 1]] : tensor<2x4xf32> into {T}""",
        np.exp(X).reshape(2, 4) / np.exp(X).reshape(2, 4).sum(axis=1, keepdims=True),
    ),
    "tables": (
        f"""%table = arith.constant dense<[[3, 1], [0, 2]]> : tensor<2x2xi32>
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %v) -> ({T}) {{
          %entry = tensor.extract %table[%i, %c1] : tensor<2x2xi32>
          %at = arith.index_cast %entry : i32 to index
          %s = tensor.extract_slice %t[%at] [4] [1] : {T} to tensor<4xf32>
          %u = tensor.insert_slice %s into %t[0] [4] [1] : tensor<4xf32> into {T}
          scf.yield %u : {T}
        }}""",
        X[[3, 4, 4, 5, 4, 5, 6, 7]],
    ),
    "casts and dims": (
        f"""%any = tensor.cast %v : {T} to tensor<?xf32>
        %size = tensor.dim %any, %c0 : tensor<?xf32>
        %half = arith.divui %size, %c2 : index
        %s = tensor.extract_slice %any[%half] [%half] [1] : tensor<?xf32> to tensor<?xf32>
        %soft = spat.softmax %s : tensor<?xf32>
        %four = tensor.cast %soft : tensor<?xf32> to tensor<4xf32>
        %r = spat.concat %four, %four axis 0 : (tensor<4xf32>, tensor<4xf32>) -> {T}""",
        np.tile(np.exp(X[4:]) / np.exp(X[4:]).sum(), 2),
    ),
    "two dynamic sizes in one loop": (
        f"""%a = tensor.extract_slice %v[0] [%c4] [1] : {T} to tensor<?xf32>
        %b = tensor.extract_slice %v[4] [%c1] [1] : {T} to tensor<?xf32>
        %l, %m = scf.for %i = %c0 to %c2 step %c1 iter_args(%p = %a, %q = %b)
            -> (tensor<?xf32>, tensor<?xf32>) {{
          %s = spat.vadd %p, %p : tensor<?xf32>
          scf.yield %s, %q : tensor<?xf32>, tensor<?xf32>
        }}
        %t = spat.vadd %l, %a : tensor<?xf32>
        %r = tensor.insert_slice %t into %v[0] [%c4] [1] : tensor<?xf32> into {T}""",
        X * np.repeat([5, 1], 4),
    ),
    "dense constants and an unused slice": (
        f"""%k = arith.constant dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]> : {T}
        %unused = tensor.extract_slice %v[0] [2] [1] : {T} to tensor<2xf32>
        %r = spat.vmul %k, %k : {T}""",
        np.arange(8) ** 2,
    ),
    "a fill with -inf": (
        f"""%lowest = pim.constant #pim.values<"0x000080FF"> : {T}
        %r = spat.vmax %lowest, %v : {T}""",
        X,
    ),
    "a switch with only a default": (
        f"""%r = scf.index_switch %c1 -> {T}
        default {{
          %t = spat.tanh %v : {T}
          scf.yield %t : {T}
        }}""",
        np.tanh(X),
    ),
}


@pytest.mark.parametrize("op", ["graph_compute", "scheduled_compute cores [5]"])
@pytest.mark.parametrize("name", BODIES)
def test_bodies(name, op):
    body, expected = BODIES[name]
    check(compute(body, op=op), [X], [expected])


FUNCTIONS = {
    "an argument, twice": (function("", [T, T], "%x, %x"), [X, X]),
    "constants": (
        function(
            f"""%y = pim.constant #pim.values<[1.5]> : {T}
            %z = pim.constant #pim.values<[2.5]> : tensor<f32>
            %none = tensor.extract_slice %x[0] [0] [1] : {T} to tensor<0xf32>""",
            [T, "tensor<f32>", "tensor<0xf32>"],
            "%y, %z, %none",
        ),
        [np.full(8, 1.5), 2.5, []],
    ),
    "a loop of views": (
        function(
            f"""{NUMBERS}
            %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %x) -> ({T}) {{
              %s = tensor.extract_slice %t[1] [7] [1] : {T} to tensor<7xf32>
              %u = tensor.insert_slice %s into %t[0] [7] [1] : tensor<7xf32> into {T}
              scf.yield %u : {T}
            }}"""
        ),
        [X[[2, 3, 4, 5, 6, 7, 7, 7]]],
    ),
    "one fragment, twice": (
        function(
            f"""%a = spat.scheduled_compute cores [1] (%v = %x : {T}) -> {T} {{
              spat.yield %v : {T}
            }}
            %y = tensor.concat dim(0) %a, %a : ({T}, {T}) -> tensor<16xf32>""",
            ["tensor<16xf32>"],
        ),
        [np.tile(X, 2)],
    ),
    "a constant with one value as an input and a matrix": (
        function(
            f"""%m = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
            %y = spat.graph_compute (%v = %x : {T}, %w = %m : tensor<8x8xf32>) -> {T} {{
              %r = spat.vmm %v, %w : ({T}, tensor<8x8xf32>) -> {T}
              spat.yield %r : {T}
            }}"""
        ),
        [np.full(8, X.sum() / 2)],
    ),
    "empty boxes at the corner of another": (
        function(
            f"""%y = spat.scheduled_compute_batch %lane = 0 to 1 cores [1] (%v = %x : {T})
                shared_outs(%out = %x : {T}) {{
              {NUMBERS}
              scf.for %i = %c0 to %c4 step %c1 {{
                %at, %size = pim.lookup %i in dense<[[2, 0], [2, 3], [6, 1], [6, 0]]>
                    : tensor<4x2xi32>
                %s = tensor.extract_slice %v[0] [%size] [1] : {T} to tensor<?xf32>
                spat.parallel_insert_slice %s into %out[%at] [%size] [1] : tensor<?xf32> into {T}
              }}
              spat.in_parallel {{
              }}
            }}"""
        ),
        [X[[0, 1, 0, 1, 2, 5, 0, 7]]],
    ),
    "phases that exchange data both ways": (
        function(
            f"""{NUMBERS}
            %y = spat.scheduled_compute cores [0] (%v = %x : {T}) -> {T} {{
              spat.deferred_source %v as %c1 : {T}
              spat.block_yield %v : {T} to ^second
            ^second(%own: {T}):
              %back = spat.deferred_communication %c2 : {T}
              %r = spat.vadd %own, %back : {T}
              spat.block_yield %r : {T}
            }}
            spat.scheduled_compute_batch %lane = 0 to 1 cores [3] {{
              %given = spat.deferred_communication %c1 : {T}
              spat.block_yield %given : {T} to ^second
            ^second(%kept: {T}):
              %t = spat.tanh %kept : {T}
              spat.deferred_source %t as %c2 : {T}
              spat.block_yield
            }}"""
        ),
        [X + np.tanh(X)],
    ),
    "tensors stored into views of a result": (
        core(
            f"""%low = tensor.extract_slice %x[0] [4] [1] : {T} to tensor<4xf32>
            scf.for %i = %c0 to %c8 step %c4 {{
              %half = memref.subview %y[%i] [4] [1]
                  : {HOST} to memref<4xf32, strided<[1], offset: ?>, "host">
              pim.memcp_dh %low into %half
                  : tensor<4xf32>, memref<4xf32, strided<[1], offset: ?>, "host">
            }}"""
        ),
        [np.tile(X[:4], 2)],
    ),
    "buffers among tensors": (
        core(
            f"""%a = memref.alloc() : {LOCAL}
            pim.memcp_hd %x into %a : {HOST}, {LOCAL}
            %e = tensor.empty() : {T}
            %before = pim.memcp %a into %e : {LOCAL}, {T}
            pim.vvadd %a, %before into %a : {LOCAL}, {T}, {LOCAL}
            %r = pim.vvadd %a, %before into %e : {LOCAL}, {T}, {T}
            pim.memcp_dh %r into %y : {T}, {HOST}""",
            HOST,
        ),
        [3 * X],
    ),
    "a captured loop": (
        core(
            f"pim.memcp_dh %doubled into %y : {T}, {HOST}",
            outside=f"""%e = tensor.empty() : {T}
            %doubled = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %x) -> ({T}) {{
              %s = pim.vvadd %t, %t into %e : {T}
              scf.yield %s : {T}
            }}""",
        ),
        [4 * X],
    ),
    "buffers with addresses and several axes": (
        core(
            f"""%a = memref.alloc() {{address = 40}} : memref<3x8xf32, "local">
            %row = memref.subview %a[1, 0] [1, 8] [1, 1]
                : memref<3x8xf32, "local"> to memref<8xf32, strided<[1], offset: 8>, "local">
            "memref.copy"(%x, %row)
                : ({HOST}, memref<8xf32, strided<[1], offset: 8>, "local">) -> ()
            %flat = memref.collapse_shape %a [[0, 1]]
                : memref<3x8xf32, "local"> into memref<24xf32, "local">
            pim.vmv %flat into %flat [%c8, %c0, %c4] {{stride = 2}} : memref<24xf32, "local">
            pim.vmv %flat into %flat [%c8, %c4, %c4] {{stride = 0}} : memref<24xf32, "local">
            pim.memcp_dh %a into %y [%c0, %c0, %c8] : memref<3x8xf32, "local">, {HOST}
            memref.dealloc %a : memref<3x8xf32, "local">""",
            HOST,
        ),
        [X[[0, 2, 4, 6, 0, 0, 0, 0]]],
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    text, expected = FUNCTIONS[name]
    check(text, [X], expected)


def test_a_chain_of_views_longer_than_the_stack():
    block = Block(arg_types=[tensor_of([2000])])
    value = block.args[0]
    for size in range(1999, 799, -1):
        block.add_op(op := tensor.ExtractSliceOp(value, [1], [size], [1], tensor_of([size])))
        value = op.result
    block.add_op(func.ReturnOp(value))
    module = ModuleOp([func.FuncOp("main", (block.arg_types, [value.type]), Region(block))])
    x = sample(2000)
    assert_outputs(pimdsl.compile(module).run(named([x])), [x[1200:]])


def test_an_undefined_result_is_refused():
    text = compute(f"%e = tensor.empty() : {T}\n%r = spat.vadd %v, %e : {T}")
    with pytest.raises(
        pimdsl.PimError, match="tensor.empty: .* depends on a part of this that nothing has"
    ):
        pimdsl.compile(parsed(text))


def test_a_constant_outside_the_function_is_refused():
    text = f"%y = pim.constant #pim.values<[1.0]> : {T}\n{function('')}"
    with pytest.raises(pimdsl.PimError, match="operand #0 is not defined before this use"):
        pimdsl.compile(parsed(text))


def test_global_memory_has_a_limit():
    arguments = ", ".join(f"%a{number}: tensor<250000000xf32>" for number in range(9))
    text = f"func.func @main({arguments}) {{func.return}}"
    with pytest.raises(pimdsl.PimError, match="exceed the 2 GiB of global memory"):
        pimdsl.compile(parsed(text))
