"""Each flag that the importer or the summary advises is parsed from the message, and followed."""

import re
import shlex

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.parser import parse_model

from pimdsl import Program
from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.ir_files.reading import read_ir
from pimdsl.names import names_flag, parse_names
from tests.frontend.models import model_of, node

AWKWARD = ["a b", "a,b", '"a"', "it's", "-a", "a\\", "a=1", "a\nb", "a\0b", "é$(ls)"]

EMBEDDING = """
<ir_version: 10, opset_import: ["": 17]>
g (int64[batch, length] ids, int64[batch, length] mask) => (y)
<float[3, 2] words = {1, 2, 3, 4, 5, 6}, float[4, 2] places = {1, 0, 0, 1, 2, 0, 0, 2},
 int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}> {
    embedded = Gather (words, ids)
    shape = Shape (ids)
    length = Slice (shape, one, two)
    positions = Slice (places, zero, length)
    sum = Add (embedded, positions)
    tall = Unsqueeze (mask, two)
    weights = Cast <to = 1> (tall)
    masked = Mul (sum, weights)
    y = %s (masked)
}"""


def advised(message):
    """The words of each piece of advice, with 3 for a size that is left to the user."""
    found = re.findall(r"(?:use|give|with) (--(?:inputs|outputs|input-shape)\b.*)$", message, re.M)
    return [shlex.split(flags.replace("SIZE", "3")) for flags in found]


@pytest.fixture
def follow(pimdsl_cli, tmp_path):
    """Follows every piece of advice until `check` passes. Gives the ports of each program."""

    def follow_from(path, flags, rounds_left):
        outcome = pimdsl_cli("check", path, "--cores", "2", "-o", tmp_path / "program", *flags)
        if outcome.status == 0:
            assert "\nok: " in outcome.out and "against onnxruntime" in outcome.out
            image = Program.load(tmp_path / "program").image
            return [tuple([port.name for port in side] for side in (image.inputs, image.outputs))]
        assert rounds_left and advised(outcome.err), outcome.err
        return [
            ports
            for more in advised(outcome.err)
            for ports in follow_from(path, [*flags, *more], rounds_left - 1)
        ]

    def start(model, *flags, rounds=1):
        onnx.save(model, tmp_path / "net.onnx")
        return follow_from(tmp_path / "net.onnx", flags, rounds)

    return start


def chain(*op_types, names="xabcdefg", shape=(1, 4)):
    nodes = [node(op, [names[n]], [names[n + 1]], f"node{n}") for n, op in enumerate(op_types)]
    return model_of(nodes, {names[0]: shape})


@pytest.mark.parametrize(
    ("model", "ports"),
    [
        (chain("Relu", "Neg", "Det"), [(["x"], ["b"])]),
        (chain("EyeLike", "EyeLike", "Neg"), [(["b"], ["c"])]),
        (chain("Neg", "EyeLike", "Neg"), [(["x"], ["a"]), (["b"], ["c"])]),
        (chain("EyeLike", "Neg", "Abs", "EyeLike"), [(["a"], ["c"])]),
    ],
    ids=["head", "start", "middle", "both-ends"],
)
def test_unsupported_nodes(follow, model, ports):
    assert follow(model) == ports


def test_a_fault_that_shows_only_after_the_first_cut(follow):
    model = chain("EyeLike", "Neg")
    model.graph.node.append(node("Cast", ["b"], ["tiny"], to=onnx.TensorProto.FLOAT8E4M3FN))
    model.graph.output.add(name="tiny")
    assert follow(model) == [(["a"], ["b"])]


def test_advice_builds_on_the_users_own_cut(follow):
    model = chain("EyeLike", "Neg", "EyeLike", "Abs")
    assert follow(model, "--inputs", "a") == [(["a"], ["b"]), (["c"], ["d"])]


def test_nothing_is_advised_where_no_cut_helps(pimdsl_cli, tmp_path):
    onnx.save(chain("EyeLike"), tmp_path / "net.onnx")
    message = pimdsl_cli("check", tmp_path / "net.onnx").err
    assert "No cut" in message and "--" not in message


def test_token_ids_whose_shape_is_read(follow):
    assert follow(parse_model(EMBEDDING % "Neg")) == [(["ids", "mask"], ["y"])]


def test_a_cuts_shape_gives_that_of_the_token_ids(follow):
    flags = ["--inputs", "embedded,weights"]
    assert follow(parse_model(EMBEDDING % "Neg"), *flags) == [(["embedded", "weights"], ["y"])]


def test_a_node_is_taken_for_a_tensor(follow):
    assert follow(chain("Neg", "Abs", "EyeLike"), "--outputs", "a,node1") == [(["x"], ["a", "b"])]


def test_a_cut_inside_a_function(follow):
    model = parse_model("""
        <ir_version: 10, opset_import: ["": 17, "l": 1]>
        g (float[4] x) => (y) { y = l.F (x) }
        <domain: "l", opset_import: ["": 17]>
        F <a: float = 0.5> (i) => (o) { t = LeakyRelu <alpha: float = @a> (i) o = EyeLike (t) }""")
    assert follow(model) == [(["x"], ["t__1"])]


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names(follow, name):
    x, a, b = name, name * 2, name * 3
    model = chain("Neg", "EyeLike", "Neg", names=[x, a, b, "y"], shape=(1, "length"))
    assert follow(model, rounds=2) == [([x], [a]), ([b], ["y"])]


@given(st.lists(st.text("a,\"\\ -'\n\0", min_size=1), min_size=1))
def test_any_names_come_back_from_their_flag(names):
    text = shlex.split(names_flag("--outputs", names))[-1].removeprefix("--outputs=")
    assert parse_names(text) == names


def with_softmax_in_a_branch():
    return parse_model("""
        <ir_version: 10, opset_import: ["": 17]>
        g (float[1, 4] x) => (y) <bool c = {1}> {
            a = Neg (x)
            y = If (c) <then_branch = t () => (t) { t = Softmax (a) },
                        else_branch = e () => (e) { e = Neg (a) }>
        }""")


def with_twin_softmaxes():
    nodes = [node("Neg", ["x"], ["a"]), *(node("Softmax", ["a"], [name]) for name in "yz")]
    return model_of(nodes, {"x": [1, 4]}, outputs="yz")


def with_an_input_for_the_softmax():
    nodes = [node("Neg", ["x"], ["a"]), node("Softmax", ["z"], ["b"]), node("Add", "ab", "y")]
    return model_of(nodes, {"x": [1, 4], "z": [1, 4]})


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (chain("Neg", "Softmax", names=["x", '-it\'s, "a"\n', "y"]), []),
        (with_softmax_in_a_branch(), []),
        (with_twin_softmaxes(), []),
        (with_an_input_for_the_softmax(), ["--inputs", "z"]),
    ],
    ids=["name", "branch", "twins", "given-cut"],
)
def test_the_summarys_cut_avoids_extensions(pimdsl_cli, tmp_path, model, flags):
    onnx.save(model, tmp_path / "net.onnx")
    command = ["compile", tmp_path / "net.onnx", "-o", tmp_path / "out", "--cores", "2", *flags]
    [advice] = advised(pimdsl_cli(*command).out)
    assert pimdsl_cli(*command, *advice).status == 0
    assert not Program.load(tmp_path / "out").image.extensions


def test_minilm(pimdsl_cli, tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    path = hub.try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    if not isinstance(path, str):
        pytest.skip("needs the model that `python -m benchmarks.onnx_coverage minilm` downloads")
    command = ["compile", path, "--emit", "onnx", "-o", tmp_path / "net.mlir"]
    command += advised(pimdsl_cli(*command).err)[-1]
    assert pimdsl_cli(*command).status == 0
    inputs, _ = ports_of(entry_function(read_ir(tmp_path / "net.mlir")))
    assert [port.dtype for port in inputs] == ["int64"] * 3 and len({x.shape for x in inputs}) == 1
