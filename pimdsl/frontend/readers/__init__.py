"""A reader for each supported ONNX op. They bring every opset to the dialect's one meaning."""

from pimdsl.frontend.node import Reader
from pimdsl.frontend.readers import arithmetic, quantization, rearranging, resize, windows

READERS: dict[str, Reader] = (
    windows.READERS
    | arithmetic.READERS
    | rearranging.READERS
    | resize.READERS
    | quantization.READERS
)
