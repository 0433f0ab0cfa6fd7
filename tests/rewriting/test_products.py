"""Products of two run-time tensors on crossbars."""

import argparse
import json
import os

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.layouts import order_of
from pimdsl.interpreters import interpret
from pimdsl.ir.elements import width_of
from pimdsl.tools.commands import sweep
from pimdsl.tools.commands.sweep.grid import read_grid
from tests.frontend.models import assert_close, by_onnxruntime, model_of, node, random_inputs

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

SEEDS = range(int(os.environ.get("PIMDSL_SEEDS", 2)))
CHIP = {"cores": 2, "crossbar_size": 16, "chip_fields": {"xbar_write_latency": 10}}
"""Crossbars that pay even for the small products of a test."""


def product(left, right, permutation=None):
    """x @ z, where z may first be transposed."""
    if permutation is None:
        return model_of(
            [node("MatMul", ["x", "z"], ["y"], name="product")], {"x": left, "z": right}
        )
    nodes = [node("Transpose", ["z"], ["t"], perm=permutation), node("MatMul", ["x", "t"], ["y"])]
    return model_of(nodes, {"x": left, "z": np.take(right, np.argsort(permutation)).tolist()})


def attention(batch=1, tokens=12, heads=2, depth=8):
    """With its projections, a residual and a layer norm."""
    width, rng = heads * depth, np.random.default_rng(0)
    constants = {f"w{n}": rng.normal(size=(width, width)).astype("f") / width**0.5 for n in "qkvo"}
    constants |= {"split": [batch, tokens, heads, depth], "join": [batch, tokens, width]}
    constants |= {"gain": np.ones(width, "f")}
    nodes = []
    for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])):
        nodes += [
            node("MatMul", ["x", f"w{name}"], [f"{name}0"], name=name),
            node("Reshape", [f"{name}0", "split"], [f"{name}1"]),
            node("Transpose", [f"{name}1"], [name], perm=order),
        ]
    nodes += [
        node("MatMul", ["q", "k"], ["s"], name="scores"),
        node("Softmax", ["s"], ["p"]),
        node("MatMul", ["p", "v"], ["c"], name="mix"),
        node("Transpose", ["c"], ["c1"], perm=[0, 2, 1, 3]),
        node("Reshape", ["c1", "join"], ["c2"]),
        node("MatMul", ["c2", "wo"], ["o"], name="o"),
        node("Add", ["o", "x"], ["r"]),
        node("LayerNormalization", ["r", "gain"], ["y"]),
    ]
    return model_of(nodes, {"x": [batch, tokens, width]}, constants)


def plans(model, **options):
    return pimdsl.lower(model, "plans", rewrite_crossbars=True, **options)


def products_in(module):
    return [op for op in module.walk() if isinstance(op, spatial.MatMulPlanOp)]


def mapped(module, *mapping, **counts):
    module = module.clone()
    for op in products_in(module):
        op.mapping = spatial.MappingAttr(spatial.Mapping(*mapping, **counts))
    return module


@pytest.mark.parametrize("seed", SEEDS)
def test_any_tiling_of_any_product_is_right(seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.integers(1, [8, 30, 12]).tolist()
    batch = rng.integers(1, 4, rng.integers(3))
    left, right = (np.where(rng.random(len(batch)) < 0.7, batch, 1).tolist() for _ in "lr")
    order = rng.permutation(len(batch) + 2).tolist()
    model = product([*left, rows, depth], [*right, depth, columns], order)
    module = plans(model, cores=3, crossbar_size=(8, 4), crossbar_count=16)
    counts = dict(
        zip(("replicas", "row_block", "tile"), rng.integers(1, [4, 20, 12]).tolist(), strict=True)
    )
    inputs = random_inputs(model)
    for strategy in ("written", "spread"):
        program = pimdsl.compile(mapped(module, strategy, **counts))
        assert ("xwr" in program.image.extensions) == (strategy == "written")
        assert_close(program.run(inputs), by_onnxruntime(model, inputs))


def test_crossbars_are_chosen_only_where_they_pay():
    def strategy(model, **options):
        (op,) = products_in(plans(model, cores=1, **options))
        return op.mapping.data.strategy

    square = product([64, 64], [64, 64])
    assert strategy(square) == "written"
    assert strategy(product([1, 64], [64, 2])) == "spread"
    assert strategy(square, chip_fields={"xbar_write_latency": 100_000}) == "spread"


def test_a_matrix_never_arrives_element_by_element():
    (op,) = products_in(plans(product([3, 4, 20], [3, 20, 24], [2, 0, 1]), cores=1))
    assert order_of(op.rhs)[-1] != 0


def test_the_strategy_needs_the_flag():
    module = mapped(pimdsl.lower(product([4, 4], [4, 4]), "plans"), "written")
    with pytest.raises(pimdsl.PimError, match="needs --rewrite-crossbars"):
        pimdsl.compile(module)


def test_attention_is_right_at_each_stage_and_quicker():
    model = attention(batch=2)
    inputs = random_inputs(model)
    expected = by_onnxruntime(model, inputs)

    def observe(name, module):
        if name == "spatial-fuse-computes":
            assert_close(interpret(module, inputs), expected)

    program = pimdsl.compile(model, rewrite_crossbars=True, observers=[observe], **CHIP)
    assert_close(program.run(inputs), expected)
    assert program.time().cell_writes >= 1
    assert program.time().latency_ns < pimdsl.compile(model, **CHIP).time().latency_ns


def test_products_keep_a_crossbar_while_weights_take_turns():
    model = attention(tokens=16, heads=2, depth=16)
    inputs = random_inputs(model)
    module = plans(model, crossbar_count=3, **CHIP)
    assert any(getattr(op, "mapping", None) and op.mapping.data.phase for op in module.walk())
    assert {op.mapping.data.strategy for op in products_in(module)} == {"written"}
    assert_close(pimdsl.compile(module).run(inputs), by_onnxruntime(model, inputs))


@pytest.mark.parametrize(("least", "weight_bits", "decibels"), [(0, 8, 45), (-1, 4, 15)])
def test_integers_fit_the_weights_and_no_strategy_changes_a_bit(least, weight_bits, decibels):
    """A right side from 0 up keeps its zero point, which a second sum then takes out."""
    model, rng = product([2, 5, 20], [2, 20, 6]), np.random.default_rng(0)
    samples = {"x": rng.uniform(-1, 1, (8, 2, 5, 20)), "z": rng.uniform(least, 1, (8, 2, 20, 6))}
    module = plans(model, values="integer", calibration=samples, weight_bits=weight_bits, **CHIP)
    assert [width_of(op.rhs) for op in products_in(module)] == [weight_bits]
    written, dots = (
        pimdsl.compile(mapped(module, strategy, tile=40, row_block=3)).run(samples)["y"]
        for strategy in ("written", "spread")
    )
    assert np.array_equal(written, dots)
    real = samples["x"] @ samples["z"]
    assert 10 * np.log10(np.square(real).sum() / np.square(written - real).sum()) > decibels


def test_the_commands_show_the_writes(pimdsl_cli, tmp_path):
    onnx.save(product([16, 8], [8, 128]), model := tmp_path / "product.onnx")
    summary = pimdsl_cli(
        "compile", model, "--cores", 1, "--rewrite-crossbars", "-o", tmp_path / "p"
    )
    assert "writes to a cell   at most 1 for each sample" in summary.out
    timed = json.loads(pimdsl_cli("time", tmp_path / "p", "--json").out)
    assert timed["energy_by_part_pj"]["write"] == pytest.approx(8 * 128 * 1.28)


def test_a_sweep_can_compare_both_settings(tmp_path):
    onnx.save(product([4, 4], [4, 4]), model := tmp_path / "product.onnx")
    sweep.add_arguments(parser := argparse.ArgumentParser())
    args = parser.parse_args([str(model), "--rewrite-crossbars", "false,true", "-o", "points.csv"])
    settings = [point.settings for point in read_grid(args).points]
    assert settings == [{"rewrite_crossbars": False}, {"rewrite_crossbars": True}]
