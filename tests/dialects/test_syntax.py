"""Lists, constants and names read back exactly, under xDSL's own parser and printer."""

from io import StringIO

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.parser import Parser
from xdsl.printer import Printer

from pimdsl.dialects.pim import ConstantOp, PortAttr
from pimdsl.dialects.pim.module import PortInfo
from pimdsl.dialects.spatial import PadPlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.syntax import parse_ints, print_ints, text_of
from pimdsl.ir_files.reading import new_context
from tests.dialects.examples import example_of, parse, printed

SPECIAL = np.array([-np.inf, np.inf, np.nan, -0.0, 0.0, 123456792.0, 1e-45, 3.4028235e38], "f4")


def list_text(values):
    text = StringIO()
    print_ints(Printer(text), values)
    return text.getvalue()


def test_random_lists_read_back():
    rng, context = np.random.default_rng(0), new_context()
    for _ in range(500):
        runs = [
            rng.integers(-9, 9) + rng.integers(-2, 3) * np.arange(rng.integers(7))
            for _ in range(rng.integers(5))
        ]
        values = [int(value) for run in runs for value in run] * int(rng.integers(1, 4))
        assert parse_ints(Parser(context, list_text(values))) == values


def test_regular_lists_are_short():
    assert list_text(np.arange(10_000) * 3) == "[0 to 29997 by 3]"
    assert list_text(np.tile(np.arange(100), 100)) == "[(0 to 99) x 100]"
    assert list_text([7] * 10_000) == "[7 x 10000]"


@pytest.mark.parametrize("generic", [False, True])
def test_constants_keep_their_bits(generic):
    rng = np.random.default_rng(1)
    arrays = [np.full(3, value) for value in SPECIAL] + [SPECIAL, SPECIAL[3:]]
    arrays += [rng.integers(1 << 32, size=n, dtype="u4").view("f4") for n in range(1, 80)]
    module = parse(printed(ModuleOp([ConstantOp(array) for array in arrays]), generic))
    for op, array in zip(module.ops, arrays, strict=True):
        assert op.array.tobytes() == array.tobytes()


@pytest.mark.parametrize("generic", [False, True])
def test_padding_keeps_its_bits(generic):
    source = ConstantOp([1.0])
    pads = [PadPlanOp(source.result, [1], [0], value) for value in SPECIAL]
    _, *again = parse(printed(ModuleOp([source, *pads]), generic)).ops
    assert np.array([op.value.value.data for op in again], "f4").tobytes() == SPECIAL.tobytes()


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("name", ['a"b', "a\\b\\", "größe/層:0", "two\nlines", "a>b", ""])
def test_names_read_back(name, generic):
    for op_name, key in (
        ("spat.relu_plan", "why"),
        ("spat.blueprint", "index_map"),
        ("spat.deferred_communication", "producer"),
    ):
        module, port = parse(example_of(op_name)), PortAttr(PortInfo.dense(name, [2]))
        op = next(op for op in module.walk() if op.name == op_name)
        op.properties[key] = op.attributes["layer"] = StringAttr(name)
        op.attributes["port"] = port
        again = parse(printed(module, generic))
        again.verify()
        op = next(op for op in again.walk() if op.name == op_name)
        assert text_of(op.properties[key]) == layer_of(op) == name
        assert op.attributes["port"] == port
