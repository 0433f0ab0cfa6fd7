"""Ports, names, shapes, cuts and constants."""

from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from pimdsl.dialects import onnx as dialect
from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import Reader, import_onnx, load_model, support
from pimdsl.interpreters import interpret
from pimdsl.ir.diagnostics import layer_of
from tests.frontend.models import (
    EVERY_RUN,
    as_imported,
    as_plans,
    assert_close,
    assert_matches,
    by_onnxruntime,
    model_of,
    node,
    one_op,
    random_inputs,
)


def ports(model, **options):
    inputs, outputs = ports_of(entry_function(import_onnx(model, **options)))
    return [[(port.name, port.shape) for port in side] for side in (inputs, outputs)]


def op_names(model):
    return [op.name for op in entry_function(import_onnx(model)).body.ops][:-1]


def chain(shape=(1, 4)):
    nodes = [
        node("EyeLike", ["x"], ["a"]),
        node("Mul", ["a", "w"], ["b"]),
        node("Split", ["b"], ["c", "d"], axis=1, num_outputs=2),
        node("Sub", ["c", "d"], ["e"]),
        node("EyeLike", ["e"], ["y"]),
    ]
    return model_of(nodes, {"x": shape}, {"w": [1.0, 2, 3, 4]})


def test_ports_keep_the_models_names_and_order():
    nodes = [node("Add", ["a b", 'q"'], ["sum"])]
    inputs = {'q"': [], "unused": [1], "a b": [2, 3]}
    model = model_of(nodes, inputs, {"c": [1.0, 2.0]}, outputs=["c", "sum", 'q"'])
    assert ports(model) == [
        [('q"', ()), ("unused", (1,)), ("a b", (2, 3))],
        [("c", (2,)), ("sum", (2, 3)), ('q"', ())],
    ]
    assert_matches(model, runs=EVERY_RUN)


def test_an_initializer_that_is_listed_as_an_input_is_a_constant():
    model = model_of([node("Add", ["x", "w"], ["y"])], {"w": [1], "x": [1]}, {"w": [1.0]})
    assert ports(model)[0] == [("x", (1,))]


def test_every_node_has_its_own_layer_name_whatever_the_order_in_the_file():
    nodes = [
        node("Relu", ["c"], ["y"], name="twin"),
        node("Relu", ["x"], ["a"]),
        node("Relu", ["a"], ["b"], name="Relu_1"),
        node("Relu", ["b"], ["c"], name="twin"),
    ]
    module = import_onnx(model_of(nodes, {"x": [1]}, outputs=["y"]))
    layers = [layer_of(op) for op in module.walk() if isinstance(op, dialect.ReluOp)]
    assert layers == ["Relu_1_", "Relu_1", "twin_3", "twin"]


@pytest.mark.parametrize("batch", ["N", None, -1])
def test_an_unknown_batch_is_1(batch):
    with pytest.warns(PimNote, match="batch"):
        assert ports(one_op("Relu", [batch, 3]))[1] == [("y", (1, 3))]


def test_other_unknown_sizes_must_be_given():
    model = model_of([node("Add", ["x", "z"], ["y"])], {"x": ["N", "L"], "z": ["N", "L"]})
    with pytest.raises(PimError, match="--input-shape x=SIZExSIZE"):
        import_onnx(model)
    assert ports(model, input_shapes={"x": (2, 5)})[0] == [("x", (2, 5)), ("z", (2, 5))]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats_are_read_as_float32(dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    constants = {"w": np.array([0.5, 3], dtype)}
    model = model_of([node("Mul", ["x", "w"], ["y"])], {"x": [2]}, constants, dtype=code)
    with pytest.warns(PimNote, match=dtype.__name__):
        assert as_plans(model, {"x": [2, 2]})["y"].tolist() == [1, 6]


@pytest.mark.parametrize(
    ("inputs", "outputs", "expected"),
    [
        (["a"], ["e", "b"], [[("a", (1, 4))], [("e", (1, 2)), ("b", (1, 4))]]),
        (["d", "c"], ["e"], [[("d", (1, 2)), ("c", (1, 2))], [("e", (1, 2))]]),
        (["w", "a"], ["b"], [[("w", (4,)), ("a", (1, 4))], [("b", (1, 4))]]),
    ],
)
def test_cuts(inputs, outputs, expected):
    model = chain()
    assert ports(model, inputs=inputs, outputs=outputs) == expected
    cut = load_model(model, inputs=inputs, outputs=outputs)
    onnx.checker.check_model(cut)
    feeds = random_inputs(cut)
    module = import_onnx(model, inputs=inputs, outputs=outputs)
    assert_close(interpret(module, feeds), by_onnxruntime(cut, feeds))
    assert model == chain()


def test_a_cut_through_one_of_a_nodes_outputs():
    cut = load_model(chain(), inputs=["a", "d"], outputs=["e"])
    feeds = {"a": np.ones((1, 4), np.float32), "d": np.full((1, 2), 10, np.float32)}
    module = import_onnx(chain(), inputs=["a", "d"], outputs=["e"])
    assert interpret(module, feeds)["e"].tolist() == [[-9, -8]]
    assert by_onnxruntime(cut, feeds)["e"].tolist() == [[-9, -8]]


def test_the_shape_of_a_cut_follows_from_that_of_the_models_input():
    options = {"inputs": ["a"], "outputs": ["b"], "input_shapes": {"x": (3, 4)}}
    assert ports(chain(("N", "L")), **options)[0] == [("a", (3, 4))]


def test_shape_arithmetic_and_any_op_on_constants_are_folded():
    nodes = [
        node("Shape", ["x"], ["shape"], start=1),
        node("Cast", ["shape"], ["wide"], to=TensorProto.DOUBLE),
        node("Sqrt", ["wide"], ["root"]),
        node("Cast", ["root"], ["side"], to=TensorProto.INT64),
        node("Concat", ["rest", "side"], ["target"], axis=0),
        node("Reshape", ["x", "target"], ["rows"]),
        node("Softmax", ["w"], ["soft"]),
        node("Sin", ["soft"], ["sine"]),
        node("Add", ["rows", "sine"], ["y"]),
    ]
    constants = {"rest": [-1], "w": [[[1.0, 2, 3]], [[4.0, 5, 9]]]}
    model = model_of(nodes, {"x": [2, 9]}, constants)
    assert op_names(model) == ["onnx.Reshape", "onnx.Constant", "onnx.Add"]
    assert_matches(model)


def test_a_constant_condition_chooses_its_branch():
    def branch(op_type):
        result = helper.make_tensor_value_info(op_type, TensorProto.FLOAT, [3])
        return helper.make_graph([node(op_type, ["a"], [op_type])], op_type, [], [result])

    nodes = [
        node("Neg", ["x"], ["a"]),
        node("Size", ["x"], ["size"]),
        node("Equal", ["size", "three"], ["is_three"]),
        node(
            "If", ["is_three"], ["y"], then_branch=branch("Relu"), else_branch=branch("Bernoulli")
        ),
    ]
    assert_matches(model_of(nodes, {"x": [3]}, {"three": 3}))


def test_empty_parts_of_a_concat_vanish():
    nodes = [node("Slice", ["x", "i", "i"], ["none"]), node("Concat", ["none", "x"], ["y"], axis=0)]
    assert_matches(model_of(nodes, {"x": [3]}, {"i": [1]}))


def test_local_functions_are_inlined():
    model = model_of([node("Twice", ["x"], ["y"], domain="mine")], {"x": [3]})
    body = [node("Add", ["a", "a"], ["b"])]
    model.functions.append(
        helper.make_function("mine", "Twice", ["a"], ["b"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("mine", 1))
    assert op_names(model) == ["onnx.Add"]


def test_external_data_and_the_opt_tool(tmp_path, pimdsl_opt):
    path = tmp_path / "net.onnx"
    onnx.save(one_op("Mul", [2], [2.0, 3.0]), path, save_as_external_data=True, size_threshold=0)
    assert as_imported(path, {"x": [1, 1]})["y"].tolist() == [2, 3]
    assert "#pim.values<[2.0, 3.0]>" in pimdsl_opt(path).out


def _binarizer(node):
    return node.emit(dialect.LessOp, node.attributes.get("threshold", 0), node.value(0))


BINARIZER = Reader(_binarizer)


def test_another_package_can_add_an_op(monkeypatch):
    model = one_op("Binarizer", [5], domain="ai.onnx.ml")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    with pytest.raises(PimError, match="Binarizer"):
        import_onnx(model)
    entry = EntryPoint("ai.onnx.ml.Binarizer", f"{__name__}:BINARIZER", support.ENTRY_POINTS)
    monkeypatch.setattr("pimdsl.plugins.entry_points", EntryPoints([entry]).select)
    assert_matches(model)
