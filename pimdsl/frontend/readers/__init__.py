"""A reader for each supported ONNX op. They bring every opset to the dialect's one meaning."""

from pimdsl.frontend.node import Reader
from pimdsl.frontend.readers import (
    arithmetic,
    integer_products,
    microsoft,
    qonnx,
    quantization,
    rearranging,
    resize,
    windows,
)

_QUANTIZED = quantization.READERS | integer_products.READERS | microsoft.READERS | qonnx.READERS

READERS: dict[str, Reader] = (
    windows.READERS | arithmetic.READERS | rearranging.READERS | resize.READERS | _QUANTIZED
)

QUANTIZED_OPS = _QUANTIZED.keys() - {"Cast", "CastLike"}
"""A model that has one of these is quantised."""
