"""What is settled before linalg is converted: calls, open sizes, and asserts on them."""

import numpy as np
import pytest

import pimdsl
from pimdsl import PimError, PimNote
from pimdsl.dialects.pim.module import entry_function
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.pim_outline_kernels import PimOutlineKernelsPass

ANY_BATCH = """
!rows = tensor<?x4xf32>
func.func @forward(%x: !rows) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : !rows
  %fits = arith.cmpi ult, %n, %c4 : index
  cf.assert %fits, "at most 3 rows"
  %twice = func.call @double(%x) : (!rows) -> !rows
  %cut = tensor.extract_slice %twice[0, 1] [%n, 2] [1, 1] : !rows to tensor<?x2xf32>
  %wide = tensor.pad %cut low[0, %n] high[0, 0] {
  ^bb0(%i: index, %j: index): tensor.yield %zero : f32
  } : tensor<?x2xf32> to tensor<?x?xf32>
  %both = tensor.concat dim(1) %wide, %x : (tensor<?x?xf32>, !rows) -> tensor<?x?xf32>
  %flat = tensor.collapse_shape %both [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  func.return %flat : tensor<?xf32>
}
func.func private @double(%x: !rows) -> !rows {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !rows
  %e = tensor.empty(%n) : !rows
  %y = linalg.add ins(%x, %x : !rows, !rows) outs(%e : !rows) -> !rows
  func.return %y : !rows
}
"""


@pytest.mark.parametrize("batch", [1, 3])
def test_a_given_batch_size_reaches_every_op(batch):
    x = np.arange(batch * 4, dtype=np.float32).reshape(batch, 4)
    module = pimdsl.lower(parse_ir(ANY_BATCH), "plans", input_shapes={"input0": x.shape})
    expected = np.hstack([np.zeros((batch, batch)), 2 * x[:, 1:3], x]).ravel()
    np.testing.assert_array_equal(interpret(module, {"input0": x})["output0"], expected)


def test_an_open_batch_size_is_1():
    with pytest.warns(PimNote, match="'input0' has no fixed batch size; using 1"):
        program = pimdsl.compile(parse_ir(ANY_BATCH))
    assert program.run({"input0": [[1, 2, 3, 4]]})["output0"].tolist() == [0, 4, 6, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"input0": (4, 4)}, r"(?s)cf.assert: this always fails.*at most 3 rows"),
        ({"input0": (1, 5)}, r"has the shape SIZEx4, so it cannot be \[1, 5\]"),
        ({"x": (1, 4)}, "there is no input 'x'; the inputs are input0"),
    ],
)
def test_a_shape_that_does_not_fit(shapes, message):
    with pytest.raises(PimError, match=message):
        pimdsl.lower(parse_ir(ANY_BATCH), "plans", input_shapes=shapes)


def calls(depth, callees):
    """Each function calls the next `callees` times, and the last one doubles."""
    kind = "tensor<2xf32>"
    lines = []
    for number in range(depth):
        steps = [
            f"%v{n + 1} = func.call @f{number + 1}(%v{n}) : ({kind}) -> {kind}"
            for n in range(callees)
        ]
        lines.append(f"""func.func private @f{number}(%v0: {kind}) -> {kind} {{
            {" ".join(steps)} func.return %v{callees} : {kind} }}""")
    lines.append(f"""func.func private @f{depth}(%x: {kind}) -> {kind} {{
        %y = linalg.add ins(%x, %x : {kind}, {kind}) outs(%x : {kind}) -> {kind}
        func.return %y : {kind} }}""")
    return "\n".join(lines).replace("private @f0", "@f0")


def test_nested_calls_are_inlined():
    module = pimdsl.lower(parse_ir(calls(2, 2)), "plans")
    assert interpret(module, {"input0": [1, 2]})["output0"].tolist() == [16, 32]


def test_the_linalg_of_a_callee_goes_into_a_kernel():
    module = parse_ir(calls(2, 2))
    PimOutlineKernelsPass().apply(new_context(), module)
    call, _ = entry_function(module).body.ops
    assert call.callee.string_value() == "f0_kernel0"


def test_calls_that_multiply_are_refused_before_they_are_inlined():
    with pytest.raises(PimError, match="with its calls, it has over 200,000 ops"):
        pimdsl.lower(parse_ir(calls(40, 2)), "plans")


def test_recursion_is_named():
    text = calls(2, 1).replace(
        "%y = ", "%z = func.call @f1(%x) : (tensor<2xf32>) -> tensor<2xf32> %y = "
    )
    with pytest.raises(PimError, match=r"cannot compile func\.call"):
        pimdsl.lower(parse_ir(text), "plans")
