"""Each op's example from its docstring, against what it should give."""

import math

import numpy as np
import pytest
from xdsl.dialects.builtin import IndexType
from xdsl.interpreter import Interpreter

from pimdsl import interpreters
from pimdsl.interpreters.onnx import OnnxFunctions
from pimdsl.ir.shapes import shape_of
from tests.dialects.examples import OPS, example_of, parse

INDEX = 2


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def conv(x, w, b):
    padded = np.pad(x[0], [(0, 0), (1, 1), (1, 1)])
    taps = [(w[:, :, i, j], padded[:, i : i + 8, j : j + 8]) for i, j in np.ndindex(3, 3)]
    return (sum(np.einsum("oc,chw->ohw", *tap) for tap in taps) + b[:, None, None])[None]


VECTOR_WORK = {
    ("vmm", "vmm"): lambda a, b: a @ b,
    ("vadd", "vvadd"): lambda a, b: a + b,
    ("vsub", "vvsub"): lambda a, b: a - b,
    ("vmul", "vvmul"): lambda a, b: a * b,
    ("vmax", "vvmax"): lambda a, b: np.where(a > b, a, b),
    ("relu", "vrelu"): lambda a: a * (a > 0),
    ("tanh", "vtanh"): np.tanh,
    ("sigmoid", "vsigm"): lambda a: (1 + np.tanh(a / 2)) / 2,
    ("exp", "vexp"): np.exp,
    ("log", "vlog"): np.log,
    ("recip", "vrecip"): lambda a: 1 / a,
    ("sqrt", "vsqrt"): lambda a: a**0.5,
    ("erf", "verf"): lambda a: [math.erf(x) for x in a],
    ("sin", "vsin"): lambda a: [math.sin(x) for x in a],
    ("round", "vround"): lambda a: [round(x) for x in a],
    ("sign", "vsign"): lambda a: [int(x > 0) - int(x < 0) for x in a],
    ("softmax", "vsoftmax"): softmax,
    ("at_most", "vrsu"): lambda a: a.clip(max=6),
    ("at_least", "vrsl"): lambda a: a.clip(min=-1),
    ("vvdmul", "vvdmul"): lambda a, b: [sum(a * b)],
    ("vavg", "vavg"): lambda a: [sum(a) / 8],
    ("broadcast", "broadcast"): lambda a: a.repeat(8, 1),
    ("transpose", "transpose"): lambda a: a.T,
    ("concat", "concat"): lambda a, b: [*a, *b],
}
EXPECTED = {
    **{f"spat.{name}": function for (name, _), function in VECTOR_WORK.items()},
    **{f"pim.{name}": lambda *a, f=f: f(*a[:-1]) for (_, name), f in VECTOR_WORK.items()},
    "pim.zero": lambda d: 0 * d,
    "pim.memcp": lambda i, a, d: [*d[:2], *a[2:4], *d[4:]],
    "pim.vmv": lambda i, a, d: [*d[:2], a[2], a[4], *d[4:]],
    "spat.extract_rows": lambda a: a[2:],
    "spat.blueprint": lambda a, b: np.hstack([a, b[:, 2:]]),
    "spat.graph_compute": lambda a: np.full(4, a.sum() / 2),
    "spat.graph_compute_batch": lambda a: a * (a > 0),
    "spat.scheduled_compute_batch": lambda a: a * (a > 0),
    "spat.block_yield": lambda a: np.tanh(a * (a > 0)),
    "spat.deferred_communication": lambda a: a,
    "spat.conv2d_plan": conv,
    "spat.pool_plan": lambda x: x.reshape(1, 3, 4, 2, 4, 2).max((3, 5)),
    "spat.gemm_plan": lambda x, w, b: x @ w + b,
    "spat.matmul_plan": lambda x, y: np.einsum("bik,bjk->bij", x, y),
    "spat.relu_plan": lambda x: x * (x > 0),
    "spat.add_plan": lambda x, y: x + y,
    "spat.bias_add_plan": lambda x, b: x + b[:, None, None],
    "spat.elementwise_plan": lambda x, y: x * y,
    "spat.reduce_plan": lambda x: x.sum((2, 3), keepdims=True) / 64,
    "spat.softmax_plan": softmax,
    "spat.materialize_layout": lambda x: x,
    "spat.transpose_plan": lambda x: x.T,
    "spat.reshape_plan": lambda x: [x.ravel()],
    "spat.concat_plan": lambda x, y: np.hstack([x, y]),
    "spat.gather_plan": lambda x: x[[2, 0, 0]],
    "spat.pad_plan": lambda x: [[0.5, *row, 0.5, 0.5] for row in x],
}


def stock_interpreter(module):
    interpreter = Interpreter(module)
    for name in interpreters.__all__:
        if name.endswith("Functions"):
            interpreter.register_implementations(getattr(interpreters, name)())
    return interpreter


@pytest.mark.parametrize("name", EXPECTED)
def test_example_in_xdsls_own_interpreter(name):
    module, rng = parse(example_of(name)), np.random.default_rng(0)
    block = module.body.block.first_op.body.block
    block.last_op.operands = block.last_op.prev_op.results[-1:]
    arguments = [
        INDEX if each == IndexType() else 5 * rng.standard_normal(shape_of(each), "f4")
        for each in block.arg_types
    ]
    with np.errstate(invalid="ignore"):
        expected = np.asarray(EXPECTED[name](*arguments), "f4")
        (result,) = stock_interpreter(module).call_op("example", tuple(arguments))
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, strict=True)


def test_every_op_has_an_implementation():
    classes = interpreters.SpatialFunctions, interpreters.PimFunctions, OnnxFunctions
    ops = [op for each in (*classes, interpreters.CollectiveFunctions) for op, _ in each._impls()]
    assert {op.name for op in ops if op.dialect_name() != "shard"} == set(OPS)
