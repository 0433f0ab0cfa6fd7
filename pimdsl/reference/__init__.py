"""Running an ONNX file without pimdsl, to have something to hold a program against."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pimdsl.constants import Constants, constant_arrays
from pimdsl.errors import PimError, PimNote, first_line

if TYPE_CHECKING:
    from pimdsl.reference.model import ReferenceModel

Arrays = Mapping[str, NDArray[Any]]

RUNTIME, EVALUATOR = "onnxruntime", "onnx.reference"

_FATAL_ONLY = 4
_EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


class ReferenceRunner:
    """The best runtime that can run a file. The arguments are those of `ReferenceModel`."""

    def __init__(
        self,
        path: Path,
        shapes: Mapping[str, Sequence[int]],
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        constants: Constants | None = None,
    ):
        from pimdsl.reference.model import ReferenceModel

        values = constant_arrays(constants)
        with _preparing(path):
            self.model = ReferenceModel(path, shapes, inputs, outputs, values)
        self._starters = {RUNTIME: _onnxruntime, EVALUATOR: _onnx_reference}
        if find_spec("onnxruntime") is None:
            del self._starters[RUNTIME]
        self._session: Callable[..., Any] | None = None

    @property
    def source(self) -> str:
        """The name of the runtime in use."""
        return next(iter(self._starters))

    def run(self, samples: Sequence[Arrays]) -> list[Arrays]:
        with _preparing(self.model.path):
            feeds = [self.model.feeds(sample) for sample in samples]
        names, refusals = self.model.outputs, list[str]()
        while self._starters:
            try:
                run = self._session = self._session or self._starters[self.source](self.model)
                results: list[Arrays] = [
                    dict(zip(names, run(names, f), strict=True)) for f in feeds
                ]
            except Exception as error:
                refusals.append(f"{self.source} cannot run this model: {first_line(error)}")
                del self._starters[self.source]
                self._session = None
                continue
            for refusal in refusals:
                warnings.warn(refusal, PimNote, stacklevel=2)
            return results
        raise PimError("\n".join(refusals))


@contextmanager
def _preparing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnx and the runtimes have no base class for their own
        raise PimError(f"cannot prepare {path} for the reference: {first_line(error)}") from error


def _onnxruntime(model: "ReferenceModel") -> Callable[..., Any]:
    import onnxruntime

    from pimdsl.reference.quantized import with_unsigned_weights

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

    from pimdsl.reference.quantized import qonnx_ops

    load_external_data_for_model(model.model, str(model.path.parent))
    return ReferenceEvaluator(model.model, new_ops=qonnx_ops(model.model)).run
