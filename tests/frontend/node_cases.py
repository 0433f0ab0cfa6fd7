"""ONNX's own node tests, for every op that we support and every element type that a port takes."""

import warnings
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from pimdsl.errors import PimError
from pimdsl.frontend.ports import Input
from pimdsl.frontend.readers import READERS
from pimdsl.frontend.source import all_nodes
from pimdsl.frontend.support import needed_as_constants, op_name

_OPS = {*READERS, "If", "Loop", "Scan", "Constant", "Shape", "Size"}
ON_NAN = ("IsInf", "IsNaN")
"""Their tests give NaN for NaN, which only a program refuses to hand over as a boolean."""
_STEPS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}
"""Such a test rounds every result on its way, which float32 does not."""


@dataclass
class NodeCase:
    name: str
    model: ModelProto
    given: dict
    expected: dict
    rtol: float

    @property
    def has_port_types(self):
        """Otherwise it takes or gives strings, sequences, or numbers of less than 8 bits."""
        graph = self.model.graph
        ports = [*graph.input[:1], *graph.output]
        return all(Input("", each.type.tensor_type.elem_type, ()).can_be_port for each in ports)

    def forms(self):
        """The inputs that are given at run time: the first alone, and then all that may be."""
        constants = needed_as_constants(self.model.graph.node)
        types = {each.name: each.type.tensor_type.elem_type for each in self.model.graph.input}
        free = [n for n in self.given if n not in constants and Input(n, types[n], ()).can_be_port]
        return [free[:1], free] if len(free) > 1 else [free]

    def outcome(self, run, forms=None):
        """None if `run` gives the expected values, or else a refusal. A wrong value raises."""
        refusals = [self._outcome(run, names) for names in forms or self.forms()]
        return next(filter(None, refusals), None)

    def _outcome(self, run, run_time):
        model = ModelProto()
        model.CopyFrom(self.model)
        for name, value in self.given.items():
            if name not in run_time:
                model.graph.initializer.append(numpy_helper.from_array(value, name))
        try:
            actual = run(
                model, {name: self.given[name] for name in run_time if self.given[name].size}
            )
        except PimError as refusal:
            names = ["opset", *(node.op_type for node in model.graph.node)]
            names += map(repr, [*self.given, *self.expected])
            assert any(name in str(refusal) for name in names), f"{self.name}: {refusal}"
            return str(refusal)
        for name, wanted in self.expected.items():
            assert actual[name].shape == wanted.shape, self.name
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(actual[name], wanted, self.name)
                continue
            rtol = max(self.rtol, 2 * _STEPS.get(wanted.dtype.name, 0))
            with np.errstate(all="ignore"):
                wanted = wanted.astype(np.float32)
            np.testing.assert_allclose(actual[name], wanted, rtol, 1e-5, err_msg=self.name)
        return None


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def node_cases():
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    for test in tests:
        graph = test.model.graph
        if "_expanded" in test.name or not {*map(op_name, all_nodes(graph.node))} <= _OPS:
            continue
        if not all(each.type.HasField("tensor_type") for each in (*graph.input, *graph.output)):
            continue
        given, expected = (
            {info.name: _array(value) for info, value in zip(infos, values, strict=True)}
            for infos, values in zip((graph.input, graph.output), test.data_sets[0], strict=True)
        )
        yield NodeCase(test.name, test.model, given, expected, test.rtol)
