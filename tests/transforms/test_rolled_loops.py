"""Loops between layers, from the model to the chip's instructions."""

import numpy as np
import pytest

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import parse_ir
from tests.frontend.loop_models import ROLLED, recurrent
from tests.frontend.models import by_onnxruntime, random_inputs

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")


def assert_right(model, run):
    inputs = random_inputs(model)
    actual = run(inputs)
    for name, wanted in by_onnxruntime(model, inputs).items():
        np.testing.assert_allclose(actual[name], wanted, rtol=1e-4, atol=1e-5, err_msg=name)


def test_more_steps_take_no_more_ops_at_any_stage_and_no_more_crossbars():
    def sizes(steps):
        model, found = recurrent("LSTM", steps, batch=1), {}

        def count(name, module):
            found[name] = len(list(module.walk()))

        program = pimdsl.compile(model, observers=[count])
        return found | {"crossbars": sum(program.time().crossbars)}

    long, short = sizes(200), sizes(20)
    assert long.keys() == short.keys()
    assert not {name: (long[name], short[name]) for name in long if long[name] > short[name]}


@pytest.mark.parametrize("name", ["swap", "nested"])
def test_loops_run_on_the_chip(name):
    assert_right(ROLLED[name], pimdsl.compile(ROLLED[name]).run)


def test_weights_may_need_many_cores():
    model = recurrent("GRU", 3, 1, 9, 12)
    program = pimdsl.compile(model, crossbar_size="8x16", crossbar_count=2, cores=16)
    assert sum(program.time().crossbars) > 8
    assert_right(model, program.run)


def test_a_rolled_graph_is_interpreted_and_compiled_from_its_text():
    model = ROLLED["scan"]
    module = parse_ir(str(pimdsl.lower(model, "graph")))
    assert_right(model, lambda inputs: interpret(module, inputs))
    assert_right(model, pimdsl.compile(module).run)


def test_the_work_of_a_layer_counts_all_its_steps():
    program = pimdsl.compile(recurrent("RNN", steps=7, batch=2, width=3, size=5))
    (layer,) = program.image.metadata["layers"]
    assert layer["macs"] == 7 * 2 * (3 + 5) * 5
