"""A model for each op that is read as others."""

import numpy as np
from onnx import helper

from pimdsl.tools.reference import decibels
from tests.frontend.models import (
    as_instructions,
    by_onnxruntime,
    model_of,
    node,
    one_op,
    random_inputs,
)


def weights(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def with_inputs(op_type, *shapes, opset=23, outputs=("y",), constants=(), **attributes):
    """A shape that is None leaves an input out, and one at a place in `constants` is constant."""
    names = [f"x{place}" * (shape is not None) for place, shape in enumerate(shapes)]
    given = {name: shape for name, shape in zip(names, shapes, strict=True) if name}
    fixed = {names[n]: weights(*given.pop(names[n]), seed=n) for n in constants}
    only = node(op_type, names, outputs, "only", **attributes)
    model = model_of([only], given, fixed, opset=opset, outputs=list(filter(None, outputs)))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


ATTENTION = (2, 4, 3, 4), (2, 2, 5, 4), (2, 2, 5, 6)


def fused(op_type, *shapes, **attributes):
    return with_inputs(op_type, *shapes, domain="com.microsoft", opset=17, **attributes)


TOKENS, IMAGE = (1, 3, 8), (2, 6, 3, 4)
_MODELS = [
    *(one_op(name, IMAGE) for name in ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan"]),
    *(one_op(name, IMAGE) for name in ["Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]),
    *(one_op(name, IMAGE) for name in ["Softplus", "Mish", "Elu", "Celu", "Selu", "Softsign"]),
    one_op("Swish", IMAGE, opset=24),
    *(
        one_op(f"Reduce{name}", IMAGE, [1, -1])
        for name in ["Min", "L1", "L2", "SumSquare", "LogSumExp"]
    ),
    one_op("ReduceLogSum", IMAGE, [1]),
    one_op("ScatterND", IMAGE, [[1], [1]], weights(*IMAGE), reduction="add"),
    one_op("ReduceProd", IMAGE, axes=[2], keepdims=0, opset=11),
    one_op("CumSum", IMAGE, 1, exclusive=1, reverse=1),
    one_op("LpNormalization", IMAGE, axis=1),
    one_op("MeanVarianceNormalization", IMAGE, opset=9),
    one_op("GroupNormalization", IMAGE, weights(6), weights(6), num_groups=2),
    one_op("RMSNormalization", IMAGE, weights(4), axis=-2, opset=23),
    one_op("LpPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], p=3, ceil_mode=1),
    one_op("GlobalLpPool", IMAGE),
    one_op("Trilu", IMAGE),
    one_op("GatherND", IMAGE, [[[1, -1]], [[5, 0]]], batch_dims=1),
    with_inputs("Mean", (2, 1), (3,), (2, 3)),
    with_inputs("Einsum", (3, 4), (4, 5), (5, 3), constants=[1], equation="ab,bc,ca->a"),
    with_inputs("Attention", *ATTENTION, (3, 5), softcap=2.0),
    with_inputs("RotaryEmbedding", (1, 2, 3, 4), (1, 3, 2), (1, 3, 2), constants=[1, 2]),
    with_inputs("SimplifiedLayerNormalization", TOKENS, (8,), constants=[1], opset=17),
    fused("SkipLayerNormalization", TOKENS, TOKENS, *[(8,)] * 3, outputs=["y", "", "", "sum"]),
    fused("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, (8,), (8,), constants=[2]),
    *(fused(name, TOKENS, (8,), constants=[1]) for name in ("BiasGelu", "FastGelu")),
    *(fused(name, TOKENS) for name in ("Gelu", "QuickGelu")),
    fused("FusedMatMul", TOKENS, (1, 5, 8), transB=1, alpha=0.5),
]


MODELS = {model.graph.node[0].op_type: model for model in _MODELS}

_DOMAINS = {
    **dict.fromkeys(["Tan", "Asin", "Acos", "Atanh", "Log1p"], lambda x: np.tanh(x / 2)),
    **dict.fromkeys(["Acosh", "ReduceLogSum"], lambda x: abs(x) + 1),
}


def inputs_for(model, seed=0):
    into_domain = _DOMAINS.get(model.graph.node[0].op_type, lambda x: x)
    return {name: into_domain(x) for name, x in random_inputs(model, seed).items()}


def decibels_on_integers(model, run=as_instructions):
    """Of the worst output, on an input that the calibration has not seen."""
    inputs, *samples = [inputs_for(model, seed) for seed in range(33)]
    stacks = {name: np.stack([each[name] for each in samples]) for name in inputs}
    actual = run(model, inputs, values="integer", calibration=stacks)
    return min(decibels(actual[name], each) for name, each in by_onnxruntime(model, inputs).items())
