"""Whatever is changed in a valid op, its verifier accepts it or says what is wrong."""

import random

import pytest
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, MemRefType, f32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import DiagnosticException

from pimdsl.ir.shapes import tensor_of
from pimdsl.ir.syntax import int_list
from tests.dialects.examples import OPS, example_of, parse

NUMBERS = [0, 1, 2, 3, 8, -1, 1 << 40, (1 << 63) - 1, DYNAMIC_INDEX]
SHAPES = [[], [0], [1], [8], [DYNAMIC_INDEX], [2, 8], [8, DYNAMIC_INDEX], [0, 0], [1, 3, 8, 8]]
TYPES = [*map(tensor_of, SHAPES), IndexType(), MemRefType(f32, [8])]


def change_property(op, rng):
    key = rng.choice(list(op.get_irdl_definition().properties) or ["unknown"])
    numbers = rng.choices(NUMBERS, k=rng.randrange(5))
    op.properties[key] = rng.choice([int_list(numbers), IntegerAttr(rng.choice(NUMBERS), i64)])
    if rng.random() < 0.2:
        del op.properties[key]


def change_type(op, rng):
    if values := [*op.operands, *op.results]:
        Rewriter.replace_value_with_new_type(rng.choice(values), rng.choice(TYPES))


def change_operands(op, rng):
    op.operands = rng.choices(op.operands, k=rng.randrange(4)) if op.operands else []


def change_region(op, rng):
    for region in op.regions:
        if rng.random() < 0.5 or not region.blocks:
            region.add_block(Block())
        else:
            region.detach_block(0)


CHANGES = [change_property, change_type] * 2 + [change_operands, change_region]


@pytest.mark.parametrize("name", [name for name in OPS if not name.startswith("onnx.")])
def test_changed_examples_give_diagnostics(name):
    rng, original, refused = random.Random(name), parse(example_of(name)), 0
    for _ in range(40):
        module = original.clone()
        ours = [op for op in module.walk() if op.name in OPS]
        rng.choice(CHANGES)(rng.choice(ours), rng)
        function = next(op for op in module.ops if isinstance(op, FuncOp))
        try:
            for op in function.body.ops:
                op.verify()
        except DiagnosticException:
            refused += 1
    assert refused
