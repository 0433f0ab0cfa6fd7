"""ONNX's node tests, moved to each version of their op, with onnxruntime's results there.

An op reaches one of three implementations, so each test comes in three forms: with its first input
given at run time, with all inputs constant, and with those in a type that is not float32.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend.test.case.node import collect_testcases

from pimdsl.errors import PimError
from pimdsl.frontend.opsets import OLDEST_OPSET
from pimdsl.frontend.readers import READERS
from pimdsl.frontend.support import schema_faults
from tests.frontend.models import as_imported, assert_close, by_onnxruntime, model_of

MOST_ELEMENTS = 5000
ATTRIBUTE_FOR_INPUT = {"K": "k", "constant_value": "value"}
NOT_COMPARABLE = (
    *("dropout", "bernoulli"),  # random
    "averagepool_1d_dilations_same",  # onnxruntime departs from ONNX's text; see docs/onnx-ops.md
    *("scatter_elements_mean", "scatternd_mean"),  # no old opset has this reduction
    # onnxruntime does not give what these tests expect, in any opset.
    *("bias_3d_mask_causal", "bias_4d_mask_causal", "mean_weight_negative_ii"),
    "mvn_zero_variance",  # rounding decides
)


@dataclass
class OpsetCase:
    name: str
    model: ModelProto
    inputs: dict
    expected: dict

    def outcome(self):
        """None, or the refusal. A wrong value fails an assertion."""
        try:
            with warnings.catch_warnings(action="ignore"):
                actual = as_imported(self.model, self.inputs)
        except PimError as error:
            return str(error)
        try:
            assert_close(actual, self.expected, tolerance=2e-3)  # Some tests are in float16.
        except AssertionError as error:
            raise AssertionError(f"{self.name}: {error}") from None
        return None


def versions():
    """The schemas of each op that the importer can meet, oldest first."""
    found = defaultdict(dict)
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda each: each.since_version):
        if not schema.domain:
            found[schema.name][max(schema.since_version, OLDEST_OPSET)] = schema
    return found


def signature(schema):
    defaults = {name: str(each.default_value) for name, each in schema.attributes.items()}
    return defaults, [each.name for each in schema.inputs]


def changed_versions():
    """Only those after which the op's inputs, attributes or defaults changed."""
    return {
        op: {
            opset: schema
            for (opset, schema), later in zip(each.items(), list(each.values())[1:], strict=False)
            if signature(schema) != signature(later)
        }
        for op, each in versions().items()
    }


def opset_cases(schemas, most_per_op=None):
    by_op = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    for test in filter(_is_usable, tests):
        by_op[test.model.graph.node[0].op_type].append(test)
    for op, tests in by_op.items():
        for test, (opset, schema) in product(tests[:most_per_op], schemas.get(op, {}).items()):
            names = [each.name for each in test.model.graph.input]
            arrays = dict(zip(names, map(np.asarray, test.data_sets[0][0]), strict=True))
            for node in _nodes(test.model, schema, arrays):
                yield from _forms(f"{test.name} in opset {opset}", node, opset, schema, arrays)


def _is_usable(test):
    arrays = test.data_sets[0][0]
    return (
        len(test.model.graph.node) == 1
        and not test.model.graph.node[0].domain
        and not any(word in test.name for word in ("expanded", *NOT_COMPARABLE))
        and all(isinstance(each, np.ndarray | np.generic) for each in arrays)
        and 0 < sum(each.size for each in arrays) <= MOST_ELEMENTS
    )


def _nodes(model, schema, arrays):
    """The test's node as that version writes it, and again with the version's defaults."""
    node = model.graph.node[0]
    formals = defs.get_schema(node.op_type, model.opset_import[0].version).inputs
    inputs = list(node.input)
    if node.op_type == "Resize" and schema.max_input == 2:
        del inputs[1]  # roi
    attributes = [each for each in node.attribute if each.name in schema.attributes]
    for formal, name in list(zip(formals, inputs, strict=False))[schema.max_input :]:
        key = ATTRIBUTE_FOR_INPUT.get(formal.name, formal.name)
        if name and key in schema.attributes and (values := arrays[name].ravel().tolist()):
            is_list = schema.attributes[key].type.name.endswith("S")
            attributes.append(helper.make_attribute(key, values if is_list else values[0]))
    required = [each for each in attributes if schema.attributes[each.name].required]
    for chosen in [attributes] + [required] * (required != attributes):
        moved = NodeProto(op_type=node.op_type, input=inputs[: schema.max_input], attribute=chosen)
        moved.output.extend(node.output)
        if not any(schema_faults(moved, schema)):
            yield moved


def _forms(name, node, opset, schema, arrays):
    def model(constants, shapes):
        outputs = list(filter(None, node.output))
        return model_of([node], shapes, constants, outputs=outputs, opset=opset)

    try:
        expected = by_onnxruntime(model(arrays, {}), {})
        expected = {key: each.astype(np.float32) for key, each in expected.items()}
    except Exception:  # It has no such kernel, or the test's values mean nothing in this version.
        return
    yield OpsetCase(f"{name}, folded", model(arrays, {}), {}, expected)
    first = node.input[0]
    if node.op_type not in READERS or not first or arrays[first].dtype != np.float32:
        return
    others = {key: each for key, each in arrays.items() if key != first}
    inputs = {first: arrays[first]}
    yield OpsetCase(name, model(others, {first: arrays[first].shape}), inputs, expected)
    types = [each.type_str for each in schema.inputs]
    alike = [key for n, key in enumerate(node.input) if types[min(n, len(types) - 1)] == types[0]]
    wide = arrays | {key: arrays[key].astype(np.float64) for key in alike if key}
    yield OpsetCase(f"{name}, folded in float64", model(wide, {}), {}, expected)
