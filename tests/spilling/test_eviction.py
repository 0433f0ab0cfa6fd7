"""Buffers that do not fit once they get addresses go to a spill area, and no value changes."""

import pytest

import pimdsl
from pimdsl.analysis.verification import verify_module
from pimdsl.dialects import pim
from pimdsl.interpreters import interpret
from tests.backend.harness import assert_outputs, named, parsed, sample
from tests.backend.random_programs import RandomProgram
from tests.backend.random_values import INPUT_SIZE

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

X = sample(INPUT_SIZE)


@pytest.mark.parametrize("seed", [101, 106])
def test_a_program_runs_in_less_memory_than_its_buffers_take(seed):
    program = RandomProgram(seed, "pim")
    memory = max(pimdsl.compile(parsed(program.text)).image.peak_local_bytes) * 7 // 8
    module = pimdsl.lower(parsed(program.text), "bufferized", local_memory=memory)
    verify_module(module)
    assert any(isinstance(op, pim.SpillAreaOp) for op in module.walk())
    assert_outputs(interpret(module, named([X])), program.expected(X))
    assert_outputs(pimdsl.compile(module).run(named([X])), program.expected(X))
