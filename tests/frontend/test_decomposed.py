"""Ops that are read as others: at the ends of their ranges, on random shapes, and on integers."""

import numpy as np
import pytest
from onnx import TensorProto

import pimdsl
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.module import entry_function
from pimdsl.errors import PimError
from pimdsl.frontend import import_onnx
from pimdsl.interpreters import interpret
from pimdsl.ir.diagnostics import LAYER
from tests.frontend.decomposed_cases import (
    ATTENTION,
    IMAGE,
    MODELS,
    TOKENS,
    decibels_on_integers,
    inputs_for,
    weights,
    with_inputs,
)
from tests.frontend.models import (
    as_imported,
    as_instructions,
    as_plans,
    assert_close,
    assert_matches,
    by_onnxruntime,
    model_of,
    node,
    one_op,
    plans_of,
    random_inputs,
)

INF = np.inf
SIZES = np.array([0, 1e-30, 1e-8, 1e-3, 0.3, 0.999, 1, 1.001, np.pi / 2, 7, 89, 4096, 1e30, INF])
EXTREMES = np.float32([*-SIZES, *SIZES])

TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
CURVES = {
    **{name.capitalize(): getattr(np, name) for name in [*TRIGONOMETRIC, "expm1", "log1p"]},
    **{f"A{name}": getattr(np, f"arc{name}") for name in TRIGONOMETRIC},
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.050701 * np.where(x < 0, 1.673263 * np.expm1(x), x),
}


@pytest.mark.parametrize("op_type", CURVES)
def test_a_curve_has_float32s_precision_everywhere(op_type):
    actual = as_plans(one_op(op_type, EXTREMES.shape, opset=29), {"x": EXTREMES})["y"]
    with np.errstate(all="ignore"):
        expected = CURVES[op_type](EXTREMES.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(actual, expected, 1e-5, 3e-7 if op_type == "Cos" else 1e-37)


def test_log_sum_exp_neither_overflows_nor_minds_infinities():
    x = np.float32([[1e4, 1e4], [-INF, -INF], [INF, 0], [-INF, -200]])
    result = as_plans(one_op("ReduceLogSumExp", x.shape, [1], keepdims=0), {"x": x})
    np.testing.assert_allclose(result["y"], [1e4 + np.log(2), -INF, INF, -200])


@pytest.mark.parametrize(("upper", "k"), [(1, 0), (0, -1), (1, 9), (0, 2**62)])
def test_trilu_leaves_no_infinity_behind(upper, k):
    x = np.resize(np.float32([INF, -INF, np.nan, 1, 2]), (2, 3, 4))
    expected = (np.triu if upper else np.tril)(x, min(k, 9))
    result = as_instructions(one_op("Trilu", x.shape, k, upper=upper), {"x": x})
    np.testing.assert_array_equal(result["y"], expected)


def random_equation(random):
    sizes = dict(zip("abcdE", random.integers(1, 4, 5).tolist(), strict=True))
    batch, subscripts, shapes = random.integers(1, 4, 2).tolist(), [], []
    for _ in range(random.integers(1, 5)):
        letters = random.choice(list(sizes), random.integers(4)).tolist()
        dots = [size if random.random() < 0.7 else 1 for size in batch[random.integers(4) :]]
        place = random.integers(len(letters) + 1)
        subscripts.append("".join([*letters[:place], "..." * bool(dots), *letters[place:]]))
        shape = [sizes[letter] for letter in letters]
        shapes.append([*shape[:place], *dots, *shape[place:]])
    used = random.permutation(sorted(set("".join(subscripts)) - {"."}))
    result = "".join(used[: random.integers(len(used) + 1)]) + "..."
    return ",".join(subscripts) + f"->{result}" * (random.random() < 0.7), shapes


@pytest.mark.parametrize("seed", range(30))
def test_einsum_agrees_with_numpy(seed):
    equation, shapes = random_equation(random := np.random.default_rng(seed))
    constants = [place for place in range(1, len(shapes)) if random.random() < 0.4]
    model = with_inputs("Einsum", *shapes, constants=constants, equation=equation)
    inputs = random_inputs(model)
    operands = [inputs.get(f"x{n}", weights(*shape, seed=n)) for n, shape in enumerate(shapes)]
    assert_close(as_plans(model, inputs), {"y": np.asarray(np.einsum(equation, *operands))})


@pytest.mark.parametrize(
    ("equation", "shapes", "constants", "plan"),
    [
        ("ed,bsd->bse", [(5, 4), (2, 3, 4)], [0], spat.GemmPlanOp),
        ("shd,hde->she", [(3, 2, 4), (2, 4, 5)], [1], spat.Conv2DPlanOp),
    ],
)
def test_a_constant_operand_of_einsum_goes_on_crossbars(equation, shapes, constants, plan):
    model = with_inputs("Einsum", *shapes, constants=constants, equation=equation)
    assert any(isinstance(op, plan) for op in plans_of(model).walk())
    assert_matches(model, runs=[as_instructions])


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters_with_repeated_and_negative_indices(reduction):
    for op_type, indices, updates, attributes in [
        ("ScatterND", [[[2], [-1], [0], [2]]], (1, 4, 4), {}),
        ("ScatterND", [1, -2], (), {}),
        ("ScatterElements", [[3, -1, 0], [1, 1, 1]], (2, 3), {"axis": -1}),
    ]:
        only = node(op_type, ["x", "i", "u"], ["y"], reduction=reduction, **attributes)
        assert_matches(model_of([only], {"x": (3, 4), "u": updates}, {"i": indices}))


@pytest.mark.parametrize("dtype", [TensorProto.BOOL, TensorProto.FLOAT])
def test_attention_gives_zeros_for_a_query_that_sees_no_key(dtype):
    model = with_inputs("Attention", *ATTENTION, (3, 5), is_causal=1)
    model.graph.input[3].type.tensor_type.elem_type = dtype
    kept = np.array([[0, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0] * 5], bool)
    inputs = random_inputs(model)
    inputs["x3"] = kept if dtype == TensorProto.BOOL else np.where(kept, np.float32(0), -INF)
    expected = np.zeros((2, 4, 3, 6))
    expected[:, :, 1] = inputs["x2"][:, :, 1].repeat(2, axis=1)
    assert_close(as_plans(model, inputs), {"y": expected})


@pytest.mark.parametrize("name", MODELS)
def test_plans_agree_with_onnxruntime(name):
    assert_matches(MODELS[name], inputs_for(MODELS[name]), runs=[as_plans])


def as_quantized(model, inputs, **options):
    return interpret(pimdsl.lower(model, "plans", **options), inputs)


@pytest.mark.parametrize("name", ["Sin", "Mish", "Atan", "CumSum", "Attention"])
def test_integers_keep_the_signal(name):
    """benchmarks/onnx_coverage.py runs them all, as instructions."""
    assert decibels_on_integers(MODELS[name], as_quantized) > 30


def test_the_ops_of_a_definition_belong_to_its_node_and_keep_their_names_apart():
    nodes = [node("Softsign", ["input 0"], ["output 0"], "a"), node("Softsign", ["output 0"], "y")]
    model = model_of(nodes, {"input 0": [4]}, opset=11)
    assert_matches(model, runs=[as_imported])
    ops = list(entry_function(import_onnx(model)).body.ops)[:-1]
    assert {op.attributes[LAYER].data for op in ops} == {"a", "Softsign_1"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (with_inputs("Einsum", (2, 3), equation="i->i"), r"'i' does not suit the shape \[2, 3\]"),
        (with_inputs("Einsum", (2, 3), equation="ii"), "sizes differ for 'i'"),
        (with_inputs("Einsum", (2,), equation="i->j"), "must name its operands' axes"),
        (with_inputs("Einsum", (2,), equation="i.->i"), "cannot read the equation"),
        (one_op("GatherElements", (2,), [2]), "an axis of 2 has no index 2"),
        (one_op("GatherND", (2,), [0, 0]), "do not suit"),
        (one_op("ScatterND", (2,), [[0]], [1.0, 2.0]), r"must have the shape \[1\]"),
        (one_op("GroupNormalization", IMAGE, [1.0], [1.0], num_groups=4), "make no 4 groups"),
        (one_op("RMSNormalization", IMAGE, weights(5), opset=23), "RMSNormalization: .*'only'"),
        (with_inputs("Attention", TOKENS, TOKENS, TOKENS), "q_num_heads must be given"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(PimError, match=message):
        pimdsl.compile(model)


def test_constants_are_computed_directly():
    angles = np.arange(100, dtype=np.float32)
    model = model_of([node("Cos", ["angles"], ["y"])], {}, {"angles": angles})
    np.testing.assert_array_equal(as_imported(model, {})["y"], np.cos(angles))


def test_an_empty_past_is_no_input():
    model = with_inputs("Attention", *ATTENTION, None, (2, 2, 0, 4), (2, 2, 0, 6))
    inputs = random_inputs(model)
    with pytest.warns(pimdsl.PimNote, match="'x[45]' is empty, so it is no input"):
        actual = as_plans(model, {name: x for name, x in inputs.items() if x.size})
    assert_close(
        actual, by_onnxruntime(with_inputs("Attention", *ATTENTION), dict([*inputs.items()][:3]))
    )
