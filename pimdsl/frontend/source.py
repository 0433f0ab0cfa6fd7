"""Reading a model and its tensors, and saying what is wrong with a file that holds none."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    helper,
    numpy_helper,
)
from xdsl.utils.exceptions import VerifyException

from pimdsl.errors import PimError
from pimdsl.files import read_file
from pimdsl.ir.limits import require_within_limits

Source: TypeAlias = str | Path | bytes | ModelProto
Array = NDArray[Any]

OLDEST_ONNX = (1, 19)
"""Earlier versions of the package hand over bfloat16, float8 and int4 values as bit patterns."""

MOST_FILE_BYTES = 1 << 31
"""Protocol buffers hold no more."""
MOST_EXTERNAL_BYTES = 1 << 32

_OTHER_KINDS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the model itself with `git lfs pull`",
    b"PK\x03\x04": "a zip archive (such as a PyTorch checkpoint or an .npz); export it to ONNX",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89HDF": "an HDF5 file; export it to ONNX",
    b"\x93NUMPY": "a numpy array, not an ONNX model",
    b"<": "an HTML or XML page, not an ONNX model; download the raw file",
}


def read_model(source: Source) -> ModelProto:
    """The model, with its external data inside. One that is passed in is not changed."""
    _require_recent_onnx()
    folder = None
    if isinstance(source, str | Path):
        folder = Path(source).parent
        if Path(source).is_file() and Path(source).stat().st_size > MOST_FILE_BYTES:
            raise PimError(f"{source} is larger than 2 GiB, which no ONNX file is")
        model = _parse(read_file(source), str(source))
    elif isinstance(source, ModelProto):
        model = source
    elif isinstance(source, bytes):  # pyright: ignore[reportUnnecessaryIsInstance]
        model = _parse(source, "the model")
    else:
        raise PimError(
            f"an ONNX model is a path, bytes or a ModelProto, not {type(source).__name__}"
        )
    _require_text_names(model)
    _load_external_data(model, folder)
    return model


def _require_recent_onnx() -> None:
    if tuple(map(int, onnx.__version__.split(".")[:2])) < OLDEST_ONNX:
        raise PimError(
            f"onnx {onnx.__version__} misreads bfloat16, float8 and int4 values; "
            f"update it with: pip install 'onnx>={OLDEST_ONNX[0]}.{OLDEST_ONNX[1]}'"
        )


def _parse(data: bytes, name: str) -> ModelProto:
    if not data:
        raise PimError(f"{name} is empty")
    for start, kind in _OTHER_KINDS.items():
        if data.startswith(start):
            raise PimError(f"{name} is {kind}")
    try:
        model = ModelProto.FromString(data)
        if model.HasField("graph") and model.opset_import:
            return model
    except (DecodeError, UnicodeDecodeError):
        pass
    raise PimError(f"{name} is not an ONNX model, or is truncated or damaged")


def _require_text_names(message: Message) -> None:
    """Protobuf hands over a string that is not UTF-8 as bytes."""
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE) or field.name == "doc_string":
            continue
        value = getattr(message, field.name)
        if isinstance(value, Message) and not message.HasField(field.name):
            continue
        for item in [value] if isinstance(value, Message | str | bytes) else value:
            if isinstance(item, bytes):
                raise PimError(f"the model is damaged: {item[:40]!r} is not UTF-8 text")
            if isinstance(item, Message):
                _require_text_names(item)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These nodes and those of their subgraphs, each after the nodes that it holds."""
    for node in nodes:
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)
        yield node


def require_dense(graph: GraphProto) -> None:
    if graph.sparse_initializer:
        raise PimError("sparse initializers are not supported; store them as dense tensors")


def _tensors(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        yield from _attribute_tensors(node.attribute)


def _attribute_tensors(attributes: Iterable[AttributeProto]) -> Iterator[TensorProto]:
    for attribute in attributes:
        yield from (attribute.t, *attribute.tensors, *attribute.g.initializer)
        yield from _tensors(attribute.g.node)


def _load_external_data(model: ModelProto, folder: Path | None) -> None:
    tensors = [*model.graph.initializer, *_tensors(model.graph.node)]
    for function in model.functions:
        tensors += [*_tensors(function.node), *_attribute_tensors(function.attribute_proto)]
    tensors = [each for each in tensors if each.data_location == TensorProto.EXTERNAL]
    if not tensors:
        return
    if folder is None:
        raise PimError("the model keeps its weights in external files; pass it by its path")
    places = [_locate(tensor, folder) for tensor in tensors]
    if sum(length for _, _, length in places) > MOST_EXTERNAL_BYTES:
        raise PimError(f"the external data is past the limit of {MOST_EXTERNAL_BYTES >> 30} GiB")
    for tensor, (path, offset, length) in zip(tensors, places, strict=True):
        try:
            with path.open("rb") as stream:
                stream.seek(offset)
                tensor.raw_data = stream.read(length)
        except OSError as error:
            raise PimError(f"cannot read {path}: {error.strerror}") from None
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _locate(tensor: TensorProto, folder: Path) -> tuple[Path, int, int]:
    """The file that holds a tensor, and the tensor's offset and length in it."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"the external data file {location!r} of tensor {tensor.name!r}"
    try:
        path = Path(os.path.realpath(folder / location))
        if not path.is_relative_to(os.path.realpath(folder)):
            raise PimError(f"{what} lies outside the model's folder; copy it there")
        if not path.is_file():
            raise PimError(f"{what} is missing; put it beside the model, in {folder}")
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except (OSError, ValueError):
        raise PimError(f"{what} has an impossible name, offset or length") from None
    if not 0 <= offset <= offset + length <= size:
        raise PimError(f"{what} is truncated: it has {size} bytes, not {offset + length}")
    return path, offset, length


def array_of(tensor: TensorProto) -> Array:
    try:
        require_within_limits(f"tensor {tensor.name!r}", tensor.dims)
        return numpy_helper.to_array(tensor)
    except VerifyException as error:
        raise PimError(str(error)) from None
    except (ValueError, TypeError, KeyError):
        raise PimError(
            f"tensor {tensor.name!r} is damaged: "
            f"its data does not match its type and its shape {list(tensor.dims)}"
        ) from None


def dtype_named(code: int) -> str:
    """numpy's name for an ONNX element type."""
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(code)).name
    except KeyError:
        return "an unknown type"


def is_float(dtype: str) -> bool:
    """Whether a type is read as float32."""
    return dtype in ("float32", "float16", "bfloat16", "float64")
