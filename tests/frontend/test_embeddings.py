"""Gather by run-time indices, from the model to the instructions."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import pimdsl
from pimdsl.errors import PimError
from pimdsl.interpreters import interpret
from pimdsl.target.isa import Opcode
from tests.frontend.models import assert_close, by_onnxruntime, model_of, node

INDEX = np.int64
both_values = pytest.mark.parametrize("values", ["ideal", "integer"])


def table_of(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def indexed(nodes, shape, constants, **options):
    dtype = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(INDEX))
    return model_of(nodes, {"i": shape}, constants, dtype=dtype, **options)


def embedding(table, shape, axis=0):
    return indexed([node("Gather", ["t", "i"], ["y"], "pick", axis=axis)], shape, {"t": table})


def checked(model, samples, tolerance=1e-4, **options):
    """A stack of samples gives what onnxruntime does."""
    program = pimdsl.compile(model, cores=2, **options)
    outputs = program.run(samples)
    for number in range(len(samples["i"])):
        expected = by_onnxruntime(model, {k: np.array(x[number]) for k, x in samples.items()})
        assert_close({name: x[number] for name, x in outputs.items()}, expected, tolerance)
    return program


def all_indices(rows, shape):
    """Both ends of the range, and a random choice."""
    drawn = np.random.default_rng(1).integers(-rows, rows, (2, *shape))
    return np.concatenate([drawn, [np.full(shape, end) for end in (-rows, rows - 1)]]).astype(INDEX)


@pytest.mark.parametrize(
    ("table", "shape", "axis", "values"),
    [((3, 7, 2), (2, 2), 1, "ideal"), ((4, 9), (), -1, "integer")],
)
def test_any_axis_and_negative_indices(table, shape, axis, values):
    rows = table[axis]
    model = embedding(table_of(*table), shape, axis)
    program = checked(model, {"i": all_indices(rows, shape)}, values=values)
    assert program.image.inputs[0].range == (-rows, rows - 1)
    assert Opcode.SLD in program.image.opcodes
    assert not program.image.extensions and not program.image.matrices


@pytest.mark.parametrize(("values", "target"), [("ideal", "rram144"), ("integer", "isaac")])
def test_every_stage_with_rows_longer_than_a_core(values, target):
    model, indices = embedding(table_of(5, 211), (1,)), all_indices(5, (1,))
    expected = by_onnxruntime(model, {"i": indices[0]})

    def observe(_, module):
        assert_close(interpret(module, {"i": indices[0]}), expected)

    options = {"target": target, "local_memory": 200}
    checked(model, {"i": indices}, values=values, observers=[observe], **options)


def test_one_input_has_the_range_of_its_shorter_table():
    nodes = [node("Gather", ["i", "firsts"], ["j"])]
    nodes += [node("Gather", [name, "j"], [f"y{name}"]) for name in "ab"]
    tables = {"a": table_of(9, 4), "b": table_of(5, 3), "firsts": [0, 1]}
    program = checked(
        indexed(nodes, (3,), tables, outputs=["ya", "yb"]), {"i": all_indices(5, [3])}
    )
    with pytest.raises(PimError, match=r"'i' has 5 at \[1\], outside its range of -5 to 4"):
        program.run({"i": [0, 5, 0]})


@both_values
def test_fields_of_one_input_are_each_held_to_their_own_table(values):
    nodes = [
        node("Split", ["i"], ["user", "item"], axis=1, num_outputs=2),
        node("Gather", ["users", "user"], ["a"], "user"),
        node("Gather", ["items", "item"], ["b"], "item"),
        node("Add", ["a", "b"], ["y"]),
    ]
    model = indexed(nodes, (1, 2), {"users": table_of(5, 3), "items": table_of(300, 3)})
    pairs = np.array([[[4, 299]], [[-5, -300]]], INDEX)
    program = checked(model, {"i": pairs}, 2**-8, values=values)
    for pair, layer in (([5, 0], "user"), ([-6, 0], "user"), ([0, 9000], "item")):
        with pytest.raises(
            PimError, match=f"'{layer}'.* an index is outside its table, for sample 1"
        ):
            program.run({"i": [[[0, 0]], [pair]]})


def test_indices_that_another_table_gives():
    nodes = [node("Gather", ["map", "i"], ["j"]), node("Gather", ["t", "j"], ["y"])]
    tables = {"map": np.array([70000, -1, 3], INDEX), "t": table_of(70001, 1)}
    checked(indexed(nodes, (4,), tables), {"i": all_indices(3, (4,))}, values="integer")


def test_indices_that_come_as_floats_stay_exact():
    nodes = [node("Cast", ["i"], ["j"], to=TensorProto.INT32), node("Gather", ["t", "j"], ["y"])]
    model = model_of(nodes, {"i": (3,)}, {"t": table_of(5000, 2)})
    samples = {"i": all_indices(5000, (3,)).astype(np.float32)}
    checked(model, samples, values="integer", calibration=samples)


def test_a_table_that_is_computed():
    nodes = [node("Relu", ["x"], ["t"]), node("Gather", ["t", "i"], ["y"], axis=1)]
    model = indexed(nodes, (2,), {})
    model.graph.input.append(onnx.helper.make_tensor_value_info("x", TensorProto.FLOAT, (2, 6, 50)))
    samples = {"i": all_indices(6, (2,)), "x": table_of(4, 2, 6, 50)}
    checked(model, samples, 0.01, values="integer", calibration=samples, local_memory=2048)


def test_a_table_that_is_also_the_output_layer():
    nodes = [node("Gather", ["t", "i"], ["e"]), node("Gemm", ["e", "t"], ["y"], transB=1)]
    samples = {"i": all_indices(20, (3,))}
    model = indexed(nodes, (3,), {"t": table_of(20, 8)})
    checked(model, samples, 0.02, values="integer", calibration=samples)


@pytest.mark.filterwarnings("ignore:the model is quantised")
@pytest.mark.parametrize("dequantizes_first", [False, True])
def test_a_quantised_table_keeps_its_bytes(dequantizes_first):
    nodes = [node("Gather", ["t", "i"], ["a"]), node("DequantizeLinear", ["a", "s", "z"], ["y"])]
    if dequantizes_first:
        nodes = [
            node("DequantizeLinear", ["t", "s", "z"], ["a"]),
            node("Gather", ["a", "i"], ["y"]),
        ]
    table = np.random.default_rng(0).integers(0, 256, (400, 8), np.uint8)
    model = indexed(nodes, (3,), {"t": table, "s": 0.03, "z": np.uint8(100)})
    program = checked(model, {"i": all_indices(400, (3,))}, 1e-6, values="integer")
    assert table.size <= program.image.constants.size < 1.1 * table.size


def test_check_draws_indices_that_fit(pimdsl_cli, tmp_path):
    nodes = [node("Add", ["i", "two"], ["j"]), node("Gather", ["t", "j"], ["y"])]
    constants = {"t": table_of(7, 4), "two": np.int32(2)}
    model = model_of(nodes, {"i": (5,)}, constants, dtype=TensorProto.INT32)
    onnx.save(model, path := tmp_path / "net.onnx")
    assert not pimdsl_cli("check", path, "--cores", 2).status


def test_a_calibration_sample_outside_the_table_is_refused():
    nodes = [node("Neg", ["i"], ["j"]), node("Gather", ["t", "j"], ["y"], "pick")]
    model, samples = indexed(nodes, (1,), {"t": table_of(7, 4)}), {"i": np.array([[3], [8]])}
    with pytest.raises(PimError, match=r"'pick'.* the index -8 is outside its table of 7 rows"):
        pimdsl.compile(model, values="integer", calibration=samples)
