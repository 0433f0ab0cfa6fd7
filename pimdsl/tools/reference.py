"""What a model should compute, and how far a result is from that."""

import math
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, first_line

if TYPE_CHECKING:
    from onnx import ModelProto

Arrays = Mapping[str, NDArray[Any]]

TOLERANCE = 1e-4

_SMALLEST_SCALE = 0.01
_FATAL_ONLY = 4


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, relative to that output's largest value."""
    if actual.keys() != expected.keys():
        return math.inf
    return max((_error(actual[name], expected[name]) for name in expected), default=0.0)


def _error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or np.isnan(actual[finite]).any():
        return math.inf
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = np.abs(actual[finite] - expected[finite]).max(initial=0)
    return float(difference / np.abs(expected[finite]).max(initial=_SMALLEST_SCALE))


def reference_outputs(model: "ModelProto", samples: list[Arrays]) -> tuple[str, list[Arrays]]:
    """The name of the best reference that is installed, and its outputs for each sample."""
    from onnx.helper import tensor_dtype_to_np_dtype

    has_runtime = find_spec("onnxruntime") is not None
    source = "onnxruntime" if has_runtime else "onnx.reference"
    names = [output.name for output in model.graph.output]
    kinds = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
    feeds = [
        {name: a.astype(tensor_dtype_to_np_dtype(kinds[name])) for name, a in sample.items()}
        for sample in samples
    ]
    try:
        run = _onnxruntime(model) if has_runtime else _onnx_reference(model)
        return source, [dict(zip(names, run(names, feed), strict=True)) for feed in feeds]
    except Exception as error:  # neither has a base class for its own
        raise PimError(f"{source} cannot run this model: {first_line(error)}") from error


def _onnxruntime(model: "ModelProto") -> Callable[..., Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers).run


def _onnx_reference(model: "ModelProto") -> Callable[..., Any]:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run
