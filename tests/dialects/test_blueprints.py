"""Random blueprints against numpy."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.spatial import BlueprintOp, Coverage, Fragments
from pimdsl.interpreters import interpret
from pimdsl.ir.shapes import tensor_of
from tests.dialects.examples import parse, printed


def box(corner, sizes):
    return tuple(map(slice, corner, corner + sizes))


def assembly(arrays, shape, fragments, coverage):
    block = Block(arg_types=[tensor_of(array.shape) for array in arrays])
    op = BlueprintOp(block.args, tensor_of(shape), fragments, coverage)
    block.add_ops([op, ReturnOp(op.result)])
    return op, ModuleOp([FuncOp("main", (block.arg_types, op.result_types), Region(block))])


@pytest.mark.parametrize("coverage", Coverage)
def test_random_blueprints(coverage):
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(300):
        shape = rng.integers(1, 4, rng.integers(1, 4))
        arrays = [rng.random(shape + rng.integers(0, 3, len(shape)), "f4") for _ in range(2)]
        expected, writes, rows = np.zeros(shape, "f4"), np.zeros(shape, int), []
        for operand in [0, 1, 0][: rng.integers(2, 4)]:
            array, sizes = arrays[operand], rng.integers(1, shape + 1)
            source, dest = rng.integers(array.shape - sizes + 1), rng.integers(shape - sizes + 1)
            expected[box(dest, sizes)] = array[box(source, sizes)]
            writes[box(dest, sizes)] += 1
            rows.append((operand, np.ravel_multi_index(source, array.shape), dest, sizes))
        fragments = Fragments(*map(np.array, zip(*rows, strict=True)))
        op, module = assembly(arrays, shape, fragments, coverage)
        if writes.max() > 1 or (coverage == Coverage.COMPLETE and writes.min() == 0):
            with pytest.raises(VerifyException, match="overlap" if writes.max() > 1 else "covers"):
                op.verify_()
            continue
        again = parse(printed(module))
        again.verify()
        result = interpret(again, {"input0": arrays[0], "input1": arrays[1]})["output0"]
        np.testing.assert_array_equal(result, expected)
        accepted += 1
    assert accepted >= 5


def test_ten_thousand_fragments_print_in_a_few_lines():
    count = np.arange(10_000)
    corners, sizes = np.c_[count, 0 * count], np.tile([1, 8], (10_000, 1))
    fragments = Fragments(0 * count, count[::-1] * 8, corners, sizes)
    _, module = assembly([np.zeros((10_000, 8))], (10_000, 8), fragments, Coverage.COMPLETE)
    module.verify()
    assert len(printed(module)) < 500
