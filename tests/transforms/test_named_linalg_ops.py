"""Each named op, with random sizes and optional properties, in each form that MLIR writes."""

import subprocess
from functools import cache, partial

import numpy as np
import pytest

from pimdsl.analysis.verification import verify_module
from pimdsl.dialects.pim.module import entry_function
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.ir_files.writing import ir_text
from tests.transforms.linalg_programs import PROGRAMS, program_text, random_inputs
from tests.transforms.mlir_runner import OPT, needs_mlir
from tests.transforms.random_linalg import ON_FLOATS, random_op
from tests.transforms.test_convert_linalg_to_spatial import converted, plans_in

CASES = [*ON_FLOATS, *["elementwise", "contract", "matmul", "batch_matmul"] * 2]
NO_INSTRUCTION = ("round",)
SEPARATOR = "// -----"

parse = partial(parse_ir, context=new_context())
each_case = pytest.mark.parametrize("number", range(len(CASES)), ids=CASES)


@cache
def source(number):
    return program_text(random_op(np.random.default_rng(number), CASES[number]))


def through_mlir(texts, *flags):
    command, text = [OPT, "--split-input-file", *flags], f"\n{SEPARATOR}\n".join(texts)
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout.split(SEPARATOR)


@cache
def all_through_mlir(*flags):
    return through_mlir(map(source, range(len(CASES))), *flags)


def values(module):
    return interpret(module, {name: abs(x) for name, x in random_inputs(module).items()})["output0"]


def settings(module):
    return [(op.name, op.properties, op.attributes) for op in entry_function(module).body.ops]


@each_case
def test_printing_and_reading_keeps_all_properties_and_values(number):
    module = parse(source(number))
    again = parse(ir_text(module))
    verify_module(again)
    assert settings(again) == settings(module)
    np.testing.assert_array_equal(values(again), values(module))


@needs_mlir
def test_mlir_reads_our_text_as_the_same_ops():
    printed = [ir_text(parse(text)) for text in all_through_mlir()]
    spelt_out = "--linalg-generalize-named-ops"
    assert through_mlir(printed, spelt_out) == all_through_mlir(spelt_out)


@needs_mlir
@each_case
def test_every_form_converts_to_what_mlir_means(number):
    """MLIR's generalization spells out the maps and the body, so it shares no table with us."""
    generalized = parse(all_through_mlir("--linalg-generalize-named-ops")[number])
    expected, named = values(generalized), parse(source(number))
    np.testing.assert_allclose(values(named), expected, 1e-5, 1e-5)
    generic_form = all_through_mlir("--mlir-print-op-generic", "--mlir-print-debuginfo")[number]
    # The other forms take turns, since all take one path once they are read.
    other = parse(generic_form) if number % 2 else generalized
    if CASES[number] not in NO_INSTRUCTION:
        for module in map(converted, (named, other)):
            assert not any(op.dialect_name() == "linalg" for op in module.walk())
            np.testing.assert_allclose(values(module), expected, 1e-4, 1e-5)


@needs_mlir
def test_generalized_ops_become_the_same_layers():
    names = ["conv nchw", "conv nhwc hwcf", "conv nhwgc", "max pool", "mean pool", "matmul"]
    texts = [program_text(PROGRAMS[name]) for name in names]
    for texts_of_one in zip(
        texts, through_mlir(texts, "--linalg-generalize-named-ops"), strict=True
    ):
        named, generalized = (plans_in(converted(parse(text))) for text in texts_of_one)
        assert generalized == named
        assert {"conv2d", "pool", "gemm"} & set(named)


@needs_mlir
def test_a_softmax_that_mlir_took_apart_is_one_layer_again():
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%all: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.softmax"]} in %all
            : (!transform.any_op) -> !transform.any_op
        %parts = transform.structured.decompose_interface %op
            : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    }"""
    text = program_text(PROGRAMS["softmax"])
    (both,) = through_mlir([text + script], "--transform-interpreter")
    apart = parse(both[: both.index("module attributes")] + "}")
    assert plans_in(converted(apart)) == ["softmax"]
    np.testing.assert_allclose(values(parse(text)), values(apart), 1e-5)
