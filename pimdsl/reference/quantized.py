"""What the references lack for quantised models. Nothing here comes from `pimdsl.frontend`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference.op_run import OpRun

_Array = NDArray[Any]

_PRODUCTS = {
    "QLinearConv": (2, 3, 5),
    "QLinearMatMul": (2, 3, 5),
    "QGemm": (2, 3, 5),
    "ConvInteger": (2, 1, 3),
    "MatMulInteger": (2, 1, 3),
    "MatMulIntegerToFloat": (4, 1, 5),
    "DynamicQuantizeMatMul": (0, 1, 3),
}
"""Among each op's inputs: the activation's zero point, the weight, and the weight's zero point."""


def with_unsigned_weights(model: ModelProto) -> ModelProto | None:
    """The same products without uint8 x int8, or None if the model has none.

    On x86 without VNNI, onnxruntime adds pairs of those in 16 bits, and saturates. Adding 128 to a
    weight and to its zero point changes no result, and takes a kernel that is exact.
    """
    graph = model.graph
    signed = {each.name for each in graph.initializer if each.data_type == TensorProto.INT8}
    typed = (*graph.input, *graph.value_info)
    signed |= {each.name for each in typed if each.type.tensor_type.elem_type == TensorProto.INT8}

    def is_mixed(node: NodeProto) -> bool:
        if node.op_type not in _PRODUCTS:
            return False
        (zero, weight, _), is_signed = _PRODUCTS[node.op_type], [n in signed for n in node.input]
        return any(is_signed[weight : weight + 1]) and not any(is_signed[:1] + is_signed[zero:][:1])

    if not any(map(is_mixed, graph.node)):
        return None
    changed = ModelProto()
    changed.CopyFrom(model)
    del changed.graph.node[:]
    for node in graph.node:
        changed.graph.node.extend(_on_unsigned_weight(node) if is_mixed(node) else [node])
    return changed


def _on_unsigned_weight(node: NodeProto) -> list[NodeProto]:
    _, weight, zero = _PRODUCTS[node.op_type]
    inputs = [*node.input, *[""] * (zero + 1 - len(node.input))]
    offset = f"{node.output[0]} (offset)"
    value = numpy_helper.from_array(np.array(128, np.int32))
    nodes = [helper.make_node("Constant", [], [offset], value=value)]
    for place in (weight, zero):
        wide, moved, unsigned = (f"{node.output[0]} (input {place}, step {n})" for n in range(3))
        if inputs[place]:
            nodes.append(helper.make_node("Cast", [inputs[place]], [wide], to=TensorProto.INT32))
            nodes.append(helper.make_node("Add", [wide, offset], [moved]))
        source = moved if inputs[place] else offset
        nodes.append(helper.make_node("Cast", [source], [unsigned], to=TensorProto.UINT8))
        inputs[place] = unsigned
    product = NodeProto()
    product.CopyFrom(node)
    product.input[:] = inputs
    return [*nodes, product]


_QONNX_DOMAINS = ("qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general")

_ROUNDS_UP: dict[str, Callable[[_Array, _Array], Any]] = {
    "ROUND": lambda floor, rest: (rest > 0.5) | (rest == 0.5) & (floor % 2 == 1),
    "FLOOR": lambda floor, rest: False,
    "CEIL": lambda floor, rest: rest > 0,
    "UP": lambda floor, rest: (rest > 0) & (floor >= 0),
    "DOWN": lambda floor, rest: (rest > 0) & (floor < 0),
    "HALF_UP": lambda floor, rest: (rest > 0.5) | (rest == 0.5) & (floor >= 0),
    "HALF_DOWN": lambda floor, rest: (rest > 0.5) | (rest == 0.5) & (floor < 0),
}
"""Whether a number, given as its floor and the rest, goes to the next whole one above."""


def _bipolar_quant(_: OpRun, x: _Array, scale: _Array) -> tuple[_Array]:
    return (np.where(x >= 0, scale, -scale),)


def _int_quant(
    _: OpRun, x: _Array, scale: _Array, zero: _Array, bits: _Array, **attributes: Any
) -> tuple[_Array]:
    signed, narrow, levels = attributes["signed"], attributes["narrow"], 2.0 ** bits.astype(float)
    steps = (x / scale + zero).astype(float)
    if signed and (bits == 1).all():
        whole = np.where(steps >= 0, 1, -1)
    else:
        limits = (narrow - levels / 2, levels / 2 - 1) if signed else (0, levels - 1 - narrow)
        floor, rest = np.divmod(steps.clip(*limits), 1)
        mode = attributes.get("rounding_mode", "ROUND").upper().replace("HALF_EVEN", "ROUND")
        whole = floor + _ROUNDS_UP[mode](floor, rest)
    return ((whole.astype(x.dtype) - zero) * scale,)


def qonnx_ops(model: ModelProto) -> list[type[OpRun]]:
    """For onnx's evaluator. The model gets an opset for their domains, which files often lack."""
    used = {node.domain for node in model.graph.node}.intersection(_QONNX_DOMAINS)
    for domain in used - {each.domain for each in model.opset_import}:
        model.opset_import.add(domain=domain, version=1)
    runs = {"Quant": _int_quant, "IntQuant": _int_quant, "BipolarQuant": _bipolar_quant}
    return [
        type(op_type, (OpRun,), {"op_domain": domain, "_run": run})
        for domain in used
        for op_type, run in runs.items()
    ]
