"""Float ops of onnxruntime's own, which its optimisers and exporters leave in models."""

from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.schemas import FLOAT, INT, schema
from pimdsl.frontend.readers.terms import Term, formula
from pimdsl.ir.shapes import require_broadcast_to

_SKIP_EPSILON = 1e-12


def _gelu(approximate: str, x: Term, bias: Term | None = None) -> Term:
    if bias:
        require_broadcast_to(x.shape, bias.shape)
    return (x + bias if bias else x).apply(onnx.GeluOp, approximate=approximate)


def _quick_gelu(x: Term, alpha: float) -> Term:
    return x * (x * alpha).apply(onnx.SigmoidOp)


def _with_skip(node: Node, bias: int) -> Term:
    """The input, plus the skip, plus the bias at that position if there is one."""
    total = Term.input(node)
    for position in filter(node.has, (1, bias)):
        require_broadcast_to(total.shape, node.shape(position))
        total += Term.input(node, position)
    return total


def _skip_layer_norm(node: Node) -> list[SSAValue]:
    total, epsilon = _with_skip(node, bias=4), node.attributes.get("epsilon", _SKIP_EPSILON)
    parameters = [Term.input(node, position) for position in (2, 3) if node.has(position)]
    result = total.apply(onnx.LayerNormalizationOp, *parameters, epsilon=epsilon)
    mean = total.mean([-1])
    inverse_deviation = (((total - mean) ** 2).mean([-1]) + epsilon) ** -0.5
    return [each.value for each in (result, mean, inverse_deviation, total)]


def _skip_rms_norm(node: Node) -> list[SSAValue]:
    """It takes no mean off, so that is given as 0."""
    total, epsilon = _with_skip(node, bias=3), node.attributes.get("epsilon", _SKIP_EPSILON)
    require_broadcast_to(total.shape, node.shape(2))
    inverse_rms = _inverse_rms(total, -1, epsilon)
    result = total * inverse_rms * Term.input(node, 2)
    mean = total.constant(np.zeros(inverse_rms.shape))
    return [each.value for each in (result, mean, inverse_rms, total)]


def _inverse_rms(x: Term, axis: int, epsilon: float) -> Term:
    axes = range(axis_in(axis, len(x.shape)), len(x.shape))
    return ((x * x).mean(axes) + epsilon) ** -0.5


def _rms_norm(x: Term, scale: Term, axis: int, epsilon: float) -> Term:
    require_broadcast_to(x.shape, scale.shape)
    return x * _inverse_rms(x, axis, epsilon) * scale


def _fused_matmul(a: Term, b: Term, alpha: float, transA: int, transB: int) -> Term:
    def transposed(x: Term) -> Term:
        axes = range(len(x.shape))
        return x.transpose(*axes[:-2], *reversed(axes[-2:]))

    return (transposed(a) if transA else a) @ (transposed(b) if transB else b) * alpha


_SKIP_OUTPUTS = "output mean? inv_std_var? input_skip_bias_sum?"
_TRANSPOSES = dict.fromkeys(("transA", "transB", "transBatchA", "transBatchB"), INT)

_MICROSOFT = {
    "Gelu": Reader(formula(partial(_gelu, "none")), schema=schema("X")),
    "BiasGelu": Reader(formula(partial(_gelu, "none")), schema=schema("A B")),
    "FastGelu": Reader(formula(partial(_gelu, "tanh")), schema=schema("X bias?")),
    "QuickGelu": Reader(formula(_quick_gelu, alpha=1.702), schema=schema("X", alpha=FLOAT)),
    "SkipLayerNormalization": Reader(
        _skip_layer_norm,
        outputs=None,
        schema=schema("input skip gamma beta? bias?", outputs=_SKIP_OUTPUTS, epsilon=FLOAT),
    ),
    "SkipSimplifiedLayerNormalization": Reader(
        _skip_rms_norm,
        outputs=None,
        schema=schema("input skip gamma bias?", outputs=_SKIP_OUTPUTS, epsilon=FLOAT),
    ),
    "FusedMatMul": Reader(
        formula(_fused_matmul, alpha=1.0, transA=0, transB=0),
        choices={"transBatchA": [0], "transBatchB": [0]},
        schema=schema("A B", (), "Y", alpha=FLOAT, **_TRANSPOSES),
    ),
}

READERS = {f"com.microsoft.{name}": reader for name, reader in _MICROSOFT.items()} | {
    # onnxruntime puts this one in ONNX's domain.
    "SimplifiedLayerNormalization": Reader(
        formula(_rms_norm, axis=-1, epsilon=1e-5),
        schema=schema("X scale", outputs="Y inv_std_var?", axis=INT, epsilon=FLOAT, stash_type=INT),
    ),
}
