"""The scopes of branches, and local functions."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper
from onnx.parser import parse_model

from pimdsl import backend
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx, load_model
from pimdsl.interpreters import interpret
from tests.frontend.models import as_imported, assert_close, by_onnxruntime, node, random_inputs
from tests.frontend.random_scopes import Nest, evaluate, reference, vector

X = {"x": np.array([-2, -1, 1, 2], np.float32)}


def text_model(body, *functions, opset=17):
    """From `x` to `y`. The functions are in the domain `l`."""
    imports = '<domain: "l", opset_import: ["": %d, "l": 1]>' % opset  # noqa: UP031
    return parse_model(
        '<ir_version: 10, opset_import: ["": 17, "l": 1]>'
        "g (float[4] x) => (float[4] y) <bool yes = {1}, float w = {2}>"
        f"{{ {body} }} {' '.join(imports + each for each in functions)}"
    )


def taken(branch):
    return (
        f"If (yes) <then_branch = {branch}, "
        "else_branch = e () => (float[4] e) { e = Bernoulli (x) }>"
    )


LEAKY = "F <a: float = 0.5> (i) => (o) { o = LeakyRelu <alpha: float = @a> (i) }"


@pytest.mark.parametrize("hides", [False, True])
def test_random_nests_with_clashing_names(hides):
    by_runtime = 0
    for seed in range(20):
        model = Nest(seed, hides).model()
        inputs = random_inputs(model, seed)
        actual = as_imported(model, inputs)
        assert model == Nest(seed, hides).model()
        assert_close(actual, evaluate(model, inputs["x"]))
        try:
            expected = by_onnxruntime(model, inputs)
        except Exception:  # It refuses some of the names that clash.
            continue
        assert_close(actual, expected)
        by_runtime += 1
    assert hides or by_runtime >= 12


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (
            text_model(
                f"a = {taken('t () => (float[4] t) { t = Relu (x) }')}"
                f"b = {taken('t () => (float[4] t) { t = Neg (x) }')} y = Add (a, b)"
            ),
            [2, 1, 0, 0],
        ),
        (
            text_model(
                f"a = {taken('t () => (float[4] t) <float w = {5}> { t = Mul (x, w) }')}"
                "y = Add (a, w)"
            ),
            [-8, -3, 7, 12],
        ),
        (text_model(f"y = {taken('t () => (float[4] x) {}')}"), [-2, -1, 1, 2]),
        (
            text_model(
                f"y = {taken('t () => (y) { y = Neg (u) u = Relu (x) dead = Bernoulli (x) }')}"
            ),
            [0, 0, -1, -2],
        ),
        (text_model("y = l.F (x)", LEAKY), [-1, -0.5, 1, 2]),
        (text_model("y = l.F <a = 2.0> (x)", LEAKY), [-4, -2, 1, 2]),
        (
            text_model("y = l.G (x)", LEAKY, "G <b> (i) => (o) { o = l.F <a: float = @b> (i) }"),
            [-1, -0.5, 1, 2],
        ),
        (
            text_model('y = l.F (x, "", w)', "F (i, a, b) => (o) { o = Clip (i, a, b) }"),
            [-2, -1, 1, 2],
        ),
        (
            text_model(
                "a, b, c = l.F (x) y = Sum (a, b, c)", "F (i) => (i, o, o) { o = Relu (i) }"
            ),
            [-2, -1, 3, 6],
        ),
    ],
    ids=[
        "siblings",
        "hidden",
        "outer-result",
        "unsorted",
        "default",
        "given",
        "nested",
        "absent-input",
        "returned",
    ],
)
def test_values(model, y):
    assert as_imported(model, X)["y"].tolist() == y


def test_a_graph_that_is_passed_to_a_function_keeps_its_callers_names():
    model = text_model("t = Relu (x) y = l.F (x, yes)", "F <g> (x, c) => (o) { t = Neg (x) }")
    choice = node("If", ["c"], ["o"])
    for name in ("then_branch", "else_branch"):
        choice.attribute.append(reference(name, "g", AttributeProto.GRAPH))
    model.functions[0].node.append(choice)
    passed = helper.make_graph([node("Add", ["t", "t"], ["u"])], "passed", [], [vector("u")])
    model.graph.node[1].attribute.append(helper.make_attribute("g", passed))
    assert as_imported(model, X)["y"].tolist() == [0, 0, 2, 4]


def test_a_function_has_the_meaning_of_its_own_opset():
    function = """F (i) => (o) {
        tall = Unsqueeze <axes = [1]> (i)
        soft = Softmax <axis = 0> (tall)
        flat = ReduceSum <axes = [1], keepdims = 0> (soft)
        o = Clip <max = 0.5> (flat)
    }"""
    model = text_model("a = l.F (x) y = Clip (a, , w)", function, opset=9)
    expected = {"y": np.minimum(np.exp(X["x"]) / np.exp(X["x"]).sum(), 0.5)}
    with pytest.warns(PimNote, match="is read in its function's opset 9"):
        assert_close(as_imported(model, X), expected)
        assert_close(as_imported(load_model(model), X), expected)
        assert interpret(import_onnx(model, inputs=["a"]), {"a": X["x"]})["y"].shape == (4,)


def test_external_data_in_functions_branches_and_defaults(tmp_path):
    (tmp_path / "net.data").write_bytes(np.arange(1, 5, dtype=np.float32).tobytes())
    stored = numpy_helper.from_array(np.zeros(4, np.float32), "k")
    onnx.external_data_helper.set_external_data(stored, "net.data")
    stored.ClearField("raw_data")
    function = f"""F (x, yes) => (o) {{
        plain = Constant <value = float {{0}}> ()
        default = Constant <value: tensor = @v> ()
        inner = {taken("t () => (float[4] t) { t = Identity (k) }")}
        o = Sum (x, plain, default, inner)
    }}"""
    model = text_model("y = l.F (x, yes)", function)
    model.functions[0].attribute_proto.append(helper.make_attribute("v", stored))
    plain, _, choice, _ = model.functions[0].node
    plain.attribute[0].t.CopyFrom(stored)
    choice.attribute[0].g.initializer.append(stored)
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    assert as_imported(tmp_path / "net.onnx", X)["y"].tolist() == [1, 5, 10, 14]


def test_the_backend_finds_what_must_be_constant_inside_them():
    model = parse_model("""
        <ir_version: 10, opset_import: ["": 17, "l": 1]>
        g (float[4] x, int64[2] shape, bool c) => (float[2, 2] y) { y = l.F (x, shape, c) }
        <domain: "l", opset_import: ["": 17]>
        F (x, s, c) => (o) {
            o = If (c) <then_branch = t () => (t) { t = Reshape (x, s) },
                        else_branch = e () => (e) { e = Neg (x) }>
        }""")
    (y,) = backend.prepare(model, cores=1).run([X["x"], np.array([2, 2]), np.array(True)])
    assert y.tolist() == [[-2, -1], [1, 2]]


def chain_of_calls(length, calls_each):
    body = "o = l.F{0} (i)" if calls_each == 1 else "t = l.F{0} (i) o = l.F{0} (t)"
    functions = [f"F{n} (i) => (o) {{ {body.format(n + 1)} }}" for n in range(length)]
    return text_model("y = l.F0 (x)", *functions, f"F{length} (i) => (o) {{ o = Neg (i) }}")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (text_model("y = l.F (x)", "F (i) => (o) { o = Mul (i, w) }"), "'w' in function 'F'"),
        (text_model(f"a = {taken('t () => (t) { t = Relu (x) }')} y = Add (a, t)"), "tensor 't'"),
        (text_model("y = l.F <b = 1.0> (x)", LEAKY), "attribute 'b', which its function 'F' lacks"),
        (text_model("y = l.F (x, x)", LEAKY), "has 2 inputs"),
        (text_model("y = l.F (x)", LEAKY, LEAKY.replace("0.5", "0.1")), "two different functions"),
        (text_model("y = l.F (x)", LEAKY, opset=6), "function 'F' has opset 6"),
        (chain_of_calls(400, 1), "nest past the limit"),
        (chain_of_calls(40, 2), "expands past the limit"),
    ],
)
def test_refusals(model, cause, monkeypatch):
    monkeypatch.setattr("pimdsl.frontend.scopes.MOST_NODES", 1000)
    with pytest.raises(PimError, match=cause):
        import_onnx(model)
