"""A reader for each supported ONNX op. They bring every opset to the dialect's one meaning."""

from dataclasses import replace

from pimdsl.frontend.node import Reader
from pimdsl.frontend.readers import (
    arithmetic,
    attention,
    curves,
    defined,
    einsum,
    fused,
    indexing,
    integer_products,
    logic,
    loops,
    microsoft,
    qonnx,
    quantization,
    rearranging,
    recurrent,
    reductions,
    resize,
    whole_numbers,
    windows,
)

_QUANTIZED = quantization.READERS | integer_products.READERS | microsoft.READERS | qonnx.READERS

_DIRECT = windows, arithmetic, rearranging, resize, logic, whole_numbers, recurrent, loops
_DECOMPOSED = attention, curves, defined, einsum, fused, indexing, reductions
"""On constants, onnx's evaluator is quicker than their many ops, and rounds only once."""

READERS: dict[str, Reader] = {
    name: replace(reader, folds=False) if module in _DECOMPOSED else reader
    for module in (*_DIRECT, *_DECOMPOSED)
    for name, reader in module.READERS.items()
} | _QUANTIZED

QUANTIZED_OPS = _QUANTIZED.keys()
"""A model that has one of these is quantised."""
