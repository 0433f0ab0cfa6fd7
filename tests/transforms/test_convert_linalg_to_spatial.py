import numpy as np
import pytest

import pimdsl
from pimdsl import PimError, PimNote
from pimdsl.dialects.pim.module import entry_function
from pimdsl.interpreters import interpret
from pimdsl.ir.shapes import shape_of
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.convert_linalg_to_spatial import ConvertLinalgToSpatialPass
from tests.transforms.linalg_programs import (
    PROGRAMS,
    generic,
    program,
    random_inputs,
    reduce,
    unary,
)
from tests.transforms.mlir_runner import needs_mlir, run_in_mlir
from tests.transforms.random_linalg import random_generic


def converted(module):
    module = module.clone()
    ConvertLinalgToSpatialPass().apply(new_context(), module)
    module.verify()
    return module


def plans_in(module):
    names = [op.name for op in entry_function(module).body.ops if op.dialect_name() == "spat"]
    return [name.removeprefix("spat.").removesuffix("_plan") for name in names]


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_plans_remain_and_they_give_the_same_values(name):
    before = program(PROGRAMS[name])
    after, inputs = converted(before), random_inputs(before)
    function = entry_function(after)
    assert {op.dialect_name() for op in function.body.walk()} <= {"spat", "pim", "func"}
    assert all(shape_of(value) for op in function.body.walk() for value in op.operands)
    expected, actual = (interpret(module, inputs)["output0"] for module in (before, after))
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_reduction_with_any_indexing_keeps_its_values(seed):
    before = program(random_generic(np.random.default_rng(seed)))
    after, inputs = converted(before), random_inputs(before)
    assert not any(op.dialect_name() == "linalg" for op in after.walk())
    expected, actual = (interpret(module, inputs)["output0"] for module in (before, after))
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


@needs_mlir
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "softmax"])
def test_values_match_mlir(name):
    module = program(PROGRAMS[name])
    inputs = random_inputs(module)
    (expected,) = run_in_mlir(module, list(inputs.values()))
    np.testing.assert_allclose(
        interpret(converted(module), inputs)["output0"], expected, 1e-4, 1e-5
    )


@pytest.mark.parametrize(
    ("name", "plans"),
    [
        ("matmul", ["gemm"]),
        ("matmul with bias", ["gemm"]),
        ("transposed weight", ["gemm"]),
        ("matmul, constant first", ["transpose", "gemm", "transpose"]),
        ("conv nchw", ["conv2d"]),
        ("conv nhwc hwcf", ["transpose", "conv2d", "transpose"]),
        ("max pool", ["pool"]),
        ("relu", ["relu"]),
        ("sigmoid", ["elementwise"]),
        ("integer weights", ["gemm"]),
        ("conv and batch norm", ["transpose", "conv2d", "transpose"]),
        ("batch norm alone", ["elementwise", "add"]),
        ("scale of a shared layer", ["gemm", "elementwise", "add"]),
        ("mean pool", ["pool"]),
        ("grouped conv of a pad", ["conv2d", "reshape"]),
    ],
)
def test_constants_pads_and_biases_become_part_of_the_layer(name, plans):
    assert plans_in(converted(program(PROGRAMS[name]))) == plans


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (unary("%z = math.cos %a"), "its body holds math.cos"),
        (unary("%t = arith.cmpf uno, %a, %a; %z = arith.select %t, %one, %a"), "compares by uno"),
        (reduce("mulf", "%x2x3", "%w2", [1]), "no sum, maximum or minimum"),
        (generic("ij->i", "%x2x3", "%w2", "%z = arith.addf %b, %b"), "no sum, maximum"),
        (generic("i->ii", "%x3", "%w3x3", "%z = math.exp %a"), "more than to pick loops"),
    ],
)
def test_an_unsupported_op_is_named_with_the_reason(body, reason):
    with pytest.warns(PimNote, match=reason), pytest.raises(PimError, match="compile linalg"):
        pimdsl.lower(program(body), "plans")


@pytest.mark.parametrize("kind", ["tensor<4xf64>", "tensor<?xf32>", "tensor<0xf32>"])
def test_other_types_stay(kind):
    module = parse_ir(f"""func.func @main(%x: {kind}) -> {kind} {{
        %r = linalg.add ins(%x, %x : {kind}, {kind}) outs(%x : {kind}) -> {kind}
        func.return %r : {kind}
    }}""")
    with pytest.warns(PimNote, match="is no static tensor of f32"):
        assert converted(module).is_structurally_equivalent(module)


def test_a_body_that_xdsl_does_not_check():
    body = reduce("addf", "%x2x3", "%w2", [1]).replace("%b: f32", "%b: f32, %c: f32")
    with pytest.raises(PimError, match="an argument for each operand"):
        converted(program(body))
