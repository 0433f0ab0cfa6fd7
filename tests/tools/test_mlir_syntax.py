"""Reading what MLIR's tools write, and printing upstream ops whole."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, StringAttr, UnitAttr
from xdsl.dialects.linalg import Linalg
from xdsl.ir import Dialect
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    region_def,
    var_operand_def,
    var_result_def,
)

import pimdsl
from pimdsl import PimError
from pimdsl.dialects.pim.module import entry_function
from pimdsl.interpreters import interpret
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.ir_files.writing import ir_text
from pimdsl.transforms.pim_outline_kernels import PimOutlineKernelsPass
from tests.transforms.linalg_programs import named, program_text


def with_resource(numbers, key="w"):
    blob = f"0x04000000{np.array(numbers, '<f4').tobytes().hex()}"
    return f"""func.func @main() -> tensor<2xf32> attributes {{note = "{{-# not here"}} {{
        %w = arith.constant dense_resource<{key}> : tensor<2xf32>  // nor {{-# here
        func.return %w : tensor<2xf32>
    }}
    {{-# dialect_resources: {{ builtin: {{ other: "0x04000000", {key}: "{blob}" }} }},
        external_resources: {{ mlir_reproducer: {{ verify_each: true }} }} #-}}"""


@pytest.mark.parametrize("key", ["w", "torch_tensor_2_torch.float32", '"layer 1/weight"'])
def test_each_file_has_its_own_resources(key):
    for numbers in ([1, 2], [3, 4], [1, 2]):
        module = parse_ir(ir_text(parse_ir(with_resource(numbers, key))))
        assert interpret(module, {})["output0"].tolist() == numbers


def test_a_damaged_resource():
    with pytest.raises(PimError, match=r":2:\d+: the resource 'w' has 12 bytes, not 8"):
        parse_ir(with_resource([1, 2, 3]))
    with pytest.raises(PimError, match="is not in hex digits"):
        parse_ir(with_resource([1, 2]).replace("803f", "8o3f"))


@pytest.mark.parametrize(
    ("location", "place"),
    [
        ('"net.py":7:3', "net.py:7:3"),
        ('"net.py":7', "net.py:7:0"),
        ('"net.py":7:3 to :9', "net.py:7:3"),
        ('"net.py":7:3 to 8:1', "net.py:7:3"),
        ("#later", "net.py:5:1"),
        ('"conv1"(#later)', "net.py:5:1"),
        ('fused<"cse">["relu", #later, "net.py":9:9]', "net.py:5:1"),
        ('callsite(#later at "main.py":1:1)', "net.py:5:1"),
        ("unknown", "<text>:2:9"),
    ],
)
def test_errors_point_at_a_location(location, place):
    module = parse_ir(f"""func.func @main(%x: f32 loc(#later)) {{
        func.return loc(#first)
    }}
    #later = loc("net.py":5:1)
    #first = loc({location})""")
    assert place_of(entry_function(module).body.block.last_op) == f"{place}: func.return"


def test_an_alias_of_itself_is_an_error():
    with pytest.raises(PimError, match="nested too deeply"):
        parse_ir("#a = loc(#a)\nmodule {} loc(#a)")


@irdl_op_definition
class TheirBatchMatmul(IRDLOperation):
    name = "linalg.batch_matmul"
    inputs, outputs, res, body = (
        var_operand_def(),
        var_operand_def(),
        var_result_def(),
        region_def(),
    )
    irdl_options = (AttrSizedOperandSegments(as_property=True),)


def test_an_xdsl_that_has_the_op_takes_over():
    text = program_text(named("batch_matmul", "%x2x1x3, %w2x3x2", "%w2x1x2"))
    today, later = new_context(), Context()
    for name in ("func", "arith"):
        later.load_dialect(today.get_dialect(name))
    later.load_dialect(Builtin)
    ours = parse_ir(text, context=today)
    others = [op for op in Linalg.operations if op.name != TheirBatchMatmul.name]
    later.load_dialect(Dialect("linalg", [*others, TheirBatchMatmul], list(Linalg.attributes)))
    theirs = parse_ir(text, context=later)
    assert any(isinstance(op, TheirBatchMatmul) for op in theirs.walk())
    assert ir_text(pimdsl.lower(theirs, "plans")) == ir_text(pimdsl.lower(ours, "plans"))
    assert set(today.loaded_ops) <= {op for each in today.loaded_dialects for op in each.operations}


def test_an_unknown_op_is_named_and_can_stay_on_the_host():
    pack = """%p = "linalg.pack"(%s4, %e1x4) <{inner_dims_pos = array<i64: 0>}>
        : ([4x], [1x4]) -> [1x4]\n"""
    body = named("add", "%x4, %x4", "%e4", "s") + pack
    module = parse_ir(
        program_text(body + "%r1x4 = linalg.exp ins(%p : [1x4]) outs(%e1x4) -> [1x4]")
    )
    with pytest.raises(PimError, match=r"cannot compile linalg\.pack; .* pim-outline-kernels"):
        pimdsl.compile(module)
    PimOutlineKernelsPass().apply(new_context(), module)
    host = ir_text(module).partition("func.func private")[0]
    assert (host.count("func.call"), host.count("inner_dims_pos = array<i64: 0>")) == (2, 1)
    with pytest.raises(PimError, match=r"does not know linalg\.pack; .* --mlir-print-op-generic"):
        parse_ir("%p = linalg.pack %a inner_dims_pos = [0]")


UPSTREAM_OPS = """
func.func private @other(%a: f32 {pim.note}) -> (f32 {pim.note})
func.func @main(%t: tensor<2x2xf32>, %v: tensor<2xf32>, %i: index, %x: f32, %c: i1) {
  %m = memref.alloc() {alignment = 16 : i64} : memref<2x2xf32>
  %0 = memref.subview %m[0, %i] [1, 1] [1, 1] : memref<2x2xf32> to memref<1x1xf32, strided<[2, 1], offset: ?>>
  %1 = memref.load %m[%i, %i] {nontemporal = true} : memref<2x2xf32>
  %2 = arith.addf %x, %x fastmath<nnan> : f32
  %3 = arith.addi %i, %i overflow<nsw> : index
  %4 = arith.cmpf olt, %x, %x fastmath<fast> : f32
  %5 = arith.select %c, %x, %x : f32
  %6 = arith.negf %x fastmath<ninf> : f32
  %7 = math.exp %x fastmath<afn> : f32
  %8 = affine.apply affine_map<(d) -> (d + 1)>(%i)
  %9 = tensor.empty() : tensor<2xf32>
  %10 = tensor.dim %t, %i : tensor<2x2xf32>
  %11 = tensor.extract_slice %t[0, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>
  %12 = tensor.expand_shape %v [[0, 1]] output_shape [1, 2] : tensor<2xf32> into tensor<1x2xf32>
  %13 = tensor.concat dim(0) %v, %v : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %14 = tensor.pad %v nofold low[1] high[0] { ^bb0(%j: index): tensor.yield %x : f32 } : tensor<2xf32> to tensor<3xf32>
  %15 = linalg.transpose ins(%t : tensor<2x2xf32>) outs(%t : tensor<2x2xf32>) permutation = [1, 0]
  %16 = linalg.broadcast ins(%v : tensor<2xf32>) outs(%t : tensor<2x2xf32>) dimensions = [1]
  %17 = linalg.reduce { arith.addf } ins(%t : tensor<2x2xf32>) outs(%v : tensor<2xf32>) dimensions = [1]
  %18 = linalg.map { math.exp } ins(%v : tensor<2xf32>) outs(%v : tensor<2xf32>)
  %19 = linalg.softmax dimension(0) ins(%v : tensor<2xf32>) outs(%v : tensor<2xf32>) -> tensor<2xf32>
  %20 = linalg.generic {doc = "a", library_call = "b", indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]}
      outs(%v : tensor<2xf32>) { ^bb0(%e: f32): linalg.yield %e : f32 } -> tensor<2xf32>
  %21 = func.call @other(%x) : (f32) -> f32
  %22 = scf.if %c -> (f32) { scf.yield %x : f32 } else { scf.yield %x : f32 }
  scf.for %k = %i to %i step %i { cf.assert %c, "no" }
  %23 = vector.broadcast %x : f32 to vector<2xf32>
  cf.cond_br %c, ^next(%x : f32), ^next(%x : f32)
^next(%y: f32):
  func.return
}
"""  # noqa: E501


@pytest.mark.parametrize("seed", range(6))
def test_no_upstream_op_loses_an_attribute_or_a_property(seed):
    module, rng = parse_ir(UPSTREAM_OPS), np.random.default_rng(seed)
    for number, op in enumerate(module.walk()):
        is_implied = op.parent and op.parent_op().name in ("linalg.transpose", "linalg.broadcast")
        if rng.integers(2) and not is_implied:
            name = rng.choice(["layer", "doc", "indexing_maps", "pim.note"])
            if name not in op.properties:
                op.attributes[str(name)] = StringAttr(str(number)) if seed % 2 else UnitAttr()
    again = parse_ir(ir_text(module))
    for before, after in zip(module.walk(), again.walk(), strict=True):
        assert (after.name, after.attributes) == (before.name, before.attributes)
        assert after.properties == before.properties
