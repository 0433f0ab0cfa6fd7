"""ONNX's own node tests for the ops that we support, on floats or quantised integers."""

import warnings
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from pimdsl.errors import PimError
from pimdsl.frontend.readers import QUANTIZED_OPS, READERS

_OPS = READERS.keys() - {"Cast", "CastLike"}
_BYTES = TensorProto.INT8, TensorProto.UINT8


@dataclass
class NodeCase:
    """All inputs but the first have been made constants."""

    name: str
    model: ModelProto
    inputs: dict
    expected: dict
    rtol: float

    def outcome(self, run):
        """None if `run` gives the expected values, or else its refusal. A wrong value raises."""
        try:
            actual = run(self.model, self.inputs)
        except PimError as refusal:
            names = [self.model.graph.node[0].op_type, *map(repr, [*self.inputs, *self.expected])]
            assert any(name in str(refusal) for name in names), f"{self.name}: {refusal}"
            return str(refusal)
        for name, wanted in self.expected.items():
            assert actual[name].shape == wanted.shape, self.name
            wanted = wanted.astype(np.float32)
            np.testing.assert_allclose(actual[name], wanted, self.rtol, 1e-5, err_msg=self.name)
        return None


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def node_cases():
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    for test in tests:
        graph = test.model.graph
        if "_expanded" in test.name or len(graph.node) != 1 or graph.node[0].op_type not in _OPS:
            continue
        element_type = graph.input[0].type.tensor_type.elem_type
        is_quantized = graph.node[0].op_type in QUANTIZED_OPS and element_type in _BYTES
        if element_type != TensorProto.FLOAT and not is_quantized:
            continue
        (first, *rest), outputs = test.data_sets[0]
        model = ModelProto()
        model.CopyFrom(test.model)
        for info, value in zip(graph.input[1:], rest, strict=True):
            model.graph.initializer.append(numpy_helper.from_array(_array(value), info.name))
        expected = {info.name: _array(v) for info, v in zip(graph.output, outputs, strict=True)}
        yield NodeCase(test.name, model, {graph.input[0].name: _array(first)}, expected, test.rtol)
