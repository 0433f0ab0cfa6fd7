"""A reader for each supported ONNX op. They bring every opset to the dialect's one meaning."""

from pimdsl.frontend.node import Reader
from pimdsl.frontend.readers import (
    arithmetic,
    integer_products,
    logic,
    loops,
    microsoft,
    qonnx,
    quantization,
    rearranging,
    recurrent,
    resize,
    whole_numbers,
    windows,
)

_QUANTIZED = quantization.READERS | integer_products.READERS | microsoft.READERS | qonnx.READERS

READERS: dict[str, Reader] = (
    windows.READERS | arithmetic.READERS | rearranging.READERS | resize.READERS | _QUANTIZED
)
READERS |= logic.READERS | whole_numbers.READERS
READERS |= recurrent.READERS | loops.READERS

QUANTIZED_OPS = _QUANTIZED.keys()
"""A model that has one of these is quantised."""
