"""Numbers at the ends of their types."""

import pytest

import pimdsl
from pimdsl.interpreters import interpret
from tests.dialects.examples import parse

WRAPPING = [
    ("addi", "i8", 100, 100, -56),
    ("muli", "i16", 300, 300, 24464),
    ("addi", "i63", 2**61, 2**61, -(2**62)),
    ("addi", "i64", 2**62, 2**62, -(2**63)),
    ("addi", "i1", "true", "true", 0),
    ("subi", "i1", "false", "true", -1),
    ("muli", "i1", "true", "true", -1),
    ("maxsi", "i1", "true", "false", 0),
]


def value_of(body):
    """Of its `%f`."""
    module = parse(f"""
    func.func @main() -> tensor<1xf32> {{
      {body}
      %r = tensor.splat %f : tensor<1xf32>
      return %r : tensor<1xf32>
    }}""")
    return interpret(module, {})["output0"]


@pytest.mark.parametrize(("op", "kind", "a", "b", "expected"), WRAPPING)
def test_tensors_wrap_around(op, kind, a, b, expected):
    body = f"""
      %a = arith.constant dense<{a}> : tensor<1x{kind}>
      %b = arith.constant dense<{b}> : tensor<1x{kind}>
      %c = arith.{op} %a, %b : tensor<1x{kind}>
      %zero = arith.constant 0 : index
      %n = tensor.extract %c[%zero] : tensor<1x{kind}>
      %f = arith.sitofp %n : {kind} to f32"""
    assert value_of(body) == expected


@pytest.mark.parametrize(("op", "kind", "a", "b", "expected"), WRAPPING)
def test_folded_constants_wrap_around(op, kind, a, b, expected):
    maps = ", ".join(["affine_map<(i) -> (i)>"] * 3)
    module = parse(f"""
    func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {{
      %as = arith.constant dense<{a}> : tensor<1x{kind}>
      %bs = arith.constant dense<{b}> : tensor<1x{kind}>
      %empty = tensor.empty() : tensor<1xf32>
      %fs = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
          ins(%as, %bs : tensor<1x{kind}>, tensor<1x{kind}>) outs(%empty : tensor<1xf32>) {{
      ^bb0(%a: {kind}, %b: {kind}, %old: f32):
        %c = arith.{op} %a, %b : {kind}
        %f = arith.sitofp %c : {kind} to f32
        linalg.yield %f : f32
      }} -> tensor<1xf32>
      %r = linalg.add ins(%x, %fs : tensor<1xf32>, tensor<1xf32>)
          outs(%empty : tensor<1xf32>) -> tensor<1xf32>
      return %r : tensor<1xf32>
    }}""")
    assert pimdsl.compile(module, cores=1).run({"input0": [0]})["output0"] == expected


@pytest.mark.parametrize(("op", "kind", "a", "b", "expected"), WRAPPING)
def test_scalars_wrap_around(op, kind, a, b, expected):
    suffix = "" if kind == "i1" else f" : {kind}"
    body = f"""
      %a = arith.constant {a}{suffix}
      %b = arith.constant {b}{suffix}
      %c = arith.{op} %a, %b : {kind}
      %f = arith.sitofp %c : {kind} to f32"""
    assert value_of(body) == expected


def test_a_float_that_numpy_lacks_is_refused():
    with pytest.raises(pimdsl.PimError, match="cannot compute in bf16"):
        value_of("%a = arith.constant 1.5 : bf16\n%f = arith.extf %a : bf16 to f32")


def test_a_requantiser_is_exact_where_its_product_exceeds_64_bits():
    module = parse(f"""
    func.func @main(%x: tensor<3xi40>) -> tensor<3xi32> {{
      %m = pim.constant #pim.integers<[{2**36}]> : tensor<1xi40>
      %r = spat.requantize_plan %x, %m shift 50 low -100000 high 100000
          : (tensor<3xi40>, tensor<1xi40>) -> tensor<3xi32>
      return %r : tensor<3xi32>
    }}""")
    outputs = interpret(module, {"input0": [2**30, 3 * 2**14, -(2**38)]})
    assert outputs["output0"].tolist() == [2**16, 3, -100000]
