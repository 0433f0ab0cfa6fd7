"""What a model should compute, and how far a result is from that."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, PimNote, first_line

if TYPE_CHECKING:
    from pimdsl.tools.reference_model import ReferenceModel

Arrays = Mapping[str, NDArray[Any]]

TOLERANCE = 1e-4
FLOOR = 0.01
"""The least size that an error is relative to: a sum that cancels is mostly rounding."""

RUNTIME, EVALUATOR = "onnxruntime", "onnx.reference"

_FATAL_ONLY = 4
_EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, relative to that output's largest value."""
    if actual.keys() != expected.keys():
        return math.inf
    return max((error_in(actual[name], expected[name], FLOOR) for name in expected), default=0.0)


def magnitude(values: NDArray[Any]) -> float:
    """The largest finite one, without its sign."""
    values = np.asarray(values, np.float64)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def error_in(actual: NDArray[Any], expected: NDArray[Any], floor: float) -> float:
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or np.isnan(actual[finite]).any():
        return math.inf
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = np.abs(actual[finite] - expected[finite]).max(initial=0)
    return float(difference / max(magnitude(expected), floor))


def decibels(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """How far the expected signal lies above the difference. No integer stands for an infinity
    or a NaN, so those do not count."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    if actual.shape != expected.shape:
        return -math.inf
    finite = np.isfinite(expected)
    signal = np.square(expected[finite]).sum()
    noise = np.square(actual[finite] - expected[finite]).sum()
    if not noise:
        return math.inf
    return 10 * math.log10(signal / noise) if signal / noise > 0 else -math.inf


def reference_outputs(
    path: str | Path,
    samples: list[Arrays],
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> tuple[str, list[Arrays]]:
    """The name of the best reference that can run an ONNX file, and its outputs for each sample."""
    from pimdsl.tools.reference_model import ReferenceModel

    shapes = {**(input_shapes or {}), **{name: a.shape for name, a in samples[0].items()}}
    try:
        model = ReferenceModel(Path(path), shapes, inputs or (), outputs or ())
        feeds = [model.feeds(sample) for sample in samples]
    except Exception as error:  # onnx and the runtimes have no base class for their own
        raise PimError(f"cannot prepare {path} for the reference: {first_line(error)}") from error
    references = {RUNTIME: _onnxruntime, EVALUATOR: _onnx_reference}
    if find_spec("onnxruntime") is None:
        del references[RUNTIME]
    refusals: list[str] = []
    for source, start in references.items():
        try:
            run, names = start(model), model.outputs
            results: list[Arrays] = [dict(zip(names, run(names, f), strict=True)) for f in feeds]
        except Exception as error:
            refusals.append(f"{source} cannot run this model: {first_line(error)}")
            continue
        for refusal in refusals:
            warnings.warn(refusal, PimNote, stacklevel=2)
        return source, results
    raise PimError("\n".join(refusals))


def _onnxruntime(model: "ReferenceModel") -> Callable[..., Any]:
    import onnxruntime

    from pimdsl.tools.reference_quantized import with_unsigned_weights

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    # Its fused int8 kernels overflow on some processors, and other fusions approximate.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source: bytes | Path = model.path
    if (unsigned := with_unsigned_weights(model.model)) or model.is_changed:
        options.add_session_config_entry(_EXTERNAL_DATA_FOLDER, str(model.path.absolute().parent))
        source = (unsigned or model.model).SerializeToString()
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"]).run


def _onnx_reference(model: "ReferenceModel") -> Callable[..., Any]:
    from onnx import load_external_data_for_model
    from onnx.reference import ReferenceEvaluator

    from pimdsl.tools.reference_quantized import qonnx_ops

    load_external_data_for_model(model.model, str(model.path.parent))
    return ReferenceEvaluator(model.model, new_ops=qonnx_ops(model.model)).run
