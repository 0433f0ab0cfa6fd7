"""The examples in the docstrings are valid IR, and the reference pages show them."""

import shutil
import subprocess

import pytest
from xdsl.parser import Parser

from docs.generate_reference import FOLDER, PAGES, examples, in_function, page, run_example
from pimdsl.analysis.verification import verify_module
from pimdsl.ir_files.reading import new_context
from pimdsl.universe import UNIVERSE
from tests.dialects.examples import ATTRIBUTES, OPS, example_of, parse, printed

MLIR_OPT = shutil.which("mlir-opt-22")


@pytest.mark.parametrize("name", OPS)
def test_op_example_verifies_and_round_trips(name):
    assert examples(OPS[name])
    for example in examples(OPS[name]):
        module = parse(in_function(example))
        module.verify()
        verify_module(module)
        assert name in {op.name for op in module.walk()}
        for generic in (False, True):
            again = parse(printed(module, generic))
            assert again.is_structurally_equivalent(module)
            assert printed(again) == printed(module)


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attribute_example_round_trips(name):
    lines = [line for example in examples(ATTRIBUTES[name]) for line in example.splitlines()]
    assert lines
    for line in lines:
        attribute = Parser(new_context(), line).parse_attribute()
        assert attribute.name == name
        assert Parser(new_context(), str(attribute)).parse_attribute() == attribute


@pytest.mark.skipif(MLIR_OPT is None, reason="needs mlir-opt-22")
def test_op_examples_survive_mlir_opt():
    modules = [parse(example_of(name)) for name in OPS]
    separator = "\n// -----\n"
    flags = ["--allow-unregistered-dialect", "--split-input-file", "--mlir-print-op-generic"]
    text = separator.join(printed(module, generic=True) for module in modules)
    run = subprocess.run([MLIR_OPT, *flags], input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for module, output in zip(modules, run.stdout.split(separator), strict=True):
        assert parse(output).is_structurally_equivalent(module), output


@pytest.mark.parametrize("name", UNIVERSE.all_passes)
def test_pass_example_runs(name):
    each = UNIVERSE.all_passes[name]()
    assert each.name == name
    (example,) = examples(each)
    assert list(run_example(each, example).ops)


@pytest.mark.parametrize("name", PAGES)
def test_page_is_current(name):
    written = (FOLDER / f"{name}.md").read_text(encoding="utf-8")
    assert written == page(name), "run `make reference`"
