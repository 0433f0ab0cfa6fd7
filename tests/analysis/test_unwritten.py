"""A result that depends on unwritten elements is refused, at the op at fault."""

import numpy as np
import pytest

import pimdsl
from pimdsl.analysis.stages import Stage
from pimdsl.interpreters import unwritten
from pimdsl.ir_files.reading import parse_ir
from pimdsl.ir_files.writing import ir_text


def three_of_four_rows(then, rows=4):
    """A batch that leaves its last row unwritten. `then` makes %result from its %r."""
    whole, part = f"tensor<{rows}x2xf32>", "tensor<2xf32>"
    return f"""func.func @main(%a: {whole}) -> {part} {{
      %e = tensor.empty() : {whole}
      %r = spat.graph_compute_batch %lane = 0 to {rows - 1} groups [0 x {rows - 1}]
          (%x = %a : {whole}) shared_outs(%out = %e : {whole}) {{
        %row = tensor.extract_slice %x[%lane, 0] [1, 2] [1, 1] : {whole} to {part}
        %y = spat.relu %row : {part}
        spat.in_parallel {{
          spat.parallel_insert_slice %y into %out[%lane, 0] [1, 2] [1, 1] : {part} into {whole}
        }}
      }}
      %t = spat.tanh %r : {whole}
      %result = tensor.extract_slice %t[{then}, 0] [1, 2] [1, 1] : {whole} to {part}
      func.return %result : {part}
    }}"""


def partly_filled(start):
    """Elements 0 to 3 of a tensor get values, and four from `start` on are the result."""
    return parse_ir(f"""func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {{
      %r = spat.graph_compute (%x = %a : tensor<4xf32>) -> tensor<4xf32> {{
        %e = tensor.empty() : tensor<8xf32>
        %half = tensor.insert_slice %x into %e[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
        %y = spat.relu %half : tensor<8xf32>
        %z = tensor.extract_slice %y[{start}] [4] [1] : tensor<8xf32> to tensor<4xf32>
        spat.yield %z : tensor<4xf32>
      }}
      func.return %r : tensor<4xf32>
    }}""")


def test_a_batch_that_leaves_a_gap_is_at_fault():
    with pytest.raises(pimdsl.PimError, match=r":3:7: spat.graph_compute_batch: .* element \[0\]"):
        pimdsl.compile(parse_ir(three_of_four_rows(then=3)))


def test_a_gap_that_is_cropped_does_no_harm():
    program = pimdsl.compile(parse_ir(three_of_four_rows(then=2)))
    values = np.arange(8).reshape(4, 2) / 8
    np.testing.assert_allclose(program.run({"input0": values})["output0"], np.tanh(values[2]), 1e-6)


def test_the_advice_to_start_from_a_constant_works():
    text = three_of_four_rows(then=3).replace("tensor.empty()", "pim.constant #pim.values<[0.5]>")
    output = pimdsl.compile(parse_ir(text)).run({"input0": np.zeros((4, 2))})["output0"]
    np.testing.assert_allclose(output, np.tanh([0.5, 0.5]), 1e-6)


def test_integers_are_checked_too():
    module = parse_ir(ir_text(partly_filled(1)).replace("f32", "i8"))
    with pytest.raises(pimdsl.PimError, match="tensor.empty: a result of the function depends"):
        unwritten.require_written(module)
    unwritten.require_written(parse_ir(ir_text(partly_filled(0)).replace("f32", "i8")))


@pytest.mark.parametrize("stage", Stage.GRAPH.through(Stage.BUFFERIZED))
def test_each_element_counts_at_every_stage(stage, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(unwritten, "require_written", lambda module: None)
        harmless, harmful = (pimdsl.lower(partly_filled(start), stage) for start in (0, 1))
    assert pimdsl.compile(harmless).run({"input0": [1, -2, 3, 4]})["output0"].tolist() == [
        1,
        0,
        3,
        4,
    ]
    with pytest.raises(pimdsl.PimError, match=r"(empty|alloc): element \[3\] of result 'output0'"):
        pimdsl.compile(harmful)


def test_a_nan_that_is_computed_is_no_fault():
    module = parse_ir("""func.func @main(%a: tensor<4xf32>) -> tensor<8xf32> {
      %nan = pim.constant #pim.values<[nan]> : tensor<4xf32>
      %e = tensor.empty() : tensor<8xf32>
      %half = tensor.insert_slice %a into %e[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
      %all = tensor.insert_slice %nan into %half[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
      func.return %all : tensor<8xf32>
    }""")
    assert np.isnan(pimdsl.compile(module).run({"input0": np.ones(4)})["output0"]).sum() == 4


def test_a_gap_in_ir_that_is_too_large_to_run_gets_a_note(monkeypatch):
    monkeypatch.setattr(unwritten, "_STEPS_FOR_A_GAP", 10)
    with pytest.warns(pimdsl.PimNote, match="may be partly unwritten"):
        pimdsl.lower(parse_ir(three_of_four_rows(then=3)), "graph")


def test_check_blames_no_pass_whatever_the_size(tmp_path, pimdsl_cli, monkeypatch):
    monkeypatch.setattr(unwritten, "_STEPS_FOR_A_GAP", 10)
    (path := tmp_path / "gap.mlir").write_text(three_of_four_rows(then=3))
    outcome = pimdsl_cli("check", path, "--each-pass")
    assert outcome.status == 1 and "its lanes leave part of a result unwritten" in outcome.err
