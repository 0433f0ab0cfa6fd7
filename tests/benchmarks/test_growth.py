"""Compiling grows linearly with the nodes. Counts show that here, and `make bench` the times."""

from collections import Counter

import pytest
from xdsl.dialects import scf
from xdsl.pattern_rewriter import PatternRewriter

import pimdsl
from benchmarks.graphs import GRAPHS, build
from pimdsl.interpreters import interpret
from pimdsl.transforms.lower_spatial_plans import records
from tests.frontend.models import random_inputs
from tests.mapping.layers import assert_right, compile_right

FEW, MANY = 16, 48
MOST_GROWTH = 1.2 * MANY / FEW


@pytest.mark.parametrize("name", GRAPHS)
def test_each_graph_compiles_right(name):
    compile_right(build(name, 4)[0], cores=4)


@pytest.mark.parametrize("name", ["elementwise", "ports"])
def test_a_chain_is_fused_and_recorded_in_linear_work(name, monkeypatch):
    calls = Counter()

    def count(owner, attribute):
        original = getattr(owner, attribute)

        def counted(*args, **options):
            calls[attribute] += 1
            return original(*args, **options)

        monkeypatch.setattr(owner, attribute, counted)

    def work(nodes):
        calls.clear()
        pimdsl.lower(build(name, nodes)[0], "graph")
        return dict(calls)

    count(PatternRewriter, "insert")
    count(PatternRewriter, "replace_all_uses_with")
    count(records, "followed_value")
    few, many = work(FEW), work(MANY)
    assert len(few) == 3
    assert not [key for key in few if many[key] > MOST_GROWTH * few[key]]


def test_the_operands_of_a_core_grow_linearly_with_its_kinds_of_step():
    def operands(nodes):
        module = pimdsl.lower(build("fan", nodes)[0], "scheduled", cores=1, crossbar_count=MANY)
        return sum(len(op.operands) for op in module.walk())

    assert operands(MANY) < MOST_GROWTH * operands(FEW)


def test_several_switches_in_a_row_give_the_right_values():
    model = build("fan", 12)[0]
    module = pimdsl.lower(model, "scheduled", cores=1)
    assert sum(isinstance(op, scf.IndexSwitchOp) for op in module.walk()) > 1
    program, inputs = pimdsl.compile(module, verify_each=True), random_inputs(model, 0)
    assert_right(model, program)
    for name, expected in interpret(module, inputs).items():
        assert program.run(inputs)[name] == pytest.approx(expected, abs=1e-5)
