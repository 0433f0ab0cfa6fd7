"""Whatever is wrong with a model, the answer is a short `PimError`."""

import itertools
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx, load_model
from tests.frontend.models import model_of, node, one_op, plans_of
from tests.frontend.random_models import random_model

GOOD = one_op("Mul", [2], [2.0, 3.0])
HUGE = 1 << 20


def refusal(model, **options):
    with pytest.raises(PimError) as caught:
        import_onnx(model, **options)
    assert len(str(caught.value).splitlines()) < 10
    return str(caught.value)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (GOOD.SerializeToString()[:-9], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (b"PK\x03\x04....", "zip archive"),
        (b"<!DOCTYPE html>", "HTML"),
        (b'{"layers": []}', "not an ONNX model"),
    ],
)
def test_files_that_hold_no_model(tmp_path, contents, cause):
    (path := tmp_path / "net.onnx").write_bytes(contents)
    assert cause in refusal(path) and "net.onnx" in refusal(path)


def test_paths_that_are_no_files(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "directory" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent.bin"}, "'absent.bin' of tensor 'c0' is missing"),
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "inside.bin", "length": "16"}, "truncated"),
        ({"location": "inside.bin", "length": "4"}, "damaged"),
        ({"location": "inside.bin", "offset": "first"}, "impossible"),
    ],
)
def test_bad_external_data(tmp_path, entries, cause):
    (folder := tmp_path / "model").mkdir()
    for path in (tmp_path / "outside.bin", folder / "inside.bin"):
        path.write_bytes(bytes(8))
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    model = onnx.load_from_string(GOOD.SerializeToString())
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    assert cause in refusal(folder / "net.onnx")
    assert "by its path" in refusal(model)


def graph(*nodes, **options):
    return model_of(nodes, {"x": [2]}, **options)


def calling_itself():
    call = node("Again", ["x"], ["y"], domain="mine")
    model = graph(call)
    model.functions.append(helper.make_function("mine", "Again", ["x"], ["y"], [call], []))
    return model


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (graph(node("Add", ["x", "y"], ["a"], "p"), node("Relu", ["a"], ["y"])), "cycle through"),
        (graph(node("Add", ["x", "ghost"], ["y"])), "nothing produces the tensor 'ghost'"),
        (graph(node("Relu", ["x"], ["y"]), node("Neg", ["x"], ["y"])), "2 nodes produce"),
        (graph(node("Relu", ["x"], ["x"])), "already given"),
        (
            graph(node("Cast", ["x"], ["y"], to=1), dtype=TensorProto.STRING),
            "input 'x' holds object",
        ),
        (one_op("Add", [2], [1.0, 2.0, 3.0]), "cannot broadcast [2] and [3] (node 'only')"),
        (one_op("Conv", [1, 2, 3], [[[1.0]]]), "2 input channels do not suit"),
        (one_op("Reshape", [2, 3], [4, -1]), "cannot reshape"),
        (one_op("Softmax", [2], axis=1), "no axis 1"),
        (one_op("Softmax", [2], axis="last"), "must be of type INT"),
        (one_op("Relu", [2], opset=6), "opset 6"),
        (one_op("Relu", [2], opset=999), "update the onnx package"),
        (one_op("Relu", [HUGE, HUGE]), "the limit is"),
        (one_op("Relu", [1] * 40), "the limit is"),
        (one_op("Tile", [2, 2], [HUGE, HUGE]), "the limit is"),
        (graph(node("ConstantOfShape", ["s"], ["y"]), constants={"s": [HUGE] * 2}), "the limit is"),
        (graph(node("Range", [*"aba"], ["y"]), constants={"a": 1, "b": HUGE**2}), "the limit is"),
        (calling_itself(), "'Again' calls itself"),
    ],
)
def test_invalid_graphs_and_limits(model, cause):
    assert cause in refusal(model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outputs": ["yy"]}, "no tensor 'yy'; the nearest are 'y'"),
        ({"inputs": ["y"], "outputs": ["x"]}, "do not depend on 'y'"),
        ({"inputs": ["x", "x"]}, "twice"),
        ({"outputs": "xy"}, "a list of names"),
        ({"input_shapes": {"x": "1x2"}}, "has the form"),
        ({"input_shapes": {"x": (2.5,)}}, "has the form"),
        ({"input_shapes": (2,)}, "has the form"),
        ({"input_shapes": {"y": (2,)}}, "no input 'y'"),
        ({"input_shapes": {"x": (1, 2)}}, "has 1 axes, not 2"),
    ],
)
def test_bad_options(options, cause):
    assert cause in refusal(GOOD, **options)


def test_a_graph_is_no_model():
    assert "not GraphProto" in refusal(GOOD.graph)


def test_all_that_is_unsupported_comes_in_one_message():
    model = graph(
        node("EyeLike", ["x"], ["a"], "first"),
        node("EyeLike", ["a"], ["b"], "second"),
        node("Shape", ["b"], ["shape"]),
        node("Sign", ["shape"], ["folded"]),
        node("Pad", ["b", "folded"], ["c"], "padder", mode="mirror"),
        node("Conv", ["c", "x"], ["d"], "conv"),
        node("Relu", ["d"], ["e"], "relu", leak=1),
        node("Magic", ["e"], ["y"], domain="com.example"),
    )
    assert refusal(model).splitlines()[1:-1] == [
        "  EyeLike: this op is not supported (nodes 'first', 'second')",
        "  Pad: mode='mirror' is not supported (node 'padder')",
        "  Conv: the input W must be constant (node 'conv')",
        "  Relu: unknown attribute 'leak' (node 'relu')",
        "  com.example.Magic: this op is not supported (node 'Magic_7')",
    ]


def mutants(seed, count):
    """Copies of a random model with a byte changed, or with one attribute or operand replaced."""
    rng, data = np.random.default_rng(seed), random_model(seed).SerializeToString()
    for _ in range(count):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] = rng.choice([0, 1, 2, 7, 127, 255, rng.integers(256)])
        yield bytes(damaged)
        model = onnx.load_from_string(data)
        victim = model.graph.node[rng.integers(len(model.graph.node))]
        number = int(rng.choice([0, -1, 5, -9, HUGE**2, -(1 << 63)]))
        if victim.attribute and rng.integers(2):
            attribute = victim.attribute[rng.integers(len(victim.attribute))]
            attribute.i, attribute.f, attribute.ints[-1:] = number, number, [number]
        else:
            odd = np.full(rng.integers(0, 4, rng.integers(3)), number, rng.choice(["i8", "f4"]))
            model.graph.initializer.append(onnx.numpy_helper.from_array(odd, "odd"))
            victim.input[rng.integers(len(victim.input))] = "odd"
        yield model


@pytest.mark.parametrize("seed", range(15))
def test_mutated_models_give_only_clean_errors(seed):
    refusals = 0
    for mutant, step in itertools.product(mutants(seed, 10), (load_model, plans_of)):
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", PimNote)
            try:
                step(mutant)
            except PimError:
                refusals += 1
    assert refusals
