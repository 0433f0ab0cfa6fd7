"""The standard ONNX backend interface."""

import numpy as np
import pytest

from pimdsl import backend
from pimdsl.errors import PimError
from tests.frontend.models import model_of, node

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_takes_an_array_a_list_or_a_dictionary():
    prepared = backend.prepare(model_of([node("Neg", ["x"], ["y"])], {"x": ["N", 3]}), cores=2)
    for inputs in (X, [X], {"x": X}):
        np.testing.assert_array_equal(prepared.run(inputs)["y"], -X)
    np.testing.assert_array_equal(prepared.run(X[:1])[0], -X[:1])
    with pytest.raises(PimError, match="the inputs are"):
        prepared.run([X, X])


def test_a_new_weight_compiles_the_model_again():
    model = model_of([node("Conv", ["x", "w"], ["y"])], {"x": [1, 2, 3], "w": [1, 2, 1]})
    prepared = backend.prepare(model)
    for factor in (1, 2):
        (result,) = prepared.run([X[None], np.full((1, 2, 1), factor, np.float32)])
        np.testing.assert_allclose(result[0, 0], factor * X.sum(0))


def test_runs_one_node():
    (result,) = backend.run_node(node("Reshape", ["x", "shape"], ["y"]), [X, np.array([3, -1])])
    np.testing.assert_array_equal(result, X.reshape(3, 2))


def test_knows_its_device():
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA:0")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [([[X, X[0]]], "'x' is not one tensor"), ([None], "'x' is not one tensor"), ([], "0 were")],
)
def test_what_is_no_tensor_for_each_input_is_refused(inputs, cause):
    negation = node("Neg", ["x"], ["y"])
    with pytest.raises(PimError, match=cause):
        backend.run_node(negation, inputs)
    with pytest.raises(PimError, match=cause):
        backend.run_model(model_of([negation], {"x": [2, 3]}), inputs)
