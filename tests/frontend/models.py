"""Small ONNX models, and what onnxruntime and each stage make of them."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from xdsl.context import Context

import pimdsl
from pimdsl.compiler import lower
from pimdsl.frontend import import_onnx
from pimdsl.interpreters import interpret
from pimdsl.transforms.convert_onnx_to_spatial import ConvertOnnxToSpatialPass

node = helper.make_node


def model_of(nodes, inputs, constants=None, *, outputs=None, opset=21, dtype=TensorProto.FLOAT):
    """`inputs` maps names to shapes. The outputs are those of the last node, unless named."""
    arrays = {name: as_array(each) for name, each in (constants or {}).items()}
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, dtype, shape) for name, shape in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
        [numpy_helper.from_array(each, name) for name, each in arrays.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def as_array(values):
    """Python's floats become float32; arrays keep their type."""
    array = np.asarray(values)
    is_plain = not isinstance(values, np.ndarray | np.generic)
    return array.astype(np.float32) if is_plain and array.dtype.kind == "f" else array


def one_op(op_type, shape, *constants, opset=21, **attributes):
    """A model from `x` to `y`. A constant that is None leaves an optional input out."""
    named = {f"c{i}": each for i, each in enumerate(constants) if each is not None}
    inputs = ["x", *(f"c{i}" * (each is not None) for i, each in enumerate(constants))]
    only = node(op_type, inputs, ["y"], name="only", **attributes)
    return model_of([only], {"x": shape}, named, opset=opset)


def random_inputs(model, seed=0):
    rng, constants = np.random.default_rng(seed), {each.name for each in model.graph.initializer}
    return {
        each.name: rng.standard_normal(
            [dim.dim_value for dim in each.type.tensor_type.shape.dim], np.float32
        )
        for each in model.graph.input
        if each.name not in constants
    }


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def by_onnxruntime(model, inputs):
    names = [each.name for each in model.graph.output]
    return dict(zip(names, session_of(model).run(names, inputs), strict=True))


def as_imported(model, inputs):
    module = import_onnx(model)
    module.verify()
    return interpret(module, inputs)


def as_plans(model, inputs):
    """After both passes of this stage, and before any layout is chosen."""
    return interpret(plans_of(model), inputs)


def plans_of(model, values="ideal"):
    module = lower(model, "onnx", values=values)
    ConvertOnnxToSpatialPass().apply(Context(), module)
    module.verify()
    return module


def as_instructions(model, inputs, **options):
    return pimdsl.compile(model, cores="auto", **options).run(inputs)


EVERY_RUN = (as_imported, as_plans, as_instructions)


def assert_close(actual, expected, tolerance=1e-4):
    """Relative to each output's largest finite value, or to 0.01 if that is larger."""
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        assert actual[name].shape == wanted.shape, name
        wanted = wanted.astype(np.float32)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0.01)
        np.testing.assert_allclose(actual[name], wanted, rtol=0, atol=tolerance * largest)


def assert_matches(model, inputs=None, runs=(as_imported, as_plans), tolerance=1e-4):
    inputs = random_inputs(model) if inputs is None else inputs
    expected = by_onnxruntime(model, inputs)
    for run in runs:
        assert_close(run(model, inputs), expected, tolerance)
