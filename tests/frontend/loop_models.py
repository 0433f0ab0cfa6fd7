"""ONNX models with recurrent layers, Loop and Scan."""

import numpy as np
from onnx import TensorProto, helper

from tests.frontend.models import model_of, node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def weights(*shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape) / np.sqrt(shape[-1])
    return values.astype(np.float32)


def recurrent(kind, steps=4, batch=2, width=3, size=5, *, given="B", lengths=None, **attributes):
    """`given` names the optional inputs: B, P, and the initial states h and c."""
    directions, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * size
    order = -1 if attributes.get("layout") else 1
    state = [*[directions, batch][::order], size]
    inputs = {"x": [*[steps, batch][::order], width]} | {n: state for n in "hc" if n in given}
    constants = {
        "W": weights(directions, rows, width),
        "R": weights(directions, rows, size, seed=1),
        "B": 3 * weights(directions, 2 * rows),
        "P": 3 * weights(directions, 3 * size),
        "L": np.array(lengths or [], np.int32),
    }
    present = "xWR" + given + "L" * bool(lengths)
    names = [name * (name in present) for name in ("xWRBLhcP" if kind == "LSTM" else "xWRBLh")]
    outputs = ["y", "y_h", "y_c"][: 2 + (kind == "LSTM")]
    layer = node(kind, names, outputs, name="rnn", hidden_size=size, **attributes)
    return model_of([layer], inputs, {n: each for n, each in constants.items() if n in present})


def body(nodes, inputs, outputs):
    """`i`, `j` and `n` are int64, and names that begin with `go` are booleans."""

    def info(name):
        kind = TensorProto.INT64 if name in ("i", "j", "n") else TensorProto.FLOAT
        is_flag = name.startswith("go")
        shape = [] if is_flag or kind == TensorProto.INT64 else None
        return helper.make_tensor_value_info(name, TensorProto.BOOL if is_flag else kind, shape)

    outputs = list(map(helper.make_empty_tensor_value_info, outputs))
    return helper.make_graph(nodes, "body", list(map(info, inputs.split())), outputs)


def loop(nodes, outputs=("next",), *, steps=4, constants=None, inputs=None):
    """The body carries `h`, which starts as `x`. It may read `xs`, and the matrix `w`."""
    graph = body([*nodes, node("Identity", ["go"], ["go_on"])], "i go h", ["go_on", *outputs])
    results = [f"y{place}" for place in range(len(outputs))]
    only = node("Loop", ["steps", "", "x"], results, name="loop", body=graph)
    constants = {"steps": np.array(steps), "w": weights(4, 4)} | (constants or {})
    return model_of([only], {"x": [2, 4], "xs": [9, 2, 4]} | (inputs or {}), constants)


def _dense(source="h", result="next"):
    return [
        node("MatMul", [source, "w"], [f"{result}_sums"]),
        node("Tanh", [f"{result}_sums"], [result]),
    ]


def _adding(*nodes):
    """These make `term`, which joins the state."""
    return [*nodes, node("Add", ["h", "term"], ["sum"]), *_dense("sum")]


def _while_below():
    """As PyTorch writes `while n < 3`: no trip count, and a counter among the states."""
    nodes = [
        *_dense(),
        node("Add", ["n", "one"], ["more"]),
        node("Less", ["more", "end"], ["go_on"]),
    ]
    graph = body(nodes, "i go h n", ["go_on", "next", "more", "more"])
    only = node("Loop", ["", "true", "x", "zero"], ["y", "count", "counts"], body=graph)
    numbers = {name: np.array(n) for name, n in {"zero": 0, "one": 1, "end": 3}.items()}
    return model_of([only], {"x": [2, 4]}, numbers | {"true": np.array(True), "w": weights(4, 4)})


def _swapping():
    graph = body(
        [node("Identity", ["go"], ["go_on"]), node("Identity", ["b"], ["was_b"]), *_dense("a")],
        "i go a b",
        ["go_on", "was_b", "next"],
    )
    only = node("Loop", ["steps", "", "x", "ones"], ["y", "z"], body=graph)
    constants = {"steps": np.array(5), "w": weights(4, 4), "ones": np.ones((2, 4), np.float32)}
    return model_of([only], {"x": [2, 4]}, constants)


def _nested():
    inner_nodes = [
        node("Identity", ["go_inner"], ["go_again"]),
        node("Add", ["g", "row"], ["sum"]),
        *_dense("sum", "g_next"),
    ]
    inner = body(inner_nodes, "j go_inner g", ["go_again", "g_next", "sum"])
    nodes = [
        node("Gather", ["xs", "i"], ["row"]),
        node("Loop", ["three", "", "h"], ["next", "sums"], body=inner),
    ]
    return loop(nodes, ["next", "sums"], constants={"three": np.array(3)})


def _scan(**attributes):
    nodes = [node("Mul", ["a", "b"], ["term"]), *_adding(), node("Neg", ["next"], ["out"])]
    graph = body(nodes, "h a b", ["next", "out"])
    only = node("Scan", ["x", "xs", "c"], ["y", "ys"], body=graph, num_scan_inputs=2, **attributes)
    shape = [2, 5, 4] if "scan_input_axes" in attributes else [5, 2, 4]
    return model_of([only], {"x": [2, 4], "xs": shape}, {"w": weights(4, 4), "c": weights(5, 4)})


_ONE = {"one": np.array([1]), "zero": np.array([0])}
_RANGE = [node("Unsqueeze", ["i", "zero"], ["start"]), node("Add", ["start", "one"], ["end"])]

ROLLED = {
    "state": loop(_dense()),
    "outputs": loop(_dense(), ["next", "next_sums"]),
    "captured": loop(
        _adding(node("ReduceMean", ["xs", "zero"], ["term"], keepdims=0)), constants=_ONE
    ),
    "number": loop(_adding(node("Cast", ["i"], ["term"], to=TensorProto.FLOAT))),
    "gather": loop(
        _adding(node("Mul", ["i", "minus_two"], ["at"]), node("Gather", ["xs", "at"], ["term"])),
        constants={"minus_two": np.array(-2)},
    ),
    "slice": loop(
        _adding(
            *_RANGE,
            node("Slice", ["xs", "start", "end", "zero"], ["rows"]),
            node("Squeeze", ["rows", "zero"], ["term"]),
        ),
        constants=_ONE,
    ),
    "scalar": loop(
        [*_dense(), node("ReduceMax", ["next"], ["peak"], keepdims=0)], ["next", "peak"]
    ),
    "convolution": loop(
        [node("Conv", ["h", "k"], ["sums"], pads=[1] * 4), node("Tanh", ["sums"], ["next"])],
        ["next", "sums"],
        constants={"k": weights(3, 3, 3, 3) / 3},
        inputs={"x": [1, 3, 4, 4]},
    ),
    "while": _while_below(),
    "swap": _swapping(),
    "nested": _nested(),
    "scan": _scan(),
    "scan_turned": _scan(
        scan_input_axes=[1, 0],
        scan_input_directions=[1, 1],
        scan_output_axes=[-1],
        scan_output_directions=[1],
    ),
}

UNROLLED = {
    "the shape of 'h' changes": loop([node("Concat", ["h", "x"], ["next"], axis=0)]),
    "other weights": loop(
        [node("Gather", ["ws", "i"], ["own"]), node("MatMul", ["h", "own"], ["next"])],
        constants={"ws": weights(4, 4, 4)},
    ),
    "'loop/If_1' needs a constant": loop(
        [
            node("Less", ["i", "two"], ["is_early"]),
            node(
                "If",
                ["is_early"],
                ["next"],
                then_branch=body([node("Neg", ["h"], ["a"])], "", ["a"]),
                else_branch=body([node("Tanh", ["h"], ["b"])], "", ["b"]),
            ),
        ],
        constants={"two": np.array(2)},
    ),
    "unlike parts of 'xs'": loop(
        _adding(
            *_RANGE,
            node("Slice", ["xs", "zero", "end", "zero"], ["rows"]),
            node("ReduceSum", ["rows", "zero"], ["term"], keepdims=0),
        ),
        constants=_ONE,
    ),
}
"""By the reason that the note gives."""
