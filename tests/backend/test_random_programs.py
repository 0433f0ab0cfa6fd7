"""Random programs give numpy's values after each pass, and on the instruction simulator."""

import pytest

import pimdsl
from pimdsl.analysis.verification import verify_module
from pimdsl.interpreters import interpret
from pimdsl.transforms.bufferize_pim import BufferizePimPass
from tests.backend.harness import (
    CONTEXT,
    UPSTREAM,
    assert_outputs,
    check,
    compiled_with,
    named,
    parsed,
    sample,
)
from tests.backend.random_programs import RandomProgram
from tests.backend.random_values import INPUT_SIZE

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

X = sample(INPUT_SIZE)
FORMS = ["loose", "graph", "scheduled", "pim"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", FORMS)
def test_each_pass(form, seed):
    program = RandomProgram(seed, form)
    check(program.text, [X], program.expected(X))


@pytest.mark.parametrize("seed", range(100, 140))
def test_bufferization(seed):
    program = RandomProgram(seed, "pim")
    module, expected = parsed(program.text), program.expected(X)
    assert_outputs(interpret(module, named([X])), expected, "on tensors")
    BufferizePimPass().apply(CONTEXT, module)
    assert_outputs(interpret(module, named([X])), expected, "on buffers")
    assert_outputs(pimdsl.compile(module).run(named([X])), expected, "on the simulator")


@pytest.mark.parametrize("memcpy_op", ["pim.memcp", "memref.copy", "linalg.copy"])
@pytest.mark.parametrize("space", ["local", "scratch", 3])
def test_options_of_bufferization(memcpy_op, space):
    program = RandomProgram(7, "pim")
    module, expected = parsed(program.text), program.expected(X)
    BufferizePimPass(space, memcpy_op).apply(CONTEXT, module)
    verify_module(module)
    assert memcpy_op in {op.name for op in module.walk()}
    assert_outputs(interpret(module, named([X])), expected)
    if space == "local":
        assert_outputs(pimdsl.compile(module).run(named([X])), expected)
    else:
        with pytest.raises(pimdsl.PimError, match="must be in local memory"):
            pimdsl.compile(module)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", FORMS)
def test_upstream_passes_between_all_stages(form, seed):
    """Each of them alone, and then all."""
    program, upstream = RandomProgram(20 + seed, form), UPSTREAM[seed : seed + 1] or UPSTREAM
    compiled = compiled_with(parsed(program.text), upstream)
    assert_outputs(compiled.run(named([X])), program.expected(X))
