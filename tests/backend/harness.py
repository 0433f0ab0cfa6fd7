"""Compiling IR, and comparing what it computes on the way with what numpy does."""

import numpy as np
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

import pimdsl
from pimdsl.analysis.stages import Stage, stage_of
from pimdsl.analysis.verification import verify_module
from pimdsl.codegen import generate_program
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.pipeline import run_pipeline

CONTEXT = new_context()
UPSTREAM = [CanonicalizePass(), CommonSubexpressionElimination(), DeadCodeElimination()]


def parsed(text):
    return parse_ir(text, context=CONTEXT)


def sample(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def named(inputs):
    return {f"input{number}": array for number, array in enumerate(inputs)}


def assert_outputs(outputs, expected, where=""):
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        wanted = np.reshape(wanted, actual.shape)
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, equal_nan=False, err_msg=where)


def check(module, inputs, expected):
    """The IR is valid and right after each pass, and so is the program, which it returns."""

    def observe(name, stage):
        assert_outputs(interpret(stage, named(inputs)), expected, f"after {name}")

    module = parsed(module) if isinstance(module, str) else module
    program = pimdsl.compile(module, cores=16, verify_each=True, observers=[observe])
    assert_outputs(program.run(named(inputs)), expected, "on the simulator")
    return program


def compiled_with(module, passes):
    """Compiles a module in place, with these passes before the pipeline and after each stage."""

    def interleave():
        for each in passes:
            each.apply(CONTEXT, module)
        verify_module(module)

    interleave()
    for stage in stage_of(module).through(Stage.BUFFERIZED):
        if stage.rank >= stage_of(module).rank:
            run_pipeline(CONTEXT, module, stage)
            interleave()
    run_pipeline(CONTEXT, module)
    return pimdsl.Program(generate_program(module))
